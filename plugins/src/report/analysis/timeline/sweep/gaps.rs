//! Books a command on its device, and explains the idle gap that it ended.

use clscope_core::TrackId;

use super::actors::{Blocker, DeviceState, Enqueue, Latest, Process};
use super::state::Sweep;
use crate::report::analysis::timeline::causes::{Cause, Causes};
use crate::report::analysis::timeline::history::History;
use crate::report::analysis::timeline::part::Epoch;
use crate::report::analysis::timeline::step::Step;
use crate::report::span::Span;
use crate::work::between;

/// What a command went through before it started.
pub struct Stages<'a> {
    pub enqueue: Option<&'a Enqueue>,
    pub queued_ns: Option<i64>,
    pub blocker: Option<Blocker>,
    /// Whether a command that was not seen may have run just before it.
    pub is_doubtful: bool,
}

impl Stages<'_> {
    /// The end and the cause of each stage, in order. One that the trace does not show has no end.
    fn list(&self, command: &Step) -> [(Option<i64>, Cause); 6] {
        let before_the_call = match self.enqueue {
            Some(enqueue) => (Some(enqueue.start_ns), Cause::HostCode),
            None => (self.queued_ns, Cause::HostUnknown),
        };
        let behind_other_work = match self.blocker {
            Some(blocker) => (Some(blocker.until_ns), blocker.cause),
            None => (None, Cause::OtherDevice),
        };
        let being_timed = (self.enqueue.map(|enqueue| enqueue.own_start_ns), Cause::Tracer);
        let returned_ns = self.enqueue.filter(|enqueue| !enqueue.blocking).map(|enqueue| enqueue.end_ns);
        let in_the_call = (command.queued_ns.or(returned_ns), Cause::HostCall);
        let in_the_queue = (command.submit_ns, Cause::NotSubmitted);
        let last_cause = if self.queued_ns.is_some() { Cause::Launch } else { Cause::NotCaptured };
        let launching = (Some(command.start_ns), last_cause);
        [before_the_call, behind_other_work, being_timed, in_the_call, in_the_queue, launching]
    }
}

/// How a command found its device.
#[derive(Default)]
pub struct Booking {
    /// Until when, up to its start, earlier commands kept the device busy, if there were any.
    pub busy_until_ns: Option<i64>,
    /// The causes of the gap before it.
    pub gap: Causes,
    pub epoch: Option<Epoch>,
    /// If it came late, the gaps since its start, which were none.
    pub withdrawn: Option<Causes>,
}

impl Sweep {
    /// Books a command on its device.
    pub(super) fn run_on_device(&mut self, command: &Step, host: TrackId, stages: &Stages<'_>) -> Booking {
        let window = self.periods.window;
        let process = self.processes.entry(host).or_default();
        let index = process.index_of(command.device, window.clip(command.start_ns));
        let device = self.devices.entry(command.device).or_insert_with(|| DeviceState::new(command.start_ns));
        let (mut gap, mut busy_until_ns) = (Causes::default(), None);
        let times = [command.start_ns, command.end_ns];
        let withdrawn =
            device.accounts.add(command.category, times, self.checkpoint_ns, window, |accounts| {
                if accounts.latest_start_ns > i64::MIN {
                    busy_until_ns = Some(accounts.busy.until_ns.min(command.start_ns));
                }
                let [start_ns, end_ns] = [accounts.busy.until_ns, command.start_ns].map(|ns| window.clip(ns));
                let span = Span { start_ns, end_ns, track: command.source };
                if span.ns() > 0 {
                    let readings = stages.enqueue.and_then(|enqueue| {
                        let when_idle = self.threads.get(&enqueue.thread)?.ledger.reading(index, start_ns)?;
                        Some((when_idle, &enqueue.spent))
                    });
                    gap = explain(span, stages.list(command), readings, process);
                    accounts.add_gap(&gap, span, stages.is_doubtful);
                }
                accounts.run(command, window);
            });
        process.idle_from[index] = window.clip(device.accounts.now.busy.until_ns);
        let latest_epoch = device.accounts.epochs.len().checked_sub(1).filter(|_| withdrawn.is_none());
        let epoch = latest_epoch.map(|index| Epoch { device: command.device, index: index as u32 });
        Booking { busy_until_ns, gap, epoch, withdrawn }
    }
}

impl DeviceState {
    pub(super) fn new(first_ns: i64) -> Self {
        Self { accounts: History::new(first_ns), commands: Latest::default() }
    }
}

/// Splits a gap among `stages`. `readings` are those of the enqueuing thread's ledger when the gap began and
/// at the enqueue; they tell how much of the time before the enqueue went to other calls.
fn explain(
    span: Span,
    stages: [(Option<i64>, Cause); 6],
    readings: Option<(&Causes, &Causes)>,
    process: &Process,
) -> Causes {
    let mut gap = Causes::default();
    let mut from_ns = span.start_ns;
    for (until_ns, cause) in stages {
        let Some(until_ns) = until_ns.map(|ns| ns.min(span.end_ns)).filter(|&ns| ns > from_ns) else {
            continue;
        };
        let paused_ns: u64 =
            process.pauses_within(from_ns, until_ns).map(|pause| between(pause.start_ns, pause.end_ns)).sum();
        gap[Cause::NotCaptured] += paused_ns;
        let mut rest_ns = between(from_ns, until_ns) - paused_ns;
        if let (Cause::HostCode, Some((earlier, later))) = (cause, readings) {
            rest_ns = gap.add_growth(earlier, later, rest_ns);
        }
        gap[cause] += rest_ns;
        from_ns = until_ns;
    }
    gap
}
