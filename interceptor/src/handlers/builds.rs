//! Calls that build, compile or link a program.
//!
//! A build's callback may release the program, on any thread, before the call returns. So with a callback we
//! ask about the program just before that runs, and never afterwards.

use std::mem::transmute;
use std::sync::OnceLock;

use clscope_core::recording::format::field::Body;
use clscope_core::{Needs, key};

use super::callbacks::{Callback, pack_or_note};
use crate::api::Array;
use crate::api::arguments::text;
use crate::api::builds::{Target, compiler_ran, targets};
use crate::api::types::*;
use crate::capture::needs::PROGRAMS;
use crate::capture::{Call, Forward, Session, Thread};
use crate::state::callbacks::unpack;
use crate::state::catalog::{Program, hash};
use crate::state::slots::{SLOTS, own_wrapper};

/// How many characters of a failed build's log go on its call. The first errors are the ones that matter.
const LOG_LIMIT: usize = 1 << 18;

/// `clBuildProgram` and `clCompileProgram`.
///
/// # Safety
/// `options` is the call's argument.
pub unsafe fn build(
    call: &mut Call,
    callback: Callback<OnObject>,
    forward: impl Forward<Callback<OnObject>, cl_int>,
    program: Handle,
    options: *const c_char,
) -> cl_int {
    let (result, outcome) = forward_build(call, callback, forward, program, |_| program);
    let source = || call.thread.session.state.catalog.source_of(program);
    // SAFETY: see above.
    unsafe { record_build(call, program, options, source, outcome) };
    result
}

/// `clLinkProgram`.
///
/// # Safety
/// `options` is the call's argument.
pub unsafe fn link(
    call: &mut Call,
    callback: Callback<OnObject>,
    forward: impl Forward<Callback<OnObject>, Handle>,
    inputs: Array<Handle>,
    options: *const c_char,
) -> Handle {
    let (program, outcome) = forward_build(call, callback, forward, std::ptr::null_mut(), |made| made);
    let source = || call.thread.session.state.catalog.source_of_link(inputs.get());
    // SAFETY: see above.
    unsafe { record_build(call, program, options, source, outcome) };
    program
}

/// How to learn what came of a build whose call has returned.
enum Outcome {
    /// There is no callback, so the program is still alive.
    Ask,
    /// This is what the callback's wrapper found, if it has run.
    FromCallback(Option<Vec<Target>>),
}

/// Forwards a build of `program`, which is null for a link. `made` gives the program from the call's result.
fn forward_build<R: Copy>(
    call: &mut Call,
    (function, data): Callback<OnObject>,
    forward: impl Forward<Callback<OnObject>, R>,
    program: Handle,
    made: impl FnOnce(R) -> Handle,
) -> (R, Outcome) {
    let Some(function) = function else { return (forward(call, (None, data)), Outcome::Ask) };
    let Some(wrapped) = wrap(call, (function, data)) else {
        return (forward(call, (Some(function), data)), Outcome::FromCallback(None));
    };
    let callbacks = &call.thread.session.state.callbacks;
    callbacks.open_build([function as usize, data as usize], program, call.driver());
    let result = forward(call, wrapped);
    (result, Outcome::FromCallback(callbacks.close_build(made(result), call.error == CL_SUCCESS)))
}

/// What the driver gets in the place of a build's callback. It may call that more than once.
fn wrap(call: &Call, (function, data): Callback<ObjectFunction>) -> Option<Callback<OnObject>> {
    static FUNCTIONS: [OnceLock<ObjectFunction>; SLOTS] = [const { OnceLock::new() }; SLOTS];

    unsafe extern "C" fn wrapper<const SLOT: usize>(program: Handle, data: *mut c_void) {
        if let Some(&function) = FUNCTIONS[SLOT].get() {
            // SAFETY: this is the call that the program asked for.
            unsafe { run_build_callback((function, data), program) };
        }
    }
    unsafe extern "C" fn shared_wrapper(program: Handle, packed: *mut c_void) {
        let [function, data] = unpack(packed as usize);
        // SAFETY: a function of this type was packed, and this is the call that the program asked for.
        unsafe {
            run_build_callback((transmute::<usize, ObjectFunction>(function), data as *mut c_void), program)
        };
    }
    Some(match own_wrapper!(function, FUNCTIONS, wrapper) {
        Some(wrapper) => (Some(wrapper), data),
        None => (Some(shared_wrapper), pack_or_note(call, [function as usize, data as usize])?),
    })
}

/// # Safety
/// The driver is calling back, and the program has given this callback for the build.
unsafe fn run_build_callback((function, data): Callback<ObjectFunction>, program: Handle) {
    if let Some(session) = Session::running().filter(|_| !program.is_null()) {
        let with_binaries = session.needs.contains(Needs::BINARIES);
        let ask = |driver| Thread::get()?.untraced(|| targets(driver, program, with_binaries));
        session.state.callbacks.answer_build([function as usize, data as usize], program, ask);
    }
    // SAFETY: see above.
    Thread::run_callback(|| unsafe { function(program, data) });
}

/// # Safety
/// `options` is the call's argument.
unsafe fn record_build(
    call: &Call,
    program: Handle,
    options: *const c_char,
    source: impl FnOnce() -> u64,
    outcome: Outcome,
) {
    if !compiler_ran(call.error) {
        return call.record();
    }
    let (session, failed) = (call.thread.session, call.error != CL_SUCCESS);
    // Asking for a binary can make the driver compile it.
    let _own = call.thread.writer.own_work_since(call.end);
    call.thread.untraced(|| {
        // SAFETY: the driver has read the options.
        let (options, source) = (unsafe { text(options, 0) }, source());
        let built = hash(source, options);
        let observed = session.needs.intersects(PROGRAMS);
        let targets = match outcome {
            Outcome::FromCallback(targets) => targets,
            Outcome::Ask if program.is_null() || !(failed || observed) => None,
            Outcome::Ask => Some(targets(call.driver(), program, session.needs.contains(Needs::BINARIES))),
        };
        call.record_with(|body| {
            if !options.is_empty() {
                body.text(key::OPTIONS, &String::from_utf8_lossy(options));
            }
            if failed {
                add_logs(body, targets.as_deref().unwrap_or_default())
            } else {
                body.number(key::PROGRAM, built)
            }
        });
        if !failed {
            session.state.catalog.set_program(program, Program { source, built });
        }
        call.thread.last_build.set(targets.filter(|_| observed));
    });
}

/// Adds each device's name, with its log on the following lines.
fn add_logs<'a>(body: &'a mut Body, targets: &[Target]) -> &'a mut Body {
    for Target { name, log, .. } in targets.iter().filter(|target| !target.log.is_empty()) {
        let start: String = log.chars().take(LOG_LIMIT).collect();
        let cut = if start.len() < log.len() { "\n…" } else { "" };
        body.text(key::BUILD_LOG, &format!("{name}\n{start}{cut}"));
    }
    body
}
