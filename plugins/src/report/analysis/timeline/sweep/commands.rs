//! The start of a command: what held it back, and the path that leads to it.

use std::rc::Rc;

use clscope_core::{Category, Context, TrackFlags, TrackId};

use super::actors::{Blocker, Enqueue, Outcome};
use super::gaps::{Booking, Stages};
use super::state::Sweep;
use crate::report::analysis::timeline::causes::{Cause, Causes};
use crate::report::analysis::timeline::part::Part;
use crate::report::analysis::timeline::path::Path;
use crate::report::analysis::timeline::step::Step;
use crate::work::{COMPILING_NS, between};

/// A command that is ready for this long while its device runs others is taken to wait for them.
const CONTENTION_NS: u64 = 50_000;
/// Its turn can come while one of them winds down, for up to its wait divided by this.
const WINDING_DOWN: u64 = 4;
/// Other tools round times, so that a command can seem to start this long before the previous one ends.
const ROUNDING_NS: i64 = 1000;

/// What the sweep found out about a command.
pub struct Launch {
    /// From when it could run to when it did, if the trace tells when it was enqueued.
    pub latency_ns: Option<u64>,
    /// Whether it is the first launch of its kernel.
    pub is_first: bool,
    /// The idle gap that it ended.
    pub gap: Causes,
    /// If it came after commands that began later, the gaps that those were said to have ended. It ran in them.
    pub withdrawn: Option<Causes>,
    pub delay: Option<Delay>,
}

/// The part of an idle gap in which the command that ended it was not enqueued yet.
#[derive(Clone, Copy)]
pub struct Delay {
    /// The thread that then enqueued it.
    pub thread: TrackId,
    pub from_ns: i64,
    pub to_ns: i64,
    /// Whether a command that was not seen may have run meanwhile.
    pub is_doubtful: bool,
}

/// What had to happen before a command could start.
struct Conditions {
    /// When it entered its queue, if the trace tells.
    queued_ns: Option<i64>,
    /// The path of the command or user event that it waited for last.
    awaited: Option<Path>,
    blocker: Option<Blocker>,
}

impl Conditions {
    fn ready_ns(&self) -> Option<i64> {
        self.queued_ns.max(self.awaited.as_ref().map(|path| path.end_ns))
    }
}

impl Sweep {
    pub(super) fn start_command(&mut self, command: &Step, cx: &Context) -> Launch {
        let is_marker = command.category == Category::SYNC;
        let (enqueue, is_doubtful) = self.take_enqueue(command);
        let enqueue = enqueue.as_deref();
        let host = self.host_of(command, enqueue);
        let is_kernel = command.category == Category::KERNEL;
        let is_first = is_kernel && self.kernels.insert((command.name, command.program()));
        let is_novelty = is_first || (self.devices.is_empty() && !is_marker);
        self.has_transfers |= matches!(command.category, Category::TRANSFER | Category::MAP);

        // What held it back, and for how long.
        let mut conditions = self.conditions(command, enqueue, cx);
        if let Some(rival) = self.rival(command, conditions.ready_ns()) {
            conditions.awaited = Some(rival);
        }
        let Conditions { queued_ns, blocker, .. } = conditions;
        let latency_ns = self.latency_ns(command, &conditions, host);
        let awaited_until_ns = conditions.awaited.as_ref().map(|path| path.end_ns.min(command.start_ns));

        // A marker keeps no device busy, so it ends no gap.
        let stages = Stages { enqueue, queued_ns, blocker, is_doubtful };
        let Booking { busy_until_ns, gap, epoch, withdrawn } =
            if is_marker { Booking::default() } else { self.run_on_device(command, host, &stages) };
        // The paths are added up beyond the start of a late command, so the run can no longer be cut there.
        if is_novelty && withdrawn.is_none() {
            self.periods.see_novelty(command.start_ns);
        }

        // Once it is ready, its path goes through its turn on a busy device, its launch and its own run.
        let mut path = self.path_until_ready(command, conditions, enqueue, host);
        let process = self.processes.entry(host).or_default();
        let may_have_awaited_more = withdrawn.is_some() && queued_ns.is_none();
        if let Some(until_ns) = busy_until_ns.filter(|_| !may_have_awaited_more) {
            process.bridge(&mut path, Part::Turn.on(command.source), until_ns);
        }
        let launch = match queued_ns {
            None => Part::NotCaptured,
            Some(_) if is_first && between(path.end_ns, command.start_ns) > COMPILING_NS => {
                Part::FirstLaunch(epoch)
            }
            Some(_) => Part::Launch(epoch),
        };
        process.bridge(&mut path, launch.on(command.source).doubtful_if(is_doubtful), command.start_ns);
        path.extend(command.own_part().on(command.source), command.end_ns);

        let own_work = Blocker { until_ns: command.end_ns, cause: Cause::OtherDevice };
        let no_work = Blocker { until_ns: i64::MIN, cause: Cause::Launch };
        let outcome = Rc::new(Outcome {
            path,
            blocker: if is_marker { blocker.unwrap_or(no_work) } else { own_work },
            category: command.category,
            device: command.device,
            held_until_ns: awaited_until_ns.max(busy_until_ns),
            start_ns: command.start_ns,
            bytes: command.bytes(),
        });

        if !is_marker {
            self.periods.see_commands(command.work, is_kernel && !is_first, command.end_ns);
            self.devices.entry(command.device).and_modify(|device| device.commands.push(&outcome));
        }
        self.publish(command, outcome, host, cx);
        let delay = match (enqueue, busy_until_ns) {
            (Some(enqueue), Some(idle_from_ns)) if gap[Cause::NotCaptured] == 0 => {
                self.delay(command, enqueue, idle_from_ns, is_doubtful)
            }
            _ => None,
        };
        Launch { latency_ns, is_first, gap, withdrawn, delay }
    }

