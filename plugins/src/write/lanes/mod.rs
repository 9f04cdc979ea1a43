//! Spreads the slices of a track over lanes, because viewers lose slices that overlap on one row.
//!
//! Any order of slices gives a correct layout. It has the fewest lanes if they come in order of end
//! time or of start time, or fit in one window.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use clscope_core::{Event, TrackId};

use crate::by_id::ById;

/// How deep slices nest in one lane. Perfetto drops what is too deep.
const MAX_DEPTH: u8 = 200;
/// How far from the end of a lane a late slice is still fitted in.
const MAX_LATENESS: usize = 4096;
/// How many of a track's lanes are searched for a gap.
const SEARCHED_LANES: usize = 16;
/// How many slices are remembered before the older half of them is forgotten.
const MEMORY: usize = 1 << 18;

/// What a format lets a lane hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    /// Slices in any order, nested if they happened inside one another on one thread.
    Nested,
    /// The same, as pairs of begin and end that are written in order of start within each window.
    /// A viewer takes equal times in file order, so a slice must not meet the start of an earlier window's.
    Paired,
    /// Only a slice that starts once all the earlier ones have ended.
    Sequential,
}

/// The lanes of every track.
#[derive(Default)]
pub(super) struct Lanes {
    tracks: ById<TrackLanes>,
    /// The lane that the last slice of each thread or queue went to.
    homes: ById<u32>,
    placed_since_forgetting: usize,
    window: u16,
}

impl Lanes {
    /// Lays out a window of events. Gives the index and lane of each slice, in the order of placing.
    pub(super) fn assign(
        &mut self,
        events: &[Event],
        packing: impl Fn(TrackId) -> Packing,
    ) -> Vec<(u32, u32)> {
        if self.placed_since_forgetting >= MEMORY / 2 {
            self.tracks.values().iter_mut().flat_map(|track| &mut track.lanes).for_each(Lane::forget);
            self.placed_since_forgetting = 0;
        }
        let slices = (0..).zip(events).filter(|(_, event)| event.is_slice());
        let mut placed: Vec<(u32, u32)> = slices.map(|(index, _)| (index, 0)).collect();
        let times =
            |&(index, _): &(u32, u32)| (events[index as usize].start_ns, events[index as usize].end_ns);
        if !placed.iter().map(times).is_sorted_by_key(|(start, end)| (start, Reverse(end))) {
            placed.sort_by_key(|slice| (times(slice).1, Reverse(times(slice).0)));
        }
        for (index, lane) in &mut placed {
            let slice = &events[*index as usize];
            let home = self.homes.at(slice.source.0);
            let track = self.tracks.at(slice.track.0);
            *lane = track.place(slice, *home as usize, packing(slice.track), self.window) as u32;
            *home = *lane;
        }
        self.placed_since_forgetting += placed.len();
        self.window = self.window.wrapping_add(1);
        placed
    }
}

#[derive(Default)]
struct TrackLanes {
    lanes: Vec<Lane>,
    /// The lane that was used last. Most slices go there, so it is kept out of `others`.
    current: usize,
    others: BTreeSet<(i64, Reverse<usize>)>,
}

