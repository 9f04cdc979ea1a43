//! How long a device was busy, and why it was not.

use clscope_core::{Category, TrackId};

use super::blind_spots::BlindSpots;
use super::causes::{Cause, Causes};
use super::periods::Window;
use super::step::Step;
use crate::report::span::{Span, Worst};
use crate::work::{between, grow, sum};

/// The time that intervals cover, when they come in order of start.
#[derive(Clone, Copy, Debug)]
pub struct Cover {
    pub until_ns: i64,
    pub ns: u64,
    /// The time in merged slices that no work has been found for. Merged slices of other names may fill it.
    room_ns: u64,
}

impl Cover {
    /// Adds a slice, all of which is work unless it is a merged one with `busy_ns`. Returns how much time
    /// it adds, and how much work.
    fn add(&mut self, [start_ns, end_ns]: [i64; 2], busy_ns: Option<u64>, window: Window) -> [u64; 2] {
        let [from_ns, until_ns, to_ns] = [start_ns, self.until_ns, end_ns].map(|ns| window.clip(ns));
        let new_ns = between(from_ns.max(until_ns), to_ns);
        let room_ns = sum([new_ns, self.room_ns.min(between(from_ns, until_ns))]);
        let work_ns = room_ns.min(between(from_ns, to_ns)).min(busy_ns.unwrap_or(u64::MAX));
        self.room_ns = room_ns - work_ns;
        self.until_ns = self.until_ns.max(end_ns);
        grow(&mut self.ns, work_ns);
        [new_ns, work_ns]
    }

    /// Becomes `filled`, which covers more up to its end, and keeps what lies beyond that.
    fn fill_from(&mut self, mut filled: Self, window: Window) {
        filled.add([filled.until_ns, self.until_ns], None, window);
        *self = filled;
    }
}

/// The gaps between a device's commands, by cause.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaps {
    pub ns: Causes,
    longest: [Worst; Cause::ALL.len()],
}

impl Gaps {
    /// The gap in which a cause took the most time.
    pub fn longest(&self, cause: Cause) -> Option<Span> {
        self.longest[cause as usize].span()
    }

    fn add(&mut self, gap: &Causes, span: Span) {
        for &(cause, ..) in Cause::ALL.iter().filter(|entry| gap[entry.0] > 0) {
            grow(&mut self.ns[cause], gap[cause]);
            self.longest[cause as usize].consider(gap[cause], span);
        }
    }

    /// Adds other gaps, each of whose causes becomes what `known` makes of it.
    fn merge(&mut self, other: &Self, known: impl Fn(Cause) -> Cause) {
        for (cause, ..) in Cause::ALL {
            grow(&mut self.ns[known(cause)], other.ns[cause]);
            self.longest[known(cause) as usize].merge(other.longest[cause as usize]);
        }
    }
}

/// A device, from the start of its first command to the end of its last. Markers and barriers do not count.
#[derive(Clone, Debug)]
pub struct Device {
    pub first_ns: i64,
    pub busy: Cover,
    pub kernels: Cover,
    pub transfers: Cover,
    /// Kernels or transfers.
    either: Cover,
    pub gaps: Gaps,
    /// The gaps in which a command may have run that the trace lacks.
    doubtful_gaps: Gaps,
    /// When its latest command began.
    pub latest_start_ns: i64,
}

impl Device {
    pub fn new(first_ns: i64) -> Self {
        let (none, gaps) = (Cover { until_ns: i64::MIN, ns: 0, room_ns: 0 }, Gaps::default());
        Self {
            first_ns,
            busy: Cover { until_ns: first_ns, ..none },
            kernels: none,
            transfers: none,
            either: none,
            gaps,
            doubtful_gaps: gaps,
            latest_start_ns: i64::MIN,
        }
    }

    /// From its first command to its last.
    pub fn span(&self, track: TrackId) -> Span {
        Span { start_ns: self.first_ns, end_ns: self.busy.until_ns, track }
    }

    pub fn add_gap(&mut self, gap: &Causes, span: Span, is_doubtful: bool) {
        if is_doubtful { self.doubtful_gaps.add(gap, span) } else { self.gaps.add(gap, span) }
    }

