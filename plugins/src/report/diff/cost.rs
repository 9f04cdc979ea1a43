//! What something cost in one run, and how much of that other work on the machine may have added.

use crate::report::analysis::totals::Durations;
use crate::work::{Work, sum};

/// Another process that takes over a processor may keep it for about this long or longer, and a program's own
/// turn on a processor or a GPU is as long.
pub const TIME_SLICE_NS: f64 = 1_500_000.0;
/// An interruption adds at least this part of the other work's usual turn to a launch.
const SHORTEST_TURN: f64 = 0.75;
/// A machine is quiet if other processes cost a run less than its length divided by this.
const QUIET: u64 = 10;
/// But a few launches lose less than that, to a process that only wakes for a moment.
const BRIEFLY_INTERRUPTED: u64 = 2;
/// Runs of one program differ by this fraction as a whole, however steady each is in itself.
pub const DRIFT: f64 = 0.05;
/// Workers that wait for less than this part of their running time are only waking up.
const CROWDED: f64 = 0.2;
/// One launch can be off by this fraction by chance. More launches shrink it.
const CHANCE: f64 = 0.5;
/// The first launch of a work size may spend this long on loading code that the driver has just compiled.
const LOADING_NS: f64 = 500_000.0;
/// One launch in this many may have been disturbed by something that the load does not show.
const RARE: u64 = 50;

/// How long a program's threads ran, and how long they had to wait for a processor.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub running_ns: u64,
    pub waiting_ns: u64,
    /// How long other processes ran meanwhile.
    pub others_ns: u64,
}

impl Load {
    /// Leaves out the waiting that other processes cannot have caused. The program's threads caused that
    /// themselves, and it delays only work that needs several of them at once.
    pub fn of_others(self) -> Self {
        Self { waiting_ns: self.waiting_ns.min(self.others_ns), ..self }
    }

    /// Whether the waiting is no more than any machine causes, mostly while a program starts.
    pub fn is_quiet(self, length_ns: u64) -> bool {
        self.of_others().waiting_ns < length_ns / QUIET
    }

    /// How many times as long the waiting made the program's work take, on average.
    pub fn stretch(self) -> f64 {
        1.0 + self.waiting_ns as f64 / self.running_ns.max(1) as f64
    }
}

/// How long fixed work took during one run.
#[derive(Clone, Copy)]
pub struct Yardstick {
    pub core_ns: f64,
    pub memory_ns: f64,
}

/// The time of a CPU driver's worker threads in one run.
#[derive(Clone, Copy)]
pub struct Workers {
    pub running_ns: f64,
    /// The part of that in which they may have compiled or moved data.
    pub other_work_ns: f64,
}

/// A kernel's measured launches of one work size, in one run. Times are those of one launch.
pub struct Launches {
    /// A hash of the work size.
    pub size: u64,
    /// It includes the launches that sampling only counted.
    pub work: Work,
    timed: u64,
    /// The median, between the least and the most that it might be in another run.
    pub middle_ns: [f64; 3],
    /// The tenth percentile, which other work moves least.
    pub fast_ns: f64,
    pub fastest_ns: f64,
    /// The most that waiting for processors added to even the fast launches.
    pub held_up_ns: f64,
    /// The part of the time that is in launches long enough to have sat out a turn of other work.
    interruptible: f64,
    /// The mean of the launches that were surely not interrupted, and that of all that perhaps were not.
    pub calm_range_ns: [f64; 2],
    /// What the very few slowest launches took beyond the others, together, or else the error of an estimate.
    rare_ns: f64,
    excess_ns: f64,
    /// How long they may have waited for a compiler, together.
    compiling_ns: f64,
    /// Whether other work can slow every launch: it is longer than a time slice, or needs several processors.
    pub is_exposed: bool,
    pub is_parallel: bool,
}

