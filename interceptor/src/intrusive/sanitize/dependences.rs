//! Finds out whether the result of a launch depends on poison.
//!
//! Where an unseen write may have reached, a word that looks like poison may have up to three written bytes. So it
//! gives a finding only if the launch uses it as a whole and chance does not explain all four, or if it lies in a long
//! run of which the launch uses more than a byte or a short of each word.

use std::ops::Range;

use clscope_evidence::{Evidence, Fault};

use super::experiments::{Effect, Experiment, differences};
use super::floats::Typing;
use super::fragments;
use super::poison::{self, LONG_RUN_BYTES, MAY_BE_WRITTEN};
use super::ranges::{Ranges, shift};
use super::scan::{POISON, Scan};
use super::state::Sanitizer;
use super::subject::{Operand, Subject};
use super::verdicts::conclusion;
use crate::intrusive::owned::Result;
use crate::sys::sync::lock;

const MISTAKABLE: &str =
    "what it writes could be taken for poison, so the rest of that memory counts as written";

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
/// that, tries other values for the first launch from each line, and stands in where there is no second run.
fn judge(
    sanitizer: Sanitizer,
    subject: &Subject,
    scans: &[Scan],
    suspects: &[Suspect],
) -> Result<Vec<Evidence>> {
    let signs: Vec<_> = scans.iter().map(|scan| (scan.was_given_poison, scan.has_moved)).collect();
    let details = (!subject.has_second_run)
        .then(|| (subject.shape(), Vec::from_iter(scans.iter().map(|scan| &scan.poison_left))));
    let is_cleared = subject.has_second_run && !scans.iter().any(|scan| scan.has_moved);
    let exposures = Vec::from_iter(suspects.iter().map(|suspect| suspect.exposed.is_empty()));
    let situation = (signs, details, exposures);
    let verdict =
        sanitizer.shared.dependences.ask(subject.site(), situation, || dependence(subject, suspects));
    match conclusion(verdict, Vec::is_empty) {
        Err(reason) if is_cleared && reason != MAY_BE_WRITTEN => Ok(Vec::new()),
        concluded => concluded,
    }
}

fn dependence(subject: &Subject, suspects: &[Suspect]) -> Result<Vec<Evidence>> {
    let experiment = Experiment::new(subject)?;
    // The words are counted from the start of their operand.
    let poison_in = |index: usize| {
        let Operand { range, unwritten, transferred, .. } = &subject.operands[index];
        let words = poison::find(&experiment.inputs[index][unwritten.clone()], range.start + unwritten.start);
        words
            .filter(|word| !transferred.overlaps(word))
            .map(|word| word.start - range.start..word.end - range.start)
    };
    let mut found = Vec::new();
    // Mostly the poison is only in an output, so one experiment clears all the operands.
    if suspects.len() > 1 {
        let all = Vec::from_iter(suspects.iter().map(|it| (it.index, poison_in(it.index).collect())));
        if !matches!(experiment.alter(&all)?, Effect::Reads(..)) {
            return Ok(found);
        }
    }
    let mut is_any_doubtful = false;
    for &Suspect { index, ref exposed } in suspects {
        let operand = &subject.operands[index];
        let is_exposed = |word: &Range<usize>| exposed.overlaps(&shift(word, operand.range.start));
        let is_chance = !exposed.is_empty()
            && could_be_chance(&experiment.inputs[index], exposed, poison_in(index).filter(is_exposed));
        let is_doubtful = |word: &Range<usize>| is_exposed(word) && (is_chance || !is_float(operand, word));
        let mut unwritten: Ranges = poison_in(index).filter(|word| !is_doubtful(word)).collect();
        let doubtful: Ranges = poison_in(index).filter(is_doubtful).collect();
        let long_runs = doubtful.iter().filter(|run| run.len() >= LONG_RUN_BYTES).collect();
        if !is_chance && uses_both_halves(&experiment, index, &long_runs)? {
            unwritten.add(&long_runs);
        }
        if !unwritten.is_empty()
            && let Some(evidence) = experiment.use_of_unwritten(index, unwritten)?
        {
            found.push(evidence);
        } else if let Some(word) = first_used(&experiment, index, &doubtful)? {
            if !is_chance && is_used_as_a_whole(&experiment, operand, index, &word)? {
                found.extend(experiment.use_of_unwritten(index, word.into())?);
            } else {
                is_any_doubtful = true;
            }
        }
    }
    if is_any_doubtful && found.is_empty() { Err(MAY_BE_WRITTEN.into()) } else { Ok(found) }
}

