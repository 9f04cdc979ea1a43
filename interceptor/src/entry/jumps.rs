//! Stands in front of `longjmp` and `exit`, by which a signal handler or a callback can leave an OpenCL call.

use crate::capture::Thread;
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
                if let Some(thread) = Thread::current() {
                    // SAFETY: the argument is the program's own.
                    unsafe { $follow(thread, argument) };
                }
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
}

/// # Safety
/// `buffer` is what the program has given to `longjmp`.
unsafe fn follow_jump(thread: &Thread, buffer: *const usize) {
    // SAFETY: see above.
    if let Some(jump) = unsafe { Jump::through(buffer) } {
        thread.follow_jump(jump);
    }
}

unsafe fn follow_exit(thread: &Thread, _: *const usize) {
    thread.follow_exit();
}
