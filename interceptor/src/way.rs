//! A way in: one place where calls reach us, and the functions to which they go on from there.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::attach;
use crate::table::{self, Function};

/// The address of a function of any type.
pub type Address = *mut c_void;

/// What a way belongs to.
#[derive(Clone, Copy)]
pub enum Owner {
    /// The loader with this handle, in which the program looks up functions.
    Library(Address),
    /// The loader that gave our layer this table.
    Layer(Address),
    /// The extension functions of this platform, which the program got through that way.
    Platform(Address, &'static Way),
}

pub struct Way {
    /// This way's bit in a set of ways.
    pub bit: u32,
    /// The owner's address, or 0 while the way is free.
    key: AtomicUsize,
    /// Where missing functions are looked up; null for the exported symbols' own search.
    library: AtomicPtr<c_void>,
    /// The table that a layer gave its loader. Keeping it stops leak checkers from failing the program.
    pub table: AtomicPtr<Address>,
    parent: OnceLock<&'static Way>,
    next: [AtomicPtr<c_void>; table::COUNT],
    /// Gives the entry point of a function on this way.
    entry: fn(Function) -> Address,
}

macro_rules! ways {
    ($($index:literal)*) => {
        [$(Way {
            bit: 1 << $index,
            key: AtomicUsize::new(0),
            library: AtomicPtr::new(std::ptr::null_mut()),
            table: AtomicPtr::new(std::ptr::null_mut()),
            parent: OnceLock::new(),
            next: [const { AtomicPtr::new(std::ptr::null_mut()) }; table::COUNT],
            entry: table::entry::<$index>,
        }),*]
    };
}

/// The first is that of the exported symbols. The others go to loaders and platforms as they turn up.
pub static WAYS: [Way; 10] = ways!(0 1 2 3 4 5 6 7 8 9);

impl Way {
    /// The owner's way; `None` if all are taken.
    pub fn of(owner: Owner) -> Option<&'static Self> {
        let (Owner::Library(key) | Owner::Layer(key) | Owner::Platform(key, _)) = owner;
        let claim = |way: &&Way| {
            way.key
                .compare_exchange(0, key.addr(), AcqRel, Acquire)
                .err()
                .is_none_or(|taken| taken == key.addr())
        };
        let way = WAYS[1..].iter().find(claim)?;
        match owner {
            Owner::Library(handle) => way.library.store(handle, Relaxed),
            Owner::Layer(_) => {}
            Owner::Platform(_, parent) => _ = way.parent.set(parent.loader()),
        }
        Some(way)
    }

    /// The way on which every core function is known: this one, unless it is a platform's.
    pub fn loader(&'static self) -> &'static Self {
        self.parent.get().unwrap_or(&self)
    }

    /// Sends this way's calls of `function` on to `target`, and returns the address to call instead.
    pub fn route(&self, function: Function, target: Address) -> Address {
        self.next[function as usize].store(target, Relaxed);
        (self.entry)(function)
    }

    /// Where calls of `function` go; null if there is no such function.
    #[inline(always)]
    pub fn next(&self, function: Function) -> Address {
        let known = self.next[function as usize].load(Relaxed);
        if known.is_null() { self.find(function) } else { known }
    }

    #[cold]
    fn find(&self, function: Function) -> Address {
        let found = match self.library.load(Relaxed) {
            _ if std::ptr::eq(self, &WAYS[0]) => attach::behind_exports(function.name()),
            library if library.is_null() => return library,
            library => attach::symbol(library, function.name()),
        };
        self.next[function as usize].store(found, Relaxed);
        found
    }
}
