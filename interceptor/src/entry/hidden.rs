//! Finds the loaders that neither way in has reached, so that the user hears of the calls that are missing.
//!
//! Such a loader has no symbols to know it by. But every loader asks each driver for `clIcdGetPlatformIDsKHR` when it is
//! first used, and the return address of that call gives it away. It counts once that function has given it a platform,
//! since no call can reach the driver without one.

use std::ffi::{CStr, c_char};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use clscope_core::recording::format::live::{self, OUT_OF_REACH};

use super::dlmopen;
use crate::api::types::{CL_SUCCESS, cl_int, cl_uint};
use crate::api::{DispatchTable, Function, Handle};
use crate::config::{CONFIG, complain};
use crate::state::catalog::hash;
use crate::state::slots::{SLOTS, own_wrapper, place_of};
use crate::sys::elf::Library;
use crate::sys::libraries::{self, Address};
use crate::sys::storage;
use crate::sys::trampolines::pass_return_address;

const GET_PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";

type Lookup = unsafe extern "C" fn(*const c_char) -> Address;
type GetPlatforms = unsafe extern "C" fn(cl_uint, *mut Handle, *mut cl_uint) -> cl_int;

/// A loader whose symbols are not hooked, and the `clIcdGetPlatformIDsKHR` that it has found in a driver.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Request {
    /// `None` for whoever calls the function by the driver's symbol.
    loader: Option<usize>,
    function: usize,
}

/// The drivers' own `clGetExtensionFunctionAddress`, each in the slot of the [`lookup`] that stands in front of it.
static NEXT_LOOKUPS: [OnceLock<usize>; SLOTS] = [const { OnceLock::new() }; _];
/// Each is answered by the [`get_platforms`] of its slot.
static REQUESTS: [OnceLock<Request>; SLOTS] = [const { OnceLock::new() }; _];
/// A hash of each loader that has got a platform, and whose symbols are not hooked.
static UNHOOKED: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; _];
/// How many of those our layer has reached.
static LAYERED: AtomicUsize = AtomicUsize::new(0);
/// Whether a driver has given a platform through its exported function, as to a program that uses `dlsym` alone.
static IS_EXPORT_USED: AtomicBool = AtomicBool::new(false);

/// Whether the launcher counts this process as untraced.
static IS_COUNTED: AtomicBool = AtomicBool::new(false);

/// Whether the library's symbols lead to hooks.
pub fn is_hooked(library: Library) -> bool {
    library.functions(Function::clGetPlatformIDs.name()).any(|function| !library.contains(function.address))
}

/// Whether the library is a driver, for which a loader may be looking.
fn is_driver(library: Library) -> bool {
    live::is_driver(|name| library.defines(name))
}

/// If the library is a driver, has the loaders that use it noted from now on.
pub fn watch(library: Library) -> io::Result<()> {
    if !is_driver(library) {
        return Ok(());
    }
    // A function that lies outside its library is ours already.
    let unwatched = |name| library.functions(name).filter(move |function| library.contains(function.address));
    let lookups = unwatched(Function::clGetExtensionFunctionAddress.name())
        .filter_map(|it| Some(it.point_to(own_wrapper!(it.address, NEXT_LOOKUPS, lookup)? as usize)));
    let exports = unwatched(GET_PLATFORMS).filter_map(|it| {
        let request = Request { loader: None, function: it.address };
        Some(it.point_to(own_wrapper!(request, REQUESTS, get_platforms)? as usize))
    });
    library.apply(lookups.chain(exports).collect())
}

// SAFETY: the body hands over to a function that takes the same argument and the return address.
#[unsafe(naked)]
unsafe extern "C" fn lookup<const SLOT: usize>(name: *const c_char) -> Address {
    pass_return_address!(name, note_caller::<SLOT>)
}

