//! Writes one process's chunks, and knows how much of each stream is in them.

use std::io;

use bytemuck::cast_slice;
use clscope_core::recording::format::checkpoint::Checkpoint;
use clscope_core::recording::format::chunk::{self, Head, Span, Sync};
use clscope_core::recording::format::field::Body;
use clscope_core::recording::format::live::slab;
use clscope_core::recording::format::packed;
use clscope_core::recording::format::record::Record;

use super::stream::{Fill, Stream};
use crate::sys::clock;
use crate::sys::storage::Storage;

/// A busy process writes a checkpoint whenever the recording has grown by this, or by an eighth of its ring.
const CHECKPOINT_BYTES: u64 = 16 << 20;
/// An idle one waits this many times as long, or the checkpoints of many would keep setting each other off.
const IDLE_FACTOR: u64 = 4;
/// The most that a checkpoint spends on pending commands.
const PENDING_BYTES: u64 = 1 << 20;

/// How far a stream's slab is in the recording.
#[derive(Clone, Copy, Default)]
struct Mark {
    fill: Fill,
    /// The tick at which the last record below that fill ended.
    previous_end: u64,
}

pub struct Chunks {
    storage: &'static Storage,
    process: u64,
    sequence: u64,
    /// A mark for each stream, by its number.
    marks: Vec<Mark>,
    /// Memory in which a chunk is put together.
    buffer: Vec<u64>,
    /// The fields of the process's first chunk, which each checkpoint repeats.
    identity: Body,
    checkpoint: Checkpoint,
    /// The recording's position at this process's last checkpoint, and when it was last looked at.
    checkpoint_position: u64,
    seen_position: u64,
}

/// The words of some records packed, if that halves them at least.
pub fn pack(words: impl ExactSizeIterator<Item = u64>, records: u64) -> Option<Vec<u64>> {
    // Packing only shortens records of one word.
    if 2 * records < words.len() as u64 {
        return None;
    }
    let mut room = vec![0; words.len() / 2];
    let length = packed::pack(words, &mut room)?.len();
    room.truncate(length);
    Some(room)
}

impl Chunks {
    pub fn new(storage: &'static Storage, process: u64, identity: Body) -> Self {
        Self {
            storage,
            process,
            sequence: 0,
            marks: Vec::new(),
            buffer: Vec::new(),
            identity,
            checkpoint: Checkpoint::new(checkpoint_bytes(storage).min(PENDING_BYTES) as usize / 8),
            checkpoint_position: 0,
            seen_position: 0,
        }
    }

    pub fn write_begin(&mut self) -> io::Result<()> {
        self.write_identity(chunk::BEGIN, self.identity.clone())
    }

    /// Whether a reader could soon find neither the process's beginning nor a checkpoint, or already cannot.
    pub fn is_checkpoint_due(&mut self, is_busy: bool) -> io::Result<bool> {
        let position = self.storage.position()?;
        let was_emptied = position < self.seen_position;
        if was_emptied {
            return Ok(true);
        }
        self.seen_position = position;
        let patience = checkpoint_bytes(self.storage) * if is_busy { 1 } else { IDLE_FACTOR };
        Ok(position - self.checkpoint_position >= patience)
    }

    /// Writes a checkpoint. It is shortest straight after a sync.
    pub fn write_checkpoint(&mut self) -> io::Result<()> {
        let mut fields = self.identity.clone();
        self.checkpoint.describe(&mut fields);
        self.write_identity(chunk::CHECKPOINT, fields)
    }

    fn write_identity(&mut self, kind: u16, fields: Body) -> io::Result<()> {
        self.write(kind, &fields.0, None)?;
        self.checkpoint_position = self.storage.position()?;
        self.seen_position = self.checkpoint_position;
        Ok(())
    }

    pub fn write_sync(&mut self, sync: Sync, fields: Body) -> io::Result<()> {
        self.checkpoint.sync(sync.tick, sync.monotonic_ns);
        self.write(chunk::SYNC, cast_slice(&[sync]), fields.0)
    }

    pub fn add_stream(&mut self) {
        self.marks.push(Mark::default());
        self.checkpoint.add_stream();
    }

