//! The end of the sweep: which path is the critical one, and what it adds up to.

use std::cmp::Reverse;

use clscope_core::{Name, TrackId};
use foldhash::HashMap;

use super::actors::{Blocked, Candidate};
use super::state::Sweep;
use crate::report::analysis::timeline::blind_spots::BlindSpots;
use crate::report::analysis::timeline::device::Device;
use crate::report::analysis::timeline::history::Overlap;
use crate::report::analysis::timeline::part::Part;
use crate::report::analysis::timeline::path::Path;
use crate::report::analysis::timeline::periods::{Periods, Phase};
use crate::report::analysis::timeline::unfinished::{Hang, Unfinished};
use crate::report::span::Spent;
use crate::work::{between, sum};

/// Threads that end within the run's length divided by this of each other end about together.
const ABOUT_TOGETHER: u64 = 10;

/// What the sweep found.
pub struct Timeline {
    /// The start and the end of the run, whatever the window.
    pub first_ns: i64,
    pub last_ns: i64,
    pub devices: HashMap<TrackId, Device>,
    /// The blocking calls, by function.
    pub blocked: HashMap<Name, Blocked>,
    /// What never finished, whether or not the host waited for it.
    pub hang: Option<Hang>,
    /// The same for a process that ended before another began.
    pub earlier_hang: Option<Hang>,
    /// The process in which the critical path ends.
    pub process: TrackId,
    /// How much time of long commands the devices' figures may lack.
    pub misplaced_ns: u64,
    /// The critical path, the later piece first. The earlier is empty unless a slice that began the run came late.
    paths: [Path; 2],
    /// The epochs of each device's history.
    epochs: HashMap<TrackId, Vec<Overlap>>,
    periods: Periods,
    blind_spots: BlindSpots,
}

impl Sweep {
    pub fn finish(mut self, unfinished: &Unfinished, blind_spots: BlindSpots) -> Timeline {
        self.return_from_calls(i64::MAX);
        let hang = self.hang(unfinished);
        let earlier_hang = unfinished.earlier_hang().map(|hang| self.since_its_turn(hang, unfinished));
        // Work that is under way has not shown yet what its time is spent on, so the run ends before it.
        let is_under_way = hang.is_some_and(|hang| hang.is_under_way);
        if let Some((start_ns, end_ns)) = unfinished.extent().filter(|_| !is_under_way) {
            self.last_ns = self.first_ns.map_or(end_ns, |_| self.last_ns.max(end_ns));
            self.first_ns.get_or_insert(start_ns);
        }
        let was_cut_off = unfinished.was_cut_off();
        let awaited_hang = hang.filter(|hang| self.was_waited_for(hang, was_cut_off, blind_spots));
        let (path, process) = self.critical_path(awaited_hang, was_cut_off);
        let epochs = self.devices.iter().map(|(&track, it)| (track, it.accounts.epochs.clone())).collect();
        if awaited_hang.is_some() {
            self.run_to_the_end(unfinished);
        }
        let misplaced_ns = sum(self.devices.values().map(|it| it.accounts.misplaced_ns));
        let mut devices =
            HashMap::from_iter(self.devices.drain().map(|(track, it)| (track, it.accounts.now)));
        devices.values_mut().for_each(|device| device.resolve(blind_spots));
        let origin_ns = self.origin().end_ns;
        let (first_ns, stretch) = self.lead.unwrap_or((origin_ns, Part::NotCaptured.on(process)));
        let mut lead = Path::starting_at(first_ns);
        lead.extend(stretch, origin_ns);
        Timeline {
            first_ns,
            last_ns: path.end_ns,
            devices,
            blocked: self.blocked,
            hang,
            earlier_hang,
            process,
            epochs,
            misplaced_ns,
            paths: [path, lead],
            periods: self.periods,
            blind_spots,
        }
    }

    fn critical_path(&self, hang: Option<Hang>, was_cut_off: bool) -> (Path, TrackId) {
        let origin = self.origin();
        let nothing =
            Candidate { path: &origin, process: TrackId::ROOT, track: TrackId::ROOT, last_call: Name::EMPTY };
        let last = self.last_work(hang.is_some()).unwrap_or(nothing);
        let (last, hang) = match hang {
            Some(hang) => self.end_beside(hang, last, was_cut_off),
            None => (last, None),
        };
        let mut path = last.path.clone();
        let own_code = Part::HostCode { after: last.last_call, before: Name::EMPTY }.on(last.track);
        let own_until_ns = hang.map_or(self.last_ns, |hang| hang.span.start_ns.min(self.last_ns));
        match self.processes.get(&last.process) {
            Some(process) => process.bridge(&mut path, own_code, own_until_ns),
            None => path.extend(own_code, own_until_ns),
        }
        if let Some(hang) = hang {
            let name = hang.command.or(hang.call).filter(|_| !hang.awaits_user_event);
            path.extend(Part::Hang(name).on(hang.span.track), self.last_ns);
        }
        (path, last.process)
    }

