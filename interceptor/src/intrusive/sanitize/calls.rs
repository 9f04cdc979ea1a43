//! Sorts the program's calls, and follows those that tell the host that commands are complete.

use clscope_core::{ObjectKind, Role};
use opencl_sys::*;

use super::settle::{catch_up, seal, settle};
use super::state::{Sanitizer, Shared};
use super::{callbacks, launches, lifetimes, transfers};
use crate::api::{Answer, Function};
use crate::capture::Thread;
use crate::intrusive::call::{Call, Outcome};
use crate::intrusive::objects::KernelName;
use crate::intrusive::tool::Tool;
use crate::sys::memory::peek;

pub struct Sanitize(Shared);

impl Sanitize {
    pub fn new(plan: &serde_json::Value) -> Option<Self> {
        let settings = serde_json::from_value(plan["settings"].clone()).ok()?;
        Some(Self(Shared::new(settings)))
    }

    fn during(&'static self, call: &Call<'_>) -> Sanitizer {
        Sanitizer { shared: &self.0, thread: call.thread, function: call.function }
    }
}

impl Tool for Sanitize {
    /// The arguments of an unchecked launch say which memory it may write.
    fn follows(&self, _kernel: &str) -> bool {
        true
    }

    fn launch(&'static self, call: &mut Call<'_>, kernel: &'static KernelName, number: u64) {
        launches::launch(self.during(call), call, kernel, number);
    }

    fn call(&'static self, call: &mut Call<'_>) {
        let (sanitizer, meaning) = (self.during(call), call.function.meaning());
        self.0.used_buffers.follow(call);
        match (meaning.role, meaning.object) {
            (role, _) if role.enqueues() => enqueue(sanitizer, call),
            (Role::SIGNAL, _) => synchronize(sanitizer, call),
            // The program may go on to crash, or learn of the end through a callback and make no further call.
            (Role::WAIT | Role::POLL | Role::FLUSH, _) => {
                seal(sanitizer);
                synchronize(sanitizer, call);
                return catch_up(sanitizer, 0);
            }
            (Role::BUILD, _) if call.function != Function::clLinkProgram => {
                return self.0.programs.forget(call.words[0]);
            }
            (Role::CREATE, kind) => return lifetimes::create(sanitizer, call, kind),
            (Role::RETAIN, kind) => return lifetimes::retain(sanitizer, call.words[0], kind),
            (Role::RELEASE, kind) => return lifetimes::release(sanitizer, call, kind),
            _ => return other(sanitizer, call),
        }
        settle(sanitizer);
    }

    fn finish(&'static self, thread: &'static Thread) {
        let sanitizer = Sanitizer { shared: &self.0, thread, function: Function::clEnqueueNDRangeKernel };
        let Ok(mut state) = self.0.state.try_lock() else { return };
        let early_reads = state.watches.end_watchpoints(&(0..usize::MAX));
        early_reads.iter().for_each(|evidence| sanitizer.record(evidence));
    }
}

fn enqueue(sanitizer: Sanitizer, call: &mut Call<'_>) {
    let queue = if call.function == Function::clEnqueueCommandBufferKHR {
        let named = bytemuck::try_pod_read_unaligned(&peek(call.argument("queues"), 8, false)).ok();
        let catalog = &call.thread.session.state.catalog;
        named.unwrap_or_else(|| catalog.queue_of(call.handle("command_buffer")) as u64)
    } else {
        call.argument("queue")
    };
    if call.function.meaning().object == ObjectKind::ALLOCATION {
        let freed = peek(call.words[2], 8 * call.words[1] as usize, false);
        let allocations = &mut sanitizer.state().allocations;
        freed
            .chunks_exact(8)
            .for_each(|address| _ = allocations.remove_shared(bytemuck::pod_read_unaligned(address)));
    }
    transfers::enqueue(sanitizer, call, queue);
}

/// The answer to a `clGet…Info` that has succeeded.
fn answer(call: &Call<'_>) -> Answer {
    let (size, value) = (call.argument("param_value_size") as usize, call.handle("param_value"));
    // SAFETY: these are the query's own arguments, and the result is used only during the call.
    unsafe { Answer::new(size, value, std::ptr::null_mut()) }
}

fn synchronize(sanitizer: Sanitizer, call: &mut Call<'_>) {
    let first = call.words[0];
    match call.function {
        Function::clFlush => sanitizer.state().order.flush(first),
        Function::clFinish => {
            let mut state = sanitizer.state();
            state.order.flush(first);
            let contents = state.order.contents(first);
            drop(state);
            if call.finish().error == CL_SUCCESS {
                sanitizer.learn(&contents);
            }
        }
        Function::clWaitForEvents => {
            let (events, mut state) = (call.wait_list(), sanitizer.state());
            let steps: Vec<_> = events.iter().filter_map(|&event| state.order.step_of(event)).collect();
            steps.iter().for_each(|step| state.order.flush_queue_of(step));
            drop(state);
            if matches!(call.finish().error, CL_SUCCESS | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
                steps.iter().for_each(|step| sanitizer.learn(&step.clock));
            }
        }
        Function::clGetEventInfo if call.words[1] == u64::from(CL_EVENT_COMMAND_EXECUTION_STATUS) => {
            learn_from(sanitizer, call, |call| answer(call).get::<cl_int>(0));
        }
        Function::clSetUserEventStatus => {
            sanitizer.trust_callback();
            let state = &mut *sanitizer.state();
            state.order.set_user_event(first);
            state.history.open_gates(&state.order);
        }
        _ => {}
    }
    call.finish();
}

/// Makes a query about an event, whose answer may show the host the status of its command.
fn learn_from(sanitizer: Sanitizer, call: &mut Call<'_>, status: impl Fn(&Call<'_>) -> Option<cl_int>) {
    let step = sanitizer.state().order.step_of(call.words[0]);
    if call.finish().error == CL_SUCCESS
        && let Some(complete) = step.and_then(|step| step.complete_at(status(call)?))
    {
        sanitizer.learn(&complete);
    }
}

fn other(sanitizer: Sanitizer, call: &mut Call<'_>) {
    match call.function {
        Function::clGetEventProfilingInfo => {
            // The times of a stand-in are those of its launch, which ends before its changes are copied back.
            let is_answered = call.outcome.is_some_and(|outcome| outcome.error == CL_SUCCESS);
            if is_answered && call.driver().status(call.handle("event")) > CL_COMPLETE {
                let error = CL_PROFILING_INFO_NOT_AVAILABLE;
                call.outcome = Some(Outcome { result: error as u64, error });
            }
            let is_end = call.words[1] >= u64::from(CL_PROFILING_COMMAND_END);
            learn_from(sanitizer, call, |_| is_end.then_some(CL_COMPLETE));
        }
        Function::clSetEventCallback if call.words[2] != 0 => callbacks::on_event(sanitizer, call),
        Function::clSetMemObjectDestructorCallback | Function::clSetMemObjectDestructorAPPLE
            if call.words[1] != 0 =>
        {
            callbacks::on_destruction(sanitizer, call);
        }
        Function::clGetMemObjectInfo if call.words[1] == u64::from(CL_MEM_FLAGS) => {
            let view = sanitizer.state().allocations.object(call.words[0]).cloned();
            if call.finish().error == CL_SUCCESS && view.is_some_and(|view| view.allocation.hides_copy_flag) {
                answer(call).clear_bits(0, CL_MEM_COPY_HOST_PTR);
            }
        }
        Function::clSetKernelExecInfo | Function::clSetKernelExecInfoARM => {
            sanitizer.state().indirect_kernels.insert(call.words[0]);
        }
        _ => {}
    }
}
