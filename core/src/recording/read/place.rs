//! Puts finished commands on the timeline.
//!
//! Whatever the driver says, a command starts after its enqueue call began and after what it waited
//! for, ends before it was seen complete, and shares no time with another of an in-order queue.
//! Commands with usable timestamps are placed first. The others are then fitted between them.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;

use super::commands::Command;
use crate::recording::clock::{Mapped, Sample};
use crate::{Batch, Category, Event, Flags, Value, key};

/// How many placed commands a queue keeps, for those that other threads report out of turn.
const REMEMBERED: usize = 4096;

#[derive(Clone, Copy)]
struct Placed {
    /// The driver's start and end.
    stamps: (u64, u64),
    call_end_ns: i64,
    start_ns: i64,
    end_ns: i64,
}

/// What has been placed on one queue.
#[derive(Default)]
pub struct Timeline {
    /// The last commands with usable timestamps of an in-order queue, in the order in which they ran.
    measured: VecDeque<Placed>,
    /// The ends of the enqueue call and of the command, for the last one without usable timestamps.
    estimated: Option<(i64, i64)>,
    /// The latest end of the commands that were enqueued before the one being placed.
    busy_until_ns: Option<i64>,
    /// How far from its true time the last measured command may be.
    doubt_ns: i64,
}

/// Appends `commands`, which are in order of enqueue. None that comes later began before `settled_ns`.
pub fn place(commands: &[Command], mapped: &[Option<Mapped>], settled_ns: i64, out: &mut Batch) {
    let measured =
        commands.iter().zip(mapped).map(|(command, mapped)| Some(measured(command, mapped.as_ref()?, out)));
    let spans: Vec<_> = measured.collect();
    let mut shares = shares(commands, &spans);
    for (command, span) in commands.iter().zip(spans) {
        let end_ns = span.map(|span| span.end).or_else(|| Some(estimated(command, shares.pop()?, out).end));
        let mut timeline = command.queue.timeline.borrow_mut();
        if command.event.error == 0 {
            timeline.busy_until_ns = timeline.busy_until_ns.max(end_ns);
        }
    }
    for command in commands {
        let measured = &mut command.queue.timeline.borrow_mut().measured;
        while measured.get(1).is_some_and(|next| next.call_end_ns <= settled_ns)
            || measured.len() > REMEMBERED
        {
            measured.pop_front();
        }
        if measured.capacity() > 4 * measured.len() {
            measured.shrink_to_fit();
        }
    }
}

/// The earliest start that the enqueue call, the wait list and the queue allow.
fn earliest(command: &Command, queue_free_ns: Option<i64>) -> i64 {
    let ends = command.waits_for.iter().filter_map(|signal| signal.end_ns.get());
    ends.chain(queue_free_ns).fold(command.event.start_ns, i64::max)
}

/// Places a command at its mapped times, or as near them as it can be.
fn measured(command: &Command, mapped: &Mapped, out: &mut Batch) -> Range<i64> {
    let Sample { call_start_ns, call_end_ns, seen_ns, stamps, .. } = command.sample();
    let (stamps, [queued_ns, submit_ns, start_ns, end_ns]) = ((stamps[2], stamps[3]), mapped.times);
    let mut timeline = command.queue.timeline.borrow_mut();

    // Of two enqueue calls that overlap, only the driver knows which came first.
    let ran_later = |other: &&Placed| other.call_end_ns > call_start_ns && other.stamps > stamps;
    let slot = timeline.measured.len() - timeline.measured.iter().rev().take_while(ran_later).count();
    let previous = slot.checked_sub(1).map(|slot| timeline.measured[slot].end_ns);
    let estimated = timeline.estimated.filter(|&(enqueued_ns, _)| enqueued_ns <= call_start_ns);
    let after = previous.max(estimated.filter(|_| command.follows_its_queue()).map(|(_, end_ns)| end_ns));
    let high =
        timeline.measured.get(slot).map_or(seen_ns, |next| next.start_ns.clamp(call_start_ns, seen_ns));
    let low = earliest(command, after).min(high);

    // Within the clock's error, here and where its forerunners were placed, the command moves whole.
    // Beyond that the driver is wrong, and it is cut.
    let miss = low.saturating_sub(start_ns).max(end_ns.saturating_sub(high));
    let doubts = command.waits_for.iter().map(|signal| signal.doubt_ns.get());
    let doubt_ns = doubts.fold(timeline.doubt_ns.max(mapped.error_ns), i64::max);
    let wrong = miss > doubt_ns.saturating_add(mapped.error_ns).saturating_add(1000);
    let shift = if wrong { 0 } else { 0.min(high.saturating_sub(end_ns)).max(low.saturating_sub(start_ns)) };
    let start_ns = start_ns.saturating_add(shift).clamp(low, high);
    let end_ns = end_ns.saturating_add(shift).clamp(start_ns, high);
    timeline.doubt_ns = mapped.error_ns.saturating_add(shift.saturating_abs()).min(doubt_ns);
    command.signal.iter().for_each(|signal| signal.doubt_ns.set(timeline.doubt_ns));
    if command.queue.in_order {
        timeline.measured.insert(slot, Placed { stamps, call_end_ns, start_ns, end_ns });
    }
    let waiting = if mapped.partial { [call_start_ns, start_ns] } else { [queued_ns, submit_ns] };
    emit(command, [waiting[0], waiting[1], start_ns, end_ns], wrong || mapped.partial, out)
}

