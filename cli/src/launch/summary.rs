//! Runs the `summary` at the end of a pipeline on a thread of its own, since its analysis takes as long as
//! writing the trace does.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use clscope_core::testing::MemoryHost;
use clscope_core::{Batch, Bus, Context, Entry, Error, Locator, Pipeline, Plugin, Reopen, Result};

use crate::io::relay;
use crate::io::terminal::say;

/// The name of the plugin, and of its thread.
pub const NAME: &str = "summary";

pub fn is_summary(entry: &Entry) -> bool {
    entry.plugin == Locator::Name(NAME.into())
}

/// Dropping it ends the thread, with nothing printed.
pub struct Summary {
    batches: relay::Sender,
    /// Where to send a second reading, if the thread asks for one.
    second_batches: mpsc::Receiver<relay::Sender>,
    thread: JoinHandle<Result<String>>,
}

impl Summary {
    pub fn start() -> Result<Self> {
        let ((batches, source), (ask, second_batches)) = (relay::channel(), mpsc::channel());
        let thread = thread::Builder::new().name(NAME.into()).spawn(move || {
            let mut first = Some(source);
            let ask_again = || {
                let (batches, source) = relay::channel();
                // If nobody answers, the source fails.
                let _ = ask.send(batches);
                source
            };
            sum_up(&mut || Ok(Box::new(first.take().unwrap_or_else(ask_again))))
        })?;
        Ok(Self { batches, second_batches, thread })
    }

    /// Takes what the last of the other plugins has passed on, and leaves an empty batch.
    pub fn take(&mut self, batch: &mut Batch, cx: &Context) {
        if !batch.events.is_empty() {
            // If the plugin has failed, `finish` tells.
            self.batches.send(batch, cx, true);
        }
    }

    /// Prints its lines, once the other plugins' `bus` has finished. If they need a second reading that the bus cannot
    /// give, they are made anew from the finished trace, which `open_trace` opens.
    pub fn finish(mut self, bus: &mut Bus, reopen: &mut Reopen<'_>, open_trace: &mut Reopen<'_>) -> Result {
        self.batches.send(&mut Batch::default(), bus.context(), false);
        let asked = self.second_batches.recv().ok();
        let failure = asked.and_then(|batches| bus.reread(reopen, &mut Forward(batches)).err());
        let mut text = self.thread.join().map_err(|_| Error::new("the summary has stopped"))??;
        if let Some(error) = failure {
            match sum_up(open_trace) {
                Ok(exact) => text = exact,
                Err(also) => say(format_args!(
                    "`{NAME}` could not read the run a second time: {error}; nor the trace: {also}"
                )),
            }
        }
        // A closed terminal must not cost the user the trace.
        let _ = io::stderr().write_all(text.as_bytes());
        Ok(())
    }
}

/// What the plugin prints for an input.
fn sum_up(open: &mut Reopen<'_>) -> Result<String> {
    let mut host = MemoryHost::default();
    let pipeline = Pipeline { entries: vec![Entry::named(NAME)] };
    pipeline.build(&clscope_plugins::registry(), &mut host)?.run_rereading(open)?;
    // That host keeps the console as the file without a name.
    Ok(host.text(""))
}

/// Sends a second reading to the summary's thread.
struct Forward(relay::Sender);

impl Plugin for Forward {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.0.send(batch, cx, true);
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.0.send(batch, cx, false);
        Ok(())
    }
}
