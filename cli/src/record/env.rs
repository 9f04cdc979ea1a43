//! `clscope env`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clscope_core::{Descriptor, Host, Result, Sink};

use super::{attach, quoted};
use crate::pipeline::PipelineFlags;

/// Print the variables under which programs record without the launcher, as a service does
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  (eval \"$(clscope env run.clrec)\"; ./app) && clscope reshape run.clrec -o trace.json"
)]
pub struct Env {
    /// The recording that the programs append to; it should be on a local disk
    recording: PathBuf,
    #[command(flatten)]
    pipeline: PipelineFlags,
}

impl Env {
    pub fn run(self) -> Result<ExitCode> {
        let registry = clscope_plugins::registry();
        let (pipeline, _) = super::with_writer(&self.pipeline, None, &registry)?;
        let needs = pipeline.build(&registry, &mut DryRun)?.needs();
        for (variable, value) in attach::environment(&self.recording, needs)? {
            writeln!(std::io::stdout(), "export {variable}={}", quoted(&value))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A host for plugins that are built only to be asked what they need.
struct DryRun;

impl Host for DryRun {
    fn open(&mut self, _: Sink<'_>) -> Result<Box<dyn Write>> {
        Ok(Box::new(std::io::sink()))
    }

    fn load(&mut self, path: &str) -> Result<Descriptor> {
        crate::load::load(Path::new(path))
    }
}
