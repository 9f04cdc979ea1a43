//! Finds the loaders that neither way in has reached, so that the user hears of the calls that are missing.
//!
//! Such a loader has no symbols to know it by. But every loader asks each driver for `clIcdGetPlatformIDsKHR` when it is
//! first used, and the return address of that call gives it away.

use std::ffi::{CStr, c_char};
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::dlmopen;
use crate::api::{DispatchTable, Function};
use crate::config::{CONFIG, complain};
use crate::state::catalog::hash;
use crate::state::slots::place_of;
use crate::sys::elf::Library;
use crate::sys::libraries::{self, Address};
use crate::sys::storage;
use crate::sys::trampolines::pass_return_address;

const GET_PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";

type Lookup = unsafe extern "C" fn(*const c_char) -> Address;

macro_rules! lookups {
    ($($place:literal)*) => { [$(lookup::<$place>),*] };
}

/// What stands in front of each driver's `clGetExtensionFunctionAddress`. A loader asks all the drivers, so it does not
/// matter if there are more of those.
static LOOKUPS: [Lookup; 8] = lookups!(0 1 2 3 4 5 6 7);
/// The drivers' own functions, in the same order.
static NEXT_LOOKUPS: [AtomicUsize; 8] = [const { AtomicUsize::new(0) }; _];
/// A hash of each loader that has used a driver, and whose symbols are not hooked.
static UNHOOKED: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; _];
/// How many of those our layer has reached.
static LAYERED: AtomicUsize = AtomicUsize::new(0);
/// Whether a driver has been loaded into this process.
static HAS_DRIVER: AtomicBool = AtomicBool::new(false);

/// Whether the library's symbols lead to hooks.
pub fn is_hooked(library: Library) -> bool {
    library.functions(Function::clGetPlatformIDs.name()).any(|function| !library.contains(function.address))
}

/// Whether the library is a driver, for which a loader may be looking.
fn is_driver(library: Library) -> bool {
    let defines = |function: Function| library.defines(function.name());
    defines(Function::clGetExtensionFunctionAddress)
        && (library.defines(GET_PLATFORMS) || !defines(Function::clGetPlatformIDs))
}

/// If the library is a driver, has the loaders that use it noted from now on.
pub fn watch(library: Library) -> io::Result<()> {
    if !is_driver(library) {
        return Ok(());
    }
    HAS_DRIVER.store(true, Relaxed);
    let versions = library.functions(Function::clGetExtensionFunctionAddress.name());
    let unwatched = versions.filter(|it| LOOKUPS.iter().all(|&ours| ours as usize != it.address));
    let patches =
        unwatched.filter_map(|it| Some(it.point_to(LOOKUPS[place_of(&NEXT_LOOKUPS, it.address)?] as usize)));
    library.apply(patches.collect())
}

// SAFETY: the body hands over to a function that takes the same argument and the return address.
#[unsafe(naked)]
unsafe extern "C" fn lookup<const PLACE: usize>(name: *const c_char) -> Address {
    pass_return_address!(name, note_caller::<PLACE>)
}

unsafe extern "C" fn note_caller<const PLACE: usize>(name: *const c_char, caller: usize) -> Address {
    // SAFETY: the argument is the caller's own, which is a name. `watch` has put a function of this type in the place.
    unsafe {
        if !name.is_null() && CStr::from_ptr(name) == GET_PLATFORMS {
            note_loader(caller);
        }
        std::mem::transmute::<usize, Lookup>(NEXT_LOOKUPS[PLACE].load(Relaxed))(name)
    }
}

/// The loader has just opened the driver, so the dynamic linker's lock is no new hazard to this call.
fn note_loader(caller: usize) {
    libraries::containing(caller, |library| {
        // A driver may pass its calls on to another, and a hook passes on those of the program.
        if !(is_hooked(library) || is_driver(library) || library.contains(libraries::ourselves())) {
            // Once it is unloaded, another library may get its id.
            place_of(&UNHOOKED, hash(library.id() as u64, library.path.to_bytes()) as usize);
        }
    });
}

/// Notes that our layer has reached a loader whose symbols are not hooked.
pub fn count_layered_loader() {
    LAYERED.fetch_add(1, Relaxed);
}

/// Leaves it to the parent of a forked child to tell of the loaders that it has used.
pub fn forget() {
    UNHOOKED.iter().chain([&LAYERED]).for_each(|word| word.store(0, Relaxed));
    HAS_DRIVER.store(false, Relaxed);
}

/// Runs when the process exits. Only then is it clear that a loader will not start our layer.
pub fn report() {
    let Some(recording) = &CONFIG.path else { return };
    let has_only_drivers = HAS_DRIVER.load(Relaxed) && !DispatchTable::any_is_taken();
    let unhooked = UNHOOKED.iter().filter(|place| place.load(Relaxed) != 0).count();
    let reason = if has_only_drivers || unhooked > LAYERED.load(Relaxed) {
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
    storage::mark_untraced(recording, CONFIG.start_ns, libc::ENOTSUP as u64);
}

/// Nothing is preloaded into a namespace of `dlmopen`, so only our layer can bring the interceptor there.
fn has_untraced_namespace() -> bool {
    dlmopen::any_namespace(|libraries| {
        libraries.iter().any(|&library| is_driver(library))
            && !libraries.iter().any(|library| library.defines(c"clscope_layer_start"))
    })
}
