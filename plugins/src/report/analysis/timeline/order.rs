//! Puts steps in order of start, in bounded memory.
//!
//! A slice arrives when it has ended, and progress marks say how early one that is still open began. Waiting
//! for a command that never ends, or for a range around the whole run, would hold every step until the end.
//! So beyond a limit the oldest steps go ahead, and the long slice follows late. Checkpoints among those
//! steps let an analysis go back to where it began. There is one at each start that the reader has announced, and
//! others now and then for a command whose start was not known while it ran.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_core::{Category, Event, TrackId};
use foldhash::HashMap;

use super::step::Step;

/// How many steps may wait for a slice that is still open.
const MAX_HELD: usize = 1 << 16;
const _: () = assert!(2 * Event::LONG < MAX_HELD as u64 / 2, "a slice is announced before it is overtaken");
/// The steps between two checkpoints are this many, or all steps so far divided by this if that is more. So
/// the checkpoints grow only with the logarithm of the run's length.
const CHECKPOINT_SPACING: u64 = 256;

/// What [`Order`] hands over.
#[derive(Clone, Copy)]
pub enum Turn<'a> {
    Step(&'a Step),
    /// A slice that comes later may have begun just before the next step, which starts at this time.
    Checkpoint(i64),
}

/// Holds steps until no earlier one can come.
#[derive(Default)]
pub struct Order {
    held: Vec<Step>,
    /// Room for the start and the index of the calls, and of the other steps, that a release hands over.
    due: [Vec<(i64, usize)>; 2],
    /// How many steps the last release left behind.
    kept: usize,
    /// How many steps have gone ahead of an open slice, and the count at which a checkpoint is due.
    ahead: u64,
    next_checkpoint: u64,
    /// The start of the open slice that steps last went ahead of.
    overtaken_ns: Option<i64>,
    /// How many notices there are with each start and end, of slices that have neither come nor been overtaken.
    expected: BTreeMap<(i64, i64), u32>,
}

impl Order {
    /// Takes a notice of a long slice.
    pub fn expect(&mut self, notice: &Event) {
        *self.expected.entry((notice.start_ns, notice.end_ns)).or_default() += 1;
    }

    pub fn push(&mut self, step: Step) {
        // A checkpoint takes memory, and a range that comes in time needs none.
        if step.category == Category::RANGE {
            let notices = [(step.start_ns, step.end_ns), (step.start_ns, step.start_ns)];
            let found = notices.into_iter().find(|notice| self.expected.contains_key(notice));
            if let Some(count) = found.and_then(|notice| self.expected.get_mut(&notice)) {
                *count = count.saturating_sub(1);
            }
        }
        self.held.push(step);
    }

    /// Hands over the steps that a progress mark sets free.
    pub fn advance(&mut self, mark: &Event, mut take: impl FnMut(Turn<'_>)) {
        // Skipping marks until the backlog has doubled keeps the total work linear.
        let has_just_filled = self.kept < MAX_HELD && self.held.len() >= MAX_HELD;
        if self.held.len() < 2 * self.kept && !has_just_filled {
            return;
        }
        self.release(Some(mark.start_ns), |step| take(Turn::Step(step)));
        self.expected = self.expected.split_off(&(mark.start_ns, i64::MIN));
        if self.held.len() < MAX_HELD {
            return;
        }
        // Only what is open at the mark's end may be overtaken. In a file that is not in order of time, the
        // end stays behind too, and the steps wait.
        let mut starts = Vec::from_iter(self.held.iter().map(|step| step.start_ns));
        let newest_from = starts.len() - MAX_HELD / 2;
        let before_ns = mark.end_ns.min(*starts.select_nth_unstable(newest_from).1);
        let (mut ahead, mut next_checkpoint) = (self.ahead, self.next_checkpoint);
        if self.overtaken_ns.replace(mark.start_ns) != Some(mark.start_ns) {
            next_checkpoint = ahead;
        }
        let mut expected = std::mem::take(&mut self.expected);
        self.release(Some(before_ns), |step| {
            while let Some(notices) = expected.first_entry().filter(|it| it.key().0 <= step.start_ns) {
                if notices.remove() > 0 {
                    next_checkpoint = ahead;
                }
            }
            if ahead >= next_checkpoint {
                take(Turn::Checkpoint(step.start_ns));
                next_checkpoint = ahead + CHECKPOINT_SPACING.max(ahead / CHECKPOINT_SPACING);
            }
            ahead += 1;
            take(Turn::Step(step));
        });
        (self.ahead, self.next_checkpoint, self.expected) = (ahead, next_checkpoint, expected);
    }

    /// Hands over all that is left, with a checkpoint where a kernel began that never ended. `stuck` has its queue,
    /// and when that was free for it as far as the steps so far show.
    pub fn finish(&mut self, mut stuck: HashMap<TrackId, i64>, mut take: impl FnMut(Turn<'_>)) {
        for step in &self.held {
            if let Some(free_ns) = stuck.get_mut(&step.source) {
                *free_ns = step.end_ns.max(*free_ns);
            }
        }
        let mut open_from_ns = Vec::from_iter(stuck.into_values());
        open_from_ns.sort_unstable_by_key(|&ns| Reverse(ns));
        self.release(None, |step| {
            while open_from_ns.pop_if(|ns| *ns <= step.start_ns).is_some() {
                take(Turn::Checkpoint(step.start_ns));
            }
            take(Turn::Step(step));
        });
    }

    fn release(&mut self, before_ns: Option<i64>, take: impl FnMut(&Step)) {
        let is_due = |step: &Step| before_ns.is_none_or(|ns| step.start_ns < ns);
        // The calls are mostly in order already, and so are the others. Listed apart, they only need merging.
        let [calls, others] = &mut self.due;
        for (index, step) in self.held.iter().enumerate().filter(|(_, step)| is_due(step)) {
            let list = if step.category == Category::CALL { &mut *calls } else { &mut *others };
            list.push((step.start_ns, index));
        }
        calls.append(others);
        let by_rank = |a: usize, b: usize| rank(&self.held[a]).cmp(&rank(&self.held[b]));
        calls.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| by_rank(a.1, b.1)));
        calls.drain(..).map(|(_, index)| &self.held[index]).for_each(take);
        self.held.retain(|step| !is_due(step));
        self.kept = self.held.len();
    }
}

/// Of steps that start together, ranges come first, the widest in front, and then calls.
fn rank(step: &Step) -> (u8, i64, u64) {
    match step.category {
        Category::RANGE => (0, !step.end_ns, 0),
        Category::CALL => (1, step.end_ns, step.id),
        _ => (2, step.end_ns, step.id),
    }
}
