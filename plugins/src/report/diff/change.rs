//! Bounds on how a time changed between two sides, each of one or more runs.
//!
//! Other work on a machine only ever adds time, and adds no more than the program waited for processors. So
//! each run gives a range for what it would have taken alone, and a change is shown where those do not meet.

use super::cost::{Cost, DRIFT, Launches, TIME_SLICE_NS};
use super::missing::Missing;
use super::timings::Kernel;
use crate::work::HOST_SPREAD;

/// A launch can differ by this much through a coarse timer, or through the processor that it lands on. More
/// launches do not average that out.
const BLUR_NS: f64 = 1024.0;
/// On a busy machine a launch also finds the caches emptied, which makes that up to this much.
pub const COLD_BLUR_NS: f64 = 4096.0;
/// The waiting is sampled, and this much more of it may have come after the last sample.
const UNSAMPLED: f64 = 1.25;
/// A run that takes this many times as long as the usual one of its side was disturbed.
const DISTURBED: f64 = 1.5;
/// It takes this many runs to see how well a figure repeats.
pub const SEVERAL_RUNS: usize = 3;

/// A change as a fraction of the earlier time.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub observed: f64,
    /// The least and the most that it can be, given the noise. The most is infinite if nothing bounds it. The least
    /// is above the observed change if processor time or the number of launches shows that other work distorted that.
    pub least: f64,
    pub most: f64,
}

/// How many times as long the machine alone may have made each side take.
pub type Drift = [f64; 2];

/// The least and the most that a figure can be, such as what one run says of a time.
#[derive(Clone, Copy)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    pub const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let count = values.len();
    if count == 0 { 0.0 } else { values[(count - 1) / 2].midpoint(values[count / 2]) }
}

/// The value that a quarter of the others are below. There must be one.
pub fn lower_quartile(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let last = values.len() - 1;
    values[last / 4].midpoint(values[last.div_ceil(4)])
}

pub fn minimum(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::INFINITY, f64::min)
}

fn fastest(runs: &[Range]) -> f64 {
    minimum(runs.iter().map(|run| run.high))
}

/// The least that a side takes. One quiet run is enough to raise it, but never above another run.
fn floor(runs: &[Range]) -> f64 {
    runs.iter().map(|run| run.low).fold(0.0, f64::max).min(fastest(runs))
}

/// The most that a side takes. Where runs disagree for no known reason, the fastest may just have been lucky.
fn ceiling(runs: &[Range]) -> f64 {
    median(runs.iter().map(|run| run.low)).max(fastest(runs))
}

/// The greatest of the runs' times, but for one so far above the others that it was surely disturbed.
fn slowest_usual(times: impl Iterator<Item = f64> + Clone) -> f64 {
    let limit = DISTURBED * median(times.clone());
    times.filter(|&time| time <= limit).fold(0.0, f64::max)
}

/// What the later side must exceed to be slower. A time that an earlier run has reached by itself is nothing new.
fn bar(runs: &[Range]) -> f64 {
    ceiling(runs).max(slowest_usual(runs.iter().map(|run| run.low)))
}

/// Infinite if only `before` is zero.
fn ratio(after: f64, before: f64) -> f64 {
    if after == before { 1.0 } else { after / before }
}

/// The runs of one side.
struct Side<'a> {
    costs: &'a [Cost],
    /// How much more a busy machine may have stretched its exposed launches than the other side's.
    handicap: f64,
    /// The part of that which comes from its machine being busier on average.
    extra_load: f64,
    /// How much more a shared GPU, crowded threads or slower processors may have stretched its launches than the
    /// other side's.
    sharing: f64,
}

