//! Runs launches in a child process, so that one that crashes or hangs ends only its own trial.
//!
//! Requests and answers are lines of JSON on a socket, which is the child's standard input.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use clscope_core::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::io::system::become_expendable;
use crate::opencl::replay::compare::Tolerance;
use crate::opencl::replay::kernel::{Resources, Timing};
use crate::opencl::replay::stage::{Check, Condition, Stage, Venue};

/// How long anything but a launch may take. Some kernels compile for minutes.
const PATIENCE: Duration = Duration::from_secs(600);

/// What stays the same in all trials.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subject {
    pub folder: PathBuf,
    pub device: Option<String>,
    pub source: Option<PathBuf>,
    pub tolerance: Tolerance,
}

/// What a trial is free to choose.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub options: String,
    /// Without one, the driver chooses.
    pub local: Option<Vec<usize>>,
}

#[derive(Serialize, Deserialize)]
enum Request {
    Venue,
    Build(String),
    Restore { all: bool },
    Launch(Setting, Condition),
    ShortestLaunch,
    Check,
}

/// The child's side. It returns when the parent has gone.
pub fn serve(subject: &str) -> Result {
    become_expendable()?;
    let subject: Subject = serde_json::from_str(subject)?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut stage = Stage::new(&subject.folder, subject.device.as_deref(), subject.source.as_deref());
    for line in BufReader::new(&socket).lines() {
        let request = serde_json::from_str(&line?)?;
        let answer = stage.as_mut().map_err(|error| error.clone()).and_then(|stage| {
            Ok(match request {
                Request::Venue => json!(stage.venue),
                Request::Build(options) => json!(stage.kernel(&options)?.resources),
                Request::Restore { all } => stage.restore(all).map(|()| Value::Null)?,
                Request::Launch(setting, condition) => {
                    json!(stage.launch(&setting.options, setting.local.as_deref(), condition)?)
                }
                Request::ShortestLaunch => json!(stage.shortest_launch()?),
                Request::Check => json!(stage.check(subject.tolerance)?),
            })
        });
        (&socket).write_all(format!("{}\n", json!(answer.map_err(|error| error.to_string()))).as_bytes())?;
    }
    Ok(())
}

struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
    /// What the driver prints.
    chatter: NamedTempFile,
}

impl Process {
    fn start(subject: &Subject) -> Result<Self> {
        let ((ours, theirs), chatter) = (UnixStream::pair()?, NamedTempFile::new()?);
        let child = Command::new(std::env::current_exe()?)
            .args(["replay", "--worker", &serde_json::to_string(subject)?, "."])
            // A build that comes from NVIDIA's cache has no log, and so no count of registers.
            .env("CUDA_CACHE_DISABLE", "1")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(chatter.reopen()?)
            .spawn()?;
        Ok(Self { child, socket: BufReader::new(ours), chatter })
    }

    /// The outer error means that the process is of no more use.
    fn ask(&mut self, request: &Request, timeout: Duration) -> Result<Result<Value, String>> {
        let (mut socket, mut line) = (self.socket.get_ref(), String::new());
        socket.set_read_timeout(Some(timeout))?;
        let sent = socket.write_all(format!("{}\n", json!(request)).as_bytes());
        match sent.and_then(|()| self.socket.read_line(&mut line)) {
            Ok(1..) => Ok(serde_json::from_str(&line)?),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                Err(Error::new(format!("it hangs: there was no end after {:.1} s", timeout.as_secs_f64())))
            }
            _ => {
                let (status, chatter) = (self.child.wait()?, std::fs::read(self.chatter.path())?);
                let chatter = String::from_utf8_lossy(&chatter);
                let last_words =
                    chatter.trim().lines().last().map(|line| format!(" after printing {line:?}"));
                Err(Error::new(format!("it crashed with {status}{}", last_words.unwrap_or_default())))
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        // A process that is stuck inside a kernel driver never ends, not even when killed.
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// The parent's side. It starts a new child after one has failed.
pub struct Worker {
    subject: Subject,
    process: Option<Process>,
    /// How long a launch may take.
    pub timeout: Duration,
    /// The settings whose results this child has checked, so that it knows which memory they write.
    checked: Vec<Setting>,
    /// Whether only that memory can have changed.
    are_changes_known: bool,
}

impl Worker {
    /// The child begins to set the launch up at once.
    pub fn start(subject: Subject, timeout: Duration) -> Result<Self> {
        let process = Some(Process::start(&subject)?);
        Ok(Self { subject, process, timeout, checked: Vec::new(), are_changes_known: false })
    }

    pub fn venue(&mut self) -> Result<Venue> {
        self.ask(&Request::Venue, PATIENCE)
    }

    pub fn build(&mut self, options: &str) -> Result<Resources> {
        self.ask(&Request::Build(options.into()), PATIENCE)
    }

    /// Restores memory, and launches.
    pub fn run(&mut self, setting: &Setting, condition: Condition) -> Result<Timing> {
        let is_checked = self.checked.contains(setting);
        if !is_checked {
            // The build is not to count against the launch's time.
            self.build(&setting.options)?;
        }
        self.ask::<()>(&Request::Restore { all: !self.are_changes_known }, PATIENCE)?;
        self.are_changes_known = is_checked;
        // After a kernel has failed, a GPU's context stays broken.
        self.ask(&Request::Launch(setting.clone(), condition), self.timeout).inspect_err(|_| self.dismiss())
    }

    /// Checks what the last run has left, which had this setting.
    pub fn check(&mut self, setting: &Setting) -> Result<Check> {
        let check = self.ask(&Request::Check, PATIENCE)?;
        if !self.checked.contains(setting) {
            self.checked.push(setting.clone());
        }
        self.are_changes_known = true;
        Ok(check)
    }

    pub fn shortest_launch(&mut self) -> Result<Timing> {
        self.ask(&Request::ShortestLaunch, PATIENCE)
    }

    fn dismiss(&mut self) {
        (self.process, self.checked, self.are_changes_known) = (None, Vec::new(), false);
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request, timeout: Duration) -> Result<T> {
        let mut process = self.process.take().map_or_else(|| Process::start(&self.subject), Ok)?;
        let answer = process.ask(request, timeout).inspect_err(|_| self.dismiss())?;
        self.process = Some(process);
        Ok(serde_json::from_value(answer.map_err(Error::new)?)?)
    }
}
