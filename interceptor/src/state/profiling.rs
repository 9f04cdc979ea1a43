//! Switches off the profiling that we turned on, while a queue's commands are not timed.
//!
//! On NVIDIA's driver every event of a profiling queue is slow, also one that the program asks for and nobody times.
//!
//! A queue's properties must not change while another thread is enqueuing. So every enqueue comes here first. Only
//! a queue's first thread turns profiling off, and only until a second one comes. It is turned on only while no
//! enqueue is under way.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::recorder::Writer;

/// Profiling stays as it is.
const FIXED: u32 = 0;
const ON: u32 = 1;
/// A thread is in the driver to change it.
const CHANGING: u32 = 2;
/// Each enqueue that is under way adds 1 to this.
const OFF: u32 = 3;

const NO_OWNER: usize = 0;
const SHARED: usize = 1;

/// What an enqueue needs of its queue's profiling.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    On,
    Off,
    Either,
}

impl Wish {
    /// That of a command that is not timed. Profiling slows its enqueue only if the program asks for an event.
    #[inline(always)]
    pub fn untimed(has_event: bool) -> Self {
        if has_event { Self::Off } else { Self::Either }
    }
}

#[derive(Default)]
pub struct ProfilingSwitch {
    state: AtomicU32,
    /// The address of the one [`Writer`] that has enqueued, or one of the two constants.
    owner: AtomicUsize,
}

/// Keeps profiling off until an enqueue is over.
pub struct KeptOff(&'static ProfilingSwitch);

impl Drop for KeptOff {
    #[inline]
    fn drop(&mut self) {
        // The program may have turned profiling on for itself meanwhile.
        _ = self.0.state.fetch_update(Release, Relaxed, |state| (state > OFF).then(|| state - 1));
    }
}

impl ProfilingSwitch {
    /// Serves a queue whose profiling has just been set. Unless it `is_ours` to switch, it is left alone.
    pub fn reset(&self, is_ours: bool) {
        self.owner.store(NO_OWNER, Relaxed);
        self.state.store(if is_ours { ON } else { FIXED }, Relaxed);
    }

    /// Prepares the queue for a command that the thread of `writer` is about to enqueue. If profiling is off, the
    /// result must live until that call has returned. It stays off against the wish while another thread enqueues.
    /// `set` has the driver switch it, and says whether that worked.
    #[inline(always)]
    pub fn prepare(
        &'static self,
        writer: &Writer,
        wish: Wish,
        set: impl Fn(bool) -> bool,
    ) -> Option<KeptOff> {
        let me = std::ptr::from_ref(writer).addr();
        match self.state.load(Acquire) {
            FIXED => return None,
            _ if self.owner.load(Relaxed) != me => {}
            ON if wish != Wish::Off => return None,
            OFF if wish != Wish::On && self.step(OFF, OFF + 1) => return Some(KeptOff(self)),
            _ => {}
        }
        self.change(me, wish, set)
    }

    #[cold]
    fn change(&'static self, me: usize, wish: Wish, set: impl Fn(bool) -> bool) -> Option<KeptOff> {
        let is_shared =
            self.owner.compare_exchange(NO_OWNER, me, Relaxed, Relaxed).is_err_and(|owner| owner != me);
        if is_shared {
            self.owner.store(SHARED, Relaxed);
        }
        loop {
            match self.state.load(Acquire) {
                FIXED => return None,
                // The driver only flips a bit, and calls nothing of the program's.
                CHANGING => std::thread::yield_now(),
                ON if is_shared => _ = self.step(ON, FIXED),
                ON if wish != Wish::Off => return None,
                ON => {
                    if self.step(ON, CHANGING) {
                        self.state.store(if set(false) { OFF } else { FIXED }, Release);
                    }
                }
                OFF if is_shared || wish == Wish::On => {
                    if self.step(OFF, CHANGING) {
                        self.state.store(if set(true) { ON } else { FIXED }, Release);
                    }
                }
                off => {
                    if self.step(off, off + 1) {
                        return Some(KeptOff(self));
                    }
                }
            }
        }
    }

    #[inline]
    fn step(&self, from: u32, to: u32) -> bool {
        self.state.compare_exchange(from, to, AcqRel, Relaxed).is_ok()
    }
}
