//! Measures what a device's driver charges for timing a command, and remembers that for later runs.
//!
//! The experiment runs in a child process when the program has ended, so the program cannot notice it.

use std::fs;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use clscope_core::recording::format::PATH_VARIABLE;
use clscope_core::recording::{DeviceModel, EnqueueTimes};
use serde::{Deserialize, Serialize};

use super::program::Program;
use super::unpack::unpack;
use crate::io::lab::Lab;
use crate::io::system::{clock_ns, host_name};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The same after a program that was killed. That may have left its device stuck, and someone is waiting for the end.
const TIMEOUT_AFTER_KILL: Duration = Duration::from_secs(2);
/// How long a measurement holds. That bounds the harm of one that a busy machine has spoilt.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// A smaller difference between timed and plain calls may be noise.
const LEAST_COST_NS: u64 = 1500;

#[derive(Serialize, Deserialize)]
struct Measurement {
    model: DeviceModel,
    /// None if the experiment failed, which may have taken as long as its timeout.
    times: Option<EnqueueTimes>,
    unix_ns: u64,
}

/// What an earlier run on this host has measured on a device of this model.
pub fn recall(model: &DeviceModel) -> Option<EnqueueTimes> {
    earlier(model)?.times
}

/// Whether an earlier run on this host has tried that in vain.
pub fn has_failed(model: &DeviceModel) -> bool {
    earlier(model).is_some_and(|measurement| measurement.times.is_none())
}

fn earlier(model: &DeviceModel) -> Option<&'static Measurement> {
    static EARLIER: LazyLock<Vec<Measurement>> = LazyLock::new(remembered);
    EARLIER.iter().find(|measurement| measurement.model == *model)
}

fn remembered() -> Vec<Measurement> {
    let stored = path().and_then(|path| serde_json::from_slice(&fs::read(path).ok()?).ok());
    let mut measurements: Vec<Measurement> = stored.unwrap_or_default();
    measurements.retain(|it| Duration::from_nanos(unix_ns().abs_diff(it.unix_ns)) < LIFETIME);
    measurements
}

/// Runs the experiment on a device of this model, once `program` has ended and until the user interrupts.
/// The times are zero if timing costs nothing there.
pub fn measure(model: &DeviceModel, program: &Program) -> Option<EnqueueTimes> {
    let was_killed = program.clone().wait().0.signal().is_some();
    let mut is_interrupted = false;
    let times = experiment(model, if was_killed { TIMEOUT_AFTER_KILL } else { TIMEOUT }, || {
        is_interrupted = program.take_interrupt();
        is_interrupted
    });
    // Only an experiment that had its full time shows that the next would fail too.
    if times.is_some() || !(was_killed || is_interrupted) {
        // Without a cache, the next run measures again.
        let _ = remember(Measurement { model: model.clone(), times, unix_ns: unix_ns() });
    }
    times
}

fn experiment(
    model: &DeviceModel,
    timeout: Duration,
    must_stop: impl FnMut() -> bool,
) -> Option<EnqueueTimes> {
    // An outer clscope must not trace the child.
    let lab = Lab { timeout, variables: Vec::new() }.with(PATH_VARIABLE, "");
    let times: EnqueueTimes = lab.run_until(&serde_json::json!({ "TimingCost": model }), must_stop).ok()?;
    let is_costly = times.timed_ns.saturating_sub(times.plain_ns) >= LEAST_COST_NS;
    Some(if is_costly { times } else { EnqueueTimes::default() })
}

fn remember(measurement: Measurement) -> io::Result<()> {
    let path = path().ok_or(io::ErrorKind::NotFound)?;
    let mut measurements = remembered();
    measurements.retain(|other| other.model != measurement.model);
    measurements.push(measurement);
    let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    draft.write_all(&serde_json::to_vec(&measurements)?)?;
    draft.persist(path)?;
    Ok(())
}

/// Hosts may share a cache folder, and the cost depends on the host's processor.
fn path() -> Option<PathBuf> {
    Some(unpack().ok()?.with_file_name(format!("timing-costs-{}.json", host_name())))
}

fn unix_ns() -> u64 {
    clock_ns(rustix::time::ClockId::Realtime)
}
