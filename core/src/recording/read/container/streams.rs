//! A process's streams of records, and their merge by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexMap;

use crate::recording::format::chunk::Span;
use crate::recording::format::record::{self, Record};

#[derive(Default)]
struct Stream {
    /// Whole records that have not been handed on.
    words: Vec<u64>,
    next: usize,
    /// The tick at which the record before `next` ended.
    previous_end: u64,
    /// How much of the stream has come: in records, or in words for format 1.
    position: u64,
    /// Whether the last of `words` is from a checkpoint, so that the next record does not count from it.
    is_restored: bool,
    /// In format 1, nothing can be dated after a gap, since short records count from their predecessor.
    broken: bool,
}

impl Stream {
    fn peek(&self) -> Option<Record<'_>> {
        Record::decode(&self.words[self.next..], self.previous_end)
    }
}

/// The streams by their numbers in the file. Everywhere else a stream goes by its index here.
#[derive(Default)]
pub struct Streams {
    streams: IndexMap<u64, Stream>,
    /// Records that are missing or unusable.
    pub lost: u64,
}

impl Streams {
    pub fn len(&self) -> usize {
        self.streams.len()
    }

    /// Adds a stream whose first `position` records are not to be expected, and returns its index.
    pub fn add(&mut self, number: u64, position: u64) -> usize {
        self.streams.insert_full(number, Stream { position, ..Stream::default() }).0
    }

    /// Adds a stream of whose first `position` records only these long ones are left.
    pub fn restore(&mut self, number: u64, position: u64, records: &[u64]) {
        let stream = Stream { words: records.into(), position, is_restored: true, ..Stream::default() };
        self.streams.insert(number, stream);
    }

    pub fn position(&self, number: u64) -> u64 {
        self.streams.get(&number).map_or(0, |stream| stream.position)
    }

    /// The index of a stream, if it has had exactly this many records.
    pub fn index_if_at(&mut self, number: u64, records: u64) -> Option<usize> {
        let entry = self.streams.entry(number);
        let index = entry.index();
        (entry.or_default().position == records).then_some(index)
    }

    /// Takes the records of a span. Those that the stream has had already are passed over.
    pub fn take(&mut self, span: Span, mut words: &[u64]) {
        let stream = self.streams.entry(span.stream).or_default();
        let end = span.first.saturating_add(span.count);
        if end <= stream.position {
            return;
        }
        let (known, mut previous_end) = (stream.position.saturating_sub(span.first), span.previous_end);
        for record in Record::decode_all(words, previous_end).take(known as usize) {
            (words, previous_end) = (&words[record.words..], record.end);
        }
        let missing = span.first.saturating_sub(stream.position);
        self.lost = self.lost.saturating_add(missing);
        let has_gap = std::mem::take(&mut stream.is_restored) || missing > 0;
        if stream.words.is_empty() {
            stream.previous_end = previous_end;
        } else if has_gap {
            stream.words.extend(record::long(record::BLANK, previous_end, previous_end, record::HEAD_WORDS));
        }
        stream.words.extend_from_slice(words);
        stream.position = end;
    }

    /// Takes records of format 1, which start `position` words into their stream.
    pub fn take_words(&mut self, number: u64, position: u64, words: &[u64]) {
        let count = |words| Record::decode_all(words, 0).count() as u64;
        let Some(stream) = self.streams.get_mut(&number) else { return self.lost += count(words) };
        let known = stream.position.saturating_sub(position).min(words.len() as u64);
        let fresh = &words[known as usize..];
        if position > stream.position {
            stream.broken = true;
            self.lost += 1;
        }
        stream.position = stream.position.max(position.saturating_add(words.len() as u64));
        if stream.broken { self.lost += count(fresh) } else { stream.words.extend_from_slice(fresh) }
    }

    /// Hands on, with its stream's index, each record that ends by `until`, earliest first. A record
    /// that depends on another was begun after that one was appended, so it comes later. Once `each`
    /// returns false, the rest stays for the next time.
    pub fn drain(&mut self, until: u64, mut each: impl FnMut(usize, Record<'_>) -> bool) {
        let heads = self.streams.values().enumerate();
        let mut heads: BinaryHeap<_> =
            heads.filter_map(|(index, stream)| Some(Reverse((stream.peek()?.end, index)))).collect();
        'all: while let Some(Reverse((_, index))) = heads.pop().filter(|Reverse((end, _))| *end <= until) {
            let turn_ends = heads.peek().map_or(until, |Reverse((end, _))| until.min(*end));
            let stream = &mut self.streams[index];
            while let Some(record) = stream.peek() {
                if record.end > turn_ends {
                    heads.push(Reverse((record.end, index)));
                    break;
                }
                let goes_on = each(index, record);
                (stream.previous_end, stream.next) = (record.end, stream.next + record.words);
                if !goes_on {
                    break 'all;
                }
            }
        }
        for stream in self.streams.values_mut() {
            if stream.next < stream.words.len() && stream.peek().is_none() {
                (stream.broken, stream.next) = (true, stream.words.len());
                self.lost = self.lost.saturating_add(1);
            }
            stream.words.drain(..std::mem::take(&mut stream.next));
        }
    }
}
