//! Finds the class of a command.

use std::cell::Cell;
use std::collections::hash_map::Entry;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use clscope_stackwalk::{mix, weights};
use foldhash::HashMap;

use super::class::Class;
use super::results::Results;
use crate::sys::sync::lock;

/// Beyond this many classes, new ones take a range of sizes. Beyond the second limit, new work is always timed.
const EXACT_CLASSES: usize = 256;
const MOST_CLASSES: usize = 4096;
/// So many commands of a new class are timed. Beyond a few classes it is the second number, or a program with
/// many would time little else.
const FIRST_COMMANDS: u32 = 32;
const FEWER_FIRST_COMMANDS: u32 = 12;
const FEW_CLASSES: usize = 4;
/// Classes are allocated so many at a time, so that they share few pages.
const CLASSES_IN_A_BLOCK: usize = 4096 / size_of::<Class>();

/// What tells the class of a command, beside its kernel.
#[derive(Clone, Copy)]
pub struct Traits<'a> {
    pub device: u64,
    pub op: u16,
    pub global: &'a [usize],
    pub local: &'a [usize],
    pub bytes: Option<usize>,
    pub direction: &'static str,
    /// One more than the number of its call stack, or 0 without one.
    pub stack: u64,
    /// A hash of the names of the ranges that its thread has open.
    pub ranges: u64,
}

impl Traits<'_> {
    /// A hash of them and a kernel. It is a weighted sum, since it is done for every command, and unlike the steps
    /// of a general hasher, no term waits for another.
    #[inline(always)]
    pub(super) fn hash(&self, kernel: u64) -> u64 {
        let side = |sizes: &[usize], side: usize| sizes.get(side).map_or(0, |&size| size as u64);
        weigh([
            kernel,
            self.device,
            self.op.into(),
            self.direction.as_ptr().addr() as u64,
            self.stack,
            self.ranges,
            self.bytes.unwrap_or(0) as u64,
            self.global.len() as u64,
            side(self.global, 0),
            side(self.global, 1),
            side(self.global, 2),
            side(self.local, 0),
            side(self.local, 1),
            side(self.local, 2),
        ])
    }

    /// The same, but sizes within a factor of two count as one.
    fn rough_hash(&self, kernel: u64) -> u64 {
        let size = self.global.iter().fold(self.bytes.unwrap_or(1), |size, &side| size.saturating_mul(side));
        let without_sizes = Traits { global: &[], local: &[], bytes: None, ..*self };
        mix(without_sizes.hash(kernel), size.leading_zeros().into())
    }
}

#[inline(always)]
fn weigh<const N: usize>(words: [u64; N]) -> u64 {
    let terms = words.iter().zip(const { &weights::<N>() }).map(|(word, weight)| word.wrapping_mul(*weight));
    terms.fold(0, u64::wrapping_add)
}

/// A thread's usual classes, so that it finds them without a lock.
pub struct ClassCache([Row; 64]);

/// The latest classes whose keys begin alike. With one place for each, a loop of 60 classes would miss a fifth of them.
#[derive(Default)]
#[repr(align(64))]
struct Row([Cell<(u64, Option<&'static Class>)>; 4]);

impl Default for ClassCache {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Row::default()))
    }
}

impl ClassCache {
    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<&'static Class> {
        self.row(key).0.iter().map(Cell::get).find(|&(known, _)| known == key)?.1
    }

    #[cold]
    pub fn add(&self, key: u64, class: &'static Class) {
        self.row(key).0.iter().fold((key, Some(class)), |newer, place| place.replace(newer));
    }

    #[inline(always)]
    fn row(&self, key: u64) -> &Row {
        &self.0[(key >> 58) as usize]
    }
}

#[derive(Default)]
pub struct Classes {
    count: AtomicU64,
    known: Mutex<Known>,
    /// Every class shares it.
    pub results: Arc<Results>,
}

#[derive(Default)]
struct Known {
    /// By a hash of their traits.
    classes: HashMap<u64, &'static Class>,
    /// Places for the next ones. Scattered over the heap, each would take a page of its own to reach.
    room: &'static mut [MaybeUninit<Class>],
}

impl Classes {
    #[inline]
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// The class of a command whose kernel has this hash, or 0 for none.
    pub fn find_or_add(&self, traits: Traits<'_>, kernel: u64) -> Option<&'static Class> {
        let Known { classes, room } = &mut *lock(&self.known);
        let mut key = traits.hash(kernel);
        if let Some(class) = classes.get(&key) {
            return Some(class);
        }
        let number = classes.len();
        let has_mixed_sizes = number >= EXACT_CLASSES;
        if has_mixed_sizes {
            key = traits.rough_hash(kernel);
        }
        if number >= MOST_CLASSES {
            return classes.get(&key).copied();
        }
        let Entry::Vacant(entry) = classes.entry(key) else { return classes.get(&key).copied() };
        if room.is_empty() {
            *room = Box::leak(Box::new_uninit_slice(CLASSES_IN_A_BLOCK));
        }
        let first_commands = if number < FEW_CLASSES { FIRST_COMMANDS } else { FEWER_FIRST_COMMANDS };
        let class = Class::new(number as u64, has_mixed_sizes, first_commands, self.results.clone());
        self.count.fetch_add(1, Relaxed);
        Some(entry.insert(room.split_off_first_mut()?.write(class)))
    }
}
