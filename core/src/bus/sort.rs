//! Puts events in order of end time, holding back no more than the progress marks demand.

use crate::{Batch, Context, Event, Flags, Kind, Plugin, Result};

/// Events that wait for their turn.
#[derive(Default)]
pub(crate) struct Sort {
    pub(crate) held: Batch,
    spare: Batch,
    /// How many events the last release left behind.
    kept: usize,
}

impl Sort {
    /// Moves the events that end at or before `until_ns` to `out`, in order, and then the oldest of
    /// the others until `at_most` are left. Returns the earliest start among those left.
    pub(crate) fn release(&mut self, until_ns: i64, at_most: usize, out: &mut Batch) -> i64 {
        self.held.events.sort_by_key(turn);
        let due = self.held.events.partition_point(|event| turn(event) <= until_ns);
        let (due, rest) = self.held.events.split_at(due.max(self.held.events.len().saturating_sub(at_most)));
        due.iter().for_each(|event| out.copy_from(&self.held, event));
        self.spare.clear();
        rest.iter().for_each(|event| self.spare.copy_from(&self.held, event));
        std::mem::swap(&mut self.held, &mut self.spare);
        self.kept = self.held.events.len();
        self.held.events.iter().map(|event| event.start_ns).min().unwrap_or(i64::MAX)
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
                Kind::SLICE | Kind::INSTANT | Kind::COUNTER | Kind::FLOW => {
                    self.held.copy_from(&input, event)
                }
                // Skipping marks while the backlog has barely grown keeps the total work linear.
                Kind::PROGRESS if self.kept > Batch::SIZE && self.held.events.len() < self.kept * 3 / 2 => {}
                Kind::PROGRESS => {
                    let earliest = self.release(event.end_ns, usize::MAX, batch);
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
