//! Runs a growing recording through the bus.

use std::fs::File;
use std::time::Duration;

use clscope_core::recording::Reader;
use clscope_core::{Batch, Bus, Error, Result, Source};
use rustix::process::{getpriority_process, setpriority_process};

use super::program::Program;
use super::recording::{Recording, now_ns};
use crate::rank::Gaps;

const POLL: Duration = Duration::from_millis(10);
/// How long the trace waits for traced processes that outlive the program.
const GRACE_NS: u64 = 2_000_000_000;

/// How a run ended.
pub struct Followed {
    pub notes: Vec<String>,
    /// How many traced processes were still running.
    pub survivors: usize,
    pub gaps: Gaps,
}

/// Follows `recording` until the program and its traced descendants have ended. Unless someone reads the
/// output `live`, this gives way to the program for the processor.
pub fn follow(mut bus: Bus, recording: &mut Recording, program: &Program, live: bool) -> Result<Followed> {
    let mut reader = Reader::new(&recording.path.to_string_lossy(), Box::new(File::open(&recording.path)?));
    reader.set_growing(true);
    let niceness = getpriority_process(None)?;
    if !live {
        setpriority_process(None, (niceness + 10).min(19))?;
    }
    let (mut batch, mut survivors, mut checked_ns) = (Batch::default(), None, 0);
    let mut gaps = Gaps::default();
    loop {
        // Read before the recording is, so that an empty read then means that nothing is missing.
        let end_ns = program.end_ns();
        batch.clear();
        let more = reader.read(&mut batch, bus.context())?;
        let idle = batch.events.is_empty();
        gaps.observe(&batch);
        bus.push(&mut batch)?;
        if !more {
            return Ok(Followed { notes: bus.finish(|_, _| {})?, survivors: survivors.unwrap_or(0), gaps });
        }
        if program.interrupted() {
            return Err(Error::new("interrupted"));
        }
        if survivors.is_some() || !(idle || now_ns() > checked_ns + POLL.as_nanos() as u64) {
            continue;
        }
        checked_ns = now_ns();
        let alive = recording.mark_gone(reader.running(), || program.end_ns().unwrap_or_else(now_ns));
        if let Some(end_ns) = end_ns {
            // Only a privileged user can take the priority back.
            let _ = setpriority_process(None, niceness);
            if (idle && alive == 0) || (alive > 0 && checked_ns > end_ns + GRACE_NS) {
                survivors = Some(alive);
                reader.set_growing(false);
                continue;
            }
        }
        if idle {
            program.pause(POLL);
        }
    }
}
