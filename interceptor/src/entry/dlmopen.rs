//! Stands in front of `dlmopen`, so that only a process which has called it is searched for other namespaces.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::sys::elf::Library;
use crate::sys::libraries::{self, Address, NextFunction};
use crate::sys::namespaces;
use crate::sys::trampolines::jump_to_result;

static NEXT_DLMOPEN: NextFunction = NextFunction::new(c"dlmopen");
/// The process that loaded the program.
static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);
static IS_USED: AtomicBool = AtomicBool::new(false);

/// Catches the calls that pass our export by: those of a library that is opened with `RTLD_DEEPBIND`, and those
/// through an address that `dlsym` has found in the C library itself.
pub fn on_load() {
    FIRST_PROCESS.store(std::process::id(), Relaxed);
    let ours = unexported_dlmopen as Address as usize;
    libraries::containing(NEXT_DLMOPEN.address(), |library| {
        // If this fails, the export still sees the usual calls.
        _ = library.apply(library.functions(c"dlmopen").map(|theirs| theirs.point_to(ours)).collect());
    });
}

/// Whether `test` holds for the libraries of a namespace other than the program's.
pub fn any_namespace(test: impl Fn(&[Library<'_>]) -> bool) -> bool {
    IS_USED.load(Relaxed) && namespaces::any(std::process::id() != FIRST_PROCESS.load(Relaxed), test)
}

/// The real function gets the caller's return address, by which it finds the caller's `RUNPATH`.
// SAFETY: the body goes on to a function that takes the same three arguments.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlmopen() {
    jump_to_result!(note_use)
}

/// The same. The export's address would be looked up by name, and so might be that of the program's own wrapper.
// SAFETY: as above.
#[unsafe(naked)]
unsafe extern "C" fn unexported_dlmopen() {
    jump_to_result!(note_use)
}

extern "C" fn note_use() -> usize {
    IS_USED.store(true, Relaxed);
    NEXT_DLMOPEN.address()
}
