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
    /// These are sums over all estimates so far: their room, what was not carried, and the squares of their errors.
    total_ns: f64,
    dropped_ns: f64,
    squared_error: f64,
    /// The error of their total, as far as it has been stated.
    stated_ns: f64,
}

impl Room {
    /// The time and the error to state for commands that had `room_ns`. Errors add up as their squares do.
    pub fn fit(&mut self, expected_ns: f64, error_ns: f64, room_ns: u64) -> (u64, u64) {
        let expected_ns = self.carried_ns.saturating_add(expected_ns.round() as u64);
        let busy_ns = expected_ns.min(room_ns);
        self.carried_ns = (expected_ns - busy_ns).min(room_ns);
        self.dropped_ns += (expected_ns - busy_ns - self.carried_ns) as f64;
        self.total_ns += room_ns as f64;
        self.squared_error += error_ns.powi(2);
        let total_error_ns = (self.squared_error.sqrt() + self.dropped_ns).min(self.total_ns);
        let earlier_ns = std::mem::replace(&mut self.stated_ns, total_error_ns);
        (busy_ns, (total_error_ns.powi(2) - earlier_ns.powi(2)).sqrt().ceil() as u64)
    }
}

#[test]
fn what_has_no_room_widens_the_error_as_later_room_allows() {
    let mut room = Room::default();
    let first = room.fit(5000., 3000., 1000);
    assert_eq!(first, (1000, 1000));
    let later = (0..9).map(|_| room.fit(0., 0., 1000));
    let (busy_ns, squares) =
        later.chain([first]).fold((0, 0), |(sum, squares), (ns, error)| (sum + ns, squares + error * error));
    assert_eq!((busy_ns, squares.isqrt() / 10), (2000, 600));
}
