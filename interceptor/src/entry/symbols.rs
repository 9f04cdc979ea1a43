//! The main way in: each OpenCL library's own symbols are pointed at our hooks as it loads.
//!
//! We export none of OpenCL's names. The dynamic linker therefore finds, for every caller, the symbol that it
//! would find untraced, and the hook that this leads to goes on to that very library.

use std::ffi::CStr;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::hidden::{self, is_hooked};
use super::hooks::route;
use crate::api::dispatch::Owner;
use crate::api::{DispatchTable, Function, function};
use crate::config::complain;
use crate::sys::elf::Library;
use crate::sys::libraries::{self, Address};
use crate::sys::stack;
use crate::sys::trampolines::pass_return_address;

/// What we ask a library in order to name and time its commands.
const QUERIES: [Function; 8] = [
    Function::clGetPlatformInfo,
    Function::clGetDeviceInfo,
    Function::clGetCommandQueueInfo,
    Function::clGetKernelInfo,
    Function::clGetEventInfo,
    Function::clGetEventProfilingInfo,
    Function::clRetainEvent,
    Function::clReleaseEvent,
];

/// The start-up code that compilers put in every library calls this function if there is one, once the
/// library is relocated and before its constructors or those of its users. It was meant for gprof.
// SAFETY: the body hands over to a function that takes the return address.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    pass_return_address!(library_starts)
}

extern "C" fn library_starts(caller: usize) {
    stack::note_code_change();
    if !libraries::we_are_preloaded() {
        return;
    }
    hook_initial_libraries();
    if libraries::containing(caller, attach) == Some(true) {
        libraries::pin(caller);
    }
}

/// Runs when our own library starts, if it is preloaded.
pub fn on_load() {
    hook_initial_libraries();
    // A program that was built with `-pg` has its own `__gmon_start__`, which hides ours. It makes its own
    // call of that directly, so libraries can be sent to ours.
    let ours = unexported_gmon_start as Address as usize;
    libraries::containing(program(), |program| {
        let patches = program.functions(c"__gmon_start__").map(|theirs| theirs.point_to(ours));
        report(program.path, program.apply(patches.collect()));
    });
}

/// The same as `__gmon_start__`, whose address would be looked up by name and so be the program's.
// SAFETY: the body hands over to a function that takes the return address.
#[unsafe(naked)]
extern "C" fn unexported_gmon_start() {
    pass_return_address!(library_starts)
}

/// An address inside the program.
fn program() -> usize {
    // SAFETY: this only asks for a number.
    unsafe { libc::getauxval(libc::AT_ENTRY) as usize }
}

/// Hooks the libraries that the program starts with, before any of them can make a call. They are never unloaded.
fn hook_initial_libraries() {
    static DONE: AtomicBool = AtomicBool::new(false);
    if !DONE.swap(true, Relaxed) {
        libraries::for_each(|library| _ = attach(library));
    }
}

fn exports(library: Library, function: Function) -> bool {
    library.functions(function.name()).next().is_some()
}

/// Whether the library is a loader, a driver that can stand in for one, or a whole wrapper around one.
///
/// A shim that has a few functions and looks up the rest is left alone, since we could not ask it about
/// commands. What it passes on is recorded at the loader.
fn implements_opencl(library: Library) -> bool {
    let has = |function| exports(library, function);
    let looks_up_functions = || library.slots().any(|slot| [c"dlsym", c"dlvsym"].contains(&slot.symbol));
    has(Function::clGetPlatformIDs) && (QUERIES.into_iter().all(has) || !looks_up_functions())
}

/// One function of a library, and the hook that goes on to it.
struct Redirection {
    name: &'static CStr,
    original: usize,
    hook: usize,
}

/// Says whether the library has got hooks.
fn attach(library: Library) -> bool {
    let has_new_hooks = hook(library);
    report(library.path, hidden::watch(library));
    has_new_hooks
}

/// Sends all calls of the library's OpenCL functions to hooks. Says whether there was anything to do.
fn hook(library: Library) -> bool {
    if !implements_opencl(library) || is_hooked(library) {
        return false;
    }
    let Some(table) = DispatchTable::of(Owner::Library(library.id())) else {
        report(library.path, Err(io::Error::other("the process has too many OpenCL libraries")));
        return false;
    };
    let (mut redirections, mut patches) = (Vec::new(), Vec::new());
    for &function in function::ALL {
        let versions = || library.functions(function.name());
        let Some(original) = versions().min_by_key(|version| version.outdated).map(|version| version.address)
        else {
            continue;
        };
        let hook = route(table, function, original as Address) as usize;
        patches.extend(versions().filter(|it| it.address == original).map(|it| it.point_to(hook)));
        redirections.push(Redirection { name: function.name(), original, hook });
    }
    report(library.path, library.apply(patches));

    // Libraries that were loaded together with this one have been given the original addresses already.
    // So has the library itself, which may be a module of the program with a loader linked in. Only a
    // driver keeps them, since what it calls within itself is not the program's doing.
    let is_driver = library.defines(c"clIcdGetPlatformIDsKHR");
    libraries::for_each(|user| {
        if !(is_driver && user.id() == library.id()) {
            report(user.path, redirect_slots(user, library, &redirections));
        }
    });
    true
}

fn redirect_slots(user: Library, library: Library, redirections: &[Redirection]) -> io::Result<()> {
    let patches = user.slots().filter(|slot| library.contains(slot.value)).filter_map(|slot| {
        // Functions with the same code can share an address, and then the name decides.
        let candidates = redirections.iter().filter(|redirection| redirection.original == slot.value);
        let redirection = candidates.max_by_key(|redirection| redirection.name == slot.symbol)?;
        Some(slot.point_to(redirection.hook))
    });
    user.apply(patches.collect())
}

fn report(path: &CStr, outcome: io::Result<()>) {
    if let Err(error) = outcome {
        let name = if path.is_empty() { "the program".into() } else { path.to_string_lossy() };
        complain(&format!("cannot attach to {name}, so calls may be missing: {error}"));
    }
}