    pub fn run(&mut self, command: &Step, window: Window) {
        let busy_ns = (command.work.count > 1).then_some(command.work.ns);
        self.book(command.category, [command.start_ns, command.end_ns], busy_ns, window);
    }

    /// Books a kernel that never ended. What kept the device from it before its start is not known.
    pub fn run_to_the_end(&mut self, times @ [start_ns, _]: [i64; 2], window: Window) {
        let gap_ns = between(window.clip(self.busy.until_ns), window.clip(start_ns));
        grow(&mut self.gaps.ns[Cause::NotCaptured], gap_ns);
        self.book(Category::KERNEL, times, None, window);
    }

    fn book(&mut self, category: Category, times: [i64; 2], busy_ns: Option<u64>, window: Window) {
        self.latest_start_ns = self.latest_start_ns.max(times[0]);
        let [new_ns, work_ns] = self.busy.add(times, busy_ns, window);
        let unseen_ns = &mut self.gaps.ns[Cause::NotCaptured];
        *unseen_ns = sum([*unseen_ns, new_ns]).saturating_sub(work_ns);
        match category {
            Category::KERNEL => self.kernels.add(times, busy_ns, window),
            Category::TRANSFER => self.transfers.add(times, busy_ns, window),
            _ => return,
        };
        self.either.add(times, busy_ns, window);
    }

    /// Takes over earlier accounts that have been `filled` with a command of this category. That must not have
    /// ended before the latest one here began.
    pub fn fill_from(&mut self, filled: &Self, category: Category, window: Window) {
        (self.first_ns, self.gaps, self.doubtful_gaps) = (filled.first_ns, filled.gaps, filled.doubtful_gaps);
        self.latest_start_ns = self.latest_start_ns.max(filled.latest_start_ns);
        self.busy.fill_from(filled.busy, window);
        match category {
            Category::KERNEL => self.kernels.fill_from(filled.kernels, window),
            Category::TRANSFER => self.transfers.fill_from(filled.transfers, window),
            _ => return,
        }
        self.either.fill_from(filled.either, window);
    }

    /// The gaps so far, doubtful or not.
    pub fn all_gaps(&self) -> Causes {
        let mut all = self.gaps;
        all.merge(&self.doubtful_gaps, |cause| cause);
        all.ns
    }

    /// Makes unseen time of the gaps that have come since the accounts were `earlier`.
    pub fn unsee_gaps_since(&mut self, earlier: &Self) {
        let unseen_ns = self.all_gaps().total().saturating_sub(earlier.all_gaps().total());
        (self.gaps, self.doubtful_gaps) = (earlier.gaps, earlier.doubtful_gaps);
        grow(&mut self.gaps.ns[Cause::NotCaptured], unseen_ns);
    }

    /// Takes the cause from every gap that the trace cannot vouch for.
    pub fn resolve(&mut self, blind_spots: BlindSpots) {
        let known = |cause, is_unseen| match cause {
            _ if is_unseen => Cause::NotCaptured,
            Cause::HostCode if blind_spots.host => Cause::HostUnknown,
            _ => cause,
        };
        let (plain, doubtful) = (std::mem::take(&mut self.gaps), std::mem::take(&mut self.doubtful_gaps));
        self.gaps.merge(&plain, |cause| known(cause, blind_spots.every_gap));
        self.gaps.merge(&doubtful, |cause| known(cause, blind_spots.doubtful_gaps));
    }

    /// The time in which the device may have been busy or idle.
    pub fn unseen_ns(&self) -> u64 {
        self.gaps.ns[Cause::NotCaptured]
    }

    pub fn idle_ns(&self) -> u64 {
        self.gaps.ns.total() - self.unseen_ns()
    }

    /// The time that is known to be busy or idle.
    pub fn seen_ns(&self) -> u64 {
        sum([self.busy.ns, self.idle_ns()])
    }

    /// The time in which a transfer and a kernel both ran.
    pub fn hidden_transfer_ns(&self) -> u64 {
        self.transfers.ns.saturating_sub(self.either.ns.saturating_sub(self.kernels.ns))
    }
}
