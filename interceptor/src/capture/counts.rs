//! Calls that are only counted, under `--sample`.

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clscope_core::recording::format::{field, record};
use foldhash::fast::FixedState;

use crate::api::function;
use crate::recorder::Writer;
use crate::sys::clock;
use crate::sys::sync::lock;

/// A call of up to about 2 µs is quick.
const QUICK_TICKS: u64 = 5000;
/// A function goes untimed only after this many quick calls in a row.
const STREAK: u64 = 32;
/// Up to this many calls are counted between two that are timed.
const MOST_SKIPPED: u64 = 256;

/// One thread's calls of one function. Only that thread writes, so it needs no atomic additions.
#[derive(Default)]
pub struct Counter {
    /// The calls that were not recorded, and the time of those whose length is known.
    calls: AtomicU64,
    ticks: AtomicU64,
    /// The value of `calls` at which the next one is timed.
    timed_at: AtomicU64,
    streak: AtomicU64,
    /// A running mean of the quick calls that were timed. It stays 0 for a function whose calls are all measured.
    mean_ticks: AtomicU64,
}

impl Counter {
    #[inline(always)]
    pub fn may_skip(&self) -> bool {
        self.calls.load(Relaxed) < self.timed_at.load(Relaxed)
    }

    /// Counts a call that was not timed.
    #[inline(always)]
    pub fn skip(&self) {
        self.calls.store(self.calls.load(Relaxed) + 1, Relaxed);
    }

    /// Counts a call of this length.
    #[inline(always)]
    pub fn add(&self, ticks: u64) {
        self.ticks.store(self.ticks.load(Relaxed).wrapping_add(ticks), Relaxed);
        self.skip();
    }

    /// Takes a call that was recorded, and decides how many of the next are not.
    pub fn see_timed(&self, start: u64, end: u64) {
        let ticks = end.wrapping_sub(start);
        if ticks > QUICK_TICKS {
            return self.streak.store(0, Relaxed);
        }
        let (streak, mean) = (self.streak.load(Relaxed) + 1, self.mean_ticks.load(Relaxed));
        let weight = streak.min(8);
        self.streak.store(streak, Relaxed);
        self.mean_ticks.store((mean * (weight - 1) + ticks + weight / 2) / weight, Relaxed);
        if streak >= STREAK {
            let skipped = FixedState::default().hash_one(end) % MOST_SKIPPED;
            self.timed_at.store(self.calls.load(Relaxed) + skipped, Relaxed);
        }
    }
}

/// The counters of one thread at a time.
pub struct CallCounts {
    counters: [Counter; function::COUNT],
    /// The id of the thread, and each counter's calls and ticks that are in the recording.
    written: Mutex<(u64, [(u64, u64); function::COUNT])>,
}

impl CallCounts {
    pub fn new() -> Self {
        Self {
            counters: std::array::from_fn(|_| Counter::default()),
            written: (0, [(0, 0); function::COUNT]).into(),
        }
    }

    /// Notes that the calling thread counts here from now on.
    pub fn take_over(&self) {
        // SAFETY: the call has no arguments.
        lock(&self.written).0 = unsafe { libc::syscall(libc::SYS_gettid) } as u64;
    }

    /// The counter of the function with this operation.
    #[inline(always)]
    pub fn of(&self, op: u16) -> &Counter {
        &self.counters[usize::from(op - record::FIRST_CALL)]
    }

    /// Records the calls that were counted since the last time. Any thread may do that.
    pub fn write(&self, writer: &Writer) {
        let (thread, written) = &mut *lock(&self.written);
        for ((counter, written), function) in self.counters.iter().zip(written).zip(function::ALL) {
            let total = (counter.calls.load(Relaxed), counter.ticks.load(Relaxed));
            if total.0 > written.0 {
                let (calls, now) = (total.0 - written.0, clock::tick());
                let ticks = total.1.wrapping_sub(written.1) + calls * counter.mean_ticks.load(Relaxed);
                writer.record(record::UNTIMED_CALLS, now.saturating_sub(ticks), now, |body| {
                    body.number(field::NUMBER, *thread)
                        .list(field::COUNTS, [function.op().into(), calls].into_iter())
                });
                *written = total;
            }
        }
    }
}
