//! The libraries in the namespaces that `dlmopen` has made, which [`libraries`] passes over.

use std::ffi::c_int;
use std::iter::successors;
use std::sync::OnceLock;

use super::elf::Library;
use super::libraries;

/// `r_debug_extended` of `<link.h>`.
#[repr(C)]
struct Namespace {
    version: c_int,
    first: *const LinkMap,
    _for_debuggers: [usize; 3],
    /// Present from version 2 on, which glibc 2.35 and later set once there is a second namespace.
    next: *const Namespace,
}

/// The start of `link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    _name_and_dynamic_section: [usize; 2],
    next: *const LinkMap,
}

/// The address of the program's own namespace, and the process that loaded the program.
static START: OnceLock<(usize, u32)> = OnceLock::new();

/// Finds the list of namespaces, so that [`any`] takes no lock in a process that has only one.
pub fn prepare(program: Library) {
    if let Some(address) = program.debug_address() {
        _ = START.set((address, std::process::id()));
    }
}

/// Whether `test` holds for the libraries of a namespace other than the program's.
pub fn any(test: impl Fn(&[Library<'_>]) -> bool) -> bool {
    let Some(&(address, first_process)) = START.get() else { return false };
    let own = address as *const Namespace;
    // SAFETY: every version begins with its number.
    if unsafe { (*own).version } < 2 {
        return false;
    }
    // SAFETY: these are the dynamic linker's lists, which it does not shorten while `find_map` runs.
    let search = || unsafe {
        successors((*own).next.as_ref(), |namespace| namespace.next.as_ref()).any(|namespace| {
            let maps = successors(namespace.first.as_ref(), |map| map.next.as_ref());
            test(&Vec::from_iter(maps.filter_map(|map| Library::at(map.bias))))
        })
    };
    // A forked child must do without that lock, which may be held by a thread that the child does not have.
    if std::process::id() == first_process {
        libraries::find_map(|_| Some(search())) == Some(true)
    } else {
        search()
    }
}
