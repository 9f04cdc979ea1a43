//! Launches that follow each other in one queue, and whose results one command reads.

use std::sync::Arc;

use opencl_sys::*;

use super::allocations::Ticket;
use super::order::Step;
use super::scan::{Passes, Scan, Words};
use super::sequence::Sequence;
use super::subject::Subject;
use super::workbench::{Division, Scratch, Workbench};
use crate::api::{DispatchTable, Driver, Handle};
use crate::intrusive::owned::{Owned, Result};

const MAX_LAUNCHES: usize = 16;
/// Each operand takes one.
const SLOTS: usize = 256;

/// An inspection whose commands are in the queue.
pub struct Running {
    pub subject: Arc<Subject>,
    /// The event of its last command.
    pub end: Owned,
    /// Those of the others, if they are in a chain.
    pub _events: Vec<Owned>,
    pub _tickets: Vec<Ticket>,
    pub first_slot: usize,
    /// Its scan is among these.
    pub passes: Passes,
    /// What the launch has run on, if that is still needed.
    pub shadows: Vec<Scratch>,
}

pub struct Batch {
    pub workbench: Arc<Workbench>,
    queue: Arc<Owned>,
    pub launches: Vec<Running>,
    pub results: Arc<Scratch>,
    /// Earlier launches have run on these. The queue is in order, so later ones can have them at once.
    pub spare_shadows: Vec<Scratch>,
    /// Whether another thread has enqueued a scan, which may look at the results at any later time.
    pub was_helped: bool,
}

impl Batch {
    /// An empty one, with room for a launch with this many operands.
    pub fn new(workbench: Arc<Workbench>, queue: Handle, operands: usize) -> Result<Self> {
        let (retain, release) = (DispatchTable::clRetainCommandQueue, DispatchTable::clReleaseCommandQueue);
        Ok(Self {
            // SAFETY: the driver has just answered questions about the queue.
            queue: Arc::new(unsafe { Owned::retain(workbench.table, queue, retain, release) }?),
            results: Arc::new(workbench.scratch(size_of::<Words>() * SLOTS.max(operands), None)?),
            workbench,
            launches: Vec::new(),
            spare_shadows: Vec::new(),
            was_helped: false,
        })
    }

    pub fn next_slot(&self) -> usize {
        self.launches.last().map_or(0, |last| last.first_slot + last.subject.operands.len())
    }

    pub fn has_room(&self, queue: Handle, operands: usize) -> bool {
        self.queue.get() == queue && self.next_slot() + operands <= SLOTS
    }

    /// How much of the device's memory it holds.
    pub fn bytes(&self) -> usize {
        let inputs = self.launches.iter().map(|running| running.subject.input_bytes());
        inputs.chain(self.spare_shadows.iter().map(|shadow| shadow.size)).sum()
    }

    pub fn is_full(&self) -> bool {
        self.launches.len() >= MAX_LAUNCHES || self.bytes() > self.workbench.idle_bytes() / 3
    }

    pub fn take_shadow(&mut self, size: usize, division: Division) -> Result<Scratch> {
        self.workbench
            .scratch_among(&mut self.spare_shadows, size, division)
            .map_or_else(|| self.workbench.scratch(size, division), Ok)
    }

    /// Enqueues the read of the results, for a batch that has a launch.
    pub fn seal(self) -> Sealed {
        let last = self.launches.last().expect("an empty batch is not sealed");
        let mut words = vec![Words::default(); self.next_slot()];
        let (table, queue) = (self.workbench.table, self.queue.get());
        let mut sequence = Sequence::new(table, queue, false, vec![last.end.get() as u64]);
        let (results, size, place) =
            (self.results.buffer.get(), size_of_val(&words[..]), words.as_mut_ptr().cast());
        // SAFETY: the words are kept until the read is over.
        let end = sequence.add_with_event(|count, list, event| unsafe {
            table.clEnqueueReadBuffer(queue, results, CL_FALSE, 0, size, place, count, list, event)
        });
        let reading = Reading {
            table,
            queue: self.queue.clone(),
            end: end.ok(),
            last: last.subject.step.clone(),
            launches: self.launches.len() as u32,
        };
        Sealed { batch: self, reading: Arc::new(reading), words }
    }

    /// Gives back its buffers, once all its commands are over.
    pub fn recycle(self) {
        let results = Arc::into_inner(self.results).filter(|_| !self.was_helped);
        let shadows = self.launches.into_iter().flat_map(|running| running.shadows);
        self.workbench.recycle(shadows.chain(self.spare_shadows).chain(results));
    }
}

/// The command that reads a batch's results.
pub struct Reading {
    pub table: &'static DispatchTable,
    pub queue: Arc<Owned>,
    /// `None` if the driver has refused it.
    pub end: Option<Owned>,
    /// The last of the launches.
    pub last: Arc<Step>,
    pub launches: u32,
}

impl Reading {
    pub fn status(&self) -> cl_int {
        self.end.as_ref().map_or(CL_OUT_OF_RESOURCES, |end| Driver::behind(self.table).status(end.get()))
    }
}

pub struct Sealed {
    pub batch: Batch,
    pub reading: Arc<Reading>,
    /// The driver writes here until the reading is over.
    words: Vec<Words>,
}

impl Sealed {
    /// What the scans of one of its launches have found, once the reading is complete; `None` if they have not run.
    pub fn scans(&self, running: &Running) -> Option<Vec<Scan>> {
        let slots = &self.words[running.first_slot..][..running.subject.operands.len()];
        slots.iter().map(|words| running.passes.have_written(words).then(|| Scan::read(words))).collect()
    }
}
