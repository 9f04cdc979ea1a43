//! A device's accounts, which also take a long command that comes after others that began later (see `order`).
//! That is one which never ended, or any in a run that cannot be read twice.
//!
//! Such a command goes into a snapshot of the accounts from its start. From there to its end the device was busy, so
//! the result replaces what the later snapshots, and the present accounts, say of that time.
//!
//! The paths of the commands beside it were found without it. So their launches name the *epoch* between two snapshots
//! that they lie in, and the history tells at the end in which epochs the device was busy after all.

use clscope_core::Category;

use super::causes::Causes;
use super::device::Device;
use super::periods::Window;
use crate::work::{between, grow};

/// A recording cannot announce a command, whose start it learns only at the end. For those there is a snapshot
/// whenever the device's time so far, divided by this, has passed. So their number grows only with its logarithm.
const SPACING: u64 = 100;
const LEAST_SPACING_NS: u64 = 1_000_000;

/// The accounts of all commands that began before `before_ns`.
struct Snapshot {
    before_ns: i64,
    accounts: Device,
    /// The index of the first epoch after it.
    epoch: usize,
}

/// Whether a command that came late ran during an epoch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    None,
    /// It began somewhere within the epoch.
    Partial,
    Whole,
}

pub struct History {
    pub now: Device,
    /// In order of time. A snapshot begins a new one, and so does the arrival of a late command.
    pub epochs: Vec<Overlap>,
    /// How much time of long commands the accounts may lack, since their starts became known too late.
    pub misplaced_ns: u64,
    /// In order of time. There are none until the first checkpoint.
    snapshots: Vec<Snapshot>,
}

impl History {
    pub fn new(first_ns: i64) -> Self {
        Self { now: Device::new(first_ns), epochs: Vec::new(), misplaced_ns: 0, snapshots: Vec::new() }
    }

    /// Lets `book` put a command into the accounts as they were at its start. `checkpoint_ns` is the latest checkpoint.
    /// If the command is late, this returns the gaps that others were thought to have ended since its start.
    pub fn add(
        &mut self,
        category: Category,
        [start_ns, end_ns]: [i64; 2],
        checkpoint_ns: Option<i64>,
        window: Window,
        book: impl FnOnce(&mut Device),
    ) -> Option<Causes> {
        if start_ns >= self.now.latest_start_ns {
            if checkpoint_ns > Some(self.now.latest_start_ns) || self.is_time_for_a_snapshot(start_ns) {
                self.snapshots.push(Snapshot {
                    before_ns: start_ns,
                    accounts: self.now.clone(),
                    epoch: self.epochs.len(),
                });
                self.epochs.push(Overlap::None);
            }
            book(&mut self.now);
            return None;
        }
        let went_back = (end_ns >= self.now.latest_start_ns).then(|| self.go_back_to(start_ns)).flatten();
        let known_from_ns = went_back.as_ref().map_or(&self.now, |(then, _)| then).latest_start_ns;
        grow(&mut self.misplaced_ns, between(window.clip(start_ns), window.clip(known_from_ns.min(end_ns))));
        // Only a false progress mark brings a command that ended too early for this, or began before all snapshots.
        let Some((mut filled, first_later)) = went_back else {
            book(&mut self.now);
            return None;
        };
        let withdrawn = self.now.all_gaps().since(&filled.all_gaps());
        book(&mut filled);
        let later = self.snapshots[first_later..].iter_mut().map(|snapshot| &mut snapshot.accounts);
        later.chain([&mut self.now]).for_each(|accounts| accounts.fill_from(&filled, category, window));
        Some(withdrawn)
    }

    fn is_time_for_a_snapshot(&self, start_ns: i64) -> bool {
        let spacing_ns = || (between(self.now.first_ns, start_ns) / SPACING).max(LEAST_SPACING_NS);
        self.snapshots
            .last()
            .is_some_and(|last| between(last.accounts.latest_start_ns, start_ns) > spacing_ns())
    }

    /// The accounts at `start_ns` or soon after, and the index of the first snapshot that a command from then belongs in.
    /// The epochs since then are marked as overlapped.
    fn go_back_to(&mut self, start_ns: i64) -> Option<(Device, usize)> {
        let mut index = self.snapshots.partition_point(|snapshot| snapshot.before_ns < start_ns);
        let (mut then, epoch) = match self.snapshots.get(index) {
            Some(snapshot) => (snapshot.accounts.clone(), snapshot.epoch),
            None => (self.now.clone(), self.epochs.len()),
        };
        if start_ns < then.latest_start_ns {
            // It began between two snapshots, and there is no telling which of their gaps it filled.
            let earlier = &self.snapshots[index.checked_sub(1)?];
            then.unsee_gaps_since(&earlier.accounts);
            for overlap in &mut self.epochs[earlier.epoch..epoch] {
                *overlap = Overlap::Partial.max(*overlap);
            }
        } else {
            if start_ns < then.first_ns {
                then = Device::new(start_ns);
            }
            self.snapshots.insert(index, Snapshot { before_ns: start_ns, accounts: then.clone(), epoch });
            index += 1;
        }
        self.epochs[epoch..].fill(Overlap::Whole);
        self.epochs.push(Overlap::None);
        Some((then, index))
    }
}
