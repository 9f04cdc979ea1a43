//! The kernel that each handle stands for.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clscope_stackwalk::mix;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::batched::{Batched, Changeable, Outbox};
use crate::api::Handle;
use crate::state::slots::slot;

/// A kernel object or a command buffer.
pub struct Kernel {
    /// It is the same for all objects of one name and program. Some programs make a new one for every launch.
    hash: u64,
    pub name: SmallVec<[u8; 32]>,
    pub program: u64,
    /// The tick from which the recording has its name, if it does.
    recorded_at: Option<u64>,
}

impl Kernel {
    #[inline(always)]
    pub fn new(name: &[u8], program: u64, recorded_at: Option<u64>) -> Self {
        let hash = FixedState::default().hash_one((name, program));
        Self { hash, name: SmallVec::from_slice(name), program, recorded_at }
    }
}

/// A handle, and how many kernels of its group had been made at some moment. It stands for one kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Stamp {
    handle: usize,
    made: u64,
}

/// For each handle, its latest kernel with that one's [`Stamp::made`].
#[derive(Default)]
struct Table(HashMap<usize, (u64, Kernel)>);

impl Changeable for Table {
    type Change = (Stamp, Kernel);
    /// Up to 50,000 new kernels a second, the collector's rounds empty an outbox before it is full.
    const BATCH: usize = 1024;

    #[inline]
    fn apply(&mut self, (Stamp { handle, made }, kernel): Self::Change) {
        if self.0.get(&handle).is_none_or(|&(known, _)| known < made) {
            self.0.insert(handle, (made, kernel));
        }
    }
}

/// What a thread needs to make a kernel and launch it without a lock.
#[derive(Default)]
pub struct NewKernels {
    /// The one that it made last, with its [`Kernel::hash`].
    newest: Cell<(Stamp, u64)>,
    outbox: Outbox<Table>,
}

#[derive(Default)]
pub struct Kernels {
    /// For each group of handles, how many kernels have been made. Each outdates what caches know of that group.
    made: [AtomicU64; 32],
    table: Batched<Table>,
}

impl Kernels {
    /// Notes that the handle now stands for this kernel, which the thread of `new` has made.
    #[inline(always)]
    pub fn add(&self, new: &NewKernels, handle: Handle, kernel: Kernel) {
        let stamp = Stamp { handle: handle.addr(), made: slot(&self.made, handle).fetch_add(1, Relaxed) + 1 };
        new.newest.set((stamp, kernel.hash));
        self.table.change(&new.outbox, (stamp, kernel));
        new.outbox.prepare();
    }

    /// Does work that would otherwise fall to a thread of the program whose outbox is full.
    pub fn tidy(&self) {
        self.table.with(|_| ());
    }

    /// Has `record` name the kernel of a launch whose call ended at `tick`, unless the recording has that by then.
    pub fn name(&self, handle: Handle, tick: u64, record: impl FnOnce(&Kernel)) {
        self.table.with(|table| {
            // Another thread may have named it for a launch that ended after this one.
            if let Some((_, kernel)) = table.0.get_mut(&handle.addr())
                && kernel.recorded_at.is_none_or(|recorded_at| recorded_at >= tick)
            {
                record(kernel);
                kernel.recorded_at = Some(tick);
            }
        });
    }

    /// The [`Kernel::hash`] of the handle's kernel, if that is known.
    pub fn hash(&self, handle: Handle) -> Option<u64> {
        self.table.with(|table| Some(table.0.get(&handle.addr())?.1.hash))
    }

    /// A number that no other kernel has. It takes no lock, and one kernel may have several in turn.
    #[inline(always)]
    pub fn key(&self, new: &NewKernels, handle: Handle) -> u64 {
        let stamp = Stamp { handle: handle.addr(), made: slot(&self.made, handle).load(Relaxed) };
        match new.newest.get() {
            (newest, hash) if newest == stamp => hash,
            _ => mix(mix(0, stamp.handle as u64), stamp.made),
        }
    }
}

#[test]
fn a_handle_stands_for_its_latest_kernel_whichever_thread_made_that() {
    let (kernels, threads) = (Kernels::default(), [(); 3].map(|()| NewKernels::default()));
    let (handle, mut keys) = (std::ptr::dangling_mut(), HashMap::default());
    for program in 0..60 {
        // The order of the threads is the reverse of their outboxes' after the first three.
        let thread = if program < 3 { program } else { 2 - program % 3 };
        kernels.add(&threads[thread], handle, Kernel::new(b"name", program as u64, None));
        for thread in &threads {
            assert_eq!(*keys.entry(kernels.key(thread, handle)).or_insert(program), program);
        }
        if program % 7 == 6 {
            assert_eq!(kernels.hash(handle), Some(Kernel::new(b"name", program as u64, None).hash));
        }
    }
}
