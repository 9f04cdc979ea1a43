//! What hooks do beyond timing a call. The [table](crate::api::table) gives each function its handler.

mod builds;
mod callbacks;
mod enqueue;
mod objects;
mod queues;
mod sampling;
mod untimed;
mod waits;
mod work;

pub use builds::{build, link};
pub use callbacks::{create_context, on_destruction, on_event};
pub use enqueue::{enqueue, enqueue_marker, enqueue_native, enqueue_svm_free, replay};
pub use objects::{create_kernel, created, described};
pub use queues::{create_queue, create_queue_with_list, profiling_info, queue_info, set_queue_property};
pub use waits::{counted, event_info, finish, flush, release_context, release_queue, wait};
pub use work::Work;
