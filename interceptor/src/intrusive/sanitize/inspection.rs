//! Runs a launch on padded copies of its memory, between two passes of the kernel in `scan.cl`.
//!
//! All of it goes into the program's own queue, so it needs no waiting, and works behind a user event too.

use std::ptr::null_mut;
use std::sync::Arc;

use opencl_sys::CL_MEM_OBJECT_IMAGE1D_BUFFER;

use super::batch::Batch;
use super::ranges::shift;
use super::scan::{Layout, MAX_OPERANDS, Passes};
use super::scanner::{Scanner, Source};
use super::sequence::Sequence;
use super::subject::{Operand, Subject, arguments_in};
use super::verdicts::hash;
use super::workbench::Scratch;
use crate::api::{Driver, Handle};
use crate::intrusive::launch::Value;
use crate::intrusive::memory::{Allocation, Image};
use crate::intrusive::objects::Setting;
use crate::intrusive::owned::{Owned, Result};

/// The program's memory behind an operand.
pub enum Origin {
    /// A buffer, and where in it the operand starts.
    Buffer(Owned, usize),
    Image(Owned, Image),
    Shared(Allocation),
}

pub struct Inspection {
    subject: Arc<Subject>,
    origins: Vec<Origin>,
    pub inputs: Arc<Vec<Scratch>>,
    pub shadows: Vec<Scratch>,
    results: Arc<Scratch>,
    pub first_slot: usize,
}

impl Inspection {
    pub fn new(subject: Arc<Subject>, origins: Vec<Origin>, batch: &mut Batch) -> Result<Self> {
        let (workbench, operands) = (&subject.workbench, &subject.operands);
        let inputs =
            operands.iter().map(|operand| workbench.scratch(operand.size().next_multiple_of(4), None));
        let shadows = operands.iter().enumerate().map(|(index, operand)| {
            let second = subject.second_shadow(operand);
            let parts = Vec::from_iter(arguments_in(&subject.launch, index).map(|(.., range)| range));
            batch.take_shadow(second + operand.padded_size(), Some(hash((operand.lead, second, parts))))
        });
        Ok(Self {
            inputs: Arc::new(inputs.collect::<Result<_>>()?),
            shadows: shadows.collect::<Result<_>>()?,
            results: batch.results.clone(),
            first_slot: batch.next_slot(),
            subject,
            origins,
        })
    }

    /// Gives a twin of the program's kernel the same arguments, with parts of the shadows for its buffers.
    pub fn set_arguments(&mut self, twin: &Owned, settings: &[Setting]) -> Result {
        let subject = &self.subject;
        for (position, (argument, setting)) in subject.launch.arguments.iter().zip(settings).enumerate() {
            match (&argument.value, setting) {
                (Value::Memory { index, .. }, _) if subject.operands[*index].image.is_none() => {}
                (_, Setting::Bytes(bytes)) => subject.workbench.set(twin, position, bytes)?,
                (_, Setting::Size(size)) => subject.workbench.set_size(twin, position, *size)?,
                _ => subject.workbench.set_object(twin, position, null_mut())?,
            }
        }
        self.point_at_shadows(twin, false)
    }

    fn point_at_shadows(&mut self, twin: &Owned, is_second_run: bool) -> Result {
        let subject = &self.subject;
        for (position, argument) in subject.launch.arguments.iter().enumerate() {
            if let Value::Memory { index, range } = &argument.value
                && let operand @ Operand { image: None, .. } = &subject.operands[*index]
            {
                let start = operand.lead + if is_second_run { subject.second_shadow(operand) } else { 0 };
                let part = self.shadows[*index].part(&subject.workbench, shift(range, start))?;
                subject.workbench.set_object(twin, position, part)?;
            }
        }
        Ok(())
    }

    /// Runs the launch on the shadows that have zeroes in place of poison.
    pub fn enqueue_second_run(&mut self, sequence: &mut Sequence, twin: &Owned) -> Result {
        self.point_at_shadows(twin, true)?;
        sequence.add(sequence.launch(twin, self.subject.work_sizes()))
    }

