//! The places on a thread's stack that decide a walk.
//!
//! A walk reads a few words of the stack, and they alone decide where it leads. If they hold what they held in an
//! earlier walk, the stack is that walk's.

use std::ops::Range;

use clscope_stackwalk::{MAX_FRAMES, Registers, mix, weights};
use smallvec::SmallVec;

use crate::sys::stack::StackMemory;

/// A frame may have saved its caller's stack pointer, frame pointer and return address.
const MAX_WORDS: usize = 3 * MAX_FRAMES;
/// Most shapes have no more words than this, and so need no memory of their own, which would not be prefetched.
const USUAL_WORDS: usize = 64;

/// A factor for each word of a shape.
static WEIGHTS: [u64; MAX_WORDS] = weights();

/// What a walk depended on, beside the stack pointer and the instruction that it began with.
#[derive(Default)]
pub struct Inputs {
    /// The addresses of words on the stack.
    pub addresses: Vec<u64>,
    /// Whether the values that these registers had at the start are among the inputs.
    pub has_frame_pointer: bool,
    pub has_link_register: bool,
    /// Whether a word could not be read.
    pub is_incomplete: bool,
}

/// The inputs of a walk, in a form that is quick to read again.
pub struct Shape {
    /// It tells one shape from another.
    pub hash: u64,
    pub stack_pointer: u64,
    has_frame_pointer: bool,
    has_link_register: bool,
    /// How far above the stack pointer each word is.
    offsets: SmallVec<[u32; USUAL_WORDS]>,
}

impl Shape {
    /// Only the thread's `own` stack has shapes. Any other memory, such as a coroutine's, may be gone by the next call.
    pub fn new(start: Registers, inputs: &Inputs, own: &Range<u64>) -> Option<Self> {
        let Inputs { has_frame_pointer, has_link_register, .. } = *inputs;
        if inputs.is_incomplete || inputs.addresses.len() > MAX_WORDS || !own.contains(&start.sp) {
            return None;
        }
        let offset_of = |address: &u64| {
            (start.sp..own.end).contains(address).then(|| u32::try_from(address - start.sp).ok())?
        };
        let offsets = inputs.addresses.iter().map(offset_of).collect::<Option<_>>()?;
        let registers = [start.pc, start.sp, has_frame_pointer.into(), has_link_register.into()];
        let hash = registers.iter().chain(&inputs.addresses).fold(0, |hash, &input| mix(hash, input));
        Some(Self { hash, stack_pointer: start.sp, has_frame_pointer, has_link_register, offsets })
    }

    /// A hash of the shape, and of the values that its inputs have now. It is a weighted sum, since no term of that
    /// waits for another, as each step of a walk does for the last.
    #[inline(always)]
    pub fn fingerprint(&self, start: Registers, memory: &StackMemory) -> Option<u64> {
        if start.sp != self.stack_pointer {
            return None;
        }
        let mut sum = mix(self.hash, if self.has_frame_pointer { start.fp } else { 0 });
        if self.has_link_register {
            sum = mix(sum, start.lr);
        }
        for (&offset, &weight) in self.offsets.iter().zip(&WEIGHTS) {
            let word = memory.word_in_window(start.sp.wrapping_add(offset.into()))?;
            sum = sum.wrapping_add(word.wrapping_mul(weight));
        }
        Some(sum)
    }
}
