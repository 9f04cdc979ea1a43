//! Reads a recording, finished or still growing, as events in order of end time.
//!
//! Each layer uses only those before it:
//!
//! 1. `container` cuts the file into chunks, and merges each process's records by time.
//! 2. `model` is the data that the later layers share.
//! 3. `commands`, `placing`, `mapping`, `ranges`, `arguments`, `stacks` and `tracks` each follow one sort of thing
//!    until it is an event.
//! 4. `decoder` hands each chunk and record to those.

mod arguments;
mod commands;
mod container;
mod decoder;
mod estimator;
mod mapping;
mod model;
mod placing;
mod ranges;
mod room;
mod sampling;
mod stacks;
mod tracks;

use std::rc::Rc;

use self::decoder::Decoder;
pub use self::model::{Callee, DeviceModel, EnqueueTimes, Symbolizer};
use crate::{Batch, Context, Input, Result, Source};

/// The [`Source`] for a recording.
pub struct Reader {
    name: String,
    decoder: Decoder,
    growing: bool,
    /// How many of the decoder's ready events have been handed out.
    taken: usize,
    ended: bool,
}

impl Reader {
    /// A reader of `input`, whose errors start with `name`.
    pub fn new(name: &str, input: Box<dyn Input>) -> Self {
        Self { name: name.into(), decoder: Decoder::new(input), growing: false, taken: 0, ended: false }
    }

    /// A reader of a file that is still being written. A read that reaches its end gives no events.
    #[doc(hidden)]
    pub fn growing(name: &str, input: Box<dyn Input>) -> Self {
        Self { growing: true, ..Self::new(name, input) }
    }

    /// Has `symbolizer` name the addresses of call stacks for which the recording has stored no names.
    #[doc(hidden)]
    pub fn with_symbolizer(mut self, symbolizer: Option<Rc<dyn Symbolizer>>) -> Self {
        self.decoder.run.out.symbols.symbolizer = symbolizer;
        self
    }

    /// Has `recall` give the cost of timing for each device that may charge for it, if that is known already.
    #[doc(hidden)]
    pub fn with_timing_costs(mut self, recall: fn(&DeviceModel) -> Option<EnqueueTimes>) -> Self {
        self.decoder.run.out.timing_costs.recall = Some(recall);
        self
    }

    /// A device whose enqueue calls are so slow that the cost of timing should be measured.
    #[doc(hidden)]
    pub fn unmeasured_device(&self) -> Option<&DeviceModel> {
        self.decoder.run.out.timing_costs.wanted()
    }

    /// Has the calls that are yet to be read on such devices say what timing cost them.
    #[doc(hidden)]
    pub fn add_timing_cost(&mut self, model: DeviceModel, times: EnqueueTimes) {
        self.decoder.run.out.timing_costs.add(model, times);
    }

    /// The latest time that the recording has told of so far.
    #[doc(hidden)]
    pub fn now_ns(&self) -> i64 {
        self.decoder.run.now_ns
    }

    /// The bytes that store the frames' names and the costs of timing, if they are put in front of the recording.
    #[doc(hidden)]
    pub fn preface(&self) -> Vec<u8> {
        let out = &self.decoder.run.out;
        bytemuck::cast_slice(&[out.symbols.chunks(), out.timing_costs.chunks()].concat()).to_vec()
    }

    /// Takes the file to end where it ends now, and the chunks in `tail` to follow.
    #[doc(hidden)]
    pub fn stop_growing(&mut self, tail: Vec<u8>) -> Result {
        self.growing = false;
        self.decoder.chunks.end_here(tail)
    }

    fn is_spent(&self) -> bool {
        let run = &self.decoder.run;
        !run.out.sort.has_due() && self.taken == run.ready.events.len()
    }

    /// Takes chunks until some events are ready, the file has no more, or a device has just proved slow.
    fn refill(&mut self, cx: &mut Context) -> Result {
        self.decoder.run.ready.clear();
        self.taken = 0;
        while self.is_spent() {
            if !self.decoder.step(self.growing, cx)? {
                self.ended = !self.growing;
                return if self.ended { self.decoder.end(cx) } else { Ok(()) };
            }
            if std::mem::take(&mut self.decoder.run.out.timing_costs.wants_a_pause) {
                break;
            }
        }
        Ok(())
    }
}

impl Source for Reader {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        if self.is_spent() && !self.ended {
            self.refill(cx).map_err(|error| error.at(&self.name))?;
        }
        let run = &mut self.decoder.run;
        let room = Batch::SIZE - run.out.sort.take(Batch::SIZE, batch);
        batch.events.extend(run.marks.pop());
        for event in run.ready.events[self.taken..].iter().take(room) {
            batch.copy_from(&run.ready, event);
            self.taken += 1;
        }
        Ok(!self.ended || !self.is_spent())
    }
}
