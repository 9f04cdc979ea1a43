//! Expands the [table](crate::api::table) of functions into entry points and hooks.

#![expect(non_snake_case, reason = "the names are OpenCL's")]
#![expect(unused_parens, reason = "one macro serves every signature")]

use std::ptr::null_mut;

use clscope_core::Category;

use super::extensions::{Hooks, extension};
use super::{caller, counted};
use crate::api::arguments::{from_word, sources, text, word};
use crate::api::dispatch::DISPATCH_TABLES;
use crate::api::result::{ErrorSlot, Returned};
use crate::api::table::with_functions;
use crate::api::types::*;
use crate::api::{Answer, Array, DispatchTable, Function};
use crate::capture::Call;
use crate::capture::routes::{self, Route};
use crate::handlers::*;
use crate::intrusive::{self, Outcome};
use crate::observers::Observation;
use crate::sys::libraries::Address;

/// For each dispatch table, what gives the entry point of a function.
const ENTRY_POINTS: [fn(Function) -> Address; 10] = [
    entry::<0>, entry::<1>, entry::<2>, entry::<3>, entry::<4>, entry::<5>, entry::<6>, entry::<7>,
    entry::<8>, entry::<9>,
];

/// Whether `address` is one of our own entry points for the function.
fn is_entry_point(function: Function, address: Address) -> bool {
    ENTRY_POINTS.iter().any(|entry| entry(function) == address)
}

/// Sends the table's calls of `function` on to `target`, and returns the address to call instead.
pub fn route(table: &DispatchTable, function: Function, target: Address) -> Address {
    table.set_next(function, target);
    ENTRY_POINTS[table.index()](function)
}

/// What [`extension`] needs from here, which it cannot import without a circle.
const HOOKS: Hooks = Hooks { route, is_entry_point };

