//! The decoder: from chunks to events. Each step is taken on a chunk, never on the state of the file, so the
//! events depend only on the bytes.

mod boots;
mod cause;
mod format1;
mod format2;
mod objects;
mod overhead;
mod process;
mod run;

use self::format1::Format1;
use self::format2::Format2;
use self::run::{Run, Then};
use super::container::{self, Chunks};
use crate::recording::format::version1;
use crate::{Context, Input, Result};

/// Reads both formats, since a process may append to a recording that an earlier version began.
pub struct Decoder {
    pub chunks: Chunks,
    pub run: Run,
    format1: Format1,
    format2: Format2,
}

impl Decoder {
    pub fn new(input: Box<dyn Input>) -> Self {
        let (format1, format2) = Default::default();
        Self { chunks: Chunks::new(input), run: Run::default(), format1, format2 }
    }

    /// Takes one chunk or the rest of the last, and says whether there was one.
    pub fn step(&mut self, growing: bool, cx: &mut Context) -> Result<bool> {
        if let Some((process, sync)) = self.run.paused_sync.take() {
            self.run.sync(process, sync, cx);
            return Ok(true);
        }
        let Some(chunk) = self.chunks.next(growing)? else { return Ok(false) };
        let then = match chunk.head.version {
            version1::VERSION => self.format1.take(&chunk, &mut self.run, cx),
            _ => self.format2.take(&chunk, &mut self.run, cx),
        };
        match then {
            Then::Nothing => {}
            Then::ReadSlabs { process, gone_ns } => {
                self.format1.read_slabs(process, &mut self.chunks, &mut self.run)?;
                self.run.end_process(process, Some(gone_ns), cx);
                self.run.advance(gone_ns, cx);
            }
            Then::UnrollRing(capacity) => container::unroll(&mut self.chunks, capacity)?,
            Then::ExcuseDamage => self.chunks.damage = None,
        }
        Ok(true)
    }

    /// Settles all that is left at the end of the file.
    pub fn end(&mut self, cx: &mut Context) -> Result {
        for process in self.run.process_ids() {
            self.format1.read_slabs(process, &mut self.chunks, &mut self.run)?;
            self.run.end_process(process, None, cx);
        }
        if let Some(offset) = self.chunks.damage {
            let note = format!("the recording is cut short or damaged at byte {offset}; the rest was read");
            self.run.out.note(&note);
        }
        self.format2.end(&mut self.run, self.chunks.damage.is_some());
        self.run.end();
        Ok(())
    }
}
