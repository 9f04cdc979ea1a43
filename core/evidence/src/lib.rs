//! What `clscope sanitize` asks of the interceptor, and what the interceptor tells its checks.
//!
//! Each piece of [`Evidence`] travels as JSON in the `evidence` field of a detail, and is recorded as soon as it
//! is known. It says what was seen. Whether that is a fault is for a plugin to judge.

#[cfg(unix)]
pub mod rehearsal;
mod settings;

use std::ops::Range;

use serde::{Deserialize, Serialize};
pub use settings::Settings;

/// Defines [`Fault`] from one list, so that no sort can be missing from `ALL` or lack its label.
macro_rules! faults {
    ($($(#[$doc:meta])* $name:ident = $label:literal;)*) => {
        /// The sorts of fault. Among those of one launch, an earlier sort may cause a later one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Fault {
            $($(#[$doc])* #[serde(rename = $label)] $name,)*
        }

        impl Fault {
            /// Every sort.
            pub const ALL: [Self; [$($label),*].len()] = [$(Self::$name),*];

            /// The word that users read and type.
            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$name => $label,)*
                }
            }
        }
    };
}

faults! {
    /// Nothing orders two uses of the same bytes.
    Race = "race";
    /// A kernel writes outside a buffer.
    Overflow = "overflow";
    /// Memory is used before anything has written it.
    Uninitialised = "uninitialised";
    /// A kernel makes a NaN or an infinity.
    Nan = "nan";
    /// Another device gives another result.
    Mismatch = "mismatch";
}

impl Fault {
    /// The inverse of [`label`](Self::label), in any case and in either spelling.
    pub fn parse(word: &str) -> Result<Self, String> {
        let spelled = word.trim().to_lowercase().replace("ized", "ised");
        let found = Self::ALL.into_iter().find(|fault| fault.label() == spelled);
        found.ok_or_else(|| format!("`{word}` is none of {}", Self::ALL.map(Self::label).join(", ")))
    }
}

/// A command, or a call that frees memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    /// The name of its kernel, or else of its function.
    pub name: String,
    /// Which launch of that kernel it is, counted from 1.
    pub launch: Option<u64>,
    /// Its queue, counted from 1 in the order of creation; none for a call that acts at once.
    pub queue: Option<u64>,
    /// The number that an earlier [`Evidence::Stack`] has.
    pub stack: Option<u64>,
}

/// A kernel's argument that points to memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Argument {
    /// Its position, counted from 0.
    pub index: u32,
    /// Its name; empty if the driver does not tell.
    pub name: String,
    /// How many elements lie between the pointer and the end of its memory.
    pub elements: u64,
    /// Whether the size of its type is unknown, so that elements stand for bytes.
    pub counts_bytes: bool,
}

/// Where a command met some memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The command.
    pub command: Command,
    /// For a launch, the argument.
    pub argument: Option<Argument>,
    /// For a launch, the element of that argument, if one is known. It may lie outside.
    pub element: Option<i64>,
}

/// A buffer, an image, a shared allocation, or the host's own memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// Tells it from all others of its process; 0 for the host's own memory.
    pub serial: u64,
    /// What to call it.
    pub noun: String,
    /// Its size in bytes.
    pub size: u64,
    /// The stack that made it, as in [`Command::stack`].
    pub stack: Option<u64>,
}

/// What a command does with some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// It reads them.
    Reads,
    /// It writes them.
    Writes,
    /// It has mapped them, and they are not yet unmapped.
    Maps,
    /// It frees them.
    Frees,
    /// It was given them and left them unchanged. No experiment could tell whether it reads them.
    MayRead,
}

/// The floating-point values that a launch was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Inputs {
    /// All that it comes from are finite.
    Finite,
    /// Those that are known to be floats are finite, but some memory has no telling type.
    Untyped,
    /// One is infinite, and none is a NaN.
    Infinite,
    /// One is a NaN.
    Nan,
}

/// One thing that the interceptor has seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each variant's description covers its members")]
pub enum Evidence {
    /// The detail's own call stack has this number from now on.
    Stack(u64),
    /// The launch is about to run.
    Began(Command),
    /// This launch of the kernel `name` is over, or is left to run unchecked.
    Ended { name: String, launch: u64 },
    /// A launch has been checked.
    CheckedLaunch,
    /// A command that is no launch has been checked.
    CheckedCommand,
    /// Something about the command `name` could not be checked: for one sort of fault, or for all.
    Skipped { name: String, fault: Option<Fault>, reason: String },
    /// Two commands touch these `bytes` of `memory`, and nothing orders them. `first` was enqueued first.
    Unordered { first: (Place, Action), second: (Place, Action), memory: Memory, bytes: Range<u64> },
    /// The host memory of a transfer changed, or is gone, before the program knew that the transfer was over.
    HostChanged { command: Command, size: u64, is_gone: bool },
    /// The thread that enqueued a download touched a byte of it before the program knew that it was over.
    HostRead { command: Command },
    /// The host waited for `waiter`, which waits for a command in a queue that was never flushed.
    Unflushed { waiter: Command, awaited: Command },
    /// A launch wrote a NaN, or else an infinity. The place is the first such element.
    NonFinite {
        place: Place,
        is_nan: bool,
        inputs: Inputs,
        /// Whether the kernel's source names such a value and no experiment could tell whether this is that one, or
        /// it calls a `native_` function and this is an infinity.
        may_be_meant: bool,
        /// Whether the memory is declared as bytes, and only looks like floats.
        is_type_guessed: bool,
    },
    /// A launch changed a guard zone, from the place's element to `last`.
    GuardChanged { place: Place, last: i64, memory: Memory },
    /// A launch's `result` moved when bytes that nothing had written were altered.
    UsedUnwritten { place: Place, result: Place, memory: Memory },
    /// The host read `count` bytes that nothing had written, within `bytes`.
    ReadUnwritten { command: Command, memory: Memory, bytes: Range<u64>, count: u64 },
    /// The host has overwritten all that the last `ReadUnwritten` of this memory gave it, and sent that back.
    WrittenBack { serial: u64 },
    /// From the same inputs, `count` numbers came out differently on `device`. The place is the first.
    Differs {
        place: Place,
        count: u64,
        value: String,
        reference: String,
        device: String,
        /// Whether the result is known to be the same from run to run on the program's own device.
        is_repeatable: bool,
        /// The folder in which the launch was saved.
        capture: Option<String>,
    },
    /// A launch has run on the reference device too.
    Compared,
}
