//! Where to put checkpoints among the steps that go ahead of an open slice.
//!
//! There is one at the start of the oldest open slice, one at each start that the reader has announced, and others
//! now and then in case a slice was not announced.

use std::collections::BTreeMap;

use clscope_core::{Category, Event};

use super::step::Step;

/// The steps between two checkpoints are at most this many, or all steps so far divided by this if that is more. So
/// those that nothing asked for grow only with the logarithm of the run's length.
const SPACING: u64 = 256;

#[derive(Default)]
pub struct Checkpoints {
    /// How many steps have gone ahead, and the count at which the next checkpoint is due.
    ahead: u64,
    next: u64,
    /// The start of the oldest open slice that steps last went ahead of.
    overtaken_ns: Option<i64>,
    /// How many notices there are with each start and end, of slices that have neither come nor been overtaken.
    expected: BTreeMap<(i64, i64), u32>,
}

impl Checkpoints {
    /// Takes a notice of a long slice.
    pub fn expect(&mut self, notice: &Event) {
        *self.expected.entry((notice.start_ns, notice.end_ns)).or_default() += 1;
    }

    /// A checkpoint takes memory, and a slice that comes in time needs none.
    pub fn see_arrival(&mut self, step: &Step) {
        if self.expected.is_empty() || step.start_ns == step.end_ns {
            return;
        }
        // A notice without an end could be of any slice that starts then, but is mostly a range's.
        let without_end = (step.category == Category::RANGE).then_some((step.start_ns, step.start_ns));
        for notice in [(step.start_ns, step.end_ns)].into_iter().chain(without_end) {
            if let Some(count) = self.expected.get_mut(&notice) {
                return *count = count.saturating_sub(1);
            }
        }
    }

    /// No slice that is still to come began before `start_ns`.
    pub fn forget_before(&mut self, start_ns: i64) {
        self.expected = self.expected.split_off(&(start_ns, i64::MIN));
    }

    pub fn begin_to_overtake(&mut self, oldest_open_ns: i64) {
        if self.overtaken_ns.replace(oldest_open_ns) != Some(oldest_open_ns) {
            self.next = self.ahead;
        }
    }

    /// Counts a step that goes ahead, and says whether a checkpoint must come first.
    pub fn is_due_before(&mut self, step: &Step) -> bool {
        let mut is_due = self.ahead >= self.next;
        while let Some(notices) = self.expected.first_entry().filter(|it| it.key().0 <= step.start_ns) {
            is_due |= notices.remove() > 0;
        }
        if is_due {
            self.next = self.ahead + SPACING.max(self.ahead / SPACING);
        }
        self.ahead += 1;
        is_due
    }
}
