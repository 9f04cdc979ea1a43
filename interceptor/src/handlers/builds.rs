//! Calls that build, compile or link a program.
//!
//! A build's callback may release the program, on any thread, before the call returns. So with a callback we
//! ask about the program just before that runs, and never afterwards.

use std::sync::Mutex;

use clscope_core::recording::format::{field::Body, record};
use clscope_core::{Needs, key};

use super::callbacks::{Callback, keep};
use crate::api::arguments::text;
use crate::api::builds::{Target, compiler_ran, targets};
use crate::api::types::*;
use crate::api::{Array, Driver};
use crate::capture::needs::PROGRAMS;
use crate::capture::{Call, Forward, Thread};
use crate::state::catalog::{Program, hash};
use crate::sys::clock;
use crate::sys::sync::lock;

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
    let (result, outcome) = forward_build(call, callback, forward);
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
    let (program, outcome) = forward_build(call, callback, forward);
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

/// A build with a callback. A driver may call that more than once, so this is never freed. Once both the call and
/// the callback are over, it serves the next build with the same callback.
struct Build {
    function: ObjectFunction,
    data: usize,
    driver: Driver,
    progress: Mutex<Progress>,
}

struct Progress {
    is_in_call: bool,
    awaits_callback: bool,
    /// What the wrapper has found out during the call.
    targets: Option<Vec<Target>>,
}

impl Progress {
    const BEGUN: Self = Self { is_in_call: true, awaits_callback: true, targets: None };
}

impl Build {
    fn begin(call: &Call, function: ObjectFunction, data: *mut c_void) -> &'static Self {
        let builds =
            &mut *lock(keep(call, (function as usize, data), Mutex::<Vec<&'static Self>>::default()));
        for build in builds.iter() {
            let progress = &mut *lock(&build.progress);
            if !progress.is_in_call && !progress.awaits_callback {
                *progress = Progress::BEGUN;
                return build;
            }
        }
        let build =
            Self { function, data: data as usize, driver: call.driver(), progress: Progress::BEGUN.into() };
        let build = &*Box::leak(Box::new(build));
        builds.push(build);
        build
    }
}

fn forward_build<R>(
    call: &mut Call,
    (function, data): Callback<OnObject>,
    forward: impl Forward<Callback<OnObject>, R>,
) -> (R, Outcome) {
    let Some(function) = function else { return (forward(call, (None, data)), Outcome::Ask) };
    let build = Build::begin(call, function, data);
    let result = forward(call, (Some(built), std::ptr::from_ref(build).cast_mut().cast()));
    let progress = &mut *lock(&build.progress);
    progress.is_in_call = false;
    // A call that has failed leaves no build running.
    progress.awaits_callback &= call.error == CL_SUCCESS;
    (result, Outcome::FromCallback(progress.targets.take()))
}

unsafe extern "C" fn built(program: Handle, build: *mut c_void) {
    // SAFETY: this is the `user_data` that `forward_build` gave.
    let build = unsafe { &*build.cast::<Build>() };
    if !program.is_null()
        && lock(&build.progress).is_in_call
        && let Some(thread) = Thread::get()
    {
        let with_binaries = thread.session.needs.contains(Needs::BINARIES);
        let found = thread.untraced(|| targets(build.driver, program, with_binaries));
        lock(&build.progress).targets = found;
    }
    lock(&build.progress).awaits_callback = false;
    // SAFETY: this is the call that the program asked for.
    Thread::run_callback(|| unsafe { (build.function)(program, build.data as *mut c_void) });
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
        if observed {
            // Asking for a binary can make the driver compile it.
            call.thread.writer.bare(record::OVERHEAD, call.end, clock::tick());
        }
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
