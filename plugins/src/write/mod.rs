//! Trace writers.

mod args;
mod chrome;
mod facts;
mod lanes;
#[cfg(feature = "parquet")]
mod parquet;
mod perfetto;
mod window;

use clscope_core::{Flags, TrackKind};

/// The largest process or thread id on Linux. Made-up ids lie above it.
const MAX_REAL_ID: i64 = 1 << 22;
pub(crate) const FIRST_MADE_UP: i64 = 5_000_000;

/// The hidden field by which an origin says that flow steps may be far from their slices in the
/// stream. Its value is the number of slices in the input.
pub(crate) const DISTANT_FLOWS: &str = "distant_flows";

/// The flags that traces show, and the name of the argument that is `true` for each.
pub(crate) const REMARKS: [(Flags, &str); 3] =
    [(Flags::ESTIMATED, "estimated"), (Flags::UNFINISHED, "unfinished"), (Flags::WAITING, "waiting")];

/// The word in Chrome JSON for each kind of track. Any other is a `group`.
pub(crate) const TRACK_KINDS: [(TrackKind, &str); 5] = [
    (TrackKind::PROCESS, "process"),
    (TrackKind::THREAD, "thread"),
    (TrackKind::HOST, "host"),
    (TrackKind::DEVICE, "device"),
    (TrackKind::QUEUE, "queue"),
];

/// Starts a note that was read from a trace, so that it is not taken for news. Writers store it without this.
pub(crate) const OLD_NOTE: &str = "said when the trace was made: ";
