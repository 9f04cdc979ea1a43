//! Calls after which the program knows that commands are complete. Their timestamps are recorded before
//! the call returns, so that they survive whatever the program does next.

use std::sync::atomic::Ordering::Relaxed;

use clscope_core::recording::format::field;
use opencl_sys::*;

use crate::api::{Answer, Array, Handle};
use crate::capture::{Call, Forward};
use crate::state::queues::Queue;

/// Collects straight after a call that has waited, and records how long that kept the program.
pub fn after_wait(call: &Call, collect: impl FnOnce()) {
    let _own = call.thread.writer.own_work_since(call.end);
    collect();
    call.thread.writer.keep_clock_known();
    if call.thread.counts.is_some() {
        call.thread.session.state.sampler.see_wait(call.end.wrapping_sub(call.start));
    }
}

/// `clFlush`.
pub fn flush(call: &mut Call, forward: impl Forward<(), cl_int>, handle: Handle) -> cl_int {
    let result = forward(call, ());
    call.thread.untraced(|| {
        call.record_with(|body| body.number(field::QUEUE, handle as u64));
        if let Some(queue) = call.thread.queue(handle) {
            queue.pending.flushed_at(call.start);
        }
    });
    result
}

/// `clFinish`.
pub fn finish(call: &mut Call, forward: impl Forward<(), cl_int>, handle: Handle) -> cl_int {
    call.thread.write_untimed_commands();
    let result = forward(call, ());
    let (thread, queues) = (call.thread, &call.thread.session.state.queues);
    thread.untraced(|| {
        call.record_with(|body| {
            body.number(field::QUEUE, handle as u64).flag(field::COMPLETE, result == CL_SUCCESS)
        });
        if let Some(queue) = thread.queue(handle) {
            queue.pending.flushed_at(call.start);
            if result == CL_SUCCESS {
                queue.pending.finished.store(call.start, Relaxed);
            }
            after_wait(call, || queues.collect_after_wait(&thread.writer, queue, None));
        }
    });
    result
}

/// `clWaitForEvents`, which flushes the queues of its events.
pub fn wait(call: &mut Call, forward: impl Forward<(), cl_int>, events: Array<Handle>) -> cl_int {
    call.thread.write_untimed_commands();
    // During the wait, a callback or another thread may release the events. So we ask about them first.
    let events = events.get();
    let queues =
        call.thread.untraced(|| events.iter().map(|&event| queue_of(call, event)).collect::<Vec<_>>());
    let result = forward(call, ());
    match (result, queues) {
        (CL_SUCCESS | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, Some(queues)) => {
            queues.iter().flatten().for_each(|queue| queue.pending.flushed_at(call.start));
            call.thread.untraced(|| waited(call, events, &queues, result == CL_SUCCESS));
        }
        _ => call.record(),
    }
    result
}

/// `clGetEventInfo`, with which a program can poll.
pub fn event_info(
    call: &mut Call,
    forward: impl Forward<(), cl_int>,
    event: Handle,
    name: cl_uint,
    answer: Answer,
) -> cl_int {
    if name != CL_EVENT_COMMAND_EXECUTION_STATUS {
        return counted(call, forward, name == CL_EVENT_REFERENCE_COUNT);
    }
    call.thread.write_untimed_commands();
    // Some drivers run an event's callbacks in this query, and one of those may release the event.
    let may_be_released = call.thread.session.state.callbacks.any_on_events.load(Relaxed);
    let asked_first = if may_be_released { call.thread.untraced(|| queue_of(call, event)) } else { None };
    let result = forward(call, ());
    let status = if result == CL_SUCCESS { answer.get::<cl_int>(0) } else { None };
    if status.is_none_or(|status| status > CL_COMPLETE) {
        call.record();
        return result;
    }
    call.thread.untraced(|| {
        let queue = asked_first.unwrap_or_else(|| queue_of(call, event));
        if let Some(queue) = queue {
            queue.pending.flushed_through(event);
        }
        waited(call, &[event], &[queue], status == Some(CL_COMPLETE));
    });
    result
}

fn queue_of(call: &Call, event: Handle) -> Option<&'static Queue> {
    if event.is_null() { None } else { call.thread.queue(call.driver().queue_of(event)?) }
}

/// Records a call that has seen `events` to be over, and collects from the queue of each.
fn waited(call: &Call, events: &[Handle], queues: &[Option<&Queue>], complete: bool) {
    call.record_with(|body| {
        body.list(field::EVENTS, events.iter().map(|&event| event as u64)).flag(field::COMPLETE, complete)
    });
    if !complete {
        call.thread.session.state.sampler.see_failure();
    }
    after_wait(call, || {
        for (&event, queue) in events.iter().zip(queues) {
            if let Some(queue) = queue {
                call.thread.session.state.queues.collect_after_wait(&call.thread.writer, queue, Some(event));
            }
        }
    });
}

/// A query that may ask for a reference count, which our events must not raise.
pub fn counted(call: &mut Call, forward: impl Forward<(), cl_int>, asks_for_count: bool) -> cl_int {
    if asks_for_count {
        call.thread.own_work(|| call.thread.session.state.queues.settle(&call.thread.writer));
    }
    let result = forward(call, ());
    call.record();
    result
}

/// `clReleaseCommandQueue`. It flushes. Some drivers finish the queue then, and some free what its events need.
pub fn release_queue(call: &mut Call, forward: impl Forward<(), cl_int>, handle: Handle) -> cl_int {
    let (thread, queues) = (call.thread, &call.thread.session.state.queues);
    thread.write_untimed_commands();
    let known = thread.queue(handle);
    let collect =
        || known.map(|queue| thread.own_work(|| queues.collect_after_wait(&thread.writer, queue, None)));
    collect();
    let result = forward(call, ());
    call.record();
    if let Some(queue) = known {
        queue.pending.flushed_at(call.start);
    }
    collect();
    result
}

/// `clReleaseContext`. Our events must not keep the context alive, or outlive it.
pub fn release_context(call: &mut Call, forward: impl Forward<(), cl_int>) -> cl_int {
    call.thread.own_work(|| call.thread.session.state.queues.collect_all(&call.thread.writer));
    let result = forward(call, ());
    call.record();
    result
}
