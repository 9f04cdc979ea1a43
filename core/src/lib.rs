//! The core of clscope: the event model, the plugin bus, pipeline files and the recording format.
//!
//! This crate has no OpenCL, threads, files or clocks of its own. Callers hand in bytes and take
//! bytes out, so the same code runs natively and as WebAssembly.
//!
//! A [`Source`] fills [`Batch`]es of [`Event`]s, and a [`Bus`] hands each batch to its [`Plugin`]s
//! in turn. Events refer to names and tracks by id; the [`Context`] holds both.

mod batch;
mod context;
mod event;
pub mod key;
mod needs;

pub use batch::{Batch, Field, Fields, Place, Value};
pub use context::{Context, Name, Track, TrackFlags, TrackId, TrackKind};
pub use event::{Category, Event, Flags, Kind};
pub use needs::Needs;

#[cfg(feature = "bus")]
pub mod abi;
#[cfg(feature = "bus")]
mod bus;
#[cfg(feature = "bus")]
pub use bus::*;
