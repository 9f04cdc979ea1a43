//! Turns the [table](crate::table) of functions into hooks, entry points and exported symbols.

use std::ffi::c_void;

use opencl_sys::{CL_INVALID_OPERATION, cl_int};

use crate::table::Function;

/// What an OpenCL function returns.
pub trait Returned: Copy {
    /// The result of a function that no library has.
    fn missing(function: Function) -> Self;

    /// The error that the result itself shows.
    fn error(self) -> cl_int {
        0
    }
}

impl Returned for cl_int {
    fn missing(function: Function) -> Self {
        const CL_PLATFORM_NOT_FOUND_KHR: cl_int = -1001;
        if function == Function::clGetPlatformIDs { CL_PLATFORM_NOT_FOUND_KHR } else { CL_INVALID_OPERATION }
    }

    #[inline(always)]
    fn error(self) -> cl_int {
        self
    }
}

impl Returned for *mut c_void {
    fn missing(_: Function) -> Self {
        std::ptr::null_mut()
    }
}

impl Returned for () {
    fn missing(_: Function) {}
}

/// An `errcode_ret` of our own, since the program's may be null.
pub struct ErrorSlot(pub cl_int);

impl ErrorSlot {
    pub const UNSET: Self = Self(cl_int::MAX);

    /// Hands the code on, if the driver gave one and the program wants it.
    ///
    /// # Safety
    /// `wanted` is the program's `errcode_ret`.
    pub unsafe fn deliver(self, wanted: *mut cl_int) -> cl_int {
        if self.0 == Self::UNSET.0 {
            return 0;
        }
        // SAFETY: the driver would have written there too.
        if let Some(wanted) = unsafe { wanted.as_mut() } {
            *wanted = self.0;
        }
        self.0
    }
}

