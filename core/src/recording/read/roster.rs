//! Which processes are in a growing recording, found without decoding their records.

use indexmap::IndexSet;

use super::frames::Frames;
use crate::recording::format::frame;
use crate::{Input, Result};

/// Lets a launcher mark processes as gone in time, however far behind its [`Reader`](super::Reader) is.
pub struct Roster {
    frames: Frames,
    running: IndexSet<u64>,
}

impl Roster {
    /// A roster of the recording in `input`.
    pub fn new(input: Box<dyn Input>) -> Self {
        Self { frames: Frames::new(input), running: IndexSet::new() }
    }

    /// The ids of the processes that have begun by now and are not marked as gone.
    pub fn running(&mut self) -> Result<impl Iterator<Item = u64>> {
        while let Some(frame) = self.frames.next(true)? {
            match frame.kind {
                frame::BEGIN => self.running.insert(frame.process),
                frame::GONE => self.running.shift_remove(&frame.process),
                _ => false,
            };
        }
        Ok(self.running.iter().copied())
    }
}
