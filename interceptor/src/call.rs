//! One call of the program, on its way through a hook.

use clscope_core::recording::format::field::{self, Body};
use opencl_sys::cl_int;

use crate::driver::Driver;
use crate::table::Function;
use crate::thread::Thread;
use crate::way::Way;
use crate::{clock, current};

/// Which call a thread is in: its operation in the high half, and a bit for each way that it has passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Inside(u32);

impl Inside {
    pub const NOTHING: Self = Self(0);
    pub const OWN_WORK: Self = Self(u32::MAX);

    /// In the call with this operation, which has passed one way.
    #[inline(always)]
    pub fn call(op: u16, way: &Way) -> Self {
        Self(u32::from(op) << 16 | way.bit)
    }

    /// Whether a call that arrives on `way` is this one, on its way through.
    #[inline(always)]
    fn is_passing(self, op: u16, way: &Way) -> bool {
        self.0 >> 16 == u32::from(op) && self.0 & way.bit == 0
    }
}

pub struct Call {
    pub thread: &'static Thread,
    pub way: &'static Way,
    op: u16,
    /// The call whose callback made this one, if any.
    outer: Inside,
    pub start: u64,
    pub end: u64,
    pub error: cl_int,
}

impl Call {
    /// Whether a call is our own, or has been met on another way, and so is only to be forwarded.
    ///
    /// One call can pass several ways in, but each only once. So the same function again on a new way
    /// is the same call, and anything else comes from a callback.
    #[inline(always)]
    pub fn passes(way: &Way, function: Function) -> bool {
        current::get().is_some_and(|thread| match thread.inside.get() {
            Inside::NOTHING => false,
            outer if outer.is_passing(function.op(), way) => {
                thread.inside.set(Inside(outer.0 | way.bit));
                true
            }
            outer => outer == Inside::OWN_WORK,
        })
    }

    /// Begins a call that does not [pass](Self::passes); `None` if the process is not being traced.
    #[inline(always)]
    pub fn enter(way: &'static Way, function: Function) -> Option<Self> {
        let thread = Thread::get()?;
        Some(Self { thread, way, op: function.op(), outer: thread.inside.get(), start: 0, end: 0, error: 0 })
    }

    /// Times the forwarded call.
    #[inline(always)]
    pub fn time<T>(&mut self, forward: impl FnOnce() -> T) -> T {
        self.thread.inside.set(Inside::call(self.op, self.way));
        self.start = clock::tick();
        if self.outer == Inside::NOTHING {
            self.thread.stream.open_call(self.op, self.start);
        }
        let result = forward();
        self.end = clock::tick();
        self.thread.inside.set(self.outer);
        result
    }

    /// Records the call with no more than its error.
    #[inline(always)]
    pub fn record(&self) {
        if self.error == 0 {
            self.thread.bare(self.op, self.start, self.end);
            self.close();
        } else {
            self.record_failure();
        }
    }

    #[cold]
    fn record_failure(&self) {
        self.thread.own(|| self.record_with(|body| body));
    }

    /// Records the call with further fields. This belongs inside [`Thread::own`].
    #[inline]
    pub fn record_with(&self, fill: impl FnOnce(&mut Body) -> &mut Body) {
        self.thread.record(self.op, self.start, self.end, |body| {
            if self.error != 0 {
                body.number(field::ERROR, (self.error as u32).into());
            }
            fill(body)
        });
        self.close();
    }

    #[inline(always)]
    fn close(&self) {
        if self.outer == Inside::NOTHING {
            self.thread.stream.close_call();
        }
    }

    /// For our own questions about the call's objects.
    pub fn driver(&self) -> Driver {
        Driver::behind(self.way)
    }
}
