//! Reads the program's memory without risk of a fault, and fetches our own ahead of its use.

use std::arch::asm;
use std::{fs, io};

/// No page is smaller, so a read that stays within such a block succeeds or fails as a whole.
pub const BLOCK: usize = 4096;

/// Up to `limit` bytes at an address that the driver has not accepted and that may be wild. The kernel
/// does the reading, so the result just ends where memory does. Text ends after its terminator.
pub fn peek(address: u64, limit: usize, text: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    while address != 0 && bytes.len() < limit {
        let (done, from) = (bytes.len(), (address as usize).wrapping_add(bytes.len()));
        let length = (limit - done).min(BLOCK - from % BLOCK);
        bytes.resize(done + length, 0);
        let is_read = peek_into(from as u64, &mut bytes[done..]);
        let terminator = bytes[done..].iter().position(|&byte| text && byte == 0);
        if !is_read {
            bytes.truncate(done);
            break;
        } else if let Some(at) = terminator {
            bytes.truncate(done + at + 1);
            break;
        }
    }
    bytes
}

/// Fills the buffer from an address that may be wild, and says whether all of it could be read.
pub fn peek_into(address: u64, buffer: &mut [u8]) -> bool {
    let to = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let from = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // The process's own id stands for its first thread, which may have ended.
    let thread = super::thread::system_id() as libc::pid_t;
    // SAFETY: only the buffer is written to, within its length.
    unsafe { libc::process_vm_readv(thread, &to, 1, &from, 1, 0) == buffer.len() as isize }
}

/// The kernel's list of this process's mappings.
pub fn own_mappings() -> io::Result<Vec<u8>> {
    // The process's own `maps` is empty once its first thread has ended.
    fs::read("/proc/thread-self/maps").or_else(|_| fs::read("/proc/self/maps"))
}

/// How far this process's stack may grow.
pub fn stack_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    limit.rlim_cur
}

/// Has the processor bring a value into its cache and out of the others', and does not wait for that.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    const CACHE_LINE: usize = 64;
    let start = std::ptr::from_ref(value).cast::<u8>();
    // The compiler unrolls a plain range. The last step is for a value that starts in the middle of a line.
    for line in 0..size_of::<T>().div_ceil(CACHE_LINE) + 1 {
        let address = start.wrapping_add((line * CACHE_LINE).min(size_of::<T>() - 1));
        // SAFETY: this is only a hint.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }
}
