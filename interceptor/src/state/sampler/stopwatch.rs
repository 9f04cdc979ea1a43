//! Decides which enqueue calls in a steady loop of untimed launches read the cycle counter.
//!
//! To read it before and after a call costs as much as all else in the hook. So one call in about 16 is *clocked*, and
//! stands for the unclocked ones after it. A rare stall would be missed that way, so after any sign of one, all calls
//! are clocked for a while.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

/// Up to this many calls go unclocked between two that stand for them.
const MOST_SKIPPED: u64 = 32;
/// About 1 ms. A virtual machine holds a call up for less than that quite often.
const STALL_TICKS: u64 = 2_500_000;
/// All calls are clocked for about a quarter of a second, from the first on and after a stall.
const WARY_TICKS: u64 = 250 * STALL_TICKS;

/// It belongs to one thread.
#[derive(Default)]
pub struct Stopwatch {
    skips_left: Cell<u64>,
    /// The length of the call that stands for the skipped ones.
    usual_ticks: Cell<u64>,
    /// The end of the last clocked call, or 0.
    last_read: Cell<u64>,
    wary_until: Cell<u64>,
}

impl Stopwatch {
    /// Whether the next call goes unclocked, unless it is the first of a stretch.
    #[inline(always)]
    pub fn may_skip(&self) -> bool {
        self.skips_left.get() > 0
    }

    #[inline(always)]
    pub fn last_read(&self) -> u64 {
        self.last_read.get()
    }

    /// Takes an unclocked call, and gives its likely ticks.
    #[inline(always)]
    pub fn skip(&self) -> u64 {
        self.skips_left.set(self.skips_left.get().saturating_sub(1));
        self.usual_ticks.get()
    }

    /// Takes a clocked call of a thread whose last record ended at `recorded`. The first of a stretch is often slower
    /// than the others, and stands for none.
    #[inline]
    pub fn see(&self, (start, end): (u64, u64), recorded: u64, is_first: bool) {
        let (last_read, ticks) = (self.last_read.replace(end), end.wrapping_sub(start));
        // Unless a record lies in between, the time since the last reading is that of unclocked calls or of the host.
        let unclocked_ticks = if last_read < recorded { 0 } else { start.wrapping_sub(last_read) };
        if last_read == 0 || ticks.max(unclocked_ticks) > STALL_TICKS {
            self.see_stall(end);
        } else if !is_first && end > self.wary_until.get() {
            self.usual_ticks.set(ticks);
            self.skips_left.set(FixedState::default().hash_one(end) % MOST_SKIPPED);
        }
    }

    /// Takes a call that ended at `end`, and may have stalled.
    pub fn see_stall(&self, end: u64) {
        self.skips_left.set(0);
        self.last_read.set(end);
        self.wary_until.set(end + WARY_TICKS);
    }
}

/// The true ticks of `count` calls, the stopwatch's total, and how many it clocked. A stretch has `batch` calls.
#[cfg(test)]
fn totals(count: u64, batch: u64, ticks_of: impl Fn(u64) -> u64) -> [f64; 3] {
    let (stopwatch, mut now, mut recorded) = (Stopwatch::default(), 1, 0);
    let (mut total, mut clocked) = (0, 0);
    for index in 0..count {
        let (start, is_first) = (now, index % batch == 0);
        now += ticks_of(index);
        if is_first {
            recorded = start;
        }
        if !is_first && stopwatch.may_skip() {
            total += stopwatch.skip();
        } else {
            stopwatch.see((start, now), recorded, is_first);
            (total, clocked) = (total + now - start, clocked + 1);
        }
    }
    [now, total, clocked].map(|figure| figure as f64)
}

#[test]
fn a_slow_place_in_each_stretch_weighs_as_much_as_it_should() {
    for slow in 0..4 {
        let [truth, total, clocked] =
            totals(400_000, 4, |index| if index % 4 == slow { 80_000 } else { 4000 });
        assert!((total / truth - 1.).abs() < 0.03 && clocked < 150_000., "{slow}: {truth} {total} {clocked}");
    }
}

#[test]
fn stalls_that_are_too_short_for_the_coarse_clock_are_mostly_measured() {
    for period in [300, 6000, 50_000, 200_000] {
        let ticks_of = |index| if index % period == period - 77 { 4 * STALL_TICKS } else { 4000 };
        let [truth, total, _] = totals(2_000_000, 200, ticks_of);
        assert!((total / truth - 1.).abs() < 0.02, "{period}: {truth} {total}");
    }
}
