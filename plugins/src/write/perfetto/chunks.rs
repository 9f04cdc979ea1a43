//! Writes packets as compressed chunks. Where there are threads, one is compressed while the next is made.

use std::io::{self, Write};
use std::thread::{self, JoinHandle};

use clscope_core::{Error, Result};
use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::proto::{Proto, packet, trace};

pub(super) struct Chunks {
    sink: Box<dyn Write>,
    pending: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

impl Chunks {
    /// How many bytes of packets are compressed together.
    pub(super) const BYTES: usize = 1 << 18;

    pub(super) fn new(sink: Box<dyn Write>) -> Self {
        Self { sink, pending: None }
    }

    /// Takes the packets so far, as one chunk.
    pub(super) fn write(&mut self, out: &mut Proto) -> Result {
        let packets = std::mem::replace(&mut out.bytes, Vec::with_capacity(Self::BYTES * 9 / 8));
        if cfg!(target_family = "wasm") {
            return Ok(self.sink.write_all(&compress(&packets)?)?);
        }
        let next = thread::Builder::new().spawn(move || compress(&packets))?;
        self.flush()?;
        self.pending = Some(next);
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result {
        if let Some(thread) = self.pending.take() {
            self.sink.write_all(&thread.join().map_err(|_| Error::new("the compressor has stopped"))??)?;
        }
        Ok(self.sink.flush()?)
    }
}

fn compress(packets: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = ZlibEncoder::new(Vec::with_capacity(packets.len() / 3), Compression::fast());
    compressor.write_all(packets)?;
    let (compressed, mut chunk) = (compressor.finish()?, Proto::default());
    chunk.message(trace::PACKET, |out| out.text(packet::COMPRESSED_PACKETS, compressed));
    Ok(chunk.bytes)
}
