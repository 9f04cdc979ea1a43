//! Runs a launch again on the reference device, and saves the first one whose result differs.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;

use clscope_evidence::{Evidence, Fault};

use super::batch::Running;
use super::devices::Device;
use super::experiments::differences;
use super::floats::{bits, float};
use super::rehearsal::{self, Rehearsal};
use super::rehearser::{Contents, ENDLESS};
use super::saving::save;
use super::state::Sanitizer;
use super::subject::Operand;
use crate::config::complain;
use crate::intrusive::declarations::Element;
use crate::intrusive::owned::Result;
use crate::sys::sync::lock;

pub fn compare(sanitizer: Sanitizer, running: &Running, pattern: &str) {
    if let Err(reason) = try_to_compare(sanitizer, running, pattern) {
        sanitizer.skip(running.subject.name(), Some(Fault::Mismatch), &reason);
    }
}

fn try_to_compare(sanitizer: Sanitizer, running: &Running, pattern: &str) -> Result {
    let (subject, tolerance) = (&*running.subject, sanitizer.shared.settings.tolerance);
    let known = lock(&sanitizer.shared.reference).clone();
    let reference = known.unwrap_or_else(|| {
        let own = subject.workbench.access();
        let opened = Device::matching(pattern, own).map(Arc::new).inspect_err(|reason| complain(reason));
        if opened.as_ref().is_ok_and(|it| it.is_that_of(own)) {
            sanitizer
                .thread
                .writer
                .note("only the program's own device matches --against, so it is compared with itself");
        }
        lock(&sanitizer.shared.reference).get_or_insert_with(|| opened.clone()).clone()
    })?;
    if running.shadows.is_empty() {
        return Err("another thread used its memory in the same queue at that moment".into());
    }
    let on_reference = |reason: &str| format!("on the reference device, {reason}");
    if lock(&sanitizer.shared.endless).contains(subject.name()) {
        return Err(on_reference("an earlier launch of it did not end"));
    }
    let inputs = rehearsal::inputs(subject)?;
    let result = rehearsal::download(subject, &running.shadows, |operand| operand.lead)?;
    let expected = Rehearsal::on(subject, &reference).and_then(|rehearsal| rehearsal.run(&inputs));
    if expected.as_ref().is_err_and(|reason| reason == ENDLESS) {
        lock(&sanitizer.shared.endless).insert(subject.name().into());
    }
    let expected = expected.map_err(|reason| on_reference(&reason))?;
    sanitizer.record(&Evidence::Compared);

    let mismatch = |other: &Contents| {
        let differing = |index: usize| {
            beyond(tolerance, &subject.operands[index], &inputs[index], &result[index], &other[index])
        };
        (0..inputs.len()).map(|index| (index, differing(index))).find(|(_, bytes)| !bytes.is_empty())
    };
    let Some((index, bytes)) = mismatch(&expected) else { return Ok(()) };
    let again = Rehearsal::new(subject).and_then(|rehearsal| rehearsal.run(&inputs));
    let folder = &sanitizer.shared.settings.capture;
    // Of all the program's threads and processes, the one that makes the folder saves its launch.
    let is_first = DirBuilder::new().mode(0o700).create(folder).is_ok();
    let saved = is_first.then(|| save(folder, subject, &inputs, &result));
    if let Some(Err(reason)) = &saved {
        _ = std::fs::remove_dir(folder);
        sanitizer.thread.writer.note(&format!("a launch of {} could not be saved: {reason}", subject.name()));
    }
    let show = |contents: &Contents| {
        let element = subject.operands[index].element.unwrap_or(Element::BYTE);
        show(element, &contents[index][bytes[0]..][..element.scalar_bytes()])
    };
    sanitizer.record(&Evidence::Differs {
        place: subject.place(index, bytes[0] as i64),
        count: bytes.len() as u64,
        value: show(&result),
        reference: show(&expected),
        device: reference.name().into(),
        is_repeatable: again.is_ok_and(|again| mismatch(&again).is_none()),
        capture: matches!(saved, Some(Ok(()))).then(|| folder.to_string_lossy().into()),
    });
    Ok(())
}

fn show(element: Element, scalar: &[u8]) -> String {
    let unused_bits = 64 - 8 * scalar.len();
    match element.code {
        "f8" => format!("{:?}", float(scalar)),
        "f2" | "f4" => format!("{:?}", float(scalar) as f32),
        "i1" | "i2" | "i4" | "i8" => ((bits(scalar) << unused_bits) as i64 >> unused_bits).to_string(),
        _ => bits(scalar).to_string(),
    }
}

/// The first byte of each number in which two results differ by more than rounding explains.
fn beyond(tolerance: f64, operand: &Operand, input: &[u8], ours: &[u8], theirs: &[u8]) -> Vec<usize> {
    let size = operand.scalar_bytes();
    let mut differing: Vec<_> = differences(ours, theirs).map(|byte| byte / size * size).collect();
    differing.dedup();
    differing.retain(|&at| at + size <= ours.len() && !(operand.has_three_lanes && at / size % 4 == 3));
    // Memory without a telling type may hold floats, or pixels that were rounded from floats.
    let float_bytes = if operand.is_untyped() { 4 } else { size };
    if differing.is_empty() || tolerance == 0.0 || !(operand.holds_floats() || size == 1) {
        return differing;
    }
    // A sum that cancels is small, but has the error of its terms. The typical result stands in for those.
    let results =
        ours.chunks_exact(float_bytes).zip(input.chunks_exact(float_bytes)).filter(|(new, old)| new != old);
    let mut magnitudes: Vec<_> =
        results.map(|(new, _)| float(new).abs()).filter(|it| it.is_normal()).collect();
    let middle = magnitudes.len() / 2;
    let typical = if magnitudes.is_empty() {
        0.0
    } else {
        *magnitudes.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    let is_close = |at: usize| {
        let number = at / float_bytes * float_bytes..(at / float_bytes + 1) * float_bytes;
        let Some((one, other)) = ours.get(number.clone()).map(float).zip(theirs.get(number).map(float))
        else {
            return false;
        };
        let error = (one - other).abs();
        (one.is_nan() && other.is_nan())
            || (error.is_finite() && error <= tolerance * (one.abs().max(other.abs()) + typical))
    };
    let is_rounded_pixel = |at: usize| size == 1 && ours[at].abs_diff(theirs[at]) == 1;
    differing.retain(|&at| !(is_rounded_pixel(at) || (float_bytes > 1 && is_close(at))));
    differing
}