impl<'a> Side<'a> {
    fn both([before, after]: [&'a [Cost]; 2], drift: Drift) -> [Self; 2] {
        let stretch = |costs: &[Cost]| median(costs.iter().map(|cost| cost.load.stretch()));
        // After each time slice, a launch sits out one turn of the other work.
        let turns = |costs: &[Cost]| median(costs.iter().map(|cost| 1.0 + cost.turn_ns / TIME_SLICE_NS));
        let least_crowding = |costs: &[Cost]| minimum(costs.iter().map(|it| it.crowding));
        [(before, after, drift[0]), (after, before, drift[1])].map(|(costs, other, drift)| {
            // A stretch is an average over a whole run. Squaring their ratio allows for load that came in bursts,
            // and the second factor for two equally busy runs that were hit differently.
            let extra_load = (stretch(costs) / stretch(other)).powi(2);
            let unevenness = stretch(other).powf((costs.len() as f64).sqrt().recip());
            let interruptible = median(costs.iter().map(|it| it.interruptible_ns / it.work.ns.max(1) as f64));
            let lost = interruptible * (1.0 - turns(other) / turns(costs)).max(0.0);
            let crowding = (1.0 + median(costs.iter().map(|it| it.crowding))) / (1.0 + least_crowding(other));
            // On a busy machine the handicap covers crowding, and the noise always covers a small drift.
            let is_busy = costs.iter().all(|cost| cost.load.waiting_ns > 0);
            let drift = drift / (1.0 + DRIFT / (costs.len() as f64).sqrt());
            let slowness = if is_busy { drift } else { drift.max(crowding) };
            Self {
                costs,
                handicap: (extra_load * unevenness).max(crowding).max(1.0),
                extra_load: extra_load.max(1.0),
                sharing: slowness.max(1.0) / (1.0 - lost),
            }
        })
    }

    fn ranges(&self, range: impl Fn(&Cost) -> Range) -> Vec<Range> {
        self.costs.iter().map(range).collect()
    }

    fn exactly(&self, figure: fn(&Cost) -> f64) -> Vec<Range> {
        self.ranges(|cost| Range { low: figure(cost), high: figure(cost) })
    }

    /// The total, if all of the program's waiting or none of it fell into this time, and without what may be chance.
    fn strict(&self) -> Vec<Range> {
        self.ranges(|cost| Range {
            low: (without_waiting(cost) - cost.chance_ns(self.costs.len())).max(0.0),
            high: cost.work.ns as f64 + cost.excess_ns,
        })
    }

    /// The total if the interrupted launches had been like the others, as far as the waiting explains them.
    fn calm(&self) -> Vec<Range> {
        self.ranges(|cost| {
            let low = cost.sheltered_ns + cost.exposed_ns / self.handicap;
            Range { low, high: cost.calm_ns.max(without_waiting(cost)) + cost.excess_ns }
        })
    }

    fn observed_ns(&self) -> f64 {
        median(self.costs.iter().map(|cost| cost.work.ns as f64))
    }

    fn count(&self) -> f64 {
        median(self.costs.iter().map(|cost| cost.work.count as f64))
    }

    fn blur_ns(&self) -> f64 {
        COLD_BLUR_NS.min(BLUR_NS * median(self.costs.iter().map(|cost| cost.load.stretch().powi(2))))
    }

    fn noise(&self) -> f64 {
        median(self.costs.iter().map(Cost::noise)) / (self.costs.len() as f64).sqrt()
    }
}

fn without_waiting(cost: &Cost) -> f64 {
    cost.work.ns as f64 - cost.borrowed_ns - UNSAMPLED * cost.load.waiting_ns as f64
}

/// The least ratio that the quickest launch of each run shows. Where every launch is exposed, that one was
/// disturbed least, and the earlier runs tell how well it repeats.
fn least_by_quickest([before, after]: &[Vec<f64>; 2]) -> f64 {
    if before.len().min(after.len()) < SEVERAL_RUNS {
        return 0.0;
    }
    let least = |runs: &[f64]| minimum(runs.iter().copied());
    let most_before = before.iter().copied().fold(0.0, f64::max);
    ratio(least(after), most_before) / ratio(most_before, least(before))
}

impl Change {
    /// The change of a total.
    pub fn of_total(costs: &[Vec<Cost>; 2], drift: Drift, missing: Missing) -> Self {
        let costs = costs.each_ref().map(Vec::as_slice);
        let [before, after] = Side::both(costs, drift);
        let least_by =
            |ranges: &dyn Fn(&Side) -> Vec<Range>| ratio(floor(&ranges(&after)), bar(&ranges(&before)));
        // Slow launches that the load could explain might still be real, so here they all count.
        let most = ratio(ceiling(&after.strict()), floor(&before.strict()).max(floor(&before.calm())));
        let most = most * before.sharing;
        // No load changes a count. More launches count as far as they are no quicker, and the total allows.
        let [quickest_before, quickest_after] =
            [&before, &after].map(|side| fastest(&side.exactly(|it| it.fastest_ns)));
        let by_speed =
            least_by(&|side| side.exactly(|it| it.fast_ns)).max(ratio(quickest_after, quickest_before));
        let by_count = least_by(&|side| side.exactly(|it| it.work.count as f64)).min(by_speed).min(most);
        let has_more_launches = costs[1].iter().all(|cost| cost.samples.is_some()) && by_count > 1.0;
        let usual_calm_ns = |side: &Side| median(side.costs.iter().map(|cost| cost.calm_ns));
        let by_calm = least_by(&|side| side.calm()).min(ratio(usual_calm_ns(&after), usual_calm_ns(&before)));
        let least = least_by(&|side| side.strict()).max(by_calm) / after.sharing;

        let observed = ratio(after.observed_ns(), before.observed_ns());
        let is_of_launches = costs[0].iter().any(|cost| cost.samples.is_some());
        let blur_ns = if !is_of_launches {
            HOST_SPREAD * before.observed_ns() / (costs[0].len().min(costs[1].len()) as f64).sqrt()
        } else if before.count() == after.count() || missing != Missing::Nothing {
            before.blur_ns().max(after.blur_ns()) * before.count()
        } else {
            0.0
        };
        let noise = before.noise().max(after.noise());
        let mut change = Self::new([observed, least, most], noise, blur_ns / before.observed_ns().max(1.0));
        if has_more_launches {
            // They are there even if the earlier side lost so much time that its total looks the greater.
            change.least = change.least.max(by_count / (1.0 + noise) - 1.0);
        }
        if let Missing::Time { earlier_ns } = missing {
            let seen_part = before.observed_ns() / (before.observed_ns() + earlier_ns).max(1.0);
            change.least = if seen_part > 0.0 { (1.0 + change.least) * seen_part - 1.0 } else { -1.0 };
            change.most = f64::INFINITY;
        }
        change
    }

