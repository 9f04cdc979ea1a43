//! Which part of a run is captured.

use std::fmt;
use std::ops::Range;

/// The part of a run to capture: where both ranges hold. Each process counts for itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// Nanoseconds since the process started.
    pub time_ns: Range<u64>,
    /// Enqueue calls, counted from 0.
    pub enqueues: Range<u64>,
}

impl Window {
    /// The whole run.
    pub const ALL: Self = Self { time_ns: 0..u64::MAX, enqueues: 0..u64::MAX };

    /// The inverse of `to_string`.
    #[doc(hidden)]
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(' ').map(|number| number.parse().ok());
        let mut range = || Some(numbers.next()??..numbers.next()??);
        Some(Self { time_ns: range()?, enqueues: range()? })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { time_ns, enqueues } = self;
        write!(f, "{} {} {} {}", time_ns.start, time_ns.end, enqueues.start, enqueues.end)
    }
}
