//! Estimates how long the untimed commands of one class took, from those that were timed.
//!
//! Commands between two bursts get the mean of both bursts, which follows a change in the course of the run. The
//! difference between the two measures how far that may be off, whether a change, a beat or noise has caused it.
//!
//! A single long run, as when a CPU driver's thread is interrupted, would stand for dozens that may never have
//! happened. So the means are *winsorized*: a duration that is far above the longest before it counts only as that
//! one. Its excess goes into the error. Long runs that come again count in full, and so does the usual scatter, whose
//! upper end a short run's few bursts would otherwise lose.

use std::collections::VecDeque;

/// The stated error is this many standard errors.
const STANDARD_ERRORS: f64 = 3.;
/// A duration is far above another if it is over so many times as long.
const FAR_ABOVE: f64 = 2.;
/// Running means are over about this many values.
const MEMORY: f64 = 16.;
/// So many commands that are not of a burst are kept.
const OTHERS: usize = 5;
/// After so many of those in a row, the burst before them says nothing of the commands that follow.
const OUTDATING: u32 = 64;

/// Why a command was timed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// It is of a burst.
    Chance,
    /// All were timed for a while, after some had gone untimed. Those that ended a gap so are as fair as a burst.
    Watch,
    NewOrRare,
}

#[derive(Clone, Copy, Default)]
struct RunningMean {
    count: f64,
    mean: f64,
}

impl RunningMean {
    fn add(&mut self, value: f64, memory: f64) {
        self.count = (self.count + 1.).min(memory);
        self.mean += (value - self.mean) / self.count;
    }

    fn get(self) -> Option<f64> {
        (self.count > 0.).then_some(self.mean)
    }
}

#[derive(Default)]
pub struct Estimator {
    /// The durations of the latest burst, until untimed commands follow it.
    burst: RunningMean,
    /// What winsorizing has cut off those, in all.
    clipped_ns: f64,
    /// What it has cut off a burst's mean. This widens the error of the commands before the burst or, if there are
    /// none, as with the first burst, of those after it.
    doubt_ns: f64,
    /// The longest duration in any burst, and the shortest of all.
    longest_ns: Option<f64>,
    shortest_ns: Option<u64>,
    /// The mean of the burst before.
    previous_ns: Option<f64>,
    /// The latest commands that were timed for being new or rare. They are no fair sample, so they count only until
    /// there is a burst.
    others: VecDeque<u64>,
    others_in_a_row: u32,
    /// The variance of a burst's mean.
    variance: RunningMean,
    /// How many commands have been estimated since the previous burst, and the variance that was stated for them.
    /// They share one error.
    covered: f64,
    stated_variance: f64,
}

impl Estimator {
    pub fn add_timed(&mut self, ns: u64, reason: Reason) {
        self.shortest_ns = Some(self.shortest_ns.map_or(ns, |shortest_ns| shortest_ns.min(ns)));
        if reason != Reason::NewOrRare {
            self.add_to_burst(ns as f64);
        }
        if reason == Reason::Chance {
            self.others_in_a_row = 0;
            return;
        }
        self.others_in_a_row = self.others_in_a_row.saturating_add(1);
        if self.others.len() == OTHERS {
            self.others.pop_front();
        }
        self.others.push_back(ns);
    }

    fn add_to_burst(&mut self, ns: f64) {
        let longest_ns = self.longest_ns.or_else(|| self.others_median()).unwrap_or(ns);
        let counted_ns = if ns > FAR_ABOVE * longest_ns { longest_ns } else { ns };
        self.burst.add(counted_ns, f64::INFINITY);
        self.clipped_ns += ns - counted_ns;
        self.longest_ns = Some(longest_ns.max(ns));
    }

    /// Their mean would be spoilt by a class's first runs, which find the device cold.
    fn others_median(&self) -> Option<f64> {
        let mut others = Vec::from(self.others.clone());
        others.sort_unstable();
        others.get(others.len() / 2).map(|&ns| ns as f64)
    }

    fn others_variance(&self, middle_ns: f64) -> f64 {
        let squares = self.others.iter().map(|&ns| (ns as f64 - middle_ns).powi(2));
        squares.sum::<f64>() / self.others.len().max(1) as f64
    }

    /// How long a command has lately taken.
    pub fn typical_ns(&self) -> f64 {
        self.previous_ns.or_else(|| self.others_median()).or(self.burst.get()).unwrap_or(0.)
    }

    pub fn shortest_ns(&self) -> u64 {
        self.shortest_ns.unwrap_or(0)
    }

    /// Whether a burst has come since the last estimate.
    pub fn has_news(&self) -> bool {
        self.burst.count > 0.
    }

