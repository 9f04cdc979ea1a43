//! Which memory lies behind each of the program's handles and pointers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use clscope_evidence::Memory;
use foldhash::HashMap;

use super::order::Point;
use super::ranges::{Ranges, common, overlap};
use crate::intrusive::memory::Image;
use crate::sys::sync::lock;

const MAX_RANGES: usize = 1 << 14;

/// A buffer with its sub-buffers, an image, an SVM or USM allocation, or all the host's own memory.
#[derive(Default)]
pub struct Allocation {
    pub memory: Memory,
    /// Whether the host and the device may use it at the same time.
    pub is_fine_grained: bool,
    /// Whether we made it from a block of poison, which the program must not see in its flags.
    pub hides_copy_flag: bool,
    /// Whether a command that is not followed may have written it.
    pub is_doubted: AtomicBool,
    pub contents: Mutex<Contents>,
    pub updates: Mutex<Updates>,
    /// For each chain, the last command whose use of it the history has had no room for.
    pub forgotten: Mutex<Vec<Point>>,
}

#[derive(Default)]
pub struct Contents {
    /// Outside this range, every byte has been written. Inside it, those that still hold poison have not.
    pub unwritten: Range<usize>,
    /// Goes up when that range is set anew, which outdates what launches that are still running will find.
    pub version: u64,
    /// The words in that range that a transfer has written, or written in part. They may look like poison by chance.
    pub transferred: Ranges,
    /// The bytes that may have been written without our knowing which of them. See [`Allocations::exposed`].
    pub exposed: Ranges,
    /// The bytes that nothing has written for certain, if [`Allocations::knows_all_writes`].
    pub untouched: Ranges,
    /// How many commands that may write it have been enqueued.
    pub writers: u64,
    /// Whether a kernel has taken it for a type that may have padding.
    pub may_have_padding: bool,
    /// Whether it lies in host memory and no command has written it. Programs map such a buffer, also for reading,
    /// only to get pinned memory for their transfers.
    pub is_staging: bool,
    /// The last download that gave the host nothing but poison, unless a launch or a write has come since.
    pub fetch: Option<Fetch>,
}

/// An inspection holds one for each allocation that it updates atomically, until it is settled.
pub type Ticket = Arc<()>;

/// The launches that update an allocation atomically.
#[derive(Default)]
pub struct Updates {
    /// The thread and the queue of the first.
    pub first: Option<(usize, u64)>,
    pub are_unchecked: bool,
    pub ticket: Ticket,
}

/// A download by this function, of these bytes to this address.
pub struct Fetch {
    pub name: String,
    pub row: (Range<usize>, usize),
}

impl Allocation {
    pub fn is_host(&self) -> bool {
        self.memory.serial == 0
    }

    /// The part of `range` that may hold poison.
    pub fn unwritten_in(&self, range: &Range<usize>) -> Range<usize> {
        common(&lock(&self.contents).unwritten, range)
    }

    /// Notes that within `range`, only `left` may still hold poison.
    pub fn keep_unwritten(&self, range: &Range<usize>, left: Range<usize>) {
        let Contents { unwritten, is_staging, fetch, .. } = &mut *lock(&self.contents);
        (*is_staging, *fetch) = (false, None);
        let parts = [0..range.start, left, range.end..usize::MAX].map(|part| common(unwritten, &part));
        *unwritten = hull(parts);
    }

    /// Notes that a transfer has written these bytes, where they lie between some that may still hold poison.
    pub fn add_transferred(&self, bytes: &Ranges) {
        let Contents { unwritten, transferred, .. } = &mut *lock(&self.contents);
        transferred.add(&bytes.within(unwritten));
    }

    /// Notes that it may be written without our seeing it.
    pub fn doubt(&self) {
        self.is_doubted.store(true, Relaxed);
    }

    /// Notes that any of these bytes may be written, and that only their values will tell which.
    pub fn expose(&self, bytes: &Ranges) {
        let exposed = &mut lock(&self.contents).exposed;
        exposed.add(bytes);
        if exposed.count() > MAX_RANGES {
            *exposed = exposed.hull().into();
        }
    }

    /// Notes that a copy may have brought poison into these bytes.
    pub fn add_unwritten(&self, bytes: &Ranges) {
        let Contents { unwritten, transferred, is_staging, version, .. } = &mut *lock(&self.contents);
        transferred.remove(&bytes.iter().map(|row| row.start.next_multiple_of(4)..row.end / 4 * 4).collect());
        (*unwritten, *is_staging, *version) = (hull([unwritten.clone(), bytes.hull()]), false, *version + 1);
    }

    /// Keeps the lists of bytes short, since each transfer goes through them. Says whether unwritten bytes were given up.
    pub fn limit_lists(&self) -> bool {
        let Contents { transferred, untouched, .. } = &mut *lock(&self.contents);
        let is_too_long = transferred.count().max(untouched.count()) > MAX_RANGES;
        if is_too_long {
            (*transferred, *untouched) = (transferred.hull().into(), Ranges::default());
        }
        is_too_long
    }
}

