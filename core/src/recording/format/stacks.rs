//! The records, fields and chunks of call stacks.
//!
//! A [`MODULE`], a [`FRAME`] and a [`STACK`] are *definitions*. Each has a `NUMBER`, by which later records refer
//! to it, and may be repeated. Every process counts for itself, and so does the launcher in its [`SAMPLES`].

use super::field::{self, Body};
use super::record;
use crate::{Name, Value};

/// Record: defines a [`Module`].
pub const MODULE: u16 = 3072;
/// Record: defines a frame. Native code has [`IN_MODULE`], [`ADDRESS`] and [`FUNCTION_START`], Python code has the
/// public fields of a frame, and generated code has neither.
pub const FRAME: u16 = 3073;
/// Record: defines a stack, as its [`FRAMES`].
pub const STACK: u16 = 3074;
/// Record: the thread's next call whose operation is `NUMBER` is made from [`IN_STACK`].
pub const CALL_STACK: u16 = 3075;
/// Record: the thread whose id is `NUMBER` was seen [`IN_STACK`]. Its times are on `CLOCK_MONOTONIC`.
pub const SAMPLE: u16 = 3076;
/// Record: the frames at an [`ADDRESS`] of the module before it, as their public fields. With a [`CALLEE`], they are
/// those that tail calls have left out between the two.
pub const SYMBOL: u16 = 3077;

/// Chunk: the launcher's long records, which are definitions, samples and notes. No later sample ends before the
/// chunk's time.
pub const SAMPLES: u16 = 20;
/// Chunk: a [`MODULE`] and its [`SYMBOL`]s. These come in front of the start chunk, to be known when they are needed.
pub const SYMBOLS: u16 = 21;

/// Field: the number of a module.
pub const IN_MODULE: Name = Name(2120);
/// Field: an address inside the running instruction, as the module's file counts it.
pub const ADDRESS: Name = Name(2121);
/// Field: the address at which that function begins, or 0.
pub const FUNCTION_START: Name = Name(2122);
/// Field: the frame is a sample's. Without symbols it is named by its function's start, so that samples add up.
pub const SAMPLED: Name = Name(2123);
/// Field: the numbers of frames, innermost first.
pub const FRAMES: Name = Name(2124);
/// Field: the number of a stack. A `DETAIL` may have it too.
pub const IN_STACK: Name = Name(2125);
/// Field: the function inside a frame, or nothing for an OpenCL call.
pub const CALLEE: Name = Name(2130);

/// A whole [`CALL_STACK`] record. Most calls that matter have one, so it is made without a [`Body`].
#[inline]
pub fn call_stack(op: u16, tick: u64, stack: u64) -> [u64; 5] {
    let [head, start, end] = record::long(CALL_STACK, tick, tick, 5);
    [head, start, end, field::small_number(field::NUMBER, op.into()), field::small_number(IN_STACK, stack)]
}

const PATH: Name = Name(2126);
const BUILD_ID: Name = Name(2127);
const MODIFIED_NS: Name = Name(2128);
const IS_PROGRAM: Name = Name(2129);

/// An executable or a shared library, as it was when the program ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    /// Where its file was.
    pub path: Vec<u8>,
    /// What the linker gave it to tell it from other builds; may be empty.
    pub build_id: Vec<u8>,
    /// For want of a build id, when its file was last changed, on the wall clock.
    pub modified_ns: u64,
    /// Whether it is an executable.
    pub is_program: bool,
}

impl Module {
    /// Appends its fields.
    pub fn write<'a>(&self, body: &'a mut Body) -> &'a mut Body {
        body.bytes(PATH, &self.path).bytes(BUILD_ID, &self.build_id);
        body.number(MODIFIED_NS, self.modified_ns).flag(IS_PROGRAM, self.is_program)
    }

    /// The inverse of [`write`](Self::write).
    pub fn read(body: &[u64]) -> Self {
        let mut module = Self::default();
        for field in field::decode(body) {
            match field {
                (PATH, Value::Bytes(path)) => module.path = path.into(),
                (BUILD_ID, Value::Bytes(id)) => module.build_id = id.into(),
                (MODIFIED_NS, Value::Uint(ns)) => module.modified_ns = ns,
                (IS_PROGRAM, _) => module.is_program = true,
                _ => {}
            }
        }
        module
    }

    /// The last part of its path.
    pub fn file_name(&self) -> String {
        String::from_utf8_lossy(self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()).into()
    }
}

/// A thread that makes OpenCL calls. Its process asks the launcher to sample it with an empty file in the live
/// folder, whose name says all this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampledThread {
    /// The system's id for its process.
    pub pid: u64,
    /// The system's id for it.
    pub tid: u64,
    /// The 12 of Python 3.12; 0 if the thread runs no Python that we know.
    pub python_minor: u64,
    /// The address of its `PyThreadState`.
    pub python_state: u64,
    /// The address of its [slab](super::live::slab), which shows the call that it is in.
    pub slab: u64,
    /// The address of a word that changes whenever the process has loaded or unloaded a library.
    pub code_changes: u64,
}

impl SampledThread {
    /// The file's name.
    pub fn name(self) -> String {
        let Self { pid, tid, python_minor, python_state, slab, code_changes } = self;
        format!("sample.{pid}.{tid}.{python_minor}.{python_state}.{slab}.{code_changes}")
    }

    /// The inverse of [`name`](Self::name).
    pub fn parse(name: &str) -> Option<Self> {
        let mut numbers = name.strip_prefix("sample.")?.split('.');
        let mut next = || numbers.next()?.parse().ok();
        Some(Self {
            pid: next()?,
            tid: next()?,
            python_minor: next()?,
            python_state: next()?,
            slab: next()?,
            code_changes: next()?,
        })
    }
}
