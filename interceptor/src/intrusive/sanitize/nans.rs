//! Tells of the NaNs and infinities that a launch has made, and of what it was given.

use clscope_evidence::{Evidence, Fault, Inputs};

use super::experiments::{Experiment, differences};
use super::floats::{Typing, bits, float, is_special};
use super::programs::{contains, source_of};
use super::rehearsal::Rehearsal;
use super::scan::Scan;
use super::state::Sanitizer;
use super::subject::{NonFinite, Subject, is_float};
use super::verdicts::conclusion;
use super::{heirs, reinterpreted};
use crate::intrusive::launch::Value;
use crate::intrusive::owned::Result;

const NAMES: [&str; 4] = ["INFINITY", "HUGE_VAL", "NAN", "nan("];
const AS_ARGUMENT: &str = "an argument is a NaN or an infinity, so a new one cannot be told from that";
const AS_INTEGER: &str =
    "it reads integers that have the bits of a NaN or an infinity, so a new one cannot be told from those";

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
    let (as_values, mut in_memory) = (given_as_values(subject), given_in_memory(subject, scans));
    let skip = |reason: &str| sanitizer.skip(subject.name(), Some(Fault::Nan), reason);
    let are_floats_finite = in_memory.max(as_values) <= Inputs::Untyped;
    let mut may_be_meant = false;
    if hands_down(as_values, made) {
        // Experiments alter only memory.
    } else if hands_down(in_memory, made) {
        let outputs = Vec::from_iter((0..scans.len()).filter(|&index| holds_floats(index)));
        let situation = (made.operand, made.is_nan, counts(scans));
        let experiment = || heirs::first_new(subject, &outputs, &finite_names(subject));
        let verdict =
            sanitizer.shared.heirs.ask_by_size(subject.site(), situation, subject.input_bytes(), experiment);
        match conclusion(verdict, Option::is_none) {
            Ok(Some(new)) => {
                let is_typed = !subject.operands.iter().any(|it| subject.may_hide_floats(it));
                (made, in_memory) = (new, if is_typed { Inputs::Finite } else { Inputs::Untyped });
            }
            Ok(None) => {}
            Err(reason) => skip(&reason),
        }
    } else if let prefixes @ [_, ..] = &finite_names(subject)[..] {
        let verdict = sanitizer
            .shared
            .non_finite
            .ask(subject.site(), made, || unnamed(subject, made.operand, prefixes));
        let has_failed = verdict.as_ref().is_some_and(|verdict| verdict.outcome.is_err());
        match conclusion(verdict, Option::is_none) {
            Ok(Some(computed)) => made = computed,
            Ok(None) => return,
            Err(_) if has_failed => may_be_meant = true,
            Err(reason) => return skip(&reason),
        }
    }
    if hands_down(as_values, made) {
        skip(AS_ARGUMENT);
    }
    let inputs = in_memory.max(as_values);
    if inputs == Inputs::Untyped && subject.operands.iter().any(|it| subject.may_reinterpret(it)) {
        let experiment = || reinterpreted::first_own(subject, made);
        let verdict = sanitizer.shared.from_integers.ask(subject.site(), made, experiment);
        // Whether only integers can have given the launch a NaN or an infinity.
        let has_no_other_source = || are_floats_finite && finite_names(subject).is_empty();
        match verdict.and_then(|verdict| verdict.outcome.ok()) {
            Some(Some(own)) if own == made || has_no_other_source() => made = own,
            Some(_) => return skip(AS_INTEGER),
            None => {}
        }
    }
    may_be_meant |= !hands_down(inputs, made) && !made.is_nan && subject.calls_native_function;
    sanitizer.record(&Evidence::NonFinite {
        place: subject.place(made.operand, made.byte as i64),
        is_nan: made.is_nan,
        inputs,
        may_be_meant,
        is_type_guessed: subject.operands[made.operand].floats.typing != Typing::Declared,
    });
}

/// How many NaNs and infinities a launch leaves in each operand that got some. It is `None` for as many as an operand
/// had before, so that missing values which only pass through need no new experiment when their number changes.
fn counts(scans: &[Scan]) -> Vec<Option<u32>> {
    let outputs = scans.iter().filter(|scan| scan.nan_made.or(scan.infinity_made).is_some());
    let is_new = |count: &u32| scans.iter().all(|scan| scan.non_finite_before != *count);
    outputs.map(|scan| Some(scan.non_finite_after).filter(is_new)).collect()
}

