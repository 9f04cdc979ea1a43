//! ThreadSanitizer, if the program is built with it.
//!
//! It sees our calls of `malloc` and `memcpy`, and what a driver does for our queries, but not our locks. It would take
//! those for races, and change the program's exit status. So it is told to ignore a thread during work of ours.

use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

use super::libraries;

/// It takes a file and a line, for its own messages.
type Annotation = unsafe extern "C" fn(*const c_char, c_int);

pub struct RaceDetector {
    begin_ignoring: Annotation,
    end_ignoring: Annotation,
}

static DETECTOR: OnceLock<RaceDetector> = OnceLock::new();

/// Looks for it, which no hook may do.
pub fn find() {
    let annotation = |name| {
        let address = libraries::find_function(name, |library| library.defines(c"__tsan_init"))?;
        // SAFETY: that is the type of both functions.
        Some(unsafe { std::mem::transmute::<usize, Annotation>(address) })
    };
    // In spite of their names, these cover reads too.
    if let Some(begin_ignoring) = annotation(c"AnnotateIgnoreWritesBegin")
        && let Some(end_ignoring) = annotation(c"AnnotateIgnoreWritesEnd")
    {
        _ = DETECTOR.set(RaceDetector { begin_ignoring, end_ignoring });
    }
}

/// Does work of ours on a thread that may have no writer.
pub fn ignoring<T>(work: impl FnOnce() -> T) -> T {
    let detector = RaceDetector::get();
    detector.inspect(|detector| detector.switch(false, true));
    let result = work();
    detector.inspect(|detector| detector.switch(true, false));
    result
}

impl RaceDetector {
    pub fn get() -> Option<&'static Self> {
        DETECTOR.get()
    }

    /// Follows the calling thread into our code, or out of it.
    #[cold]
    pub fn switch(&self, was_ours: bool, is_ours: bool) {
        if was_ours != is_ours {
            let annotate = if is_ours { self.begin_ignoring } else { self.end_ignoring };
            // SAFETY: the name is terminated, and each end follows a beginning.
            unsafe { annotate(c"clscope".as_ptr(), 0) };
        }
    }
}
