//! Readers: the sources at the front of a bus.

mod chrome;
mod json;
mod merge;
#[cfg(test)]
mod tests;

use std::io::Read;

use clscope_core::{Batch, Context, Error, Input, Result, Source, recording};

/// The reader for this input, chosen by its first bytes. Errors start with `name`.
pub fn open(name: &str, input: Box<dyn Input>) -> Result<Box<dyn Source>> {
    open_in_pieces(name, input, Batch::SIZE)
}

/// One timeline of several named inputs. Memory grows with their number, not with their size.
pub fn merge(mut inputs: Vec<(String, Box<dyn Input>)>) -> Result<Box<dyn Source>> {
    if inputs.len() == 1 {
        let (name, input) = inputs.remove(0);
        return open(&name, input);
    }
    let piece = (8 * Batch::SIZE / inputs.len().max(1)).clamp(32, Batch::SIZE);
    let open = |(name, input): (String, _)| open_in_pieces(&name, input, piece).map(|source| (name, source));
    Ok(Box::new(merge::Merge::new(inputs.into_iter().map(open).collect::<Result<_>>()?, Batch::SIZE)))
}

/// How many times an input that starts with these bytes is read through, for a progress bar.
#[doc(hidden)]
pub fn passes(head: &[u8]) -> u64 {
    if recording::is_recording(head) { 1 } else { 2 }
}

/// A reader that gives about `piece` events at a time, and keeps its buffers in proportion.
fn open_in_pieces(name: &str, mut input: Box<dyn Input>, piece: usize) -> Result<Box<dyn Source>> {
    let mut head = Vec::new();
    let peeked = input.by_ref().take(8).read_to_end(&mut head).and_then(|_| input.rewind());
    peeked.map_err(|error| Error::from(error).at(name))?;
    if recording::is_recording(&head) {
        return Ok(Box::new(recording::Reader::new(name, input)));
    }
    let explain = |error| match written_only(&head) {
        Some(format) => Error::new(format!(
            "clscope writes {format} but cannot read it back; give it a .json trace or a recording"
        )),
        None => error,
    };
    let source = chrome::Reader::new(name, input, piece).map_err(|error| explain(error).at(name))?;
    Ok(Box::new(Named { name: name.into(), source }))
}

/// The format that starts with these bytes, if it is one that has a writer and no reader.
fn written_only(head: &[u8]) -> Option<&'static str> {
    let is_binary = |byte: &u8| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace();
    match head {
        [b'P', b'A', b'R', b'1', ..] => Some("Parquet"),
        [b'\n', rest @ ..] if rest.iter().any(is_binary) => Some("Perfetto's format"),
        _ => None,
    }
}

/// A source whose errors say which input it reads.
struct Named<S> {
    name: String,
    source: S,
}

impl<S: Source> Source for Named<S> {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        self.source.read(batch, cx).map_err(|error| error.at(&self.name))
    }
}
