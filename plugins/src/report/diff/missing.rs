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

/// Whether each side has a run that is partial.
pub fn partial_sides(sides: [&[Timings]; 2]) -> [bool; 2] {
    let has_accident = |run: &Timings| run.mishaps.iter().any(|mishap| !is_programs_way(mishap, sides));
    sides.map(|runs| runs.iter().any(|run| run.is_partial || has_accident(run)))
}

/// Whether a mishap is no accident. One that only later runs show may always be the very change that is judged.
fn is_programs_way(mishap: &Mishap, sides: [&[Timings]; 2]) -> bool {
    sides[0].iter().any(|run| run.mishaps.contains(mishap))
        && sides.into_iter().flatten().all(|run| run.possible_mishaps.contains(mishap))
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
