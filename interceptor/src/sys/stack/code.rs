//! The code of this process, and its unwind tables.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clscope_stackwalk::{AddressSpace, Code, Function, Image, Unwinder};

use super::memory::CheckedMemory;
use crate::sys::memory::own_mappings;
use crate::sys::{clock, libraries};

/// How often an unknown address has the mappings read again, until the next library starts. That takes a
/// millisecond, and a broken stack may give a new address in every call.
const SEARCHES: u32 = 32;
/// An image that was found in place is not checked again for this long, which is enough for one walk.
const CHECK_LASTS_NS: u64 = 50_000;

static CHANGES: AtomicU64 = AtomicU64::new(0);

/// Notes that a library has been unloaded, or is about to run.
pub fn note_code_change() {
    CHANGES.fetch_add(1, Relaxed);
}

/// A number that grows whenever the code at some address may have become another.
#[inline(always)]
pub fn code_changes() -> u64 {
    CHANGES.load(Relaxed)
}

/// Where the launcher can read that number.
pub fn code_changes_address() -> u64 {
    CHANGES.as_ptr() as u64
}

#[derive(Default)]
pub struct LoadedCode {
    space: AddressSpace,
    unwinder: Unwinder,
    /// The [`code_changes`] before the mappings were last read.
    changes_seen: Option<u64>,
    searches_left: u32,
    /// The image that was last found in place, and when.
    checked: Option<(Arc<Image>, u64)>,
    /// It grows whenever an earlier answer has stopped being true.
    pub generation: u64,
}

impl LoadedCode {
    /// Reads the mappings again if they may have changed.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let changes = Some(code_changes());
        if std::mem::replace(&mut self.changes_seen, changes) == changes {
            return Ok(());
        }
        self.searches_left = SEARCHES;
        self.read_mappings()?;
        match self.space.code_at(libraries::ourselves() as u64, &CheckedMemory) {
            Some(Code::Loaded(_)) => Ok(()),
            _ => Err(io::Error::other("the process may not call process_vm_readv")),
        }
    }

    /// The code at an address, and what its unwind tables say.
    pub fn look_up(&mut self, address: u64) -> Option<(Code, Option<Function>)> {
        let code = self.current_code_at(address).or_else(|| {
            self.searches_left = self.searches_left.checked_sub(1)?;
            self.read_mappings().ok()?;
            self.current_code_at(address)
        })?;
        let Code::Loaded(image) = &code else { return Some((code, None)) };
        let function = image.unwind_tables.clone().and_then(|ranges| {
            // SAFETY: these are parts of readable segments, and the image was just found to be in place.
            let tables = ranges.map(|range| unsafe {
                std::slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize)
            });
            self.unwinder.function_at(address, image, tables)
        });
        Some((code, function))
    }

    /// The C library can unload a library without telling us, so we look before we read its tables.
    fn current_code_at(&mut self, address: u64) -> Option<Code> {
        let code = self.space.code_at(address, &CheckedMemory)?;
        let Code::Loaded(image) = &code else { return Some(code) };
        let now_ns = clock::now_ns(libc::CLOCK_MONOTONIC);
        let is_fresh = |(checked, at_ns): &(Arc<Image>, u64)| {
            Arc::ptr_eq(checked, image) && now_ns - at_ns < CHECK_LASTS_NS
        };
        if !self.checked.as_ref().is_some_and(is_fresh) {
            self.checked = image.is_still_loaded(&CheckedMemory).then(|| (image.clone(), now_ns));
        }
        self.checked.is_some().then_some(code)
    }

    fn read_mappings(&mut self) -> io::Result<()> {
        if self.space.update(&own_mappings()?, &CheckedMemory) {
            self.generation += 1;
            CHANGES.fetch_add(1, Relaxed);
        }
        Ok(())
    }
}
