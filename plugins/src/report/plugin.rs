//! The `report` plugin.

use std::io::Write;

use clscope_core::{Batch, Context, Definition, Error, Host, Needs, Plugin, Result, Sink, register};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::table::Section;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The file to write, or - for standard output. Without it, the report goes to the screen.
    output: Option<String>,
    /// The format. CSV holds one section.
    format: Format,
    /// The sections to show. Without it: all but work-sizes or, in CSV, kernels.
    sections: Vec<Section>,
    /// Whether to add the work-sizes section; in CSV it takes the place of kernels.
    by_work_size: bool,
    /// How many rows of each table, and how many devices, text shows; 0 is all.
    rows: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { output: None, format: Format::Text, sections: Vec::new(), by_work_size: false, rows: 20 }
    }
}

pub struct Report {
    options: Options,
    analysis: Analysis,
    sink: Box<dyn Write>,
}

register!(Report);

impl Definition for Report {
    const NAME: &str = "report";
    const ABOUT: &str =
        "Tells where the time went, why devices idled, what bounded the run and what to change";
    type Options = Options;

    fn new(mut options: Options, host: &mut dyn Host) -> Result<Self> {
        let Options { sections, format, by_work_size, .. } = &mut options;
        if sections.is_empty() && *format != Format::Csv {
            sections.extend(Section::ALL.iter().map(|entry| entry.0).filter(|&it| it != Section::WorkSizes));
        }
        sections.extend(by_work_size.then_some(Section::WorkSizes));
        if sections.is_empty() {
            sections.push(Section::Kernels);
        }
        if *format == Format::Csv && sections.iter().any(|section| *section != sections[0]) {
            return Err(Error::option("sections", "CSV holds one table; choose one section"));
        }
        let analysis = Analysis::new(sections.contains(&Section::WorkSizes));
        let sink = host.open(options.output.as_deref().map_or(Sink::Console, Sink::File))?;
        Ok(Self { options, analysis, sink })
    }
}

impl Plugin for Report {
    fn needs(&self, downstream: Needs) -> Needs {
        self.options.sections.iter().fold(downstream, |needs, section| {
            needs
                | match section {
                    Section::Kernels | Section::WorkSizes => Needs::KERNELS,
                    Section::Commands | Section::Devices | Section::Ranks => Needs::COMMANDS,
                    Section::Transfers => Needs::TRANSFERS,
                    Section::Calls => Needs::CALLS,
                    _ => Needs::TIMELINE,
                }
        })
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.analysis.add(batch, cx);
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        let document = std::mem::take(&mut self.analysis).finish(&self.options.sections, cx);
        let bytes = match self.options.format {
            Format::Text => document.text(self.options.rows).into_bytes(),
            Format::Json => document.json().into_bytes(),
            Format::Csv => {
                document.notes.iter().for_each(|note| batch.note(note));
                document.csv()?
            }
        };
        match self.sink.write_all(&bytes).and_then(|()| self.sink.flush()) {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}
