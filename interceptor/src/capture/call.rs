//! One call of the program, on its way through a hook.

use clscope_core::recording::format::field::{self, Body};
use opencl_sys::cl_int;

use super::routes::{self, Phase};
use super::stacks;
use super::thread::Thread;
use crate::api::{DispatchTable, Driver, Function};
use crate::recorder::Inside;
use crate::sys::clock;
use crate::sys::hint::is_seldom;

#[derive(Clone, Copy)]
pub struct Call {
    pub thread: &'static Thread,
    pub table: &'static DispatchTable,
    pub op: u16,
    /// What the thread was in before. A callback may make a call inside another.
    outer: Inside,
    /// Whether [`time`](Self::time) sets `start` and `end`.
    pub reads_clock: bool,
    pub start: u64,
    pub end: u64,
    pub error: cl_int,
}

impl Call {
    /// Begins a call; `None` if it is not the program's.
    #[inline(always)]
    pub fn enter(thread: &'static Thread, table: &'static DispatchTable, function: Function) -> Option<Self> {
        let outer = thread.writer.inside.get();
        (!is_seldom(outer.is_untraced())).then(|| Self {
            thread,
            table,
            op: function.op(),
            outer,
            reads_clock: true,
            start: 0,
            end: 0,
            error: 0,
        })
    }

    /// Times the forwarded call.
    #[inline(always)]
    pub fn time<T>(&mut self, forward: impl FnOnce() -> T) -> T {
        self.thread.writer.inside.set(Inside::recorded_call());
        if self.reads_clock {
            self.start = clock::tick();
        }
        if self.is_outermost() {
            self.thread.writer.stream.open_call(self.op, self.start);
        }
        let result = forward();
        if self.reads_clock {
            self.end = clock::tick();
        }
        self.thread.writer.inside.set(self.outer);
        result
    }

    /// Records the call with no more than its error.
    #[inline(always)]
    pub fn record(&self) {
        if self.error == 0 {
            self.thread.writer.bare(self.op, self.start, self.end);
            self.close();
        } else {
            self.record_failure();
        }
    }

    /// The same for a call that comes to its hook also while nothing is being captured.
    #[inline(always)]
    pub fn record_if_capturing(&self) {
        if routes::phase() == Phase::On { self.record() } else { self.close() }
    }

    /// Counts the call with this length, in the place of a record.
    #[inline(always)]
    pub fn count(&self, ticks: u64) {
        if let Some(counts) = self.thread.counts {
            counts.of(self.op).add(ticks);
        }
        self.close();
    }

    /// It takes the call by value, so that the fast path can keep that in registers.
    #[cold]
    fn record_failure(self) {
        self.thread.untraced(|| self.record_with(|body| body));
    }

    /// Records the call with further fields. This belongs inside [`Thread::untraced`].
    #[inline]
    pub fn record_with(&self, fill: impl FnOnce(&mut Body) -> &mut Body) {
        if self.error != 0 {
            stacks::record_failure(self.thread, self.op, self.start);
        }
        self.thread.writer.record(self.op, self.start, self.end, |body| {
            if self.error != 0 {
                body.number(field::ERROR, (self.error as u32).into());
            }
            fill(body)
        });
        self.close();
    }

    #[inline(always)]
    fn close(&self) {
        if self.is_outermost() {
            self.thread.writer.stream.close_call();
        }
    }

    #[inline(always)]
    fn is_outermost(&self) -> bool {
        !is_seldom(self.outer.has_open_call())
    }

    /// For our own questions about the call's objects.
    pub fn driver(&self) -> Driver {
        Driver::behind(self.table)
    }
}

/// Forwards the call with replacements for its swapped arguments, or `()`, and times it.
pub trait Forward<Swapped, Result>: Fn(&mut Call, Swapped) -> Result {}

impl<Swapped, Result, F: Fn(&mut Call, Swapped) -> Result> Forward<Swapped, Result> for F {}
