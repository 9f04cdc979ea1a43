//! Records which stack a call is made from.

use clscope_core::Needs;
use clscope_core::recording::format::record::FIRST_CALL;
use clscope_core::recording::format::stacks;
use clscope_stackwalk::Number;

use super::needs;
use super::thread::Thread;
use crate::api::function;

/// The number of the thread's present stack. This belongs inside [`Thread::untraced`].
#[inline(always)]
pub fn current(thread: &Thread) -> Option<Number> {
    let stack = thread.walker.borrow_mut().current_stack(&thread.session.state.stacks, &thread.writer);
    thread.latest_stack.set(stack.map_or(0, |stack| stack.wrapping_add(1)));
    stack
}

/// Gives a stack to the thread's next call with this operation, which begins at `tick` or later.
#[inline(always)]
pub fn record(thread: &Thread, op: u16, tick: u64, stack: Number) {
    thread.writer.append(&stacks::call_stack(op, tick, stack), tick);
}

/// Gives a stack to a call that began at `start` and has just failed, unless its function always has one.
#[cold]
pub fn record_failure(thread: &Thread, op: u16, start: u64) {
    let (needs, function) = (thread.session.needs, function::ALL[usize::from(op - FIRST_CALL)]);
    if needs.contains(Needs::STACKS | Needs::CALLS)
        && !needs::has_stack(function, needs)
        && let Some(stack) = current(thread)
    {
        record(thread, op, start, stack);
    }
}
