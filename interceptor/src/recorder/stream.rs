//! A run of records, which one thread at a time appends to a slab without taking a lock.
//!
//! The owner publishes a record by storing the slab's fill. Any thread may read the records below that while it
//! holds the log's lock, because the owner takes that lock to empty the slab.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use clscope_core::recording::format::chunk::OpenCall;
use clscope_core::recording::format::live::slab;

use crate::sys::storage::{self, Word};

/// How much a slab holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Fill {
    pub records: u64,
    pub words: usize,
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub(super) number: usize,
    /// The two parts of its slab.
    head: &'static [Word; slab::DATA],
    data: &'static [Word],
    /// Whether the slab is in the live folder, where it outlasts a crash.
    pub(super) is_durable: bool,
}

impl Stream {
    /// A stream with an empty slab, which takes no records until it is [opened](Self::set_open). Without a
    /// `durable` one from the live folder, it gets one in memory.
    pub(super) fn new(number: usize, durable: Option<&'static [Word]>) -> Self {
        let slab = durable.unwrap_or_else(storage::private_slab);
        let (head, data) = slab.split_first_chunk().expect("a slab is longer than its head");
        Self { number, head, data, is_durable: durable.is_some() }
    }

    /// Appends a record, if the slab has room.
    #[inline]
    pub fn try_append(self, words: &[u64]) -> bool {
        let fill = self.head[slab::FILL].load(Relaxed);
        let (_, used) = slab::split_fill(fill);
        let end = used + words.len();
        let is_allowed = end as u64 <= self.head[slab::LIMIT].load(Relaxed);
        let Some(room) = self.data.get(used..end).filter(|_| is_allowed) else { return false };
        room.iter().zip(words).for_each(|(slot, &word)| slot.store(word, Relaxed));
        self.head[slab::FILL].store(fill + slab::fill_of_record(words.len()), Release);
        true
    }

    /// The words that the next records will take, unless the slab is nearly full.
    #[inline]
    pub fn room_ahead(self) -> Option<&'static [impl Sized; 24]> {
        let (_, used) = slab::split_fill(self.head[slab::FILL].load(Relaxed));
        self.data.get(used..)?.first_chunk()
    }

    /// Shows which call the thread is in, for the case that it never returns.
    #[inline]
    pub fn open_call(self, op: u16, tick: u64) {
        self.head[slab::CALL_TICK].store(tick, Relaxed);
        self.head[slab::CALL].store(op.into(), Release);
    }

    #[inline]
    pub fn close_call(self) {
        self.head[slab::CALL].store(0, Release);
    }

    /// Where the launcher's sampler can read which call the thread is in.
    pub fn slab_address(self) -> u64 {
        self.head.as_ptr() as u64
    }

    /// Puts private memory where the slab was, for a forked child that is in the middle of a call.
    pub fn detach(self) {
        storage::replace_in_child(self.head.as_ptr(), slab::DATA + self.data.len());
    }

    /// Sets whether the slab takes records. If not, each is written out at once.
    pub(super) fn set_open(self, is_open: bool) {
        let capacity = self.data.len();
        self.set(slab::LIMIT, if is_open { capacity as u64 } else { 0 });
    }

    pub(super) fn is_open(self) -> bool {
        self.get(slab::LIMIT) > 0
    }

    pub(super) fn fill(self) -> Fill {
        let (records, words) = slab::split_fill(self.get(slab::FILL));
        Fill { records, words }
    }

    /// Some of the words below the fill.
    pub(super) fn words(self, range: Range<usize>) -> impl ExactSizeIterator<Item = u64> {
        self.data[range].iter().map(|word| word.load(Relaxed))
    }

    /// The call that the owner is in. Its record is appended before it is closed, so if the slab is read
    /// after this, each call that has begun is either returned here or found there.
    pub fn call(self) -> Option<OpenCall> {
        let records = self.get(slab::FIRST) + self.fill().records;
        let op = self.get(slab::CALL);
        (op != 0).then(|| OpenCall {
            stream: self.number as u64,
            records,
            op,
            tick: self.get(slab::CALL_TICK),
        })
    }

    /// Empties the slab, once the stream's first `records` records are written. The last of those ended at
    /// `previous_end`. In this order, the slab is right wherever the process is killed.
    pub(super) fn restart(self, records: u64, previous_end: u64) {
        self.set(slab::WRITTEN, records);
        self.set(slab::FILL, 0);
        self.set(slab::PREVIOUS_END, previous_end);
        self.set(slab::FIRST, records);
    }

    pub(super) fn count_loss(self) {
        self.head[slab::LOST].fetch_add(1, Relaxed);
    }

    /// A word of the slab's head.
    pub(super) fn get(self, word: usize) -> u64 {
        self.head[word].load(Acquire)
    }

    pub(super) fn set(self, word: usize, value: u64) {
        self.head[word].store(value, Release);
    }
}