    /// The time from when a command was ready to its start, if that is known.
    fn latency_ns(&self, command: &Step, conditions: &Conditions, host: TrackId) -> Option<u64> {
        let ready_ns = conditions.queued_ns.and(conditions.ready_ns())?;
        // During a pause it may have been behind commands that the trace does not show, and so not ready at all.
        let process = self.processes.get(&host);
        let crosses_pause =
            process.is_some_and(|it| it.pauses_within(ready_ns, command.start_ns).next().is_some());
        (!crosses_pause).then(|| between(ready_ns, command.start_ns))
    }

    /// The time for which the device was idle before the command's enqueue call began, if it was.
    fn delay(
        &self,
        command: &Step,
        enqueue: &Enqueue,
        idle_from_ns: i64,
        is_doubtful: bool,
    ) -> Option<Delay> {
        let from_ns = self.periods.window.clip(idle_from_ns);
        let to_ns = self.periods.window.clip(enqueue.start_ns.min(command.start_ns));
        (from_ns < to_ns).then_some(Delay { thread: enqueue.thread, from_ns, to_ns, is_doubtful })
    }

    /// The call that enqueued a command, and whether a command that was not seen may have run just before.
    fn take_enqueue(&mut self, command: &Step) -> (Option<Rc<Enqueue>>, bool) {
        match self.pending.remove(command.id) {
            Some(enqueue) => {
                self.started.insert(command.id, enqueue.clone());
                let is_doubtful = self.is_unseen(enqueue.previous_id);
                (Some(enqueue), is_doubtful)
            }
            None => (self.started.get(command.id).cloned(), true),
        }
    }

    /// The process that enqueued a command.
    fn host_of(&mut self, command: &Step, enqueue: Option<&Enqueue>) -> TrackId {
        let own = self.processes.entry(command.process).or_default();
        // A device that is drawn as a process has no threads, and its commands do not say when they were queued.
        let is_only_a_device = own.first_thread.is_none() && command.queued_ns.is_none();
        let guess = self.last_caller.filter(|_| is_only_a_device);
        own.host = enqueue.map(|enqueue| enqueue.process).or(own.host).or(guess);
        own.host.unwrap_or(command.process)
    }

