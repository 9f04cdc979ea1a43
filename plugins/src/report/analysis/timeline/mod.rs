//! Goes through a run in order of time, to find why devices idled and what bounded the run.
//!
//! [`Order`] turns the stream into [`Step`]s in order of start. [`Sweep`] takes each step once and keeps
//! only what is in flight or recent, so time grows with the trace's length and memory does not.

mod blind_spots;
mod causes;
mod checkpoints;
mod device;
mod history;
mod late;
mod ledger;
mod order;
mod part;
mod path;
mod periods;
mod step;
mod sweep;
mod unfinished;

pub use blind_spots::{BlindSpots, Clues};
pub use causes::{Cause, Causes};
pub use order::{Order, Turn};
pub use part::{Bound, Part};
pub use periods::{Phase, Window};
pub use step::Step;
pub use sweep::{Delay, Launch, Sweep, Timeline};
pub use unfinished::{Hang, Unfinished};
