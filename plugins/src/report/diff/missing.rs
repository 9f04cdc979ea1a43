//! What two totals may lack, because a run is partial or has left commands unfinished.

use std::collections::BTreeSet;

use super::cost::Cost;
use super::timings::{Mishap, Timings};

/// The mishaps that some of the runs have, but not all.
pub fn uneven_mishaps(sides: [&[Timings]; 2]) -> BTreeSet<Mishap> {
    let runs = || sides.into_iter().flatten();
    let all = runs().flat_map(|run| &run.mishaps);
    all.filter(|mishap| !runs().all(|run| run.mishaps.contains(mishap))).copied().collect()
}

/// Whether the runs end as if a pool had killed its workers in only some of them.
pub fn may_be_a_pool(sides: [&[Timings]; 2]) -> bool {
    uneven_mishaps(sides).contains(&Mishap::AbruptEnd)
        && sides.into_iter().flatten().all(|run| run.may_have(Mishap::AbruptEnd))
}

/// Whether each side has a run that is partial.
pub fn partial_sides(sides: [&[Timings]; 2]) -> [bool; 2] {
    let has_partial_run = |runs: &[Timings], accidents: &BTreeSet<Mishap>| {
        runs.iter().any(|run| run.is_partial || !run.mishaps.is_disjoint(accidents))
    };
    let uneven = uneven_mishaps(sides);
    // A partial earlier run turns the gate off, so that takes a mishap which some run surely has not had.
    let is_ruled_out = |mishap: &Mishap| sides.into_iter().flatten().any(|run| !run.may_have(*mishap));
    let surely_uneven = uneven.iter().copied().filter(is_ruled_out).collect();
    [has_partial_run(sides[0], &surely_uneven), has_partial_run(sides[1], &uneven)]
}

/// What the totals of a comparison may lack.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Nothing,
    /// An earlier total lacks no more than this, and a later one any amount. Only a slowdown can be shown.
    Time {
        earlier_ns: f64,
    },
}

impl Missing {
    /// No change can be shown.
    pub const UNBOUNDED: Self = Self::Time { earlier_ns: f64::INFINITY };

    /// What is missing from these costs, of which each run has one.
    pub fn of(costs: &[Vec<Cost>; 2], sides: [&[Timings]; 2]) -> Self {
        let [is_earlier_partial, is_later_partial] = partial_sides(sides);
        let [earlier_unfinished, later_unfinished] =
            costs.each_ref().map(|side| side.iter().map(|cost| cost.unfinished).max().unwrap_or(0));
        if is_earlier_partial {
            Self::UNBOUNDED
        } else if is_later_partial || earlier_unfinished > 0 || later_unfinished > 0 {
            // A later run may have finished the very commands that an earlier one left. Each of those added no
            // more to its total than the longest that was seen.
            let longest_ns = costs.iter().flatten().map(|cost| cost.longest_ns).max().unwrap_or(0);
            Self::Time { earlier_ns: earlier_unfinished as f64 * longest_ns as f64 }
        } else {
            Self::Nothing
        }
    }
}
