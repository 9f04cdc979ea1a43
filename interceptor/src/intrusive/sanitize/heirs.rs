//! Tells the NaNs and infinities that a launch makes from those that it inherits from its memory.
//!
//! An inherited one mostly goes away once the inputs are finite. But no finite value suits every kernel, as in
//! `acos(x - y)`, so one that stays is only a *suspect*. It counts as new with one of these proofs:
//!
//! - It moves along when the finite inputs at its own index change places with others, while the given NaNs and
//!   infinities stay.
//! - The given ones were only left in an output, which the launch overwrites and does not read.
//! - It lacks a *mark* that we put in the payload of the given NaNs, though a mark does reach it when all the numbers
//!   around those are marked NaNs too. Some devices and library functions drop marks.

use std::ops::Range;

use super::experiments::{Experiment, differences, positive_float};
use super::floats::{Typing, bits, float, is_special};
use super::rehearsal::Rehearsal;
use super::rehearser::Contents;
use super::subject::{NonFinite, Subject};
use crate::intrusive::owned::Result;

/// The top byte of a NaN or an infinity of any size has all these bits.
pub const EXPONENT: u8 = 0x7c;

const UNCLEAR: &str =
    "it reads a NaN or an infinity, and no experiment showed whether all that it writes come from that";
const MAY_MASK: &str = "it reads a NaN or an infinity, which may be all that keeps it from using a bad index, so no \
    experiment was made";

/// The first NaN, or else infinity, that the launch makes from finite numbers in one of the `outputs`. Those that
/// go away with one of the `prefixes` in front of its source do not count.
pub fn first_new(subject: &Subject, outputs: &[usize], prefixes: &[String]) -> Result<Option<NonFinite>> {
    let real = Experiment::on(subject, Rehearsal::with_sentinels(subject)?)?;
    if has_wild_integer(subject, &real.inputs) {
        return Err(MAY_MASK.into());
    }
    let prefixed = prefixes.first().map(|prefix| real.with_prefix(prefix)).transpose()?;
    let experiment = prefixed.as_ref().unwrap_or(&real);
    let (inputs, control) = (&experiment.inputs, &experiment.control);
    let is_made =
        |number: &Number| number.of(control) != number.of(inputs) && number.is_alike_in(&real.control);
    let made = || outputs.iter().flat_map(|&operand| non_finite(subject, control, operand)).filter(is_made);

    let mut suspects = Vec::from_iter(made());
    for filler in [Filler::Previous, Filler::Next, Filler::Zero, Filler::Positive] {
        if !suspects.is_empty() {
            let result = experiment.run(&filled(subject, inputs, filler))?;
            suspects.retain(|number| number.is_alike_in(&result));
        }
    }
    for prefix in prefixes.iter().skip(1) {
        if !suspects.is_empty() {
            let result = real.with_prefix(prefix)?.control;
            suspects.retain(|number| number.is_alike_in(&result));
        }
    }
    if suspects.is_empty() {
        return Ok(None);
    }

    let marked_inputs = marked(subject, inputs);
    let marked_result = experiment.run(&marked_inputs)?;
    let has_mark = |number: &Number| number.of(&marked_result) != number.of(control);
    suspects.retain(|number| !has_mark(number));

    let mut outcome = Ok(None);
    for is_nan in [true, false] {
        let Some(suspect) = suspects.iter().find(|number| number.is_nan == is_nan) else { continue };
        let are_others_marked = made().any(|it| it.operand == suspect.operand && has_mark(&it));
        if has_finite_cause(subject, experiment, suspect)?
            || are_leftovers(subject, experiment)?
            || (is_nan && are_others_marked && would_show_mark(subject, experiment, suspect)?)
        {
            experiment.confirm(&marked_inputs, &marked_result, suspect.operand)?;
            return Ok(Some(NonFinite { operand: suspect.operand, byte: suspect.bytes.start, is_nan }));
        }
        outcome = Err(UNCLEAR.into());
    }
    outcome
}

