//! Recordings: how the interceptor publishes to the bus.
//!
//! A recording is one file, to which every traced process appends raw records. [`Reader`] turns it
//! into events. `docs/recordings.md` describes the format.

#[cfg(feature = "bus")]
mod clock;
#[doc(hidden)]
pub mod format;
#[cfg(feature = "bus")]
mod read;

#[cfg(feature = "bus")]
pub use read::Reader;
#[cfg(feature = "bus")]
#[doc(hidden)]
pub use read::Roster;

/// Whether a file that starts with these bytes is a recording.
pub fn is_recording(start: &[u8]) -> bool {
    start.starts_with(&format::frame::MAGIC.to_le_bytes())
}
