//! The host memory of non-blocking transfers, which must stay as it is until the host knows that they are over.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use clscope_evidence::Evidence;
use xxhash_rust::xxh3::Xxh3Default;

use super::order::{Clock, Step};
use super::ranges::Ranges;
use crate::sys::memory::peek_into;
use crate::sys::watchpoint::Watchpoint;

const PIECE_BYTES: usize = 256 << 10;
const MAX_WATCHES: usize = 1024;
/// String functions load whole vectors, up to four of 64 bytes at a time, so they reach this far beyond their string.
const OVERREAD_BYTES: usize = 256;

pub struct Watch {
    pub step: Arc<Step>,
    pub addresses: Ranges,
    checksum: u64,
    /// On the `inner_byte` of a download, for the thread that has enqueued it.
    watchpoint: Option<Watchpoint>,
}

/// The first of these addresses that no load of their neighbours reaches, if there is one.
pub fn inner_byte(addresses: &Ranges) -> Option<usize> {
    addresses.iter().find(|range| range.len() > 2 * OVERREAD_BYTES).map(|range| range.start + OVERREAD_BYTES)
}

/// A checksum of host memory; `None` if some of it is not there.
fn checksum(addresses: &Ranges) -> Option<u64> {
    let (mut hasher, mut piece) = (Xxh3Default::new(), vec![0; addresses.bytes().min(PIECE_BYTES)]);
    for range in addresses.iter() {
        for start in range.clone().step_by(PIECE_BYTES) {
            let piece = &mut piece[..PIECE_BYTES.min(range.end - start)];
            peek_into(start as u64, piece).then(|| hasher.update(piece))?;
        }
    }
    Some(hasher.digest())
}

impl Watch {
    fn verify(mut self) -> Option<Evidence> {
        let (early_read, now) = (self.end_watchpoint(), checksum(&self.addresses));
        let change = (now != Some(self.checksum)).then(|| Evidence::HostChanged {
            command: self.step.command.clone(),
            size: self.addresses.bytes() as u64,
            is_gone: now.is_none(),
        });
        change.or(early_read)
    }

    fn end_watchpoint(&mut self) -> Option<Evidence> {
        self.watchpoint.take()?.was_hit().then(|| Evidence::HostRead { command: self.step.command.clone() })
    }
}

#[derive(Default)]
pub struct Watches(VecDeque<Watch>);

impl Watches {
    /// Starts to watch some memory, and says whether it has. What a driver has mapped from its device may be unreadable.
    pub fn add(&mut self, step: Arc<Step>, addresses: Ranges, watchpoint: Option<Watchpoint>) -> bool {
        let Some(checksum) = checksum(&addresses) else { return false };
        self.0.push_back(Watch { step, addresses, checksum, watchpoint });
        true
    }

    /// The names of the watched transfers among these commands.
    pub fn transfers_among(&self, commands: &Clock) -> Vec<String> {
        let steps = self.0.iter().map(|watch| &watch.step).filter(|step| commands.has(step.point));
        steps.map(|step| step.command.name.clone()).collect()
    }

    /// Ends the oldest watch early if there are too many, and tells if its memory has changed.
    pub fn end_surplus(&mut self) -> Option<Evidence> {
        if self.0.len() > MAX_WATCHES { self.0.pop_front()?.verify() } else { None }
    }

    /// Ends the watchpoints among these addresses, and tells of those that were hit.
    pub fn end_watchpoints(&mut self, addresses: &Range<usize>) -> Vec<Evidence> {
        let is_among = |watch: &&mut Watch| {
            watch.watchpoint.is_some()
                && inner_byte(&watch.addresses).is_some_and(|byte| addresses.contains(&byte))
        };
        self.0.iter_mut().filter(is_among).filter_map(Watch::end_watchpoint).collect()
    }

    /// Ends some watches, and tells of those whose memory has changed.
    pub fn end(&mut self, ends: impl Fn(&Watch) -> bool) -> Vec<Evidence> {
        let (ended, rest): (Vec<_>, Vec<_>) = self.0.drain(..).partition(ends);
        self.0 = rest.into();
        ended.into_iter().filter_map(Watch::verify).collect()
    }
}
