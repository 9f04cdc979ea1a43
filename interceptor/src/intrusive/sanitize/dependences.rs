//! Finds out whether the result of a launch depends on poison.

use clscope_evidence::{Evidence, Fault};

use super::experiments::{Effect, Experiment};
use super::poison::find;
use super::ranges::{Ranges, shift};
use super::scan::Scan;
use super::state::Sanitizer;
use super::subject::{Operand, Subject};
use super::verdicts::{NO_TIME, REPEATS, Verdict};
use crate::intrusive::owned::Result;
use crate::sys::sync::lock;

/// Checks whether the result of a launch depends on poison, and notes where poison is left.
pub fn check_launch(sanitizer: Sanitizer, subject: &Subject, scans: &[Scan]) {
    let is_current = |operand: &Operand| lock(&operand.allocation.contents).version == operand.version;
    // A finding since the launch was enqueued has accounted for the poison that it met.
    let is_suspect = |(operand, scan): (&Operand, &Scan)| {
        scan.was_given_poison
            && (is_current(operand) || !operand.allocation.unwritten_in(&operand.range).is_empty())
    };
    let has_suspect = subject.operands.iter().zip(scans).any(is_suspect);
    let found = if has_suspect { judge(sanitizer, subject, scans) } else { Ok(Vec::new()) };
    let found =
        found.inspect_err(|reason| sanitizer.skip(subject.name(), Some(Fault::Uninitialised), reason));
    let found = found.unwrap_or_default();
    found.iter().for_each(|evidence| sanitizer.record(evidence));
    for (operand, scan) in subject.operands.iter().zip(scans) {
        let allocation = &operand.allocation;
        if !found.is_empty() {
            // The poison that the launch has met or passed on would only give the same finding again.
            allocation.keep_unwritten(&operand.range, 0..0);
            lock(&allocation.contents).version += 1;
        } else if is_current(operand) {
            allocation.keep_unwritten(&operand.range, shift(&scan.poison_left, operand.range.start));
        }
        lock(&allocation.contents).may_have_padding |= operand.may_have_padding();
    }
}

/// A second run shows whether zeroes in place of the poison move the result. An experiment confirms and places
/// that, tries other values for the first launch from each line, and stands in where there is no second run.
fn judge(sanitizer: Sanitizer, subject: &Subject, scans: &[Scan]) -> Result<Vec<Evidence>> {
    let signs: Vec<_> = scans.iter().map(|scan| (scan.was_given_poison, scan.has_moved)).collect();
    let details = (!subject.has_second_run)
        .then(|| (subject.shape(), Vec::from_iter(scans.iter().map(|scan| &scan.poison_left))));
    let is_cleared = subject.has_second_run && !scans.iter().any(|scan| scan.has_moved);
    match sanitizer.shared.dependences.ask(subject.site(), (signs, details), || dependence(subject, scans)) {
        Some(Verdict { outcome: Ok(found), is_recalled }) if !found.is_empty() || !is_recalled => Ok(found),
        _ if is_cleared => Ok(Vec::new()),
        Some(Verdict { outcome, .. }) => outcome.and(Err(REPEATS.into())),
        None => Err(NO_TIME.into()),
    }
}

fn dependence(subject: &Subject, scans: &[Scan]) -> Result<Vec<Evidence>> {
    let experiment = Experiment::new(subject)?;
    let poisoned = (0..scans.len()).filter(|&index| scans[index].was_given_poison);
    let suspects: Vec<(usize, Ranges)> =
        poisoned.map(|index| (index, find(&experiment.inputs[index], 0).collect())).collect();
    let mut found = Vec::new();
    // Mostly the poison is only in an output, so one experiment clears all the operands.
    if suspects.len() > 1 && !matches!(experiment.alter(&suspects)?, Effect::Reads(..)) {
        return Ok(found);
    }
    for (index, poison) in suspects {
        if let Effect::Reads(moved, byte) = experiment.alter(&[(index, poison.clone())])? {
            found.push(Evidence::UsedUnwritten {
                place: subject.place(index, first_used(&experiment, index, poison)? as i64),
                result: subject.place(moved, byte as i64),
                memory: subject.operands[index].allocation.memory.clone(),
            });
        }
    }
    Ok(found)
}

/// The first word of `poison` on which the result depends, found by halving.
fn first_used(experiment: &Experiment<'_>, index: usize, poison: Ranges) -> Result<usize> {
    let first = poison.hull().start;
    // Altering the bytes before `harmless` does not move the result, and altering those before `harmful` does.
    let (mut harmless, mut harmful) = (first, poison.hull().end);
    let mut end = first + 4;
    while harmful - harmless > 4 {
        match experiment.alter(&[(index, poison.intersection(&(first..end).into()))])? {
            Effect::Reads(..) => harmful = end,
            _ => harmless = end,
        }
        end = harmless + (harmful - harmless) / 8 * 4;
    }
    Ok(harmless)
}