    /// The mean duration of `count` commands that came before the latest burst, or after it if there is no news,
    /// and the error of their total. The errors of successive totals add up as their squares do.
    pub fn estimate(&mut self, count: u64) -> (f64, f64) {
        let clipped_mean_ns = std::mem::take(&mut self.clipped_ns) / self.burst.count.max(1.);
        self.doubt_ns = self.doubt_ns.max(clipped_mean_ns);
        let latest = std::mem::take(&mut self.burst).get();
        let before_ns = self.previous_ns.or_else(|| self.others_median()).or(latest).unwrap_or(0.);
        let (mean_ns, variance) = match latest {
            Some(after_ns) => (before_ns.midpoint(after_ns), (after_ns - before_ns).powi(2) / 2.),
            None => (before_ns, self.variance.get().unwrap_or_else(|| self.others_variance(before_ns))),
        };
        self.covered += count as f64;
        let total_variance = self.covered.powi(2) * (variance + self.doubt_ns.powi(2));
        let added_variance = (total_variance - self.stated_variance).max(0.);
        self.stated_variance += added_variance;
        if latest.is_some() {
            self.variance.add(variance, MEMORY);
            self.previous_ns = latest.filter(|_| self.others_in_a_row < OUTDATING);
            if self.covered > 0. {
                (self.covered, self.stated_variance, self.doubt_ns) = (0., 0., 0.);
            }
        }
        (mean_ns, STANDARD_ERRORS * added_variance.sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The estimated total of these durations and its error, if 12 of about every 480 are timed.
    fn sampled(duration_ns: impl Fn(u64) -> u64, seed: u64) -> (f64, f64) {
        let (mut estimator, mut next) = (Estimator::default(), 0);
        let (mut total_ns, mut variance, mut random) = (0., 0., seed);
        let mut gap = 0;
        while next < 50_000 {
            for index in next..(next + 12).min(50_000) {
                estimator.add_timed(duration_ns(index), Reason::Chance);
                total_ns += duration_ns(index) as f64;
            }
            let (mean_ns, error_ns) = estimator.estimate(gap);
            (total_ns, variance) = (total_ns + mean_ns * gap as f64, variance + error_ns.powi(2));
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            gap = (351 + (random >> 33) % 234).min(50_000_u64.saturating_sub(next + 12));
            next += 12 + gap;
        }
        let (mean_ns, error_ns) = estimator.estimate(gap);
        (total_ns + mean_ns * gap as f64, (variance + error_ns.powi(2)).sqrt())
    }

    #[test]
    fn the_interval_holds_the_true_total_and_is_narrow() {
        let shapes: [fn(u64) -> u64; 4] = [
            |_| 7000,
            |index| if index % 32 == 0 { 50_000 } else { 5000 },
            |index| if index > 45_000 { 50_000 } else { 5000 },
            |index| 5000 + index,
        ];
        for shape in shapes {
            let truth = (0..50_000).map(shape).sum::<u64>() as f64;
            let runs = (0..100).map(|seed| sampled(shape, seed));
            let good =
                runs.filter(|(total, error)| (total - truth).abs() <= error + 1. && *error < 0.2 * truth);
            assert!(good.count() >= 97);
        }
    }

    #[test]
    fn one_interruption_stands_only_for_itself() {
        let (total_ns, _) = sampled(|index| if index == 5 { 7_000_000 } else { 200 }, 0);
        assert_eq!(total_ns, 7_000_000. + 49_999. * 200.);
    }

    #[test]
    fn the_usual_scatter_counts_in_full_in_whatever_order_it_comes() {
        for durations in [[6000, 7000, 11_000], [11_000, 7000, 6000], [7000, 11_000, 6000]] {
            let mut estimator = Estimator::default();
            durations.iter().for_each(|&ns| estimator.add_timed(ns, Reason::Chance));
            assert_eq!(estimator.estimate(100).0, 8000.);
        }
    }

    #[test]
    fn a_long_run_in_the_first_burst_widens_the_interval_of_the_gap_after_it() {
        // It comes again 17 times in the gap, and the second burst misses it.
        let (total_ns, error_ns) =
            sampled(|index| if index < 360 && index % 20 == 5 { 150_000 } else { 5000 }, 0);
        assert!(total_ns + error_ns >= 18. * 145_000. + 50_000. * 5000.);
    }

    #[test]
    fn long_runs_that_come_again_stand_for_others() {
        let shape = |index| if index % 53 == 52 { 1_000_000 } else { 5000 };
        let truth = (0..50_000).map(shape).sum::<u64>() as f64;
        let mean_ns = (0..100).map(|seed| sampled(shape, seed).0).sum::<f64>() / 100.;
        assert!((0.9..1.05).contains(&(mean_ns / truth)));
    }
}
