//! The reader of rocprofv3's JSON, which is no Chrome trace: it has a table for each sort of record.
//!
//! The tables refer to each other and are in no common order, so the whole trace is held in memory.

mod records;
mod slices;

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use clscope_core::{Batch, Context, Event, Kind, Name, Result, Source, Value};

use self::records::Process;
use crate::units::{counted, printable};
use crate::vocabulary::SOURCE_NS;

/// Whether a file that starts with these bytes is rocprofv3's.
pub fn is_rocprof3(head: &[u8]) -> bool {
    let members = head.trim_ascii_start().strip_prefix(b"{");
    members.is_some_and(|members| members.trim_ascii_start().starts_with(b"\"rocprofiler-sdk-tool\""))
}

pub struct Reader {
    name: String,
    /// The records, until they have become slices.
    processes: Option<Vec<Process>>,
    /// In order of start.
    slices: Batch,
    taken: usize,
    piece: usize,
}

impl Reader {
    pub fn new(name: &str, input: impl Read, piece: usize) -> Result<Self> {
        let file: records::File = serde_json::from_reader(BufReader::new(input))?;
        Ok(Self {
            name: name.into(),
            processes: Some(file.processes),
            slices: Batch::default(),
            taken: 0,
            piece,
        })
    }

    fn begin(&mut self, processes: Vec<Process>, batch: &mut Batch, cx: &mut Context) {
        let partial = unread_note(&processes);
        let mut last_id = 0;
        for process in processes {
            let first = self.slices.events.len();
            slices::append(&process, last_id, &mut self.slices, cx);
            last_id = self.slices.events[first..].iter().fold(last_id, |last, slice| last.max(slice.id));
        }
        let (origin_ns, repairs) = slices::settle(&mut self.slices, cx);
        self.slices.events.sort_by_key(|slice| slice.start_ns);
        batch.push(Event::new(Kind::ORIGIN, Name::EMPTY, 0), [(cx.intern(SOURCE_NS), Value::Int(origin_ns))]);
        for note in partial.into_iter().chain(repairs.notes(cx)) {
            batch.note(&format!("{}: {note}", self.name));
        }
    }
}

/// Names the tables that have records and are not read.
fn unread_note(processes: &[Process]) -> Option<String> {
    let mut unread = BTreeMap::<&str, u64>::new();
    for process in processes {
        for (table, &length) in process.buffer_records.unread.iter().chain(&process.callback_records.unread) {
            *unread.entry(table).or_default() += length as u64;
        }
    }
    let tables: Vec<_> = unread
        .into_iter()
        .filter(|&(_, length)| length > 0)
        .map(|(table, length)| format!("{} of `{}`", counted(length, "record"), printable(table)))
        .collect();
    (!tables.is_empty()).then(|| {
        format!("this trace of rocprofv3 is only partly understood: clscope leaves out {}", tables.join(", "))
    })
}

impl Source for Reader {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        if let Some(processes) = self.processes.take() {
            self.begin(processes, batch, cx);
        }
        for slice in self.slices.events[self.taken..].iter().take(self.piece) {
            batch.copy_from(&self.slices, slice);
            self.taken += 1;
        }
        let next = self.slices.events.get(self.taken);
        batch.events.extend(next.map(|next| Event::progress(next.start_ns, next.start_ns)));
        Ok(next.is_some())
    }
}
