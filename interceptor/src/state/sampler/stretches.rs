//! Counts untimed commands until they are recorded.

use clscope_core::recording::format::{field, record};

use super::batched::Changeable;
use crate::recorder::Writer;
use crate::sys::clock;

/// An untimed command that the driver has accepted.
pub struct Untimed {
    /// The number of its class.
    pub class: u64,
    pub queue: u64,
    pub bytes: u64,
    /// The event that the program got for it, or 0.
    pub event: u64,
    /// The ticks of its enqueue call. If that did not read the clock, both are an earlier tick of its thread.
    pub start: u64,
    pub end: u64,
}

/// The untimed commands of one queue that are not recorded yet.
#[derive(Default)]
struct Stretch {
    queue: u64,
    start: u64,
    /// For each class, its number, its commands and their bytes.
    counts: Vec<[u64; 3]>,
    events: Vec<u64>,
    /// The end of the call that enqueued the last command, and its event or 0.
    last: (u64, u64),
}

#[derive(Default)]
pub struct Stretches {
    open: Vec<Stretch>,
    /// Empty ones, for their memory. To allocate it anew would slow the driver's own use of the heap.
    spare: Vec<Stretch>,
    /// The ticks of the quickest enqueue call in the open ones.
    quickest_call: Option<u64>,
}

impl Changeable for Stretches {
    type Change = Untimed;
    const BATCH: usize = 32;

    #[inline(always)]
    fn apply(&mut self, Untimed { class, queue, bytes, event, start, end }: Untimed) {
        if let ticks @ 1.. = end.wrapping_sub(start) {
            self.quickest_call = Some(self.quickest_call.map_or(ticks, |quickest| quickest.min(ticks)));
        }
        let stretch = match self.open.iter_mut().find(|stretch| stretch.queue == queue) {
            Some(stretch) => stretch,
            None => self.begin(queue, start),
        };
        stretch.start = stretch.start.min(start);
        if end >= stretch.last.0 {
            stretch.last = (end, event);
        }
        match stretch.counts.iter_mut().find(|entry| entry[0] == class) {
            Some([_, count, all_bytes]) => {
                (*count, *all_bytes) = (*count + 1, all_bytes.saturating_add(bytes))
            }
            None => stretch.counts.push([class, 1, bytes]),
        }
        if event != 0 {
            stretch.events.push(event);
        }
    }
}

impl Stretches {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    #[cold]
    fn begin(&mut self, queue: u64, start: u64) -> &mut Stretch {
        let index = self.open.len();
        self.open.push(Stretch { queue, start, last: (start, 0), ..self.spare.pop().unwrap_or_default() });
        &mut self.open[index]
    }

    /// Records them. Those of the queue `drained` are known to be over. This gives the ticks of their quickest enqueue
    /// call that read the clock.
    pub fn write(&mut self, writer: &Writer, drained: Option<u64>) -> Option<u64> {
        for mut stretch in self.open.drain(..) {
            writer.record(record::UNTIMED_COMMANDS, stretch.start, clock::tick(), |body| {
                if let (_, event @ 1..) = stretch.last {
                    body.number(field::EVENT, event);
                }
                body.number(field::QUEUE, stretch.queue)
                    .list(field::COUNTS, stretch.counts.as_flattened().iter().copied())
                    .list(field::EVENTS, stretch.events.iter().copied())
                    .flag(field::COMPLETE, drained == Some(stretch.queue))
            });
            stretch.counts.clear();
            stretch.events.clear();
            self.spare.push(stretch);
        }
        self.quickest_call.take()
    }
}

#[test]
fn a_stretch_goes_by_the_times_of_its_commands_and_not_by_their_order() {
    let mut stretches = Stretches::default();
    for (start, event) in [(20, 2), (30, 0), (10, 1)] {
        stretches.apply(Untimed { class: 7, queue: 1, bytes: 4, event, start, end: start + 5 });
    }
    let [Stretch { start, counts, last, .. }] = &stretches.open[..] else { panic!() };
    assert_eq!((*start, &counts[..], *last), (10, &[[7, 3, 12]][..], (35, 0)));
}
