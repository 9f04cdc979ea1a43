//! How long a device was busy, and why it was not.

use clscope_core::Category;

use super::{Causes, Step};
use crate::work::{between, grow};

/// The time that intervals cover, when they come in order of start.
#[derive(Clone, Copy, Debug)]
pub struct Cover {
    pub until_ns: i64,
    pub ns: u64,
}

impl Cover {
    /// Returns how much of the step's new time was not work: the gaps inside a merged slice.
    fn add(&mut self, step: &Step) -> u64 {
        let new = between(step.start_ns.max(self.until_ns), step.end_ns);
        let work = if step.work.count > 1 { new.min(step.work.ns) } else { new };
        self.until_ns = self.until_ns.max(step.end_ns);
        grow(&mut self.ns, work);
        new - work
    }
}

/// A device, from the start of its first command to the end of its last. Markers and barriers do not count.
#[derive(Debug)]
pub struct Device {
    pub first_ns: i64,
    pub busy: Cover,
    pub kernels: Cover,
    pub transfers: Cover,
    either: Cover,
    pub idle: Causes,
}

impl Device {
    pub fn new(first_ns: i64) -> Self {
        let none = Cover { until_ns: first_ns, ns: 0 };
        Self { first_ns, busy: none, kernels: none, transfers: none, either: none, idle: Causes::default() }
    }

    pub fn run(&mut self, command: &Step) {
        grow(&mut self.idle[super::Cause::NotCaptured], self.busy.add(command));
        match command.category {
            Category::KERNEL => self.kernels.add(command),
            Category::TRANSFER => self.transfers.add(command),
            _ => return,
        };
        self.either.add(command);
    }

    /// The time in which a transfer and a kernel both ran.
    pub fn hidden_transfer_ns(&self) -> u64 {
        self.transfers.ns.saturating_sub(self.either.ns.saturating_sub(self.kernels.ns))
    }
}
