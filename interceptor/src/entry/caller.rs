//! The thread that calls a hook.

use super::collector;
use crate::api::Function;
use crate::capture::{Thread, stacks};
use crate::sys::clock;

/// The struct of a thread that has come in from the program; `None` if the process is not being traced.
#[inline(always)]
pub fn thread() -> Option<&'static Thread> {
    // Unlike with `or_else`, the compiler sees here that this branch is the cold one.
    match Thread::current() {
        None => first_call(),
        thread => thread,
    }
}

/// The calling thread, unless its calls are only to be forwarded for now.
pub fn traced_thread() -> Option<&'static Thread> {
    thread().filter(|thread| !thread.writer.inside.get().is_untraced())
}

/// Records the stack of the call that the thread is about to make, if that is the program's.
#[inline(never)]
pub fn record_stack(function: Function) {
    let Some(thread) = traced_thread() else { return };
    thread.untraced(|| {
        if let Some(stack) = stacks::current(thread) {
            stacks::record(thread, function.op(), clock::tick(), stack);
        }
    });
}

#[cold]
fn first_call() -> Option<&'static Thread> {
    let thread = Thread::get()?;
    thread.untraced(collector::start);
    Some(thread)
}
