//! Stands in front of the C library's functions that start a program, so that a child which is given an
//! environment of its own is traced too.
//!
//! Each of them is needed, since the C library's calls between them pass us by.

mod environment;

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use self::environment::{Environment, Strings};
use super::leaving;
use crate::sys::libraries::NextFunction;
use crate::sys::trampolines::pass_argument_list;

type Text = *const c_char;

unsafe extern "C" {
    static mut environ: Strings;
}

/// Declares the functions that ours go on to, under the same names in the module `next`.
macro_rules! next_functions {
    ($($name:ident $symbol:literal ($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        #[expect(non_upper_case_globals, reason = "the names are the C library's")]
        mod addresses {
            $(pub static $name: super::NextFunction = super::NextFunction::new($symbol);)*
        }

        mod next {
            use super::*;
            $(pub unsafe fn $name($($arg: $type),*) -> $result {
                // A thread that is cancelled in one of them unwinds through us.
                type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
                // SAFETY: that is the function's type, and the caller vouches for the arguments.
                unsafe { std::mem::transmute::<usize, Function>(addresses::$name.address())($($arg),*) }
            })*
        }

        fn find_next_functions() {
            $(addresses::$name.address();)*
        }
    };
}

next_functions! {
    execve c"execve" (path: Text, argv: Strings, envp: Strings) -> c_int;
    execvpe c"execvpe" (file: Text, argv: Strings, envp: Strings) -> c_int;
    fexecve c"fexecve" (fd: c_int, argv: Strings, envp: Strings) -> c_int;
    posix_spawn c"posix_spawn"
        (pid: *mut c_int, path: Text, actions: *const c_void, attributes: *const c_void, argv: Strings, envp: Strings)
        -> c_int;
    posix_spawnp c"posix_spawnp"
        (pid: *mut c_int, file: Text, actions: *const c_void, attributes: *const c_void, argv: Strings, envp: Strings)
        -> c_int;
    system c"system" (command: Text) -> c_int;
    popen c"popen" (command: Text, mode: Text) -> *mut c_void;
}

/// Does at load what a forked child could not do safely.
pub fn on_load() {
    find_next_functions();
    environment::remember();
}

/// Calls `start` with the program's `envp`, to which our variables are added if it lacks them.
unsafe fn traced(envp: Strings, start: impl Fn(Strings) -> c_int) -> c_int {
    // SAFETY: the program passes a valid environment.
    unsafe { Environment::new(envp) }.with_additions(&start).unwrap_or_else(|| start(envp))
}

/// The same for an `exec`, after which nothing more can be collected.
unsafe fn replace_process(envp: Strings, exec: impl Fn(Strings) -> c_int) -> c_int {
    leaving::set_departed(true);
    // SAFETY: the program passes a valid environment.
    let failure = unsafe { traced(envp, exec) };
    leaving::set_departed(false);
    failure
}

/// The shell command with our variables exported first, if the program has removed them from its own
/// environment. Changing that instead would race with its other threads.
unsafe fn traced_command(command: Text) -> Option<CString> {
    // SAFETY: the C library is about to read the same environment.
    let additions = unsafe { Environment::new(environ) }.additions();
    let mut script = Vec::new();
    for addition in additions {
        script.extend(b"export '");
        for byte in addition.bytes() {
            if byte == b'\'' { script.extend(br"'\''") } else { script.push(byte) }
        }
        script.extend(b"'; ");
    }
    if script.is_empty() || command.is_null() {
        return None;
    }
    // SAFETY: the program passes a terminated string.
    script.extend(unsafe { CStr::from_ptr(command) }.to_bytes());
    CString::new(script).ok()
}

/// Exports functions whose bodies only hand the program's own arguments on.
macro_rules! exports {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($arg: $type),*) -> $result {
            // SAFETY: the arguments are what the C library's function of this name takes.
            unsafe { $body }
        }
    )*};
}

exports! {
    fn execve(path: Text, argv: Strings, envp: Strings) -> c_int {
        replace_process(envp, |envp| next::execve(path, argv, envp))
    }

    fn execvpe(file: Text, argv: Strings, envp: Strings) -> c_int {
        replace_process(envp, |envp| next::execvpe(file, argv, envp))
    }

    fn fexecve(fd: c_int, argv: Strings, envp: Strings) -> c_int {
        replace_process(envp, |envp| next::fexecve(fd, argv, envp))
    }

    fn execveat(folder: c_int, path: Text, argv: Strings, envp: Strings, flags: c_int) -> c_int {
        // Before glibc 2.34 there is only the system call.
        replace_process(envp, |envp| libc::syscall(libc::SYS_execveat, folder, path, argv, envp, flags) as c_int)
    }

    fn execv(path: Text, argv: Strings) -> c_int {
        exec_path(path, argv)
    }

    fn execvp(file: Text, argv: Strings) -> c_int {
        exec_searching(file, argv)
    }

    fn posix_spawn(
        pid: *mut c_int, path: Text, actions: *const c_void, attributes: *const c_void, argv: Strings, envp: Strings
    ) -> c_int {
        traced(envp, |envp| next::posix_spawn(pid, path, actions, attributes, argv, envp))
    }

    fn posix_spawnp(
        pid: *mut c_int, file: Text, actions: *const c_void, attributes: *const c_void, argv: Strings, envp: Strings
    ) -> c_int {
        traced(envp, |envp| next::posix_spawnp(pid, file, actions, attributes, argv, envp))
    }

    fn system(command: Text) -> c_int {
        next::system(traced_command(command).as_deref().map_or(command, CStr::as_ptr))
    }

    fn popen(command: Text, mode: Text) -> *mut c_void {
        next::popen(traced_command(command).as_deref().map_or(command, CStr::as_ptr), mode)
    }
}

unsafe extern "C" fn exec_path(path: Text, argv: Strings) -> c_int {
    // SAFETY: these are the arguments of `execv`.
    unsafe { replace_process(environ, |envp| next::execve(path, argv, envp)) }
}

unsafe extern "C" fn exec_searching(file: Text, argv: Strings) -> c_int {
    // SAFETY: these are the arguments of `execvp`.
    unsafe { replace_process(environ, |envp| next::execvpe(file, argv, envp)) }
}

unsafe extern "C" fn exec_with_environment_last(path: Text, argv: Strings) -> c_int {
    // SAFETY: `execle` takes the environment after the null that ends the arguments.
    unsafe {
        let envp = argv.add(environment::length(argv) + 1).cast::<Strings>().read();
        replace_process(envp, |envp| next::execve(path, argv, envp))
    }
}

/// Exports variadic functions, each of which calls a function that takes the arguments as an array.
macro_rules! variadic_exports {
    ($($name:ident => $target:ident),*) => {$(
        // SAFETY: the body keeps to the C convention, and the target takes a pointer and an array.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            pass_argument_list!($target)
        }
    )*};
}

variadic_exports!(execl => exec_path, execlp => exec_searching, execle => exec_with_environment_last);
