//! Puts steps in order of start, in bounded memory.
//!
//! A slice arrives when it has ended, and progress marks say how early one that is still open began. Waiting
//! for a command that never ends, or for a range around the whole run, would hold every step until the end.
//! So beyond a limit the oldest steps go ahead, and the long slice follows late. `checkpoints` among those
//! steps let an analysis go back to where it began. That is exact for a range. A command changes what became of the
//! steps beside it, so it is kept for a second reading, in which it has its turn before it has come.

use std::cmp::Reverse;
use std::collections::VecDeque;

use clscope_core::{Category, Event, TrackId};
use foldhash::HashMap;

use super::checkpoints::Checkpoints;
use super::late::Late;
use super::step::Step;

/// How many steps may wait for a slice that is still open.
const MAX_HELD: usize = 1 << 16;
/// How many of those that began within it go on waiting, when the others go ahead.
const STAYING: usize = MAX_HELD / 2;
const _: () = assert!(Event::LONGEST_UNANNOUNCED < STAYING as u64);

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
    /// The steps that are late or foreseen, in order of start. They do not count as held, so that two readings
    /// let the same steps go ahead.
    aside: VecDeque<Step>,
    /// The steps that start before this have gone ahead of an open slice.
    overtaken_ns: Option<i64>,
    pub late: Late,
    /// Room for the start and the index of the calls, and of the other steps, that a release hands over.
    due: [Vec<(i64, usize)>; 2],
    /// How many steps the last release left behind.
    kept: usize,
    pub checkpoints: Checkpoints,
}

impl Order {
    pub fn push(&mut self, step: Step) {
        self.checkpoints.see_arrival(&step);
        if self.late.was_foreseen(&step) {
            return;
        }
        if Some(step.start_ns) < self.overtaken_ns {
            self.late.keep(&step);
            self.aside.insert(self.aside.partition_point(|other| other.start_ns <= step.start_ns), step);
        } else {
            self.held.push(step);
        }
    }

    /// The order for a second reading, if a command was late in this one. `stuck` is as for [`finish`](Self::finish).
    pub fn for_second_reading(&self, stuck: HashMap<TrackId, i64>) -> Option<Self> {
        let mut stuck_from_ns = self.starts_of(stuck);
        stuck_from_ns.retain(|&ns| Some(ns) < self.overtaken_ns);
        if !self.late.has_command && stuck_from_ns.is_empty() {
            return None;
        }
        let mut foreseen = self.late.steps.clone();
        foreseen.sort_by_key(|step| step.start_ns);
        let mut second =
            Self { late: Late::foreseeing(&foreseen), aside: foreseen.into(), ..Self::default() };
        stuck_from_ns.into_iter().for_each(|ns| second.checkpoints.expect(&Event::open(ns)));
        Some(second)
    }

    /// Hands over the steps that a progress mark sets free.
    pub fn advance(&mut self, mark: &Event, mut take: impl FnMut(Turn<'_>)) {
        // Skipping marks until the backlog has doubled keeps the total work linear.
        let has_just_filled = self.kept < MAX_HELD && self.held.len() >= MAX_HELD;
        if self.held.len() < 2 * self.kept && !has_just_filled {
            return;
        }
        self.release(Some(mark.start_ns), |step| take(Turn::Step(step)));
        self.checkpoints.forget_before(mark.start_ns);
        if self.held.len() >= MAX_HELD {
            self.overtake(mark, take);
        }
    }

    /// Lets the oldest steps go ahead of the slices that are open at a mark.
    fn overtake(&mut self, mark: &Event, mut take: impl FnMut(Turn<'_>)) {
        // In a file that is not in order of time, the mark's end stays behind too, and the steps wait.
        let mut starts =
            Vec::from_iter(self.held.iter().map(|step| step.start_ns).filter(|ns| *ns < mark.end_ns));
        let Some(going) = starts.len().checked_sub(STAYING) else { return };
        let before_ns = *starts.select_nth_unstable(going).1;
        self.overtaken_ns = self.overtaken_ns.max(Some(before_ns));

        let mut checkpoints = std::mem::take(&mut self.checkpoints);
        checkpoints.begin_to_overtake(mark.start_ns);
        self.release(Some(before_ns), |step| {
            if checkpoints.is_due_before(step) {
                take(Turn::Checkpoint(step.start_ns));
            }
            take(Turn::Step(step));
        });
        self.checkpoints = checkpoints;
    }

    /// Hands over all that is left, with a checkpoint where a kernel began that never ended. `stuck` has its queue,
    /// and when that was free for it as far as the steps so far show.
    pub fn finish(&mut self, stuck: HashMap<TrackId, i64>, mut take: impl FnMut(Turn<'_>)) {
        let mut open_from_ns = self.starts_of(stuck);
        open_from_ns.sort_unstable_by_key(|&ns| Reverse(ns));
        self.release(None, |step| {
            while open_from_ns.pop_if(|ns| *ns <= step.start_ns).is_some() {
                take(Turn::Checkpoint(step.start_ns));
            }
            take(Turn::Step(step));
        });
    }

    /// When the kernels began that never ended.
    fn starts_of(&self, mut stuck: HashMap<TrackId, i64>) -> Vec<i64> {
        for step in self.held.iter().chain(&self.aside) {
            if let Some(free_ns) = stuck.get_mut(&step.source) {
                *free_ns = step.end_ns.max(*free_ns);
            }
        }
        stuck.into_values().collect()
    }

    fn release(&mut self, before_ns: Option<i64>, take: impl FnMut(&Step)) {
        let is_due = |step: &Step| before_ns.is_none_or(|ns| step.start_ns < ns);
        self.held.extend(self.aside.drain(..self.aside.partition_point(is_due)));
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