fn hull(parts: impl IntoIterator<Item = Range<usize>>) -> Range<usize> {
    let parts = parts.into_iter().filter(|part| !part.is_empty());
    parts.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end)).unwrap_or(0..0)
}

/// Some bytes of an allocation that a command is given.
#[derive(Clone)]
pub struct Stretch {
    pub serial: u64,
    pub bytes: Range<usize>,
    pub may_write: bool,
}

/// The memory that a command may use.
#[derive(Clone)]
pub enum Reach {
    Only(Vec<Stretch>),
    Anything,
}

impl Reach {
    pub const NOTHING: Self = Self::Only(Vec::new());

    pub fn conflicts_with(&self, other: &Self) -> bool {
        let conflict = |one: &Stretch, other: &Stretch| {
            one.serial == other.serial
                && (one.may_write || other.may_write)
                && overlap(&one.bytes, &other.bytes)
        };
        match (self, other) {
            (Self::Only(ours), Self::Only(theirs)) => {
                ours.iter().any(|one| theirs.iter().any(|other| conflict(one, other)))
            }
            (Self::Only(stretches), _) | (_, Self::Only(stretches)) => !stretches.is_empty(),
            _ => true,
        }
    }
}

/// What a handle or a pointer stands for.
#[derive(Clone)]
pub struct View {
    pub allocation: Arc<Allocation>,
    pub offset: usize,
    pub image: Option<Image>,
}

impl View {
    /// What it counts for. One that starts further in lies in another's memory.
    fn own_bytes(&self) -> u64 {
        if self.offset == 0 { self.allocation.memory.size } else { 0 }
    }
}

pub struct Allocations {
    made: u64,
    /// The allocations up to this serial number may have been written by a command that is not followed.
    doubted: u64,
    host: Arc<Allocation>,
    objects: HashMap<u64, View>,
    /// SVM and USM, by its first address.
    shared: BTreeMap<u64, Arc<Allocation>>,
    /// About how much memory those two sorts take.
    bytes: u64,
    /// The host memory of the objects that were made with `CL_MEM_USE_HOST_PTR`.
    pub lent: HashMap<u64, Range<usize>>,
}

impl Default for Allocations {
    fn default() -> Self {
        let memory = Memory { noun: "the host's memory".into(), ..Memory::default() };
        Self {
            made: 0,
            doubted: 0,
            host: Arc::new(Allocation { memory, ..Allocation::default() }),
            objects: HashMap::default(),
            bytes: 0,
            shared: BTreeMap::new(),
            lent: HashMap::default(),
        }
    }
}

impl Allocations {
    pub fn describe(&mut self, noun: &str, size: usize, stack: Option<u64>) -> Memory {
        self.made += 1;
        Memory { serial: self.made, noun: noun.into(), size: size as u64, stack }
    }

    /// Notes that any allocation so far may be written without our seeing it.
    pub fn doubt_all(&mut self) {
        self.doubted = self.made;
    }

    pub fn knows_all_writes(&self, allocation: &Allocation) -> bool {
        allocation.memory.serial > self.doubted
            && !allocation.is_doubted.load(Relaxed)
            && !allocation.is_fine_grained
    }

    /// The bytes of `range` that an unseen write may have reached. A word there may look like poison although a
    /// part of it is written.
    pub fn exposed(&self, allocation: &Allocation, range: &Range<usize>) -> Ranges {
        if self.knows_all_writes(allocation) {
            lock(&allocation.contents).exposed.within(range)
        } else {
            range.clone().into()
        }
    }

    pub fn object(&self, handle: u64) -> Option<&View> {
        self.objects.get(&handle)
    }

    pub fn add_object(&mut self, handle: u64, view: View) {
        self.remove_object(handle);
        self.bytes += view.own_bytes();
        self.objects.insert(handle, view);
    }

    pub fn remove_object(&mut self, handle: u64) {
        self.bytes -= self.objects.remove(&handle).map_or(0, |view| view.own_bytes());
        self.lent.remove(&handle);
    }

    /// About how much memory the program has.
    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }

    pub fn add_shared(&mut self, address: u64, allocation: Allocation) {
        self.remove_shared(address);
        self.bytes += allocation.memory.size;
        self.shared.insert(address, Arc::new(allocation));
    }

    pub fn remove_shared(&mut self, address: u64) -> Option<Arc<Allocation>> {
        self.shared.remove(&address).inspect(|allocation| self.bytes -= allocation.memory.size)
    }

    /// The SVM or USM allocation that an address is in, or else the host's memory.
    pub fn at(&self, address: u64) -> View {
        let before = self.shared.range(..=address).next_back();
        let shared = before.filter(|(start, allocation)| address - **start < allocation.memory.size);
        let (start, allocation) = shared.unwrap_or((&0, &self.host));
        View { allocation: allocation.clone(), offset: (address - start) as usize, image: None }
    }

    pub fn is_lent(&self, addresses: &Range<usize>) -> bool {
        self.lent.values().any(|lent| overlap(lent, addresses))
    }
}
