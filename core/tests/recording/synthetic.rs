//! Writes recordings as the interceptor would, and reads them back.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use clscope_core::recording::Reader;
use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::frame::{self, Sync, slab};
use clscope_core::recording::format::record;
use clscope_core::testing::Trace;
use clscope_core::{Batch, Category, Event, Kind, Name, Needs, Result, Source, key};
use proptest::test_runner::{Config, RngSeed};

pub const ENQUEUE: u16 = record::FIRST_CALL;
pub const FINISH: u16 = record::FIRST_CALL + 1;
pub const PLAIN: u16 = record::FIRST_CALL + 2;
pub const MS: i64 = 1_000_000;

const ORIGIN_NS: i64 = 5_000_000_000_000;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn tick(ns: i64) -> u64 {
    (ORIGIN_NS + ns) as u64 * 3
}

#[derive(Clone, Default)]
struct Stream {
    position: u64,
    previous_end: u64,
    unflushed: Vec<u64>,
    slab_at: usize,
}

/// A recording of one process with one device.
pub struct Recorder {
    words: Vec<u64>,
    process: u64,
    streams: Vec<Stream>,
    commands: u64,
}

impl Recorder {
    pub fn new(threads: usize, timer_step_ns: u64) -> Self {
        let mut origin = Body::default();
        origin.number(key::MONOTONIC_NS, ORIGIN_NS as u64);
        let words = frame::build(frame::START, 0, &origin.0);
        let mut recorder = Self { words, process: 0, streams: Vec::new(), commands: 0 };
        recorder.begin(threads, 0);
        recorder.record(0, record::DEVICE, 0, 0, |body| {
            body.number(field::DEVICE, 1).text(field::NAME, "gpu").number(field::NUMBER, timer_step_ns)
        });
        recorder
    }

    /// Goes on as a new process, and leaves the last one as a crash would.
    pub fn begin(&mut self, threads: usize, at: i64) {
        self.fill_slabs();
        self.process += 1;
        let mut body = Body::default();
        body.number(field::NUMBER, self.process).text(field::NAME, "app");
        body.number(field::NEEDS, Needs::TIMELINE.bits()).text(field::FUNCTIONS, "enqueue finish plain");
        self.frame(frame::BEGIN, &body.0);
        self.streams.clear();
        for thread in 0..threads {
            self.streams.push(Stream { slab_at: self.words.len() + frame::HEAD_WORDS, ..Stream::default() });
            self.frame(frame::SLAB, &[0; slab::WORDS]);
            self.record(thread, record::THREAD, at, at, |body| body.number(field::NUMBER, thread as u64));
        }
        self.sync(at - 1000);
        self.sync(at);
    }

    fn frame(&mut self, kind: u16, payload: &[u64]) {
        self.words.extend(frame::build(kind, self.process, payload));
    }

    pub fn record(
        &mut self,
        thread: usize,
        op: u16,
        start: i64,
        end: i64,
        fill: impl FnOnce(&mut Body) -> &mut Body,
    ) {
        let (stream, mut body) = (&mut self.streams[thread], Body::default());
        fill(&mut body);
        match record::short(op, stream.previous_end, tick(start), tick(end)) {
            Some(word) if body.0.is_empty() => stream.unflushed.push(word),
            _ => {
                stream.unflushed.extend(record::long(
                    op,
                    tick(start),
                    tick(end),
                    record::HEAD_WORDS + body.0.len(),
                ));
                stream.unflushed.extend(body.0);
            }
        }
        stream.previous_end = tick(end);
    }

    pub fn queue(&mut self, handle: u64, out_of_order: bool, at: i64) {
        self.record(0, record::QUEUE, at, at, |body| {
            body.number(field::QUEUE, handle).number(field::DEVICE, 1).flag(field::OUT_OF_ORDER, out_of_order)
        });
    }

    /// Enqueues a command, and returns its key, which is also the handle of its event.
    pub fn enqueue(
        &mut self,
        thread: usize,
        queue: u64,
        category: Category,
        call: (i64, i64),
        waits: &[u64],
    ) -> u64 {
        self.commands += 8;
        let key = self.commands | u64::from(category.0);
        self.record(thread, ENQUEUE, call.0, call.1, |body| {
            body.number(field::QUEUE, queue).number(field::COMMAND, key).number(field::EVENT, key);
            body.list(field::EVENTS, waits.iter().copied())
        });
        key
    }