    pub fn enqueue_copies(&self, sequence: &mut Sequence, scanner: &mut Scanner) -> Result {
        let (table, queue) = (sequence.table, sequence.queue);
        for (index, operand) in self.subject.operands.iter().enumerate() {
            let input = self.inputs[index].buffer.get();
            match &self.origins[index] {
                Origin::Image(handle, image) => copy_image(sequence, handle.get(), *image, input)?,
                // No kernel may read such a buffer, not even ours.
                Origin::Buffer(handle, start) if operand.is_write_only() => {
                    let (from, size) = (handle.get(), operand.size());
                    // SAFETY: we hold both buffers.
                    sequence.add(|count, list, event| unsafe {
                        table.clEnqueueCopyBuffer(queue, from, input, *start, 0, size, count, list, event)
                    })?;
                }
                _ => {}
            }
        }
        for first in (0..self.origins.len()).step_by(MAX_OPERANDS) {
            self.bind(scanner, first)?;
            scanner.set_pass(0)?;
            sequence.add(sequence.launch(&scanner.kernel, scanner.work_sizes()))?;
        }
        Ok(())
    }

    /// Enqueues the scan, which also hands the launch's changes on to the program, and gives its event. Of several
    /// scans, only the first to run does anything. `is_bound` says that this scanner has just made the copies.
    pub fn enqueue_scan(
        &self,
        sequence: &mut Sequence,
        scanner: &mut Scanner,
        is_bound: bool,
    ) -> Result<Owned> {
        // The launch has run on the images themselves.
        for (origin, shadow) in self.origins.iter().zip(&self.shadows) {
            if let Origin::Image(handle, image) = origin {
                copy_image(sequence, handle.get(), *image, shadow.buffer.get())?;
            }
        }
        let (pass, mut end) = (Passes::next(), None);
        for first in (0..self.origins.len()).step_by(MAX_OPERANDS) {
            if !is_bound || self.origins.len() > MAX_OPERANDS {
                self.bind(scanner, first)?;
            }
            scanner.set_pass(pass)?;
            end = Some(sequence.add_with_event(sequence.launch(&scanner.kernel, scanner.work_sizes()))?);
        }
        end.ok_or_else(|| "it has no memory".into())
    }

    /// Enqueues the scan for another thread, in its in-order queue. If that fails, its own scan still runs.
    pub fn help(&self, queue: Handle) {
        let workbench = &self.subject.workbench;
        let mut sequence = Sequence::new(workbench.table, queue, false, Vec::new());
        _ = Scanner::take(workbench)
            .and_then(|mut scanner| self.enqueue_scan(&mut sequence, &mut scanner, false));
    }

    /// Gives the scanner as many operands as it takes, from this one on.
    fn bind(&self, scanner: &mut Scanner, first: usize) -> Result {
        let operands = self.subject.operands.iter().enumerate().skip(first).take(MAX_OPERANDS);
        let describe = |(index, operand): (usize, &Operand)| {
            let (input, shadow) = (self.inputs[index].buffer.get(), self.shadows[index].buffer.get());
            let (source, start) = match &self.origins[index] {
                Origin::Buffer(handle, start) => (Source::Buffer(handle.get()), *start),
                Origin::Image(..) => (Source::Buffer(input), 0),
                Origin::Shared(allocation) => (Source::Shared(*allocation), 0),
            };
            let layout = Layout {
                index,
                start,
                size: operand.size(),
                lead: operand.lead,
                padded_size: operand.padded_size(),
                second: self.subject.second_shadow(operand),
                unwritten: operand.unwritten.clone(),
                floats: operand.floats,
                is_image: operand.image.is_some(),
                is_copied: operand.is_write_only(),
                may_have_padding: operand.may_have_padding(),
                has_whole_words: operand.scalar_bytes() >= 4,
            };
            (layout, source, [input, shadow])
        };
        scanner.bind(&self.results.buffer, self.first_slot + first, operands.map(describe))
    }
}

fn copy_image(sequence: &mut Sequence, handle: Handle, image: Image, buffer: Handle) -> Result {
    let (table, queue, origin) = (sequence.table, sequence.queue, [0; 3]);
    // PoCL 3 crashes on a copy from such an image.
    if image.kind == CL_MEM_OBJECT_IMAGE1D_BUFFER {
        let pixels = Driver::behind(table).parent_of(handle).ok_or("the buffer of an image is not known")?;
        let size = image.region[0] * image.pixel_bytes;
        // SAFETY: we hold the image, which keeps its buffer alive, and ours, which has room for it.
        return sequence.add(|count, list, event| unsafe {
            table.clEnqueueCopyBuffer(queue, pixels, buffer, 0, 0, size, count, list, event)
        });
    }
    let (origin, region) = (origin.as_ptr(), image.region.as_ptr());
    // SAFETY: we hold the image and the buffer, which has room for it.
    sequence.add(|count, list, event| unsafe {
        table.clEnqueueCopyImageToBuffer(queue, handle, buffer, origin, region, 0, count, list, event)
    })
}
