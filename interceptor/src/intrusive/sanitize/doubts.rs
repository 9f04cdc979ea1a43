//! Decides whether a launch that uses a word of poison has used unwritten memory.
//!
//! Where an unseen write may have reached, a word that looks like poison may have up to three written bytes. So it
//! gives a finding only if the launch uses it as a whole and chance does not explain all four, or if it lies in a long
//! run of which the launch uses more than a byte or a short of each word.

use std::ops::Range;

use clscope_evidence::Evidence;

use super::experiments::{Effect, Experiment, differences};
use super::floats::Typing;
use super::poison::LONG_RUN_BYTES;
use super::ranges::{Ranges, shift};
use super::scan::POISON;
use super::subject::Operand;
use crate::intrusive::owned::Result;

/// What a launch does with the poison in an operand.
pub enum Usage {
    None,
    /// It uses some, which may have been written.
    Doubtful,
    Proven(Box<Evidence>),
}

/// Judges the words of `poison` in the operand with this `index`. They are counted from the start of the operand, and
/// the `exposed` bytes, which an unseen write may have reached, from that of its allocation.
pub fn usage(
    experiment: &Experiment<'_>,
    operand: &Operand,
    index: usize,
    poison: &Ranges,
    exposed: &Ranges,
) -> Result<Usage> {
    let is_exposed = |word: &Range<usize>| exposed.overlaps(&shift(word, operand.range.start));
    let exposed_poison: Ranges = words(poison).filter(is_exposed).collect();
    let is_chance =
        !exposed_poison.is_empty() && could_be_chance(&experiment.inputs[index], exposed, &exposed_poison);
    let doubtful: Ranges =
        words(&exposed_poison).filter(|word| is_chance || !is_float(operand, word)).collect();
    let mut unwritten = poison.clone();
    unwritten.remove(&doubtful);
    let long_runs = doubtful.iter().filter(|run| run.len() >= LONG_RUN_BYTES).collect();
    if !is_chance && uses_both_halves(experiment, index, &long_runs)? {
        unwritten.add(&long_runs);
    }
    if !unwritten.is_empty()
        && let Some(evidence) = experiment.use_of_unwritten(index, unwritten)?
    {
        return Ok(Usage::Proven(evidence.into()));
    }
    if !experiment.uses(index, doubtful.clone())? {
        return Ok(Usage::None);
    }
    let word = experiment.first_used(index, &doubtful, doubtful.hull(), 4)?;
    if is_chance || !is_used_as_a_whole(experiment, operand, index, &word)? {
        return Ok(Usage::Doubtful);
    }
    let evidence = experiment.use_of_unwritten(index, word.into())?;
    Ok(evidence.map_or(Usage::None, |evidence| Usage::Proven(evidence.into())))
}

fn words(poison: &Ranges) -> impl Iterator<Item = Range<usize>> {
    poison.iter().flat_map(|run| run.step_by(4)).map(|start| start..start + 4)
}

/// Whether random data in the `exposed` bytes of an operand with these `contents` would have these words of poison once
/// in a million times or more. One at an end of the operand is a far likelier slip than that.
fn could_be_chance(contents: &[u8], exposed: &Ranges, poison: &Ranges) -> bool {
    // Real data is seldom spread evenly, so we also count the words that differ from the poison only in their low bits.
    let odds_within = |bits: i32| {
        let words = contents.chunks_exact(4).map(bytemuck::pod_read_unaligned::<u32>);
        words.filter(|&word| word != POISON && word >> bits == POISON >> bits).count() as f64
            / 2f64.powi(bits)
    };
    let odds_of_one = ((exposed.bytes() / 4) as f64 / 2f64.powi(32)).max(odds_within(23)).max(odds_within(8));
    let is_at_an_end = |word: &Range<usize>| word.start < 4 || word.end + 4 > contents.len();
    let odds = words(poison)
        .zip(1..)
        .map(|(word, nth)| if is_at_an_end(&word) { 0.0 } else { odds_of_one / f64::from(nth) });
    odds.product::<f64>() >= 1e-6
}

/// Whether the result depends on the first two bytes of some of these words, and on the last two of some.
fn uses_both_halves(experiment: &Experiment<'_>, index: usize, poison: &Ranges) -> Result<bool> {
    let uses = |half: Range<usize>| {
        experiment.uses(index, words(poison).map(|word| shift(&half, word.start)).collect())
    };
    Ok(uses(0..2)? && uses(2..4)?)
}

/// Whether a word is declared as a float or as half of a double, which no correct program writes only in part.
fn is_float(operand: &Operand, word: &Range<usize>) -> bool {
    operand.floats.typing == Typing::Declared
        && operand.floats.number_at(word.start).is_some_and(|number| number.len() >= 4)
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