/// Whether the launch can read an integer that is no index into any of its memory, such as the -1 that often goes with
/// a missing value. With a finite number in that value's place, the kernel might use it and crash.
fn has_wild_integer(subject: &Subject, inputs: &Contents) -> bool {
    let most_bytes = inputs.iter().map(Vec::len).max().unwrap_or(0);
    subject.operands.iter().zip(inputs).any(|(operand, bytes)| {
        let has_short_scalars = operand.element.is_some() && operand.scalar_bytes() < 4;
        let is_wild = |(index, word): (usize, &[u8])| {
            bits(word) > most_bytes as u64 && operand.floats.number_at(4 * index).is_none()
        };
        !(has_short_scalars || operand.holds_floats() || operand.is_write_only() || operand.image.is_some())
            && bytes.chunks_exact(4).enumerate().any(is_wild)
    })
}

/// Whether a suspect moves to the index of a *partner*, whose inputs and result are finite, when the floats at the two
/// indices change places. That it goes away is not enough, since a weight of 0 would do that to an inherited one too.
/// A partner may lie next to another given NaN, so the nearest and those with the least and the greatest result are tried.
fn has_finite_cause(subject: &Subject, experiment: &Experiment<'_>, suspect: &Number) -> Result<bool> {
    let arrays = subject.operands.iter().enumerate().filter_map(|(operand, it)| match it.floats.typing {
        Typing::Declared if it.holds_floats() => Some((operand, it.scalar_bytes())),
        Typing::Bytes => Some((operand, 4)),
        _ => None,
    });
    let input =
        |(operand, size): (usize, usize), index| experiment.inputs[operand].chunks_exact(size).nth(index);
    let has_finite_inputs =
        |index| arrays.clone().filter_map(|array| input(array, index)).all(|it| float(it).is_finite());
    let index = suspect.bytes.start / suspect.bytes.len();
    if !has_finite_inputs(index) {
        return Ok(false);
    }
    let results =
        experiment.control[suspect.operand].chunks_exact(suspect.bytes.len()).map(float).enumerate();
    let candidates = results.filter(|&(partner, result)| result.is_finite() && has_finite_inputs(partner));
    let partners = [
        candidates.clone().min_by_key(|(partner, _)| partner.abs_diff(index)),
        candidates.clone().min_by(|one, other| one.1.total_cmp(&other.1)),
        candidates.max_by(|one, other| one.1.total_cmp(&other.1)),
    ];
    let mut has_moved = false;
    for partner in partners {
        let Some((partner, _)) = partner else { return Ok(false) };
        let mut altered = experiment.inputs.clone();
        for array @ (operand, size) in arrays.clone() {
            if let Some((own, other)) = input(array, index).zip(input(array, partner)) {
                altered[operand][index * size..][..size].copy_from_slice(other);
                altered[operand][partner * size..][..size].copy_from_slice(own);
            }
        }
        let (result, size) = (experiment.run(&altered)?, suspect.bytes.len());
        let moved = Number { bytes: partner * size..(partner + 1) * size, ..*suspect };
        let is_unwritten = moved.of(&result) == moved.of(&altered);
        if !float(suspect.of(&result)).is_finite() || !(moved.is_alike_in(&result) || is_unwritten) {
            return Ok(false);
        }
        has_moved |= !is_unwritten;
    }
    Ok(has_moved)
}

/// Whether all the given NaNs and infinities lie in operands that the launch overwrites and does not read.
fn are_leftovers(subject: &Subject, experiment: &Experiment<'_>) -> Result<bool> {
    let (inputs, control) = (&experiment.inputs, &experiment.control);
    let given = |operand| non_finite(subject, inputs, operand);
    let is_overwritten = |operand| given(operand).any(|number| !number.is_alike_in(control));
    if !(0..inputs.len()).all(|operand| given(operand).next().is_none() || is_overwritten(operand)) {
        return Ok(false);
    }
    let result = experiment.run(&flooded(subject, inputs))?;
    Ok((0..inputs.len()).all(|operand| {
        differences(&inputs[operand], &control[operand]).all(|at| result[operand][at] == control[operand][at])
    }))
}

/// Whether the way from the inputs to a suspect keeps a mark, so that the lack of one proves something.
fn would_show_mark(subject: &Subject, experiment: &Experiment<'_>, suspect: &Number) -> Result<bool> {
    let inputs = flooded(subject, &experiment.inputs);
    let (plain, with_marks) = (experiment.run(&inputs)?, experiment.run(&marked(subject, &inputs))?);
    Ok(suspect.of(&plain) != suspect.of(&with_marks))
}

