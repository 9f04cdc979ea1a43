//! What the experiments bring back from their child processes: facts, not yet judged.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// An OpenCL version: major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads `OpenCL 1.2 …`. Anything else counts as the oldest version.
    pub fn parse(text: &str) -> Self {
        let numbers = || {
            let (major, minor) = text.split_whitespace().nth(1)?.split_once('.')?;
            Some(Self(major.parse().ok()?, minor.parse().ok()?))
        };
        numbers().unwrap_or(Self(1, 0))
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenCL {}.{}", self.0, self.1)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlatformFacts {
    pub name: String,
    pub devices: Result<Vec<DeviceFacts>, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DeviceFacts {
    pub name: String,
    pub version: String,
    pub driver: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Kernel,
    Write,
    Map,
    Unmap,
    Marker,
    Barrier,
}

impl Operation {
    /// Whether it does nothing but wait for other commands.
    pub fn only_waits(self) -> bool {
        matches!(self, Self::Marker | Self::Barrier)
    }
}

/// The names of a command's timestamps, in their proper order.
pub const STAMPS: [&str; 4] = ["QUEUED", "SUBMIT", "START", "END"];

/// One finished command. Times in `_ns` members are ours, from the start of the experiment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub operation: Operation,
    /// The index of the command that it had to wait for.
    pub after: Option<usize>,
    pub called_ns: u64,
    pub returned_ns: u64,
    /// When the wait for it returned.
    pub finished_ns: u64,
    /// The driver's [`STAMPS`].
    pub stamps: Result<[u64; 4], String>,
}

/// A long row of kernels.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClockRun {
    pub stated_resolution_ns: u64,
    pub kernels: Vec<Command>,
}

/// One answer of `clGetDeviceAndHostTimer`, between two readings of our own clock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TimerReading {
    pub called_ns: u64,
    pub returned_ns: u64,
    pub device: u64,
    pub host: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TimerRun {
    /// There is no timer, for this reason.
    Absent(String),
    /// Two readings, and a kernel that ran between them.
    Read { stated_resolution_ns: u64, before: TimerReading, kernel: Command, after: TimerReading },
}
