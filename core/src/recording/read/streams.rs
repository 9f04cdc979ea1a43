//! A process's streams of records, and their merge by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::recording::format::record::Record;

#[derive(Default)]
struct Stream {
    /// Whole records that have not been handed on.
    words: Vec<u64>,
    next: usize,
    /// The position in the stream that the next data should have.
    position: u64,
    previous_end: u64,
    /// Short records count from their predecessor, so after a gap nothing more can be dated.
    broken: bool,
}

impl Stream {
    fn peek(&self) -> Option<Record<'_>> {
        Record::decode(&self.words[self.next..], self.previous_end)
    }
}

#[derive(Default)]
pub struct Streams {
    streams: Vec<Stream>,
    /// Records that are in the file but unusable, and at least one for each gap.
    pub lost: u64,
}

impl Streams {
    pub fn add(&mut self) {
        self.streams.push(Stream::default());
    }

    /// Takes a stream's records from `position` on. What it has had already is passed over.
    pub fn take(&mut self, stream: u64, position: u64, words: &[u64]) {
        match usize::try_from(stream).ok().and_then(|index| self.streams.get_mut(index)) {
            Some(stream) => {
                let known = stream.position.saturating_sub(position).min(words.len() as u64);
                let fresh = &words[known as usize..];
                if position > stream.position {
                    stream.broken = true;
                    self.lost += 1;
                }
                stream.position = stream.position.max(position.saturating_add(words.len() as u64));
                if stream.broken { self.lost += count(fresh) } else { stream.words.extend_from_slice(fresh) }
            }
            None => self.lost += count(words),
        }
    }

    /// Hands on, with its stream's number, each record that ends by `until`, earliest first. A record
    /// that depends on another was begun after that one was appended, so it comes later.
    pub fn drain(&mut self, until: u64, mut each: impl FnMut(usize, Record<'_>)) {
        let heads = self.streams.iter().enumerate();
        let mut heads: BinaryHeap<_> =
            heads.filter_map(|(index, stream)| Some(Reverse((stream.peek()?.end, index)))).collect();
        while let Some(Reverse((_, index))) = heads.pop().filter(|head| head.0.0 <= until) {
            let turn_ends = heads.peek().map_or(until, |head| head.0.0.min(until));
            let stream = &mut self.streams[index];
            while let Some(record) = stream.peek() {
                if record.end > turn_ends {
                    heads.push(Reverse((record.end, index)));
                    break;
                }
                each(index, record);
                (stream.previous_end, stream.next) = (record.end, stream.next + record.words);
            }
        }
        for stream in &mut self.streams {
            if stream.next < stream.words.len() && stream.peek().is_none() {
                (stream.broken, stream.next) = (true, stream.words.len());
                self.lost += 1;
            }
            stream.words.drain(..std::mem::take(&mut stream.next));
        }
    }
}

fn count(mut words: &[u64]) -> u64 {
    let mut count = 0;
    while let Some(record) = Record::decode(words, 0) {
        (words, count) = (&words[record.words..], count + 1);
    }
    count
}
