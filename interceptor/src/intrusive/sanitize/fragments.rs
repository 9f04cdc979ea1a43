//! Follows *fragments*: unwritten bytes that do not fill an aligned word.
//!
//! One written byte in 256 equals the poison, so the value of such a byte shows nothing. Each allocation therefore
//! lists the bytes that are certainly untouched. A transfer takes its own off that list. A launch takes off all that
//! it can reach, and gives back those that an experiment shows it to leave alone.

use std::ops::Range;

use clscope_evidence::{Evidence, Fault};
use foldhash::HashSet;

use super::allocations::Allocation;
use super::experiments::{Experiment, differences};
use super::ranges::{Ranges, common, shift};
use super::scan::{POISON, Scan};
use super::state::Sanitizer;
use super::subject::{Operand, Subject};
use super::verdicts::conclusion;
use crate::intrusive::owned::Result;
use crate::sys::sync::lock;

const UNFOLLOWED: &str = "a word is only partly written, and later uses of its other bytes are not seen";

/// The parts of some bytes that lie outside their whole words.
fn among(bytes: &Ranges) -> Ranges {
    let ends = |range: Range<usize>| {
        let whole_start = range.start.next_multiple_of(4).min(range.end);
        [range.start..whole_start, (range.end / 4 * 4).max(whole_start)..range.end]
    };
    bytes.iter().flat_map(ends).collect()
}

/// Notes that the command `name` is about to write these bytes, or lets the host write them.
pub fn note_transfer(sanitizer: Sanitizer, name: &str, allocation: &Allocation, bytes: &Ranges) {
    let is_followed = sanitizer.state().allocations.knows_all_writes(allocation);
    let mut contents = lock(&allocation.contents);
    let edges = bytes.iter().flat_map(|range| [range.start, range.end]);
    let words = edges.filter(|edge| edge % 4 != 0).map(|edge| edge / 4 * 4..edge.next_multiple_of(4));
    let is_whole = |word: &Range<usize>| {
        common(&contents.unwritten, word) == *word && !contents.transferred.overlaps(word)
    };
    let split = Vec::from_iter(words.filter(is_whole));
    let is_any_lost = split.iter().any(|word| !is_followed || !contents.untouched.overlaps(word));
    contents.transferred.add(&split.into_iter().collect());
    contents.untouched.remove(bytes);
    contents.writers += 1;
    drop(contents);
    if is_any_lost {
        sanitizer.skip(name, Some(Fault::Uninitialised), UNFOLLOWED);
    }
}

/// Notes that the command `name` copies these rows, or shows them to the host. That is no fault even if they have
/// a fragment, since sizes are often rounded up to whole words.
pub fn note_reading(sanitizer: Sanitizer, name: &str, allocation: &Allocation, rows: &[Range<usize>]) {
    let contents = lock(&allocation.contents);
    let has_fragment = rows.iter().any(|row| {
        let words = row.start / 4 * 4..row.end.next_multiple_of(4);
        among(&contents.untouched.within(&words)).overlaps(row)
    });
    drop(contents);
    if has_fragment {
        sanitizer.skip(name, Some(Fault::Uninitialised), UNFOLLOWED);
    }
}

/// Gives the evidence that a launch's result depends on a fragment, and notes the fragments that it leaves.
pub fn check_launch(sanitizer: Sanitizer, subject: &Subject, scans: &[Scan]) -> Result<Vec<Evidence>> {
    let is_involved =
        |&index: &usize| scans[index].has_split_word || !among(&subject.operands[index].untouched).is_empty();
    let (involved, unfollowed): (Vec<_>, Vec<_>) = (0..scans.len()).filter(is_involved).partition(|&index| {
        let operand = &subject.operands[index];
        !operand.may_have_padding() && !operand.untouched.is_empty() && is_current(sanitizer, operand)
    });
    if !unfollowed.is_empty() {
        sanitizer.skip(subject.name(), Some(Fault::Uninitialised), UNFOLLOWED);
    }
    if involved.is_empty() {
        return Ok(Vec::new());
    }
    let extents = involved.iter().map(|&index| {
        let untouched = &subject.operands[index].untouched;
        (index, untouched.hull(), untouched.bytes())
    });
    let situation = (subject.shape(), Vec::from_iter(extents));
    // These experiments must not use up those that the line is granted for whole words.
    let (site, experiment) = ((subject.site(), "fragments"), || follow(subject, &involved));
    let verdict =
        sanitizer.shared.dependences.ask_by_size(site, situation, subject.input_bytes(), experiment);
    conclusion(verdict, Vec::is_empty)
}

