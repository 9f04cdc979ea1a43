//! Stands in front of the functions by which a process changes its user or its root, as a daemon does. It can no longer
//! reach the recording's private folder after that, so it opens its files first.

use std::ffi::{c_char, c_int};
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use libc::uid_t;

use crate::capture::Session;
use crate::config::CONFIG;
use crate::sys::libraries::NextFunction;
use crate::sys::race_detector;
use crate::sys::storage::Storage;

/// The process whose memory this is. The child of a `vfork` or of a bare `clone` is another, and must not allocate.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Exports each function. It opens the files if `$confines` holds, and goes on to the real one.
macro_rules! stand_ins {
    ($($name:ident($($arg:ident: $type:ty),*) = $symbol:literal if $confines:expr,)*) => {
        $(mod $name {
            use super::*;

            pub static NEXT: NextFunction = NextFunction::new($symbol);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($arg: $type),*) -> c_int {
                if $confines {
                    open_files();
                }
                type Function = unsafe extern "C" fn($($type),*) -> c_int;
                // SAFETY: that is the function's type, and the arguments are the program's own.
                unsafe { std::mem::transmute::<usize, Function>(NEXT.address())($($arg),*) }
            }
        })*

        /// Finds the real functions now, since a forked child must not take the dynamic linker's lock.
        pub fn on_load() {
            $($name::NEXT.address();)*
            OWNER.store(std::process::id(), Relaxed);
        }
    };
}

stand_ins! {
    setuid(user: uid_t) = c"setuid" if is_another(user),
    seteuid(user: uid_t) = c"seteuid" if is_another(user),
    setfsuid(user: uid_t) = c"setfsuid" if is_another(user),
    setreuid(real: uid_t, effective: uid_t) = c"setreuid" if is_another(effective),
    setresuid(real: uid_t, effective: uid_t, saved: uid_t) = c"setresuid" if is_another(effective),
    chroot(root: *const c_char) = c"chroot" if true,
}

/// Lets a forked child open files of its own.
pub fn forget() {
    Storage::forget_early();
    OWNER.store(std::process::id(), Relaxed);
}

fn is_another(user: uid_t) -> bool {
    const UNCHANGED: uid_t = uid_t::MAX;
    // SAFETY: this only asks for a number.
    user != UNCHANGED && user != unsafe { libc::geteuid() }
}

fn open_files() {
    if OWNER.load(Relaxed) == std::process::id()
        && Session::running().is_none()
        && let Some(path) = &CONFIG.path
    {
        race_detector::ignoring(|| _ = catch_unwind(|| Storage::open_early(path, CONFIG.samples)));
    }
}
