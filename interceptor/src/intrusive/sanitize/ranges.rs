//! Sets of bytes.

use std::ops::Range;

/// Ranges in rising order that do not overlap. None is empty.
#[derive(Clone, Default)]
pub struct Ranges(Vec<Range<usize>>);

pub fn common(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}

pub fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    !common(one, other).is_empty()
}

pub fn shift(range: &Range<usize>, by: usize) -> Range<usize> {
    range.start.saturating_add(by)..range.end.saturating_add(by)
}

impl Ranges {
    /// Adds a range that starts at or after the start of every other.
    pub fn push(&mut self, range: Range<usize>) {
        match self.0.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => self.0.push(range),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.iter().map(|range| range.len()).sum()
    }

    /// The range from the first byte to the last.
    pub fn hull(&self) -> Range<usize> {
        self.0.first().zip(self.0.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// The positions of the ranges that overlap this one.
    fn overlapping(&self, range: &Range<usize>) -> Range<usize> {
        let first = self.0.partition_point(|it| it.end <= range.start);
        first..self.0.partition_point(|it| it.start < range.end).max(first)
    }

    pub fn within(&self, range: &Range<usize>) -> Self {
        self.0[self.overlapping(range)].iter().map(|it| common(it, range)).collect()
    }

    /// Leaves just these bytes within `range`. They must lie there, in rising order.
    pub fn replace(&mut self, range: &Range<usize>, new: impl IntoIterator<Item = Range<usize>>) {
        if range.is_empty() {
            return;
        }
        let positions = self.overlapping(range);
        let old = &self.0[positions.clone()];
        let before = old.first().map(|first| first.start..range.start);
        let after = old.last().map(|last| range.end..last.end);
        let Self(replacement) = before.into_iter().chain(new).chain(after).collect();
        self.0.splice(positions, replacement);
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (mut both, mut ours, mut theirs) = (Self::default(), &self.0[..], &other.0[..]);
        while let ([one, our_rest @ ..], [another, their_rest @ ..]) = (ours, theirs) {
            both.push(common(one, another));
            if one.end < another.end {
                ours = our_rest;
            } else {
                theirs = their_rest;
            }
        }
        both
    }
}

impl From<Range<usize>> for Ranges {
    fn from(range: Range<usize>) -> Self {
        Self::from_iter([range])
    }
}

impl FromIterator<Range<usize>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(rising: I) -> Self {
        let mut ranges = Self::default();
        rising.into_iter().for_each(|range| ranges.push(range));
        ranges
    }
}
