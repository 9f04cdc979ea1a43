//! Walks the call stacks of native code and of CPython.
//!
//! The interceptor walks its own thread with this, and the launcher samples the threads of other processes. So all
//! reading goes through a [`Memory`], no value in that is trusted, and nothing here is `unsafe`.

mod address_space;
mod definitions;
mod image;
mod maps;
mod memory;
pub mod python;
mod sys;
mod unwind;

pub use address_space::{AddressSpace, Code};
pub use definitions::{Definitions, Number, StackBuilder};
pub use image::{Image, modified_ns};
pub use maps::Mapping;
pub use memory::Memory;
pub use sys::SAMPLED_REGISTERS;
pub use unwind::{Function, Registers, Rule, Saved, Unwinder};

/// How many native frames of a stack are kept, from the innermost on, and as many of Python.
pub const MAX_FRAMES: usize = 256;

/// Adds a word to a hash.
#[inline(always)]
pub const fn mix(hash: u64, word: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let product = (hash ^ word) as u128 * GOLDEN_RATIO as u128;
    product as u64 ^ (product >> 64) as u64
}

/// Factors for a hash that is a weighted sum of words. They are odd, and as good as random.
pub const fn weights<const N: usize>() -> [u64; N] {
    let (mut weights, mut hash, mut index) = ([0; N], 1, 0);
    while index < N {
        hash = mix(hash, index as u64);
        weights[index] = hash | 1;
        index += 1;
    }
    weights
}