impl Launches {
    /// `load` is given if the launches ran on the host's processors, and those were busy. `turn_ns` is how long
    /// other work was seen to keep the device. `held` has the launches that a compiler may have held up.
    pub fn new(
        size: u64,
        durations: &Durations,
        is_parallel: bool,
        load: Option<Load>,
        turn_ns: Option<f64>,
        held: Work,
    ) -> Self {
        let (work, times) = (durations.work(), durations.spread());
        let count = times.work.count;
        let at = |quantile: f64| times.nth((quantile * count.saturating_sub(1) as f64).round() as u64) as f64;
        // Twice the standard error of the median's rank, and no less than launches that disturb each other leave.
        let doubt = (count as f64).sqrt().recip().clamp(0.1, 0.25);
        // Even the fastest launch may have waited for code, if it is the only one or all were held up.
        let always_held_ns = if held.count == count { held.mean_ns() as f64 } else { 0.0 };
        let loading_ns = at(0.0).min(always_held_ns + if work.count == 1 { LOADING_NS } else { 0.0 });
        let lowest_middle = (0.5 - doubt - held.count as f64 / count as f64).max(0.0);
        let middle_ns = [at(lowest_middle) - loading_ns, times.median() as f64, at(0.5 + doubt)];

        let calm_limit_ns = TIME_SLICE_NS.max(1.25 * at(0.25)) as u64;
        // A neighbour that often sleeps interrupts for any length of time, so then only the faster half is sure.
        let has_brief_turns = load.is_some() && turn_ns.is_some_and(|ns| ns < TIME_SLICE_NS);
        let calm_count = times.up_to(calm_limit_ns).count / if has_brief_turns { 2 } else { 1 };
        let interruption_ns = SHORTEST_TURN * turn_ns.unwrap_or(TIME_SLICE_NS);
        let interrupted_from_ns = (at(0.25) + interruption_ns) as u64;
        let uninterrupted_ns =
            if at(0.25) < interruption_ns { times.up_to(interrupted_from_ns).ns } else { 0 };
        // A launch on several processors waits for the last of them, so every one may have lost a time slice.
        let waiting_ns = load
            .filter(|_| is_parallel && at(0.1) > TIME_SLICE_NS)
            .unwrap_or_default()
            .of_others()
            .waiting_ns;
        let surely_calm_ns =
            times.nth(calm_count.saturating_sub(1 + BRIEFLY_INTERRUPTED + calm_count / RARE));
        let perhaps_calm_ns = calm_limit_ns.saturating_add(calm_limit_ns / 2);
        let mut calm_range_ns = [surely_calm_ns, perhaps_calm_ns].map(|ns| times.up_to(ns).mean_ns() as f64);
        let unheld_ns = times.work.ns.saturating_sub(held.ns) as f64 / count as f64;
        calm_range_ns[0] = (calm_range_ns[0].min(unheld_ns) - loading_ns).max(0.0);

        let rare_count = if load.is_some() { 1 } else { 1 + count / RARE };
        let usual_ns = times.nth(count.saturating_sub(1 + rare_count));
        let usual = times.up_to(usual_ns);
        let capped_ns = usual.ns as f64 + (count - usual.count) as f64 * usual_ns as f64;
        let slowest_ns = (times.work.ns as f64 - capped_ns).max(0.0) * work.count as f64 / count as f64;
        Self {
            size,
            work,
            timed: count,
            middle_ns,
            fast_ns: at(0.1),
            fastest_ns: at(0.0),
            held_up_ns: at(0.1).min(loading_ns + waiting_ns as f64 / work.count as f64),
            interruptible: 1.0 - uninterrupted_ns as f64 / times.work.ns.max(1) as f64,
            calm_range_ns,
            rare_ns: slowest_ns.max(loading_ns).max(durations.error_ns() as f64),
            excess_ns: durations.excess_ns as f64,
            compiling_ns: held.ns as f64,
            is_parallel,
            is_exposed: load.is_some() && (is_parallel || middle_ns[2] > TIME_SLICE_NS),
        }
    }
}

/// The total time of a kernel, of several, or of another part of one run.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub work: Work,
    /// The load, if it can have added to this time. Else it is zero.
    pub load: Load,
    /// What the very few slowest launches added.
    pub rare_ns: f64,
    /// What long launches may have added that sampling did not time, or unfinished commands to a run's length.
    pub excess_ns: f64,
    /// The part that may belong elsewhere: to those, to other work on a GPU, or to a compiler.
    pub borrowed_ns: f64,
    /// The total if all launches had been like the fast ones, and like the fastest.
    pub fast_ns: f64,
    pub fastest_ns: f64,
    /// How long other work keeps a GPU that it shares, or else zero, and the time of the launches that may have
    /// sat out such a turn.
    pub turn_ns: f64,
    pub interruptible_ns: f64,
    /// For wide launches: how long the driver's threads waited for processors, as a part of the time that they
    /// ran. Even on a quiet machine, Linux can leave two of them on one processor for a whole run.
    pub crowding: f64,
    /// The least that it would have been without interruptions, in two parts: launches that other work cannot
    /// slow in any other way, and those that it can.
    pub sheltered_ns: f64,
    pub exposed_ns: f64,
    /// The most that it would have been without interruptions.
    pub calm_ns: f64,
    /// How many launches the figures come from; `None` for a time that is not made of launches.
    pub samples: Option<u64>,
    /// How many more commands were enqueued, but never seen to end.
    pub unfinished: u64,
    /// The longest of the commands that did end.
    pub longest_ns: u64,
}

