//! What is being recorded now: the routes of calls, the window, the session, its threads and their calls.

mod call;
mod counts;
pub mod gate;
mod jumps;
pub mod needs;
mod ranges;
pub mod routes;
mod session;
pub mod stacks;
mod thread;

pub use call::{Call, Forward};
pub use session::Session;
pub use thread::Thread;
