//! `clscope reshape`.

use std::fs::File;
use std::process::ExitCode;

use clscope_core::{Error, Result};

use crate::files::Files;
use crate::pipeline::PipelineFlags;

/// Run existing traces or recordings through a pipeline
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clscope reshape old.json --collapse -o new.json")]
pub struct Reshape {
    /// A trace or a recording
    input: String,
    /// Where the trace goes; its ending picks the format, and - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    #[command(flatten)]
    pipeline: PipelineFlags,
}

impl Reshape {
    pub fn run(self) -> Result<ExitCode> {
        let registry = clscope_plugins::registry();
        let mut files = Files::default();
        let bus = self.pipeline.pipeline(self.output.as_deref(), &registry)?.build(&registry, &mut files)?;
        let input = File::open(&self.input).map_err(|error| Error::from(error).at(&self.input))?;
        let notes = bus.run(&mut *clscope_plugins::read::open(&self.input, Box::new(input))?)?;
        files.commit()?;
        notes.iter().for_each(crate::say);
        Ok(ExitCode::SUCCESS)
    }
}