impl Cost {
    /// A time of which only the total is known.
    pub fn plain(work: Work, load: Option<Load>) -> Self {
        Self { work, load: load.unwrap_or_default(), calm_ns: work.ns as f64, ..Self::default() }
    }

    /// The cost of `count` launches, for which the measured ones stand.
    pub fn of_kernel(count: u64, sizes: &[Launches], load: Option<Load>) -> Self {
        let measured: u64 = sizes.iter().fold(0, |sum, launches| sum.saturating_add(launches.work.count));
        let scale = count as f64 / measured.max(1) as f64;
        let total = |each_ns: fn(&Launches) -> f64| {
            scale * sizes.iter().map(|launches| launches.work.count as f64 * each_ns(launches)).sum::<f64>()
        };
        let ns = total(|it| it.work.ns as f64 / it.work.count as f64).round() as u64;
        Self {
            work: Work { count, ns },
            load: load.unwrap_or_default(),
            rare_ns: total(|it| it.rare_ns / it.work.count as f64),
            excess_ns: sizes.iter().map(|launches| launches.excess_ns).sum(),
            borrowed_ns: total(|it| it.compiling_ns / it.timed as f64),
            fast_ns: total(|it| it.fast_ns),
            fastest_ns: total(|it| it.fastest_ns),
            turn_ns: 0.0,
            crowding: 0.0,
            interruptible_ns: total(|it| it.interruptible * it.work.ns as f64 / it.work.count as f64),
            sheltered_ns: total(|it| if it.is_exposed { 0.0 } else { it.calm_range_ns[0] }),
            exposed_ns: total(|it| if it.is_exposed { it.fast_ns - it.held_up_ns } else { 0.0 }),
            calm_ns: total(|it| it.calm_range_ns[1]),
            samples: Some(sum(sizes.iter().map(|launches| launches.timed))),
            unfinished: 0,
            longest_ns: 0,
        }
    }

    /// The cost of both, which are from the same run.
    pub fn plus(mut self, other: Self) -> Self {
        self.work.add(other.work);
        if other.load.waiting_ns > self.load.waiting_ns {
            self.load = other.load;
        }
        self.rare_ns += other.rare_ns;
        self.excess_ns += other.excess_ns;
        self.borrowed_ns += other.borrowed_ns;
        self.fast_ns += other.fast_ns;
        self.fastest_ns += other.fastest_ns;
        self.turn_ns = self.turn_ns.max(other.turn_ns);
        self.crowding = self.crowding.max(other.crowding);
        self.interruptible_ns += other.interruptible_ns;
        self.sheltered_ns += other.sheltered_ns;
        self.exposed_ns += other.exposed_ns;
        self.calm_ns += other.calm_ns;
        self.samples = [self.samples, other.samples].into_iter().flatten().reduce(u64::saturating_add);
        self.unfinished += other.unfinished;
        self.longest_ns = self.longest_ns.max(other.longest_ns);
        self
    }

    /// What may be chance, on a side with so many runs. With only one, a few very slow launches may be.
    pub fn chance_ns(&self, runs: usize) -> f64 {
        if runs == 1 { self.rare_ns } else { 0.0 }
    }

    /// Whether waiting for processors may have added much to it.
    pub fn is_disturbed(&self) -> bool {
        self.load.waiting_ns > 0 || self.crowding > CROWDED
    }

    /// Whether that can have happened to every launch.
    pub fn is_stretched(&self) -> bool {
        self.exposed_ns > 0.0 || self.crowding > CROWDED
    }

    /// The fraction by which another run might differ, beyond the waiting that was measured.
    pub fn noise(&self) -> f64 {
        match self.samples {
            Some(samples) => DRIFT + CHANCE / samples.max(1) as f64,
            // On a busy machine the host also waits for disks and memory, which is not measured.
            None => DRIFT + (self.load.stretch() - 1.0),
        }
    }
}
