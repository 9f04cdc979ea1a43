//! The arguments and results of calls, for logs.

use clscope_core::recording::format::field::{self, Body};
use clscope_core::recording::format::record;
use clscope_core::{Needs, key};

use super::shape::Extent;
use super::{Seen, programs};

/// How many bytes are kept of a string, and of anything else.
const TEXT_LIMIT: usize = 8192;
const LIMIT: usize = 256;

/// Records the arguments ahead of the call, which may never return.
pub fn enter(seen: &Seen<'_>) {
    seen.record(record::ENTER, |body| {
        let kernel = seen.shape.parameters.iter().position(|parameter| parameter.kind == "cl_kernel");
        kernel.map(|index| body.number(field::KERNEL, seen.words[index]));
        if seen.needs(Needs::ARGUMENTS) {
            inputs(seen, body);
        }
        body.list(key::ARGUMENTS, seen.words.iter().copied())
    });
}

pub fn leave(seen: &Seen<'_>) {
    let logs = programs::logs_of_failure(seen);
    seen.thread.fact(record::LEAVE, |body| {
        if seen.needs(Needs::ARGUMENTS) {
            for index in 0..seen.words.len() {
                let written = seen.output(index);
                pointee(body, index, &written[..written.len().min(LIMIT)]);
            }
        } else if seen.error != 0 {
            inputs(seen, body);
        }
        logs.iter().for_each(|log| _ = body.text(key::BUILD_LOG, log));
        body.number(key::RESULT, seen.result)
    });
}

fn inputs(seen: &Seen<'_>, body: &mut Body) {
    for (index, parameter) in seen.shape.parameters.iter().enumerate() {
        let limit = if parameter.input == Some(Extent::Text) { TEXT_LIMIT } else { LIMIT };
        pointee(body, index, &seen.input(index, limit));
    }
}

fn pointee(body: &mut Body, index: usize, bytes: &[u8]) {
    if !bytes.is_empty() {
        body.bytes(key::POINTEE, &[&[index as u8], bytes].concat());
    }
}
