//! The `leak-check` plugin.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use clscope_core::{
    Batch, Context, Definition, Event, Host, Kind, Needs, Place, Plugin, Result, Sink, TrackId, TrackKind,
    key, register,
};
use foldhash::HashMap;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::value::address;
use super::{hidden, not_recorded, seconds};
use crate::units::{count, counted, printable};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Options {
    /// The file to write. Without it, the list goes to the screen.
    output: Option<String>,
    /// How many objects of each type to list; 0 is all.
    rows: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { output: None, rows: 10 }
    }
}

/// The type of what a function makes, by the first of these words that is in its name.
const TYPES: [(&str, &str); 19] = [
    ("Enqueue", "event"),
    ("Event", "event"),
    ("CommandBuffer", "command buffer"),
    ("CommandQueue", "queue"),
    ("Context", "context"),
    ("CreateKernel", "kernel"),
    ("Program", "program"),
    ("Kernel", "kernel"),
    ("Sampler", "sampler"),
    ("Semaphore", "semaphore"),
    ("SubDevices", "sub-device"),
    ("SubBuffer", "sub-buffer"),
    ("Buffer", "buffer"),
    ("Pipe", "pipe"),
    ("SVM", "SVM allocation"),
    ("Alloc", "USM allocation"),
    ("MemObject", "memory object"),
    ("Image", "image"),
    ("GL", "image"),
];

struct Object {
    /// The call that made it, or that retained it when the program held no reference.
    origin: Event,
    /// Tells it from earlier objects that had its handle.
    serial: u64,
    references: u64,
    size: Option<u64>,
    /// The serial number of the object whose allocation it keeps alive.
    allocation: Option<u64>,
}

#[derive(Default)]
struct Process {
    objects: HashMap<u64, Object>,
    /// The size of each allocation on a device, and how many objects use it.
    allocations: HashMap<u64, (u64, u64)>,
    made: u64,
    bytes: u64,
    /// The most bytes in use, and when that was.
    peak: (u64, i64),
}

impl Process {
    fn make(&mut self, handle: u64, origin: Event, size: Option<u64>, parent: Option<u64>, on_device: bool) {
        // The driver can reuse a handle before the call that released it has returned. That release is
        // still to come, so its reference carries over.
        let carried = self.forget(handle).map_or(0, |earlier| earlier.references);
        self.made += 1;
        let allocation = match parent {
            Some(parent) => self.objects.get(&parent).and_then(|parent| parent.allocation),
            None => size.filter(|_| on_device).map(|size| {
                self.allocations.insert(self.made, (size, 0));
                self.bytes = self.bytes.saturating_add(size);
                if self.bytes > self.peak.0 {
                    self.peak = (self.bytes, origin.start_ns);
                }
                self.made
            }),
        };
        if let Some((_, users)) = allocation.and_then(|serial| self.allocations.get_mut(&serial)) {
            *users += 1;
        }
        self.objects
            .insert(handle, Object { origin, serial: self.made, references: carried + 1, size, allocation });
    }

    fn release(&mut self, handle: u64) {
        match self.objects.get_mut(&handle) {
            Some(object) if object.references > 1 => object.references -= 1,
            _ => _ = self.forget(handle),
        }
    }

    fn forget(&mut self, handle: u64) -> Option<Object> {
        let object = self.objects.remove(&handle)?;
        if let Some(serial) = object.allocation
            && let Some((size, users)) = self.allocations.get_mut(&serial)
        {
            *users -= 1;
            if *users == 0 {
                self.bytes = self.bytes.saturating_sub(*size);
                self.allocations.remove(&serial);
            }
        }
        Some(object)
    }

