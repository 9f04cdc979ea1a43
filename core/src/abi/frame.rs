//! What crosses the boundary, besides events, fields and tracks. The C header is made from this.

use bytemuck::{Pod, Zeroable};

use crate::Window;

/// The newest version of the ABI. A host loads plugins of this version and of every earlier one.
///
/// A later version may add steps, parts, and members at the end of the frame. It changes nothing
/// else, and a plugin is only given the steps and parts of its own version.
pub const VERSION: u32 = 2;

/// An array in the plugin's memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Span {
    /// Where its first item is; unused if there is none.
    pub address: u64,
    /// How many items it has. Text is UTF-8, counted in bytes, without a closing zero.
    pub count: u64,
}

/// What the host asks for. The steps come in the order of their numbers.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Step(pub u64);

impl Step {
    /// Set `text` to a JSON object with `name`, `about` and, if there are any, the JSON Schema of
    /// the `options`. Its `known_names` says how many of the standard names the host need not send, and
    /// `known_needs` which bits of `Needs` the plugin decides on, if not those of version 1. A trace writer
    /// lists the `extensions` of its files, such as `.csv`, and has the option `output`.
    pub const DESCRIBE: Self = Self(0);
    /// Read the options from `text`, a JSON object. A plugin may set `sinks` and narrow `window`.
    pub const START: Self = Self(1);
    /// Change `needs` from what later plugins need to what this one must be given.
    pub const NEEDS: Self = Self(2);
    /// Drop, change, add or hold back `events`. This step comes once for each batch.
    pub const PROCESS: Self = Self(3);
    /// Set `events`, `fields` and `data` to what was held back.
    pub const FINISH: Self = Self(4);
}

/// Which of the host's inputs a piece of the plugin's memory is for.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part(pub usize);

impl Part {
    /// The frame itself.
    pub const FRAME: Self = Self(0);
    /// The frame's `text`, or the text of its `names`.
    pub const TEXT: Self = Self(1);
    /// The frame's `names`.
    pub const NAMES: Self = Self(2);
    /// The frame's `tracks`.
    pub const TRACKS: Self = Self(3);
    /// The frame's `events`.
    pub const EVENTS: Self = Self(4);
    /// The frame's `fields`.
    pub const FIELDS: Self = Self(5);
    /// The frame's `data`.
    pub const DATA: Self = Self(6);
}

/// Where an outlet leads.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct OutletKind(pub u64);

impl OutletKind {
    /// A file that appears only when the whole run has succeeded.
    pub const FILE: Self = Self(0);
    /// A file or pipe that others read while it is being written.
    pub const LIVE: Self = Self(1);
    /// The user's screen.
    pub const CONSOLE: Self = Self(2);
    /// A folder, which takes the frame's `saved_files` and no `bytes`. From version 2.
    pub const FOLDER: Self = Self(3);
    /// The user's screen, for lines that should be seen while the program runs. From version 2.
    pub const LIVE_CONSOLE: Self = Self(4);
}

/// A sink that the host writes to on the plugin's behalf.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Outlet {
    /// Where it leads.
    pub kind: OutletKind,
    /// Text: the file or folder. The user must have named it in an option whose key ends in `output` or
    /// `folder`, unless it lies in the current folder and its name starts with `clscope-`.
    pub file: Span,
    /// Bytes: what to append after this step.
    pub bytes: Span,
}

/// A whole file, for the host to save in a folder.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct SavedFile {
    /// The index of its folder among the `sinks`.
    pub sink: u64,
    /// Text: its name, without a slash.
    pub name: Span,
    /// Bytes: its content.
    pub bytes: Span,
}

/// The part of a run to capture: where both ranges hold. Each leaves out its end.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct CaptureWindow {
    /// The start, in nanoseconds since a process started.
    pub start_ns: u64,
    /// The end, likewise.
    pub end_ns: u64,
    /// The first enqueue, counted from 0.
    pub start_enqueue: u64,
    /// The enqueue after the last.
    pub end_enqueue: u64,
}

impl From<Window> for CaptureWindow {
    fn from(Window { time_ns, enqueues }: Window) -> Self {
        Self {
            start_ns: time_ns.start,
            end_ns: time_ns.end,
            start_enqueue: enqueues.start,
            end_enqueue: enqueues.end,
        }
    }
}

impl From<CaptureWindow> for Window {
    fn from(window: CaptureWindow) -> Self {
        Self { time_ns: window.start_ns..window.end_ns, enqueues: window.start_enqueue..window.end_enqueue }
    }
}

/// One step's input and answer. A frame that is left as it came passes its events on.
///
/// The plugin may change items in place, lower a count, or point a span at other memory of its own,
/// which must stay valid until the host's next call.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Frame {
    /// In: what to do.
    pub step: Step,
    /// In and out: bits of `Needs`. Keep those that you do not know.
    pub needs: u64,
    /// In and out, text: JSON, as the step says.
    pub text: Span,
    /// In and out, `Event`s.
    pub events: Span,
    /// In and out, `Field`s. Each event owns a range of them.
    pub fields: Span,
    /// In and out, 64-bit words: the texts and lists of the fields.
    pub data: Span,
    /// Out: how many of the first fields are as they came, and need not be read back. It may stay 0.
    pub same_fields: u64,
    /// Out: the same for words of data.
    pub same_data: u64,
    /// In, `Span`s of text: the names that are new since the last step. Ids count on from 1.
    pub names: Span,
    /// In, `Track`s: the tracks that are new since the last step. Ids count on from 1.
    pub tracks: Span,
    /// Out, `Span`s of text: names that take the next ids. None may equal a name that has an id.
    pub added_names: Span,
    /// Out, `Track`s: tracks that take the next ids.
    pub added_tracks: Span,
    /// Out, `Outlet`s: those opened at the start, in the same order, or none if nothing is written.
    pub sinks: Span,
    /// Out, text: why the step failed. That ends the run.
    pub error: Span,
    /// Out, text: the key of the option that `error` is about, if any.
    pub option: Span,
    /// Out, `SavedFile`s. This member and those below exist from version 2.
    pub saved_files: Span,
    /// In, at the start: 1 if a program is about to be captured, and 0 if a trace is being read.
    pub capturing: u64,
    /// In and out, at the start: what to capture. It comes as the whole run.
    pub window: CaptureWindow,
}
