//! Finds out whether the result of a launch depends on poison.

use clscope_evidence::{Evidence, Fault};

use super::experiments::{Effect, Experiment};
use super::fragments;
use super::poison::{find_unwritten, has_lone_bytes};
use super::ranges::{Ranges, shift};
use super::scan::Scan;
use super::state::Sanitizer;
use super::subject::{Operand, Subject};
use super::verdicts::conclusion;
use crate::intrusive::owned::Result;
use crate::sys::sync::lock;

const MISTAKABLE: &str =
    "what it writes could be taken for poison, so the rest of that memory counts as written";
const LONE_BYTES: &str =
    "single bytes were written into the poison, and those that it reads may equal that by chance";

/// Checks whether the result of a launch depends on poison, and notes where poison is left.
pub fn check_launch(sanitizer: Sanitizer, subject: &Subject, scans: &[Scan]) {
    let is_current = |operand: &Operand| lock(&operand.allocation.contents).version == operand.version;
    // A finding since the launch was enqueued has accounted for the poison that it met.
    let is_suspect = |&index: &usize| {
        let operand = &subject.operands[index];
        scans[index].was_given_poison
            && (is_current(operand) || !operand.allocation.unwritten_in(&operand.range).is_empty())
    };
    let suspects = Vec::from_iter((0..scans.len()).filter(is_suspect));
    let skip = |reason: &str| sanitizer.skip(subject.name(), Some(Fault::Uninitialised), reason);
    let or_skip = |found: Result<Vec<Evidence>>| found.inspect_err(|reason| skip(reason)).unwrap_or_default();
    let mut found = Vec::new();
    if !suspects.is_empty() {
        found = or_skip(judge(sanitizer, subject, scans, &suspects));
    }
    if found.is_empty() {
        found = or_skip(fragments::check_launch(sanitizer, subject, scans));
    }
    found.iter().for_each(|evidence| sanitizer.record(evidence));
    for (operand, scan) in subject.operands.iter().zip(scans) {
        let allocation = &operand.allocation;
        if !found.is_empty() || (operand.is_const && !scan.changed.is_empty()) {
            lock(&allocation.contents).untouched.remove(&operand.range.clone().into());
        }
        if !found.is_empty() {
            // The poison that the launch has met or passed on would only give the same finding again.
            allocation.keep_unwritten(&operand.range, 0..0);
            lock(&allocation.contents).version += 1;
        } else if is_current(operand) {
            allocation.keep_unwritten(&operand.range, shift(&scan.poison_left, operand.range.start));
        }
        let mut contents = lock(&allocation.contents);
        contents.may_have_padding |= operand.may_have_padding();
        if may_have_written_poison(subject, operand, scan) {
            let given_up = std::mem::take(&mut contents.unwritten);
            contents.version += 1;
            drop(contents);
            if !given_up.is_empty() {
                skip(MISTAKABLE);
            }
        }
    }
}

/// Whether a launch may have written a byte and left its word looking like poison. Only a second run shows that.
fn may_have_written_poison(subject: &Subject, operand: &Operand, scan: &Scan) -> bool {
    let writes_bytes = operand.element.is_some_and(|it| it.scalar_bytes() < 4) && !scan.changed.is_empty();
    scan.has_written_poison || (writes_bytes && !subject.has_second_run && !scan.poison_left.is_empty())
}

/// A second run shows whether zeroes in place of the poison move the result. An experiment confirms and places
/// that, tries other values for the first launch from each line, and stands in where there is no second run.
fn judge(
    sanitizer: Sanitizer,
    subject: &Subject,
    scans: &[Scan],
    suspects: &[usize],
) -> Result<Vec<Evidence>> {
    let signs: Vec<_> = scans.iter().map(|scan| (scan.was_given_poison, scan.has_moved)).collect();
    let details = (!subject.has_second_run)
        .then(|| (subject.shape(), Vec::from_iter(scans.iter().map(|scan| &scan.poison_left))));
    let is_cleared = subject.has_second_run && !scans.iter().any(|scan| scan.has_moved);
    let verdict =
        sanitizer.shared.dependences.ask(subject.site(), (signs, details), || dependence(subject, suspects));
    match conclusion(verdict, Vec::is_empty) {
        Err(_) if is_cleared => Ok(Vec::new()),
        concluded => concluded,
    }
}

fn dependence(subject: &Subject, suspects: &[usize]) -> Result<Vec<Evidence>> {
    let experiment = Experiment::new(subject)?;
    let poison_in = |index: usize| {
        let Operand { allocation, range, unwritten, .. } = &subject.operands[index];
        let bytes = &experiment.inputs[index][unwritten.clone()];
        let words = find_unwritten(allocation, bytes, range.start + unwritten.start);
        words.iter().map(|word| word.start - range.start..word.end - range.start).collect()
    };
    let suspects: Vec<(usize, Ranges)> = suspects.iter().map(|&index| (index, poison_in(index))).collect();
    let mut found = Vec::new();
    // Mostly the poison is only in an output, so one experiment clears all the operands.
    if suspects.len() > 1 && !matches!(experiment.alter(&suspects)?, Effect::Reads(..)) {
        return Ok(found);
    }
    let mut is_any_doubtful = false;
    for (index, poison) in suspects {
        let operand = &subject.operands[index];
        if operand.scalar_bytes() == 1 && has_lone_bytes(&experiment.inputs[index], operand.range.start) {
            is_any_doubtful |= matches!(experiment.alter(&[(index, poison)])?, Effect::Reads(..));
        } else {
            found.extend(experiment.use_of_unwritten(index, poison)?);
        }
    }
    if is_any_doubtful && found.is_empty() { Err(LONE_BYTES.into()) } else { Ok(found) }
}
