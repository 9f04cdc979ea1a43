//! Locks and per-process values.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
pub use std::sync::{Mutex, MutexGuard};
use std::sync::{OnceLock, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use super::clock;

/// How long [`lock_soon`] tries before it sleeps: about 100 µs.
const SPIN_TICKS: u64 = 250_000;
const PATIENCE: Duration = Duration::from_secs(1);

/// Locks a mutex. After a panic the capture has stopped, so what it guards need not be exact.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks a mutex whose holder needs some microseconds, which is less than it takes to sleep and be woken.
pub fn lock_soon<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let start = clock::tick();
    while clock::tick().wrapping_sub(start) < SPIN_TICKS {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        (0..16).for_each(|_| std::hint::spin_loop());
    }
    lock(mutex)
}

/// Locks a mutex, or gives up after a while. A signal handler may exit or jump while its own thread holds the lock.
pub fn lock_or_give_up<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    let start = Instant::now();
    loop {
        match mutex.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_micros(100));
            }
            result => return result.ok(),
        }
    }
}

/// A value that is made on first use, and made again in a forked child.
///
/// The child must not touch its parent's value, whose locks may be held by threads that the child lacks.
pub struct PerProcess<T>(AtomicPtr<OnceLock<T>>);

impl<T: Send + Sync + 'static> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// This process's value, if it has been made.
    pub fn get(&self) -> Option<&'static T> {
        self.slot()?.get()
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        loop {
            if let Some(slot) = self.slot() {
                return slot.get_or_init(make);
            }
            // The loser of a race leaks one empty slot.
            _ = self.0.compare_exchange(std::ptr::null_mut(), Box::into_raw(Box::default()), AcqRel, Acquire);
        }
    }

    /// Abandons the parent's value, in a forked child.
    pub fn forget(&self) {
        self.0.store(std::ptr::null_mut(), Release);
    }

    fn slot(&self) -> Option<&'static OnceLock<T>> {
        // SAFETY: slots are leaked, so the pointer is null or valid for ever.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}
