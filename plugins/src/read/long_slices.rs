//! Finds the slices that a file has long after their start, so that its reader can announce them.

use clscope_core::{Batch, Event};

/// A file that has more is far from any order of time, and nothing can follow it as a stream.
const MOST: usize = 1 << 16;

/// Sees the slices of a first pass. `T` is a time on the file's own clock.
#[derive(Default)]
pub struct LongSlices<T> {
    count: u64,
    latest_start: Option<T>,
    /// What `latest_start` was at the last two multiples of [`Event::LONG`], the older first.
    milestones: [Option<T>; 2],
    found: Vec<(T, T)>,
}

impl<T: Copy + Ord> LongSlices<T> {
    #[inline]
    pub fn see(&mut self, start: T, end: T) {
        if self.milestones[0].is_some_and(|it| start <= it && it <= end) && self.found.len() < MOST {
            self.found.push((start, end));
        }
        self.latest_start = self.latest_start.max(Some(start));
        self.count += 1;
        if self.count.is_multiple_of(Event::LONG) {
            self.milestones = [self.milestones[1], self.latest_start];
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