    /// The work that ended last. A thread that only watches is none, however late it ends.
    fn last_work(&self, is_hung: bool) -> Option<Candidate<'_>> {
        let threads = |does_work: bool| {
            let chosen = self.threads.iter().filter(move |(_, thread)| thread.does_work == does_work);
            chosen.map(move |(&track, thread)| {
                // Polls that never saw their command end are part of the hang.
                let polls = thread.polling.as_ref().filter(|_| is_hung);
                let path = polls.map_or(&thread.path, |polls| &polls.path_before);
                Candidate { path, process: thread.process, track, last_call: thread.last_call }
            })
        };
        // A device's commands are without markers, which are no work either.
        let devices = self
            .processes
            .iter()
            .flat_map(|(&process, it)| it.devices.iter().map(move |&track| (process, track)));
        let commands = devices.filter_map(|(process, track)| {
            let command = self.devices.get(&track)?.commands.last.as_ref()?;
            Some(Candidate { path: &command.path, process, track, last_call: Name::EMPTY })
        });
        let by_end = |it: &Candidate<'_>| (it.path.end_ns, it.path.device_ns, Reverse(it.track));
        let last =
            threads(true).chain(commands).max_by_key(by_end).or_else(|| threads(false).max_by_key(by_end))?;

        // A watchdog may do a little work of its own. It ends soon after the thread that it watches, or else
        // shows by its beat what it is.
        let near_ns = between(self.first_ns?, last.path.end_ns) / ABOUT_TOGETHER;
        let heartbeat = self.threads.get(&last.track).filter(|thread| thread.is_heartbeat());
        let is_beside = |it: &Candidate<'_>| {
            let was_watched = heartbeat.is_some_and(|thread| thread.first_ns < it.path.end_ns);
            it.process == last.process
                && (was_watched || between(it.path.end_ns, last.path.end_ns) <= near_ns)
        };
        let busiest = threads(true).filter(is_beside).max_by_key(|it| (it.path.device_ns, by_end(it)));
        Some(
            busiest
                .filter(|it| it.path.device_ns > last.path.device_ns.saturating_add(near_ns))
                .unwrap_or(last),
        )
    }
}

impl Timeline {
    /// The start and the end of the run within the window.
    pub fn bounds(&self) -> [i64; 2] {
        [self.first_ns, self.last_ns].map(|ns| self.periods.window.clip(ns))
    }

    /// Whether the run's end is within the window.
    pub fn has_its_end(&self) -> bool {
        self.periods.window.to_ns >= self.last_ns
    }

    /// When the steady state began, if there is one.
    pub fn steady_from_ns(&self) -> Option<i64> {
        self.periods.steady_from_ns().map(|ns| ns.max(self.first_ns))
    }

    /// The part as far as it is known, now that the whole run is.
    fn resolve(&self, part: Part, is_doubtful: bool) -> Part {
        let (plain, epoch) = match part {
            Part::Launch(epoch) => (Part::Launch(None), epoch),
            Part::FirstLaunch(epoch) => (Part::FirstLaunch(None), epoch),
            _ => (part, None),
        };
        match epoch.map_or(Overlap::None, |epoch| self.epochs[&epoch.device][epoch.index as usize]) {
            Overlap::None => self.blind_spots.resolve(plain, is_doubtful),
            Overlap::Partial => Part::NotCaptured,
            Overlap::Whole => self.blind_spots.resolve(Part::Turn, false),
        }
    }

    /// Gives `take` the critical path within the window, piece by piece.
    pub fn add_up_path(&self, mut take: impl FnMut(Part, Phase, &Spent)) {
        for path in &self.paths {
            path.add_up(&self.periods, |account, spent| {
                let phase = self.periods.phase_at(account.period_ns);
                take(self.resolve(account.part, account.is_doubtful), phase, spent);
            });
        }
    }

    /// The part, start and end of each piece of the path, the last first, if the sweep kept its links.
    pub fn pieces(&self) -> impl Iterator<Item = (Part, i64, i64)> {
        let pieces = self.paths.iter().flat_map(Path::pieces);
        pieces.map(|(it, start_ns, end_ns)| (self.resolve(it.part, it.is_doubtful), start_ns, end_ns))
    }
}
