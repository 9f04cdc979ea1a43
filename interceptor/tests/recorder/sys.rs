//! Stands in for the interceptor's `sys`: loom's atomics and locks, tiny slabs, and a disk in memory.

pub mod sync {
    pub use loom::sync::{Mutex, MutexGuard};

    pub use self::lock as lock_soon;

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    pub fn lock_or_give_up<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
        Some(lock(mutex))
    }
}

/// Ticks are nanoseconds, and stand still at 0 for the recorder. The tests give their records times.
pub mod clock {
    pub fn tick() -> u64 {
        0
    }

    pub fn now_ns(_: libc::clockid_t) -> u64 {
        0
    }

    pub fn boot_id() -> u64 {
        0
    }

    pub fn pair() -> (u64, u64) {
        (0, 0)
    }
}

pub mod storage {
    use std::cell::RefCell;
    use std::io;
    use std::path::Path;
    use std::sync::atomic::Ordering::Acquire;

    use clscope_core::recording::format::field::Body;
    use clscope_core::recording::format::live::{self, slab};
    use loom::sync::atomic::AtomicU64;

    /// How many words of records a slab holds.
    pub const CAPACITY: usize = 4;

    pub type Word = AtomicU64;

    #[derive(Default)]
    pub struct Disk {
        pub recording: Vec<u64>,
        pub slabs: Vec<&'static [Word]>,
        pub is_full: bool,
        /// The `errno` of a process that could not record.
        pub untraced: Option<u64>,
        process: u64,
    }

    // Loom runs all the threads of a model on the thread of its test.
    thread_local!(pub static DISK: RefCell<Disk> = RefCell::default());

    /// The recording, followed by what the slabs would add if the process were killed now.
    pub fn salvage() -> Vec<u64> {
        let (mut file, slabs, process) =
            DISK.with_borrow(|disk| (disk.recording.clone(), disk.slabs.clone(), disk.process));
        let mut words = vec![0; slabs.len() * slab::WORDS];
        for (copy, slab) in words.chunks_mut(slab::WORDS).zip(slabs) {
            copy.iter_mut().zip(slab).for_each(|(copy, word)| *copy = word.load(Acquire));
        }
        live::salvage(process, &words, true, 0, &mut file);
        file
    }

    fn room() -> io::Result<()> {
        if DISK.with_borrow(|disk| disk.is_full) {
            Err(io::Error::from_raw_os_error(libc::ENOSPC))
        } else {
            Ok(())
        }
    }

    pub struct Storage;

    impl Storage {
        pub fn open(_: &Path, process: u64, _: Option<u64>, _: bool, _: &Body) -> io::Result<Self> {
            DISK.with_borrow_mut(|disk| disk.process = process);
            Ok(Self)
        }

        pub fn position(&self) -> io::Result<u64> {
            Ok(DISK.with_borrow(|disk| 8 * disk.recording.len() as u64))
        }

        pub fn capacity(&self) -> Option<u64> {
            None
        }

        pub fn is_confined(&self) -> bool {
            false
        }

        pub fn has_launcher(&self) -> bool {
            false
        }

        pub fn append(&self, chunks: &mut [u64]) -> io::Result<()> {
            room().map(|()| DISK.with_borrow_mut(|disk| disk.recording.extend(&*chunks)))
        }

        pub fn add_slab(&self) -> io::Result<Option<&'static [Word]>> {
            let slab = room().map(|()| private_slab())?;
            DISK.with_borrow_mut(|disk| disk.slabs.push(slab));
            Ok(Some(slab))
        }

        pub fn remove_slabs(&self) {
            DISK.with_borrow_mut(|disk| disk.slabs.clear());
        }

        pub fn abandon(&self) {
            self.remove_slabs();
        }

        pub fn close_inherited(&self) {}
    }

    pub fn mark_untraced(_: &Path, _: u64, errno: u64) {
        DISK.with_borrow_mut(|disk| disk.untraced = Some(errno));
    }

    pub fn private_slab() -> &'static [Word] {
        Box::leak((0..slab::DATA + CAPACITY).map(|_| Word::new(0)).collect())
    }

    pub fn replace_in_child(_: *const Word, _: usize) {}
}
