//! The reader of Chrome JSON traces, clscope's own and other tools'.
//!
//! It goes through the file twice: the first pass makes a survey, so that the second can stream in file order.

mod convert;
mod dialect;
mod facts;
mod fields;
mod first_pass;
mod id;
mod layout;
mod own;
mod pairs;
mod survey;
mod tracks;

use clscope_core::{Batch, Context, Event, Input, Result, Source};
use convert::Converter;

use super::json::Document;

/// How many bytes are read at a time for each event of a piece.
const BYTES_PER_EVENT: usize = 64;
/// A batch of large events ends early, at this size of its fields.
const FIELD_BYTES: usize = 4 << 20;

pub struct Reader {
    name: String,
    document: Document,
    converter: Converter,
    /// How many events there are between progress marks.
    piece: usize,
    events_read: usize,
    begun: bool,
}

impl Reader {
    /// Checks the whole of `input`, so that a bad file is refused before anything is written.
    pub fn new(name: &str, input: Box<dyn Input>, piece: usize) -> Result<Self> {
        let mut document = Document::new(input, piece * BYTES_PER_EVENT)?;
        let converter = Converter::new(first_pass::read(&mut document, piece)?)?;
        let document = Document::new(document.into_input(), piece * BYTES_PER_EVENT)?;
        Ok(Self { name: name.into(), document, converter, piece, events_read: 0, begun: false })
    }
}

impl Source for Reader {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        let converter = &mut self.converter;
        if !std::mem::replace(&mut self.begun, true) {
            converter.begin(batch, cx);
            return Ok(true);
        }
        while let Some(written) = self.document.next()? {
            converter.convert(written, self.events_read as u64, batch, cx);
            converter.check_open_slices()?;
            self.events_read += 1;
            if self.events_read.is_multiple_of(self.piece) {
                converter.announce_long(self.events_read as u64, batch);
                let promise = converter.promise(self.events_read / self.piece);
                batch.events.extend(promise.map(|(start, end)| Event::progress(start, end)));
                return Ok(true);
            } else if batch.fields.size() > FIELD_BYTES {
                return Ok(true);
            }
        }
        converter.finish(&self.name, batch, cx);
        Ok(false)
    }
}
