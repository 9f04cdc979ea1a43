//! Tells of the NaNs and infinities that a launch has made, and of what it was given.

use clscope_evidence::{Evidence, Fault, Inputs};

use super::experiments::{Effect, Experiment, differences};
use super::floats::{Typing, float};
use super::programs::{contains, source_of};
use super::rehearsal::{self, Rehearsal};
use super::scan::Scan;
use super::state::Sanitizer;
use super::subject::{NonFinite, Subject, is_float};
use super::verdicts::{NO_TIME, REPEATS, Verdict};
use crate::intrusive::launch::Value;
use crate::intrusive::owned::Result;

const NAMES: [&str; 4] = ["INFINITY", "HUGE_VAL", "NAN", "nan("];
/// Gives those names values that are finite even as halves.
const FINITE: &str = "#undef INFINITY\n#undef HUGE_VAL\n#undef HUGE_VALF\n#undef NAN\n#undef nan\n\
    #define INFINITY 6e4f\n#define HUGE_VAL 6e4\n#define HUGE_VALF 6e4f\n#define NAN 1.f\n#define nan(code) 1.f\n";

pub fn check_launch(sanitizer: Sanitizer, subject: &Subject, scans: &[Scan]) {
    let holds_floats = |index: usize| match subject.operands[index].floats.typing {
        Typing::Declared => true,
        Typing::Bytes => scans[index].looks_like_floats,
        Typing::Unknown => false,
    };
    let candidates = [true, false].into_iter().flat_map(|is_nan| {
        scans.iter().enumerate().filter_map(move |(operand, scan)| {
            Some(NonFinite {
                operand,
                byte: if is_nan { scan.nan_made } else { scan.infinity_made }?,
                is_nan,
            })
        })
    });
    let (among_floats, elsewhere): (Vec<_>, Vec<_>) = candidates.partition(|made| holds_floats(made.operand));
    let Some(&(mut made)) = among_floats.first() else {
        if !elsewhere.is_empty() {
            let reason = "it wrote the bits of a NaN or an infinity where it is not known whether floats lie";
            sanitizer.skip(subject.name(), Some(Fault::Nan), reason);
        }
        return;
    };
    let (as_values, mut inputs) = (given_as_values(subject), given_in_memory(subject, scans));
    let hands_down = |inputs| inputs == Inputs::Nan || (inputs == Inputs::Infinite && !made.is_nan);
    if hands_down(inputs) && !hands_down(as_values) {
        let verdict = sanitizer.shared.heirs.ask(subject.site(), made.is_nan, || reads_non_finite(subject));
        if matches!(verdict, Some(Verdict { outcome: Ok(false), .. })) {
            let is_typed = subject.operands.iter().all(|operand| operand.floats.typing == Typing::Declared);
            inputs = if is_typed { Inputs::Finite } else { Inputs::Untyped };
        }
    }
    let inputs = inputs.max(as_values);
    let is_inherited = hands_down(inputs);
    let mut may_be_meant = !is_inherited && !made.is_nan && subject.calls_native_function;
    if !is_inherited && names_such_values(subject) {
        let verdict =
            sanitizer.shared.non_finite.ask(subject.site(), made, || unnamed(subject, made.operand));
        match verdict {
            Some(Verdict { outcome: Ok(Some(computed)), .. }) => made = computed,
            Some(Verdict { outcome: Ok(None), is_recalled: false }) => return,
            Some(Verdict { outcome: Ok(None), .. }) => {
                return sanitizer.skip(subject.name(), Some(Fault::Nan), REPEATS);
            }
            Some(Verdict { outcome: Err(_), .. }) => may_be_meant = true,
            None => return sanitizer.skip(subject.name(), Some(Fault::Nan), NO_TIME),
        }
    }
    sanitizer.record(&Evidence::NonFinite {
        place: subject.place(made.operand, made.byte as i64),
        is_nan: made.is_nan,
        inputs,
        may_be_meant,
        is_type_guessed: subject.operands[made.operand].floats.typing != Typing::Declared,
    });
}

/// The first such number in an operand that the launch still makes if its source names none.
fn unnamed(subject: &Subject, operand: usize) -> Result<Option<NonFinite>> {
    let inputs = rehearsal::inputs(subject)?;
    let result = Rehearsal::with_prefix(subject, &subject.workbench, FINITE)?.run(&inputs)?;
    let numbers = differences(&inputs[operand], &result[operand])
        .filter_map(|at| subject.operands[operand].floats.number_at(at));
    let mut values = numbers.filter_map(|bytes| Some((bytes.start, float(result[operand].get(bytes)?))));
    Ok(values.find(|(_, value)| !value.is_finite()).map(|(byte, value)| NonFinite {
        operand,
        byte,
        is_nan: value.is_nan(),
    }))
}

/// Whether a launch's result depends on the NaNs and infinities in its memory. They may be what an earlier step has
/// left in an output, or lie in a part that it does not use.
fn reads_non_finite(subject: &Subject) -> Result<bool> {
    let experiment = Experiment::new(subject)?;
    let suspects = subject.operands.iter().zip(&experiment.inputs).map(|(operand, bytes)| {
        let starts = (0..bytes.len()).step_by(2);
        let numbers =
            starts.filter_map(|at| operand.floats.number_at(at).filter(|number| number.start == at));
        numbers.filter(|number| bytes.get(number.clone()).is_some_and(|it| !float(it).is_finite())).collect()
    });
    Ok(matches!(experiment.alter(&Vec::from_iter(suspects.enumerate()))?, Effect::Reads(..)))
}

/// The worst among the floats that a launch was given there.
fn given_in_memory(subject: &Subject, scans: &[Scan]) -> Inputs {
    let readable = subject.operands.iter().zip(scans).filter(|(operand, _)| !operand.is_write_only());
    let in_memory = readable.map(|(operand, scan)| match scan {
        Scan { was_given_nan: true, .. } => Inputs::Nan,
        Scan { was_given_infinity: true, .. } => Inputs::Infinite,
        _ if operand.floats.typing != Typing::Declared => Inputs::Untyped,
        _ => Inputs::Finite,
    });
    in_memory.max().unwrap_or(Inputs::Finite)
}

fn given_as_values(subject: &Subject) -> Inputs {
    let values = subject.launch.arguments.iter().filter_map(|argument| {
        let (Value::Bytes(bytes), Some(element)) = (&argument.value, argument.declaration.element) else {
            return None;
        };
        is_float(element).then(|| bytes.chunks_exact(element.scalar_bytes()).map(float))
    });
    let as_values = values.flatten().map(|number| match number {
        _ if number.is_nan() => Inputs::Nan,
        _ if number.is_infinite() => Inputs::Infinite,
        _ => Inputs::Finite,
    });
    as_values.max().unwrap_or(Inputs::Finite)
}

fn names_such_values(subject: &Subject) -> bool {
    let mut texts = source_of(&subject.launch).into_iter().chain([subject.launch.program.options.as_bytes()]);
    texts.any(|text| NAMES.iter().any(|name| contains(text, name.as_bytes())))
}
