//! Chunks: the units in which a recording is written. Processes share the file, and its head may be gone,
//! so each chunk can be checked and decoded alone.
//!
//! A chunk is a [`Head`], a payload, and the XXH3 checksum of both. Readers skip kinds that they do not know.

use bytemuck::{Pod, Zeroable, cast_slice};

/// The first word of every chunk, and so of the file.
pub const MAGIC: u64 = u64::from_le_bytes(*b"\x89clscope");
/// The version of the format, which every chunk states.
pub const VERSION: u16 = 2;
/// The words in front of the payload.
pub const HEAD_WORDS: usize = size_of::<Head>() / 8;
/// The longest payload: 256 MiB.
pub const MAX_WORDS: usize = 1 << 25;
/// The sequence number of a chunk that its process did not write itself.
pub const UNNUMBERED: u64 = u64::MAX;

/// Opens the file. Its public fields are those of the trace's origin; it may have `LAUNCHED`, `RING` and
/// `TRIMMED` too.
pub const START: u16 = 1;
/// A process begins. Its fields are the id as `NUMBER`, the `NAME`, `NEEDS`, `FUNCTIONS` and `MEANINGS`.
pub const BEGIN: u16 = 2;
/// All that a reader needs to take up a process whose earlier chunks are gone: the fields of [`BEGIN`], the
/// `CLOCK`, and a `STREAM` for each of its streams. A reader that knows the process skips it.
pub const CHECKPOINT: u16 = 3;
/// A [`Span`], and then its records.
pub const RECORDS: u16 = 4;
/// A [`Sync`](struct@Sync), and then the field `OPEN_CALLS`.
pub const SYNC: u16 = 5;
/// The launcher saw at the chunk's time that the process had ended or called `exec`.
pub const GONE: u16 = 6;
/// Like [`RECORDS`], with the records [packed](super::packed).
pub const PACKED: u16 = 7;
/// What a process's slabs tell beside their records: `LOST`, `ERRNO`, `OPEN_CALLS`, `SLABS`, `EXITED`, `DEPARTED`
/// and `ENDED`. Each replaces the one before. A process that has none was cut short.
pub const STATUS: u16 = 8;
/// A process could not begin to record, because of `ERRNO`.
pub const UNTRACED: u16 = 9;
/// The launcher's last chunk. The program, whose process id is `NUMBER`, ended at the chunk's time. If a
/// signal killed it, the chunk has the public field `SIGNAL`. With `ENDED`, so had all of its descendants.
pub const FINISH: u16 = 10;
/// Totals that the launcher measured, as number fields whose keys name them.
pub const TOTALS: u16 = 11;
/// The launcher has measured enqueue calls on devices with this `NAME` and `DRIVER`. `COUNTS` has the nanoseconds of
/// one without an event, with one, and with profiling too. It stands in front of [`START`].
pub const TIMING_COST: u16 = 12;

/// The start of a chunk.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Head {
    /// [`MAGIC`].
    pub magic: u64,
    /// [`VERSION`].
    pub version: u16,
    /// What the payload is.
    pub kind: u16,
    /// The length of the payload.
    pub words: u32,
    /// The id of the process image that the chunk is about, or 0.
    pub process: u64,
    /// How many chunks that process wrote before this one, or [`UNNUMBERED`].
    pub sequence: u64,
    /// When the chunk was written, on `CLOCK_MONOTONIC`.
    pub monotonic_ns: u64,
    /// In a ring, how many bytes were put into the ring before this chunk. Otherwise 0.
    pub ring_position: u64,
}

impl Head {
    /// The head of an [`UNNUMBERED`] chunk outside a ring.
    pub fn new(kind: u16, process: u64, monotonic_ns: u64) -> Self {
        let (magic, version, sequence) = (MAGIC, VERSION, UNNUMBERED);
        Self { magic, version, kind, words: 0, process, sequence, monotonic_ns, ring_position: 0 }
    }

    /// Appends to `out` a whole chunk, whose payload is what `fill` appends.
    pub fn build_with(mut self, out: &mut Vec<u64>, fill: impl FnOnce(&mut Vec<u64>)) {
        let start = out.len();
        out.extend([0; HEAD_WORDS]);
        fill(out);
        self.words = (out.len() - start - HEAD_WORDS) as u32;
        out[start..][..HEAD_WORDS].copy_from_slice(cast_slice(&[self]));
        out.push(checksum(&out[start..]));
    }

    /// Appends to `out` a whole chunk with this payload.
    pub fn build(self, out: &mut Vec<u64>, payload: &[u64]) {
        self.build_with(out, |out| out.extend_from_slice(payload));
    }
}

/// The last word of the chunk with this head and payload.
pub fn checksum(head_and_payload: &[u64]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(cast_slice(head_and_payload))
}

/// Splits a payload into the struct of whole words that it starts with, and the rest.
pub fn split<T: Pod>(payload: &[u64]) -> Option<(T, &[u64])> {
    let (start, rest) = payload.split_at_checked(size_of::<T>() / 8)?;
    Some((cast_slice(start)[0], rest))
}

/// Says which records of a stream a chunk holds. Spans may overlap, and a gap between two is a loss.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Span {
    /// The stream's number in its process.
    pub stream: u64,
    /// How many records the stream had before these.
    pub first: u64,
    /// How many these are.
    pub count: u64,
    /// The tick at which the record before them ended, from which a short record counts.
    pub previous_end: u64,
}

/// Says that every record which its process had appended by `tick` is in the file.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Sync {
    /// The cycle counter.
    pub tick: u64,
    /// `CLOCK_MONOTONIC` at that tick.
    pub monotonic_ns: u64,
    /// Commands that were complete at this tick have been collected.
    pub collected_tick: u64,
    /// When the oldest call still running began; `u64::MAX` if there is none.
    pub oldest_call_tick: u64,
    /// Not 0 if no more syncs come until the process makes another call.
    pub quiet: u64,
}

/// A call that had not returned.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct OpenCall {
    /// The stream of its thread.
    pub stream: u64,
    /// How many records that stream had. If it turns out to have more, the thread has moved on.
    pub records: u64,
    /// The call's operation.
    pub op: u64,
    /// The tick at which it began.
    pub tick: u64,
}
