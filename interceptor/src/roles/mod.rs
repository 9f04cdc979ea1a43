//! What hooks do beyond timing a call. The [table](crate::table) gives each function its role.

mod callbacks;
mod enqueue;
mod extensions;
mod memory;
mod objects;
mod queues;
mod waits;

pub use callbacks::{Callback, on_event};
pub use enqueue::{Work, enqueue, enqueue_marker, replay};
pub use extensions::extension;
pub use memory::{Answer, Array, sources, text};
pub use objects::{Catalog, created, described, hash};
pub use queues::{create_queue, create_queue_with_list, profiling_info, queue_info, set_queue_property};
pub use waits::{counted, event_info, finish, release_context, release_queue, wait};

use crate::call::Call;

/// Forwards the call with a replacement for its swapped argument, or `()`, and times it.
pub trait Forward<Swapped, Result>: Fn(&mut Call, Swapped) -> Result {}

impl<Swapped, Result, F: Fn(&mut Call, Swapped) -> Result> Forward<Swapped, Result> for F {}
