//! Commands in the replay: what held each one back, and why its device idled before it.

use std::rc::Rc;

use clscope_core::{Category, Context, TrackFlags, TrackId};

use super::{Latest, Launch, Outcome, Process, Sweep, Ticket};
use crate::report::timeline::step::is_other_runtime;
use crate::report::timeline::{Cause, Causes, Device, Part, Step};
use crate::work::between;

/// A command that is ready for this long while its device runs others is taken to wait for them.
const CONTENTION_NS: u64 = 50_000;
/// Its turn can come while one of them winds down, for up to its wait divided by this.
const WINDING_DOWN: u64 = 4;
/// Other tools round times, so that a command can seem to start this long before the previous one ends.
const ROUNDING_NS: i64 = 1000;

impl Sweep {
    pub(super) fn start_command(&mut self, command: &Step, cx: &Context) -> Launch {
        let Step { start_ns, end_ns, .. } = *command;
        let is_sync = command.category == Category::SYNC;
        let origin = self.origin();
        let ticket = self.tickets.remove(command.id);
        let host = self.host_of(command, ticket.as_ref(), cx);
        let is_apart = host != command.process;
        let process = self.processes.entry(host).or_default();
        let track = cx.track(command.source);
        let queue = self.queues.entry(command.source).or_insert_with(|| {
            process.queues.insert(track.number as u64, command.source);
            Latest::default()
        });
        let mut device = (!is_sync).then(|| {
            let (device, latest) = self
                .devices
                .entry(command.device)
                .or_insert_with(|| (Device::new(start_ns), Latest::default()));
            let index = process.devices.iter().position(|&it| it == command.device).unwrap_or_else(|| {
                process.devices.push(command.device);
                process.idle_from.push(start_ns);
                process.devices.len() - 1
            });
            (device, index, latest)
        });

        let in_order = !track.flags.contains(TrackFlags::OUT_OF_ORDER);
        let slack_ns = if in_order { ROUNDING_NS } else { 0 };
        let previous = queue.ended_by(start_ns.saturating_add(slack_ns).min(end_ns));
        let previous =
            previous.filter(|it| in_order || it.is_sync || is_sync && command.waits_for.is_empty());
        let needed = command.waits_for.iter().filter_map(|&id| self.outcomes.get(id)).chain(previous);
        let needed = needed.filter(|it| it.path.end_ns <= end_ns);
        let blocker =
            needed.clone().map(|it| it.blocker).max_by_key(|it| it.0).unwrap_or((i64::MIN, Cause::Launch));
        let mut awaited = needed.map(|it| &it.path).max_by_key(|path| path.end_ns).cloned();

        let called_ns = ticket.as_ref().map(|ticket| ticket.start_ns);
        let queued_ns = command.queued_ns.max(called_ns).map(|ns| ns.min(start_ns));
        let mut ready_ns = queued_ns.max(awaited.as_ref().map(|path| path.end_ns));
        let overlap_ns = between(ready_ns.unwrap_or(start_ns), start_ns) / WINDING_DOWN;
        let rival = (device.iter().flat_map(|device| device.2.iter()).map(|it| &it.path))
            .filter(|rival| between(start_ns, rival.end_ns) <= overlap_ns)
            .filter(|rival| between(ready_ns.unwrap_or(i64::MIN), rival.end_ns.min(start_ns)) > CONTENTION_NS)
            .filter_map(|rival| Some((rival.end_ns.abs_diff(start_ns), rival.until(start_ns)?)))
            .min_by_key(|rival| rival.0);
        if let Some((_, rival)) = rival {
            (ready_ns, awaited) = (Some(rival.end_ns), Some(rival));
        }

        let mut path = match (awaited, &ticket) {
            (Some(awaited), _) if Some(awaited.end_ns) >= queued_ns => awaited,
            (_, Some(ticket)) => {
                let mut path = ticket.path.clone();
                let handed_ns = if ticket.blocking { queued_ns.unwrap_or(start_ns) } else { start_ns };
                path.extend(Part::Slice(Category::CALL, ticket.name), ticket.end_ns.min(handed_ns));
                path
            }
            (_, None) => {
                let host_ns = queued_ns.unwrap_or(start_ns);
                // A trace without ids does not tell which call it was, so the latest one stands in.
                let caller = process.neighbours[1].filter(|_| is_apart).and_then(|it| self.threads.get(&it));
                let earlier = process.commands.ended_by(host_ns).map(|it| &it.path);
                let mut path = caller.map(|it| &it.path).or(earlier).map_or(origin, Clone::clone);
                path.extend(Part::NotCaptured, host_ns);
                path
            }
        };
        if let Some((device, ..)) = device.as_ref().filter(|device| device.0.first_ns < start_ns) {
            process.bridge(&mut path, Part::Turn, device.busy.until_ns.min(start_ns));
        }
        process.bridge(
            &mut path,
            if queued_ns.is_some() { Part::Launch } else { Part::NotCaptured },
            start_ns,
        );
        path.extend(Part::Slice(command.category, command.name), end_ns);

        let mut launch = Launch {
            latency_ns: queued_ns.and(ready_ns).map(|ready_ns| between(ready_ns, start_ns)),
            call_ns: ticket.as_ref().map_or(0, |ticket| between(ticket.start_ns, ticket.end_ns)),
            gap: Causes::default(),
        };
        let blocker_of_others = if is_sync { blocker } else { (end_ns, Cause::OtherDevice) };
        let is_kernel = command.category == Category::KERNEL;
        let outcome = Rc::new(Outcome { path, blocker: blocker_of_others, is_kernel, is_sync });
        if let Some((device, index, latest)) = &mut device {
            let idle_ns = device.busy.until_ns;
            if start_ns > idle_ns {
                let host = ticket.as_ref().and_then(|ticket| {
                    Some((self.threads.get(&ticket.thread)?.ledger.reading(*index, idle_ns)?, &ticket.spent))
                });
                let returned_ns =
                    ticket.as_ref().filter(|ticket| !ticket.blocking).map(|ticket| ticket.end_ns);
                let stages = [
                    called_ns.map_or((queued_ns.unwrap_or(idle_ns), Cause::HostUnknown), |ns| {
                        (ns, Cause::HostCode)
                    }),
                    blocker,
                    (command.queued_ns.or(returned_ns).unwrap_or(idle_ns), Cause::HostCall),
                    (command.submit_ns.unwrap_or(idle_ns), Cause::NotSubmitted),
                    (start_ns, if queued_ns.is_some() { Cause::Launch } else { Cause::NotCaptured }),
                ];
                launch.gap = explain(idle_ns, start_ns, stages, host, process);
                device.idle.add(&launch.gap);
            }
            device.run(command);
            process.idle_from[*index] = device.busy.until_ns;
            latest.push(&outcome);
        }
        queue.push(&outcome);
        // Kineto's markers only mirror the host's waits.
        if !(is_apart && is_sync) {
            process.commands.push(&outcome);
        }
        Self::consider(&mut self.longest, &outcome.path, command.process);
        self.outcomes.insert(command.id, outcome);
        launch
    }

