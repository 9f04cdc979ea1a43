//! Dispatch tables: for each place where calls reach us, the functions to which they go on from there.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::function::{self, Function};
use crate::sys::libraries::Address;

/// What a table belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// The library with this id, whose symbols we have hooked.
    Library(usize),
    /// The loader that gave our layer a table at this address.
    Layer(usize),
    /// The extension functions that the loader with this table's index gives for a platform, or for none (0).
    Platform { platform: usize, loader: usize },
}

pub struct DispatchTable {
    index: usize,
    /// Unset while the table is free.
    owner: OnceLock<Owner>,
    /// The table that a layer gave its loader. Keeping it stops leak checkers from failing the program.
    pub layer_entries: AtomicPtr<Address>,
    next: [AtomicPtr<c_void>; function::COUNT],
}

macro_rules! tables {
    ($($index:literal)*) => {
        [$(DispatchTable {
            index: $index,
            owner: OnceLock::new(),
            layer_entries: AtomicPtr::new(std::ptr::null_mut()),
            next: [const { AtomicPtr::new(std::ptr::null_mut()) }; function::COUNT],
        }),*]
    };
}

/// They go to loaders and platforms as those turn up.
pub static DISPATCH_TABLES: [DispatchTable; 10] = tables!(0 1 2 3 4 5 6 7 8 9);

impl DispatchTable {
    /// The owner's table; `None` if all are taken.
    pub fn of(owner: Owner) -> Option<&'static Self> {
        DISPATCH_TABLES.iter().find(|table| *table.owner.get_or_init(|| owner) == owner)
    }

    /// Whether any calls can reach us.
    pub fn any_is_taken() -> bool {
        DISPATCH_TABLES[0].owner.get().is_some()
    }

    /// The table on which every core function is known: this one, unless it is a platform's.
    pub fn loader(&'static self) -> &'static Self {
        match self.owner.get() {
            Some(&Owner::Platform { loader, .. }) => &DISPATCH_TABLES[loader],
            _ => self,
        }
    }

    /// An address in the OpenCL library that its calls go on to, unless they reach us through the layer.
    pub fn library(&'static self) -> Option<Address> {
        let loader = self.loader();
        matches!(loader.owner.get(), Some(Owner::Library(_))).then(|| loader.next(Function::clGetPlatformIDs))
    }

    /// Its place in [`DISPATCH_TABLES`].
    pub fn index(&self) -> usize {
        self.index
    }

    /// Sends calls of `function` on to `target`.
    pub fn set_next(&self, function: Function, target: Address) {
        self.next[function as usize].store(target, Relaxed);
    }

    /// Where calls of `function` go; null if there is no such function.
    #[inline(always)]
    pub fn next(&self, function: Function) -> Address {
        self.next[function as usize].load(Relaxed)
    }
}
