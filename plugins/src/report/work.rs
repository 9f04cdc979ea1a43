//! What a slice adds to a total.

use clscope_core::{Event, Fields, Flags, key};

/// How many calls or commands a slice stands for, and how long they took together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// How many calls or commands.
    pub count: u64,
    /// Their summed duration.
    pub ns: u64,
}

impl Work {
    /// The work of a finished slice. The driver's own duration counts, unless it was unusable.
    pub fn of(slice: &Event, fields: &Fields) -> Option<Self> {
        if !slice.is_slice() || slice.flags.intersects(Flags::UNFINISHED | Flags::WAITING) {
            return None;
        }
        let number = |key| fields.get(slice, key)?.as_u64();
        let measured = || number(key::DEVICE_NS).filter(|_| !slice.flags.contains(Flags::ESTIMATED));
        Some(match number(key::BUSY_NS) {
            Some(ns) => Self { count: number(key::COUNT).unwrap_or(1).max(1), ns },
            None => Self { count: 1, ns: measured().unwrap_or(slice.duration_ns().max(0) as u64) },
        })
    }

    /// Adds other work to this total.
    pub fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.ns = self.ns.saturating_add(other.ns);
    }
}