    fn write(&self, out: &mut dyn Write, rows: usize, cx: &Context) -> io::Result<()> {
        let mut types = BTreeMap::<&str, Vec<_>>::new();
        for (&handle, object) in &self.objects {
            let known = TYPES.iter().find(|(word, _)| cx.name(object.origin.name).contains(word));
            types.entry(known.map_or("object", |known| known.1)).or_default().push((handle, object));
        }
        for (kind, mut objects) in types {
            objects.sort_by_key(|(_, object)| (std::cmp::Reverse(object.size), object.serial));
            let total = objects.iter().filter_map(|(_, object)| object.size).reduce(u64::saturating_add);
            writeln!(out, "  {}{}", counted(objects.len() as u64, kind), sized(total))?;
            let (shown, rest) =
                objects.split_at(if rows == 0 { objects.len() } else { rows.min(objects.len()) });
            for (handle, Object { origin, references, size, .. }) in shown {
                writeln!(
                    out,
                    "    {}{}, {}: {} at {} s on thread {}",
                    address(*handle),
                    sized(*size),
                    counted(*references, "reference"),
                    printable(cx.name(origin.name)),
                    seconds(origin.start_ns),
                    cx.track(origin.source).number,
                )?;
            }
            let mut others = BTreeMap::<&str, u64>::new();
            rest.iter().for_each(|(_, object)| *others.entry(cx.name(object.origin.name)).or_default() += 1);
            for (function, number) in others {
                writeln!(out, "    and {} more: {}", count(number), printable(function))?;
            }
        }
        let when = if self.peak.0 == 0 { String::new() } else { format!(", at {} s", seconds(self.peak.1)) };
        writeln!(out, "  Peak device memory: {}{when}", counted(self.peak.0, "byte"))
    }
}

fn sized(size: Option<u64>) -> String {
    size.map(|size| format!(", {}", counted(size, "byte"))).unwrap_or_default()
}

struct LeakCheck {
    sink: Box<dyn Write>,
    rows: usize,
    processes: IndexMap<TrackId, Process>,
}

register!(LeakCheck);

impl Definition for LeakCheck {
    const NAME: &str = "leak-check";
    const ABOUT: &str = "Lists the objects that were never released, and the peak of device memory";
    type Options = Options;

    fn new(options: Options, host: &mut dyn Host) -> Result<Self> {
        let sink = host.open(options.output.as_deref().map_or(Sink::Console, Sink::File))?;
        Ok(Self { sink, rows: options.rows, processes: IndexMap::new() })
    }
}

impl Plugin for LeakCheck {
    fn needs(&self, downstream: Needs) -> Needs {
        downstream | Needs::LIFETIMES
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        for detail in batch.events.iter().filter(|event| event.kind == Kind::DETAIL) {
            let mut fields = batch.fields.iter_at(detail, Place::Hidden);
            let change = fields.find(|field| matches!(field.0, key::MADE | key::RETAINED | key::RELEASED));
            let Some((change, handle)) = change.and_then(|(key, value)| Some((key, value.as_u64()?))) else {
                continue;
            };
            let number = |key| hidden(&batch.fields, detail, key)?.as_u64();
            let process = cx.enclosing(detail.source, TrackKind::PROCESS).unwrap_or_default();
            let (process, function) = (self.processes.entry(process).or_default(), cx.name(detail.name));
            match (change, process.objects.get_mut(&handle)) {
                (key::RELEASED, _) => process.release(handle),
                (key::RETAINED, Some(object)) => object.references += 1,
                // Root devices have no reference count.
                (key::RETAINED, None) if function.contains("Device") => {}
                _ => {
                    let on_device = function != "clHostMemAllocINTEL";
                    process.make(handle, *detail, number(key::SIZE), number(key::PARENT), on_device);
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        if self.processes.is_empty() {
            batch.note(&not_recorded(Self::NAME, "objects"));
        }
        let mut out = BufWriter::new(&mut self.sink);
        for (&track, process) in &self.processes {
            let (name, id) = (printable(cx.name(cx.track(track).name)), cx.track(track).number);
            match process.objects.len() as u64 {
                0 => writeln!(out, "Leak check of {name} (process {id}): no leaks")?,
                n => writeln!(
                    out,
                    "Leak check of {name} (process {id}): {} never released",
                    counted(n, "object")
                )?,
            }
            process.write(&mut out, self.rows, cx)?;
        }
        Ok(out.flush()?)
    }
}
