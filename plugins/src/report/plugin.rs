//! The `report` plugin.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use clscope_core::{
    Batch, Context, Definition, Error, Host, Kind, Needs, Plugin, Result, Sink, key, register,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::analysis::timeline::Window;
use super::analysis::{Analysis, Settings};
use super::document::Document;
use super::render;
use super::sections::{self, Descriptor};
use crate::options::Nanos;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Format {
    Text,
    Json,
    Csv,
    Html,
}

impl Format {
    fn of_file(name: &str) -> Self {
        let ending = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
        match ending.to_str() {
            Some("json") => Self::Json,
            Some("csv") => Self::Csv,
            Some("html" | "htm") => Self::Html,
            _ => Self::Text,
        }
    }
}

/// The name of a section. The pipeline checks it against the schema.
#[derive(Deserialize, Serialize)]
struct SectionName(String);

impl JsonSchema for SectionName {
    fn schema_name() -> Cow<'static, str> {
        "Section".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": sections::names()})
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The file to write, or - for standard output. Without it, the report goes to the screen.
    output: Option<String>,
    /// The format. Without it, the ending of `output` decides, or else it is text. CSV holds one section.
    format: Option<Format>,
    /// The sections to show. Without it: all but work-sizes or, in CSV, kernels.
    sections: Vec<SectionName>,
    /// Whether to add the work-sizes section; in CSV it takes the place of kernels.
    by_work_size: bool,
    /// How many rows of each table, and how many devices, text shows; 0 is all, with trifles.
    rows: usize,
    /// Where the report starts, such as `1.5s`, counted from time 0 of the trace.
    from: Option<Nanos>,
    /// Where it ends.
    to: Option<Nanos>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            output: None,
            format: None,
            sections: Vec::new(),
            by_work_size: false,
            rows: 20,
            from: None,
            to: None,
        }
    }
}

impl Options {
    /// The chosen sections, in the report's order.
    fn sections(&self, format: Format) -> Vec<&'static Descriptor> {
        let is_chosen = |section: &&Descriptor| {
            let is_named = self.sections.iter().any(|name| name.0 == section.name);
            let is_usual = match format {
                Format::Csv => section.name == sections::KERNELS.name && !self.by_work_size,
                _ => true,
            };
            if section.name == sections::WORK_SIZES.name {
                is_named || self.by_work_size
            } else {
                is_named || is_usual && self.sections.is_empty()
            }
        };
        sections::ALL.iter().filter(is_chosen).collect()
    }

    fn window(&self) -> Result<Window> {
        let all = Window::default();
        let window = Window {
            from_ns: self.from.map_or(all.from_ns, |ns| ns.0),
            to_ns: self.to.map_or(all.to_ns, |ns| ns.0),
        };
        if window.to_ns <= window.from_ns {
            return Err(Error::option("to", "it must be later than `from`"));
        }
        Ok(window)
    }
}

pub struct Report {
    format: Format,
    sections: Vec<&'static Descriptor>,
    rows: usize,
    is_for_screen: bool,
    analysis: Analysis,
    /// What readers and earlier plugins have told the user.
    input_notes: Vec<String>,
    sink: Box<dyn Write>,
}

register!(Report);

impl Definition for Report {
    const NAME: &str = "report";
    const ABOUT: &str =
        "Tells where the time went, why devices idled, what bounded the run and what to change";
    type Options = Options;

    fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        let output = options.output.as_deref();
        let format = options.format.unwrap_or_else(|| Format::of_file(output.unwrap_or_default()));
        let sections = options.sections(format);
        if format == Format::Csv && sections.len() > 1 {
            return Err(Error::option("sections", "CSV holds one table; choose one section"));
        }
        let by_work_size = sections.iter().any(|section| section.name == sections::WORK_SIZES.name);
        let analysis = Analysis::new(Settings { window: options.window()?, by_work_size, keeps_path: false });
        let sink = host.open(output.map_or(Sink::Console, Sink::File))?;
        let is_for_screen = output.is_none_or(|name| name == "-");
        Ok(Self {
            format,
            sections,
            rows: options.rows,
            is_for_screen,
            analysis,
            input_notes: Vec::new(),
            sink,
        })
    }
}

impl Plugin for Report {
    fn needs(&self, downstream: Needs) -> Needs {
        self.sections.iter().fold(downstream, |needs, section| needs | section.needs)
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.analysis.add(batch, cx);
        let notes = batch.events.iter().filter(|event| event.kind == Kind::NOTE);
        self.input_notes
            .extend(notes.filter_map(|note| batch.fields.text(note, key::MESSAGE)).map(String::from));
        Ok(())
    }

    fn second_reader(&mut self) -> Option<Box<dyn Plugin + '_>> {
        self.analysis.second_reader()
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        let findings = std::mem::take(&mut self.analysis).finish(cx);
        let sections = self.sections.iter().map(|descriptor| descriptor.section(&findings)).collect();
        let mut document = Document { sections, notes: findings.notes() };
        match self.format {
            Format::Csv => document.notes.iter().for_each(|note| batch.note(note)),
            // The screen has shown the input's notes already.
            Format::Text if self.is_for_screen => {}
            _ => _ = document.notes.splice(..0, self.input_notes.drain(..)),
        }
        match self.write(&document) {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

impl Report {
    fn write(&mut self, document: &Document) -> io::Result<()> {
        let mut out = BufWriter::new(&mut self.sink);
        match self.format {
            Format::Text => out.write_all(render::text::render(document, self.rows).as_bytes())?,
            Format::Html => out.write_all(render::html::render(document, "clscope report").as_bytes())?,
            Format::Json => render::json::write(document, &mut out)?,
            Format::Csv => document
                .sections
                .iter()
                .try_for_each(|it| render::csv::write(&it.table, self.is_for_screen, &mut out))?,
        }
        out.flush()
    }
}
