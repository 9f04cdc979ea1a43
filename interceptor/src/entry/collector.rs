//! The thread that collects timestamps and writes out partial slabs while the program does neither.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::capture::{Session, Thread};
use crate::sys::sync::{PerProcess, lock};
use crate::sys::thread::{JoinHandle, spawn};

const PERIOD: Duration = Duration::from_millis(20);
/// How long an exit waits for the last round. The exiting thread may hold a lock that the round needs.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);
/// The same for `_exit` and `exec`, which the handler of a crash may call.
const ABRUPT_PATIENCE: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Collector {
    /// The process whose thread is running, or 0. The child of a `vfork` shares this struct, but is another process.
    process: AtomicU32,
    running: Mutex<bool>,
    /// The last thread that was started. Leak checkers count its memory against the program unless it is joined.
    handle: Mutex<Option<JoinHandle>>,
    wake: Condvar,
    stopping: AtomicBool,
    /// How many thorough rounds have been asked for, and how many of those requests are met.
    asked: AtomicU32,
    answered: AtomicU32,
}

static COLLECTOR: PerProcess<Collector> = PerProcess::new();

/// Starts the thread, unless it runs or the process is exiting. Without it, waits still collect.
pub fn start() {
    let collector = COLLECTOR.get_or_init(Collector::default);
    let mut running = lock(&collector.running);
    if !*running && !collector.stopping.load(Relaxed) {
        let handle = spawn(c"clscope", run).ok();
        *running = handle.is_some();
        collector.process.store(if *running { std::process::id() } else { 0 }, Relaxed);
        *lock(&collector.handle) = handle;
    }
}

/// Lets a forked child start a thread of its own.
pub fn forget() {
    COLLECTOR.forget();
}

fn run() {
    let Some((collector, thread)) = COLLECTOR.get().zip(Thread::get()) else { return };
    let Session { log, state, gate, .. } = thread.session;
    loop {
        let answered = collector.answered.load(Relaxed);
        let may_sleep =
            |_: &mut bool| !collector.stopping.load(Relaxed) && collector.asked.load(Relaxed) == answered;
        drop(collector.wake.wait_timeout_while(lock(&collector.running), PERIOD, may_sleep));
        let (last, asked) = (collector.stopping.load(Relaxed), collector.asked.load(Acquire));
        let busy = thread.untraced(|| {
            let (tick, busy) = state.queues.collect_in_background(&thread.writer, last || asked != answered);
            if thread.counts.is_some() {
                state.sampler.count_round(state.devices.workers.waiting_ns());
            }
            thread.session.write_counts(&thread.writer);
            gate.update(&thread.writer, &state.queues);
            log.sync(Some(tick), busy);
            log.tell_departure();
            log.tidy();
            busy
        });
        collector.answered.store(asked, Release);
        // Staying on alone would keep alive a process whose own threads have all ended.
        let mut running = lock(&collector.running);
        if last || (busy != Some(true) && Thread::in_use() == 1 && log.is_quiet()) {
            *running = false;
            collector.process.store(0, Relaxed);
            return;
        }
    }
}

/// Waits for a round that begins now, before the process ends or is replaced without its exit handlers.
///
/// A signal handler may call it, so it takes no lock. If the thread misses the wake-up, its next round will do.
pub fn catch_up() {
    let runs_here = |collector: &Collector| collector.process.load(Relaxed) == std::process::id();
    let Some(collector) = COLLECTOR.get().filter(|collector| runs_here(collector)) else { return };
    let (request, start) = (collector.asked.fetch_add(1, Release) + 1, Instant::now());
    collector.wake.notify_all();
    while runs_here(collector)
        && collector.answered.load(Acquire) < request
        && start.elapsed() < ABRUPT_PATIENCE
    {
        std::thread::yield_now();
    }
}

/// Ends the thread after a last round, before a driver is torn down. Waits for no command.
pub fn stop() {
    let Some(collector) = COLLECTOR.get() else { return };
    if !collector.stopping.swap(true, Relaxed) {
        // The lock keeps the thread from missing the wake-up, and a new one from starting unseen.
        drop(lock(&collector.running));
        collector.wake.notify_all();
        let handle = lock(&collector.handle).take();
        if let Some(handle) = handle {
            handle.join(EXIT_PATIENCE);
        }
    }
}
