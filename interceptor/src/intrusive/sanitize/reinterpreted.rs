//! Tells the NaNs and infinities that a launch makes from those that it is given as the bits of integers.
//!
//! A result counts as given if it goes away once no integer has such bits. An ordinary integer, such as 32,000, can
//! have them too, so the launch is then left unchecked and not cleared.

use super::experiments::Experiment;
use super::floats::float;
use super::heirs::{EXPONENT, Number, non_finite};
use super::rehearsal::Rehearsal;
use super::rehearser::Contents;
use super::subject::{NonFinite, Subject};
use crate::intrusive::owned::Result;

/// The number that the launch has `made`, or else the first in the same operand, unless integers have given them all.
pub fn first_own(subject: &Subject, made: NonFinite) -> Result<Option<NonFinite>> {
    let experiment = Experiment::on(subject, Rehearsal::with_sentinels(subject)?)?;
    let (inputs, control) = (&experiment.inputs, &experiment.control);
    let finite_inputs = made_finite(subject, inputs);
    if finite_inputs == *inputs {
        return Ok(Some(made));
    }
    let from_finite = experiment.run(&finite_inputs)?;
    let is_given = |number: &Number| float(number.of(&from_finite)).is_finite();
    let written = || non_finite(subject, control, made.operand).filter(|it| it.of(control) != it.of(inputs));
    if !written().any(|number| number.bytes.contains(&made.byte) && is_given(&number)) {
        return Ok(Some(made));
    }
    let own = written().find(|number| !is_given(number));
    Ok(own.map(|number| NonFinite { byte: number.bytes.start, is_nan: number.is_nan, ..made }))
}

/// The inputs without integers that would be a NaN or an infinity. Any pair of bytes may be the top of a float.
fn made_finite(subject: &Subject, inputs: &Contents) -> Contents {
    let mut altered = inputs.clone();
    let integers = subject.operands.iter().zip(&mut altered).filter(|(it, _)| subject.may_reinterpret(it));
    let tops = integers.flat_map(|(_, bytes)| bytes.iter_mut().skip(1).step_by(2));
    // Without the exponent's highest bit, it is a number near 1.
    tops.filter(|top| **top & EXPONENT == EXPONENT).for_each(|top| *top &= !0x40);
    altered
}
