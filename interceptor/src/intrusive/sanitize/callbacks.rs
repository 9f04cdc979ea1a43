//! A function of the program that the driver calls tells the host that commands are complete. So ours runs in front.

use std::ffi::c_void;

use clscope_evidence::Fault;
use opencl_sys::*;

use super::order::{Clock, News, Step};
use super::state::{Sanitizer, Shared, State};
use crate::api::types::{EventFunction, FreeFunction, NativeFunction, ObjectFunction};
use crate::api::{Function, Handle};
use crate::capture::Thread;
use crate::intrusive::call::{Call, Outcome};
use crate::intrusive::patience::during_callback;
use crate::intrusive::stand_ins;
use crate::sys::memory::peek;

const HINTED: &str = "a destructor, a native kernel or the like showed it to be over, and whether the host waited for \
    that before it used the memory is not seen";

/// What a wrapper is given in place of the program's data.
struct Callback {
    shared: &'static Shared,
    /// What is complete when the driver calls it.
    complete: Box<dyn FnOnce(&State) -> Clock>,
    /// Whether it is a completion callback. Most others are not there to be waited for.
    is_completion: bool,
    function: u64,
    data: u64,
}

impl Callback {
    fn new(
        sanitizer: Sanitizer,
        function: u64,
        data: u64,
        complete: impl FnOnce(&State) -> Clock + 'static,
    ) -> Self {
        Self { shared: sanitizer.shared, complete: Box::new(complete), is_completion: false, function, data }
    }

    /// Makes a call with the address of this callback, which is freed again if the driver refuses.
    fn hand_over(self, make_call: impl FnOnce(u64) -> Outcome) -> Outcome {
        let boxed = Box::into_raw(Box::new(self));
        let outcome = make_call(boxed as u64);
        if outcome.error != CL_SUCCESS {
            // SAFETY: no wrapper will run.
            drop(unsafe { Box::from_raw(boxed) });
        }
        outcome
    }

    /// Learns what is complete, and has `invoke` call the program's function with its data.
    ///
    /// # Safety
    /// `boxed` is from `hand_over`, and is not used again. `F` is the type of the program's function.
    unsafe fn run<F>(boxed: *mut c_void, invoke: impl FnOnce(F, *mut c_void)) {
        // SAFETY: see above.
        let Self { shared, complete, is_completion, function, data } =
            *unsafe { Box::from_raw(boxed.cast()) };
        // SAFETY: see above.
        let function = unsafe { std::mem::transmute_copy::<u64, F>(&function) };
        let call_program = || invoke(function, data as *mut c_void);
        let Some(thread) = Thread::get() else { return call_program() };
        let sanitizer = Sanitizer { shared, thread, function: Function::clSetEventCallback };
        // A driver may run this callback inside a call that another one makes.
        let mut outer = None;
        thread.untraced(|| {
            let complete = complete(&sanitizer.state());
            if !is_completion {
                let watched = sanitizer.state().watches.transfers_among(&complete);
                watched.iter().for_each(|name| sanitizer.skip(name, Some(Fault::Race), HINTED));
            }
            sanitizer.learn_by(&complete, News::CalledBack);
            outer = sanitizer.state().callbacks.insert(sanitizer.thread_number(), complete);
        });
        call_program();
        thread.untraced(|| {
            let callbacks = &mut sanitizer.state().callbacks;
            match outer {
                Some(complete) => callbacks.insert(sanitizer.thread_number(), complete),
                None => callbacks.remove(&sanitizer.thread_number()),
            };
        });
    }
}

pub fn on_event(sanitizer: Sanitizer, call: &mut Call<'_>) {
    unsafe extern "C" fn wrapper(event: cl_event, status: cl_int, boxed: *mut c_void) {
        // SAFETY: the driver calls the wrapper only once, and this is the call that the program asked for.
        unsafe {
            Callback::run(boxed, |function: EventFunction, data| {
                during_callback(|| function(event, status, data))
            })
        };
        if let Some(thread) = Thread::get() {
            thread.untraced(|| stand_ins::release(event as u64));
        }
    }
    let &[event, status, function, data] = call.words else { return };
    let step = sanitizer.state().order.step_of(event);
    let Some(complete) = step.and_then(|step| step.complete_at(status as cl_int)) else { return };
    // The callback may ask for the launch's times after the program has released its event.
    stand_ins::retain(event);
    let is_completion = status as cl_int == CL_COMPLETE;
    let callback = Callback { is_completion, ..Callback::new(sanitizer, function, data, |_| complete) };
    // SAFETY: the wrapper has the function's type.
    let outcome = callback.hand_over(|boxed| unsafe {
        call.proceed(&[("pfn_notify", wrapper as EventFunction as usize as u64), ("user_data", boxed)])
    });
    if outcome.error != CL_SUCCESS {
        stand_ins::release(event);
    }
}

