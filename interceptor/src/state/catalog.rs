//! Programs, images and command buffers.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::slots::slot;
use crate::api::Handle;
use crate::sys::sync::lock;

/// Beyond this many launches, a command buffer's list gains only kernels that it does not have yet.
pub const LISTED_LAUNCHES: usize = 64;

/// What is known of programs, images and command buffers, by handle.
#[derive(Default)]
pub struct Catalog {
    programs: Mutex<HashMap<usize, Program>>,
    /// How often those have changed.
    program_changes: AtomicU64,
    pub buffers: Mutex<HashMap<usize, CommandBuffer>>,
    /// The bytes of each image's pixels. It may be released by the time a blocking transfer returns.
    pub pixel_bytes: Mutex<HashMap<usize, usize>>,
    /// The hashes of the builds that were still running when their calls returned.
    pub running_builds: Mutex<HashMap<u64, [u64; 2]>>,
}

/// Hashes of a program's source, and of that with its last build options.
#[derive(Clone, Copy, Default)]
pub struct Program {
    pub source: u64,
    pub built: u64,
}

/// A thread's usual programs: each handle with the count of changes at some moment, and its [`Program::built`] then.
pub struct ProgramCache([Cell<((usize, u64), u64)>; 128]);

impl Default for ProgramCache {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Cell::default()))
    }
}

#[derive(Clone, Default)]
pub struct CommandBuffer {
    pub queue: usize,
    pub kernels: Vec<String>,
}

impl Catalog {
    /// The first queue that a command buffer was made for; null if we did not see that.
    pub fn queue_of(&self, buffer: Handle) -> Handle {
        lock(&self.buffers).get(&(buffer as usize)).map_or(0, |buffer| buffer.queue) as Handle
    }

    /// The hash of what a program was made from.
    pub fn source_of(&self, program: Handle) -> u64 {
        self.program(program).source
    }

    /// The same for a program that is linked from these.
    pub fn source_of_link(&self, inputs: &[Handle]) -> u64 {
        inputs.iter().fold(0, |seed, &input| hash(seed, &self.program(input).built.to_le_bytes()))
    }

    /// The hash of a program's source and last build options. Some programs need it for every launch.
    #[inline]
    pub fn built(&self, cache: &ProgramCache, program: Handle) -> u64 {
        let (slot, key) = (slot(&cache.0, program), (program.addr(), self.program_changes.load(Relaxed)));
        if slot.get().0 != key {
            slot.set((key, self.program(program).built));
        }
        slot.get().1
    }

    pub fn set_program(&self, handle: Handle, program: Program) {
        lock(&self.programs).insert(handle as usize, program);
        self.program_changes.fetch_add(1, Relaxed);
    }

    #[cold]
    fn program(&self, program: Handle) -> Program {
        lock(&self.programs).get(&(program as usize)).copied().unwrap_or_default()
    }
}

/// Kept to 48 bits, so that it is exact wherever JSON numbers are doubles.
pub fn hash(seed: u64, bytes: &[u8]) -> u64 {
    xxh3_64_with_seed(bytes, seed) >> 16
}
