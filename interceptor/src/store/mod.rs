//! Gets records into the recording file.

pub mod descriptor;
mod log;

pub use log::{Log, Stream};
