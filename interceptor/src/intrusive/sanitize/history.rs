//! The uses of memory by commands that the host does not know to be complete, and the pairs that nothing orders.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use clscope_evidence::Action;

use super::allocations::Allocation;
use super::order::{Clock, Order, Point, Step};
use super::ranges::{Ranges, overlap, shift};
use super::subject::Subject;
use crate::sys::sync::lock;

const MAX_USES: usize = 1024;
/// Each callback goes through these, so there are fewer.
const MAX_CALLED_BACK: usize = 256;
/// With how many earlier uses a new one is paired, of those that write its bytes and again of the others.
const MAX_PAIRS: usize = 8;

pub enum Manner {
    /// A transfer, whose arguments say just what it does.
    Declared(Action),
    /// Mapped memory, which the host may use at any time until it is unmapped.
    Mapped { writes: bool },
    /// The operand of a launch with this index. Its bytes are those that the launch could reach.
    Operand(Arc<Subject>, usize),
}

pub struct Use {
    pub step: Arc<Step>,
    pub allocation: Arc<Allocation>,
    pub bytes: Ranges,
    pub manner: Manner,
}

impl Use {
    /// Whether all is known that will be known without an experiment.
    pub fn is_scanned(&self) -> bool {
        !matches!(&self.manner, Manner::Operand(subject, _) if subject.scans.get().is_none())
    }

    /// The range from the first byte that it has written to the last. Until a launch is scanned, that is all.
    pub fn changed(&self) -> Range<usize> {
        match &self.manner {
            Manner::Declared(Action::Reads) | Manner::Mapped { writes: false } => 0..0,
            Manner::Operand(subject, index) if self.is_scanned() => {
                let scan = subject.scans.get().and_then(|scans| scans.get(*index));
                scan.map_or(0..0, |scan| shift(&scan.changed, self.bytes.hull().start))
            }
            _ => self.bytes.hull(),
        }
    }

    fn may_conflict_with(&self, other: &Self) -> bool {
        let may_write = |it: &Self| matches!(it.manner, Manner::Operand(..)) || !it.changed().is_empty();
        (may_write(self) || may_write(other)) && !self.bytes.intersection(&other.bytes).is_empty()
    }
}

/// The bytes that one use writes and another touches, and how it touches them.
pub type Meeting = (Range<usize>, Action);

/// A mapping that the program has not yet undone.
pub struct Mapping {
    /// Its memory object, or 0 for SVM.
    pub object: u64,
    pub addresses: Range<usize>,
    pub usage: Arc<Use>,
}

/// A use, with copies of what rules out most pairs. Each new use is held against all these.
struct Entry {
    serial: u64,
    chain: u64,
    usage: Arc<Use>,
}

#[derive(Default)]
pub struct History {
    uses: VecDeque<Entry>,
    /// The uses of commands that wait for a user event. What the host learns before it sets that comes before them.
    gated: Vec<Arc<Use>>,
    /// The latest uses that only a callback has shown to be complete.
    called_back: VecDeque<Entry>,
    pub mappings: Vec<Mapping>,
    /// Pairs of an earlier and a later use that nothing orders. They may yet prove to be of different bytes.
    pub suspects: VecDeque<(Arc<Use>, Arc<Use>)>,
    /// Such pairs that only a callback orders.
    pub doubts: Vec<(Arc<Use>, Arc<Use>)>,
    /// Whether a use has been left out of a pair since this was last cleared.
    pub has_overflowed: bool,
    /// What is no longer needed. It may hold the driver's objects, so it is dropped outside the lock.
    pub discarded: Vec<Arc<Use>>,
}

