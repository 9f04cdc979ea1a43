//! Readers: the sources at the front of a bus.

mod causality;
mod chrome;
mod gzip;
mod hints;
mod json;
mod limits;
mod long_slices;
mod merge;
mod own;
mod perfetto;
mod rocprof3;
mod stacks;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use clscope_core::recording::Symbolizer;
use clscope_core::{Batch, Context, Error, Input, Result, Source, recording};

#[doc(hidden)]
pub use self::gzip::HEAD_BYTES;

/// The reader for this input, chosen by its first bytes. Errors start with `name`.
pub fn open(name: &str, input: Box<dyn Input>) -> Result<Box<dyn Source>> {
    open_in_pieces(name, input, Batch::SIZE, None)
}

/// One timeline of several named inputs. Memory grows with their number, not with their size.
pub fn merge(inputs: Vec<(String, Box<dyn Input>)>) -> Result<Box<dyn Source>> {
    merge_with(inputs, None)
}

/// The same, with a means to name the frames of call stacks in recordings.
#[doc(hidden)]
pub fn merge_with(
    mut inputs: Vec<(String, Box<dyn Input>)>,
    symbolizer: Option<Rc<dyn Symbolizer>>,
) -> Result<Box<dyn Source>> {
    if inputs.len() == 1 {
        let (name, input) = inputs.remove(0);
        return open_in_pieces(&name, input, Batch::SIZE, symbolizer);
    }
    let piece = (8 * Batch::SIZE / inputs.len().max(1)).clamp(32, Batch::SIZE);
    let open = |(name, input): (String, _)| {
        open_in_pieces(&name, input, piece, symbolizer.clone()).map(|source| (name, source))
    };
    Ok(Box::new(merge::Merge::new(inputs.into_iter().map(open).collect::<Result<_>>()?, Batch::SIZE)))
}

/// How many times an input that starts with these bytes is read through as a rule, for a progress bar.
#[doc(hidden)]
pub fn passes(head: &[u8]) -> u64 {
    if recording::is_recording(head) { 1 } else { 2 }
}

/// A reader that gives about `piece` events at a time, and keeps its buffers in proportion.
fn open_in_pieces(
    name: &str,
    input: Box<dyn Input>,
    piece: usize,
    symbolizer: Option<Rc<dyn Symbolizer>>,
) -> Result<Box<dyn Source>> {
    open_by_content(name, input, piece, symbolizer).map_err(|error| error.at(name))
}

fn open_by_content(
    name: &str,
    mut input: Box<dyn Input>,
    piece: usize,
    symbolizer: Option<Rc<dyn Symbolizer>>,
) -> Result<Box<dyn Source>> {
    let (head, is_packed) = gzip::peek(&mut *input)?;
    let seekable = |input| if is_packed { gzip::unpack(input) } else { Ok(input) };
    let source: Box<dyn Source> = if recording::is_recording(&head) {
        return Ok(Box::new(recording::Reader::new(name, seekable(input)?).with_symbolizer(symbolizer)));
    } else if perfetto::is_perfetto(&head) {
        Box::new(perfetto::Reader::new(name, seekable(input)?, piece)?)
    } else if rocprof3::is_rocprof3(&head) {
        Box::new(rocprof3::Reader::new(name, seekable(input)?, piece)?)
    } else if let Some((_, refusal)) = UNREADABLE.iter().find(|(start, _)| head.starts_with(start)) {
        return Err(Error::new(*refusal));
    } else {
        Box::new(chrome::Reader::new(name, input, piece)?)
    };
    Ok(Box::new(Named { name: name.into(), source, tables: limits::Tables::default() }))
}

/// The first bytes of formats that have no reader, and what to do about each.
const UNREADABLE: [(&[u8], &str); 2] = [
    (
        b"PAR1",
        "clscope writes Parquet but cannot read it back; give it a .json or .pftrace trace, or a recording",
    ),
    (
        b"SQLite format 3",
        "clscope cannot read a database; if it is rocprofv3's, run that with `--output-format json`",
    ),
];

/// A source that keeps to the limits on names and rows, and whose errors say which input it reads.
struct Named {
    name: String,
    source: Box<dyn Source>,
    tables: limits::Tables,
}

impl Source for Named {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        let more = self.source.read(batch, cx).and_then(|more| self.tables.check(cx).map(|()| more));
        more.map_err(|error| error.at(&self.name))
    }
}
