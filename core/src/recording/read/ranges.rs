//! The ranges that a process marks itself, and the periods in which it is not captured.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::model::{Output, cut_off};
use crate::{Category, Context, Event, Flags, Name, Track, TrackId, TrackKind, key};

/// How many ranges a thread may have open.
const DEEPEST: usize = 256;

/// A thread's open ranges, the innermost last.
#[derive(Default)]
struct Open {
    ranges: Vec<Event>,
    /// For those that are not announced yet, which are the innermost, how many events had come before each.
    unannounced: VecDeque<u64>,
    /// How many more were too deep to keep.
    beyond: u64,
}

impl Open {
    fn announce_long(&mut self, out: &mut Output) {
        while self.unannounced.front().is_some_and(|before| out.sort.count() - before >= Event::LONG) {
            let range = &self.ranges[self.ranges.len() - self.unannounced.len()];
            out.batch().events.push(Event::open(range.start_ns));
            self.unannounced.pop_front();
        }
    }
}

#[derive(Default)]
pub struct Ranges {
    threads: BTreeMap<TrackId, Open>,
    /// Where pauses are drawn.
    track: Option<TrackId>,
    pause: Option<Event>,
}

impl Ranges {
    pub fn pause(&mut self, process: TrackId, at_ns: i64, cx: &mut Context) {
        let pause = self.not_captured(process, at_ns..at_ns, cx);
        self.pause.get_or_insert(pause);
    }

    /// The slice that marks a period of which the recording tells nothing.
    pub fn not_captured(&mut self, process: TrackId, period: Range<i64>, cx: &mut Context) -> Event {
        let track = Track::new(TrackKind::GROUP, process, cx.intern("Capture"), 0);
        let track = *self.track.get_or_insert_with(|| cx.add_track(track));
        Event::slice(Category::RANGE, key::NOT_CAPTURED, track, period.start, period.end)
    }

    pub fn resume(&mut self, at_ns: i64, out: &mut Output) {
        out.batch().events.extend(self.pause.take().map(|pause| closed(pause, at_ns)));
    }

    /// Whether a slice that has just ended lies within a pause, and has no command that was captured.
    #[inline]
    pub fn hides(&self, slice: &Event) -> bool {
        self.pause
            .is_some_and(|pause| slice.start_ns >= pause.start_ns && !slice.flags.contains(Flags::FLOW_OUT))
    }

    pub fn begin(&mut self, thread: TrackId, name: &str, at_ns: i64, out: &mut Output, cx: &mut Context) {
        let open = self.threads.entry(thread).or_default();
        if open.ranges.len() < DEEPEST {
            open.ranges.push(Event::slice(Category::RANGE, cx.intern(name), thread, at_ns, at_ns));
            open.unannounced.push_back(out.sort.count());
        } else {
            open.beyond += 1;
            out.note(&format!(
                "ranges inside {DEEPEST} others are left out; is a clscope_range_end missing?"
            ));
        }
    }

    pub fn end(&mut self, thread: TrackId, at_ns: i64, out: &mut Output) {
        let open = self.threads.entry(thread).or_default();
        if open.beyond > 0 {
            return open.beyond -= 1;
        }
        open.announce_long(out);
        open.unannounced.pop_back();
        match open.ranges.pop() {
            Some(range) if self.hides(&range) => {}
            Some(range) => out.batch().events.push(closed(range, at_ns)),
            None => out.note("the program ended a range on a thread that had none open"),
        }
    }

    /// Gives notice of the open ranges that have become long.
    pub fn announce_long(&mut self, out: &mut Output) {
        self.threads.values_mut().for_each(|open| open.announce_long(out));
    }

    /// The names of a thread's open ranges, the outermost first.
    pub fn open_names(&self, thread: TrackId) -> impl Iterator<Item = Name> {
        self.threads.get(&thread).into_iter().flat_map(|open| &open.ranges).map(|range| range.name)
    }

    /// Cuts off the ranges of a thread that was gone at `at_ns`.
    pub fn abandon(&mut self, thread: TrackId, at_ns: i64, out: &mut Output) {
        let open = self.threads.remove(&thread).unwrap_or_default();
        // However short they were, they come only at the end of the trace.
        let unannounced = open.ranges.iter().rev().take(open.unannounced.len());
        out.batch().events.extend(unannounced.map(|range| Event::open(range.start_ns)));
        let ranges = open.ranges.into_iter();
        out.last.events.extend(ranges.filter(|range| !self.hides(range)).map(|range| cut_off(range, at_ns)));
    }

    /// When the oldest range or pause that is still open began.
    pub fn oldest_ns(&self) -> Option<i64> {
        let ranges = self.threads.values().filter_map(|open| open.ranges.first());
        ranges.chain(&self.pause).map(|range| range.start_ns).min()
    }

    /// Closes all that is open when the process has ended at `end_ns`.
    pub fn finish(&mut self, end_ns: i64, out: &mut Output) {
        while let Some(&thread) = self.threads.keys().next() {
            self.abandon(thread, end_ns, out);
        }
        self.resume(end_ns, out);
    }
}

fn closed(range: Event, at_ns: i64) -> Event {
    Event { end_ns: at_ns.max(range.start_ns), ..range }
}
