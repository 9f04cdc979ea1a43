//! The state of the sweep, and how it stays small.

use std::rc::Rc;

use clscope_core::{Name, TrackId};
use foldhash::{HashMap, HashSet};

use super::actors::{Blocked, DeviceState, Enqueue, Latest, Process, Thread};
use super::open_calls::OpenCalls;
use super::outcomes::Outcomes;
use crate::recent::Recent;
use crate::report::analysis::timeline::part::Stretch;
use crate::report::analysis::timeline::path::Path;
use crate::report::analysis::timeline::periods::{Periods, Window};

/// The least number of steps between two rounds of tidying up.
const TIDY_AFTER: usize = 16_384;
/// How many threads and how many queues are remembered. A service may make one of each for every request.
const REMEMBERED: usize = 2048;

/// The state of a run at the start of the latest step.
#[derive(Default)]
pub struct Sweep {
    /// Whether paths keep every link, and so grow with the trace.
    keeps_links: bool,
    pub(super) periods: Periods,
    pub(super) devices: HashMap<TrackId, DeviceState>,
    pub(super) processes: HashMap<TrackId, Process>,
    pub(super) threads: HashMap<TrackId, Thread>,
    pub(super) queues: HashMap<TrackId, Latest>,
    pub(super) calls: OpenCalls,
    /// The process of the call that began last.
    pub(super) last_caller: Option<TrackId>,
    /// The enqueues whose commands have not started, by id.
    pub(super) pending: Recent<Rc<Enqueue>, 65_536>,
    /// The enqueues that have started a command. The launch of a graph starts several.
    pub(super) started: Recent<Rc<Enqueue>, 64>,
    pub(super) outcomes: Outcomes,
    /// The name and program of each kernel that has run.
    pub(super) kernels: HashSet<(Name, Option<u64>)>,
    /// Whether any transfer or mapping has run.
    pub(super) has_transfers: bool,
    /// Whether the processes are ranks of a job, which run side by side.
    pub has_ranks: bool,
    pub(super) blocked: HashMap<Name, Blocked>,
    /// The start of the first step, and the latest end of a call or a command.
    pub(super) first_ns: Option<i64>,
    pub(super) last_ns: i64,
    /// The start of a long slice that began before `first_ns` but came late, and what the time between counts as.
    pub(super) lead: Option<(i64, Stretch)>,
    pub(super) checkpoint_ns: Option<i64>,
    until_tidy: usize,
    tidy_rounds: u32,
}

impl Sweep {
    /// A sweep that accounts for the time in `window`.
    pub fn new(window: Window, keeps_links: bool) -> Self {
        Self { periods: Periods::new(window), keeps_links, ..Self::default() }
    }

    pub(super) fn origin(&self) -> Path {
        Path::starting_at(self.first_ns.unwrap_or(0))
    }

    /// Whether the work with this id was enqueued, and no command of it has been seen.
    pub(super) fn is_unseen(&self, id: Option<u64>) -> bool {
        id.is_some_and(|id| id == 0 || self.pending.get(id).is_some())
    }

    /// Every so often, forgets what has long been silent and folds the paths.
    pub(super) fn tidy(&mut self) {
        if self.until_tidy == 0 {
            self.forget_silent();
            self.until_tidy = if self.keeps_links { TIDY_AFTER } else { self.fold_paths().max(TIDY_AFTER) };
        }
        self.until_tidy -= 1;
    }

    fn forget_silent(&mut self) {
        let heard_ns = |thread: &Thread| if thread.in_call { i64::MAX } else { thread.path.end_ns };
        keep_latest(&mut self.threads, heard_ns);
        if keep_latest(&mut self.queues, |queue| queue.last.as_ref().map_or(i64::MIN, |it| it.end_ns())) {
            for process in self.processes.values_mut() {
                process.queues.retain(|_, queue| self.queues.contains_key(queue));
            }
        }
    }

    /// Returns how many links are left.
    fn fold_paths(&mut self) -> usize {
        self.tidy_rounds += 1;
        let commands = self.queues.values().filter_map(|queue| Some(&queue.last.as_ref()?.path));
        let paths = self.threads.values().map(|thread| &thread.path).chain(commands);
        paths.map(|path| 1 + path.fold(self.tidy_rounds, &self.periods)).sum()
    }
}

/// Keeps the entries that were heard of last, once there are twice too many. Returns whether there were.
fn keep_latest<T>(entries: &mut HashMap<TrackId, T>, heard_ns: impl Fn(&T) -> i64) -> bool {
    let is_full = entries.len() > 2 * REMEMBERED;
    if is_full {
        let mut times = Vec::from_iter(entries.values().map(&heard_ns));
        let oldest_ns = *times.select_nth_unstable(entries.len() - REMEMBERED).1;
        entries.retain(|_, entry| heard_ns(entry) >= oldest_ns);
    }
    is_full
}
