//! Replays a run in order of time, to find why devices idled and what bounded the run.
//!
//! [`Order`] turns the stream into [`Step`]s in order of start. [`Sweep`] takes each step once and keeps
//! only what is in flight or recent, so time grows with the trace's length and memory does not.

mod causes;
mod device;
mod path;
mod step;
mod sweep;
mod thread;

pub use causes::{Cause, Causes};
pub use device::Device;
pub use path::{Part, Path};
pub use step::{Object, Order, Role, Step};
pub use sweep::{Launch, Sweep};
