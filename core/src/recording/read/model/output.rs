//! Where the processes of a recording put what they have made of their records.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::symbols::Symbols;
use super::timing_costs::TimingCosts;
use crate::bus::sort::Sort;
use crate::recording::format::field;
use crate::{Batch, Event, Flags, Place, Stacks, TrackId};

#[derive(Default)]
pub struct Output {
    pub sort: Sort,
    /// Unfinished slices and clocks, which end the trace.
    pub last: Batch,
    pub notes: IndexSet<String>,
    pub stacks: Stacks,
    pub symbols: Symbols,
    pub timing_costs: TimingCosts,
    /// The latest thread that had each of the system's ids.
    pub thread_tracks: HashMap<u64, TrackId>,
    /// How many ids events have been given.
    pub ids: u64,
    /// How many threads and queues have been given tracks.
    pub threads: u64,
    pub queues: u64,
    pub lost: u64,
    pub overwritten: u64,
    pub unfinished: u64,
    pub left_at_exit: u64,
    pub abrupt_ends: u64,
    pub departures: u64,
    pub refused_commands: u64,
    /// How many commands are known to have finished, though their timestamps are not in the recording.
    pub times_lost: u64,
    /// How many functions that may enqueue work were handed to the program without a hook.
    pub untraced_functions: u64,
}

impl Output {
    #[inline]
    pub fn batch(&mut self) -> &mut Batch {
        &mut self.sort.held
    }

    pub fn note(&mut self, message: &str) {
        self.notes.insert(message.into());
    }

    /// Counts lost records. The number comes from the file, so it is kept from overflowing later sums.
    pub fn lose(&mut self, count: u64) {
        self.lost = self.lost.saturating_add(count).min(1 << 62);
    }
}

/// A slice that was still running when its process ended at `end_ns`.
pub fn cut_off(event: Event, end_ns: i64) -> Event {
    Event { end_ns: end_ns.max(event.end_ns), flags: event.flags | Flags::UNFINISHED, ..event }
}

/// Gives the batch's last event the public fields of `body`, as hidden ones.
#[inline]
pub fn hide(body: &[u64], batch: &mut Batch) {
    if let Some(event) = batch.events.last_mut() {
        field::public(body).for_each(|(key, value)| batch.fields.add(event, Place::Hidden, key, value));
    }
}