unsafe extern "C" fn note_caller<const SLOT: usize>(name: *const c_char, caller: usize) -> Address {
    // SAFETY: the argument is the caller's own, which is a name. `watch` has put a function of this type in the slot.
    let (found, is_for_platforms) = unsafe {
        let next = std::mem::transmute::<usize, Lookup>(*NEXT_LOOKUPS[SLOT].wait());
        (next(name), !name.is_null() && CStr::from_ptr(name) == GET_PLATFORMS)
    };
    if !is_for_platforms || found.is_null() {
        return found;
    }
    let Some(loader) = unhooked_loader(caller) else { return found };
    let request = Request { loader: Some(loader), function: found as usize };
    match own_wrapper!(request, REQUESTS, get_platforms) {
        Some(wrapper) => wrapper as Address,
        None => {
            // We will not see whether it gets a platform, and a false alarm is better than a silent loss.
            place_of(&UNHOOKED, loader);
            found
        }
    }
}

/// A hash of the library at this address, unless its calls are seen elsewhere.
///
/// The loader has just opened the driver, so the dynamic linker's lock is no new hazard to this call.
fn unhooked_loader(address: usize) -> Option<usize> {
    libraries::containing(address, |library| {
        // A driver may pass its calls on to another, and a hook passes on those of the program.
        let is_seen = is_hooked(library) || is_driver(library) || library.contains(libraries::ourselves());
        // Once it is unloaded, another library may get its id.
        (!is_seen).then(|| hash(library.id() as u64, library.path.to_bytes()) as usize)
    })?
}

unsafe extern "C" fn get_platforms<const SLOT: usize>(
    room: cl_uint,
    platforms: *mut Handle,
    count: *mut cl_uint,
) -> cl_int {
    // This function is given out only once its request is there.
    let request = REQUESTS[SLOT].wait();
    // SAFETY: the driver has given a function of this type, and the arguments are the loader's own.
    let status =
        unsafe { std::mem::transmute::<usize, GetPlatforms>(request.function)(room, platforms, count) };
    if status == CL_SUCCESS && room > 0 && !platforms.is_null() {
        match request.loader {
            Some(loader) => _ = place_of(&UNHOOKED, loader),
            None => IS_EXPORT_USED.store(true, Relaxed),
        }
        set_counted(has_hidden_loader());
    }
    status
}

/// Notes that our layer has reached a loader whose symbols are not hooked.
pub fn count_layered_loader() {
    LAYERED.fetch_add(1, Relaxed);
    set_counted(has_hidden_loader());
}

fn has_hidden_loader() -> bool {
    let bypasses_loaders = IS_EXPORT_USED.load(Relaxed) && !DispatchTable::any_is_taken();
    bypasses_loaders
        || UNHOOKED.iter().filter(|place| place.load(Relaxed) != 0).count() > LAYERED.load(Relaxed)
}

/// Keeps the launcher's count up to date, for the case that the process never gets to [`report`].
fn set_counted(is_counted: bool) {
    match (IS_COUNTED.swap(is_counted, Relaxed), is_counted) {
        (false, true) => storage::count_untraced(OUT_OF_REACH),
        (true, false) => storage::uncount_untraced(),
        _ => {}
    }
}

/// Leaves it to the parent of a forked child to tell of the loaders that it has used.
pub fn forget() {
    UNHOOKED.iter().chain([&LAYERED]).for_each(|word| word.store(0, Relaxed));
    IS_EXPORT_USED.store(false, Relaxed);
    IS_COUNTED.store(false, Relaxed);
}

/// Runs when the process exits. Only then is it clear that a loader will not start our layer.
pub fn report() {
    let Some(recording) = &CONFIG.path else { return };
    set_counted(false);
    let reason = if has_hidden_loader() {
        "is hidden inside it"
    } else if has_untraced_namespace() {
        "was opened by dlmopen"
    } else {
        return;
    };
    complain(&format!(
        "process {} was not traced, or only in part: one of its OpenCL loaders {reason}, and does not support layers. \
         Link it with libOpenCL.so",
        std::process::id()
    ));
    storage::mark_untraced(recording, CONFIG.start_ns, OUT_OF_REACH);
}

/// Nothing is preloaded into a namespace of `dlmopen`, so only our layer can bring the interceptor there.
fn has_untraced_namespace() -> bool {
    dlmopen::any_namespace(|libraries| {
        libraries.iter().any(|&library| is_driver(library))
            && !libraries.iter().any(|library| library.defines(c"clscope_layer_start"))
    })
}
