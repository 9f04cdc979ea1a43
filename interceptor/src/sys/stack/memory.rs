//! Three ways to read this process's memory, from the safest to the quickest.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;

use clscope_stackwalk::Memory;

use crate::sys::memory::{BLOCK, peek_into};

/// The most that is taken for a thread's stack. Without a limit, the main thread's is said to reach to the heap.
const MAX_STACK_BYTES: u64 = 1 << 28;

/// Any address: the kernel does the reading, and refuses a bad one.
pub struct CheckedMemory;

impl Memory for CheckedMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        peek_into(address, buffer).then_some(())
    }
}

/// Any address, and quick for those in the live part of the calling thread's stack.
pub struct StackMemory {
    /// The start and the length of what is known to be readable.
    window: Cell<(u64, u64)>,
}

impl StackMemory {
    /// A coroutine or a signal handler may run outside the thread's `own` stack. Each page of that is checked first.
    #[inline(always)]
    pub fn new(own: &Range<u64>, sp: u64) -> Self {
        Self { window: Cell::new((sp, if own.contains(&sp) { own.end - sp } else { 0 })) }
    }

    /// A word that can be read without the kernel.
    #[inline(always)]
    pub fn word_in_window(&self, address: u64) -> Option<u64> {
        let (start, length) = self.window.get();
        // SAFETY: the word is in the window, which is a part of our live stack or a page that was just read.
        (address.wrapping_sub(start) < length.saturating_sub(7))
            .then(|| unsafe { (address as *const u64).read_unaligned() })
    }

    #[cold]
    fn read_outside(&self, address: u64) -> Option<u64> {
        let word = CheckedMemory.word(address, 0)?;
        self.window.set((address - address % BLOCK as u64, BLOCK as u64));
        Some(word)
    }
}

impl Memory for StackMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        CheckedMemory.read(address, buffer)
    }

    #[inline(always)]
    fn word(&self, address: u64, offset: u64) -> Option<u64> {
        let address = address.wrapping_add(offset);
        self.word_in_window(address).or_else(|| self.read_outside(address))
    }
}

/// Only addresses that are right, or null.
pub struct TrustedMemory(());

impl TrustedMemory {
    /// # Safety
    /// Every address that is read through this must be readable, or lie in the first page.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for TrustedMemory {
    #[inline(always)]
    fn read(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        // SAFETY: our maker has promised that.
        (address >= BLOCK as u64)
            .then(|| unsafe { buffer.as_mut_ptr().copy_from(address as *const u8, buffer.len()) })
    }

    /// This checks the object's address and not the member's, so that one check serves all reads of an object.
    #[inline(always)]
    fn array<const N: usize>(&self, address: u64, offset: u64) -> Option<[u8; N]> {
        // SAFETY: our maker has promised that.
        (address >= BLOCK as u64).then(|| unsafe { (address.wrapping_add(offset) as *const [u8; N]).read() })
    }
}

/// The stack that the calling thread was started with; empty if that cannot be found out.
pub fn own_stack() -> Range<u64> {
    let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the pointers are to locals, and the attributes are used only once they are filled.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    let end = start as u64 + size as u64;
    end - MAX_STACK_BYTES.min(size as u64)..end
}
