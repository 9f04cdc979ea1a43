//! Learns what a launch reads and writes by running it again with some bytes altered.

use std::cell::Cell;
use std::ops::Range;

use clscope_evidence::Evidence;

use super::ranges::{Ranges, shift};
use super::rehearsal::{self, Rehearsal};
use super::rehearser::Contents;
use super::scan::POISON;
use super::subject::{Operand, Subject};
use crate::intrusive::owned::Result;

/// A correct launch may have one of two results by chance. It passes this many pairs of runs once in a million times.
const CONFIRMATIONS: usize = 10;

/// What a launch does with the bytes that were altered.
pub enum Effect {
    /// Its result moves, first at this byte of this operand.
    Reads(usize, usize),
    /// It writes over some, and its result stays the same.
    Overwrites,
    None,
}

/// The values that altered bytes get. Each is harmless as a count, and as an index stays within the guard zones.
/// Between them they differ from any value in being zero, in their sign, or in their size.
#[derive(Clone, Copy)]
enum Filler {
    Zero,
    Positive,
    /// For integers, which are often held against a threshold.
    Large,
}

impl Filler {
    /// Eight bytes of it.
    fn pattern(self, operand: &Operand) -> [u8; 8] {
        let bits: u64 = match (self, operand.holds_floats(), operand.scalar_bytes()) {
            (Self::Zero, ..) => 0,
            (Self::Positive, false, _) => 1,
            (Self::Large, false, _) => 250,
            (_, true, size) => positive_float(size),
        };
        std::array::from_fn(|at| bits.to_le_bytes()[at % operand.scalar_bytes()])
    }
}

/// The bits of 123 as a half, a float or a double.
pub fn positive_float(size: usize) -> u64 {
    match size {
        2 => 0x57b0,
        4 => 123f32.to_bits().into(),
        _ => 123f64.to_bits(),
    }
}

/// The indices at which two slices differ. Equal blocks are passed over quickly.
pub fn differences<'a>(one: &'a [u8], other: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    const BLOCK: usize = 256;
    let blocks =
        one.chunks(BLOCK).zip(other.chunks(BLOCK)).enumerate().filter(|(_, (ours, theirs))| ours != theirs);
    blocks.flat_map(|(block, (ours, theirs))| {
        (0..ours.len()).filter(move |&at| ours[at] != theirs[at]).map(move |at| block * BLOCK + at)
    })
}

pub struct Experiment<'a> {
    subject: &'a Subject,
    rehearsal: Rehearsal<'a>,
    pub inputs: Contents,
    /// The result from unaltered inputs.
    pub control: Contents,
    /// Whether its results have been seen to repeat.
    is_repeatable: Cell<bool>,
}

impl<'a> Experiment<'a> {
    pub fn new(subject: &'a Subject) -> Result<Self> {
        Self::on(subject, Rehearsal::new(subject)?)
    }

    pub fn on(subject: &'a Subject, rehearsal: Rehearsal<'a>) -> Result<Self> {
        Self::from_inputs(subject, rehearsal, rehearsal::inputs(subject)?)
    }

    fn from_inputs(subject: &'a Subject, rehearsal: Rehearsal<'a>, inputs: Contents) -> Result<Self> {
        let control = rehearsal.run(&inputs)?;
        Ok(Self { subject, rehearsal, inputs, control, is_repeatable: Cell::new(false) })
    }

    /// The same with `prefix` in front of the kernel's source.
    pub fn with_prefix(&self, prefix: &str) -> Result<Self> {
        Self::from_inputs(self.subject, self.rehearsal.with_prefix(prefix)?, self.inputs.clone())
    }

    /// The result from other inputs.
    pub fn run(&self, inputs: &Contents) -> Result<Contents> {
        self.rehearsal.run(inputs)
    }

    /// The bytes of its allocation that the launch writes through an operand.
    pub fn written(&self, index: usize) -> Result<Ranges> {
        let (operand, input) = (&self.subject.operands[index], &self.inputs[index]);
        let scalar = operand.scalar_bytes();
        let mut is_written = vec![false; input.len().div_ceil(scalar)];
        differences(input, &self.control[index]).for_each(|byte| is_written[byte / scalar] = true);
        if operand.holds_floats() && is_written.contains(&false) {
            // A kernel may write the value that was there. The last bit of a float can be flipped without harm to
            // one that reads it, which is not so for an integer.
            let mut nudged = self.inputs.clone();
            nudged[index].iter_mut().step_by(scalar).for_each(|byte| *byte ^= 1);
            let result = self.rehearsal.run(&nudged)?;
            differences(&nudged[index], &result[index]).for_each(|byte| is_written[byte / scalar] = true);
        }
        let written = (0..is_written.len()).filter(|&at| is_written[at]);
        Ok(written.map(|at| shift(&(at * scalar..(at + 1) * scalar), operand.range.start)).collect())
    }

