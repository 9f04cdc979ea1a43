//! Runs the observers before and after a call.

use clscope_core::Needs;
use opencl_sys::cl_int;

use super::call_info::CallInfo;
use super::{arguments, kernels, lifetimes, programs};
use crate::api::{DispatchTable, Driver, Function, Handle};
use crate::capture::needs::{FOLLOWED, PROGRAMS, counts_memory, follows, has_stack, logs};
use crate::capture::{Thread, routes, stacks};
use crate::recorder::Inside;
use crate::state::profiling::{KeptOff, Wish};
use crate::sys::clock;

/// One call, from before its hook to after it.
pub struct Observation<'a> {
    /// Whether the call goes to its hook. If not, it goes straight on.
    pub records: bool,
    logged: bool,
    /// Whether it concerns memory and is not captured, so that details must stand in for it.
    needs_stand_in: bool,
    thread: &'static Thread,
    /// What the thread was in before.
    outer: Inside,
    call: Option<CallInfo<'a>>,
    kept_off: Option<KeptOff>,
}

impl<'a> Observation<'a> {
    /// # Safety
    /// `words` are the arguments of a call of `function` that is about to be made.
    pub unsafe fn begin(
        thread: &'static Thread,
        table: &'static DispatchTable,
        function: Function,
        words: &'a [u64],
    ) -> Self {
        let (outer, needs) = (thread.writer.inside.get(), thread.session.needs);
        let mut observation = Self {
            records: false,
            logged: false,
            needs_stand_in: false,
            thread,
            outer,
            call: None,
            kept_off: None,
        };
        thread.untraced(|| {
            let (captured, hooked) =
                thread.session.gate.admit(&thread.writer, &thread.session.state.queues, function);
            (observation.records, observation.logged) = (hooked, captured && logs(needs));
            let shows_stack = captured && hooked && has_stack(function, needs);
            // Details of objects and programs have their call's stack, also while the capture is off.
            let wants_stack = shows_stack
                || (needs.contains(Needs::STACKS) && follows(function, needs - Needs::KERNEL_ARGUMENTS));
            let stack = if wants_stack { stacks::current(thread) } else { None };
            if let (Some(stack), true) = (stack, shows_stack) {
                stacks::record(thread, function.op(), clock::tick(), stack);
            }
            if !hooked
                && routes::is_enqueue(function)
                && let Some(queue) = thread.queue(words[0] as Handle)
            {
                // The event is an enqueue's last argument.
                let wish = Wish::untimed(words.last() != Some(&0));
                observation.kept_off = queue.prepare_profiling(&thread.writer, table, wish);
            }
            observation.needs_stand_in = !captured && counts_memory(function, needs);
            if observation.logged || observation.needs_stand_in || needs.intersects(FOLLOWED) {
                let (driver, signature) = (Driver::behind(table), function.signature());
                let call = observation.call.insert(CallInfo {
                    thread,
                    driver,
                    function,
                    signature,
                    words,
                    stack,
                    result: 0,
                    error: 0,
                });
                if call.needs(PROGRAMS) && function.concerns_program() {
                    let _own = thread.writer.own_work();
                    programs::before(call);
                }
                if observation.logged {
                    arguments::enter(call);
                }
            }
        });
        if !observation.records {
            thread.writer.inside.set(outer.unrecorded_call());
        }
        observation
    }

    /// # Safety
    /// The call has been made, with this outcome.
    pub unsafe fn end(self, result: u64, error: cl_int) {
        let Self { thread, outer, kept_off, .. } = self;
        drop(kept_off);
        thread.writer.inside.set(outer);
        let Some(call) = self.call.map(|call| CallInfo { result, error, ..call }) else { return };
        thread.untraced(|| {
            if self.logged {
                arguments::leave(&call);
            }
            if call.needs(Needs::LIFETIMES) || self.needs_stand_in {
                lifetimes::after(&call, self.needs_stand_in);
            }
            if call.needs(Needs::KERNEL_ARGUMENTS) && error == 0 && call.function.concerns_arguments() {
                kernels::after(&call);
            }
            if call.needs(PROGRAMS) && call.function.concerns_program() {
                let _own = thread.writer.own_work();
                programs::after(&call);
            }
        });
    }
}
