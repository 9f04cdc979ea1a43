//! Puts a function of ours in front of each of the program's callbacks.
//!
//! A driver may run a callback inside any call, also one of our own. Only such a wrapper can tell the
//! callback's calls, which are the program's, from the driver's.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use clscope_core::recording::format::{field, record};

use crate::api::types::*;
use crate::capture::routes::{self, Phase};
use crate::capture::{Call, Forward, Thread};
use crate::state::callbacks::{Identity, pack, unpack};
use crate::state::slots::{SLOTS, own_wrapper};

/// A function, which may be missing, and the `user_data` that it is to be given.
pub type Callback<F> = (F, *mut c_void);

/// Has `register` give the driver `wrapper` in the place of a callback that is called at most once.
fn wrap_once<F: Copy, R>(
    call: &mut Call,
    (function, data): Callback<Option<F>>,
    wrapper: F,
    register: impl FnOnce(&mut Call, Callback<Option<F>>) -> R,
) -> R {
    let Some(function) = function else { return register(call, (None, data)) };
    let boxed = Box::into_raw(Box::new((function, data)));
    let result = register(call, (Some(wrapper), boxed.cast()));
    if call.error != CL_SUCCESS {
        // SAFETY: the driver has refused the callback, so the box is still ours.
        drop(unsafe { Box::from_raw(boxed) });
    }
    result
}

/// The program's callback, in a wrapper that was registered by [`wrap_once`].
///
/// # Safety
/// `boxed` is the wrapper's `user_data`, and `F` the type of an unwrapped function of its kind.
unsafe fn unwrap_once<F>(boxed: *mut c_void) -> Callback<F> {
    // SAFETY: see above. The driver calls the wrapper only once.
    *unsafe { Box::from_raw(boxed.cast()) }
}

/// `clSetEventCallback`, by which a program can learn that a command is complete without any call.
///
/// OpenCV sets one for every launch. Memory that one thread allocates and another frees is slow, so the usual few
/// functions have wrappers of their own.
pub fn on_event(
    call: &mut Call,
    (function, data): Callback<OnEvent>,
    forward: impl Forward<Callback<OnEvent>, cl_int>,
) -> cl_int {
    static FUNCTIONS: [OnceLock<EventFunction>; SLOTS] = [const { OnceLock::new() }; SLOTS];

    unsafe extern "C" fn wrapper<const SLOT: usize>(event: cl_event, status: cl_int, data: *mut c_void) {
        if let Some(&function) = FUNCTIONS[SLOT].get() {
            // SAFETY: this is the call that the program asked for.
            unsafe { run_event_callback((function, data), event, status) };
        }
    }
    unsafe extern "C" fn shared_wrapper(event: cl_event, status: cl_int, boxed: *mut c_void) {
        // SAFETY: this is the wrapper of such a function, and makes the call that the program asked for.
        unsafe { run_event_callback(unwrap_once(boxed), event, status) };
    }
    let any_on_events = &call.thread.session.state.callbacks.any_on_events;
    // A store would take its cache line from the thread that runs the callbacks.
    if !any_on_events.load(Relaxed) {
        any_on_events.store(true, Relaxed);
    }
    let result = match function.and_then(|function| own_wrapper!(function, FUNCTIONS, wrapper)) {
        Some(wrapper) => forward(call, (Some(wrapper), data)),
        None => wrap_once(call, (function, data), shared_wrapper, forward),
    };
    call.record_if_capturing();
    result
}

/// Asks the driver nothing, since that may be holding the event's lock.
///
/// # Safety
/// The driver is calling back, and the program has set this callback for the event.
#[inline(never)]
unsafe fn run_event_callback((function, data): Callback<EventFunction>, event: cl_event, status: cl_int) {
    let thread = matches!(routes::phase(), Phase::On | Phase::Draining).then(Thread::get).flatten();
    if let Some(thread) = thread.filter(|_| status == CL_COMPLETE) {
        thread.untraced(|| thread.writer.fact(record::SEEN, |body| body.number(field::EVENT, event as u64)));
    }
    let outer = thread.map(|thread| (thread, thread.writer.in_event_callback.replace(true)));
    // SAFETY: see above.
    Thread::run_callback(|| unsafe { function(event, status, data) });
    outer.inspect(|(thread, was_in_one)| thread.writer.in_event_callback.set(*was_in_one));
}

