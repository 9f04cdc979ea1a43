//! The child process in which an experiment runs.

use std::fs;
use std::path::Path;

use clscope_core::Result;

use super::experiments::Experiment;
use crate::io::system::become_expendable;

/// Runs the experiment, writes the answer and exits.
#[allow(unsafe_code)]
pub fn serve(experiment: &str, answer: &Path) -> Result<std::convert::Infallible> {
    become_expendable()?;
    let result = serde_json::from_str::<Experiment>(experiment)?.run().map_err(|error| error.to_string());
    fs::write(answer, serde_json::to_vec(&result)?)?;
    // SAFETY: nothing is left to flush. This skips the driver's teardown, which may hang.
    unsafe { libc::_exit(0) }
}
