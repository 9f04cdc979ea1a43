//! Reads what a watched call's pointers point to.

use super::shape::Extent;
use super::{FILLED, Seen};
use crate::table;

/// No page is smaller, so a read that stays within such a block succeeds or fails as a whole.
const BLOCK: usize = 4096;

/// Up to `limit` bytes at an address that the driver has not accepted and that may be wild. The kernel
/// does the reading, so the result just ends where memory does. Text ends after its terminator.
fn peek(address: u64, limit: usize, text: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    while address != 0 && bytes.len() < limit {
        let (done, from) = (bytes.len(), (address as usize).wrapping_add(bytes.len()));
        let length = (limit - done).min(BLOCK - from % BLOCK);
        bytes.resize(done + length, 0);
        let to = libc::iovec { iov_base: bytes[done..].as_mut_ptr().cast(), iov_len: length };
        let from = libc::iovec { iov_base: from as *mut _, iov_len: length };
        // SAFETY: only our own vector is written to, within its length.
        let read = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
        let terminator = bytes[done..].iter().position(|&byte| text && byte == 0);
        if read != length as isize {
            bytes.truncate(done);
            break;
        } else if let Some(at) = terminator {
            bytes.truncate(done + at + 1);
            break;
        }
    }
    bytes
}

pub fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned).collect()
}

impl Seen<'_> {
    fn length(&self, extent: Extent) -> usize {
        match extent {
            Extent::Bytes(length) => length,
            Extent::Items { count, size } => (self.words[count] as usize).saturating_mul(size),
            Extent::Text | Extent::Properties => usize::MAX,
        }
    }

    /// Up to `limit` bytes of what the call reads through the parameter at `index`.
    pub fn input(&self, index: usize, limit: usize) -> Vec<u8> {
        let Some(extent) = self.shape.parameters[index].input else { return Vec::new() };
        let mut bytes = peek(self.words[index], self.length(extent).min(limit), extent == Extent::Text);
        if extent == Extent::Properties {
            let pairs = words(&bytes).into_iter().step_by(2).take_while(|&key| key != 0).count();
            bytes.truncate(16 * pairs + 8);
        }
        bytes
    }

    /// What the call has written through the parameter at `index`; nothing unless it has succeeded.
    pub fn output(&self, index: usize) -> &[u8] {
        let (parameters, address) = (&self.shape.parameters, self.words[index]);
        let Some(extent) = parameters[index].output.filter(|_| self.error == 0 && address != 0) else {
            return &[];
        };
        let mut length = self.length(extent);
        if let Extent::Items { size, .. } = extent {
            // The next parameter, if any, is told how much of the room was used.
            let told = if index + 1 < parameters.len() { self.output(index + 1) } else { &[] };
            let used = match told {
                _ if table::ROLES[self.shape.function as usize] == "created" => FILLED.get(),
                [] if size > 1 && index + 1 < parameters.len() => 1,
                [] => usize::MAX,
                _ => told.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)),
            };
            length = length.min(used.saturating_mul(size));
        }
        // SAFETY: the driver has accepted this as room for that many bytes.
        unsafe { std::slice::from_raw_parts(address as *const u8, length) }
    }
}
