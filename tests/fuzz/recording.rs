//! Any bytes give an error or well-formed events: no panic, no hang and no great use of memory.

#![no_main]

use std::io::Cursor;

use clscope_core::recording::Reader;
use clscope_core::{Batch, Context, Source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut reader = Reader::new("fuzz", Box::new(Cursor::new(bytes.to_vec())));
    let (mut batch, mut cx) = (Batch::default(), Context::default());
    while matches!(reader.read(&mut batch, &mut cx), Ok(true)) {}
    for slice in batch.events.iter().filter(|event| event.is_slice()) {
        assert!(slice.start_ns <= slice.end_ns);
        assert!((slice.track.0 as usize) < cx.tracks().len());
    }
});
