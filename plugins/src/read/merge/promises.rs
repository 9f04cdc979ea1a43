//! What a merge promises for one of its parts, from that part's progress marks.
//!
//! A plugin may stop waiting for an open slice once many others have passed, and relies on a `Kind::OPEN` notice then.
//! A reader gives that after so many slices of its own, but in a merge the other parts' pass too. So while a part has
//! a slice open, its promised end lags until the notice must have come.

use std::collections::VecDeque;

use clscope_core::{Event, Kind};

pub struct Promises {
    slices: u64,
    latest: Event,
    /// The ends of the marks that are too young to pass on, each with how many slices had come before it.
    young: VecDeque<(u64, i64)>,
    /// The end of the last mark before those.
    old_end_ns: i64,
}

impl Default for Promises {
    fn default() -> Self {
        let latest = Event::progress(i64::MIN, i64::MIN);
        Self { slices: 0, latest, young: VecDeque::new(), old_end_ns: i64::MIN }
    }
}

impl Promises {
    pub fn see(&mut self, event: &Event) {
        self.slices += u64::from(event.is_slice());
        if event.kind != Kind::PROGRESS {
            return;
        }
        self.latest = *event;
        if self.young.back().is_none_or(|&(before, _)| before < self.slices) {
            self.young.push_back((self.slices, event.end_ns));
        }
        while let Some(&(before, end_ns)) = self.young.front()
            && self.slices - before >= Event::LONGEST_UNANNOUNCED
        {
            self.old_end_ns = end_ns;
            self.young.pop_front();
        }
    }

    /// No later slice of the part starts before this.
    pub fn start_ns(&self) -> i64 {
        self.latest.start_ns
    }

    /// No later slice of the part ends before this, and those that start before it have been announced.
    pub fn end_ns(&self) -> i64 {
        self.old_end_ns.max(self.latest.start_ns).min(self.latest.end_ns)
    }
}
