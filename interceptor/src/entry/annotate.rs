//! What a program says about itself through `include/clscope.h`.

use std::ffi::{c_char, c_int};

use clscope_core::recording::format::{field, record};

use super::caller;
use crate::api::Handle;
use crate::api::arguments::text;

const NAME_QUEUE: c_int = 1;
const RANGE_BEGIN: c_int = 2;
const RANGE_END: c_int = 3;
const PAUSE: c_int = 4;
const RESUME: c_int = 5;

/// The one function that the header looks up. Programs carry copies of the header, so the numbers of the
/// actions never change, and unknown ones do nothing.
///
/// # Safety
/// `name` is null or a terminated string.
#[unsafe(no_mangle)]
unsafe extern "C" fn clscope_annotate(action: c_int, object: Handle, name: *const c_char) {
    let Some(thread) = caller::thread().filter(|thread| !thread.is_given_up()) else { return };
    thread.untraced(|| {
        // SAFETY: see above.
        let name = String::from_utf8_lossy(unsafe { text(name, 0) });
        match action {
            NAME_QUEUE => thread.writer.fact(record::QUEUE_NAME, |body| {
                body.number(field::QUEUE, object as u64).text(field::NAME, &name)
            }),
            RANGE_BEGIN => {
                thread.ranges.begin(&name);
                thread.writer.fact(record::RANGE_BEGIN, |body| body.text(field::NAME, &name));
            }
            RANGE_END => {
                thread.ranges.end();
                thread.writer.fact(record::RANGE_END, |body| body);
            }
            PAUSE | RESUME => {
                thread.session.gate.set_paused(&thread.writer, &thread.session.state.queues, action == PAUSE)
            }
            _ => {}
        }
    });
}