    /// Alters some bytes, which are given for each operand by its index and are counted from its start.
    pub fn alter(&self, suspects: &[(usize, Ranges)]) -> Result<Effect> {
        let mut effect = Effect::None;
        let has_integers = suspects.iter().any(|(index, _)| !self.subject.operands[*index].holds_floats());
        for filler in
            [Filler::Zero, Filler::Positive].into_iter().chain(has_integers.then_some(Filler::Large))
        {
            let mut altered = self.inputs.clone();
            for (index, bytes) in suspects {
                let (pattern, contents) =
                    (filler.pattern(&self.subject.operands[*index]), &mut altered[*index]);
                bytes.iter().flatten().for_each(|at| contents[at] = pattern[at % pattern.len()]);
            }
            let result = self.rehearsal.run(&altered)?;
            if let Some((index, byte)) = self.first_moved(&altered, &result) {
                return self.confirm(&altered, &result, index).map(|()| Effect::Reads(index, byte));
            }
            let is_overwritten = |(index, bytes): &(usize, Ranges)| {
                bytes.iter().any(|range| result[*index][range.clone()] != altered[*index][range])
            };
            if suspects.iter().any(is_overwritten) {
                effect = Effect::Overwrites;
            }
        }
        Ok(effect)
    }

    /// Whether the result depends on any of these bytes of an operand.
    pub fn uses(&self, index: usize, bytes: Ranges) -> Result<bool> {
        Ok(!bytes.is_empty() && matches!(self.alter(&[(index, bytes)])?, Effect::Reads(..)))
    }

    /// The evidence that the result depends on these unwritten bytes of an operand, if it does.
    pub fn use_of_unwritten(&self, index: usize, poison: Ranges) -> Result<Option<Evidence>> {
        let Effect::Reads(moved, byte) = self.alter(&[(index, poison.clone())])? else { return Ok(None) };
        let step = self.subject.operands[index].scalar_bytes().min(4);
        let span = poison.hull().start / step * step..poison.hull().end.next_multiple_of(step);
        Ok(Some(Evidence::UsedUnwritten {
            place: self.subject.place(index, self.first_used(index, &poison, span, step)?.start as i64),
            result: self.subject.place(moved, byte as i64),
            memory: self.subject.operands[index].allocation.memory.clone(),
        }))
    }

    /// The first piece of `span` in which the result depends on some of these `bytes`, found by halving. Each piece has
    /// `step` bytes, and one of them is known to be used.
    pub fn first_used(
        &self,
        index: usize,
        bytes: &Ranges,
        mut span: Range<usize>,
        step: usize,
    ) -> Result<Range<usize>> {
        // Mostly it is the very first.
        let mut middle = span.start + step;
        while span.len() > step {
            let is_in_front = self.uses(index, bytes.within(&(0..middle)))?;
            span = if is_in_front { span.start..middle } else { middle..span.end };
            middle = span.start + span.len() / (2 * step) * step;
        }
        Ok(span)
    }

    fn first_moved(&self, altered: &Contents, result: &Contents) -> Option<(usize, usize)> {
        self.subject.operands.iter().enumerate().find_map(|(index, operand)| {
            let (control, result) = (&self.control[index], &result[index]);
            // The copy of a struct takes its padding along.
            let is_padding =
                |at: usize| operand.may_have_padding() && control[at] == POISON.to_le_bytes()[at % 4];
            // A byte that both runs have left alone differs only because we have altered it.
            let written = [differences(control, &self.inputs[index]), differences(result, &altered[index])];
            let has_moved = |&at: &usize| control[at] != result[at] && !is_padding(at);
            written.into_iter().filter_map(|mut bytes| bytes.find(has_moved)).min().map(|at| (index, at))
        })
    }

    /// Makes sure that an operand's result has moved for our sake, and not by the order of the work-items.
    pub fn confirm(&self, altered: &Contents, result: &Contents, index: usize) -> Result {
        for _ in 0..if self.is_repeatable.get() { 1 } else { CONFIRMATIONS } {
            for (inputs, expected) in [(&self.inputs, &self.control), (altered, result)] {
                if self.rehearsal.run(inputs)?[index] != expected[index] {
                    return Err("its result differs from run to run".into());
                }
            }
        }
        self.is_repeatable.set(true);
        Ok(())
    }
}
