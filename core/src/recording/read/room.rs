//! Fits the estimates of one class into the time in which its commands could have run.
//!
//! A long run that a burst has met stands for dozens, for which the gaps beside that burst seldom have room. Either
//! it was an accident, or the others are spread over the whole run. So what does not fit leaves the estimate, and
//! widens the error of the total.

#[derive(Default)]
pub struct Room {
    /// What the last estimate had no room for. On a busy device, cutting off every estimate that is too high and
    /// keeping those that are too low would make the total too low.
    carried_ns: u64,
    /// These are sums over all estimates so far.
    room_ns: f64,
    unused_ns: f64,
    dropped_ns: f64,
    squared_error: f64,
    /// The error of their total, as far as it has been stated.
    stated_ns: f64,
}

impl Room {
    /// The time of commands that had `room_ns`, and their part of the total's error. Those parts add up as their
    /// squares do, and one may stand for earlier commands too.
    pub fn fit(&mut self, expected_ns: f64, error_ns: f64, room_ns: u64) -> (u64, u64) {
        let expected_ns = self.carried_ns.saturating_add(expected_ns.round() as u64);
        let busy_ns = expected_ns.min(room_ns);
        self.carried_ns = (expected_ns - busy_ns).min(room_ns);
        self.dropped_ns += (expected_ns - busy_ns - self.carried_ns) as f64;
        self.room_ns += room_ns as f64;
        self.unused_ns += (room_ns - busy_ns) as f64;
        self.squared_error += error_ns.powi(2);
        let total_error_ns =
            (self.squared_error.sqrt() + self.dropped_ns.min(self.unused_ns)).min(self.room_ns);
        let earlier_ns = std::mem::replace(&mut self.stated_ns, total_error_ns);
        (busy_ns, (total_error_ns.powi(2) - earlier_ns.powi(2)).sqrt().ceil() as u64)
    }
}

#[test]
fn what_has_no_room_widens_the_error_as_later_room_allows() {
    let mut room = Room::default();
    // Of the 5,000, the first two gaps take 1,000 each. The rest is dropped, and adds to the error of 3,000.
    let mut parts = vec![room.fit(5000., 3000., 1000)];
    parts.extend((0..9).map(|_| room.fit(0., 0., 1000)));
    assert_eq!(parts[0], (1000, 1000));
    assert_eq!(parts.iter().map(|(busy_ns, _)| busy_ns).sum::<u64>(), 2000);
    assert!(parts.iter().map(|(_, error_ns)| error_ns.pow(2)).sum::<u64>().isqrt().abs_diff(6000) < 5);
}
