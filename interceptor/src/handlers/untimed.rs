//! The enqueue of a command that `--sample` only counts.
//!
//! To read the cycle counter before and after the call costs as much as all else in the hook. So in a steady loop of
//! kernels most calls go *unclocked*, and are taken to last as long as the others. The kernel's coarse clock shows one
//! that stalls.

use clscope_core::recording::format::field;
use clscope_core::{Category, Needs, key};

use super::waits::after_wait;
use super::work::Work;
use crate::api::types::*;
use crate::capture::{Call, Counter, Forward, Thinning, needs};
use crate::state::profiling::Wish;
use crate::state::queues::Queue;
use crate::state::sampler::{Class, Untimed};
use crate::sys::clock;
use crate::sys::hint::is_seldom;

/// These go by the ticks of each call.
const NEEDS_OF_TICKS: Needs = needs::LOGS.union(Needs::STACKS);

#[inline(always)]
pub fn enqueue_untimed<'a, R>(
    call: &mut Call,
    wanted: *mut Handle,
    forward: impl Forward<*mut Handle, R>,
    (queue, category, class): (&'static Queue, Category, &Class),
    work: impl Fn(&Call) -> Work<'a>,
) -> R {
    let (thread, needs) = (call.thread, call.thread.session.needs);
    let counter = thread.counts.map(|counts| counts.of(call.op));
    // Among the threads of a queue, the ticks also say whose event is the last.
    let is_plain = category == Category::KERNEL && wanted.is_null() && !needs.intersects(NEEDS_OF_TICKS);
    let may_skip = is_plain && counter.is_some_and(Counter::may_skip);
    // The first command of a stretch says when that began.
    let unclocked_from_ns = may_skip.then(|| thread.sampler.open_stretch()).flatten().map(|last_end| {
        let last_read = last_end.max(thread.writer.previous_end());
        (call.reads_clock, call.start, call.end) = (false, last_read, last_read);
        clock::coarse_ns()
    });

    let kept_off = queue.prepare_profiling(&thread.writer, call.table, Wish::untimed(!wanted.is_null()));
    let result = forward(call, wanted);
    // Dropping it is an atomic step, which after the counting would wait for those stores.
    drop(kept_off);
    if call.error != CL_SUCCESS {
        record_failure(*call);
        return result;
    }

    // SAFETY: the driver has just written there.
    let event = unsafe { wanted.as_ref() }.map_or(0, |&event| event as u64);
    let Call { start, end, .. } = *call;
    thread.untraced(|| {
        let work = work(call);
        let (class, bytes) = (class.number, work.bytes.unwrap_or(0) as u64);
        let command = Untimed { class, queue: queue.handle() as u64, bytes, event, start, end };
        thread.session.state.sampler.count(&thread.sampler, command);
        let Some(counter) = counter.filter(|_| !work.blocking && !needs::logs(needs)) else {
            return record_untimed(*call, queue, work.blocking, work.is_upload());
        };
        match unclocked_from_ns.map(|from_ns| clock::coarse_ns() - from_ns) {
            Some(ns) if is_seldom(ns > 0) => count_interrupted(*call, counter, ns),
            Some(_) => counter.skip(),
            None => counter.add(end.wrapping_sub(start)),
        }
        // The first of a stretch is often slower than the others, so only a call whose turn it was stands for them.
        if is_plain && !may_skip {
            counter.see_timed(start, end, &Thinning::LAUNCHES);
        }
        call.close();
    });
    result
}

/// Counts an unclocked call in which the coarse clock went on by `ns`. Any call may meet one step.
#[cold]
fn count_interrupted(call: Call, counter: &Counter, ns: u64) {
    if 2 * ns < 3 * clock::coarse_step_ns() {
        return counter.skip();
    }
    let ticks = (ns as f64 / call.thread.session.state.sampler.ns_per_tick()) as u64;
    counter.add(ticks);
    counter.see_timed(0, ticks, &Thinning::LAUNCHES);
}

#[cold]
fn record_untimed(call: Call, queue: &Queue, is_blocking: bool, is_upload: bool) {
    let (writer, state, handle) = (&call.thread.writer, &call.thread.session.state, queue.handle());
    let is_drained = is_blocking && !is_upload && queue.pending.in_order();
    call.record_with(|body| {
        body.number(field::QUEUE, handle as u64)
            .flag(field::COMPLETE, is_drained)
            .flag(key::BLOCKING, is_blocking)
    });
    if is_blocking {
        state.sampler.write_counts(writer, is_drained.then_some(handle));
        queue.pending.flushed_at(call.start);
        after_wait(&call, || state.queues.collect_after_wait(writer, queue, None));
    }
}

/// Records an enqueue that has failed, perhaps for the sake of an untimed command before it.
#[cold]
fn record_failure(mut call: Call) {
    if !call.reads_clock {
        call.start = clock::tick();
        call.end = call.start;
    }
    call.thread.write_untimed_commands();
    call.record();
}
