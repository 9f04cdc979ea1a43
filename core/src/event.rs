//! The event: a fixed-size value without pointers, which is also the plugin ABI.

use bytemuck::{Pod, Zeroable};

use crate::{Meaning, Name, TrackId};

/// One thing that happened, or one fact about the trace. Its [`Kind`] says which members apply.
///
/// Times are nanoseconds from the trace's origin (see [`Kind::ORIGIN`]). Further details are
/// [`Fields`](crate::Fields) in the event's batch, so an event moves to another batch only through
/// [`Batch::copy_from`](crate::Batch::copy_from).
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Event {
    /// When it began.
    pub start_ns: i64,
    /// When it ended; equal to `start_ns` for an event without duration.
    pub end_ns: i64,
    /// Shared by a command and the call that enqueued it, and otherwise unique. 0 is no id.
    pub id: u64,
    /// The kernel's name for a kernel, the API function's name for other calls and commands.
    pub name: Name,
    /// Where it is drawn. Layout plugins change this.
    pub track: TrackId,
    /// The thread or queue that it happened on, whatever its track is now.
    pub source: TrackId,
    /// The OpenCL error of a failed call or command, or 0.
    pub error: i32,
    /// What sort of event this is.
    pub kind: Kind,
    /// What sort of work a slice stands for.
    pub category: Category,
    /// Remarks on a slice.
    pub flags: Flags,
    /// Where its range of the batch's fields starts.
    pub(crate) first_field: u32,
    pub(crate) field_count: u32,
    /// What the function behind a call or a detail does.
    pub meaning: Meaning,
    pub(crate) reserved: u16,
}

const _: () = assert!(size_of::<Event>() == 56);

impl Event {
    /// A slice may get a [`Kind::OPEN`] notice if it comes after this many events that began within it.
    pub const LONG: u64 = 1024;
    /// Beyond this many slices, readers give that notice wherever they know the start.
    pub const LONGEST_UNANNOUNCED: u64 = 3 * Self::LONG;

    /// An event without duration, track or fields.
    pub fn new(kind: Kind, name: Name, at_ns: i64) -> Self {
        Self { kind, name, start_ns: at_ns, end_ns: at_ns, ..Self::default() }
    }

    /// A slice that happened on `track`.
    pub fn slice(category: Category, name: Name, track: TrackId, start_ns: i64, end_ns: i64) -> Self {
        Self { category, track, source: track, end_ns, ..Self::new(Kind::SLICE, name, start_ns) }
    }

    /// A [`Kind::PROGRESS`] mark: no later slice starts before `start_ns` or ends before `end_ns`.
    pub fn progress(start_ns: i64, end_ns: i64) -> Self {
        Self { end_ns, ..Self::new(Kind::PROGRESS, Name::EMPTY, start_ns) }
    }

    /// A [`Kind::OPEN`] notice of a slice that began at `start_ns`, and whose end is unknown.
    pub fn open(start_ns: i64) -> Self {
        Self::new(Kind::OPEN, Name::EMPTY, start_ns)
    }

    /// The length on the timeline.
    pub fn duration_ns(&self) -> i64 {
        self.end_ns.saturating_sub(self.start_ns)
    }

    /// Whether this is a slice of any category.
    pub fn is_slice(&self) -> bool {
        self.kind == Kind::SLICE
    }

    /// Whether this is a call on the host.
    pub fn is_call(&self) -> bool {
        self.is_slice() && self.category == Category::CALL
    }

    /// Whether this is a command on a device.
    pub fn is_command(&self) -> bool {
        self.is_slice() && Category::COMMANDS.contains(&self.category)
    }
}

/// What sort of event this is. The set may grow: pass on what you do not know.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Kind(pub u8);

