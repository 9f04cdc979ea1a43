//! Finds the slices that a file has after many that began within them, so that its reader can announce them.

use std::collections::BTreeSet;

use clscope_core::{Batch, Event};

/// A file that has more is far from any order of time, and nothing can follow it as a stream.
const MOST: usize = 1 << 18;

/// Sees the slices of a first pass. `T` is a time on the file's own clock.
#[derive(Default)]
pub struct LongSlices<T> {
    count: u64,
    /// The start of one in every [`Event::LONG`] slices so far. A long slice holds at least two of them.
    samples: BTreeSet<T>,
    second_latest_sample: Option<T>,
    found: Vec<(T, T)>,
}

impl<T: Copy + Ord> LongSlices<T> {
    /// Takes a slice, whose end may not be known yet.
    #[inline]
    pub fn see(&mut self, start: T, end: Option<T>) {
        if Some(start) <= self.second_latest_sample && self.found.len() < MOST {
            let second_within = self.samples.range(start..).nth(1);
            if second_within.is_some_and(|&sample| end.is_none_or(|end| sample <= end)) {
                self.found.push((start, end.unwrap_or(start)));
            }
        }
        self.count += 1;
        if self.count.is_multiple_of(Event::LONG) {
            self.samples.insert(start);
            self.second_latest_sample = self.samples.iter().nth_back(1).copied();
        }
    }

    /// Appends an event for each. `ns` gives a time on the trace's clock.
    pub fn announce(&self, ns: impl Fn(T) -> i64, batch: &mut Batch) {
        for &(start, end) in &self.found {
            let mut notice = Event::open(ns(start));
            notice.end_ns = ns(end);
            batch.events.push(notice);
        }
    }
}