/// Sets a callback for the end of a memory object, a program or a context.
pub fn on_destruction(
    call: &mut Call,
    callback: Callback<OnObject>,
    forward: impl Forward<Callback<OnObject>, cl_int>,
) -> cl_int {
    unsafe extern "C" fn wrapper(object: Handle, boxed: *mut c_void) {
        // SAFETY: this is the wrapper of such a function, and makes the call that the program asked for.
        unsafe {
            let (function, data) = unwrap_once::<ObjectFunction>(boxed);
            Thread::run_callback(|| function(object, data));
        }
    }
    let result = wrap_once(call, callback, wrapper, forward);
    call.record_if_capturing();
    result
}

/// Forwards an enqueue that frees shared memory, perhaps with a function of the program.
pub fn with_free_function(
    call: &mut Call,
    callback: Callback<FreeSvm>,
    forward: impl FnOnce(&mut Call, Callback<FreeSvm>) -> cl_int,
) -> cl_int {
    unsafe extern "C" fn wrapper(
        queue: Handle,
        count: cl_uint,
        pointers: *mut *mut c_void,
        boxed: *mut c_void,
    ) {
        // SAFETY: this is the wrapper of such a function, and makes the call that the program asked for.
        unsafe {
            let (function, data) = unwrap_once::<FreeFunction>(boxed);
            Thread::run_callback(|| function(queue, count, pointers, data));
        }
    }
    wrap_once(call, callback, wrapper, forward)
}

/// The `user_data` for the shared wrapper of a callback that the driver may call any number of times. Without one, the
/// callback cannot be wrapped.
pub fn pack_or_note(call: &Call, callback: Identity) -> Option<*mut c_void> {
    let packed = pack(callback);
    if packed.is_none() {
        let note = "there are too many different callbacks, and calls inside the further ones may be missing";
        call.thread.untraced(|| call.thread.writer.note(note));
    }
    packed.map(|word| word as *mut c_void)
}

/// Creates a context, whose callback hears of every error in it.
pub fn create_context(
    call: &mut Call,
    (function, data): Callback<OnError>,
    forward: impl Forward<Callback<OnError>, Handle>,
) -> Handle {
    static FUNCTIONS: [OnceLock<ErrorFunction>; SLOTS] = [const { OnceLock::new() }; SLOTS];

    unsafe extern "C" fn wrapper<const SLOT: usize>(
        message: *const c_char,
        info: *const c_void,
        size: usize,
        data: *mut c_void,
    ) {
        if let Some(function) = FUNCTIONS[SLOT].get() {
            // SAFETY: this is the call that the program asked for.
            Thread::run_callback(|| unsafe { function(message, info, size, data) });
        }
    }
    unsafe extern "C" fn shared_wrapper(
        message: *const c_char,
        info: *const c_void,
        size: usize,
        packed: *mut c_void,
    ) {
        // SAFETY: this is the wrapper of such a function, and makes the call that the program asked for.
        unsafe {
            let [function, data] = unpack(packed as usize);
            let function = std::mem::transmute::<usize, ErrorFunction>(function);
            Thread::run_callback(|| function(message, info, size, data as *mut c_void));
        }
    }
    let wrapped = function.and_then(|function| match own_wrapper!(function, FUNCTIONS, wrapper) {
        Some(wrapper) => Some((Some(wrapper), data)),
        None => Some((Some(shared_wrapper), pack_or_note(call, [function as usize, data as usize])?)),
    });
    let context = forward(call, wrapped.unwrap_or((function, data)));
    call.record_if_capturing();
    context
}

/// The wrapper of a native kernel. That has no `user_data`, so each function needs a wrapper of its own.
pub fn wrap_native_kernel(function: NativeFunction) -> Option<NativeFunction> {
    static FUNCTIONS: [OnceLock<NativeFunction>; SLOTS] = [const { OnceLock::new() }; SLOTS];

    unsafe extern "C" fn wrapper<const SLOT: usize>(arguments: *mut c_void) {
        if let Some(function) = FUNCTIONS[SLOT].get() {
            // SAFETY: this is the call that the program asked for.
            Thread::run_callback(|| unsafe { function(arguments) });
        }
    }
    own_wrapper!(function, FUNCTIONS, wrapper)
}
