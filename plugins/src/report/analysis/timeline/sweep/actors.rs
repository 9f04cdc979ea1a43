//! What the sweep remembers of threads, processes, enqueues and commands.

use std::collections::VecDeque;
use std::rc::Rc;

use clscope_core::{Category, Meaning, Name, TrackId};
use foldhash::HashMap;

use crate::report::analysis::timeline::causes::{Cause, Causes};
use crate::report::analysis::timeline::history::History;
use crate::report::analysis::timeline::ledger::Ledger;
use crate::report::analysis::timeline::part::{Part, Stretch};
use crate::report::analysis::timeline::path::Path;
use crate::report::analysis::timeline::step::Step;
use crate::report::span::Spent;
use crate::work::between;

/// A heartbeat waits for commands for less than its life divided by this.
const NEXT_TO_NOTHING: u64 = 100;
/// How many pauses a process remembers. Sampling makes hundreds in a second.
const PAUSES: usize = 65_536;

/// The real work that something had to wait for, and when that ended.
#[derive(Clone, Copy)]
pub struct Blocker {
    pub until_ns: i64,
    pub cause: Cause,
}

/// A command that has started, or a user event that is set: something to wait for.
pub struct Outcome {
    /// Up to its end.
    pub path: Path,
    /// A marker passes on the blocker of what it waited for.
    pub blocker: Blocker,
    /// A user event counts as a marker.
    pub category: Category,
    pub device: TrackId,
    /// Until when earlier work held it back, if any did.
    pub held_until_ns: Option<i64>,
    pub start_ns: i64,
    /// What a transfer moved.
    pub bytes: Option<u64>,
}

impl Outcome {
    pub fn end_ns(&self) -> i64 {
        self.path.end_ns
    }
}

/// A call that put a command in a queue.
#[derive(Clone)]
pub struct Enqueue {
    /// Its thread's path and ledger when it began.
    pub path: Path,
    pub spent: Causes,
    pub thread: TrackId,
    pub process: TrackId,
    pub name: Name,
    pub meaning: Meaning,
    pub start_ns: i64,
    /// The time before this went to the timing of its command.
    pub own_start_ns: i64,
    pub end_ns: i64,
    pub blocking: bool,
    /// The id of the work that its process enqueued before it.
    pub previous_id: Option<u64>,
}

/// Of the commands that have started somewhere, the two that end last.
#[derive(Default)]
pub struct Latest {
    pub last: Option<Rc<Outcome>>,
    runner_up: Option<Rc<Outcome>>,
}

impl Latest {
    /// The last of them that had ended at `ns`.
    pub fn ended_by(&self, ns: i64) -> Option<&Rc<Outcome>> {
        self.iter().filter(|it| it.end_ns() <= ns).max_by_key(|it| it.end_ns())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Rc<Outcome>> {
        self.last.iter().chain(&self.runner_up)
    }

    pub fn push(&mut self, outcome: &Rc<Outcome>) {
        let outlasts =
            |other: &Option<Rc<Outcome>>| other.as_ref().is_none_or(|it| it.end_ns() <= outcome.end_ns());
        if outlasts(&self.last) {
            self.runner_up = self.last.replace(outcome.clone());
        } else if outlasts(&self.runner_up) {
            self.runner_up = Some(outcome.clone());
        }
    }
}

/// A path that may be the critical one.
pub struct Candidate<'a> {
    pub path: &'a Path,
    pub process: TrackId,
    pub track: TrackId,
    pub last_call: Name,
}

pub struct DeviceState {
    pub accounts: History,
    pub commands: Latest,
}

pub struct Thread {
    /// Up to the end of its last call, or to the start of the one that it is in.
    pub path: Path,
    pub ledger: Ledger,
    pub process: TrackId,
    pub first_ns: i64,
    pub last_call: Name,
    pub in_call: bool,
    /// Whether it has built, allocated, enqueued or waited for any work. One that only asks holds up nothing.
    pub does_work: bool,
    /// The id of the work that it enqueued last; 0 if that has none.
    pub last_enqueued: Option<u64>,
    pub polling: Option<Polling>,
    /// The device time on the path that it began with, and its longest time without a call.
    pub inherited_device_ns: u64,
    pub longest_silence_ns: u64,
}

