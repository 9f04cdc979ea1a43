//! One run of a pipeline: what `clscope reshape` does, or a preview of it.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use clscope_core::{
    Batch, Context, Descriptor, Entry, Error, Folder, Host, Pipeline, Plugin, Registry, Result, Sink,
};
use clscope_plugins::read;
use clscope_plugins::report::{self, Comparison, Timings};
use serde::Deserialize;

use crate::guest;
use crate::host::{self, Callbacks, Input, Outputs};
use crate::thrown::Thrown;
use crate::timeline::Timeline;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pipeline: String,
    pipeline_name: String,
    inputs: Vec<InputFile>,
    /// The command line's `-o`.
    output: Option<String>,
    /// Makes timelines in place of traces.
    preview: Option<Preview>,
}

#[derive(Deserialize)]
struct InputFile {
    name: String,
    size: u64,
}

#[derive(Deserialize)]
struct Preview {
    /// Whether the input's own timeline is wanted too.
    before: bool,
}

pub fn run(request: &Request, callbacks: &Rc<Callbacks>) -> Result<Vec<String>> {
    let mut registry = clscope_plugins::registry();
    let mut pipeline = Pipeline::parse(&request.pipeline_name, &request.pipeline)?;
    pipeline.find_writers(&mut Script::checking(callbacks));
    if let Some(output) = &request.output {
        pipeline.write_to(output, &registry)?;
    }
    if let Some(preview) = &request.preview {
        pipeline.build(&registry, &mut Script::checking(callbacks))?;
        tap(&mut pipeline, preview, &mut registry, callbacks);
    }
    let bus = pipeline.build(&registry, &mut Script::writing(callbacks))?;
    bus.run_rereading(&mut || {
        let (inputs, bytes) = open(&request.inputs, callbacks)?;
        callbacks.expect(bytes as f64);
        read::merge(inputs)
    })
}

/// Refuses a faulty pipeline. Otherwise gives the positions of the entries after its last trace writer
/// whose work nothing writes or prints. Without any trace writer there are none, since `-o` adds one.
pub fn check(request: &Request, callbacks: &Rc<Callbacks>) -> Result<Vec<usize>> {
    let registry = clscope_plugins::registry();
    let mut pipeline = Pipeline::parse(&request.pipeline_name, &request.pipeline)?;
    pipeline.find_writers(&mut Script::checking(callbacks));
    pipeline.build(&registry, &mut Script::checking(callbacks))?;
    if pipeline.first_writer(&registry).is_none() {
        return Ok(Vec::new());
    }
    let writes = |entry: &Entry| {
        let mut script = Script::checking(callbacks);
        let built = Pipeline { entries: vec![entry.clone()] }.build(&registry, &mut script);
        built.is_ok() && script.used
    };
    let after_last = pipeline.entries.iter().rposition(writes).map_or(0, |last| last + 1);
    Ok((after_last..pipeline.entries.len()).collect())
}

/// Does what `clscope diff` does, and gives HTML. The first `before` inputs are the earlier run.
pub fn compare(request: &Request, before: usize, callbacks: &Rc<Callbacks>) -> Result<String> {
    let (mut inputs, bytes) = open(&request.inputs, callbacks)?;
    callbacks.expect(bytes as f64);
    let later = inputs.split_off(before.min(inputs.len()));
    let timings = |inputs| Timings::read(&mut *read::merge(inputs)?);
    let comparison = Comparison::new(&[timings(inputs)?], &[timings(later)?], None);
    Ok(report::html(&comparison.document(), "clscope comparison"))
}

type NamedInput = (String, Box<dyn clscope_core::Input>);

/// The inputs, and how many bytes their readers will ask for.
fn open(files: &[InputFile], callbacks: &Rc<Callbacks>) -> Result<(Vec<NamedInput>, u64)> {
    let (mut inputs, mut bytes) = (Vec::new(), 0);
    for (index, file) in files.iter().enumerate() {
        let input = || Input::new(callbacks, index, file.size);
        let mut head = Vec::new();
        input()
            .take(read::HEAD_BYTES)
            .read_to_end(&mut head)
            .map_err(|error| Error::from(error).at(&file.name))?;
        bytes += file.size * read::passes(&head);
        inputs.push((file.name.clone(), Box::new(input()) as _));
    }
    Ok((inputs, bytes))
}

