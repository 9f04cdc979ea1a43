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

    pub fn overlaps(&self, range: &Range<usize>) -> bool {
        !range.is_empty() && !self.overlapping(range).is_empty()
    }

    /// How many ranges it has.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn add(&mut self, other: &Self) {
        // Ranges that only touch the new ones are taken along, so that they merge.
        let hull = other.hull();
        let positions = self.overlapping(&(hull.start.saturating_sub(1)..hull.end.saturating_add(1)));
        let mut both = [&self.0[positions.clone()], &other.0].concat();
        both.sort_by_key(|range| range.start);
        self.0.splice(positions, Self::from_iter(both).0);
    }

    pub fn remove(&mut self, other: &Self) {
        let positions = self.overlapping(&other.hull());
        let starts = std::iter::once(0).chain(other.iter().map(|range| range.end));
        let ends = other.iter().map(|range| range.start).chain([usize::MAX]);
        let gaps = starts.zip(ends).map(|(start, end)| start..end).collect();
        let rest = Self(self.0[positions.clone()].to_vec()).intersection(&gaps);
        self.0.splice(positions, rest.0);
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
