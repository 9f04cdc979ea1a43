//! Stands in front of the functions that never return: by those, a signal handler or a callback can leave an OpenCL
//! call, and a process can end without its exit handlers.

#![expect(non_snake_case, reason = "the names are the C library's")]

use super::collector;
use crate::capture::{Session, Thread};
use crate::sys::jumps::{self, Jump};
use crate::sys::libraries::NextFunction;
use crate::sys::trampolines::jump_to_result;

/// Exports each function. It has `$follow` look at its first argument, and goes on with its caller's stack as it was.
macro_rules! stand_ins {
    ($($name:ident = $symbol:literal => $follow:ident,)*) => {
        $(mod $name {
            use super::*;

            pub static NEXT: NextFunction = NextFunction::new($symbol);

            // SAFETY: the body goes on to the real function, which takes at most two arguments.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                jump_to_result!(follow)
            }

            unsafe extern "C" fn follow(argument: *const usize) -> usize {
                // SAFETY: the argument is the program's own.
                unsafe { $follow(argument) };
                NEXT.address()
            }
        })*

        /// Finds the real functions now, since a signal handler must not take the dynamic linker's lock.
        pub fn on_load() {
            $($name::NEXT.address();)*
            jumps::learn_layout();
        }
    };
}

stand_ins! {
    longjmp = c"longjmp" => follow_jump,
    _longjmp = c"_longjmp" => follow_jump,
    siglongjmp = c"siglongjmp" => follow_jump,
    __longjmp_chk = c"__longjmp_chk" => follow_jump,
    exit = c"exit" => follow_exit,
    _exit = c"_exit" => follow_abrupt_exit,
    _Exit = c"_Exit" => follow_abrupt_exit,
    quick_exit = c"quick_exit" => follow_abrupt_exit,
}

/// # Safety
/// `buffer` is what the program has given to `longjmp`.
unsafe fn follow_jump(buffer: *const usize) {
    // SAFETY: see above.
    if let Some((thread, jump)) = Thread::current().zip(unsafe { Jump::through(buffer) }) {
        thread.follow_jump(jump);
    }
}

unsafe fn follow_exit(_: *const usize) {
    if let Some(thread) = Thread::current() {
        thread.follow_exit();
    }
}

unsafe fn follow_abrupt_exit(status: *const usize) {
    // The handler of a crash gives another status.
    set_departed(status as usize as u8 == 0);
}

/// Notes whether the process is about to end by its own choice, so that this is not taken for a crash. It then waits
/// for the collector, which may have no later chance to write.
pub fn set_departed(is_departing: bool) {
    if let Some(session) = Session::running() {
        session.log.set_departed(is_departing);
    }
    collector::catch_up();
}
