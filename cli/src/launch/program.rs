//! The traced program, while it runs.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpgid, getpgrp, getpid, getsid, kill_process,
    kill_process_group, set_child_subreaper, waitid, waitpid,
};
use rustix::stdio::{dup2_stdin, dup2_stdout};

use crate::io::orphans;
use crate::io::signals::{Signals, is_ignored};
use crate::io::system::{now_ns, processes, state_and_parent};

#[derive(Default)]
struct Shared {
    pid: u64,
    /// How and when it ended.
    end: OnceLock<(ExitStatus, u64)>,
    childless: AtomicBool,
    interrupted: AtomicBool,
    /// The thread that pauses.
    follower: OnceLock<Thread>,
}

#[derive(Clone)]
pub struct Program(Arc<Shared>);

impl Program {
    /// Starts it and passes signals on to it. The receiver gets those with which the user asks to stop.
    pub fn start(mut command: Command) -> io::Result<(Self, Receiver<Signal>)> {
        let mut signals = Signals::take_over(&mut command)?;
        // Orphans become our children, so that we know of those which have yet to use OpenCL. They
        // cannot be told from children that we have already, such as the `tee` of a shell's `>(tee log)`.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let adopts = waitid(WaitId::All, peek).is_err() && set_child_subreaper(Some(getpid())).is_ok();
        let null = File::options().read(true).write(true).open("/dev/null")?;
        let child = command.spawn()?;
        let pid = Pid::from_child(&child);
        let shared = Arc::new(Shared { pid: child.id().into(), ..Shared::default() });
        // The other end of a pipe must see when the program closes it.
        let _ = (dup2_stdin(&null), dup2_stdout(&null));
        let state = shared.clone();
        thread::spawn(move || {
            while let Ok(Some((ended, status))) = retry_on_intr(|| {
                if adopts { orphans::reap().map(Some) } else { waitpid(Some(pid), WaitOptions::empty()) }
            }) {
                if ended == pid {
                    state.end.get_or_init(|| (ExitStatus::from_raw(status.as_raw()), now_ns()));
                    state.follower.get().map(Thread::unpark);
                }
            }
            state.childless.store(true, Release);
            state.follower.get().map(Thread::unpark)
        });
        let (state, (request, requests)) = (shared.clone(), channel());
        thread::spawn(move || {
            loop {
                let (number, to_us_alone) = signals.wait();
                let Some(signal) = Signal::from_named_raw(number) else { continue };
                if state.end.get().is_none() {
                    pass_on(signal, to_us_alone, pid);
                }
                if matches!(signal, Signal::INT | Signal::TERM) && !is_ignored(number) {
                    let _ = request.send(signal);
                }
            }
        });
        Ok((Self(shared), requests))
    }

    /// Kills it and the processes below it, of which a script's child may be the one that is stuck.
    pub fn kill(&self) {
        let parent_of = |pid| Some((pid, state_and_parent(format!("/proc/{pid}").as_ref())?.1));
        let parents: Vec<_> = processes().filter_map(parent_of).collect();
        let mut doomed = Vec::from_iter(self.end_ns().is_none().then_some(self.pid() as i32));
        while let Some(pid) = doomed.pop() {
            doomed.extend(parents.iter().filter(|(_, parent)| *parent == pid).map(|(child, _)| child));
            if let Some(pid) = Pid::from_raw(pid) {
                let _ = kill_process(pid, Signal::KILL);
            }
        }
    }

    pub fn pid(&self) -> u64 {
        self.0.pid
    }

    /// When it ended, if it has.
    pub fn end_ns(&self) -> Option<u64> {
        self.0.end.get().map(|(_, end_ns)| *end_ns)
    }

    /// Whether it, or any process that it started, is still running.
    pub fn has_descendants(&self) -> bool {
        !self.0.childless.load(Acquire)
    }

    /// Asks whoever follows the recording to stop.
    pub fn interrupt(&self) {
        self.0.interrupted.store(true, Relaxed);
    }

    /// Whether the user has asked us to stop, after the program's end and since this was last asked.
    pub fn take_interrupt(&self) -> bool {
        self.0.interrupted.swap(false, Relaxed)
    }

    /// Sleeps for this long, or until the program ends.
    pub fn pause(&self, duration: Duration) {
        self.0.follower.get_or_init(thread::current);
        thread::park_timeout(duration);
    }

    /// How and when it ended.
    pub fn wait(self) -> (ExitStatus, u64) {
        *self.0.end.wait()
    }
}

/// Gives the program a signal that it would have had without us, unless it has had it.
fn pass_on(signal: Signal, to_us_alone: bool, program: Pid) {
    if to_us_alone {
        let _ = kill_process(program, signal);
    } else if getpgrp() == getpid()
        && getpgid(Some(program)) == Ok(program)
        && getsid(Some(program)) == getsid(None)
    {
        // It has made a group of its own, as `timeout` does. In our place, it would have led ours already.
        // One that has made a session, as `setsid` does, means to be out of reach.
        let _ = kill_process_group(program, signal);
    }
}