macro_rules! hooks {
    (dispatch { $($dispatch:tt)* } extensions { $($extensions:tt)* }) => {
        hooks!(@hooks $($dispatch)* $($extensions)*);
    };

    (@hooks $(
        $(#[$purpose:ident])?
        $name:ident($($arg:ident: $type:ty $(= $access:ident $(($($count:tt),+))?)?),* $(; $errcode:ident)?) -> $result:ty
        $(as $role:ident $(($object:ident))?)? $([$($swapped:ident),+])? $(=> $handler:ident($($detail:tt)*))?;
    )*) => {
        /// The entry point of a function for the dispatch table with this index.
        fn entry<const TABLE: usize>(function: Function) -> Address {
            [$(entries::$name::<TABLE> as Address),*][function as usize]
        }

        pub mod entries {
            use super::*;
            $(
                pub unsafe extern "C" fn $name<const TABLE: usize>($($arg: $type,)* $($errcode: *mut cl_int)?) -> $result {
                    // SAFETY: the arguments are the program's own.
                    unsafe {
                        match routes::route(Function::$name) {
                            Route::FORWARD => DISPATCH_TABLES[TABLE].$name($($arg,)* $($errcode)?),
                            Route::RECORD => bodies::$name($($arg,)* $($errcode,)? &DISPATCH_TABLES[TABLE]),
                            Route::COUNT if stringify!($($handler)?).is_empty() => counting::$name($($arg,)* $($errcode,)? &DISPATCH_TABLES[TABLE]),
                            Route::OBSERVE => observed::$name($($arg,)* $($errcode,)? &DISPATCH_TABLES[TABLE]),
                            route if route.intrudes() => intruded::$name($($arg,)* $($errcode,)? &DISPATCH_TABLES[TABLE]),
                            // To name `Route::STACK` too would make this a jump table, which slows every call.
                            _ => stacked::$name($($arg,)* $($errcode,)? &DISPATCH_TABLES[TABLE]),
                        }
                    }
                }
            )*
        }

        mod counting {
            use super::*;
            $(
                #[inline(never)]
                pub unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int,)? table: &'static DispatchTable) -> $result {
                    // SAFETY: the arguments are the program's own.
                    unsafe {
                        let forward = move || table.$name($($arg,)* $($errcode)?);
                        counted::count(table, Function::$name, forward, move || timing::$name($($arg,)* $($errcode,)? table))
                    }
                }
            )*
        }

        /// The rare way through `counting`. As a function of its own it takes the arguments in registers.
        mod timing {
            use super::*;
            $(
                #[inline(never)]
                pub unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int,)? table: &'static DispatchTable) -> $result {
                    // SAFETY: the arguments are the program's own.
                    counted::time(table, Function::$name, move || unsafe { table.$name($($arg,)* $($errcode)?) })
                }
            )*
        }

        mod stacked {
            use super::*;
            $(
                #[cold]
                #[inline(never)]
                pub unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int,)? table: &'static DispatchTable) -> $result {
                    caller::record_stack(Function::$name);
                    // SAFETY: the arguments are the program's own.
                    unsafe { bodies::$name($($arg,)* $($errcode,)? table) }
                }
            )*
        }

        mod intruded {
            use super::*;
            $(
                #[cold]
                #[inline(never)]
                pub unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int,)? table: &'static DispatchTable) -> $result {
                    // SAFETY: the words are the program's own arguments, or a tool's stand-ins for them.
                    unsafe {
                        let Some(thread) = caller::traced_thread() else {
                            return table.$name($($arg,)* $($errcode)?);
                        };
                        let proceed = |words: &[u64]| {
                            let &[$($arg),*] = words else { unreachable!("a tool replaces arguments one for one") };
                            $(let mut error = 0; let $errcode = &raw mut error;)?
                            let result = match routes::route(Function::$name).after_intrusion() {
                                Route::FORWARD => {
                                    let outer = thread.writer.inside.replace(thread.writer.inside.get().unrecorded_call());
                                    let result = table.$name($(from_word($arg),)* $($errcode)?);
                                    thread.writer.inside.set(outer);
                                    result
                                }
                                Route::RECORD => bodies::$name($(from_word($arg),)* $($errcode,)? table),
                                _ => observed::$name($(from_word($arg),)* $($errcode,)? table),
                            };
                            Outcome { result: word(result), error: result.error() $(| *$errcode)? }
                        };
                        let outcome = intrusive::intercept(thread, table, Function::$name, &[$(word($arg)),*], &proceed);
                        $(ErrorSlot(outcome.error).deliver($errcode);)?
                        from_word(outcome.result)
                    }
                }
            )*
        }

        mod observed {
            use super::*;
            $(
                #[cold]
                #[inline(never)]
                pub unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int,)? table: &'static DispatchTable) -> $result {
                    // SAFETY: the arguments are the program's own, and the observation is told what became of them.
                    unsafe {
                        let Some(thread) = caller::traced_thread() else {
                            return table.$name($($arg,)* $($errcode)?);
                        };
                        let words = [$(word($arg)),*];
                        let observation = Observation::begin(thread, table, Function::$name, &words);
                        $(let (wanted, mut slot) = ($errcode, ErrorSlot::UNSET); let $errcode = &raw mut slot.0;)?
                        let result = if observation.records {
                            bodies::$name($($arg,)* $($errcode,)? table)
                        } else {
                            table.$name($($arg,)* $($errcode)?)
                        };
                        observation.end(word(result), result.error() $(| { let _ = $errcode; slot.deliver(wanted) })?);
                        result
                    }
                }
            )*
        }

        mod bodies {
            use super::*;
            $(
                #[inline(never)]
                pub unsafe extern "C" fn $name($($arg: $type,)* $($errcode: *mut cl_int,)? table: &'static DispatchTable) -> $result {
                    // SAFETY: the arguments are the program's own, or a handler's stand-in for one. The table's
                    // details read through them only once the driver has accepted them.
                    unsafe {
                        let entered = caller::thread().and_then(|thread| Call::enter(thread, table, Function::$name));
                        let Some(mut call) = entered else {
                            return table.$name($($arg,)* $($errcode)?);
                        };
                        let forward = |call: &mut Call, ($($($swapped),+)?)| {
                            $(let (wanted, mut slot) = ($errcode, ErrorSlot::UNSET); let $errcode = &raw mut slot.0;)?
                            let result = call.time(|| table.$name($($arg,)* $($errcode)?));
                            call.error = result.error();
                            $(let _ = $errcode; call.error = slot.deliver(wanted);)?
                            result
                        };
                        hooks!(@handle call, forward, [$(($($swapped),+))?] $($handler($($detail)*))?)
                    }
                }
            )*
        }
    };

    (@handle $call:ident, $forward:ident, []) => {{
        let result = $forward(&mut $call, ());
        $call.record();
        result
    }};
    (@handle $call:ident, $forward:ident, [$($swapped:expr)?] $handler:ident($($detail:tt)*)) => {
        $handler(&mut $call, $($swapped,)? $forward, $($detail)*)
    };
}

with_functions!(hooks);
