//! Runs an experiment of `clscope check` in a child process, so that no driver can hang or crash this one.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use clscope_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::orphans;

/// The surroundings in which experiments run.
#[derive(Clone)]
pub struct Lab {
    pub timeout: Duration,
    /// What is added to the environment.
    pub variables: Vec<(OsString, OsString)>,
}

impl Lab {
    /// The same with one more variable.
    pub fn with(&self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let mut lab = self.clone();
        lab.variables.push((name.into(), value.into()));
        lab
    }

    /// The experiment's result. The error says how the driver failed, hung or crashed.
    pub fn run<T: DeserializeOwned>(&self, experiment: &impl Serialize) -> Result<T> {
        self.run_until(experiment, || false)
    }

    /// The same, but gives up as soon as `must_stop` says so.
    pub fn run_until<T: DeserializeOwned>(
        &self,
        experiment: &impl Serialize,
        must_stop: impl FnMut() -> bool,
    ) -> Result<T> {
        // Drivers print to both standard streams, so the answer comes in a file.
        let (answer, chatter) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
        let _paused = orphans::pause_reaping();
        let mut child = Command::new(std::env::current_exe()?)
            .args(["check", "--experiment", &serde_json::to_string(experiment)?, "--answer"])
            .arg(answer.path())
            .envs(self.variables.iter().map(|(name, value)| (name, value)))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(chatter.reopen()?)
            .spawn()?;
        let Some(status) = wait(&mut child, self.timeout, must_stop)? else {
            child.kill()?;
            // A process that is stuck inside a kernel driver never ends, not even when killed.
            wait(&mut child, Duration::from_secs(1), || false)?;
            return Err(Error::new(format!("no answer in {} s", self.timeout.as_secs())));
        };
        if let Ok(answer) = serde_json::from_slice::<Result<T, String>>(&fs::read(answer.path())?) {
            return answer.map_err(Error::new);
        }
        let chatter = fs::read(chatter.path())?;
        let chatter = String::from_utf8_lossy(&chatter);
        let last_words = chatter.trim().lines().last().map(|line| format!(" after printing {line:?}"));
        let end = if status.signal().is_some() { "crashed" } else { "ended early" };
        Err(Error::new(format!("{end} with {status}{}", last_words.unwrap_or_default())))
    }
}

fn wait(
    child: &mut Child,
    timeout: Duration,
    mut must_stop: impl FnMut() -> bool,
) -> Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        match child.try_wait()? {
            None if start.elapsed() < timeout && !must_stop() => sleep(Duration::from_millis(5)),
            status => return Ok(status),
        }
    }
}