/// Takes out the trace writers, and puts a tap where the last one was: that is the trace to download.
fn tap(pipeline: &mut Pipeline, preview: &Preview, registry: &mut Registry, callbacks: &Rc<Callbacks>) {
    let mut last = None;
    while let Some(at) = pipeline.first_writer(registry) {
        pipeline.entries.remove(at);
        last = Some(at);
    }
    let mut tap = |side| {
        let tap = Tap::descriptor(side, callbacks.clone());
        let entry = Entry::named(&tap.name);
        registry.add(tap);
        entry
    };
    pipeline.entries.insert(last.unwrap_or(pipeline.entries.len()), tap("after"));
    if preview.before {
        pipeline.entries.insert(0, tap("before"));
    }
}

/// The calling script as a plugin host.
struct Script<'a> {
    callbacks: &'a Rc<Callbacks>,
    /// Whether plugins are only built to check their options.
    discard: bool,
    /// Whether any plugin has asked for a place to write.
    used: bool,
    files: BTreeSet<PathBuf>,
}

impl<'a> Script<'a> {
    fn writing(callbacks: &'a Rc<Callbacks>) -> Self {
        Self { callbacks, discard: false, used: false, files: BTreeSet::new() }
    }

    fn checking(callbacks: &'a Rc<Callbacks>) -> Self {
        Self { discard: true, ..Self::writing(callbacks) }
    }

    /// Refuses the names that the command line would refuse in any folder.
    fn claim(&mut self, name: &str) -> Result {
        let path = PathBuf::from_iter(Path::new(name).components().filter(|part| *part != Component::CurDir));
        if path.file_name().is_none() || name.ends_with('/') {
            return Err(Error::new(format!("cannot write `{name}`: give the name of a file")));
        }
        match (self.files.insert(path), name) {
            (true, _) | (_, "/dev/null") => Ok(()),
            (_, "-") => Err(Error::new("standard output is taken; name a file in place of `-`")),
            _ => Err(Error::new(format!("cannot write {name}: another plugin writes this file too"))),
        }
    }
}

impl Host for Script<'_> {
    fn open(&mut self, sink: Sink<'_>) -> Result<Box<dyn Write>> {
        self.used = true;
        if let Sink::File(name) | Sink::Live(name) = sink {
            self.claim(name)?;
        }
        if self.discard { Ok(Box::new(io::sink())) } else { host::open(self.callbacks, sink) }
    }

    fn open_folder(&mut self, path: &str) -> Result<Box<dyn Folder>> {
        self.used = true;
        Ok(Box::new(Outputs { callbacks: self.callbacks.clone(), path: path.into() }))
    }

    fn load(&mut self, path: &str) -> Result<Descriptor> {
        guest::load(self.callbacks.load(path).map_err(Thrown::error)?)
    }
}

/// A plugin that hands the script a timeline of what passed it.
struct Tap {
    side: &'static str,
    timeline: Timeline,
    callbacks: Rc<Callbacks>,
}

impl Tap {
    /// It counts as a trace writer, which a second reading leaves out.
    fn descriptor(side: &'static str, callbacks: Rc<Callbacks>) -> Descriptor {
        let mut tap =
            Descriptor::new(&format!("timeline-{side}"), "", serde_json::Value::Null, move |_, _| {
                Ok(Box::new(Self { side, timeline: Timeline::default(), callbacks: callbacks.clone() }))
            });
        tap.extensions.push(".timeline".into());
        tap
    }
}

impl Plugin for Tap {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.timeline.add(batch, cx);
        Ok(())
    }

    fn finish(&mut self, _: &mut Batch, cx: &mut Context) -> Result {
        let drawn = std::mem::take(&mut self.timeline).finish(cx);
        let (outline, marks) = (serde_json::to_string(&drawn.outline)?, bytemuck::cast_slice(&drawn.marks));
        self.callbacks
            .timeline(self.side, &outline, marks, drawn.own_details.as_bytes())
            .map_err(Thrown::error)
    }
}