/// Expands a table whose lines are `name(arguments; errcode_ret) -> Result [swapped] => role(…);`.
///
/// All but the name, the arguments and the result is optional. The role is a function of
/// [`roles`](crate::roles). It is given the call, the `swapped` argument, a closure that forwards the call
/// with a replacement for that argument, and then its own arguments from the table.
macro_rules! functions {
    (dispatch { $($dispatch:tt)* } extensions { $($extensions:tt)* }) => {
        functions!(@hooks $($dispatch)* $($extensions)*);
        functions!(@exports $($dispatch)*);
    };

    (@hooks $(
        $name:ident($($arg:ident: $type:ty),* $(; $errcode:ident)?) -> $result:ty
        $([$swapped:ident])? $(=> $role:ident($($detail:tt)*))?;
    )*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Function { $($name),* }

        pub const ALL: &[Function] = &[$(Function::$name),*];
        pub const COUNT: usize = ALL.len();
        pub const NAMES: [&CStr; COUNT] = [$(match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => panic!(),
        }),*];

        /// Each function's parameters, without `errcode_ret`, and its result.
        pub const SIGNATURES: [&str; COUNT] =
            [$(concat!($(stringify!($arg), ": ", stringify!($type), ", ",)* "-> ", stringify!($result))),*];
        /// The name of each function's role; empty if it has none.
        pub const ROLES: [&str; COUNT] = [$(stringify!($($role)?)),*];

        /// The entry point of a function on the way with this index.
        pub fn entry<const WAY: usize>(function: Function) -> Address {
            [$(entries::$name::<WAY> as Address),*][function as usize]
        }

        impl Way {$(
            /// Calls the function behind this way. The arguments must be what that function takes.
            #[inline(always)]
            pub unsafe fn $name(&self, $($arg: $type,)* $($errcode: *mut cl_int)?) -> $result {
                type Next = unsafe extern "C" fn($($arg: $type,)* $($errcode: *mut cl_int)?) -> $result;
                // SAFETY: the address is null or that of the function of this name.
                match unsafe { std::mem::transmute::<Address, Option<Next>>(self.next(Function::$name)) } {
                    // SAFETY: the caller vouches for the arguments.
                    Some(next) => unsafe { next($($arg,)* $($errcode)?) },
                    None => {
                        // SAFETY: the same.
                        $(unsafe { ErrorSlot(CL_INVALID_OPERATION).deliver($errcode) };)?
                        Returned::missing(Function::$name)
                    }
                }
            }
        )*}

        mod entries {
            use super::*;
            $(
                pub unsafe extern "C" fn $name<const WAY: usize>($($arg: $type,)* $($errcode: *mut cl_int)?) -> $result {
                    // SAFETY: the arguments are the program's own.
                    unsafe {
                        match gate::route(Function::$name) {
                            route if route == Route::FORWARD || Call::passes(&WAYS[WAY], Function::$name) => {
                                WAYS[WAY].$name($($arg,)* $($errcode)?)
                            }
                            Route::RECORD => bodies::$name($($arg,)* $($errcode,)? &WAYS[WAY]),
                            _ => watched::$name($($arg,)* $($errcode,)? &WAYS[WAY]),
                        }
                    }
                }
            )*
        }

        mod watched {
            use super::*;
            $(
                #[cold]
                #[inline(never)]
                pub unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int,)? way: &'static Way) -> $result {
                    // SAFETY: the arguments are the program's own, and the watch is told what became of them.
                    unsafe {
                        let words = [$(watch::word($arg)),*];
                        let watch = Watch::begin(way, Function::$name, &words);
                        $(let (wanted, mut slot) = ($errcode, ErrorSlot::UNSET); let $errcode = &raw mut slot.0;)?
                        let result = if watch.records {
                            bodies::$name($($arg,)* $($errcode,)? way)
                        } else {
                            way.$name($($arg,)* $($errcode)?)
                        };
                        watch.end(watch::word(result), result.error() $(| { let _ = $errcode; slot.deliver(wanted) })?);
                        result
                    }
                }
            )*
        }

        mod bodies {
            use super::*;
            $(
                #[inline(never)]
                pub unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int,)? way: &'static Way) -> $result {
                    // SAFETY: the arguments are the program's own, or a role's stand-in for one. The table's
                    // details read through them only once the driver has accepted them.
                    unsafe {
                        let Some(mut call) = Call::enter(way, Function::$name) else {
                            return way.$name($($arg,)* $($errcode)?);
                        };
                        let forward = |call: &mut Call, ($($swapped)?)| {
                            $(let (wanted, mut slot) = ($errcode, ErrorSlot::UNSET); let $errcode = &raw mut slot.0;)?
                            let result = call.time(|| way.$name($($arg,)* $($errcode)?));
                            call.error = result.error();
                            $(let _ = $errcode; call.error = slot.deliver(wanted);)?
                            result
                        };
                        functions!(@role call, forward, [$($swapped)?] $($role($($detail)*))?)
                    }
                }
            )*
        }
    };

    (@role $call:ident, $forward:ident, []) => {{
        let result = $forward(&mut $call, ());
        $call.record();
        result
    }};
    (@role $call:ident, $forward:ident, [$($swapped:ident)?] $role:ident($($detail:tt)*)) => {
        roles::$role(&mut $call, $($swapped,)? $forward, $($detail)*)
    };

    (@exports $(
        $name:ident($($arg:ident: $type:ty),* $(; $errcode:ident)?) -> $result:ty
        $([$swapped:ident])? $(=> $role:ident($($detail:tt)*))?;
    )*) => {
        /// The functions of a loader's dispatch table, and their places in it.
        pub const DISPATCH: &[(Function, usize)] =
            &[$((Function::$name, std::mem::offset_of!(cl_icd_dispatch, $name) / size_of::<Address>())),*];

        /// Holds the table's signatures against those of `opencl-sys`.
        const _: fn(&mut cl_icd_dispatch) = |table| { $(table.$name = Some($name);)* };

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int)?) -> $result {
                // SAFETY: the arguments are the program's own.
                unsafe { entries::$name::<0>($($arg,)* $($errcode)?) }
            }
        )*
    };
}

pub(crate) use functions;
