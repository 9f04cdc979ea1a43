//! The native stacks that a thread has been in, and the order in which it came to them.
//!
//! A real program has hundreds, and between two calls it pushes most of them out of the processor's caches. To search
//! for a stack then costs several times as much as to check it. But a loop repeats its order too, so each stack
//! knows which ones came after it. Those are fetched while the program runs, and are checked first.

use std::ops::Range;

use clscope_stackwalk::{Number, Registers};
use foldhash::HashMap;

use super::shape::Shape;
use crate::sys::memory::prefetch;
use crate::sys::stack::{Interpreter, StackMemory};

/// How many shapes are tried for one stack pointer, before the stack is unwound.
const MAX_SHAPES: usize = 8;
/// All are forgotten when there are this many. Recursion and `alloca` can make ever new ones.
const MAX_STACKS: usize = 1 << 12;

/// A position among the remembered stacks.
type Index = u16;

/// What a walk has found.
#[derive(Clone, Copy, Default)]
pub struct NativeStack {
    /// A hash of its frames' addresses.
    pub hash: u64,
    /// The interpreter that is running in it.
    pub interpreter: Option<&'static Interpreter>,
    /// The hash and the number of the whole stack, with its Python frames, that it was last a part of.
    pub last_whole: Option<(u64, Number)>,
}

struct Entry {
    stack: NativeStack,
    shape: Shape,
    fingerprint: u64,
    /// The stacks that have followed it, the latest first. At the end of a loop's body there are two.
    successors: [Index; 2],
}

#[derive(Default)]
pub struct Remembered {
    entries: Vec<Entry>,
    by_fingerprint: HashMap<u64, Index>,
    /// For each stack pointer, a stack of each of the latest shapes that began with it.
    by_stack_pointer: HashMap<u64, Vec<Index>>,
    /// The stack of the last call.
    current: Index,
}

impl Remembered {
    /// The stack that begins at `start`, if it is one of these.
    #[inline(always)]
    pub fn find(&self, start: Registers, own: &Range<u64>) -> Option<Index> {
        let memory = StackMemory::new(own, start.sp);
        for index in self.entries.get(usize::from(self.current))?.successors {
            let expected = self.entry(index);
            if expected.shape.fingerprint(start, &memory) == Some(expected.fingerprint) {
                return Some(index);
            }
        }
        self.search(start, own)
    }

    #[inline(never)]
    fn search(&self, start: Registers, own: &Range<u64>) -> Option<Index> {
        let memory = StackMemory::new(own, start.sp);
        let mut shapes = self.by_stack_pointer.get(&start.sp)?.iter().map(|&index| &self.entry(index).shape);
        shapes.find_map(|shape| self.by_fingerprint.get(&shape.fingerprint(start, &memory)?).copied())
    }

    pub fn insert(&mut self, stack: NativeStack, shape: Shape, fingerprint: u64) -> Index {
        if self.entries.len() == MAX_STACKS {
            *self = Self::default();
        }
        let index = self.entries.len() as Index;
        let shapes = self.by_stack_pointer.entry(shape.stack_pointer).or_default();
        if !shapes.iter().any(|&other| self.entries[usize::from(other)].shape.hash == shape.hash) {
            shapes.truncate(MAX_SHAPES - 1);
            shapes.insert(0, index);
        }
        self.by_fingerprint.insert(fingerprint, index);
        self.entries.push(Entry { stack, shape, fingerprint, successors: [index; 2] });
        index
    }

    /// Notes that the thread is in this stack now, and gets ready for its next one.
    #[inline(always)]
    pub fn enter(&mut self, index: Index) -> &mut NativeStack {
        let previous = std::mem::replace(&mut self.current, index);
        let successors = &mut self.entries[usize::from(previous)].successors;
        if successors[0] != index {
            *successors = [index, successors[0]];
        }
        // These two are in the cache already, and in a small loop they are all that there is.
        for next in self.entry(index).successors.into_iter().filter(|&next| next != index && next != previous)
        {
            prefetch(self.entry(next));
        }
        &mut self.entries[usize::from(index)].stack
    }

    #[inline(always)]
    fn entry(&self, index: Index) -> &Entry {
        &self.entries[usize::from(index)]
    }
}