/// Whether random data in the `exposed` bytes of an operand with these `contents` would have these words of poison once
/// in a million times or more. One at an end of the operand is a far likelier slip than that.
fn could_be_chance(contents: &[u8], exposed: &Ranges, poison: impl Iterator<Item = Range<usize>>) -> bool {
    // Real data is seldom spread evenly, so we also count the words that differ from the poison only in their low bits.
    let odds_within = |bits: i32| {
        let words = contents.chunks_exact(4).map(bytemuck::pod_read_unaligned::<u32>);
        words.filter(|&word| word != POISON && word >> bits == POISON >> bits).count() as f64
            / 2f64.powi(bits)
    };
    let odds_of_one = ((exposed.bytes() / 4) as f64 / 2f64.powi(32)).max(odds_within(23)).max(odds_within(8));
    let is_at_an_end = |word: &Range<usize>| word.start < 4 || word.end + 4 > contents.len();
    let odds = poison
        .zip(1..)
        .map(|(word, nth)| if is_at_an_end(&word) { 0.0 } else { odds_of_one / f64::from(nth) });
    odds.product::<f64>() >= 1e-6
}

/// Whether the result depends on the first two bytes of some of these words, and on the last two of some.
fn uses_both_halves(experiment: &Experiment<'_>, index: usize, words: &Ranges) -> Result<bool> {
    let uses = |half: usize| {
        let starts = words.iter().flat_map(|run| run.step_by(4)).map(|word| word + half);
        let effect = experiment.alter(&[(index, starts.map(|start| start..start + 2).collect())]);
        effect.map(|effect| matches!(effect, Effect::Reads(..)))
    };
    Ok(!words.is_empty() && uses(0)? && uses(2)?)
}

/// Whether a word is declared as a float or as half of a double, which no correct program writes only in part.
fn is_float(operand: &Operand, word: &Range<usize>) -> bool {
    operand.floats.typing == Typing::Declared
        && operand.floats.number_at(word.start).is_some_and(|number| number.len() >= 4)
}

/// The first of these words on which the result depends, found by halving.
fn first_used(experiment: &Experiment<'_>, index: usize, words: &Ranges) -> Result<Option<Range<usize>>> {
    let is_any_used_before = |end: usize| {
        let effect = experiment.alter(&[(index, words.within(&(0..end)))]);
        effect.map(|effect| matches!(effect, Effect::Reads(..)))
    };
    let mut left = words.hull();
    if left.is_empty() || !is_any_used_before(left.end)? {
        return Ok(None);
    }
    while left.len() > 4 {
        let middle = left.start + left.len() / 8 * 4;
        left = if is_any_used_before(middle)? { left.start..middle } else { middle..left.end };
    }
    Ok(Some(left))
}

/// Whether the result mixes written and unwritten bytes of a word, whichever of them may be written. That is not so
/// for a launch that picks out some bytes, or that takes each along by itself, as a copy does.
fn is_used_as_a_whole(
    experiment: &Experiment<'_>,
    operand: &Operand,
    index: usize,
    word: &Range<usize>,
) -> Result<bool> {
    let Effect::Reads(output, _) = experiment.alter(&[(index, word.clone().into())])? else {
        return Ok(false);
    };
    let result_with = |value: u32| {
        let mut inputs = experiment.inputs.clone();
        inputs[index][word.clone()].copy_from_slice(&value.to_le_bytes());
        experiment.run(&inputs).map(|mut result| result.swap_remove(output))
    };
    // A trial has a value for the word, and the bits to flip in each of its bytes. Carries show from all ones, and
    // comparisons from small values. An `int` may be a count and must stay small, so its second byte stands for its third.
    let third = if operand.scalar_bytes() < 4 { 0x1_0000 } else { 0x100 };
    let (wide, narrow) = ([0xff, 0xff00, 0xff_0000, 0x7f00_0000], [250, 0x100, third, 0x8000_0000]);
    let trials = [(POISON, wide), (u32::MAX, wide), (0, narrow), (250, narrow)];
    // For each byte of the result, a bit for each byte of the word that it depends on.
    let mut sources = vec![0u8; experiment.control[output].len()];
    for (value, flips) in trials {
        let unflipped = result_with(value)?;
        for (byte, flip) in flips.into_iter().enumerate() {
            differences(&unflipped, &result_with(value ^ flip)?).for_each(|at| sources[at] |= 1 << byte);
        }
    }
    let is_mixed = |written: u8| sources.iter().any(|bytes| bytes & written != 0 && bytes & !written != 0);
    Ok((0b0001..0b1111).all(is_mixed))
}
