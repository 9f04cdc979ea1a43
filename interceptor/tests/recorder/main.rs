//! The recorder alone, over a stand-in for the system. Loom tries the orders in which its threads can run, and
//! the real reader says what each of them left in the recording.

#![allow(dead_code, reason = "the rest of the interceptor, which uses the rest of the recorder, is left out")]

#[path = "../../src/recorder/chunks.rs"]
mod chunks;
#[path = "../../src/recorder/log.rs"]
mod log;
#[path = "../../src/recorder/stream.rs"]
mod stream;
mod sys;

use std::io::{self, Cursor};
use std::ops::Range;
use std::path::Path;

use clscope_core::recording::Reader;
use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::record::{self, FIRST_CALL};
use clscope_core::testing::Trace;
use clscope_core::{Flags, Kind, Needs, Source, key};
use loom::thread;

use self::log::Log;
use self::stream::Stream;
use self::sys::storage::{CAPACITY, DISK, salvage};

/// Runs `test` on an empty disk, once for each order of its threads that has few enough preemptions.
fn model(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(preemptions), 100_000);
    let test = std::sync::Arc::new(test);
    model.check(move || {
        DISK.take();
        let test = test.clone();
        // The stack of a model's first thread is too small for the reader.
        thread::Builder::new().stack_size(1 << 16).spawn(move || test()).unwrap().join().unwrap();
    });
}

fn begin() -> io::Result<&'static Log> {
    let mut fields = Body::default();
    fields.number(field::NEEDS, Needs::CALLS.bits()).text(field::FUNCTIONS, "call");
    Ok(Box::leak(Box::new(Log::begin(Path::new("run.clrec"), None, false, &fields)?)))
}

/// Appends a record as a thread's writer does, and says whether it was kept.
fn append(log: &Log, stream: Stream, previous_end: u64, record: &[u64]) -> bool {
    stream.try_append(record) || log.append_after_flush(stream, previous_end, record)
}

/// Makes the calls with these numbers, after all earlier ones. Call `n` lasts from `10 n + 5` to `10 n + 10`,
/// which the reader can only tell if it has the right end for the record before.
fn call(log: &Log, stream: Stream, numbers: Range<u64>) {
    for previous_end in numbers.map(|number| 10 * number) {
        let word = record::short(FIRST_CALL, previous_end, previous_end + 5, previous_end + 10).unwrap();
        stream.open_call(FIRST_CALL, previous_end + 5);
        append(log, stream, previous_end, &[word]);
        stream.close_call();
    }
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    /// The numbers of the calls that returned, and of those that did not.
    calls: Vec<u64>,
    unfinished: Vec<u64>,
    lost: i64,
    has_notes: bool,
}

fn whole(calls: impl IntoIterator<Item = u64>) -> Outcome {
    Outcome { calls: calls.into_iter().collect(), ..Outcome::default() }
}

fn read(file: &[u64]) -> Outcome {
    let mut reader =
        Reader::new("run.clrec", Box::new(Cursor::new(bytemuck::cast_slice::<_, u8>(file).to_vec())));
    let (mut trace, mut outcome) = (Trace::default(), Outcome::default());
    while reader.read(&mut trace.batch, &mut trace.cx).unwrap() {}
    for event in &trace.batch.events {
        let number = event.start_ns as u64 / 10;
        match event.kind {
            Kind::SLICE if event.flags.contains(Flags::UNFINISHED) => outcome.unfinished.push(number),
            Kind::SLICE => {
                assert_eq!((event.start_ns % 10, event.duration_ns()), (5, 5));
                outcome.calls.push(number);
            }
            Kind::TALLY if event.name == key::LOST => {
                outcome.lost = trace.batch.fields.number(event, key::COUNT).unwrap()
            }
            Kind::NOTE => outcome.has_notes = true,
            _ => {}
        }
    }
    outcome
}

#[test]
fn records_come_back_once_however_syncs_fall_between_them() {
    model(2, || {
        let log = begin().unwrap();
        let collector = thread::spawn(|| log.sync(None, false));
        call(log, log.first, 0..CAPACITY as u64 + 2);
        collector.join().unwrap();
        assert_eq!(read(&salvage()), whole(0..CAPACITY as u64 + 2));
    });
}

#[test]
fn threads_add_and_empty_their_slabs_side_by_side() {
    const CALLS: u64 = CAPACITY as u64 + 1;
    model(1, || {
        let log = begin().unwrap();
        let other = thread::spawn(|| call(log, log.add_stream(), 0..CALLS));
        call(log, log.first, 0..CALLS);
        other.join().unwrap();
        assert_eq!(read(&salvage()), whole((0..CALLS).flat_map(|number| [number; 2])));
    });
}

#[test]
fn a_thread_that_runs_on_through_the_exit_needs_no_slab() {
    model(2, || {
        let log = begin().unwrap();
        let other = thread::spawn(|| call(log, log.first, 0..2));
        log.close();
        other.join().unwrap();
        call(log, log.first, 2..3);
        assert!(DISK.with_borrow(|disk| disk.slabs.is_empty()));
        assert_eq!(read(&salvage()), whole(0..3));
    });
}

#[test]
fn a_kill_after_any_number_of_calls_keeps_them_all_and_the_stuck_one() {
    // Enough for syncs to fall due.
    for calls in (0..10).chain([60 * CAPACITY as u64]) {
        model(0, move || {
            let log = begin().unwrap();
            call(log, log.first, 0..calls);
            log.first.open_call(FIRST_CALL, 10 * calls + 5);
            let expected = Outcome { unfinished: vec![calls], has_notes: true, ..whole(0..calls) };
            assert_eq!(read(&salvage()), expected);
            log.sync(None, false);
            assert_eq!(read(&DISK.take().recording), expected, "after a sync the file alone has the same");
        });
    }
}

#[test]
fn a_record_larger_than_a_slab_keeps_its_place() {
    model(0, || {
        let log = begin().unwrap();
        call(log, log.first, 0..1);
        let mut fields = Body::default();
        fields.list(key::GLOBAL, [0; CAPACITY].into_iter());
        let head = record::long(FIRST_CALL, 15, 20, record::HEAD_WORDS + fields.0.len());
        assert!(append(log, log.first, 10, &[&head[..], &fields.0].concat()));
        call(log, log.first, 2..4);
        assert_eq!(read(&salvage()), whole(0..4));
    });
}

#[test]
fn on_a_full_disk_each_record_is_kept_or_counted() {
    model(1, || {
        let log = begin().unwrap();
        DISK.with_borrow_mut(|disk| disk.is_full = true);
        let other = thread::spawn(|| call(log, log.add_stream(), 0..2));
        call(log, log.first, 0..CAPACITY as u64 + 3);
        other.join().unwrap();
        log.close();
        assert_eq!(read(&salvage()), Outcome { lost: 5, has_notes: true, ..whole(0..CAPACITY as u64) });
    });
}

#[test]
fn a_process_that_cannot_begin_leaves_word() {
    model(0, || {
        DISK.with_borrow_mut(|disk| disk.is_full = true);
        assert!(begin().is_err());
        assert_eq!(DISK.take().untraced, Some(libc::ENOSPC as u64));
    });
}
