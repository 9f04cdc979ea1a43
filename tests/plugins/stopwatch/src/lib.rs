//! Listed twice in a pipeline, it times what lies between: the median batch's nanoseconds per event.

use std::cell::Cell;
use std::time::Instant;

use clscope_core::{Batch, Context, Definition, Host, NoOptions, Plugin, Result, register};

thread_local! {
    /// When the first of the two saw the current batch, and how many events that had.
    static STARTED: Cell<Option<(Instant, usize)>> = const { Cell::new(None) };
}

struct Stopwatch(Vec<f64>);

register!(Stopwatch);

impl Definition for Stopwatch {
    const NAME: &str = "stopwatch";
    const ABOUT: &str = "Times the plugins between two of its kind";
    type Options = NoOptions;

    fn new(_: NoOptions, _: &mut dyn Host) -> Result<Self> {
        Ok(Self(Vec::new()))
    }
}

impl Plugin for Stopwatch {
    fn process(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        match STARTED.take() {
            Some((at, events)) => self.0.push(at.elapsed().as_nanos() as f64 / events as f64),
            None => STARTED.set(Some((Instant::now(), batch.events.len()))),
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Batch, _: &mut Context) -> Result {
        self.0.sort_by(f64::total_cmp);
        if let Some(median) = self.0.get(self.0.len() / 2) {
            println!("{{\"ns\": {median}}}");
        }
        Ok(())
    }
}
