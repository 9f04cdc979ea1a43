//! The enqueue of a command that `--sample` only counts.

use clscope_core::recording::format::field;
use clscope_core::{Needs, key};

use super::waits::after_wait;
use super::work::Work;
use crate::api::Function;
use crate::api::types::*;
use crate::capture::{Call, Forward, needs};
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
    (queue, class): (&'static Queue, &Class),
    work: impl Fn(&Call) -> Work<'a>,
) -> R {
    let (thread, needs) = (call.thread, call.thread.session.needs);
    let stopwatch = &thread.sampler.stopwatch;
    // Among the threads of a queue, the ticks also say whose event is the last.
    let is_plain_launch = call.op == Function::clEnqueueNDRangeKernel.op()
        && wanted.is_null()
        && !needs.intersects(NEEDS_OF_TICKS);
    // The first command of a stretch says when that began.
    let is_first = is_plain_launch && thread.sampler.may_begin_stretch();
    let unclocked_from_ns = (is_plain_launch && !is_first && stopwatch.may_skip()).then(|| {
        let last_read = stopwatch.last_read().max(thread.writer.previous_end());
        (call.reads_clock, call.start, call.end) = (false, last_read, last_read);
        clock::coarse_ns()
    });

    let kept_off = queue.prepare_profiling(&thread.writer, call.table, Wish::untimed(!wanted.is_null()));
    let result = forward(call, wanted);
    // Dropping it is an atomic step, which after the counting would wait for those stores.
    drop(kept_off);
    if let Some(from_ns) = unclocked_from_ns {
        let coarse_ns = clock::coarse_ns().saturating_sub(from_ns);
        if is_seldom(coarse_ns > 0 || call.error != CL_SUCCESS) {
            *call = date_afterwards(*call, coarse_ns);
        }
    }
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
        if work.blocking || needs::logs(needs) {
            record_untimed(*call, queue, work.blocking, work.is_upload());
        } else if !call.reads_clock {
            call.count(stopwatch.skip());
        } else {
            if is_plain_launch {
                stopwatch.see((start, end), thread.writer.previous_end(), is_first);
            }
            call.count(end.wrapping_sub(start));
        }
    });
    result
}

/// Gives an unclocked call its ticks if it has failed or stalled. The coarse clock went on by `coarse_ns` during it,
/// and any call may meet one step of that.
#[cold]
fn date_afterwards(call: Call, coarse_ns: u64) -> Call {
    let stall_ns = if 2 * coarse_ns < 3 * clock::coarse_step_ns() { 0 } else { coarse_ns };
    if stall_ns == 0 && call.error == CL_SUCCESS {
        return call;
    }
    let (end, ns_per_tick) = (clock::tick(), call.thread.session.state.sampler.ns_per_tick());
    let start = end.saturating_sub((stall_ns as f64 / ns_per_tick) as u64).max(call.start);
    call.thread.sampler.stopwatch.see_stall(end);
    let mut dated = call;
    (dated.reads_clock, dated.start, dated.end) = (true, start, end);
    dated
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
fn record_failure(call: Call) {
    call.thread.write_untimed_commands();
    call.record();
}
