//! What a trace lacks. The user is told of that also where no summary is printed.

use clscope_core::{Batch, key};
use clscope_plugins::Tally;

#[derive(Clone, Default)]
pub struct Gaps {
    tally: Tally,
    /// Whether any of the program's processes were still running at its end.
    pub survivors: bool,
}

impl Gaps {
    pub fn observe(&mut self, batch: &Batch) {
        self.tally.add_batch(batch);
    }

    pub fn has_losses(&self) -> bool {
        self.tally.lost() > 0
    }

    /// Whether a process of the recording had not ended. Not each of those has a file in the live folder.
    pub fn has_running_process(&self) -> bool {
        self.tally.total(key::STILL_RUNNING) > 0
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let totals = [("records lost", self.tally.lost()), ("commands unfinished", self.tally.unfinished())];
        totals.into_iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what}: {count}"))
    }
}
