//! The thread that collects timestamps and writes out partial slabs while the program does neither.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::capture::{Session, Thread};
use crate::sys::sync::{PerProcess, lock};
use crate::sys::thread::{JoinHandle, spawn};

const PERIOD: Duration = Duration::from_millis(20);
/// How long an exit waits for the last round. The exiting thread may hold a lock that the round needs.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Collector {
    running: Mutex<bool>,
    /// The last thread that was started. Leak checkers count its memory against the program unless it is joined.
    handle: Mutex<Option<JoinHandle>>,
    wake: Condvar,
    stopping: AtomicBool,
}

static COLLECTOR: PerProcess<Collector> = PerProcess::new();

/// Starts the thread, unless it runs or the process is exiting. Without it, waits still collect.
pub fn start() {
    let collector = COLLECTOR.get_or_init(Collector::default);
    let mut running = lock(&collector.running);
    if !*running && !collector.stopping.load(Relaxed) {
        let handle = spawn(c"clscope", run).ok();
        *running = handle.is_some();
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
        let awake = |_: &mut bool| !collector.stopping.load(Relaxed);
        drop(collector.wake.wait_timeout_while(lock(&collector.running), PERIOD, awake));
        let last = collector.stopping.load(Relaxed);
        let busy = thread.untraced(|| {
            let (tick, busy) = state.queues.collect_in_background(&thread.writer, last);
            if thread.counts.is_some() {
                state.sampler.count_round(state.devices.workers.waiting_ns());
            }
            thread.session.write_counts(&thread.writer);
            gate.update(&thread.writer, &state.queues);
            log.sync(Some(tick), busy);
            log.tidy();
            busy
        });
        // Staying on alone would keep alive a process whose own threads have all ended.
        let mut running = lock(&collector.running);
        if last || (busy != Some(true) && Thread::in_use() == 1 && log.is_quiet()) {
            *running = false;
            return;
        }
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