    /// The process that enqueued a command.
    fn host_of(&mut self, command: &Step, ticket: Option<&Ticket>, cx: &Context) -> TrackId {
        let own = self.processes.entry(command.process).or_default();
        let (caller, function) = self.last_call;
        own.host = ticket.map(|ticket| ticket.process).or(own.host).or_else(|| {
            (own.neighbours[0].is_none() && is_other_runtime(cx.name(function))).then_some(caller)
        });
        own.host.unwrap_or(command.process)
    }
}

/// Splits a gap among `stages`, each of which lasts until its time. `host` has two readings of the enqueuing
/// thread's ledger, which tell how much of the host's stage went to calls.
fn explain(
    mut from_ns: i64,
    to_ns: i64,
    stages: [(i64, Cause); 5],
    host: Option<(&Causes, &Causes)>,
    process: &Process,
) -> Causes {
    let mut gap = Causes::default();
    for (until_ns, cause) in stages {
        let until_ns = until_ns.clamp(from_ns, to_ns);
        let paused: u64 = process.pauses_within(from_ns, until_ns).map(|(from, to)| between(from, to)).sum();
        gap[Cause::NotCaptured] += paused;
        let mut rest = between(from_ns, until_ns) - paused;
        if let (Cause::HostCode, Some((earlier, later))) = (cause, host) {
            rest = gap.add_growth(earlier, later, rest);
        }
        gap[cause] += rest;
        from_ns = until_ns;
    }
    gap
}
