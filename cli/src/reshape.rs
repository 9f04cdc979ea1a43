//! `clscope reshape`.

use std::process::ExitCode;

use clscope_core::{Error, Pipeline, Registry, Result};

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
        run(&self.pipeline.pipeline(self.output.as_deref(), &registry)?, &registry, &self.inputs)
    }
}

/// Runs the inputs through a pipeline, which must write something.
pub fn run(pipeline: &Pipeline, registry: &Registry, inputs: &[String]) -> Result<ExitCode> {
    let mut files = Files::default();
    let bus = pipeline.build(registry, &mut files)?;
    if !files.is_used() {
        return Err(Error::new("nothing would be written; name the output with `-o FILE`"));
    }
    crate::signals::before_dying(files.discarder());
    let notes = bus.run(&mut *crate::input::open(inputs)?)?;
    files.commit()?;
    notes.iter().for_each(crate::say);
    Ok(ExitCode::SUCCESS)
}
