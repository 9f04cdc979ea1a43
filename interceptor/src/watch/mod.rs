//! Capture that only some plugins need: arguments, lifetimes, programs and kernel details.
//!
//! It wraps a function's hook, and sees the arguments as plain words. The [`Shape`] that it derives from
//! the table says what they mean, so a new function needs nothing here.

mod arguments;
mod kernels;
mod lifetimes;
mod memory;
mod programs;
mod shape;

use std::cell::Cell;

use clscope_core::Needs;
use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::record;
use opencl_sys::cl_int;

pub use self::kernels::describe_launch;
use self::shape::{Effect, Shape};
use crate::call::Inside;
use crate::driver::{Driver, Handle};
use crate::table::Function;
use crate::thread::Thread;
use crate::way::Way;

/// The needs for which calls are logged with their arguments.
pub const LOGS: Needs = Needs::ARGUMENTS.union(Needs::FAILURES);
pub const KERNEL_DETAILS: Needs = Needs::KERNEL_ARGUMENTS.union(Needs::KERNEL_RESOURCES);
const PROGRAMS: Needs = Needs::PROGRAMS.union(Needs::BINARIES);
/// The needs that go on while the capture is off, since what happens then matters later.
const FOLLOWED: Needs = Needs::LIFETIMES.union(PROGRAMS).union(Needs::KERNEL_ARGUMENTS);

thread_local! {
    /// How many objects the thread's last call put in an array. The program need not have asked.
    pub static FILLED: Cell<usize> = const { Cell::new(0) };
}

/// What is remembered from one watched call to another.
#[derive(Default)]
pub struct Known {
    kernels: kernels::Kernels,
    builds: programs::Builds,
}

/// Whether every captured call must be watched.
pub fn logs(needs: Needs) -> bool {
    needs.contains(Needs::CALLS) && needs.intersects(LOGS)
}

/// Whether calls of the function must be watched even while the capture is off.
pub fn follows(function: Function, needs: Needs) -> bool {
    if !needs.intersects(FOLLOWED | LOGS) {
        return false;
    }
    let shape = Shape::of(function);
    (needs.contains(Needs::LIFETIMES) && shape.effect != Effect::None)
        || (needs.intersects(PROGRAMS) && programs::concerns(shape))
        || (needs.contains(Needs::KERNEL_ARGUMENTS) && kernels::concerns(shape))
}

/// The bits of an argument or a result.
#[inline]
pub fn word<T: Copy>(value: T) -> u64 {
    const { assert!(size_of::<T>() <= 8 && cfg!(target_endian = "little")) };
    let mut word = 0u64;
    // SAFETY: the value fits, and OpenCL passes no type that has padding.
    unsafe { (&raw mut word).cast::<T>().write(value) };
    word
}

/// A call as the parts of this module see it.
struct Seen<'a> {
    thread: &'static Thread,
    driver: Driver,
    shape: &'static Shape,
    words: &'a [u64],
    /// The result and the error are 0 until the call has returned.
    result: u64,
    error: cl_int,
}

impl Seen<'_> {
    /// The argument with this name; 0 if the function has none.
    fn argument(&self, name: &str) -> u64 {
        self.shape.position(name).map_or(0, |index| self.words[index])
    }

    fn handle(&self, name: &str) -> Handle {
        self.argument(name) as Handle
    }

    fn needs(&self, any_of: Needs) -> bool {
        self.thread.session.needs.intersects(any_of)
    }

    /// Appends a record about this call.
    fn record(&self, op: u16, fill: impl FnOnce(&mut Body) -> &mut Body) {
        self.thread.fact(op, |body| fill(body.number(field::NUMBER, self.shape.function.op().into())));
    }

    fn detail(&self, fill: impl FnOnce(&mut Body) -> &mut Body) {
        self.record(record::DETAIL, fill);
    }
}

/// One call, from before its hook to after it.
pub struct Watch<'a> {
    /// Whether the call goes to its hook. If not, it goes straight on.
    pub records: bool,
    logged: bool,
    /// The thread, and the call that it was in before; `None` if this call is none of our business.
    thread: Option<(&'static Thread, Inside)>,
    seen: Option<Seen<'a>>,
}

impl<'a> Watch<'a> {
    /// # Safety
    /// `words` are the arguments of a call of `function` that is about to be made.
    pub unsafe fn begin(way: &'static Way, function: Function, words: &'a [u64]) -> Self {
        let mut watch = Self { records: true, logged: false, thread: None, seen: None };
        let Some(thread) = Thread::get() else { return watch };
        let (outer, needs) = (thread.inside.get(), thread.session.needs);
        watch.thread = Some((thread, outer));
        thread.own(|| {
            let (captured, hooked) = thread.session.gate.admit(thread, function);
            (watch.records, watch.logged) = (hooked, captured && logs(needs));
            if watch.logged || needs.intersects(FOLLOWED) {
                let (driver, shape) = (Driver::behind(way), Shape::of(function));
                let seen = watch.seen.insert(Seen { thread, driver, shape, words, result: 0, error: 0 });
                if seen.needs(PROGRAMS) && programs::concerns(shape) {
                    programs::before(seen);
                }
                if watch.logged {
                    arguments::enter(seen);
                }
            }
        });
        if !watch.records {
            thread.inside.set(Inside::call(function.op(), way));
        }
        watch
    }

    /// # Safety
    /// The call has been made, with this outcome.
    pub unsafe fn end(self, result: u64, error: cl_int) {
        let Some((thread, outer)) = self.thread else { return };
        thread.inside.set(outer);
        let Some(seen) = self.seen.map(|seen| Seen { result, error, ..seen }) else { return };
        thread.own(|| {
            if self.logged {
                arguments::leave(&seen);
            }
            if seen.needs(Needs::LIFETIMES) {
                lifetimes::after(&seen);
            }
            if seen.needs(Needs::KERNEL_ARGUMENTS) && error == 0 && kernels::concerns(seen.shape) {
                kernels::after(&seen);
            }
            if seen.needs(PROGRAMS) && programs::concerns(seen.shape) {
                programs::after(&seen);
            }
        });
    }
}
