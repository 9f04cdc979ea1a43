//! Appends records to the recording. It knows nothing of OpenCL.

mod chunks;
mod log;
mod own_work;
mod reentry;
mod stream;
mod writer;

pub use log::Log;
pub use reentry::Inside;
pub use writer::Writer;
