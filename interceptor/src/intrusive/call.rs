//! A call of the program that has not gone on yet, and whose arguments can still be replaced.

use opencl_sys::cl_int;

use super::objects::Objects;
use super::owned::Result;
use crate::api::{DispatchTable, Driver, Function, Handle};
use crate::capture::Thread;
use crate::recorder::Inside;
use crate::sys::memory::peek;

/// What the program gets back. For a function that returns its error, the two are the same.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub result: u64,
    pub error: cl_int,
}

/// Makes the call with these arguments, through the function's hook.
pub type Proceed<'a> = &'a dyn Fn(&[u64]) -> Outcome;

pub struct Call<'a> {
    pub thread: &'static Thread,
    pub table: &'static DispatchTable,
    pub function: Function,
    /// The program's arguments, without `errcode_ret`.
    pub words: &'a [u64],
    pub objects: &'static Objects,
    /// Unset until the call has been made. A tool that sets it answers in the driver's place.
    pub outcome: Option<Outcome>,
    proceed: Proceed<'a>,
    /// What the thread was in when the program made the call.
    outer: Inside,
}

impl<'a> Call<'a> {
    pub fn new(
        thread: &'static Thread,
        table: &'static DispatchTable,
        function: Function,
        words: &'a [u64],
        proceed: Proceed<'a>,
        objects: &'static Objects,
    ) -> Self {
        Self {
            thread,
            table,
            function,
            words,
            objects,
            outcome: None,
            proceed,
            outer: thread.writer.inside.get(),
        }
    }

    /// The argument that has this name in the table; 0 if the function has none.
    pub fn argument(&self, name: &str) -> u64 {
        self.function.signature().position(name).map_or(0, |index| self.words[index])
    }

    pub fn handle(&self, name: &str) -> Handle {
        self.argument(name) as Handle
    }

    /// The events that the call or its command waits for.
    pub fn wait_list(&self) -> Vec<u64> {
        let list = self.argument("wait_list") | self.argument("event_list");
        let bytes = peek(list, (self.argument("num_events") as usize).saturating_mul(8), false);
        bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned).collect()
    }

    /// The same for a launch, unless the driver is to refuse its list. A list of ours in its place would hide that.
    pub fn valid_wait_list(&self) -> Result<Vec<u64>> {
        let events = self.wait_list();
        let is_whole = events.len() as u64 == self.argument("num_events");
        if !is_whole || events.is_empty() != (self.argument("wait_list") == 0) {
            return Err("its wait list is not valid".into());
        }
        Ok(events)
    }

    pub fn driver(&self) -> Driver {
        Driver::behind(self.table)
    }

    /// Makes the call with replacements for the named arguments. The program gets the last outcome.
    ///
    /// # Safety
    /// Each replacement is valid for its parameter.
    pub unsafe fn proceed(&mut self, replacements: &[(&str, u64)]) -> Outcome {
        let mut words = self.words.to_vec();
        for &(name, word) in replacements {
            if let Some(index) = self.function.signature().position(name) {
                words[index] = word;
            }
        }
        self.make(&words)
    }

    /// Makes the call unchanged, unless it has been made.
    pub fn finish(&mut self) -> Outcome {
        self.outcome.unwrap_or_else(|| self.make(self.words))
    }

    fn make(&mut self, words: &[u64]) -> Outcome {
        let ours = self.thread.writer.switch_to(self.outer);
        let outcome = (self.proceed)(words);
        self.thread.writer.switch_to(ours);
        *self.outcome.insert(outcome)
    }
}
