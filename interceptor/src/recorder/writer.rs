//! One thread's means of appending records.

use std::cell::Cell;
use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::record;
use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::log::Log;
use super::reentry::Inside;
use super::stream::Stream;
use crate::sys::clock;
use crate::sys::memory::prefetch;
use crate::sys::race_detector::RaceDetector;

const USUAL_WORDS: usize = 32;

pub struct Writer {
    log: &'static Log,
    pub stream: Stream,
    pub inside: Cell<Inside>,
    /// Whether its thread is in an event's callback. The driver may then hold locks that a query about an event takes.
    pub in_event_callback: Cell<bool>,
    race_detector: Option<&'static RaceDetector>,
    /// The end of the stream's last record.
    previous_end: Cell<u64>,
    /// The tick at which the [work of ours](Self::own_work) began that is going on.
    pub(super) own_work_from: Cell<Option<u64>>,
    /// Memory in which long records are put together.
    scratch: Cell<Body>,
    /// A hash of each note that it has recorded. The box keeps them out of the cache lines that every call needs.
    notes: Box<Cell<HashSet<u64>>>,
}

impl Writer {
    pub fn new(log: &'static Log, stream: Stream) -> Self {
        Self {
            log,
            stream,
            inside: Inside::NOTHING.into(),
            in_event_callback: false.into(),
            race_detector: RaceDetector::get(),
            previous_end: 0.into(),
            own_work_from: None.into(),
            scratch: Cell::default(),
            notes: Box::default(),
        }
    }

    /// Records that the calling thread writes this stream from now on.
    pub fn introduce(&self) {
        let mut name = [0u8; 16];
        // SAFETY: a thread's name is at most 16 bytes with its terminator.
        let id = unsafe {
            libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
            libc::syscall(libc::SYS_gettid)
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        self.fact(record::THREAD, |body| body.number(field::NUMBER, id as u64).text(field::NAME, &name));
    }

    /// Does work of our own. Its OpenCL calls are not recorded. A panic is caught, and counted as a loss.
    #[inline]
    pub fn untraced<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let outer = self.switch_to(self.inside.get().ours());
        let result = catch_unwind(AssertUnwindSafe(work));
        self.switch_to(outer);
        if result.is_err() {
            self.log.count_loss();
            self.log.has_panicked.store(true, Relaxed);
        }
        result.ok()
    }

    /// Sets what the thread is in, where that may begin or end work of ours. Returns what it was in before.
    #[inline(always)]
    pub fn switch_to(&self, inside: Inside) -> Inside {
        let before = self.inside.replace(inside);
        if let Some(detector) = self.race_detector {
            detector.switch(before.is_ours(), inside.is_ours());
        }
        before
    }

    /// The tick at which its last record ended.
    #[inline]
    pub fn previous_end(&self) -> u64 {
        self.previous_end.get()
    }

    /// Whether work of ours has panicked on any thread.
    #[inline]
    pub fn has_panicked(&self) -> bool {
        self.log.has_panicked.load(Relaxed)
    }

    /// Appends a record without fields.
    #[inline(always)]
    pub fn bare(&self, op: u16, start: u64, end: u64) {
        match record::short(op, self.previous_end.get(), start, end) {
            Some(word) => self.append(&[word], end),
            None => self.bare_long(op, start, end),
        }
    }

    #[cold]
    fn bare_long(&self, op: u16, start: u64, end: u64) {
        self.append(&record::long(op, start, end, record::HEAD_WORDS), end);
    }

    /// Appends a record with the fields that `fill` gives it.
    ///
    /// Between two calls a real program pushes our code out of the processor's caches. So all hooks share the code
    /// around `fill`.
    #[inline]
    pub fn record(&self, op: u16, start: u64, end: u64, fill: impl FnOnce(&mut Body) -> &mut Body) {
        let mut body = self.begin_record();
        fill(&mut body);
        self.end_record(op, start, end, body);
    }

    #[inline(never)]
    fn begin_record(&self) -> Body {
        let mut body = self.scratch.take();
        body.0.clear();
        // While one record is put together, another finds no scratch, and should need only one allocation.
        body.0.reserve(USUAL_WORDS);
        body.0.extend([0; record::HEAD_WORDS]);
        body
    }

    #[inline(never)]
    fn end_record(&self, op: u16, start: u64, end: u64, mut body: Body) {
        if body.0.len() == record::HEAD_WORDS && record::is_call(op) {
            self.bare(op, start, end);
        } else {
            let head = record::long(op, start, end, body.0.len());
            body.0[..record::HEAD_WORDS].copy_from_slice(&head);
            self.append(&body.0, end);
        }
        self.scratch.set(body);
        self.stream.room_ahead().inspect(|room| prefetch(*room));
        // A crash must not take commands and their results with it. Plain calls are too many to write one by one.
        if !self.stream.is_durable {
            // A sync during the write would show the call as open, and nothing would correct that after a crash.
            if self.stream.call().is_some_and(|call| (call.op, call.tick) == (op.into(), start)) {
                self.stream.close_call();
            }
            let _own = self.own_work();
            self.untraced(|| self.log.flush(self.stream));
        }
    }

    /// Appends a record of something that is true from now on.
    pub fn fact(&self, op: u16, fill: impl FnOnce(&mut Body) -> &mut Body) {
        let now = clock::tick();
        self.record(op, now, now, fill);
    }

    /// Makes sure that what has been recorded is dated well enough to be held against a device's timestamps.
    pub fn keep_clock_known(&self) {
        self.log.keep_clock_known();
    }

    /// Tells the user something at the end of the run. A writer records each note once, since checkpoints keep notes
    /// for good. The reader drops the repeats of other threads and processes.
    pub fn note(&self, message: &str) {
        let mut notes = self.notes.take();
        let is_new = notes.insert(xxh3_64(message.as_bytes()));
        self.notes.set(notes);
        if is_new {
            self.fact(record::NOTE, |body| body.text(field::NAME, message));
        }
    }

    /// Appends the words of a record that ends at `end`.
    #[inline(always)]
    pub fn append(&self, words: &[u64], end: u64) {
        if self.stream.try_append(words) {
            self.previous_end.set(end);
        } else {
            self.append_after_flush(words, end);
        }
    }

    #[cold]
    fn append_after_flush(&self, words: &[u64], end: u64) {
        let _own = self.own_work();
        if self.untraced(|| self.log.append_after_flush(self.stream, self.previous_end.get(), words))
            == Some(true)
        {
            self.previous_end.set(end);
        }
    }

    pub(super) fn keeps_records_in_slab(&self) -> bool {
        self.stream.is_open() && !self.log.is_stopped()
    }
}