impl TrackLanes {
    #[inline]
    fn place(&mut self, slice: &Event, home: usize, packing: Packing, window: u16) -> usize {
        let (start, end, source) = (slice.start_ns, slice.end_ns, slice.source);
        let span = Span { start, end, source, command: slice.is_command(), height: 0, window };
        let fit = |index: usize| Some((index, self.lanes.get(index)?.fit(span, packing)?));
        let first_fit = || (0..self.lanes.len().min(SEARCHED_LANES)).find_map(fit);
        let best_fit = || self.latest_free_at(start).and_then(fit);
        let found = if packing == Packing::Sequential {
            self.latest_free_at(start).map(|index| (index, 0))
        } else if slice.track == source && !span.command {
            first_fit().or_else(best_fit)
        } else {
            let busy_home = self.lanes.get(home).is_some_and(|lane| lane.end > start);
            busy_home.then(|| fit(home)).flatten().or_else(best_fit).or_else(first_fit)
        };
        let (index, height) = found.unwrap_or_else(|| {
            self.lanes.push(Lane { end: i64::MIN, spans: Vec::new(), forgotten: None });
            (self.lanes.len() - 1, 0)
        });
        if index != self.current {
            self.others.remove(&(self.lanes[index].end, Reverse(index)));
            self.others.insert((self.lanes[self.current].end, Reverse(self.current)));
            self.current = index;
        }
        let lane = &mut self.lanes[index];
        lane.end = lane.end.max(end);
        if packing != Packing::Sequential {
            let at = lane.spans.iter().rposition(|other| other.end <= end).map_or(0, |before| before + 1);
            lane.spans.insert(at, Span { height, ..span });
        }
        index
    }

    /// Of the lanes that are free from `start` on, the one that became free last.
    #[inline]
    fn latest_free_at(&self, start: i64) -> Option<usize> {
        let current = (self.lanes.get(self.current)?.end, Reverse(self.current));
        let other = self.others.range(..=(start, Reverse(0))).next_back().copied();
        other.max((current.0 <= start).then_some(current)).map(|(_, index)| index.0)
    }
}

struct Lane {
    end: i64,
    /// Its slices, in order of end time.
    spans: Vec<Span>,
    /// The hull of the slices that are no longer known one by one.
    forgotten: Option<Span>,
}

#[derive(Clone, Copy)]
struct Span {
    start: i64,
    end: i64,
    source: TrackId,
    command: bool,
    /// How many levels are nested in it.
    height: u8,
    window: u16,
}

impl Span {
    fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// Work of two threads or queues, or two commands, may coincide but is never cause and effect.
    fn may_nest_with(self, other: Self) -> bool {
        self.source == other.source && !(self.command && other.command)
    }
}

impl Lane {
    /// The height that `new` would have here, if it fits.
    #[inline]
    fn fit(&self, new: Span, packing: Packing) -> Option<u8> {
        if self.end < new.start {
            return Some(0);
        }
        let (mut height, mut parents) = (0, 0);
        let meets =
            |old: Span| packing == Packing::Paired && (old.start == new.start || old.start == new.end);
        if self.forgotten.is_some_and(meets) {
            return None;
        }
        if let Some(hull) = self.forgotten.filter(|hull| hull.overlaps(new)) {
            height = (new.contains(hull) && new.may_nest_with(hull)).then_some(hull.height + 1)?;
        }
        if self.spans.iter().rev().nth(MAX_LATENESS).is_some_and(|span| span.end > new.end) {
            return None;
        }
        for &span in self.spans.iter().rev().take_while(|span| span.end >= new.start) {
            if span.window != new.window && span.start < span.end && meets(span) {
                return None;
            } else if span.overlaps(new) {
                if !new.may_nest_with(span) {
                    return None;
                } else if new.contains(span) {
                    height = height.max(span.height + 1);
                } else if span.contains(new) {
                    parents += 1;
                } else {
                    return None;
                }
            } else if span.contains(new) && new.contains(span) {
                // Perfetto stacks slices without length that share a time.
                height = height.max(span.height + 1);
            }
            if height >= MAX_DEPTH - parents {
                return None;
            }
        }
        (height < MAX_DEPTH).then_some(height)
    }

    fn forget(&mut self) {
        let older = self.spans.drain(..self.spans.len() / 2);
        self.forgotten = self.forgotten.into_iter().chain(older).reduce(|hull, span| Span {
            start: hull.start.min(span.start),
            end: hull.end.max(span.end),
            source: if hull.source == span.source { span.source } else { TrackId(u32::MAX) },
            command: hull.command || span.command,
            height: hull.height.max(span.height),
            window: span.window,
        });
        self.spans.shrink_to(self.spans.len() * 2);
    }
}

#[cfg(test)]
mod tests;
