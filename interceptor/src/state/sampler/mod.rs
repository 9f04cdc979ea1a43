//! Decides, under `--sample`, which commands are timed, and counts the others.
//!
//! Commands that do the same work are a [`Class`]. A class that is new, rare or long is always timed. The commands
//! of all other classes take turns between a timed *burst* and an untimed *gap*. The whole process has one
//! schedule, since idle time is known only while every queue is timed.
//!
//! Within a gap, deciding takes no lock. What it changes it loads and stores, so that threads may lose each other's
//! steps. That only moves a burst. The counts must be exact, and are [`Batched`].

mod batched;
mod class;
mod classes;
mod kernels;
mod mappings;
mod results;
mod schedule;
mod stopwatch;
mod stretches;
mod user_events;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use self::batched::{Batched, Outbox};
pub use self::class::Class;
use self::class::{LONG_NS, STALL_NS};
pub use self::classes::Traits;
use self::classes::{ClassCache, Classes};
pub use self::kernels::Kernel;
use self::kernels::{Kernels, NewKernels};
use self::mappings::Mappings;
use self::schedule::Schedule;
pub use self::schedule::Turn;
use self::stopwatch::Stopwatch;
use self::stretches::Stretches;
pub use self::stretches::Untimed;
use self::user_events::UserEvents;
use crate::api::Handle;
use crate::recorder::Writer;
use crate::sys::clock;

/// A thread may take this long to wake up from a wait.
const WAKING_NS: u64 = 200_000;

/// One thread's part of the sampler.
#[derive(Default)]
pub struct ThreadSampler {
    pub mappings: Mappings,
    pub stopwatch: Stopwatch,
    classes: ClassCache,
    kernels: NewKernels,
    untimed: Outbox<Stretches>,
}

impl ThreadSampler {
    /// Whether its next untimed command may be the first of a stretch.
    #[inline(always)]
    pub fn may_begin_stretch(&self) -> bool {
        self.untimed.is_empty()
    }
}

pub struct Sampler {
    pub user_events: UserEvents,
    classes: Classes,
    schedule: Schedule,
    kernels: Kernels,
    stretches: Batched<Stretches>,
    /// Whether untimed commands have been recorded since the last wait.
    has_untimed: AtomicBool,
    /// How many commands and classes there had been when the last wait ended.
    commands_at_wait: AtomicU64,
    classes_at_wait: AtomicU64,
    /// The time of the latest waits that nothing explains. A wait that is shorter than it might be takes some away.
    unexplained_ns: AtomicU64,
    /// A tick and its time, from which the rate of ticks follows.
    origin: (u64, u64),
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            user_events: UserEvents::default(),
            classes: Classes::default(),
            schedule: Schedule::default(),
            kernels: Kernels::default(),
            stretches: Batched::default(),
            has_untimed: false.into(),
            commands_at_wait: 0.into(),
            classes_at_wait: 0.into(),
            unexplained_ns: 0.into(),
            origin: clock::pair(),
        }
    }
}

impl Sampler {
    /// Notes that the handle now stands for this kernel, which the thread has made.
    #[inline(always)]
    pub fn add_kernel(&self, thread: &ThreadSampler, handle: Handle, kernel: Kernel) {
        self.kernels.add(&thread.kernels, handle, kernel);
    }

    /// Has `record` name the kernel of a launch whose call ended at `tick`, unless the recording has that by then.
    pub fn name_kernel(&self, handle: Handle, tick: u64, record: impl FnOnce(&Kernel)) {
        self.kernels.name(handle, tick, record);
    }

    /// The class and the turn of a command that is about to be enqueued. One without a class is timed.
    #[inline(always)]
    pub fn choose(
        &self,
        thread: &ThreadSampler,
        kernel: Option<Handle>,
        traits: Traits<'_>,
    ) -> Option<(&'static Class, Turn)> {
        let key = traits.hash(kernel.map_or(0, |handle| self.kernels.key(&thread.kernels, handle)));
        let class = match thread.classes.get(key) {
            Some(class) => class,
            None => self.find_class(kernel, traits).inspect(|class| thread.classes.add(key, class))?,
        };
        Some((class, self.schedule.turn(class, &self.classes)))
    }

    #[cold]
    fn find_class(&self, kernel: Option<Handle>, traits: Traits<'_>) -> Option<&'static Class> {
        self.classes.find_or_add(traits, kernel.map_or(Some(0), |handle| self.kernels.hash(handle))?)
    }

    /// Takes the length of an enqueue call in a burst. If timing is costly, the first of each burst gets the
    /// ticks of an untimed and a timed call.
    pub fn see_timed_call(&self, ticks: u64) -> Option<[u64; 2]> {
        self.schedule.see_timed_call(ticks)
    }

    #[inline(always)]
    pub fn count(&self, thread: &ThreadSampler, command: Untimed) {
        self.stretches.change(&thread.untimed, command);
    }

    /// Records the commands that were counted. Those of the queue `drained` are known to be over.
    pub fn write_counts(&self, writer: &Writer, drained: Option<Handle>) {
        // They are written under the lock, so that a wait which finds no counts here begins after their record.
        self.stretches.with(|stretches| {
            if !stretches.is_empty() {
                self.has_untimed.store(true, Relaxed);
            }
            if let Some(quickest_call) = stretches.write(writer, drained.map(|queue| queue as u64)) {
                self.schedule.see_untimed_call(quickest_call);
            }
        });
    }

    /// Takes the length of a wait whose commands have been collected. If neither short commands nor the measured
    /// long ones explain it or the waits just before, untimed ones may have been long. The next are then measured.
    pub fn see_wait(&self, ticks: u64) {
        let (results, all_commands) = (&self.classes.results, self.schedule.commands());
        let commands = all_commands.saturating_sub(self.commands_at_wait.swap(all_commands, Relaxed));
        let explained_ns =
            results.take_long_ns().saturating_add(commands.saturating_mul(LONG_NS) + WAKING_NS);
        // A driver may compile a kernel at its first launch, which takes any time.
        let has_new_class = self.classes_at_wait.swap(self.classes.count(), Relaxed) != self.classes.count();
        if !self.has_untimed.swap(false, Relaxed) || has_new_class {
            return;
        }
        let earlier_ns = self.unexplained_ns.swap(0, Relaxed);
        // No tick lasts longer than a nanosecond.
        if earlier_ns.saturating_add(ticks) <= explained_ns || results.is_starved() {
            return;
        }
        let waited_ns = earlier_ns.saturating_add((ticks as f64 * self.ns_per_tick()) as u64);
        match waited_ns.saturating_sub(explained_ns) {
            STALL_NS.. => self.schedule.watch(class::probation_after(waited_ns).into()),
            unexplained_ns => self.unexplained_ns.store(unexplained_ns, Relaxed),
        }
    }

    pub fn ns_per_tick(&self) -> f64 {
        let ((tick, ns), (first_tick, first_ns)) = (clock::pair(), self.origin);
        ns.wrapping_sub(first_ns) as f64 / tick.wrapping_sub(first_tick) as f64
    }

    /// Notes that the program has learnt of a failed command. The next ones are timed, so that they are named.
    pub fn see_failure(&self) {
        self.schedule.watch(class::LONGEST_PROBATION.into());
    }

    /// Notes a round of the collector, by which classes become rare, and files the new kernels. A CPU driver's thread
    /// has waited this long for a processor so far.
    pub fn count_round(&self, worker_waiting_ns: Option<u64>) {
        self.classes.results.see_worker(worker_waiting_ns.unwrap_or(0));
        self.schedule.count_round();
        self.kernels.tidy();
    }
}
