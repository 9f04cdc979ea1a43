//! The libraries that are loaded in this process.
//!
//! Everything here takes a lock of the dynamic linker, so no hook may use it: a library's constructor runs
//! under that lock, and may be waiting for the hook's thread.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::elf::Library;

/// The address of a function of any type.
pub type Address = *mut c_void;

/// The first answer that `visit` gives, going through the program and its libraries in order of loading.
pub fn find_map<T>(mut visit: impl FnMut(Library<'_>) -> Option<T>) -> Option<T> {
    type Step<'a> = &'a mut dyn FnMut(Library<'_>) -> bool;

    unsafe extern "C" fn call_step(info: *mut libc::dl_phdr_info, _: usize, step: *mut c_void) -> c_int {
        // SAFETY: `step` is the pointer given below, and no library is unloaded during the iteration.
        unsafe { (*step.cast::<Step>())(Library::new(&*info)).into() }
    }

    let mut answer = None;
    let mut step: Step = &mut |library| {
        answer = visit(library);
        answer.is_some()
    };
    // SAFETY: `call_step` takes a pointer to a `Step`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call_step), (&raw mut step).cast()) };
    answer
}

pub fn for_each(mut visit: impl FnMut(Library<'_>)) {
    find_map(|library| {
        visit(library);
        None::<()>
    });
}

/// What `inspect` says of the library that holds `address`.
pub fn containing<T>(address: usize, mut inspect: impl FnMut(Library<'_>) -> T) -> Option<T> {
    find_map(|library| library.contains(address).then(|| inspect(library)))
}

/// An address inside our own library.
pub fn ourselves() -> usize {
    ourselves as Address as usize
}

/// Whether we came by `LD_PRELOAD`. Preloaded libraries are listed before the dynamic linker itself, and
/// those that are opened later after it.
pub fn we_are_preloaded() -> bool {
    let verdict = find_map(|library| match library.contains(ourselves()) {
        true => Some(true),
        false => library.defines(c"_rtld_global").then_some(false),
    });
    verdict == Some(true)
}

/// The function that one of our exports stands in front of. It is looked up once.
pub struct NextFunction {
    name: &'static CStr,
    address: AtomicUsize,
}

impl NextFunction {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    pub fn address(&self) -> usize {
        if self.address.load(Relaxed) == 0 {
            // Only a user who preloads the C library puts it before us, and then we are not called.
            self.address.store(next_function(self.name).unwrap_or(0), Relaxed);
        }
        self.address.load(Relaxed)
    }
}

/// The function of this name in the first library that has one and is `wanted`.
pub fn find_function(name: &'static CStr, mut wanted: impl FnMut(Library<'_>) -> bool) -> Option<usize> {
    find_map(|library| {
        if !wanted(library) {
            return None;
        }
        library.functions(name).find(|function| !function.outdated).map(|function| function.address)
    })
}

/// This is `dlsym(RTLD_NEXT)`, which would clear the program's `dlerror` and which other tools replace.
fn next_function(name: &'static CStr) -> Option<usize> {
    let mut passed_ourselves = false;
    find_function(name, |library| {
        let comes_after_us = passed_ourselves;
        passed_ourselves |= library.contains(ourselves());
        comes_after_us
    })
}

/// Keeps the library that holds `address` loaded, since we may call it after the program has closed it.
///
/// Its constructors must have begun, or this would run them and those of its dependencies out of turn.
pub fn pin(address: usize) {
    let path = containing(address, |library| library.path.to_owned());
    if let Some(path) = path.filter(|path| !path.is_empty()) {
        // SAFETY: the path is terminated, and the flags load nothing new.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}