/// A NaN or an infinity in an operand.
pub struct Number {
    operand: usize,
    pub bytes: Range<usize>,
    pub is_nan: bool,
}

impl Number {
    pub fn of<'a>(&self, contents: &'a Contents) -> &'a [u8] {
        &contents[self.operand][self.bytes.clone()]
    }

    /// Whether other contents have a NaN where this is one, or an infinity where this is one.
    fn is_alike_in(&self, contents: &Contents) -> bool {
        let value = float(self.of(contents));
        if self.is_nan { value.is_nan() } else { value.is_infinite() }
    }
}

pub fn non_finite(
    subject: &Subject,
    contents: &Contents,
    operand: usize,
) -> impl DoubleEndedIterator<Item = Number> {
    let (floats, bytes) = (subject.operands[operand].floats, &contents[operand]);
    let tops = (1..bytes.len()).step_by(2).filter(|&at| bytes[at] & EXPONENT == EXPONENT);
    tops.filter_map(move |top| {
        let place = floats.number_at(top).filter(|it| it.end == top + 1)?;
        let scalar = &bytes[place.clone()];
        let value = float(scalar);
        // Without a declared type, any other word may be an integer, and must be left alone.
        let is_float = floats.typing == Typing::Declared || is_special(bits(scalar) as u32);
        (is_float && !value.is_finite()).then(|| Number { operand, bytes: place, is_nan: value.is_nan() })
    })
}

/// What takes the place of a NaN or an infinity. A neighbour is the likeliest to be a value that the kernel expects.
#[derive(Clone, Copy, PartialEq)]
enum Filler {
    Previous,
    Next,
    Zero,
    Positive,
}

fn filled(subject: &Subject, inputs: &Contents, filler: Filler) -> Contents {
    let mut filled = inputs.clone();
    for (operand, bytes) in filled.iter_mut().enumerate() {
        let replace = |Number { bytes: place, .. }| {
            let size = place.len();
            let (before, after) =
                (bytes[..place.start].rchunks_exact(size), bytes[place.end..].chunks_exact(size));
            let is_finite = |scalar: &&[u8]| float(scalar).is_finite();
            // At an end of the array, the neighbour is on the other side.
            let neighbour = match filler {
                Filler::Previous => before.chain(after).find(is_finite),
                Filler::Next => after.chain(before).find(is_finite),
                Filler::Zero | Filler::Positive => None,
            };
            let value = match neighbour {
                Some(scalar) => bits(scalar),
                None if filler == Filler::Positive => positive_float(size),
                None => 0,
            };
            bytes[place].copy_from_slice(&value.to_le_bytes()[..size]);
        };
        // In this order, a run of NaNs gets the value from beyond its end.
        match filler {
            Filler::Next => non_finite(subject, inputs, operand).rev().for_each(replace),
            _ => non_finite(subject, inputs, operand).for_each(replace),
        }
    }
    filled
}

/// The inputs with nothing but NaNs in each array of floats that has a NaN or an infinity.
fn flooded(subject: &Subject, inputs: &Contents) -> Contents {
    let mut flooded = inputs.clone();
    for (index, operand) in subject.operands.iter().enumerate() {
        if operand.holds_floats() && non_finite(subject, inputs, index).next().is_some() {
            // With all its bits set, a float of any size is a NaN.
            flooded[index].fill(0xff);
        }
    }
    flooded
}

/// The inputs with another payload in each NaN. Its top bit is flipped, since that outlasts a conversion.
fn marked(subject: &Subject, inputs: &Contents) -> Contents {
    let mut marked = inputs.clone();
    let given = (0..inputs.len()).flat_map(|operand| non_finite(subject, inputs, operand));
    for number in given.filter(|number| number.is_nan) {
        let (size, old) = (number.bytes.len(), bits(number.of(inputs)));
        let quiet: u64 = match size {
            2 => 1 << 9,
            // Without a declared type, this may be the top of a double, which may even be an infinity.
            4 if old & 0x7ff7_ffff == 0x7ff0_0000 => continue,
            4 => 1 << 22,
            _ => 1 << 51,
        };
        let new = (old | quiet) ^ (quiet >> 1);
        marked[number.operand][number.bytes].copy_from_slice(&new.to_le_bytes()[..size]);
    }
    marked
}