    /// The change of a kernel's median launch, size by size. `None` if the runs share too few work sizes.
    pub fn of_launch(kernels: [&[&Kernel]; 2], drift: Drift) -> Option<Self> {
        let latest = kernels[1].first()?;
        let is_shared =
            |it: &&Launches| kernels.concat().iter().all(|kernel| kernel.launches(it.size).is_some());
        let shared = Vec::from_iter(latest.sizes.iter().filter(is_shared));
        let shared_ns: f64 = shared.iter().map(|launches| launches.work.ns as f64).sum();
        let measured_ns: f64 = latest.sizes.iter().map(|launches| launches.work.ns as f64).sum();
        if shared.is_empty() || shared_ns < measured_ns / 2.0 {
            return None;
        }
        // Every run is given the same mix of sizes.
        let mixed = |kernel: &Kernel, each_ns: &dyn Fn(&Launches) -> f64| -> f64 {
            let part = |it: &&Launches| Some(it.work.count as f64 * each_ns(kernel.launches(it.size)?));
            shared.iter().filter_map(part).sum()
        };
        let costs = kernels.map(|side| Vec::from_iter(side.iter().map(|kernel| kernel.cost)));
        let sides = Side::both([&costs[0], &costs[1]], drift);
        let ranges = |side: usize, rank: usize| {
            let range = |kernel: &&Kernel| {
                let stretch = kernel.cost.load.of_others().stretch();
                let undisturbed = |it: &Launches| match it.is_exposed {
                    // Any number of launches may have waited for one of their several processors.
                    true if it.is_parallel => (it.fast_ns - it.held_up_ns) / sides[side].handicap,
                    true => it.fast_ns.max(it.middle_ns[rank] / stretch.powi(2)) / sides[side].handicap,
                    false => it.middle_ns[rank],
                };
                Range { low: mixed(kernel, &undisturbed), high: mixed(kernel, &|it| it.middle_ns[rank]) }
            };
            Vec::from_iter(kernels[side].iter().map(range))
        };
        // A median can jump between two kinds of launch, so the ranks on either side of it must agree.
        let ranks = [0, 1, 2].map(|rank| [ranges(0, rank), ranges(1, rank)]);
        let least =
            ranks.iter().map(|[before, after]| ratio(floor(after), bar(before))).fold(f64::MAX, f64::min);
        let most =
            ranks.iter().map(|[before, after]| ratio(ceiling(after), floor(before))).fold(0.0, f64::max);
        let [before_ns, after_ns] = ranks[1].each_ref().map(|runs| median(runs.iter().map(|run| run.high)));
        // Frequent brief interruptions can move the median of short launches, so the fast ones must agree too.
        let fast = kernels.map(|side| {
            let exactly = |ns| Range { low: ns, high: ns };
            Vec::from_iter(side.iter().map(|kernel| exactly(mixed(kernel, &|it| it.fast_ns))))
        });
        let is_busy = costs[1].iter().any(|cost| cost.load.of_others().waiting_ns > 0);
        let least = if is_busy { least.min(ratio(floor(&fast[1]), ceiling(&fast[0]))) } else { least };
        let quickest =
            kernels.map(|side| Vec::from_iter(side.iter().map(|kernel| mixed(kernel, &|it| it.fastest_ns))));
        let is_exposed = shared.iter().all(|launches| launches.is_exposed);
        let by_quickest = if is_exposed { least_by_quickest(&quickest) / sides[1].extra_load } else { 0.0 };
        let ratios =
            [ratio(after_ns, before_ns), least.max(by_quickest) / sides[1].sharing, most * sides[0].sharing];
        let blur = mixed(latest, &|_| sides[0].blur_ns().max(sides[1].blur_ns())) / before_ns.max(1.0);
        Some(Self::new(ratios, sides[0].noise().max(sides[1].noise()), blur))
    }