    pub fn finish(&mut self, queue: u64, start: i64, end: i64) {
        self.record(0, FINISH, start, end, |body| {
            body.number(field::QUEUE, queue).flag(field::COMPLETE, true)
        });
    }

    pub fn done(&mut self, key: u64, stamps: [u64; 4], at: i64) {
        self.record(0, record::DONE, at, at, |body| {
            body.list(field::RESULTS, [&[key][..], &stamps].concat().into_iter())
        });
    }

    /// Leaves a thread inside a call.
    pub fn hang(&mut self, thread: usize, op: u16, since: i64) {
        let at = self.streams[thread].slab_at;
        (self.words[at + slab::CALL], self.words[at + slab::CALL_TICK]) = (op.into(), tick(since));
    }

    pub fn sync(&mut self, at: i64) {
        for index in 0..self.streams.len() {
            let stream = &mut self.streams[index];
            let payload = [&[index as u64, stream.position], &stream.unflushed[..]].concat();
            stream.position += std::mem::take(&mut stream.unflushed).len() as u64;
            self.frame(frame::DATA, &payload);
        }
        let (tick, monotonic_ns) = (tick(at), (ORIGIN_NS + at) as u64);
        let sync = Sync { tick, monotonic_ns, collected_tick: tick, oldest_call_tick: u64::MAX, quiet: 0 };
        self.frame(frame::SYNC, bytemuck::cast_slice(&[sync]));
    }

    pub fn gone(&mut self, at: i64) {
        self.frame(frame::GONE, &[(ORIGIN_NS + at) as u64]);
    }

    fn fill_slabs(&mut self) {
        for stream in &self.streams {
            let slab = &mut self.words[stream.slab_at..][..slab::WORDS];
            (slab[slab::BASE], slab[slab::END]) =
                (stream.position, stream.position + stream.unflushed.len() as u64);
            slab[slab::DATA..][..stream.unflushed.len()].copy_from_slice(&stream.unflushed);
        }
    }

    /// The file. What came after the last sync is only in the slabs.
    pub fn bytes(mut self) -> Vec<u8> {
        self.fill_slabs();
        bytemuck::cast_slice(&self.words).to_vec()
    }
}

/// A file that grows by `step` bytes each time that a reader has found its end.
struct Growing {
    file: Cursor<Vec<u8>>,
    length: usize,
    step: usize,
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = self.length.saturating_sub(self.file.position() as usize).min(buffer.len());
        self.length += if room == 0 { self.step } else { 0 };
        self.file.read(&mut buffer[..room])
    }
}

impl Seek for Growing {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

pub fn read(bytes: &[u8]) -> Result<Trace> {
    drain(Reader::new("run.clrec", Box::new(Cursor::new(bytes.to_vec()))), Trace::default())
}

/// Reads the file while it grows in steps of this many bytes.
pub fn follow(bytes: &[u8], step: usize) -> Result<Trace> {
    let mut reader = Reader::growing(
        "run.clrec",
        Box::new(Growing { file: Cursor::new(bytes.to_vec()), length: 0, step }),
    );
    let (mut trace, mut idle_reads) = (Trace::default(), 0);
    while idle_reads <= bytes.len() / step + 1 {
        let mut batch = Batch::default();
        assert!(reader.read(&mut batch, &mut trace.cx)?);
        idle_reads += usize::from(batch.events.is_empty());
        batch.events.iter().for_each(|event| trace.batch.copy_from(&batch, event));
    }
    reader.stop_growing()?;
    drain(reader, trace)
}

fn drain(mut reader: Reader, mut trace: Trace) -> Result<Trace> {
    while reader.read(&mut trace.batch, &mut trace.cx)? {}
    Ok(trace)
}

/// The commands, in order of enqueue.
pub fn commands(trace: &Trace) -> Vec<Event> {
    let mut commands: Vec<_> = trace.batch.events.iter().copied().filter(Event::is_command).collect();
    commands.sort_by_key(|command| command.id);
    commands
}

pub fn first(trace: &Trace, kind: Kind, name: Name) -> Option<&Event> {
    trace.batch.events.iter().find(|event| event.kind == kind && event.name == name)
}

pub fn tally(trace: &Trace, name: Name) -> i64 {
    trace.batch.fields.number(first(trace, Kind::TALLY, name).unwrap(), key::COUNT).unwrap()
}

pub fn notes(trace: &Trace) -> String {
    let notes = trace.batch.events.iter().filter_map(|event| trace.batch.fields.text(event, key::MESSAGE));
    notes.collect::<Vec<_>>().join("\n")
}
