//! Finds out whether a transfer or a mapping gives poison to the host.

use std::ops::Range;

use clscope_evidence::{Command, Evidence, Fault};

use super::allocations::{Allocation, Fetch};
use super::poison::{HOST_UNSEEN, LONG_RUN_BYTES, MAY_BE_WRITTEN, find, words};
use super::ranges::Ranges;
use super::scan::POISON;
use super::state::Sanitizer;
use crate::sys::memory::peek_into;
use crate::sys::sync::lock;

/// Checks what a command has handed to the host: each of these rows of an allocation is now at that address.
pub fn check_read_back(
    sanitizer: Sanitizer,
    command: &Command,
    allocation: &Allocation,
    rows: impl Iterator<Item = (Range<usize>, usize)>,
    is_meant_to_be_read: bool,
) {
    let (mut poison, mut total, mut first_row) = (Ranges::default(), 0, None);
    let mut is_any_exposed = false;
    for (row, address) in rows {
        first_row.get_or_insert((row.clone(), address));
        total += row.len();
        let suspect = allocation.unwritten_in(&row);
        let mut bytes = vec![0; suspect.len()];
        if !suspect.is_empty() && !peek_into((address + (suspect.start - row.start)) as u64, &mut bytes) {
            return sanitizer.skip(
                &command.name,
                Some(Fault::Uninitialised),
                "its host memory could not be read",
            );
        }
        let exposed = sanitizer.state().allocations.exposed(allocation, &suspect);
        let transferred = lock(&allocation.contents).transferred.within(&suspect);
        let words: Ranges = find(&bytes, suspect.start).filter(|word| !transferred.overlaps(word)).collect();
        for run in words.iter() {
            // Which bytes of a word the host goes on to use is not seen.
            if exposed.overlaps(&run) && run.len() < LONG_RUN_BYTES {
                is_any_exposed = true;
            } else {
                poison.push(run);
            }
        }
    }
    if is_any_exposed {
        sanitizer.skip(&command.name, Some(Fault::Uninitialised), MAY_BE_WRITTEN);
    }
    if poison.is_empty() {
        return;
    }
    // Padding comes in short runs, and a part that nothing has touched in a long one.
    let is_scattered = poison.bytes() < total && poison.iter().all(|run| run.len() < 128);
    if !is_meant_to_be_read {
        sanitizer.skip(&command.name, Some(Fault::Uninitialised), HOST_UNSEEN);
    } else if is_scattered && lock(&allocation.contents).may_have_padding {
        let reason =
            "it gives the host short runs of poison, which may be the padding of a struct or a vector";
        sanitizer.skip(&command.name, Some(Fault::Uninitialised), reason);
    } else {
        sanitizer.record(&Evidence::ReadUnwritten {
            command: command.clone(),
            memory: allocation.memory.clone(),
            bytes: poison.hull().start as u64..poison.hull().end as u64,
            count: poison.bytes() as u64,
        });
        // Poison comes in whole words.
        let is_all = |(row, _): &(Range<usize>, usize)| row.len() == total && total - poison.bytes() < 8;
        lock(&allocation.contents).fetch =
            first_row.filter(is_all).map(|row| Fetch { name: command.name.clone(), row });
    }
}

/// Checks a command that takes each of these rows of an allocation from that address. OpenCV lends the host a
/// matrix by a download and an upload, also one that the host only writes, so such a download is no fault.
pub fn check_write_back(
    sanitizer: Sanitizer,
    allocation: &Allocation,
    mut rows: impl Iterator<Item = (Range<usize>, usize)>,
) {
    let Some(Fetch { name, row }) = lock(&allocation.contents).fetch.take() else { return };
    let (bytes, address) = &row;
    if rows.next().as_ref() == Some(&row) && is_overwritten(bytes, *address) {
        let reason = "the host overwrote the poison and sent it back, and whether it read any is not seen";
        sanitizer.skip(&name, Some(Fault::Uninitialised), reason);
        sanitizer.record(&Evidence::WrittenBack { serial: allocation.memory.serial });
    }
}

/// Whether the host's copy of these bytes shows no trace of poison. A sum that began with it mostly keeps its top.
fn is_overwritten(bytes: &Range<usize>, address: usize) -> bool {
    let mut copy = vec![0; bytes.len()];
    if !peek_into(address as u64, &mut copy) || find(&copy, bytes.start).next().is_some() {
        return false;
    }
    let words = words(&copy, bytes.start);
    2 * words.clone().filter(|(word, _)| word[2..] == POISON.to_le_bytes()[2..]).count() < words.len()
}
