//! Readers: the sources at the front of a bus.

use clscope_core::{Error, Input, Result, Source};

/// The reader for this input, chosen by its first bytes. Errors start with `name`.
pub fn open(name: &str, _input: Box<dyn Input>) -> Result<Box<dyn Source>> {
    Err(Error::new("no reader knows this format").at(name))
}
