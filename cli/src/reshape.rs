//! `clscope reshape`.

use std::process::ExitCode;

use clscope_core::{Error, Result};

use crate::files::Files;
use crate::pipeline::PipelineFlags;

/// Run existing traces or recordings through a pipeline
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clscope reshape old.json --collapse -o new.json
  clscope reshape rank*.json -o job.pftrace")]
pub struct Reshape {
    /// Traces or recordings, which merge into one timeline; - is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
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
        let pipeline = self.pipeline.pipeline(self.output.as_deref(), &registry)?;
        let bus = pipeline.build(&registry, &mut files)?;
        if self.output.is_none() && !self.pipeline.names_plugins() {
            return Err(Error::new("nothing would be written; name the output with `-o FILE`"));
        }
        let notes = bus.run(&mut *crate::input::open(&self.inputs)?)?;
        files.commit()?;
        notes.iter().for_each(crate::say);
        Ok(ExitCode::SUCCESS)
    }
}