    /// Widens the least and the most ratio by the noise. A change within `blur` is never taken as shown.
    fn new([observed, least, most]: [f64; 3], noise: f64, blur: f64) -> Self {
        // A bound from one side's best run counts only as far as the usual runs agree.
        let (least, most) =
            (least.min(observed) / (1.0 + noise) - 1.0, most.max(observed) * (1.0 + noise) - 1.0);
        let observed = observed - 1.0;
        let least = if least > 0.0 { (least - blur).max(0.0) } else { least };
        let most = if most < 0.0 { (most + blur).min(0.0) } else { most };
        Self { observed, least, most }
    }

    /// Takes in a least change that is known in another way.
    pub fn at_least(self, least: Option<f64>) -> Self {
        Self { least: least.map_or(self.least, |least| least.min(self.most).max(self.least)), ..self }
    }

    /// Withdraws a slowdown or a gain that is beyond the changes that are possible.
    pub fn shown_within(self, possible: Range) -> Self {
        let least = if self.least > possible.high { self.least.min(0.0) } else { self.least };
        let most = if self.most < possible.low { self.most.max(0.0) } else { self.most };
        Self { least, most, ..self }
    }

    pub fn is_within(&self, threshold: f64) -> bool {
        self.least >= -threshold && self.most <= threshold
    }
}
