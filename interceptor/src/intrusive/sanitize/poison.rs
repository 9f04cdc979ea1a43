//! Fills new memory with poison.

use std::ops::Range;
use std::sync::Arc;

use clscope_evidence::Fault;
use opencl_sys::*;

use super::scan::POISON;
use super::state::Sanitizer;
use super::workbench::Workbench;
use crate::api::{DispatchTable, Handle};
use crate::intrusive::call::{Call, Outcome};
use crate::intrusive::memory::AllocationKind;
use crate::intrusive::owned::Owned;

/// The poison may have to come from the host's memory, so larger allocations get none.
const MAX_BYTES: usize = 256 << 20;
/// From this size on, a fill on a graphics card is quicker than an upload.
const MIN_FILLED_BYTES: usize = 64 << 10;

pub const HOST_UNSEEN: &str = "the host can read poison there directly, and whether it does is not seen";
pub const MAY_BE_WRITTEN: &str =
    "it meets bytes that equal the poison, but a write that is not followed may have given them that value";

/// Where an unseen write may have reached, so much unbroken poison is still taken to be unwritten. To leave that, a program
/// would have to write one of the poison's own bytes, in its own place, into each word.
pub const LONG_RUN_BYTES: usize = 64;

/// How a buffer has got its poison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Poisoning {
    /// By `CL_MEM_COPY_HOST_PTR`, which needs no queue and no waiting.
    Copied,
    Filled,
}

fn gets_poison(sanitizer: Sanitizer, size: usize) -> bool {
    if size > MAX_BYTES {
        let name = sanitizer.function.name().to_string_lossy();
        sanitizer.skip(&name, Some(Fault::Uninitialised), "the memory is larger than 256 MiB");
    }
    size <= MAX_BYTES && sanitizer.looks_for(Fault::Uninitialised)
}

fn block(size: usize) -> Vec<u32> {
    vec![POISON; size.div_ceil(4)]
}

fn devices(call: &Call<'_>) -> Vec<usize> {
    call.driver().list(DispatchTable::clGetContextInfo, call.handle("context"), CL_CONTEXT_DEVICES)
}

/// Makes the buffer that a call asks for with poison in it, unless the program gives its contents. If it has not,
/// the call has yet to be made.
pub fn create_buffer(sanitizer: Sanitizer, call: &mut Call<'_>) -> Option<Poisoning> {
    let (flags, size) = (call.argument("flags"), call.argument("size") as usize);
    let has_contents =
        call.argument("host_ptr") != 0 || flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    // A property may name external memory.
    if has_contents || call.argument("properties") != 0 || !gets_poison(sanitizer, size) {
        return None;
    }
    if create_filled(sanitizer, call, size) {
        return Some(Poisoning::Filled);
    }
    let block = block(size);
    // SAFETY: the block has the buffer's size, and the driver copies it before it returns.
    let outcome = unsafe {
        call.proceed(&[("flags", flags | CL_MEM_COPY_HOST_PTR), ("host_ptr", block.as_ptr() as u64)])
    };
    call.outcome = (outcome.error == CL_SUCCESS).then_some(outcome);
    call.outcome.map(|_| Poisoning::Copied)
}

/// Says whether it has made and filled the buffer. If not, the call must be made anew.
fn create_filled(sanitizer: Sanitizer, call: &mut Call<'_>, size: usize) -> bool {
    let Some(workbench) = filler(sanitizer, call) else { return false };
    let Outcome { result, error: CL_SUCCESS } = call.finish() else { return false };
    let buffer = Owned::adopt(call.table, result as Handle, DispatchTable::clReleaseMemObject);
    let is_filled = workbench.fill(&buffer, size, POISON);
    // A buffer that a late fill may overwrite is released, and the program gets another.
    if is_filled {
        buffer.hand_over();
    }
    is_filled
}

/// The workbench that should fill the buffer which a call asks for, if any. A fill takes the device's memory at
/// once, where the driver might have waited for the first use, so there must be much room.
fn filler(sanitizer: Sanitizer, call: &Call<'_>) -> Option<Arc<Workbench>> {
    let (context, size) = (call.handle("context"), call.argument("size") as usize);
    let is_worth_it = size >= MIN_FILLED_BYTES
        && call.argument("flags") & CL_MEM_ALLOC_HOST_PTR == 0
        && !sanitizer.thread.is_in_callback()
        && sanitizer.state().contexts.contains_key(&(context as u64));
    let [device] = is_worth_it.then(|| devices(call))?[..] else { return None };
    let workbench = sanitizer.workbench(call.table, context, device as Handle).ok()?;
    let has_room = sanitizer.state().allocations.bytes() + size < workbench.memory_bytes / 4;
    (has_room && !workbench.is_cpu && workbench.can_fill()).then_some(workbench)
}

/// Poisons the SVM or USM that a call has just allocated, and says whether it has.
pub fn fill_shared(sanitizer: Sanitizer, call: &Call<'_>, kind: AllocationKind, address: u64) -> bool {
    let (context, size) = (call.handle("context"), call.argument("size") as usize);
    let fill = || {
        let device = match call.argument("device") {
            0 => *devices(call).first()?,
            owner => owner as usize,
        };
        // The copy blocks, so it must not get behind another thread's experiment in the shared workbench.
        let workbench = Workbench::new(call.table, context, device as Handle).ok()?;
        // SAFETY: both have this size.
        unsafe { workbench.access().copy(kind, address as _, block(size).as_ptr().cast(), size) }.ok()
    };
    !sanitizer.thread.is_in_callback() && gets_poison(sanitizer, size) && fill().is_some()
}

/// The aligned words among `bytes`, whose first has this offset in its allocation. Each comes with its own offset.
pub fn words(bytes: &[u8], offset: usize) -> impl ExactSizeIterator<Item = (&[u8], usize)> + Clone {
    let skipped = (offset.next_multiple_of(4) - offset).min(bytes.len());
    bytes[skipped..]
        .chunks_exact(4)
        .enumerate()
        .map(move |(index, word)| (word, offset + skipped + 4 * index))
}

/// Where those of them lie that are poison.
pub fn find(bytes: &[u8], offset: usize) -> impl Iterator<Item = Range<usize>> {
    words(bytes, offset).filter(|(word, _)| *word == POISON.to_le_bytes()).map(|(_, start)| start..start + 4)
}