impl Kind {
    /// A span of time on a track.
    pub const SLICE: Self = Self(0);
    /// A moment on a track.
    pub const INSTANT: Self = Self(1);
    /// A sample of the counter `name` on `track`, with the field [`VALUE`](crate::key::VALUE).
    pub const COUNTER: Self = Self(2);
    /// A promise that no later slice starts before `start_ns` or ends before `end_ns`.
    ///
    /// A plugin that holds slices back, or adds earlier ones, lowers or drops these marks. A driver
    /// that reports a command very late can break the promise, so do not rely on it for safety.
    pub const PROGRESS: Self = Self(3);
    /// The first event of a trace. Its fields, such as [`UNIX_NS`](crate::key::UNIX_NS), say when
    /// and where time 0 was.
    pub const ORIGIN: Self = Self(4);
    /// How the clock of the device `track` was aligned: [`METHOD`](crate::key::METHOD) and
    /// [`ERROR_NS`](crate::key::ERROR_NS).
    pub const CLOCK: Self = Self(5);
    /// Adds [`COUNT`](crate::key::COUNT) to the total called `name`, such as
    /// [`LOST`](crate::key::LOST).
    pub const TALLY: Self = Self(6);
    /// A [`MESSAGE`](crate::key::MESSAGE) that the user should see.
    pub const NOTE: Self = Self(7);
    /// A step of another tool's flow arrow, which binds to the slice at its time and track.
    pub const FLOW: Self = Self(8);
    /// An event of another tool that clscope only carries, in its fields.
    pub const FOREIGN: Self = Self(9);
    /// What the function `name` did to an object or a program, in hidden fields. Traces do not show it,
    /// and it comes also while the capture is paused.
    pub const DETAIL: Self = Self(10);
    /// Defines the call stack [`STACK_ID`](crate::key::STACK_ID), before any event has it. Its frames follow,
    /// innermost first, each from a [`FRAME_FUNCTION`](crate::key::FRAME_FUNCTION) on.
    pub const STACK: Self = Self(11);
    /// The thread `source` was seen in the stack [`STACK_ID`](crate::key::STACK_ID). That stands for what it did
    /// from `start_ns` to `end_ns`. A thread's samples do not overlap, and may fall inside its calls.
    pub const SAMPLE: Self = Self(12);
    /// Asks the writers to write all that they hold, since the source is about to give it up. Each one whose output
    /// can then be read adds 1 to `id`. A plugin that holds events back until the end drops this.
    pub const FLUSH: Self = Self(13);
    /// A notice that a slice began at `start_ns`, and comes only after many that began later. With it, a plugin can
    /// stop waiting for that slice, and still tell what lay inside. `end_ns` is its end, or its start if that is unknown.
    pub const OPEN: Self = Self(14);
}

/// What sort of work a slice stands for. The set may grow.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
pub struct Category(pub u8);

impl Category {
    /// Not known to be any of the others.
    pub const UNKNOWN: Self = Self(0);
    /// A call on the host.
    pub const CALL: Self = Self(1);
    /// A kernel, or the replay of a command buffer.
    pub const KERNEL: Self = Self(2);
    /// A read, write, copy, fill or migration.
    pub const TRANSFER: Self = Self(3);
    /// A map or unmap.
    pub const MAP: Self = Self(4);
    /// A marker, barrier or semaphore operation.
    pub const SYNC: Self = Self(5);
    /// Any other device command.
    pub const OTHER: Self = Self(6);
    /// A range that the program marked itself.
    pub const RANGE: Self = Self(7);

    /// The categories of device commands.
    pub const COMMANDS: &[Self] = &[Self::KERNEL, Self::TRANSFER, Self::MAP, Self::SYNC, Self::OTHER];

    const LABELS: [&str; 8] = ["", "call", "kernel", "transfer", "map", "sync", "other", "range"];

    /// The word that traces and options use; empty for an unknown category.
    pub fn label(self) -> &'static str {
        Self::LABELS.get(usize::from(self.0)).unwrap_or(&"")
    }

    /// The inverse of [`label`](Self::label); any other word gives [`UNKNOWN`](Self::UNKNOWN).
    pub fn from_label(label: &str) -> Self {
        Self(Self::LABELS.iter().position(|known| *known == label).unwrap_or(0) as u8)
    }
}

/// Remarks on a slice.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Flags(u16);

bitflags::bitflags! {
    impl Flags: u16 {
        /// The driver's timestamps were unusable, so the times were inferred.
        const ESTIMATED = 1;
        /// Its end was never seen. It is drawn up to the end of its process and left out of totals.
        const UNFINISHED = 1 << 1;
        /// An arrow leaves this slice, for the one that has the same id. A filter may have dropped that.
        const FLOW_OUT = 1 << 2;
        /// An arrow arrives here, from the slice that has the same id.
        const FLOW_IN = 1 << 3;
        /// It shows a command waiting to run, not running, and is left out of totals.
        const WAITING = 1 << 4;
        /// It stands for [`COUNT`](crate::key::COUNT) calls or commands that were counted but not timed, and is
        /// `ESTIMATED` too. Commands ran somewhere within it, and calls before it, for about
        /// [`BUSY_NS`](crate::key::BUSY_NS) together.
        const UNTIMED = 1 << 5;
        // Bits that a later clscope defines survive `!` in a plugin that is built today.
        const _ = !0;
    }
}
