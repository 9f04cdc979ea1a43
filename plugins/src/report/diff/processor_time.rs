//! Slowdowns on a CPU device that interruptions hide in the durations, but not in the processor time.
//!
//! A recording has one such time: that of the driver's worker threads, for all commands together. It shows that
//! something takes more work, and the kernels' shares of the durations show which one does. A machine can only add
//! to it, so each side's best run counts.

use super::change::{COLD_BLUR_NS, Drift, Range, lower_quartile, median, minimum};
use super::cost::{Cost, DRIFT, Workers};
use super::missing::partial_sides;
use super::pairing::Pair;
use super::timings::Timings;

/// The processor time of one run can be off by this fraction, and the best of several by that much less.
const NOISE: f64 = 0.1;
/// It says nothing of a kernel that has less than this part of it.
const LEAST_PART: f64 = 0.2;

/// Two sides whose processor times can be compared.
pub struct ProcessorTime<'a> {
    pairs: &'a [Pair<'a>],
    /// What all kernels cost together in each run.
    all: &'a [Vec<Cost>; 2],
    before_ns: f64,
    /// How many processors a wide kernel keeps busy.
    width: f64,
    /// The ratio of the sides' processor times.
    ratio: f64,
    /// The same without what the later side's other work and a slower machine may have added.
    least_ratio: f64,
    noise: f64,
    drift: Drift,
}

impl<'a> ProcessorTime<'a> {
    /// `None` unless both sides are whole, and have the same kernels and work sizes: with others, more processor time
    /// can be a gain. Also `None` if nothing was disturbed, since then the durations say all.
    pub fn new(
        sides: [&'a [Timings]; 2],
        pairs: &'a [Pair<'a>],
        all: &'a [Vec<Cost>; 2],
        drift: Drift,
    ) -> Option<Self> {
        let [before, after] = sides.map(|runs| runs.iter().map(|run| run.workers).collect());
        let (before, after): (Vec<Workers>, Vec<Workers>) = Option::zip(before, after)?;
        let is_disturbed = all.iter().flatten().any(Cost::is_disturbed);
        if !is_disturbed || partial_sides(sides).contains(&true) || !pairs.iter().all(Pair::keeps_its_sizes) {
            return None;
        }
        let before_ns = minimum(before.iter().map(|it| it.running_ns));
        let after_ns = minimum(after.iter().map(|it| it.running_ns));
        let least_after_ns = minimum(after.iter().map(|it| it.running_ns - it.other_work_ns)) / drift[1];
        // The time of very short launches is mostly the driver's own, which depends on how often its threads sleep.
        let blur = COLD_BLUR_NS * median(all[0].iter().map(|cost| cost.work.count as f64)) / before_ns;
        let noise = blur.max(NOISE / before.len().min(after.len()) as f64);
        let (ratio, least_ratio) = (after_ns / before_ns, least_after_ns / before_ns);
        Some(Self { pairs, all, before_ns, width: width(pairs, before_ns), ratio, least_ratio, noise, drift })
    }

    /// The least change of all kernels together.
    pub fn least_of_whole(&self) -> f64 {
        self.least_of_workers().min(room_in_durations(self.all, self.drift))
    }

    /// The least change of the processor time.
    fn least_of_workers(&self) -> f64 {
        self.least_ratio / (1.0 + self.noise.max(DRIFT)) - 1.0
    }

