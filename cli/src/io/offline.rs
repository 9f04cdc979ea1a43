//! Runs a pipeline over traces and recordings that exist already.

use std::process::ExitCode;

use clscope_core::{Error, Pipeline, Registry, Result};

use super::files::Files;
use super::input::Stored;
use super::terminal::say;
use super::{early_exit, input, signals};

/// Runs the inputs through a pipeline, which must write something.
pub fn run(pipeline: &Pipeline, registry: &Registry, inputs: &[String]) -> Result<ExitCode> {
    write(pipeline, registry, inputs, Files::default()).map(|_| ExitCode::SUCCESS)
}

/// The same with a host that the caller has set up. Returns the names of the files that were written.
pub fn write(
    pipeline: &Pipeline,
    registry: &Registry,
    inputs: &[String],
    mut files: Files,
) -> Result<Vec<String>> {
    let bus = pipeline.build(registry, &mut files)?;
    if !files.is_used() {
        return Err(Error::new("nothing would be written; name the output with `-o FILE`"));
    }
    early_exit::prepare(files.drafts(), "");
    signals::before_dying(early_exit::clean_up);
    let inputs = Stored::all(inputs)?;
    let notes = bus.run_rereading(&mut || input::read_all(&inputs))?;
    let written = files.commit()?;
    notes.iter().for_each(say);
    Ok(written.into_iter().map(|file| file.name).collect())
}
