//! Where a `longjmp` goes.
//!
//! The C library stores the stack pointer in a `jmp_buf` mixed with a secret of the process, and then rotated. We
//! learn the secret from a `setjmp` of our own.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use super::libraries;
use super::stack::registers;

/// Its buffer is a `jmp_buf`, with room to spare.
type SetJmp = unsafe extern "C" fn(*mut [usize; 64]) -> c_int;

/// Which word holds the stack pointer, and how far it is rotated.
const LAYOUT: (usize, u32) = if cfg!(target_arch = "x86_64") { (6, 17) } else { (13, 0) };

/// It stays unset with a C library that stores the pointer in another way.
static SECRET: OnceLock<usize> = OnceLock::new();

/// An address in the frame of the calling function. Its low three bits are clear.
#[inline(always)]
pub fn stack_address() -> usize {
    let local = MaybeUninit::<u64>::uninit();
    local.as_ptr().addr()
}

/// Learns the secret. The layout is trusted if frames at two depths give the same one.
pub fn learn_layout() {
    // A sanitizer's function of that name would remember the buffer.
    let own = libraries::find_function(c"_setjmp", |library| library.defines(c"gnu_get_libc_version"));
    // SAFETY: that is the function's type.
    let Some(setjmp) = own.map(|address| unsafe { std::mem::transmute::<usize, SetJmp>(address) }) else {
        return;
    };
    let secret = secret_with_room::<0>(setjmp);
    if secret == secret_with_room::<500>(setjmp) {
        _ = SECRET.set(secret);
    }
}

#[inline(never)]
fn secret_with_room<const WORDS: usize>(setjmp: SetJmp) -> usize {
    let (mut buffer, room) = ([0; _], [0usize; WORDS]);
    std::hint::black_box(&room);
    // SAFETY: the buffer is large enough. Nobody jumps to it, so the call returns only once.
    unsafe { setjmp(&raw mut buffer) };
    buffer[LAYOUT.0].rotate_right(LAYOUT.1) ^ registers().sp as usize
}

/// A jump from one stack address to another. Stacks grow downwards.
#[derive(Clone, Copy)]
pub struct Jump {
    from: usize,
    to: usize,
}

impl Jump {
    /// The jump that the calling thread is about to make.
    ///
    /// # Safety
    /// `buffer` is what the program has given to `longjmp`.
    pub unsafe fn through(buffer: *const usize) -> Option<Self> {
        // SAFETY: `longjmp` reads this word too.
        let stored = unsafe { buffer.add(LAYOUT.0).read() };
        Some(Self { from: stack_address(), to: stored.rotate_right(LAYOUT.1) ^ SECRET.get()? })
    }

    /// Whether it abandons the frame that holds `address`.
    pub fn leaves(self, address: usize) -> bool {
        // A signal handler may have a stack of its own, above the thread's, and jump within that.
        let stays_above = address < self.from && self.from <= self.to;
        address < self.to && !stays_above
    }
}