/// Whether a launch may have inherited a number from such inputs.
fn hands_down(inputs: Inputs, made: NonFinite) -> bool {
    inputs == Inputs::Nan || (inputs == Inputs::Infinite && !made.is_nan)
}

/// The first NaN or infinity in an operand that the launch still makes with each of the `prefixes`.
fn unnamed(subject: &Subject, operand: usize, prefixes: &[String]) -> Result<Option<NonFinite>> {
    let real = Experiment::on(subject, Rehearsal::with_sentinels(subject)?)?;
    let inputs = &real.inputs;
    let mut made: Option<Vec<NonFinite>> = None;
    for prefix in prefixes {
        let result = real.with_prefix(prefix)?.control;
        let non_finite_at = |at: usize| {
            let bytes = subject.operands[operand].floats.number_at(at)?;
            let value = float(result[operand].get(bytes.clone())?);
            (!value.is_finite()).then_some(NonFinite { operand, byte: bytes.start, is_nan: value.is_nan() })
        };
        let left = match made {
            None => Vec::from_iter(differences(&inputs[operand], &result[operand]).filter_map(non_finite_at)),
            Some(earlier) => Vec::from_iter(earlier.iter().filter_map(|it| non_finite_at(it.byte))),
        };
        if left.is_empty() {
            return Ok(None);
        }
        made = Some(left);
    }
    Ok(made.map(|made| made[0]))
}

/// The worst among the floats that a launch was given there.
fn given_in_memory(subject: &Subject, scans: &[Scan]) -> Inputs {
    let readable = subject.operands.iter().zip(scans).filter(|(operand, _)| !operand.is_write_only());
    let in_memory = readable.map(|(operand, scan)| match scan {
        Scan { was_given_nan: true, .. } => Inputs::Nan,
        Scan { was_given_infinity: true, .. } => Inputs::Infinite,
        _ if subject.may_hide_floats(operand) => Inputs::Untyped,
        _ => Inputs::Finite,
    });
    in_memory.max().unwrap_or(Inputs::Finite)
}

fn given_as_values(subject: &Subject) -> Inputs {
    let values = subject.launch.arguments.iter().map(|argument| {
        match (&argument.value, argument.declaration.element) {
            (Value::Bytes(bytes), Some(element)) if is_float(element) => {
                Vec::from_iter(bytes.chunks_exact(element.scalar_bytes()).map(float))
            }
            // A struct or an integer may hold the bits of one. The largest `int` is too common to count.
            (Value::Bytes(bytes), _) => {
                let words = bytes.chunks_exact(4).map(|word| bits(word) as u32);
                let special = words.filter(|&word| is_special(word) && word != i32::MAX as u32);
                Vec::from_iter(special.map(|word| f32::from_bits(word).into()))
            }
            _ => Vec::new(),
        }
    });
    let as_values = values.flatten().map(|number| match number {
        _ if number.is_nan() => Inputs::Nan,
        _ if number.is_infinite() => Inputs::Infinite,
        _ => Inputs::Finite,
    });
    as_values.max().unwrap_or(Inputs::Finite)
}

/// Prefixes for a kernel's source that give `NAN` and `INFINITY` values which are finite even as halves; none if it
/// has no such name. There are two, since either value may be outside a function's domain.
fn finite_names(subject: &Subject) -> Vec<String> {
    let mut texts = source_of(&subject.launch).into_iter().chain([subject.launch.program.options.as_bytes()]);
    if !texts.any(|text| NAMES.iter().any(|name| contains(text, name.as_bytes()))) {
        return Vec::new();
    }
    let prefix = |infinity: &str, nan: &str| {
        format!(
            "#undef INFINITY\n#undef HUGE_VAL\n#undef HUGE_VALF\n#undef NAN\n#undef nan\n\
            #define INFINITY {infinity}f\n#define HUGE_VAL {infinity}\n#define HUGE_VALF {infinity}f\n\
            #define NAN {nan}f\n#define nan(code) {nan}f\n"
        )
    };
    vec![prefix("6e4", "1."), prefix("10.", "6e4")]
}
