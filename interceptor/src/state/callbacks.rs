//! What is remembered of the callbacks that the program has given.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use crate::sys::sync::lock;

/// The addresses of a callback's function and `user_data`, and the index of the dispatch table that it went through.
pub type Identity = [usize; 3];

#[derive(Default)]
pub struct Callbacks {
    /// Whether the program has ever set a callback on an event.
    pub any_on_events: AtomicBool,
    /// It grows with each new pair of a function and `user_data`. Listing them stops leak checkers from failing the program.
    kept: Mutex<BTreeMap<(TypeId, Identity), &'static (dyn Any + Send + Sync)>>,
}

impl Callbacks {
    /// Keeps a wrapper's data for good, since the driver may call that any number of times. A callback that the
    /// program gives again gets what was kept before.
    pub fn keep<T: Any + Send + Sync>(&self, identity: Identity, data: T) -> &'static T {
        let kept = &mut *lock(&self.kept);
        let kept = *kept.entry((TypeId::of::<T>(), identity)).or_insert_with(|| Box::leak(Box::new(data)));
        kept.downcast_ref().expect("its type is in its key")
    }
}
