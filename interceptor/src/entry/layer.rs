//! The second way in: a layer, which reaches a loader that is linked statically and so has no symbols to hook.
//!
//! Loaders open the small library in `interceptor/layer`, which has a layer's exports and calls these.

use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::cl_icd::cl_icd_dispatch;

use super::hooks::{entries, route};
use super::{collector, hidden};
use crate::api::dispatch::Owner;
use crate::api::table::with_functions;
use crate::api::{DispatchTable, Function};
use crate::sys::elf::Library;
use crate::sys::libraries::{self, Address};

macro_rules! dispatch_places {
    (dispatch { $($dispatch:tt)* } extensions { $($extensions:tt)* }) => {
        dispatch_places!($($dispatch)*);
    };

    ($(
        $(#[$purpose:ident])?
        $name:ident($($arg:ident: $type:ty $(= $access:ident $(($($count:tt),+))?)?),* $(; $errcode:ident)?) -> $result:ty
        $(as $role:ident $(($object:ident))?)? $([$($swapped:ident),+])? $(=> $handler:ident($($detail:tt)*))?;
    )*) => {
        /// The functions of a loader's dispatch table, and their places in it.
        const DISPATCH: &[(Function, usize)] =
            &[$((Function::$name, std::mem::offset_of!(cl_icd_dispatch, $name) / size_of::<Address>())),*];

        /// Holds the table's signatures against those of `opencl-sys`.
        const _: fn(&mut cl_icd_dispatch) = |table| { $(table.$name = Some(entries::$name::<0>);)* };
    };
}

with_functions!(dispatch_places);

/// Gives the dispatch table that a loader should call in place of `target`, or null to stay out of its way.
///
/// # Safety
/// `target` has `count` entries, which may be fewer or more than we know.
#[unsafe(no_mangle)]
unsafe extern "C" fn clscope_layer_start(target: *const Address, count: usize) -> *const Address {
    // SAFETY: see above.
    let mut entries = unsafe { std::slice::from_raw_parts(target, count) }.to_vec();
    // Some entries may be those of the user's layers; the rest are the loader's.
    let leads_to = |wanted: fn(Library) -> bool| {
        entries.iter().any(|&entry| libraries::containing(entry as usize, wanted) == Some(true))
    };
    if leads_to(is_hooked_loader) {
        return std::ptr::null();
    }
    let Some(table) = DispatchTable::of(Owner::Layer(target as usize)) else { return std::ptr::null() };
    if !leads_to(hidden::is_hooked) {
        hidden::count_layered_loader();
    }
    // The loader has just opened us, so the dynamic linker's lock is no new hazard to this call.
    entries.iter().for_each(|&entry| libraries::pin(entry as usize));
    for &(function, index) in DISPATCH {
        if let Some(entry) = entries.get_mut(index).filter(|entry| !entry.is_null()) {
            *entry = route(table, function, *entry);
        }
    }
    let known = size_of::<cl_icd_dispatch>() / size_of::<Address>();
    entries.resize(count.max(known), std::ptr::null_mut());
    let entries = entries.leak().as_mut_ptr();
    table.layer_entries.store(entries, Relaxed);
    entries
}

/// Whether every call into the library meets a hook already, so that a layer would only cost time. That is
/// not so where a loader is part of a larger library, whose own calls go to it directly.
fn is_hooked_loader(library: Library) -> bool {
    let file_name = library.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    file_name.starts_with(b"libOpenCL") && hidden::is_hooked(library)
}

/// The loader is about to unload its drivers.
#[unsafe(no_mangle)]
extern "C" fn clscope_layer_stop() {
    collector::stop();
}
