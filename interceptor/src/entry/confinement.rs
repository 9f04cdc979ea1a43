//! Stands in front of the functions by which a process changes its user or its root, as a daemon does. It can no longer
//! reach the recording's private folder after that, so it keeps the recording in [reserve] first.

use std::ffi::{c_char, c_int};

use libc::uid_t;

use crate::config::CONFIG;
use crate::sys::libraries::NextFunction;
use crate::sys::{reserve, storage};

/// Exports each function. It keeps the recording if `$confines` holds, and goes on to the real one.
macro_rules! stand_ins {
    ($($name:ident($($arg:ident: $type:ty),*) = $symbol:literal if $confines:expr,)*) => {
        $(mod $name {
            use super::*;

            pub static NEXT: NextFunction = NextFunction::new($symbol);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($arg: $type),*) -> c_int {
                if $confines {
                    reserve::keep();
                }
                type Function = unsafe extern "C" fn($($type),*) -> c_int;
                // SAFETY: that is the function's type, and the arguments are the program's own.
                unsafe { std::mem::transmute::<usize, Function>(NEXT.address())($($arg),*) }
            }
        })*

        /// Finds the real functions now, since a forked child must not take the dynamic linker's lock.
        fn find_real_functions() {
            $($name::NEXT.address();)*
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

pub fn on_load() {
    find_real_functions();
    // A ring and the intrusive tools need more files. With no launcher, the recording may yet become a ring.
    if let Some(path) = &CONFIG.path
        && storage::has_had_launcher()
        && CONFIG.ring_bytes.is_none()
        && CONFIG.intrusion.is_none()
    {
        reserve::prepare(path);
    }
}

fn is_another(user: uid_t) -> bool {
    const UNCHANGED: uid_t = uid_t::MAX;
    // SAFETY: this only asks for a number.
    user != UNCHANGED && user != unsafe { libc::geteuid() }
}
