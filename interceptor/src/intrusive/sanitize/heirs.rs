//! Tells the NaNs and infinities that a launch makes from those that it inherits from its memory.
//!
//! An inherited one mostly goes away once the inputs are finite. But no finite value suits every kernel, as in
//! `acos(x - y)`, so one that stays counts as new only with one of these proofs:
//!
//! - The given ones were only left in an output, which the launch overwrites.
//! - It lacks a mark that we put in the given NaNs, and that all the inherited ones have. Some devices and library
//!   functions drop such marks.
//! - It goes away with other finite inputs at its own index, while the given ones stay.

use std::ops::Range;

use super::experiments::{Experiment, positive_float};
use super::floats::{Typing, bits, float};
use super::rehearsal::Contents;
use super::subject::{NonFinite, Subject};
use crate::intrusive::owned::Result;

const UNCLEAR: &str =
    "it reads a NaN or an infinity, and no experiment showed whether all that it writes come from that";

/// The first NaN, or else infinity, that the launch makes from finite numbers in one of the `outputs`. Those that
/// go away with `prefix` in front of its source do not count.
pub fn first_new(subject: &Subject, outputs: &[usize], prefix: Option<&str>) -> Result<Option<NonFinite>> {
    let real = Experiment::new(subject)?;
    let prefixed = prefix.map(|prefix| Experiment::with_prefix(subject, prefix)).transpose()?;
    let experiment = prefixed.as_ref().unwrap_or(&real);
    let (inputs, control) = (&experiment.inputs, &experiment.control);
    let is_made =
        |number: &Number| number.of(control) != number.of(inputs) && number.is_alike_in(&real.control);
    let made = || outputs.iter().flat_map(|&operand| non_finite(subject, control, operand)).filter(is_made);

    // Here each of those numbers has the other value that some run from finite inputs gave it, if there was one.
    let mut cured = control.clone();
    for filler in [Filler::Previous, Filler::Next, Filler::Zero, Filler::Positive] {
        let result = experiment.run(&filled(subject, inputs, filler))?;
        let mut is_any_left = false;
        for number in made() {
            if !number.is_alike_in(&result) {
                cured[number.operand][number.bytes.clone()].copy_from_slice(number.of(&result));
            }
            is_any_left |= number.is_alike_in(&cured);
        }
        if !is_any_left {
            return Ok(None);
        }
    }

    let marked_inputs = marked(subject, inputs);
    let marked_result = experiment.run(&marked_inputs)?;
    let has_mark = |number: &Number| number.of(&marked_result) != number.of(control);
    let is_heir = |number: &Number| !number.is_alike_in(&cured) || has_mark(number);
    let is_overwritten = |operand| non_finite(subject, inputs, operand).any(|it| !it.is_alike_in(control));
    let are_leftovers = (0..inputs.len())
        .all(|operand| non_finite(subject, inputs, operand).next().is_none() || is_overwritten(operand));

    let mut outcome = Ok(None);
    for is_nan in [true, false] {
        let of_sort = || made().filter(|number| number.is_nan == is_nan);
        let Some(new) = of_sort().find(|number| !is_heir(number)) else { continue };
        let heirs = || of_sort().filter(is_heir);
        let is_mark_kept = heirs().all(|it| has_mark(&it)) && heirs().any(|it| it.operand == new.operand);
        if (are_leftovers && heirs().next().is_none())
            || is_mark_kept
            || has_finite_cause(subject, experiment, &new)?
        {
            experiment.confirm(&marked_inputs, &marked_result, new.operand)?;
            return Ok(Some(NonFinite { operand: new.operand, byte: new.bytes.start, is_nan }));
        }
        outcome = Err(UNCLEAR.into());
    }
    outcome
}

/// Whether a number becomes finite when the floats at its index are those of an index whose result is finite.
fn has_finite_cause(subject: &Subject, experiment: &Experiment<'_>, number: &Number) -> Result<bool> {
    let size = number.bytes.len();
    let index = number.bytes.start / size;
    let results = || experiment.control[number.operand].chunks_exact(size).enumerate();
    let mut others = results().take(index).rev().chain(results().skip(index));
    let Some((donor, _)) = others.find(|(_, result)| float(result).is_finite()) else { return Ok(false) };
    let mut altered = experiment.inputs.clone();
    for (operand, bytes) in subject.operands.iter().zip(&mut altered) {
        let size = match operand.floats.typing {
            Typing::Declared if operand.holds_floats() => operand.scalar_bytes(),
            Typing::Bytes => 4,
            _ => continue,
        };
        let [own, donated] = [index, donor].map(|index| index * size..(index + 1) * size);
        let is_finite = |place: &Range<usize>| bytes.get(place.clone()).map(|it| float(it).is_finite());
        match (is_finite(&own), is_finite(&donated)) {
            (Some(false), _) => return Ok(false),
            (Some(true), Some(true)) => bytes.copy_within(donated, own.start),
            _ => {}
        }
    }
    Ok(float(number.of(&experiment.run(&altered)?)).is_finite())
}

/// A NaN or an infinity in an operand.
struct Number {
    operand: usize,
    bytes: Range<usize>,
    is_nan: bool,
}

impl Number {
    fn of<'a>(&self, contents: &'a Contents) -> &'a [u8] {
        &contents[self.operand][self.bytes.clone()]
    }

    /// Whether other contents have a NaN where this is one, or an infinity where this is one.
    fn is_alike_in(&self, contents: &Contents) -> bool {
        let value = float(self.of(contents));
        if self.is_nan { value.is_nan() } else { value.is_infinite() }
    }
}

/// As `if_special` in `scan.cl`. Without a declared type, any other word may be an integer, and must be left alone.
fn is_special(word: u32) -> bool {
    word & 0x7fbf_ffff == 0x7f80_0000 || word & 0x7ff7_ffff == 0x7ff0_0000 || word == 0x7fff_ffff
}

fn non_finite(
    subject: &Subject,
    contents: &Contents,
    operand: usize,
) -> impl DoubleEndedIterator<Item = Number> {
    let (floats, bytes) = (subject.operands[operand].floats, &contents[operand]);
    // The top byte of any such number has all these bits of the exponent, which rules out most places quickly.
    let tops = (1..bytes.len()).step_by(2).filter(|&at| bytes[at] & 0x7c == 0x7c);
    tops.filter_map(move |top| {
        let place = floats.number_at(top).filter(|it| it.end == top + 1)?;
        let scalar = &bytes[place.clone()];
        let value = float(scalar);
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
            let neighbour = match filler {
                Filler::Previous => place.start.checked_sub(size),
                Filler::Next => Some(place.end),
                Filler::Zero | Filler::Positive => None,
            };
            let neighbour = neighbour.and_then(|start| bytes.get(start..start + size));
            let value = match neighbour.filter(|scalar| float(scalar).is_finite()) {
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