/// Whether no command that may write an operand has been enqueued since its launch. Such a one may have run first.
fn is_current(sanitizer: Sanitizer, operand: &Operand) -> bool {
    let knows_all_writes = sanitizer.state().allocations.knows_all_writes(&operand.allocation);
    knows_all_writes && lock(&operand.allocation.contents).writers == operand.writers
}

/// Tries the fragments of these operands, and lists the bytes that the launch leaves untouched.
fn follow(subject: &Subject, involved: &[usize]) -> Result<Vec<Evidence>> {
    let experiment = Experiment::new(subject)?;
    let (inputs, poison) = (&experiment.inputs, POISON.to_le_bytes());
    let (mut found, mut zeroed, mut untouched) = (Vec::new(), inputs.clone(), Vec::new());
    let mut is_any_carried = false;
    for &index in involved {
        let listed = &subject.operands[index].untouched;
        let holds_poison = |&at: &usize| inputs[index][at] == poison[at % 4];
        let fragments = bytes(among(listed).iter().flatten().filter(holds_poison));
        if !fragments.is_empty() {
            if is_only_carried_along(subject, &experiment, index, &fragments)? {
                is_any_carried = true;
            } else {
                found.extend(experiment.use_of_unwritten(index, fragments)?);
            }
        }
        let poisoned = bytes(listed.iter().flatten().filter(holds_poison));
        poisoned.iter().for_each(|range| zeroed[index][range].fill(0));
        untouched.push((index, poisoned));
    }
    // Whatever value the launch writes, it changes a byte in one of the two runs.
    let result = experiment.run(&zeroed)?;
    for (index, poisoned) in untouched {
        let operand = &subject.operands[index];
        let is_left =
            |&at: &usize| experiment.control[index][at] == inputs[index][at] && result[index][at] == 0;
        let left = bytes(poisoned.iter().flatten().filter(is_left));
        let mut contents = lock(&operand.allocation.contents);
        if contents.writers == operand.writers {
            contents.untouched.remove(&operand.range.clone().into());
            contents.untouched.add(&left.iter().map(|it| shift(&it, operand.range.start)).collect());
        }
    }
    if is_any_carried && found.is_empty() { Err(UNFOLLOWED.into()) } else { Ok(found) }
}

/// Whether a launch just takes the fragments of an operand along. A copy of their words does that. In memory of the same
/// type, so does a copy of bytes, or work on whole words or vectors, such as RGB pixels with an unused fourth byte.
fn is_only_carried_along(
    subject: &Subject,
    experiment: &Experiment<'_>,
    index: usize,
    fragments: &Ranges,
) -> Result<bool> {
    let (inputs, control) = (&experiment.inputs, &experiment.control);
    let (mut zeroed, mut is_fragment_lane) = (inputs.clone(), [false; 4]);
    for at in fragments.iter().flatten() {
        (zeroed[index][at], is_fragment_lane[at % 4]) = (0, true);
    }
    let results = experiment.run(&zeroed)?;
    let type_of = |index: usize| subject.operands[index].element.map(|it| (it.scalar_bytes(), it.width));
    let takes_words = type_of(index).is_some_and(|(scalar, width)| scalar * width >= 4);
    let words = HashSet::from_iter(fragments.iter().flatten().map(|at| word_at(&inputs[index], at)));
    let mut has_moved = false;
    for (target, (control, result)) in control.iter().zip(&results).enumerate() {
        let is_written = |&at: &usize| control[at] != inputs[target][at] || result[at] != zeroed[target][at];
        for at in differences(control, result).filter(is_written) {
            let is_copy = POISON.to_le_bytes().contains(&control[at]) && result[at] == 0;
            let keeps_lane = takes_words && is_fragment_lane[at % 4];
            let is_carried = match type_of(target) == type_of(index) {
                true => is_copy || keeps_lane,
                false => is_copy && words.contains(word_at(control, at)),
            };
            if !is_carried {
                return experiment.confirm(&zeroed, &results, target).map(|()| false);
            }
            has_moved = true;
        }
    }
    Ok(has_moved)
}

/// The aligned word that a byte is in, or as much of it as there is.
fn word_at(bytes: &[u8], at: usize) -> &[u8] {
    &bytes[at / 4 * 4..bytes.len().min(at / 4 * 4 + 4)]
}

fn bytes(rising: impl Iterator<Item = usize>) -> Ranges {
    rising.map(|at| at..at + 1).collect()
}
