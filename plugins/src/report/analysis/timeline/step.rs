//! Slices reduced to what the sweep needs.

use clscope_core::{
    Category, Context, Event, Fields, Flags, Meaning, Name, Role, StackId, TrackId, Value, key,
};

use super::part::Part;
use crate::frames::NO_STACK;
use crate::report::analysis::labels::{device_of, process_of};
use crate::report::span::{Span, Spent};
use crate::work::Work;

const PROFILING_INFO_NOT_AVAILABLE: i32 = -7;

/// A finished call, command or range.
#[derive(Clone, Debug)]
pub struct Step {
    /// A marker or barrier starts when it ends: drivers disagree on its start.
    pub start_ns: i64,
    pub end_ns: i64,
    pub id: u64,
    pub work: Work,
    pub name: Name,
    pub category: Category,
    /// A query about a program keeps its role only if the driver compiled in it. One for the times of a command
    /// that has not ended is a poll.
    pub meaning: Meaning,
    pub failed: bool,
    pub estimated: bool,
    /// Whether it stands for commands that were only counted, and ran somewhere within it.
    pub untimed: bool,
    pub blocking: bool,
    /// Its thread or queue.
    pub source: TrackId,
    pub device: TrackId,
    pub process: TrackId,
    /// A command's index among the totals, if it counts in them.
    pub row: Option<u32>,
    /// The one number that matters for its kind; see the methods that read it.
    detail: Option<u64>,
    pub stack: StackId,
    pub tracer_ns: u32,
    /// The part of an enqueue call that the timing of its command took.
    timing_ns: u32,
    pub queued_ns: Option<i64>,
    pub submit_ns: Option<i64>,
    pub waits_for: Box<[u64]>,
}

impl Step {
    /// The step of a slice that did this `work`, if it is a call, a command or a range.
    pub fn new(slice: &Event, work: Work, fields: &Fields, cx: &Context) -> Option<Self> {
        let is_command = slice.is_command();
        if !(is_command || slice.is_call() || slice.category == Category::RANGE) {
            return None;
        }
        let end_ns = slice.end_ns.max(slice.start_ns);
        let is_plain_query = slice.meaning.role == Role::INSPECT && !work.is_compiling(Role::INSPECT);
        let meaning = match slice.meaning {
            _ if !slice.is_call() || is_plain_query => Meaning::default(),
            _ if slice.error == PROFILING_INFO_NOT_AVAILABLE => Meaning::of(Role::POLL),
            meaning => meaning,
        };
        let mut step = Self {
            start_ns: if slice.category == Category::SYNC { end_ns } else { slice.start_ns },
            end_ns,
            id: slice.id,
            work,
            name: slice.name,
            category: slice.category,
            meaning,
            failed: slice.error != 0,
            estimated: slice.flags.contains(Flags::ESTIMATED),
            untimed: slice.flags.contains(Flags::UNTIMED),
            blocking: false,
            source: slice.source,
            device: if is_command { device_of(slice, cx) } else { TrackId::ROOT },
            process: process_of(slice.source, cx),
            row: None,
            detail: None,
            stack: NO_STACK,
            tracer_ns: 0,
            timing_ns: 0,
            queued_ns: None,
            submit_ns: None,
            waits_for: Box::default(),
        };
        let detail_key = step.detail_key();
        for (_, key, value) in fields.iter(slice) {
            match key {
                key::QUEUED_NS => step.queued_ns = value.as_i64(),
                key::SUBMIT_NS => step.submit_ns = value.as_i64(),
                key::WAITS_FOR => step.waits_for = value.as_list().unwrap_or_default().into(),
                key::STACK_ID => step.stack = value.as_u64().map_or(NO_STACK, StackId),
                key::BLOCKING => step.blocking = value == Value::Bool(true),
                key::TRACER_NS => step.tracer_ns = value.as_u64().unwrap_or(0).try_into().unwrap_or(u32::MAX),
                key::TIMING_NS => step.timing_ns = value.as_u64().unwrap_or(0).try_into().unwrap_or(u32::MAX),
                _ if key == detail_key => step.detail = value.as_u64(),
                _ => {}
            }
        }
        Some(step)
    }

    fn detail_key(&self) -> Name {
        match (self.category, self.meaning.role) {
            (Category::KERNEL, _) | (_, Role::BUILD) => key::PROGRAM,
            (_, Role::WAIT | Role::ENQUEUE) => key::QUEUE,
            (_, Role::SIGNAL) => key::USER_EVENT,
            _ => key::BYTES,
        }
    }

    fn detail(&self, key: Name) -> Option<u64> {
        self.detail.filter(|_| self.detail_key() == key)
    }

    /// The hash of a kernel's or a build's program.
    pub fn program(&self) -> Option<u64> {
        self.detail(key::PROGRAM)
    }

    /// The number of the queue that a wait is for, or of an enqueue whose command was not captured.
    pub fn queue(&self) -> Option<u64> {
        self.detail(key::QUEUE)
    }

    /// The id of the user event that a call completes.
    pub fn user_event(&self) -> Option<u64> {
        self.detail(key::USER_EVENT)
    }

    /// What a command moves, or a call allocates.
    pub fn bytes(&self) -> Option<u64> {
        self.detail(key::BYTES)
    }

    /// When a call's own time begins, if the cost of timing is taken to come first.
    pub fn own_start_ns(&self) -> i64 {
        self.start_ns.saturating_add(self.timing_ns.into()).min(self.end_ns)
    }

    pub fn role(&self) -> Role {
        self.meaning.role
    }

    /// Whether it is a merged slice whose parts fill under half of it, so that it says little of where the time went.
    pub fn is_patchy(&self) -> bool {
        self.work.count > 1 && self.work.ns < self.end_ns.abs_diff(self.start_ns) / 2
    }

    /// What its own time counts as on a path. Of a range's, or a patchy command's, nothing is known.
    pub fn own_part(&self) -> Part {
        match self.category {
            Category::CALL => Part::Call(self.name, self.meaning),
            category if category == Category::RANGE || self.is_patchy() => Part::NotCaptured,
            category => Part::Command { category, name: self.name, program: self.program() },
        }
    }

    pub fn is_command(&self) -> bool {
        !matches!(self.category, Category::CALL | Category::RANGE)
    }

    /// Whether this is a range in which nothing was captured.
    pub fn is_pause(&self) -> bool {
        self.category == Category::RANGE && self.name == key::NOT_CAPTURED
    }

    /// Whether this call put a command in a queue that keeps its device busy, as a marker does not.
    pub fn enqueues_work(&self) -> bool {
        matches!(self.role(), Role::LAUNCH | Role::ENQUEUE) && !self.failed
    }

    pub fn spent(&self) -> Spent {
        Spent::new(self.work, self.span())
    }

    pub fn span(&self) -> Span {
        Span { start_ns: self.start_ns, end_ns: self.end_ns, track: self.source }
    }
}
