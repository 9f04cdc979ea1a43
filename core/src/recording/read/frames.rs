//! Cuts a recording's bytes into frames, and steps over torn ones.

use std::io::SeekFrom;

use bytemuck::cast_slice_mut;

use crate::recording::format::frame::{self, HEAD_WORDS, MAGIC, MAX_WORDS, VERSION};
use crate::{Error, Input, Result};

const READ_WORDS: usize = 8192;

pub struct Frame<'a> {
    pub kind: u16,
    pub process: u64,
    pub payload: &'a [u64],
    /// Where the payload starts in the file.
    pub offset: u64,
}

pub struct Frames {
    input: Box<dyn Input>,
    buffer: Vec<u64>,
    /// Where the buffer starts in the file.
    offset: u64,
    filled_bytes: usize,
    next: usize,
    /// Where the file is taken to end.
    length: u64,
    /// Where the first bytes that belong to no whole frame are.
    pub damage: Option<u64>,
}

impl Frames {
    pub fn new(input: Box<dyn Input>) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            offset: 0,
            filled_bytes: 0,
            next: 0,
            length: u64::MAX,
            damage: None,
        }
    }

    /// The next whole frame, or `None` at the end of the file. While the file is `growing`, a frame that
    /// is cut short is waited for.
    pub fn next(&mut self, growing: bool) -> Result<Option<Frame<'_>>> {
        loop {
            if !self.fill(HEAD_WORDS, growing)? {
                if !growing && self.filled_bytes > self.next * 8 {
                    self.damage.get_or_insert(self.position());
                }
                return Ok(None);
            }
            let head = self.buffer[self.next + 1];
            let (version, kind, words) = frame::split(head);
            let framed = self.buffer[self.next] == MAGIC;
            if self.position() == 0 && !framed {
                return Err(Error::new("this is not a clscope recording"));
            }
            if self.position() == 0 && version != VERSION {
                return Err(Error::new(format!(
                    "this recording has format {version}; it needs a newer clscope"
                )));
            }
            if framed && version == VERSION && words <= MAX_WORDS {
                let whole = self.fill(HEAD_WORDS + words + 1, growing)?;
                if !whole && growing {
                    return Ok(None);
                }
                let start = self.next + HEAD_WORDS;
                if whole && self.buffer[start + words] == frame::seal(head) {
                    self.next = start + words + 1;
                    let (process, payload) = (self.buffer[start - 1], &self.buffer[start..start + words]);
                    return Ok(Some(Frame {
                        kind,
                        process,
                        payload,
                        offset: self.offset + 8 * start as u64,
                    }));
                }
            }
            self.damage.get_or_insert(self.position());
            self.next += 1;
        }
    }

    /// Leaves out what is appended from now on.
    pub fn end_here(&mut self) -> Result {
        self.length = self.input.seek(SeekFrom::End(0))?;
        self.reread(0, &mut [])
    }

    /// Reads words again that have changed since their frame went by.
    pub fn reread(&mut self, offset: u64, words: &mut [u64]) -> Result {
        self.input.seek(SeekFrom::Start(offset))?;
        self.input.read_exact(cast_slice_mut(words))?;
        self.input.seek(SeekFrom::Start(self.offset + self.filled_bytes as u64))?;
        Ok(())
    }

    fn position(&self) -> u64 {
        self.offset + 8 * self.next as u64
    }

    /// Reads until `words` words are buffered, and says whether the file had them.
    fn fill(&mut self, words: usize, growing: bool) -> Result<bool> {
        while self.filled_bytes / 8 - self.next < words {
            let end = self.offset + self.filled_bytes as u64;
            if end >= self.length {
                return Ok(false);
            }
            if self.next > 0 {
                self.buffer.copy_within(self.next..self.filled_bytes.div_ceil(8), 0);
                self.filled_bytes -= 8 * self.next;
                self.offset += 8 * std::mem::take(&mut self.next) as u64;
            }
            self.buffer.resize(self.buffer.len().max(self.filled_bytes / 8 + READ_WORDS), 0);
            match self.input.read(&mut cast_slice_mut(&mut self.buffer)[self.filled_bytes..])? {
                0 if growing => return Ok(false),
                0 => self.length = end,
                count => self.filled_bytes += count,
            }
        }
        Ok(true)
    }
}
