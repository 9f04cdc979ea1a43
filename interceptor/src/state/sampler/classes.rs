//! Finds the class of a command.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use clscope_stackwalk::weights;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::class::Class;
use super::results::Results;
use crate::api::Handle;
use crate::sys::sync::lock;

/// Beyond this many classes, new ones take a range of sizes. Beyond the second limit, new work is always timed.
const EXACT_CLASSES: usize = 256;
const MOST_CLASSES: usize = 4096;
/// So many commands of a new class are timed. Beyond a few classes it is the second number, or a program with
/// many would time little else.
const FIRST_COMMANDS: u32 = 32;
const FEWER_FIRST_COMMANDS: u32 = 12;
const FEW_CLASSES: usize = 4;
const WEIGHTS: [u64; 17] = weights();

/// What tells the class of a command.
pub struct Traits<'a> {
    pub device: u64,
    pub op: u16,
    pub kernel: Option<Handle>,
    pub global: &'a [usize],
    pub local: &'a [usize],
    pub bytes: Option<usize>,
    pub direction: &'static str,
    /// The number of its call stack, if those are captured.
    pub stack: Option<u64>,
    /// A hash of the names of the ranges that its thread has open.
    pub ranges: u64,
}

impl Traits<'_> {
    /// A hash of all but the sizes, for a kernel with this hash.
    #[inline(always)]
    fn without_sizes(&self, kernel: u64) -> u64 {
        let direction = self.direction.as_ptr().addr() as u64;
        let stack = self.stack.map_or(0, |stack| stack.wrapping_add(1));
        weigh(0, [self.device, self.op.into(), direction, stack, self.ranges, kernel])
    }

    #[inline(always)]
    fn with_sizes(&self, kernel: u64) -> u64 {
        let sides = |sizes: &[usize]| [0, 1, 2].map(|side| sizes.get(side).map_or(0, |&size| size as u64));
        let (dimensions, bytes) = (self.global.len() as u64, self.bytes.unwrap_or(0) as u64);
        let sums =
            [weigh(6, sides(self.global)), weigh(9, sides(self.local)), weigh(12, [dimensions, bytes])];
        sums.into_iter().fold(self.without_sizes(kernel), u64::wrapping_add)
    }
}

/// Hashes words as a sum, with the [`WEIGHTS`] from the `first` on. It is done for every command, and unlike the steps
/// of a general hasher, no term waits for another.
#[inline(always)]
fn weigh<const N: usize>(first: usize, words: [u64; N]) -> u64 {
    words
        .iter()
        .zip(&WEIGHTS[first..])
        .fold(0, |sum, (word, weight)| sum.wrapping_add(word.wrapping_mul(*weight)))
}

/// What a thread needs to find its usual classes without a lock.
pub struct ClassCache {
    /// The kernel that it made last, as its [`Classes::hash_of_handle`] and its [`Kernel::hash`].
    newest_kernel: Cell<(u64, u64)>,
    classes: [Cell<Option<(u64, &'static Class)>>; 256],
}

impl Default for ClassCache {
    fn default() -> Self {
        Self { newest_kernel: Cell::default(), classes: [const { Cell::new(None) }; 256] }
    }
}

/// A kernel object or a command buffer.
pub struct Kernel {
    /// It is the same for all objects of one name and program. Some programs make a new one for every launch.
    hash: u64,
    pub name: SmallVec<[u8; 32]>,
    pub program: u64,
    /// The tick from which the recording has its name, if it does.
    recorded_at: Option<u64>,
}

impl Kernel {
    pub fn new(name: &[u8], program: u64, recorded_at: Option<u64>) -> Self {
        let hash = FixedState::default().hash_one((name, program));
        Self { hash, name: SmallVec::from_slice(name), program, recorded_at }
    }
}

#[derive(Default)]
struct Known {
    /// By their handles.
    kernels: HashMap<usize, Kernel>,
    /// By a hash of their traits.
    classes: HashMap<u64, &'static Class>,
}

#[derive(Default)]
pub struct Classes {
    /// How often a handle has gone to a different kernel, which outdates what caches know of handles.
    reuses: AtomicU64,
    count: AtomicU64,
    known: Mutex<Known>,
    /// Every class shares it.
    pub results: Arc<Results>,
}

impl Classes {
    pub fn add_kernel(&self, cache: &ClassCache, handle: Handle, kernel: Kernel) {
        let (hash, known) = (kernel.hash, &mut *lock(&self.known));
        if known.kernels.insert(handle as usize, kernel).is_some_and(|before| before.hash != hash) {
            self.reuses.store(self.reuses.load(Relaxed) + 1, Relaxed);
        }
        cache.newest_kernel.set((self.hash_of_handle(handle), hash));
    }

    pub fn name_kernel(&self, handle: Handle, tick: u64, record: impl FnOnce(&Kernel)) {
        // Another thread may have named it for a launch that ended after this one.
        if let Some(kernel) = lock(&self.known).kernels.get_mut(&(handle as usize))
            && kernel.recorded_at.is_none_or(|recorded_at| recorded_at >= tick)
        {
            record(kernel);
            kernel.recorded_at = Some(tick);
        }
    }

    /// It stands for the kernel until any handle is reused.
    #[inline]
    fn hash_of_handle(&self, handle: Handle) -> u64 {
        weigh(15, [handle as u64, self.reuses.load(Relaxed)])
    }

    #[inline]
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    #[inline(always)]
    pub fn find(&self, cache: &ClassCache, traits: Traits<'_>) -> Option<&'static Class> {
        let kernel =
            match (traits.kernel.map(|handle| self.hash_of_handle(handle)), cache.newest_kernel.get()) {
                (Some(handle), (newest, hash)) if handle == newest => hash,
                (handle, _) => handle.unwrap_or(0),
            };
        let key = traits.with_sizes(kernel);
        let slot = &cache.classes[(key >> 56) as usize];
        if slot.get().is_none_or(|(known_key, _)| known_key != key) {
            slot.set(self.find_or_add(traits).map(|class| (key, class)));
        }
        slot.get().map(|(_, class)| class)
    }

    #[cold]
    fn find_or_add(&self, traits: Traits<'_>) -> Option<&'static Class> {
        let Known { kernels, classes } = &mut *lock(&self.known);
        let kernel = match traits.kernel {
            Some(handle) => kernels.get(&(handle as usize))?.hash,
            None => 0,
        };
        let mut key = traits.with_sizes(kernel);
        if let Some(class) = classes.get(&key) {
            return Some(class);
        }
        let number = classes.len();
        let has_mixed_sizes = number >= EXACT_CLASSES;
        if has_mixed_sizes {
            let size =
                traits.global.iter().fold(traits.bytes.unwrap_or(1), |size, &side| size.saturating_mul(side));
            key = traits.without_sizes(kernel).wrapping_add(weigh(14, [u64::from(size.leading_zeros()) + 1]));
        }
        if number >= MOST_CLASSES {
            return classes.get(&key).copied();
        }
        Some(classes.entry(key).or_insert_with(|| {
            let first_commands = if number < FEW_CLASSES { FIRST_COMMANDS } else { FEWER_FIRST_COMMANDS };
            self.count.fetch_add(1, Relaxed);
            Box::leak(Box::new(Class::new(
                number as u64,
                has_mixed_sizes,
                first_commands,
                self.results.clone(),
            )))
        }))
    }
}