/// A memory object is destroyed only after the commands that use it. Those of a sub-buffer cannot be told from its parent's.
pub fn on_destruction(sanitizer: Sanitizer, call: &mut Call<'_>) {
    unsafe extern "C" fn wrapper(object: Handle, boxed: *mut c_void) {
        // SAFETY: the driver calls the wrapper only once, and this is the call that the program asked for.
        unsafe {
            Callback::run(boxed, |function: ObjectFunction, data| during_callback(|| function(object, data)))
        }
    }
    let &[object, function, data] = call.words else { return };
    let Some(view) = sanitizer.state().allocations.object(object).cloned() else { return };
    if call.driver().parent_of(object as Handle).is_some() {
        return;
    }
    let users = move |state: &State| state.history.users_of(&view.allocation);
    // SAFETY: the wrapper has the function's type.
    Callback::new(sanitizer, function, data, users).hand_over(|boxed| unsafe {
        call.proceed(&[("pfn_notify", wrapper as ObjectFunction as usize as u64), ("user_data", boxed)])
    });
}

/// Makes the call for a command, which may be one that runs a function of the program.
pub fn enqueue(sanitizer: Sanitizer, call: &mut Call<'_>, step: &Step) -> Outcome {
    let callback = |function: u64, data: u64| {
        let complete = step.complete_at(CL_RUNNING).unwrap_or_default();
        Callback::new(sanitizer, function, data, |_| complete)
    };
    match (call.argument("pfn_free_func"), call.argument("user_func")) {
        (0, 0) => call.finish(),
        (function, 0) => enqueue_free(callback(function, call.argument("user_data")), call),
        (_, function) => enqueue_native_kernel(callback(function, call.argument("args")), call),
    }
}

fn enqueue_free(callback: Callback, call: &mut Call<'_>) -> Outcome {
    unsafe extern "C" fn wrapper(
        queue: Handle,
        count: cl_uint,
        pointers: *mut *mut c_void,
        boxed: *mut c_void,
    ) {
        // SAFETY: the driver calls the wrapper only once, and this is the call that the program asked for.
        unsafe {
            Callback::run(boxed, |function: FreeFunction, data| {
                during_callback(|| function(queue, count, pointers, data))
            })
        }
    }
    // SAFETY: the wrapper has the function's type.
    callback.hand_over(|boxed| unsafe {
        call.proceed(&[("pfn_free_func", wrapper as FreeFunction as usize as u64), ("user_data", boxed)])
    })
}

/// A native kernel gets nothing but a copy of its block of arguments, so the callback's address goes in front of that.
fn enqueue_native_kernel(callback: Callback, call: &mut Call<'_>) -> Outcome {
    /// It keeps the arguments aligned for any type.
    const HEADER_BYTES: usize = 128;
    unsafe extern "C" fn wrapper(block: *mut c_void) {
        // SAFETY: this is a copy of the block from below, and the driver calls the wrapper only once.
        unsafe {
            Callback::run(block.cast::<*mut c_void>().read_unaligned(), |function: NativeFunction, given| {
                function(if given.is_null() { given } else { block.byte_add(HEADER_BYTES) })
            })
        }
    }
    let (address, size) = (call.argument("args"), call.argument("cb_args") as usize);
    let count = call.argument("num_mem_objects") as cl_uint as usize;
    let (arguments, places) =
        (peek(address, size, false), peek(call.argument("args_mem_loc"), 8 * count, false));
    let is_valid = (address == 0) == (size == 0)
        && (count == 0) == (call.argument("args_mem_loc") == 0)
        && (count == 0 || size != 0)
        && (arguments.len(), places.len()) == (size, 8 * count);
    if !is_valid {
        return call.finish();
    }
    callback.hand_over(|boxed| {
        let mut block = [&[0; HEADER_BYTES], &arguments[..]].concat();
        block[..8].copy_from_slice(&boxed.to_ne_bytes());
        let start = block.as_mut_ptr() as u64;
        let moved_by = (start + HEADER_BYTES as u64).wrapping_sub(address);
        let places = places
            .chunks_exact(8)
            .map(|place| bytemuck::pod_read_unaligned::<u64>(place).wrapping_add(moved_by));
        let places = Vec::from_iter(places);
        let replacements = [
            ("user_func", wrapper as NativeFunction as usize as u64),
            ("args", start),
            ("cb_args", block.len() as u64),
            ("args_mem_loc", if count == 0 { 0 } else { places.as_ptr() as u64 }),
        ];
        // SAFETY: the wrapper has the function's type, and the driver copies the block before it returns.
        unsafe { call.proceed(&replacements) }
    })
}