/// Commands without timestamps that were in flight together share the time until they were seen.
#[derive(Clone, Copy)]
struct Share {
    /// When this command had ended.
    limit_ns: i64,
    /// When the last of the group had ended.
    until_ns: i64,
    /// How many of the group, from this one on, do work.
    count: i64,
    call_end_ns: i64,
}

fn does_work(command: &Command) -> bool {
    command.event.category != Category::SYNC && command.event.error == 0
}

/// The share of each command that has no span yet, last first. Going backwards, each command hands the
/// time by which it must start to those that it follows.
fn shares(commands: &[Command], spans: &[Option<Range<i64>>]) -> Vec<Share> {
    let (mut shares, mut next_in_queue) = (Vec::new(), HashMap::<u64, Share>::default());
    if spans.iter().all(Option::is_some) {
        return shares;
    }
    for (command, span) in commands.iter().zip(spans).rev() {
        let Sample { call_start_ns, call_end_ns, seen_ns, .. } = command.sample();
        let next = next_in_queue.get(&command.queue.number);
        let next = next.filter(|next| next.call_end_ns <= seen_ns || next.limit_ns < seen_ns);
        let due_ns = command.signal.as_ref().and_then(|signal| signal.due_ns.get());
        // A measured command that ran before this one's call began was only reported after it.
        let limits =
            next.map(|next| next.limit_ns).filter(|&ns| ns >= call_start_ns).into_iter().chain(due_ns);
        let limit_ns = limits.chain(span.as_ref().map(|span| span.start)).fold(seen_ns, i64::min);
        let group = next.filter(|next| next.count > 0 && span.is_none());
        let share = Share {
            limit_ns,
            until_ns: group.map_or(limit_ns, |next| next.until_ns),
            count: group.map_or(0, |next| next.count) + i64::from(span.is_none() && does_work(command)),
            call_end_ns,
        };
        if command.event.error == 0 {
            for signal in &command.waits_for {
                signal.due_ns.set(Some(signal.due_ns.get().map_or(limit_ns, |due_ns| due_ns.min(limit_ns))));
            }
            if span.is_none() || command.follows_its_queue() {
                next_in_queue.insert(command.queue.number, share);
            }
        }
        shares.extend(span.is_none().then_some(share));
    }
    shares
}

/// Places a command as early as its brackets and neighbours allow.
fn estimated(command: &Command, share: Share, out: &mut Batch) -> Range<i64> {
    let Sample { call_start_ns, call_end_ns, .. } = command.sample();
    let mut timeline = command.queue.timeline.borrow_mut();
    let mut high = share.limit_ns.max(call_start_ns);
    let mut start_ns = earliest(command, timeline.busy_until_ns).min(high);

    // It goes into a gap between the measured commands.
    let mut slot = timeline.measured.partition_point(|other| other.start_ns < start_ns);
    if let Some(running) = slot.checked_sub(1).map(|slot| timeline.measured[slot]) {
        if running.end_ns <= high {
            start_ns = start_ns.max(running.end_ns);
        } else {
            (start_ns, slot) = (running.start_ns.max(call_start_ns), slot - 1);
        }
    }
    if let Some(next) = timeline.measured.get(slot) {
        high = next.start_ns.clamp(start_ns, high);
    }
    let length_ns = if does_work(command) { (share.until_ns - start_ns) / share.count } else { 0 };
    let end_ns = (start_ns + length_ns).clamp(start_ns, high);
    if command.event.error == 0 {
        timeline.estimated = Some((call_end_ns, end_ns));
    }
    emit(command, [call_start_ns, start_ns, start_ns, end_ns], true, out)
}

fn emit(command: &Command, times: [i64; 4], estimated: bool, out: &mut Batch) -> Range<i64> {
    let [queued_ns, submit_ns, start_ns, end_ns] = times;
    let queued_ns = queued_ns.clamp(command.event.start_ns, start_ns);
    let mut event = Event { start_ns, end_ns, ..command.event };
    event.flags.set(Flags::ESTIMATED, estimated);
    let stamps = command.stamps.filter(|_| event.error == 0);
    let times = [
        Some((key::QUEUED_NS, Value::Time(queued_ns))),
        Some((key::SUBMIT_NS, Value::Time(submit_ns.clamp(queued_ns, start_ns)))),
        stamps.map(|[_, _, start, end]| (key::DEVICE_NS, Value::Uint(end.saturating_sub(start)))),
    ];
    command.emit(event, &times, out);
    if let Some(signal) = &command.signal {
        signal.end_ns.set(Some(end_ns));
    }
    start_ns..end_ns
}
