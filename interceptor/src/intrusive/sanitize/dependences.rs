//! Finds out whether the result of a launch depends on poison.

use clscope_evidence::{Evidence, Fault};

use super::doubts::{self, Usage};
use super::experiments::{Effect, Experiment};
use super::fragments;
use super::poison::{self, MAY_BE_WRITTEN};
use super::ranges::{Ranges, shift};
use super::scan::Scan;
use super::state::Sanitizer;
use super::subject::{Operand, Subject};
use super::verdicts::{NO_TIME, conclusion};
use crate::intrusive::owned::Result;
use crate::sys::sync::lock;

const MISTAKABLE: &str =
    "what it writes could be taken for poison, so the rest of that memory counts as written";
const ONLY_ZEROES: &str =
    "zeroes in place of the poison give the same result, but there was no time to try other values";

/// An operand that was given poison.
struct Suspect {
    index: usize,
    /// The bytes of its allocation that may have been written without our knowing.
    exposed: Ranges,
}

impl Suspect {
    fn new(sanitizer: Sanitizer, subject: &Subject, index: usize) -> Self {
        let Operand { allocation, range, unwritten, transferred, .. } = &subject.operands[index];
        let unwritten = shift(unwritten, range.start);
        let mut exposed = sanitizer.state().allocations.exposed(allocation, &unwritten);
        // A transfer that was enqueued after the launch may have run first.
        let mut later = lock(&allocation.contents).transferred.within(&unwritten);
        later.remove(transferred);
        exposed.add(&later);
        Self { index, exposed }
    }
}

/// Checks whether the result of a launch depends on poison, and notes where poison is left.
pub fn check_launch(sanitizer: Sanitizer, subject: &Subject, scans: &[Scan]) {
    let is_current = |operand: &Operand| lock(&operand.allocation.contents).version == operand.version;
    // A finding since the launch was enqueued has accounted for the poison that it met.
    let is_suspect = |&index: &usize| {
        let operand = &subject.operands[index];
        scans[index].was_given_poison
            && (is_current(operand) || !operand.allocation.unwritten_in(&operand.range).is_empty())
    };
    let suspects = Vec::from_iter(
        (0..scans.len()).filter(is_suspect).map(|index| Suspect::new(sanitizer, subject, index)),
    );
    let is_any_exposed = suspects.iter().any(|suspect| !suspect.exposed.is_empty());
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
        // Only a second run shows the bytes that a launch writes with the value of their poison. Not even that shows a copy
        // of poison over poison.
        let may_write_parts = operand.scalar_bytes() < 4 && !subject.has_second_run;
        if operand.may_write() && (may_write_parts || is_any_exposed) {
            allocation.expose(&shift(&scan.poison_left, operand.range.start).into());
        }
        let mut contents = lock(&allocation.contents);
        contents.may_have_padding |= operand.may_have_padding();
        if scan.has_written_poison {
            let given_up = std::mem::take(&mut contents.unwritten);
            contents.version += 1;
            drop(contents);
            if !given_up.is_empty() {
                skip(MISTAKABLE);
            }
        }
    }
}

/// A second run shows whether zeroes in place of the poison move the result. An experiment confirms and places
/// that, tries other values for the first launch in each situation, and stands in where there is no second run.
fn judge(
    sanitizer: Sanitizer,
    subject: &Subject,
    scans: &[Scan],
    suspects: &[Suspect],
) -> Result<Vec<Evidence>> {
    let signs: Vec<_> = scans.iter().map(|scan| (scan.was_given_poison, scan.has_moved)).collect();
    // Most loops get a counter, and outputs that are new or fill up. Beside a second run, only the poison in an input is
    // worth another experiment.
    let relevant = scans.iter().filter(|scan| !subject.has_second_run || scan.changed.is_empty());
    let poison_left = Vec::from_iter(relevant.map(|scan| &scan.poison_left));
    let sizes = poison_left.iter().any(|left| !left.is_empty()).then(|| subject.work_sizes());
    let shape = (!subject.has_second_run).then(|| subject.shape());
    let is_cleared = subject.has_second_run && !scans.iter().any(|scan| scan.has_moved);
    let exposures = Vec::from_iter(suspects.iter().map(|suspect| suspect.exposed.is_empty()));
    let situation = (signs, sizes, shape, poison_left, exposures);
    let verdict =
        sanitizer.shared.dependences.ask(subject.site(), situation, || dependence(subject, suspects));
    match conclusion(verdict, Vec::is_empty) {
        Err(reason) if is_cleared && reason == NO_TIME => Err(ONLY_ZEROES.into()),
        Err(reason) if is_cleared && reason != MAY_BE_WRITTEN => Ok(Vec::new()),
        concluded => concluded,
    }
}

fn dependence(subject: &Subject, suspects: &[Suspect]) -> Result<Vec<Evidence>> {
    let experiment = Experiment::new(subject)?;
    // The words are counted from the start of their operand.
    let poison_in = |index: usize| -> Ranges {
        let Operand { range, unwritten, transferred, .. } = &subject.operands[index];
        let words = poison::find(&experiment.inputs[index][unwritten.clone()], range.start + unwritten.start);
        words
            .filter(|word| !transferred.overlaps(word))
            .map(|word| word.start - range.start..word.end - range.start)
            .collect()
    };
    let all = Vec::from_iter(suspects.iter().map(|suspect| (suspect.index, poison_in(suspect.index))));
    // Mostly the poison is only in an output, so one experiment clears all the operands.
    if suspects.len() > 1 && !matches!(experiment.alter(&all)?, Effect::Reads(..)) {
        return Ok(Vec::new());
    }
    let (mut found, mut is_any_doubtful) = (Vec::new(), false);
    for (&Suspect { index, ref exposed }, (_, poison)) in suspects.iter().zip(&all) {
        match doubts::usage(&experiment, &subject.operands[index], index, poison, exposed)? {
            Usage::None => {}
            Usage::Doubtful => is_any_doubtful = true,
            Usage::Proven(evidence) => found.push(*evidence),
        }
    }
    if is_any_doubtful && found.is_empty() { Err(MAY_BE_WRITTEN.into()) } else { Ok(found) }
}