    /// The least change of a kernel's total, if its share of the time has grown the most. The whole must also have
    /// grown enough to hold that change, since interruptions alone can move a share.
    pub fn least_of_kernel(&self, pair: &Pair) -> Option<f64> {
        let main_kernels = self.pairs.iter().filter(|pair| self.part(pair) >= LEAST_PART);
        let (_, share_ratio) = main_kernels
            .map(|main| (main, self.share_ratio(main)))
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|&(suspect, share_ratio)| std::ptr::eq(suspect, pair) && share_ratio >= 1.0)?;
        let by_share = (1.0 + self.least_of_workers()) * share_ratio - 1.0;
        let growth = self.least_ratio / (1.0 + self.noise) - 1.0;
        let costs = [0, 1].map(|side| pair.kernels(side).map(|kernel| kernel.cost).collect());
        Some(by_share.min(growth / self.part(pair)).min(room_in_durations(&costs, self.drift)))
    }

    /// How a kernel's share of all kernels' durations changed, in most of the later runs.
    fn share_ratio(&self, pair: &Pair) -> f64 {
        let ratio_by = |time_ns: fn(&Cost) -> f64| {
            let [before, after] = [0, 1].map(|side| {
                pair.kernels(side).zip(&self.all[side]).map(|(own, all)| time_ns(&own.cost) / time_ns(all))
            });
            lower_quartile(after) / median(before)
        };
        // Leaving out the interrupted launches steadies a share, but also leaves out the few that became slow.
        ratio_by(|it| it.calm_ns).max(ratio_by(|it| it.work.ns as f64))
    }

    /// A kernel's part of the earlier side's processor time.
    fn part(&self, pair: &Pair) -> f64 {
        let processors = if is_wide(pair) { self.width } else { 1.0 };
        processors * fast_ns(pair, 0) / self.before_ns
    }

    /// The changes of these kernels together that the processor time leaves room for. It limits a slowdown if
    /// waiting can have stretched every later launch, and a gain if it can have stretched every earlier one.
    pub fn room_for(&self, pairs: &[Pair]) -> Range {
        let is_stretched =
            |side| pairs.iter().flat_map(|pair| pair.kernels(side)).any(|it| it.cost.is_stretched());
        let (growth, part) = (self.ratio - 1.0, pairs.iter().map(|pair| self.part(pair)).sum::<f64>());
        // What another kernel has saved can hide a slowdown of these, and what it has added a gain.
        let (mut saved, mut added) = (0.0, 0.0);
        for other in self.pairs.iter().filter(|&other| !pairs.iter().any(|own| std::ptr::eq(own, other))) {
            let ratio = fast_ns(other, 1) / fast_ns(other, 0).max(1.0);
            saved += self.part(other) * (1.0 - DRIFT - ratio).max(0.0);
            added += self.part(other) * (ratio - 1.0 - DRIFT).max(0.0);
        }
        Range {
            low: if is_stretched(0) { (growth - added - DRIFT) / part } else { Range::ANY.low },
            high: if is_stretched(1) { (growth + saved + DRIFT) / part } else { Range::ANY.high },
        }
    }
}

/// The most that processor time may show for kernels with these costs. A launch is on a processor for no longer than it
/// lasts, so any further growth is the driver's own, between launches. With one run, the slowest launch may also be
/// an interrupt, whose time Linux charges to the thread that it hits.
fn room_in_durations([before, after]: &[Vec<Cost>; 2], drift: Drift) -> f64 {
    if before.iter().any(Cost::is_stretched) {
        return f64::INFINITY;
    }
    let own_ns = |cost: &Cost| cost.work.ns as f64 - cost.borrowed_ns - cost.chance_ns(after.len());
    let after_ns = minimum(after.iter().map(own_ns));
    let before_ns = minimum(before.iter().map(|cost| cost.sheltered_ns));
    after_ns / drift[1] / before_ns.max(1.0) / (1.0 + DRIFT) - 1.0
}

fn is_wide(pair: &Pair) -> bool {
    pair.latest().is_some_and(|kernel| kernel.sizes.iter().any(|launches| launches.is_parallel))
}

/// A kernel's total on one side, by its fast launches.
fn fast_ns(pair: &Pair, side: usize) -> f64 {
    median(pair.kernels(side).map(|kernel| kernel.cost.fast_ns))
}

/// How many processors the wide kernels kept busy on the earlier side, if they took all the processor time that
/// the others left.
fn width(pairs: &[Pair], processor_ns: f64) -> f64 {
    let total_ns =
        |wide| pairs.iter().filter(|pair| is_wide(pair) == wide).map(|pair| fast_ns(pair, 0)).sum::<f64>();
    ((processor_ns - total_ns(false)) / total_ns(true).max(1.0)).max(1.0)
}
