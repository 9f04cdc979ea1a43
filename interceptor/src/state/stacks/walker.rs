//! One thread's means of finding the number of the stack that it is in.

use std::ops::Range;

use clscope_core::recording::format::stacks::SampledThread;
use clscope_stackwalk::python::Step;
use clscope_stackwalk::{Number, StackBuilder};
use foldhash::HashMap;

use super::native::NativeWalker;
use super::shared::Stacks;
use crate::config::CONFIG;
use crate::recorder::Writer;
use crate::sys::stack::{PythonThread, code_changes, code_changes_address, own_stack, registers};
use crate::sys::{storage, thread};

/// A thread forgets its stacks when it has this many. Python that compiles code in a loop makes ever new hashes.
const MAX_REMEMBERED: usize = 1 << 16;
/// How often a thread tells the launcher of a new Python state. A callback may get another each time that it runs.
const MAX_REQUESTS: u32 = 16;

#[derive(Default)]
pub struct Walker {
    native: NativeWalker,
    /// The number of each Python frame by its fingerprint; `None` for one that stacks leave out.
    python_frames: HashMap<u64, Option<Number>>,
    /// The number of each stack, by the hash of its frames.
    stacks: HashMap<u64, Number>,
    /// The [`code_changes`] and the generation of the code for which all that holds.
    changes_seen: Option<u64>,
    generation: u64,
    owner: Option<Owner>,
}

/// The thread that is using the walker.
struct Owner {
    stack: Range<u64>,
    /// The Python state that the launcher's sampler was last told of, and how often it has been told.
    python_state: u64,
    requests: u32,
}

impl Walker {
    /// Hands the walker to another thread, which will probably have the same stacks.
    pub fn change_owner(&mut self) {
        self.owner = None;
        self.native.forget_shapes();
    }

    /// The number of the calling thread's stack. It is defined in the recording by the time that this returns.
    #[inline(never)]
    pub fn current_stack(&mut self, stacks: &Stacks, writer: &Writer) -> Option<Number> {
        let start = registers();
        if self.changes_seen != Some(code_changes()) || self.owner.is_none() {
            self.prepare(stacks, writer);
        }
        let owner = self.owner.as_mut()?;
        let native = self.native.stack_at(start, &owner.stack, stacks, writer);
        let python = native.interpreter.and_then(|interpreter| interpreter.this_thread());
        let hash = python.as_ref().map_or(native.hash, |python| python.mix_frames(native.hash));
        if owner.requests == 0 || python.as_ref().is_some_and(|python| python.state != owner.python_state) {
            owner.ask_to_be_sampled(python.as_ref(), writer);
        }
        if native.last_whole.is_none_or(|(last_hash, _)| last_hash != hash) {
            native.last_whole = self.stacks.get(&hash).map(|&number| (hash, number));
        }
        match native.last_whole {
            Some((_, number)) => Some(number),
            None => {
                let _own = writer.own_work();
                let frames = self.native.frames_at(start, &owner.stack, stacks);
                self.define_stack(hash, frames, python.as_ref(), stacks, writer)
            }
        }
    }

    #[cold]
    fn prepare(&mut self, stacks: &Stacks, writer: &Writer) {
        let _own = writer.own_work();
        self.owner.get_or_insert_with(|| Owner { stack: own_stack(), python_state: 0, requests: 0 });
        let (changes, generation) = (code_changes(), stacks.generation(writer));
        if generation != self.generation {
            *self = Self { generation, owner: self.owner.take(), ..Self::default() };
        }
        self.changes_seen = Some(changes);
    }

    #[cold]
    fn define_stack(
        &mut self,
        hash: u64,
        native: Vec<(Number, u64)>,
        python: Option<&PythonThread>,
        stacks: &Stacks,
        writer: &Writer,
    ) -> Option<Number> {
        if self.stacks.len() >= MAX_REMEMBERED {
            self.stacks.clear();
            self.python_frames.clear();
        }
        if native.is_empty() {
            return None;
        }
        let mut builder = StackBuilder::new(native);
        let number = stacks.define(writer, |definitions| {
            python.inspect(|python| {
                python.walk(|step| {
                    match step {
                        Step::Entry(address) => builder.push_entry(address),
                        Step::Frame(frame) => {
                            let number =
                                self.python_frames.entry(python.fingerprint(frame)?).or_insert_with(|| {
                                    let source =
                                        python.source(frame).filter(|source| !source.is_artificial());
                                    source.map(|source| definitions.python_frame(&source))
                                });
                            number.inspect(|&number| builder.push_python(number));
                        }
                    }
                    Some(())
                });
            });
            definitions.stack(&builder.finish())
        });
        self.stacks.insert(hash, number);
        Some(number)
    }
}

impl Owner {
    #[cold]
    fn ask_to_be_sampled(&mut self, python: Option<&PythonThread>, writer: &Writer) {
        let (python_minor, python_state) =
            python.map_or((0, 0), |python| (python.layout.minor, python.state));
        self.python_state = python_state;
        if let (Some(recording), true) = (&CONFIG.path, self.requests < MAX_REQUESTS) {
            let _own = writer.own_work();
            let request = SampledThread {
                pid: std::process::id().into(),
                tid: thread::system_id(),
                python_minor,
                python_state,
                slab: writer.stream.slab_address(),
                code_changes: code_changes_address(),
            };
            let told = storage::tell_launcher(recording, &request.name());
            if told.is_err_and(|error| error.kind() != std::io::ErrorKind::AlreadyExists) {
                writer.note(
                    "a thread could not ask to be sampled, as after a change of user; the samples of the host lack it",
                );
            }
        }
        self.requests = self.requests.saturating_add(1);
    }
}
