//! The hook of a quick function under `--sample`. It reads no clock and appends no record for most calls.

use super::caller;
use crate::api::result::Returned;
use crate::api::{DispatchTable, Function};
use crate::capture::{Call, Thread};
use crate::recorder::Inside;

/// `timed` makes the call through [`time`].
#[inline(always)]
pub fn count<R: Returned>(
    table: &'static DispatchTable,
    function: Function,
    forward: impl FnOnce() -> R,
    timed: impl FnOnce() -> R,
) -> R {
    let Some(thread) = Thread::current() else { return timed() };
    let (outer, counter) = (thread.writer.inside.get(), thread.counts.map(|counts| counts.of(function.op())));
    let Some(counter) = counter.filter(|counter| counter.may_skip() && !outer.is_untraced()) else {
        return timed();
    };
    thread.writer.inside.set(Inside::recorded_call());
    let result = forward();
    thread.writer.inside.set(outer);
    match result.error() {
        0 => counter.skip(),
        error => record_failure(thread, table, function, error),
    }
    result
}

#[inline(always)]
pub fn time<R: Returned>(
    table: &'static DispatchTable,
    function: Function,
    forward: impl FnOnce() -> R,
) -> R {
    let Some(mut call) = caller::thread().and_then(|thread| Call::enter(thread, table, function)) else {
        return forward();
    };
    let result = call.time(forward);
    call.error = result.error();
    call.record();
    if let Some(counts) = call.thread.counts {
        counts.of(function.op()).see_timed(call.start, call.end);
    }
    result
}

/// Every failure is recorded, though its length is not known.
#[cold]
fn record_failure(thread: &'static Thread, table: &'static DispatchTable, function: Function, error: i32) {
    if let Some(mut call) = Call::enter(thread, table, function) {
        call.error = call.time(|| error);
        call.record();
    }
}
