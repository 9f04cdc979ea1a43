//! Puts events in order of end time, holding back no more than the progress marks demand.

use std::ops::Range;

use crate::{Batch, Context, Event, Flags, Kind, Plugin, Result};

/// Events that wait for their turn.
#[derive(Default)]
pub(crate) struct Sort {
    pub(crate) held: Batch,
    spare: Batch,
    /// Which of the held events have their turn, and are not yet taken.
    due: Range<usize>,
    /// How many events the last release left behind.
    kept: usize,
    /// The size of the fields when they last had none of taken events.
    tidy_size: usize,
    /// How many events are no longer held.
    gone: u64,
}

impl Sort {
    /// Makes the events that end at or before `until_ns` due, and then the oldest of the others until
    /// `at_most` are left. Returns the earliest start among those left.
    pub(crate) fn release(&mut self, until_ns: i64, at_most: usize) -> i64 {
        let events = &mut self.held.events;
        events.sort_by_key(turn);
        let due =
            events.partition_point(|event| turn(event) <= until_ns).max(events.len().saturating_sub(at_most));
        (self.due, self.kept) = (0..due, events.len() - due);
        events[due..].iter().map(|event| event.start_ns).min().unwrap_or(i64::MAX)
    }

    /// The events that have their turn, in order.
    pub(crate) fn due(&self) -> &[Event] {
        &self.held.events[self.due.clone()]
    }

    /// How many events have come so far.
    pub(crate) fn count(&self) -> u64 {
        self.gone + self.held.events.len() as u64
    }

    pub(crate) fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Moves up to `at_most` due events to `out`, and says how many. All must go before the next release.
    pub(crate) fn take(&mut self, at_most: usize, out: &mut Batch) -> usize {
        let count = self.due.len().min(at_most);
        self.held.events[self.due.start..][..count].iter().for_each(|event| out.copy_from(&self.held, event));
        self.due.start += count;
        if self.due.is_empty() {
            self.gone += self.held.events.drain(..std::mem::take(&mut self.due).end).len() as u64;
            if self.held.fields.size() > 3 * self.tidy_size {
                self.spare.clear();
                self.held.events.iter().for_each(|event| self.spare.copy_from(&self.held, event));
                std::mem::swap(&mut self.held, &mut self.spare);
                self.tidy_size = self.held.fields.size();
            }
        }
        count
    }
}

fn turn(event: &Event) -> i64 {
    if event.flags.contains(Flags::UNFINISHED) { i64::MAX } else { event.end_ns }
}

impl Plugin for Sort {
    fn process(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        let input = std::mem::take(batch);
        for event in &input.events {
            match event.kind {
                Kind::SLICE | Kind::INSTANT | Kind::COUNTER | Kind::FLOW | Kind::SAMPLE => {
                    self.held.copy_from(&input, event)
                }
                // Skipping marks while the backlog has barely grown keeps the total work linear.
                Kind::PROGRESS if self.kept > Batch::SIZE && self.held.events.len() < self.kept * 3 / 2 => {}
                Kind::PROGRESS => {
                    let earliest = self.release(event.end_ns, usize::MAX);
                    self.take(usize::MAX, batch);
                    batch.events.push(Event::progress(event.start_ns.min(earliest), event.end_ns));
                }
                _ => batch.copy_from(&input, event),
            }
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        self.held.events.sort_by_key(turn);
        std::mem::swap(batch, &mut self.held);
        Ok(())
    }
}
