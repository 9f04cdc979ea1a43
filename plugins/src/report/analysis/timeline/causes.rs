//! Why a device was idle.

use std::ops::{Index, IndexMut};

use crate::work::sum;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    HostCode,
    HostBuild,
    HostTransfer,
    HostWaking,
    HostCall,
    HostUnknown,
    NotSubmitted,
    OtherDevice,
    UserEvent,
    Launch,
    Tracer,
    /// The trace does not show whether the device was idle at all.
    NotCaptured,
}

impl Cause {
    /// Every cause, with its key and its description.
    pub const ALL: [(Self, &str, &str); 12] = [
        (Self::HostCode, "host_code", "not enqueued yet: the host ran its own code"),
        (Self::HostBuild, "host_build", "not enqueued yet: the host built a program"),
        (Self::HostTransfer, "host_transfer", "not enqueued yet: in a blocking transfer"),
        (Self::HostWaking, "host_waking", "not enqueued yet: returning from a wait"),
        (Self::HostCall, "host_call", "not enqueued yet: in other API calls"),
        (Self::HostUnknown, "host_unknown", "not enqueued yet: the trace lacks the calls"),
        (Self::NotSubmitted, "not_submitted", "enqueued but not submitted"),
        (Self::OtherDevice, "other_device", "waiting for another device"),
        (Self::UserEvent, "user_event", "waiting for a user event"),
        (Self::Launch, "launch_latency", "launch latency"),
        (Self::Tracer, "tracer", "clscope's own work"),
        (Self::NotCaptured, "not_captured", "not captured"),
    ];
}

/// Nanoseconds by cause.
#[derive(Clone, Copy, Debug, Default)]
pub struct Causes([u64; Cause::ALL.len()]);

impl Causes {
    pub fn total(&self) -> u64 {
        sum(self.0)
    }

    /// The time of these causes together.
    pub fn of(&self, causes: &[Cause]) -> u64 {
        sum(causes.iter().map(|&cause| self[cause]))
    }

    /// What has grown since `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].saturating_sub(earlier.0[index])))
    }

    /// Adds what grew from `earlier` to `later`, but no more than `room` in all. Returns the room left.
    pub fn add_growth(&mut self, earlier: &Self, later: &Self, mut room: u64) -> u64 {
        for ((total, earlier), later) in self.0.iter_mut().zip(earlier.0).zip(later.0) {
            let ns = later.saturating_sub(earlier).min(room);
            *total += ns;
            room -= ns;
        }
        room
    }
}

impl Index<Cause> for Causes {
    type Output = u64;

    fn index(&self, cause: Cause) -> &u64 {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for Causes {
    fn index_mut(&mut self, cause: Cause) -> &mut u64 {
        &mut self.0[cause as usize]
    }
}
