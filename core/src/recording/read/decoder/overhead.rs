//! Gives the interceptor's own work on a thread to the call that follows it.
//!
//! A call is recorded some time after it has returned. So the work that is recorded before it may have been done
//! before the call, within it in a callback, or after it, as when the stack of a failed call is walked.

/// Only the last few pieces can lie after a call that is still to be recorded, so older ones are joined.
const MOST_PIECES: usize = 8;

#[derive(Clone, Copy)]
struct Piece {
    ns: i64,
    end_ns: i64,
}

/// The work that no call has been given yet, oldest first.
#[derive(Clone, Default)]
pub struct Overhead(Vec<Piece>);

impl Overhead {
    pub fn add(&mut self, (start_ns, end_ns): (i64, i64)) {
        if self.0.len() == MOST_PIECES {
            let oldest = self.0.remove(0);
            self.0[0].ns = self.0[0].ns.saturating_add(oldest.ns);
        }
        self.0.push(Piece { ns: end_ns - start_ns, end_ns });
    }

    /// Takes the time that was spent before a call. What was spent after it stays for the next call.
    #[inline]
    pub fn take_before(&mut self, (start_ns, end_ns): (i64, i64)) -> i64 {
        let before = self.0.iter().filter(|piece| piece.end_ns <= start_ns);
        let ns = before.map(|piece| piece.ns).fold(0, i64::saturating_add);
        self.0.retain(|piece| piece.end_ns > end_ns);
        ns
    }
}

#[test]
fn work_goes_to_the_first_call_that_starts_after_it() {
    let mut overhead = Overhead::default();
    (0..20).for_each(|index| overhead.add((10 * index, 10 * index + 5)));
    overhead.add((310, 320));
    overhead.add((400, 407));
    assert_eq!(overhead.take_before((300, 400)), 20 * 5);
    assert_eq!(overhead.take_before((500, 600)), 7);
    assert_eq!(overhead.take_before((700, 800)), 0);
}
