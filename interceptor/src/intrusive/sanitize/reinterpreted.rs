//! Tells the NaNs and infinities that a launch makes from those that it is given as the bits of integers.
//!
//! An ordinary integer, such as -1, can have such bits too. So a result counts as given only if it goes away when
//! those integers become finite floats, and stays when they become NaNs of the other sign.

use super::experiments::Experiment;
use super::floats::float;
use super::heirs::{Number, non_finite};
use super::rehearsal::Rehearsal;
use super::rehearser::Contents;
use super::subject::{NonFinite, Subject};
use crate::intrusive::owned::Result;

/// These are bits of a float's top byte.
const SIGN: u8 = 0x80;
const TOP_OF_EXPONENT: u8 = 0x40;

/// The number that the launch has `made`, or else the first in the same operand, unless integers have given them all.
pub fn first_own(subject: &Subject, made: NonFinite) -> Result<Option<NonFinite>> {
    let experiment = Experiment::on(subject, Rehearsal::with_sentinels(subject)?)?;
    let (inputs, control) = (&experiment.inputs, &experiment.control);
    let finite_inputs = altered(subject, inputs, |_| TOP_OF_EXPONENT);
    if finite_inputs == *inputs {
        return Ok(Some(made));
    }
    let from_finite = experiment.run(&finite_inputs)?;
    let from_negated =
        experiment.run(&altered(subject, inputs, |value| if value.is_nan() { SIGN } else { 0 }))?;
    let is_given =
        |number: &Number| float(number.of(&from_finite)).is_finite() && number.is_alike_in(&from_negated);

    let written = || non_finite(subject, control, made.operand).filter(|it| it.of(control) != it.of(inputs));
    if !written().any(|number| number.bytes.contains(&made.byte) && is_given(&number)) {
        return Ok(Some(made));
    }
    let own = written().find(|number| !is_given(number));
    Ok(own.map(|number| NonFinite { byte: number.bytes.start, is_nan: number.is_nan, ..made }))
}

/// The inputs with bits flipped in the top byte of each integer that would be a NaN or an infinity.
fn altered(subject: &Subject, inputs: &Contents, bits_to_flip: fn(f64) -> u8) -> Contents {
    // The top half of such a double is such a float.
    let size = if subject.may_have_halves { 2 } else { 4 };
    let mut altered = inputs.clone();
    let integers = subject.operands.iter().zip(&mut altered).filter(|(it, _)| subject.may_reinterpret(it));
    for scalar in integers.flat_map(|(_, bytes)| bytes.chunks_exact_mut(size)) {
        let value = float(scalar);
        if !value.is_finite() {
            scalar[size - 1] ^= bits_to_flip(value);
        }
    }
    altered
}
