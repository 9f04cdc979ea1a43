//! The replay itself: finds what each call and command had to wait for.

mod calls;
mod commands;

use std::collections::BTreeMap;
use std::rc::Rc;

use clscope_core::{Category, Context, Name, TrackId};
use foldhash::HashMap;

use super::thread::Thread;
use super::{Cause, Causes, Device, Part, Path, Role, Step};
use crate::recent::Recent;

/// The least number of steps between two foldings of the paths.
const FOLD_AFTER: usize = 8192;

/// What the replay found out about a command.
#[derive(Default)]
pub struct Launch {
    /// From when it could run to when it did, if the trace tells when it was enqueued.
    pub latency_ns: Option<u64>,
    /// The length of its enqueue call.
    pub call_ns: u64,
    /// The idle gap that it ended.
    pub gap: Causes,
}

/// A command that has started, or a user event that is set: something to wait for.
struct Outcome {
    path: Path,
    /// The real work behind it, and when that ended. A marker passes on that of what it waited for.
    blocker: (i64, Cause),
    is_kernel: bool,
    is_sync: bool,
}

/// An enqueue call whose command has not started.
struct Ticket {
    path: Path,
    spent: Causes,
    thread: TrackId,
    process: TrackId,
    name: Name,
    start_ns: i64,
    end_ns: i64,
    blocking: bool,
}

/// Of the commands that have started somewhere, the two that end last.
#[derive(Default)]
struct Latest(Option<Rc<Outcome>>, Option<Rc<Outcome>>);

impl Latest {
    fn ended_by(&self, ns: i64) -> Option<&Rc<Outcome>> {
        self.iter().filter(|it| it.path.end_ns <= ns).max_by_key(|it| it.path.end_ns)
    }

    fn iter(&self) -> impl Iterator<Item = &Rc<Outcome>> {
        [&self.0, &self.1].into_iter().flatten()
    }

    fn push(&mut self, outcome: &Rc<Outcome>) {
        let ends_later = |other: &Option<Rc<Outcome>>| {
            other.as_ref().is_none_or(|it| it.path.end_ns <= outcome.path.end_ns)
        };
        if ends_later(&self.0) {
            self.1 = self.0.replace(outcome.clone());
        } else if ends_later(&self.1) {
            self.1 = Some(outcome.clone());
        }
    }
}

#[derive(Default)]
struct Process {
    /// The process whose calls its commands come from. Kineto and rocprof draw a device as a process.
    host: Option<TrackId>,
    /// The devices that it uses, and until when each is known to be busy.
    devices: Vec<TrackId>,
    idle_from: Vec<i64>,
    commands: Latest,
    queues: HashMap<u64, TrackId>,
    /// Its first thread, and the two threads that most recently returned from a call.
    neighbours: [Option<TrackId>; 3],
    /// The stretches that were not captured, in order.
    pauses: Vec<(i64, i64)>,
}

impl Process {
    fn pauses_within(&self, from_ns: i64, to_ns: i64) -> impl Iterator<Item = (i64, i64)> {
        let later = &self.pauses[self.pauses.partition_point(|pause| pause.1 <= from_ns)..];
        let within = later.iter().take_while(move |pause| pause.0 < to_ns);
        within.map(move |pause| (pause.0.max(from_ns), pause.1.min(to_ns)))
    }

    /// Extends a path with `part`, except where nothing was captured.
    fn bridge(&self, path: &mut Path, part: Part, until_ns: i64) {
        for (from_ns, to_ns) in self.pauses_within(path.end_ns, until_ns) {
            path.extend(part, from_ns);
            path.extend(Part::NotCaptured, to_ns);
        }
        path.extend(part, until_ns);
    }
}

/// The state of a run at the start of the latest step.
#[derive(Default)]
pub struct Sweep {
    /// Whether paths keep every link, and so grow with the trace.
    pub keeps_links: bool,
    devices: HashMap<TrackId, (Device, Latest)>,
    processes: HashMap<TrackId, Process>,
    threads: HashMap<TrackId, Thread>,
    queues: HashMap<TrackId, Latest>,
    /// The calls that have not returned, by their end.
    calls: BTreeMap<(i64, u64), Step>,
    /// The process and the name of the call that began last.
    last_call: (TrackId, Name),
    tickets: Recent<Ticket, 65_536>,
    outcomes: Recent<Rc<Outcome>, 4096>,
    /// The path of whatever ends last.
    longest: Option<(Path, TrackId)>,
    first_ns: Option<i64>,
    now_ns: i64,
    /// How many commands came after a progress mark had ruled them out.
    pub late: u64,
    steps: u64,
    until_fold: usize,
    folds: u32,
}

impl Sweep {
    /// Takes the next step in order of start. Returns what is known of it, if it is a command.
    pub fn step(&mut self, step: &Step, cx: &Context) -> Option<Launch> {
        if self.first_ns.is_none() {
            (self.first_ns, self.now_ns) = (Some(step.start_ns), step.start_ns);
        }
        self.late += u64::from(step.is_command() && step.start_ns < self.now_ns);
        self.now_ns = self.now_ns.max(step.start_ns);
        self.steps += 1;
        // A marker that ends together with a wait comes first.
        self.return_from_calls(step.start_ns.saturating_sub(step.is_command().into()));
        self.fold_paths();
        match step.category {
            Category::CALL => self.enter_call(step),
            Category::RANGE if step.role == Role::Pause => {
                let pauses = &mut self.processes.entry(step.process).or_default().pauses;
                let from_ns = pauses.last().map_or(step.start_ns, |last| last.1.max(step.start_ns));
                pauses.push((from_ns, step.end_ns.max(from_ns)));
            }
            Category::RANGE => {}
            _ => return Some(self.start_command(step, cx)),
        }
        None
    }

    /// Ends the replay. Returns the critical path and the process in which it ends.
    pub fn finish(&mut self) -> (Path, TrackId) {
        self.return_from_calls(i64::MAX);
        self.longest.take().unwrap_or_else(|| (self.origin(), TrackId::ROOT))
    }

    pub fn first_ns(&self) -> i64 {
        self.first_ns.unwrap_or(0)
    }

    pub fn devices(&self) -> impl Iterator<Item = (TrackId, &Device)> {
        self.devices.iter().map(|(&track, (device, ..))| (track, device))
    }

    fn origin(&self) -> Path {
        Path::starting_at(self.first_ns())
    }

    fn consider(longest: &mut Option<(Path, TrackId)>, path: &Path, process: TrackId) {
        if longest.as_ref().is_none_or(|(longest, _)| path.end_ns > longest.end_ns) {
            *longest = Some((path.clone(), process));
        }
    }

    fn fold_paths(&mut self) {
        if self.until_fold == 0 && !self.keeps_links {
            self.folds += 1;
            let commands = self.queues.values().filter_map(|latest| Some(&latest.0.as_ref()?.path));
            let paths = self.threads.values().map(|thread| &thread.path).chain(commands);
            self.until_fold = paths.map(|path| 1 + path.fold(self.folds)).sum::<usize>().max(FOLD_AFTER);
        }
        self.until_fold = self.until_fold.saturating_sub(1);
    }
}
