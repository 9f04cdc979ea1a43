//! A test kit for plugins: feed events, compare what comes out.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::rc::Rc;

use crate::{
    Batch, Bus, Category, Context, Definition, Descriptor, Error, Event, Folder, Host, Meaning, Name,
    Options, Pipeline, Registry, Result, Sink, Track, TrackId, TrackKind, Value,
};

/// A host that keeps what plugins write in memory. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct MemoryHost(Rc<RefCell<BTreeMap<String, Vec<u8>>>>);

impl MemoryHost {
    /// What was written to this file; the console is the file with the empty name.
    pub fn bytes(&self, file: &str) -> Vec<u8> {
        self.0.borrow().get(file).cloned().unwrap_or_default()
    }

    /// The same as text.
    pub fn text(&self, file: &str) -> String {
        String::from_utf8_lossy(&self.bytes(file)).into_owned()
    }
}

impl Host for MemoryHost {
    fn open(&mut self, sink: Sink<'_>) -> Result<Box<dyn Write>> {
        let file = match sink {
            Sink::File(file) | Sink::Live(file) => file,
            Sink::Console | Sink::LiveConsole => "",
        };
        Ok(Box::new(MemoryFile(self.clone(), file.into())))
    }

    fn open_folder(&mut self, path: &str) -> Result<Box<dyn Folder>> {
        Ok(Box::new(MemoryFile(self.clone(), path.into())))
    }
}

struct MemoryFile(MemoryHost, String);

impl Folder for MemoryFile {
    fn save(&mut self, name: &str, content: &[u8]) -> Result {
        self.0.0.borrow_mut().insert(format!("{}/{name}", self.1), content.into());
        Ok(())
    }
}

impl Write for MemoryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.0.borrow_mut().entry(self.1.clone()).or_default().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A small trace in memory, as the input or the output of a test.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// Its names and tracks.
    pub cx: Context,
    /// Its events.
    pub batch: Batch,
    /// What the plugins that made it wrote.
    pub files: MemoryHost,
}

impl Trace {
    /// The track with these members, which is added if there is none.
    pub fn track(&mut self, kind: TrackKind, parent: TrackId, name: &str, number: i64) -> TrackId {
        let track = Track::new(kind, parent, self.cx.intern(name), number);
        let known = self.cx.tracks().iter().position(|other| *other == track);
        known.map_or_else(|| self.cx.add_track(track), |index| TrackId(index as u32))
    }

    /// A thread of the trace's one process.
    pub fn thread(&mut self, id: i64) -> TrackId {
        let process = self.track(TrackKind::PROCESS, TrackId::ROOT, "app", 1);
        self.track(TrackKind::THREAD, process, "app", id)
    }

    /// A queue on the named device of the trace's one process.
    pub fn queue(&mut self, device: &str, number: i64) -> TrackId {
        let process = self.track(TrackKind::PROCESS, TrackId::ROOT, "app", 1);
        let device = self.track(TrackKind::DEVICE, process, device, 1);
        self.track(TrackKind::QUEUE, device, "", number)
    }

    /// Appends a slice, which the caller may change further. A call means what its name does in OpenCL.
    pub fn slice(
        &mut self,
        category: Category,
        name: &str,
        track: TrackId,
        start_ns: i64,
        end_ns: i64,
    ) -> &mut Event {
        let index = self.batch.events.len();
        let mut slice = Event::slice(category, self.cx.intern(name), track, start_ns, end_ns);
        if slice.is_call() {
            slice.meaning = Meaning::guess_from_opencl_name(name);
        }
        self.batch.events.push(slice);
        &mut self.batch.events[index]
    }

    /// Sets a field of the last event, if there is one.
    pub fn field(&mut self, key: Name, value: Value<'_>) {
        if let Some(event) = self.batch.events.last_mut() {
            self.batch.fields.set(event, key, value);
        }
    }

    /// The name, start and end of each slice.
    pub fn slices(&self) -> Vec<(&str, i64, i64)> {
        let slices = self.batch.events.iter().filter(|event| event.is_slice());
        slices.map(|event| (self.cx.name(event.name), event.start_ns, event.end_ns)).collect()
    }

    /// What comes out of one plugin, given its options as TOML.
    pub fn through<P: Definition>(&self, options: &str) -> Result<Self> {
        let options: Options = toml::from_str(options)?;
        let mut files = MemoryHost::default();
        let plugin =
            Descriptor::of::<P>().build(&options, &mut files).map_err(|faults| Error::join(&faults))?;
        self.run(Bus::new(vec![(P::NAME.into(), plugin)], Vec::new()), files)
    }

    /// What comes out of a pipeline of registered plugins, given as TOML.
    pub fn through_pipeline(&self, pipeline: &str) -> Result<Self> {
        let mut files = MemoryHost::default();
        let bus = Pipeline::parse("pipeline.toml", pipeline)?.build(&Registry::linked(), &mut files)?;
        self.run(bus, files)
    }

    /// Feeds the bus a few events at a time, so that tests cross the ends of batches.
    pub(crate) fn run(&self, mut bus: Bus, files: MemoryHost) -> Result<Self> {
        *bus.context() = self.cx.clone();
        let mut out = Batch::default();
        let mut keep = |batch: &Batch| batch.events.iter().for_each(|event| out.copy_from(batch, event));
        for events in self.batch.events.chunks(3) {
            let mut batch = Batch::default();
            events.iter().for_each(|event| batch.copy_from(&self.batch, event));
            bus.push(&mut batch)?;
            keep(&batch);
        }
        bus.finish(|batch, _| keep(batch))?;
        Ok(Self { cx: bus.context().clone(), batch: out, files })
    }
}