impl History {
    pub fn add(&mut self, new: Arc<Use>, order: &Order) {
        if order.is_gated(&new.step) {
            return self.gated.push(new);
        }
        let (serial, chain) = (new.allocation.memory.serial, new.step.point.chain);
        let rivals = |entries: &VecDeque<Entry>| {
            let on_others = entries.iter().rev().filter(|it| it.serial == serial && it.chain != chain);
            let is_unordered = |earlier: &&Arc<Use>| {
                !new.step.clock.has(earlier.step.point)
                    && !earlier.step.clock.has(new.step.point)
                    && earlier.may_conflict_with(&new)
            };
            Vec::from_iter(on_others.map(|it| &it.usage).filter(is_unordered).cloned())
        };
        let writes_there = |earlier: &Arc<Use>| overlap(&earlier.changed(), &new.bytes.hull());
        let pairs = |rivals: Vec<Arc<Use>>| {
            let (writers, others): (Vec<_>, Vec<_>) = rivals.into_iter().partition(writes_there);
            let latest = writers.into_iter().take(MAX_PAIRS).chain(others.into_iter().take(MAX_PAIRS));
            latest.map(|earlier| (earlier, new.clone()))
        };
        let mut running = rivals(&self.uses);
        running.retain(|earlier| !order.is_complete(earlier.step.point));
        self.has_overflowed |= running.iter().filter(|earlier| writes_there(earlier)).count() > MAX_PAIRS;
        self.suspects.extend(pairs(running));
        self.doubts.extend(pairs(rivals(&self.called_back)));
        let is_missed = |point: &Point| !new.step.clock.has(*point) && !order.is_complete(*point);
        self.has_overflowed |= lock(&new.allocation.forgotten).iter().any(is_missed);
        self.uses.push_back(Entry { serial, chain, usage: new });
        if self.uses.len() > MAX_USES
            && let Some(Entry { usage: oldest, .. }) = self.uses.pop_front()
        {
            let point = oldest.step.point;
            let mut forgotten = lock(&oldest.allocation.forgotten);
            forgotten.retain(|earlier| earlier.chain != point.chain && !order.is_complete(*earlier));
            forgotten.push(point);
            drop(forgotten);
            self.discarded.push(oldest);
        }
    }

    /// Pairs a use by the device with the mappings that are open.
    pub fn hold_against_mappings(&mut self, new: &Arc<Use>, order: &Order) {
        if order.is_gated(&new.step) || new.allocation.is_fine_grained {
            return;
        }
        let open = self.mappings.iter().map(|mapping| &mapping.usage);
        let hit = open.filter(|it| Arc::ptr_eq(&it.allocation, &new.allocation) && it.may_conflict_with(new));
        self.suspects.extend(hit.map(|mapped| (mapped.clone(), new.clone())));
    }

    /// Takes in the commands that no user event holds back any more.
    pub fn open_gates(&mut self, order: &Order) {
        std::mem::take(&mut self.gated).into_iter().for_each(|usage| self.add(usage, order));
    }

    /// Whether a command that may still be running writes any of these bytes.
    pub fn is_being_written(&self, allocation: &Arc<Allocation>, bytes: &Range<usize>) -> bool {
        let mut uses = self.uses.iter().map(|it| &it.usage).chain(&self.gated);
        uses.any(|it| Arc::ptr_eq(&it.allocation, allocation) && overlap(&it.changed(), bytes))
    }

    /// The commands on an allocation that may still be running, with all that comes before them.
    pub fn users_of(&self, allocation: &Allocation) -> Clock {
        let mut clock = Clock::default();
        for entry in self.uses.iter().filter(|it| it.serial == allocation.memory.serial) {
            clock.join(&entry.usage.step.clock);
        }
        clock
    }

    /// Takes the uses of complete commands out of those that can race.
    pub fn retire(&mut self, order: &Order) {
        let (complete, running): (Vec<_>, Vec<_>) =
            self.uses.drain(..).partition(|it| order.is_complete(it.usage.step.point));
        self.uses = running.into();
        self.called_back.extend(complete);
        let (awaited, rest): (Vec<_>, Vec<_>) =
            self.called_back.drain(..).partition(|it| order.is_awaited(it.usage.step.point));
        self.called_back = rest.into();
        let surplus = self.called_back.drain(..self.called_back.len().saturating_sub(MAX_CALLED_BACK));
        self.discarded.extend(awaited.into_iter().chain(surplus).map(|it| it.usage));
    }

    /// Gives up the uses that only a callback has shown to be complete. They keep their contexts alive.
    pub fn take_called_back(&mut self) -> Vec<Arc<Use>> {
        self.called_back.drain(..).map(|it| it.usage).collect()
    }

    fn forget_uses(&mut self, is_over: impl Fn(Point) -> bool) {
        let (over, rest): (Vec<_>, Vec<_>) = self.uses.drain(..).partition(|it| is_over(it.usage.step.point));
        self.uses = rest.into();
        self.discarded.extend(over.into_iter().map(|it| it.usage));
    }

    /// Forgets these commands' uses, and their pairs too.
    pub fn withdraw(&mut self, is_withdrawn: impl Fn(Point) -> bool) {
        self.forget_uses(&is_withdrawn);
        self.discarded.extend(self.gated.extract_if(.., |it| is_withdrawn(it.step.point)));
        for (first, second) in std::mem::take(&mut self.suspects) {
            if is_withdrawn(first.step.point) || is_withdrawn(second.step.point) {
                self.discarded.extend([first, second]);
            } else {
                self.suspects.push_back((first, second));
            }
        }
    }
}