impl Thread {
    /// The thread of this first call. It continues from `path` and `ledger`.
    pub fn new(first_call: &Step, path: Path, ledger: Ledger) -> Self {
        Self {
            inherited_device_ns: path.device_ns,
            longest_silence_ns: 0,
            path,
            ledger,
            process: first_call.process,
            first_ns: first_call.start_ns,
            last_call: Name::EMPTY,
            in_call: false,
            does_work: false,
            last_enqueued: None,
            polling: None,
        }
    }

    /// Whether it came back again and again, each time for next to nothing, as a watchdog does.
    pub fn is_heartbeat(&self) -> bool {
        let life_ns = between(self.first_ns, self.path.end_ns);
        let own_device_ns = self.path.device_ns.saturating_sub(self.inherited_device_ns);
        own_device_ns < life_ns / NEXT_TO_NOTHING && self.longest_silence_ns <= life_ns / 2
    }
}

/// A run of calls that ask for an event's status.
pub struct Polling {
    pub function: Name,
    /// When the latest of them began.
    pub last_ns: i64,
    /// The thread's path before those that saw nothing end, and how many those are.
    pub path_before: Path,
    pub count: u64,
}

#[derive(Default)]
pub struct Process {
    /// The process whose calls its commands come from. Kineto and rocprof draw a device as a process.
    pub host: Option<TrackId>,
    /// The devices that it uses, and until when each is known to be busy.
    pub devices: Vec<TrackId>,
    pub idle_from: Vec<i64>,
    pub commands: Latest,
    /// Its queues by number.
    pub queues: HashMap<u64, TrackId>,
    pub first_thread: Option<TrackId>,
    /// The two working threads that most recently returned from a call.
    pub last_returned: Option<TrackId>,
    pub previously_returned: Option<TrackId>,
    /// The id of the work that it enqueued last; 0 if that has none.
    pub last_enqueued: Option<u64>,
    /// In order, and without overlaps.
    pauses: VecDeque<Pause>,
}

/// A stretch in which a process was not captured, or its commands were not timed.
#[derive(Clone, Copy)]
pub struct Pause {
    pub start_ns: i64,
    pub end_ns: i64,
    /// What a path that crosses it spends that time on.
    pub part: Part,
}

impl Process {
    pub fn add_pause(&mut self, mut pause: Pause) {
        if let Some(last) = self.pauses.back() {
            pause.start_ns = pause.start_ns.max(last.end_ns);
        }
        if pause.end_ns > pause.start_ns {
            self.pauses.push_back(pause);
        }
        if self.pauses.len() > PAUSES {
            self.pauses.pop_front();
        }
    }

    /// The pauses between two times, cut to them.
    pub fn pauses_within(&self, from_ns: i64, to_ns: i64) -> impl Iterator<Item = Pause> {
        let first = self.pauses.partition_point(|pause| pause.end_ns <= from_ns);
        let within = self.pauses.range(first..).take_while(move |pause| pause.start_ns < to_ns);
        within.map(move |&pause| Pause {
            start_ns: pause.start_ns.max(from_ns),
            end_ns: pause.end_ns.min(to_ns),
            ..pause
        })
    }

    /// Extends a path with `stretch`, except where nothing was captured or timed.
    pub fn bridge(&self, path: &mut Path, stretch: Stretch, until_ns: i64) {
        if self.pauses.is_empty() {
            return path.extend(stretch, until_ns);
        }
        for pause in self.pauses_within(path.end_ns, until_ns) {
            path.extend(stretch, pause.start_ns);
            path.extend(pause.part.on(stretch.track), pause.end_ns);
        }
        path.extend(stretch, until_ns);
    }

    /// The index of a device among `devices`. A new one has been idle since `first_ns`.
    pub fn index_of(&mut self, device: TrackId, first_ns: i64) -> usize {
        self.devices.iter().position(|&known| known == device).unwrap_or_else(|| {
            self.devices.push(device);
            self.idle_from.push(first_ns);
            self.devices.len() - 1
        })
    }
}

/// The time of one function's blocking calls.
#[derive(Clone, Copy, Default)]
pub struct Blocked {
    pub calls: Spent,
    /// Until earlier work was done.
    pub waiting_ns: u64,
    /// While the calls' own commands ran.
    pub moving_ns: u64,
}
