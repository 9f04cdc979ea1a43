//! The traced program, while it runs.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::recording::now_ns;
use crate::signals::Signals;

/// A signal this soon after the program's end is taken to be the one that ended it.
const SAME_SIGNAL_NS: u64 = 500_000_000;

#[derive(Default)]
struct Shared {
    /// How and when it ended.
    end: OnceLock<(ExitStatus, u64)>,
    interrupted: AtomicBool,
    /// The thread that pauses.
    follower: OnceLock<Thread>,
}

#[derive(Clone)]
pub struct Program(Arc<Shared>);

impl Program {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let mut signals = Signals::take_over(&mut command)?;
        let mut child = command.spawn()?;
        let (pid, shared) = (Pid::from_child(&child), Arc::<Shared>::default());
        let state = shared.clone();
        thread::spawn(move || {
            state.end.get_or_init(|| (child.wait().unwrap_or_default(), now_ns()));
            state.follower.get().map(Thread::unpark)
        });
        let state = shared.clone();
        thread::spawn(move || {
            loop {
                let (number, to_us_alone) = signals.wait();
                match (state.end.get(), Signal::from_named_raw(number)) {
                    (None, Some(signal)) if to_us_alone => _ = kill_process(pid, signal),
                    (Some((_, end_ns)), Some(Signal::INT | Signal::TERM))
                        if now_ns() > end_ns + SAME_SIGNAL_NS =>
                    {
                        state.interrupted.store(true, Relaxed);
                    }
                    _ => {}
                }
            }
        });
        Ok(Self(shared))
    }

    /// When it ended, if it has.
    pub fn end_ns(&self) -> Option<u64> {
        self.0.end.get().map(|(_, end_ns)| *end_ns)
    }

    /// Whether the user has asked us to stop since the program ended.
    pub fn interrupted(&self) -> bool {
        self.0.interrupted.load(Relaxed)
    }

    /// Sleeps for this long, or until the program ends.
    pub fn pause(&self, duration: Duration) {
        self.0.follower.get_or_init(thread::current);
        thread::park_timeout(duration);
    }

    pub fn wait(self) -> ExitStatus {
        self.0.end.wait().0
    }
}
