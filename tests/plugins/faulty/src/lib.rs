//! A plugin that lists the kernels it sees, and goes wrong on request.

use std::hint::black_box;
use std::io::Write;

use clscope_core::{
    Batch, Category, Context, Definition, Error, Host, Needs, Plugin, Result, Sink, register,
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Fault {
    PanicAtStart,
    Panic,
    Error,
    Abort,
    Spin,
    Hoard,
    ReadFile,
    OpenSink,
}

#[derive(Deserialize, JsonSchema)]
struct Options {
    fault: Option<Fault>,
    /// The file that the faults `read-file` and `open-sink` reach for.
    #[serde(default)]
    file: String,
    output: Option<String>,
}

struct Faulty {
    options: Options,
    out: Box<dyn Write>,
}

register!(Faulty);

impl Definition for Faulty {
    const NAME: &str = "faulty";
    const ABOUT: &str = "Lists kernels, and goes wrong on request";
    type Options = Options;

    fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        let out = host.open(match options.fault {
            Some(Fault::PanicAtStart) => panic!("not today"),
            Some(Fault::OpenSink) => Sink::Live(&options.file),
            _ => options.output.as_deref().map_or(Sink::Console, Sink::File),
        })?;
        Ok(Self { options, out })
    }
}

impl Plugin for Faulty {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::KERNELS
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        for kernel in batch.events.iter().filter(|e| e.is_slice() && e.category == Category::KERNEL) {
            match self.options.fault {
                Some(Fault::Panic) => panic!("at a loss"),
                Some(Fault::Error) => return Err(Error::new("it went wrong")),
                Some(Fault::Abort) => std::process::abort(),
                Some(Fault::Spin) => {
                    let mut bytes = vec![0u8; 1 << 16];
                    loop {
                        black_box(&mut bytes).fill(1);
                    }
                }
                Some(Fault::Hoard) => drop(black_box(Vec::<u8>::with_capacity(1100 << 20))),
                Some(Fault::ReadFile) => self.out.write_all(&std::fs::read(&self.options.file)?)?,
                _ => writeln!(self.out, "{}", cx.name(kernel.name))?,
            }
        }
        Ok(())
    }
}