    fn conditions(&self, command: &Step, enqueue: Option<&Enqueue>, cx: &Context) -> Conditions {
        // In an out-of-order queue, the previous command counts only if it is a marker, or this one is
        // a marker without a wait list.
        let in_order = !cx.track(command.source).flags.contains(TrackFlags::OUT_OF_ORDER);
        let awaits_whole_queue =
            in_order || command.category == Category::SYNC && command.waits_for.is_empty();
        let slack_ns = if in_order { ROUNDING_NS } else { 0 };
        let ended_by_ns = command.start_ns.saturating_add(slack_ns).min(command.end_ns);
        let previous = self.queues.get(&command.source).and_then(|queue| queue.ended_by(ended_by_ns));
        let previous = previous.filter(|previous| awaits_whole_queue || previous.category == Category::SYNC);

        // A user event or a command that ended after this one cannot have held it back.
        let listed = command.waits_for.iter().filter_map(|&id| self.outcomes.get(id));
        let needed = listed.chain(previous).filter(|it| it.end_ns() <= command.end_ns);
        let called_ns = enqueue.map(|enqueue| enqueue.start_ns);
        // What a late command waited for may be forgotten, and then there is no telling since when it was ready.
        let is_late = self.checkpoint_ns > Some(command.start_ns);
        let is_unknown = is_late && command.waits_for.iter().any(|&id| self.outcomes.get(id).is_none());
        Conditions {
            queued_ns: command
                .queued_ns
                .max(called_ns)
                .filter(|_| !is_unknown)
                .map(|ns| ns.min(command.start_ns)),
            awaited: needed.clone().max_by_key(|it| it.end_ns()).map(|it| it.path.clone()),
            blocker: needed.map(|it| it.blocker).max_by_key(|blocker| blocker.until_ns),
        }
    }

    /// The path of the command on another queue that kept the device from one that was ready at `ready_ns`.
    fn rival(&self, command: &Step, ready_ns: Option<i64>) -> Option<Path> {
        let start_ns = command.start_ns;
        let device = self.devices.get(&command.device).filter(|_| command.category != Category::SYNC)?;
        let overlap_ns = between(ready_ns.unwrap_or(start_ns), start_ns) / WINDING_DOWN;
        let is_rival = |other: &&Rc<Outcome>| {
            let kept_waiting_ns = between(ready_ns.unwrap_or(i64::MIN), other.end_ns().min(start_ns));
            kept_waiting_ns > CONTENTION_NS && between(start_ns, other.end_ns()) <= overlap_ns
        };
        let rivals = device.commands.iter().filter(is_rival);
        // A rival that is still winding down has its path cut at the start. Of two, the nearer end wins.
        let cut = rivals.filter_map(|rival| Some((rival, rival.path.until(start_ns)?)));
        cut.min_by_key(|(rival, _)| rival.end_ns().abs_diff(start_ns)).map(|(_, path)| path)
    }

    /// The path through whichever came last: what the command waited for, or its enqueue.
    fn path_until_ready(
        &self,
        command: &Step,
        conditions: Conditions,
        enqueue: Option<&Enqueue>,
        host: TrackId,
    ) -> Path {
        let queued_ns = conditions.queued_ns.unwrap_or(command.start_ns);
        if let Some(awaited) = conditions.awaited.filter(|path| Some(path.end_ns) >= conditions.queued_ns) {
            return awaited;
        }
        if let Some(enqueue) = enqueue {
            let mut path = enqueue.path.clone();
            // A blocking call lasts beyond its command, so only its part up to the queueing leads to that.
            let handed_over_ns = if enqueue.blocking { queued_ns } else { command.start_ns };
            let call = Part::Call(enqueue.name, enqueue.meaning);
            path.extend(call.on(enqueue.thread), enqueue.end_ns.min(handed_over_ns));
            return path;
        }
        // A trace without ids does not tell which call it was, so the latest one stands in.
        let process = self.processes.get(&host);
        let caller =
            process.filter(|_| host != command.process).and_then(|it| self.threads.get(&it.last_returned?));
        let earlier_command = process.and_then(|process| process.commands.ended_by(queued_ns));
        let known = caller.map(|caller| &caller.path).or(earlier_command.map(|it| &it.path));
        let mut path = known.map_or_else(|| self.origin(), Path::clone);
        path.extend(Part::NotCaptured.on(command.source), queued_ns);
        path
    }

    /// Lets later calls and commands wait for this one.
    fn publish(&mut self, command: &Step, outcome: Rc<Outcome>, host: TrackId, cx: &Context) {
        let process = self.processes.entry(host).or_default();
        let queue = self.queues.entry(command.source).or_insert_with(|| {
            process.queues.insert(cx.track(command.source).number as u64, command.source);
            Default::default()
        });
        queue.push(&outcome);
        // Kineto's markers only mirror the host's waits.
        let is_mirror = host != command.process && command.category == Category::SYNC;
        if !is_mirror {
            process.commands.push(&outcome);
        }
        self.outcomes.insert(command.id, outcome);
    }
}
