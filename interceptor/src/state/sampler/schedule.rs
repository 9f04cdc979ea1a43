//! The turns of bursts and gaps.

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::fast::FixedState;

use super::class::Class;
use super::classes::Classes;
use crate::sys::clock;
use crate::sys::hint::{is_seldom, seldom};
use crate::sys::sync::lock;

/// A class is rare after this many rounds of the collector without a command, which is 40 to 60 ms.
const RARE_ROUNDS: u64 = 3;
/// It is also rare after this many other commands, and so many more for each class that there is.
const RARE_COMMANDS: u64 = 128;
const RARE_COMMANDS_PER_CLASS: u64 = 16;
/// A burst has a command for each class, within these limits.
const SHORTEST_BURST: u64 = 12;
const LONGEST_BURST: u64 = 128;
/// Where timing is cheap, one command in so many is timed.
const PERIOD: u64 = 40;
/// Short commands are also timed for being new, rare or watched. Gaps are longer until there have been this many
/// commands for each short one that was timed.
const COMMANDS_PER_TIMED: u64 = 36;
/// Costly timing should take no more than the run's length divided by a *thinning*, unless that needs more than the
/// longest period. A run starts with the first limits, and moves towards the last.
const FIRST: Limits = Limits { thinning: 400, longest_period: 200 };
const LAST: Limits = Limits { thinning: 1000, longest_period: 1000 };
/// A period grows only so far that the run up to now would still have had this many bursts.
const FEWEST_BURSTS: u64 = 8;
/// A smaller difference between timed and untimed calls, about 2 µs, may be noise.
const COSTLY_TICKS: u64 = 5000;
/// Watches take no more than one command in so many, since their cause may be harmless and recur.
const WATCH_PERIOD: u64 = 256;

struct Limits {
    thinning: u64,
    longest_period: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// Timed until enough results have shown that its class is short.
    Probation,
    /// Timed for coming after a pause, or for waiting for a user event.
    Rare,
    /// Timed by chance, so that it can stand for untimed ones.
    Burst,
    Untimed,
}

#[derive(Default)]
pub struct Schedule {
    commands: AtomicU64,
    rounds: AtomicU64,
    /// How many commands the gap has left.
    gap_left: AtomicU64,
    /// The ticks of the quickest untimed enqueue call in it, or 0.
    quickest_untimed: AtomicU64,
    cycle: Mutex<Cycle>,
}

/// A gap and the burst after it.
#[derive(Default)]
struct Cycle {
    /// How many commands the burst has left; `None` until it has begun.
    burst_left: Option<u64>,
    /// The tick and the count of commands at the start of the gap.
    start: (u64, u64),
    /// The ticks of the quickest enqueue call in the burst.
    quickest_timed: Option<u64>,
    /// Those of the last cycle's quickest untimed and timed calls, if they differ much and that is not recorded yet.
    costly_ticks: Option<[u64; 2]>,
    /// How many more commands are all timed, and the count of commands from which that may begin again.
    watch_left: u64,
    next_watch: u64,
}

impl Schedule {
    pub fn commands(&self) -> u64 {
        self.commands.load(Relaxed)
    }

    pub fn count_round(&self) {
        self.rounds.fetch_add(1, Relaxed);
    }

    /// The turn of the next command, which is of this class.
    #[inline(always)]
    pub fn turn(&self, class: &Class, classes: &Classes) -> Turn {
        let (commands, rounds) = (self.commands() + 1, self.rounds.load(Relaxed));
        let distance = commands.saturating_sub(class.last_command.load(Relaxed));
        let last_round = class.last_round.load(Relaxed);
        self.commands.store(commands, Relaxed);
        class.last_command.store(commands, Relaxed);
        class.last_round.store(rounds, Relaxed);
        if is_seldom(class.is_on_probation(distance)) {
            return Turn::Probation;
        }
        if rounds >= last_round + RARE_ROUNDS
            || distance > RARE_COMMANDS + RARE_COMMANDS_PER_CLASS * classes.count()
        {
            seldom();
            return Turn::Rare;
        }
        match self.gap_left.load(Relaxed).checked_sub(1) {
            Some(left) => {
                self.gap_left.store(left, Relaxed);
                Turn::Untimed
            }
            None => self.turn_after_gap(classes),
        }
    }

    #[cold]
    fn turn_after_gap(&self, classes: &Classes) -> Turn {
        let cycle = &mut *lock(&self.cycle);
        if cycle.watch_left > 0 {
            cycle.watch_left -= 1;
            return Turn::Probation;
        }
        let burst = classes.count().clamp(SHORTEST_BURST, LONGEST_BURST);
        cycle.burst_left = cycle.burst_left.unwrap_or(burst).checked_sub(1);
        if cycle.burst_left.is_some() {
            return Turn::Burst;
        }
        let mean = burst * (self.next_period(cycle, burst, classes) - 1);
        // Its length is random, so that bursts cannot fall in with a beat of the program.
        self.gap_left
            .store(mean * 3 / 4 + FixedState::default().hash_one(clock::tick()) % (mean / 2), Relaxed);
        Turn::Untimed
    }

    /// Ends a cycle. Of so many commands in the next, one is timed.
    fn next_period(&self, cycle: &mut Cycle, burst: u64, classes: &Classes) -> u64 {
        let (now, commands) = (clock::tick(), self.commands());
        let (then, commands_then) = std::mem::replace(&mut cycle.start, (now, commands));
        let ticks_per_command = now.wrapping_sub(then) / commands.saturating_sub(commands_then).max(1);
        cycle.costly_ticks = match (self.quickest_untimed.swap(0, Relaxed), cycle.quickest_timed.take()) {
            (untimed @ 1.., Some(timed)) if timed.saturating_sub(untimed) > COSTLY_TICKS => {
                Some([untimed, timed])
            }
            _ => None,
        };
        // To collect a command's times costs about as much again as its enqueue call gains.
        let cost = cycle.costly_ticks.map_or(0, |[untimed, timed]| (timed - untimed).saturating_mul(2));
        // A gap makes up for half of what is lacking, so that the periods shrink gradually.
        let lacking = (COMMANDS_PER_TIMED * classes.results.short_count()).saturating_sub(commands);
        let shortest = (lacking / 2 / burst).clamp(PERIOD, FIRST.longest_period);
        let [first, last] = [FIRST, LAST].map(|Limits { thinning, longest_period }| {
            (cost.saturating_mul(thinning) / ticks_per_command.max(1)).clamp(shortest, longest_period)
        });
        (commands / (burst * FEWEST_BURSTS)).clamp(first, last)
    }

    /// Has the next `commands` all timed, unless that was done not long ago.
    pub fn watch(&self, commands: u64) {
        let cycle = &mut *lock(&self.cycle);
        if self.commands() >= cycle.next_watch {
            (cycle.watch_left, cycle.next_watch) = (commands, self.commands() + commands * WATCH_PERIOD);
            self.gap_left.store(0, Relaxed);
        }
    }

    pub fn see_untimed_call(&self, ticks: u64) {
        let quickest = self.quickest_untimed.load(Relaxed);
        if quickest == 0 || ticks < quickest {
            self.quickest_untimed.store(ticks, Relaxed);
        }
    }

    pub fn see_timed_call(&self, ticks: u64) -> Option<[u64; 2]> {
        let cycle = &mut *lock(&self.cycle);
        cycle.quickest_timed = Some(cycle.quickest_timed.map_or(ticks, |known| known.min(ticks)));
        cycle.costly_ticks.take()
    }
}
