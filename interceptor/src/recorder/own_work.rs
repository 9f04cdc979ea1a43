//! Records the time for which work of ours holds up a thread of the program. A report would take it for the program's own.

use clscope_core::recording::format::record;

use super::writer::Writer;
use crate::sys::clock;

/// Shorter work, of some microseconds, is not recorded.
const NOTICEABLE_TICKS: u64 = 30_000;

/// Work that ends when this is dropped. Within other such work it stands for nothing.
#[must_use]
pub struct OwnWork<'a>(Option<&'a Writer>);

impl Writer {
    /// Begins work that may take long.
    pub fn own_work(&self) -> OwnWork<'_> {
        self.own_work_since(clock::tick())
    }

    /// The same for work that began at `tick`, or with the end of the last record if that is later.
    #[inline]
    pub fn own_work_since(&self, tick: u64) -> OwnWork<'_> {
        if self.own_work_from.get().is_some() {
            return OwnWork(None);
        }
        self.own_work_from.set(Some(tick.max(self.previous_end())));
        OwnWork(Some(self))
    }

    /// Runs a callback of the program, whose time is its own even if our work has set it off.
    pub fn outside_own_work(&self, callback: impl FnOnce()) {
        let was_working = self.end_own_work();
        callback();
        self.own_work_from.set(was_working.then(clock::tick));
    }

    /// Says whether there was any.
    fn end_own_work(&self) -> bool {
        let Some(from) = self.own_work_from.get() else { return false };
        let now = clock::tick();
        // Where each record is written out or lost, this one would only add to that.
        if now.saturating_sub(from) > NOTICEABLE_TICKS && self.keeps_records_in_slab() {
            self.bare(record::OVERHEAD, from, now);
        }
        self.own_work_from.set(None);
        true
    }
}

impl Drop for OwnWork<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.map(Writer::end_own_work);
    }
}
