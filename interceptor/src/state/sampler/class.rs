//! Commands that do the same work, and whether they have proved short.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::results::Results;
use crate::sys::hint::is_seldom;

/// From this duration on, timing a command costs little beside running it.
pub const LONG_NS: u64 = 100_000;
/// Other work that takes over a processor keeps it for at least the first, and seldom for the second.
const TIME_SLICE_NS: u64 = 1_000_000;
pub const STALL_NS: u64 = 25_000_000;
/// One of a class's first commands counts twice if more than so many others have come since its last. A loop over
/// dozens of classes would otherwise spend more on its first rounds than on all its bursts.
const FAR_APART: u64 = 16;
/// How many short results a new class must show.
const FIRST_PROBATION: u32 = 4;
/// A long result among so many first ones must be followed by as many short ones, which gives a beat time to show.
const EARLY_RESULTS: u32 = 12;
/// How many short results in a row must follow two long ones, and the most that further ones raise that to.
const PROBATION: u32 = 64;
pub const LONGEST_PROBATION: u32 = 4096;

/// How many commands are worth timing to catch another run of this length.
pub fn probation_after(ns: u64) -> u32 {
    (ns / (LONG_NS / 2)).min(LONGEST_PROBATION.into()) as u32
}

/// Commands of one function, kernel, size, call stack and range on one device.
#[derive(Default)]
#[repr(align(64))]
pub struct Class {
    pub number: u64,
    /// Whether its commands only have about the same size.
    pub has_mixed_sizes: bool,
    /// The schedule's counts of commands and rounds at its latest command.
    pub(super) last_command: AtomicU64,
    pub(super) last_round: AtomicU64,
    /// How many of its first commands are still to come.
    first_commands: AtomicU32,
    /// How many results it has had, up to just beyond the early ones.
    early_results: AtomicU32,
    /// How many short results must still come before any of its commands goes untimed.
    probation: AtomicU32,
    /// What the probation was last set to.
    last_probation: AtomicU32,
    /// For how many more results a long one is not the first.
    suspicion: AtomicU32,
    /// A running mean of its durations, in which no single one weighs much. It is 0 before the first result.
    usual_ns: AtomicU32,
    results: Arc<Results>,
}

impl Class {
    pub(super) fn new(
        number: u64,
        has_mixed_sizes: bool,
        first_commands: u32,
        results: Arc<Results>,
    ) -> Self {
        let (first_commands, probation) = (first_commands.into(), FIRST_PROBATION.into());
        Self { number, has_mixed_sizes, first_commands, probation, results, ..Self::default() }
    }

    /// Takes a command that is about to be enqueued, `distance` commands after the last of the class. Says whether
    /// the class has yet to prove short.
    #[inline]
    pub(super) fn is_on_probation(&self, distance: u64) -> bool {
        let first_commands = self.first_commands.load(Relaxed);
        if is_seldom(first_commands > 0) {
            let weight = if distance > FAR_APART { 2 } else { 1 };
            self.first_commands.store(first_commands.saturating_sub(weight), Relaxed);
            return true;
        }
        self.probation.load(Relaxed) > 0
    }

    /// Takes the timestamps of one of its commands. Nothing can be estimated from unusable ones, so those keep
    /// the class timed as long ones do.
    pub fn see(&self, [_, _, start, end]: [u64; 4], does_work: bool) {
        self.early_results.store(self.early_results.load(Relaxed).min(EARLY_RESULTS) + 1, Relaxed);
        if !does_work {
            return self.see_short();
        }
        let Some(ns) = end.checked_sub(start).filter(|_| start > 3) else { return self.see_long(true) };
        let usual_ns = u64::from(self.usual_ns.load(Relaxed));
        self.usual_ns.store((3 * usual_ns + ns.min(2 * LONG_NS)).div_ceil(4) as u32, Relaxed);
        if ns < LONG_NS {
            return self.see_short();
        }
        self.results.add_long(ns);
        // A class that is just short of the limit often crosses it, and is none the harder to estimate.
        if usual_ns < LONG_NS && ns < 2 * usual_ns {
            return self.see_short();
        }
        let stands_out = usual_ns < LONG_NS / 2;
        // Timing more commands would only meet more interruptions.
        if stands_out && ns >= TIME_SLICE_NS && self.results.is_starved() {
            return;
        }
        self.see_long(stands_out);
        // A first run may have had to load its code.
        if ns >= STALL_NS && usual_ns > 0 {
            self.probation.fetch_max(probation_after(ns), Relaxed);
        }
    }

    /// Notes that one of its commands has failed. Others may follow, which only timing shows.
    pub fn see_failure(&self) {
        self.probation.store(LONGEST_PROBATION, Relaxed);
    }

    fn see_short(&self) {
        self.results.add_short();
        for count in [&self.suspicion, &self.probation] {
            count.store(count.load(Relaxed).saturating_sub(1), Relaxed);
        }
    }

    /// Long commands that keep coming between short ones are a beat. A single one is an accident. A class
    /// whose commands are usually long, or nearly so, needs no growing probation to stay timed.
    fn see_long(&self, stands_out: bool) {
        let next = match (self.suspicion.load(Relaxed), self.probation.load(Relaxed)) {
            (0, _) => {
                if self.early_results.load(Relaxed) <= EARLY_RESULTS {
                    self.probation.fetch_max(EARLY_RESULTS, Relaxed);
                }
                return self.suspicion.store(PROBATION, Relaxed);
            }
            (_, 1..) if stands_out => {
                (2 * self.last_probation.load(Relaxed)).clamp(PROBATION, LONGEST_PROBATION)
            }
            _ => PROBATION,
        };
        self.suspicion.store(next, Relaxed);
        self.last_probation.store(next, Relaxed);
        self.probation.fetch_max(next, Relaxed);
    }
}
