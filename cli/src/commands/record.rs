//! `clscope record`.

use std::ffi::OsString;
use std::process::ExitCode;

use clscope_core::{Entry, Result};

use crate::io::pipeline::PipelineFlags;
use crate::io::rank::Selection;
use crate::launch::alterations::AlterationFlags;
use crate::launch::flags::{RingFlag, SampleFlag, StackFlags, WindowFlags, with_writer};
use crate::launch::{Ending, Launch, is_summary};

/// Run a program and write a trace of its OpenCL work
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clscope record --collapse -o trace.json -- ./app --size 1024")]
pub struct Record {
    /// Where the trace goes; its ending picks the format [default: clscope.json]
    #[arg(short, long, value_name = "FILE")]
    output: Option<String>,
    /// Also save the raw recording, which `reshape` and `report` read
    #[arg(long, value_name = "FILE")]
    keep_recording: Option<String>,
    /// In a cluster job, trace only these ranks, such as 0,4-7,64-1023:64
    #[arg(long, value_name = "LIST")]
    ranks: Option<Selection>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
    #[command(flatten)]
    sample: SampleFlag,
    #[command(flatten)]
    ring: RingFlag,
    #[command(flatten)]
    stacks: StackFlags,
    #[command(flatten)]
    window: WindowFlags,
    #[command(flatten)]
    alterations: AlterationFlags,
    #[command(flatten)]
    pipeline: PipelineFlags,
}

impl Record {
    pub fn run(self) -> Result<ExitCode> {
        let registry = clscope_plugins::registry();
        let (mut pipeline, output) = with_writer(&self.pipeline, self.output, &registry)?;
        pipeline.entries.splice(0..0, self.window.entry());
        if !pipeline.entries.iter().any(is_summary) {
            pipeline.entries.push(Entry::named("summary"));
        }
        let mut reshape = self.pipeline.words();
        reshape.extend(output.into_iter().flat_map(|output| ["-o".into(), output.into()]));
        Launch {
            pipeline,
            program: self.program,
            sample: self.sample,
            is_conditional: false,
            keep_recording: self.keep_recording,
            ring_bytes: self.ring.ring_bytes,
            needs: self.stacks.needs(),
            ranks: self.ranks,
            reshape,
            quiet: false,
            has_rehearsers: false,
        }
        .run_with(&registry, self.alterations.intrusion()?.as_ref())
        .map(Ending::exit)
    }
}