    /// Appends a chunk whose payload is `start` and then `rest`.
    pub fn write(&mut self, kind: u16, start: &[u64], rest: impl IntoIterator<Item = u64>) -> io::Result<()> {
        let now_ns = clock::now_ns(libc::CLOCK_MONOTONIC);
        let head = Head { sequence: self.sequence, ..Head::new(kind, self.process, now_ns) };
        self.buffer.clear();
        head.build_with(&mut self.buffer, |payload| {
            payload.extend_from_slice(start);
            payload.extend(rest);
        });
        self.sequence += 1;
        let written = self.storage.append(&mut self.buffer);
        self.buffer.shrink_to(2 * slab::WORDS);
        written
    }

    pub fn tidy(&mut self) {
        self.checkpoint.tidy();
    }

    /// Writes what a stream has gained since its mark, and says whether there was anything.
    pub fn flush(&mut self, stream: Stream) -> io::Result<bool> {
        let (mark, fill) = (self.marks[stream.number], stream.fill());
        if mark.fill == fill {
            return Ok(false);
        }
        let words: Vec<_> = stream.words(mark.fill.words..fill.words).collect();
        let last = Record::decode_all(&words, mark.previous_end).last();
        let previous_end = last.map_or(mark.previous_end, |record| record.end);
        let span = span(stream, mark, fill);
        self.checkpoint.follow(stream.number, span.count, &words);
        match pack(words.iter().copied(), span.count) {
            Some(packed) => self.write(chunk::PACKED, cast_slice(&[span]), packed)?,
            None => self.write(chunk::RECORDS, cast_slice(&[span]), words)?,
        }
        self.marks[stream.number] = Mark { fill, previous_end };
        stream.set(slab::WRITTEN, span.first + span.count);
        Ok(true)
    }

    /// Writes all of the calling thread's own slab and empties it. Its last record ended at `previous_end`.
    /// If the whole slab has been `packed`, that is written, though a part of it may be in the recording.
    pub fn empty(&mut self, stream: Stream, previous_end: u64, packed: Option<Vec<u64>>) -> io::Result<()> {
        let (mark, fill) = (self.marks[stream.number], stream.fill());
        let (count, new_words) =
            (fill.records - mark.fill.records, stream.words(mark.fill.words..fill.words));
        // Quick calls come so fast that a copy of them would show in their cost.
        let is_needed =
            packed.is_none() || self.checkpoint.needs_words(stream.number, count, new_words.len());
        let words = if is_needed { new_words.collect() } else { Vec::new() };
        self.checkpoint.follow(stream.number, count, &words);
        if let Some(packed) = packed.filter(|_| mark.fill != fill) {
            let start = Mark { fill: Fill::default(), previous_end: stream.get(slab::PREVIOUS_END) };
            self.write(chunk::PACKED, cast_slice(&[span(stream, start, fill)]), packed)?;
        } else if mark.fill != fill {
            self.write(chunk::RECORDS, cast_slice(&[span(stream, mark, fill)]), words)?;
        }
        self.restart(stream, fill.records, previous_end);
        Ok(())
    }

    /// Writes a record that its stream's slab does not take, though that is empty.
    pub fn write_past_slab(&mut self, stream: Stream, record: &[u64]) -> io::Result<()> {
        let mark = self.marks[stream.number];
        let span = span(stream, mark, Fill { records: 1, words: record.len() });
        self.write(chunk::RECORDS, cast_slice(&[span]), record.iter().copied())?;
        self.checkpoint.follow(stream.number, 1, record);
        let end = Record::decode(record, mark.previous_end).map_or(mark.previous_end, |record| record.end);
        self.restart(stream, 1, end);
        Ok(())
    }

    fn restart(&mut self, stream: Stream, further_records: u64, previous_end: u64) {
        stream.restart(stream.get(slab::FIRST) + further_records, previous_end);
        self.marks[stream.number] = Mark { fill: Fill::default(), previous_end };
    }
}

fn checkpoint_bytes(storage: &Storage) -> u64 {
    storage.capacity().map_or(CHECKPOINT_BYTES, |capacity| CHECKPOINT_BYTES.min(capacity / 8))
}

/// The span of a slab's records from a mark up to a fill.
fn span(stream: Stream, from: Mark, to: Fill) -> Span {
    Span {
        stream: stream.number as u64,
        first: stream.get(slab::FIRST) + from.fill.records,
        count: to.records - from.fill.records,
        previous_end: from.previous_end,
    }
}
