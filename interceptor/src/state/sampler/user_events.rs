//! The user events that have not been set to complete. A command that waits for one may fail, or never run, and
//! only timing it shows that.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::api::Handle;
use crate::state::slots::slot;

const SLOTS: usize = 4096;

/// How many there are of each hash. That needs no lock and does not grow, and a collision only has a command timed.
pub struct UserEvents(Box<[AtomicU32; SLOTS]>);

impl Default for UserEvents {
    fn default() -> Self {
        Self(Box::new([const { AtomicU32::new(0) }; SLOTS]))
    }
}

impl UserEvents {
    pub fn add(&self, event: Handle) {
        slot(&self.0, event).fetch_add(1, Relaxed);
    }

    pub fn remove(&self, event: Handle) {
        _ = slot(&self.0, event).fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    }

    #[inline(never)]
    pub fn may_contain_any(&self, events: &[Handle]) -> bool {
        events.iter().any(|&event| slot(&self.0, event).load(Relaxed) > 0)
    }
}

#[test]
fn no_event_is_forgotten_among_many() {
    let (pending, events) = (UserEvents::default(), (1..=2 * SLOTS).map(|n| (64 * n) as Handle));
    events.clone().for_each(|event| pending.add(event));
    for event in events.clone() {
        assert!(pending.may_contain_any(&[event]));
        pending.remove(event);
    }
    assert!(!events.into_iter().any(|event| pending.may_contain_any(&[event])));
}
