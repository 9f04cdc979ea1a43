//! The thread that collects timestamps and writes out partial slabs while the program does neither.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;
use crate::session::Session;
use crate::thread::Thread;

const PERIOD: Duration = Duration::from_millis(20);
/// How long an exit waits for the last round. The exiting thread may hold a lock that the round needs.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Background {
    running: Mutex<bool>,
    changed: Condvar,
    stopping: AtomicBool,
}

impl Background {
    /// Starts the thread, unless it runs or the process is exiting. Without it, waits still collect.
    pub fn start(&self) {
        let mut running = lock(&self.running);
        if !*running && !self.stopping.load(Relaxed) {
            *running =
                without_signals(|| std::thread::Builder::new().name("clscope".into()).spawn(run)).is_ok();
        }
    }
}

/// Runs `work` with all signals blocked, so that a thread which it starts never takes the program's.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: zeroes are a valid signal set, and the pointers are to locals.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

fn run() {
    let Some(thread) = Thread::get() else { return };
    let Session { background, log, queues, threads, .. } = thread.session;
    loop {
        let awake = |_: &mut bool| !background.stopping.load(Relaxed);
        drop(background.changed.wait_timeout_while(lock(&background.running), PERIOD, awake));
        let last = background.stopping.load(Relaxed);
        let busy = thread.own(|| {
            let (tick, busy) = queues.collect_in_background(thread, last);
            thread.session.gate.update(thread);
            log.sync(Some(tick), busy);
            busy
        });
        // Staying on alone would keep alive a process whose own threads have all ended.
        let mut running = lock(&background.running);
        if last || (busy != Some(true) && lock(threads).in_use() == 1 && log.is_quiet()) {
            *running = false;
            return background.changed.notify_all();
        }
    }
}

/// Has [`stop`] run at exit, before the handlers that the drivers have registered so far.
pub fn stop_at_exit() {
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(stop) };
}

/// Ends the thread after a last round, before a driver is torn down. Waits for no command.
pub extern "C" fn stop() {
    let Some(Session { background, .. }) = Session::running() else { return };
    if !background.stopping.swap(true, Relaxed) {
        let running = lock(&background.running);
        background.changed.notify_all();
        let waited = background.changed.wait_timeout_while(running, EXIT_PATIENCE, |running| *running);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }
}
