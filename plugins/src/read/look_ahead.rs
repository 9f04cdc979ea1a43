//! Reads a recording that has ended, and announces its long commands.
//!
//! A recording has a command's start only at its end. So once a command stays open for long beside others, a second
//! reader goes through the file to find the starts. Any other recording is read only once.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;

use clscope_core::recording::{Reader, Symbolizer};
use clscope_core::{Batch, Category, Context, Input, Result, Source};

use super::long_slices::LongSlices;

pub struct Recording {
    reader: Reader,
    /// The input from its start, until the look ahead has used it.
    spare: Option<Shared>,
}

impl Recording {
    pub fn new(name: &str, input: Box<dyn Input>, symbolizer: Option<Rc<dyn Symbolizer>>) -> Self {
        let input = Shared { input: Rc::new(RefCell::new(input)), position: 0 };
        let reader = Reader::new(name, Box::new(input.clone())).with_symbolizer(symbolizer);
        Self { reader, spare: Some(input) }
    }
}

impl Source for Recording {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        let more = self.reader.read(batch, cx)?;
        if let Some(input) = self.spare.take_if(|_| more && self.reader.may_have_long_commands()) {
            long_slices(input).announce(|ns| ns, batch);
        }
        Ok(more)
    }
}

/// Without the ranges, which the first reader announces itself. That also reports any error, when it gets there.
fn long_slices(input: Shared) -> LongSlices<i64> {
    let mut reader = Reader::new("", Box::new(input));
    let (mut long, mut batch, mut cx) = (LongSlices::default(), Batch::default(), Context::default());
    loop {
        let more = reader.read(&mut batch, &mut cx);
        for slice in batch.events.iter().filter(|it| it.is_slice() && it.category != Category::RANGE) {
            long.see(slice.start_ns, Some(slice.end_ns));
        }
        if more != Ok(true) {
            return long;
        }
        batch.clear();
    }
}

/// One of several reading positions in an input.
#[derive(Clone)]
struct Shared {
    input: Rc<RefCell<Box<dyn Input>>>,
    position: u64,
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut input = self.input.borrow_mut();
        input.seek(SeekFrom::Start(self.position))?;
        let count = input.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Shared {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let mut input = self.input.borrow_mut();
        input.seek(SeekFrom::Start(self.position))?;
        self.position = input.seek(to)?;
        Ok(self.position)
    }
}
