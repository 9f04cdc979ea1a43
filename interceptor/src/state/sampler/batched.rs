//! State that threads change very often, and read seldom.
//!
//! Between two calls, a real program pushes our memory out of the processor's caches. To take a lock and find an entry
//! then costs more than all else in a hook. So a thread puts its changes in an outbox, and they are applied together.

use std::cell::RefCell;
use std::sync::Mutex;

use rtrb::{Consumer, Producer, PushError, RingBuffer};

use crate::sys::memory::prefetch;
use crate::sys::sync::lock;

/// Each reading looks into all outboxes, so only the first threads get one. Further ones take the lock for each change.
const MOST_OUTBOXES: usize = 16;

pub trait Changeable {
    type Change;
    /// How many changes an outbox holds.
    const BATCH: usize;

    /// The changes of different threads come in any order.
    fn apply(&mut self, change: Self::Change);
}

/// One thread's changes to one [`Batched`] that are not applied yet, and its place among that one's outboxes.
pub struct Outbox<S: Changeable>(RefCell<Option<(Producer<S::Change>, usize)>>);

impl<S: Changeable> Default for Outbox<S> {
    fn default() -> Self {
        Self(None.into())
    }
}

impl<S: Changeable> Outbox<S> {
    /// Whether it holds no change, as after every reading of the state.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.borrow().as_ref().is_none_or(|(producer, _)| producer.slots() == S::BATCH)
    }

    /// Fetches the place of the next change. That is slow to write to if another thread has read it last.
    #[inline]
    pub fn prepare(&self) {
        if let Some((producer, _)) = &mut *self.0.borrow_mut()
            && let Ok(mut room) = producer.write_chunk_uninit(1)
        {
            room.as_mut_slices().0.iter().for_each(prefetch);
        }
    }
}

pub struct Batched<S: Changeable>(Mutex<(S, Vec<Consumer<S::Change>>)>);

impl<S: Changeable + Default> Default for Batched<S> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<S: Changeable> Batched<S> {
    #[inline(always)]
    pub fn change(&self, outbox: &Outbox<S>, change: S::Change) {
        let pushed = match &mut *outbox.0.borrow_mut() {
            Some((producer, _)) => producer.push(change),
            None => Err(PushError::Full(change)),
        };
        if let Err(PushError::Full(change)) = pushed {
            self.change_now(outbox, change);
        }
    }

    /// Applies a change that found no room, and makes room for the next.
    #[cold]
    fn change_now(&self, outbox: &Outbox<S>, change: S::Change) {
        let (state, consumers) = &mut *lock(&self.0);
        match &mut *outbox.0.borrow_mut() {
            Some((_, place)) => apply_all(state, &mut consumers[*place]),
            missing if consumers.len() < MOST_OUTBOXES => {
                let (producer, consumer) = RingBuffer::new(S::BATCH);
                *missing = Some((producer, consumers.len()));
                consumers.push(consumer);
            }
            None => {}
        }
        state.apply(change);
    }

    /// Lends out the state with every change so far. It is locked meanwhile.
    pub fn with<T>(&self, work: impl FnOnce(&mut S) -> T) -> T {
        let (state, consumers) = &mut *lock(&self.0);
        consumers.iter_mut().for_each(|consumer| apply_all(state, consumer));
        work(state)
    }
}

fn apply_all<S: Changeable>(state: &mut S, consumer: &mut Consumer<S::Change>) {
    if let Ok(changes) = consumer.read_chunk(consumer.slots()) {
        for change in changes {
            state.apply(change);
        }
    }
}

#[test]
fn a_reader_has_every_change_so_far_once_with_or_without_an_outbox() {
    #[derive(Default)]
    struct Counts([usize; 2 * MOST_OUTBOXES]);
    impl Changeable for Counts {
        type Change = usize;
        const BATCH: usize = 32;

        fn apply(&mut self, thread: usize) {
            self.0[thread] += 1;
        }
    }
    let (counts, threads) = (&Batched::<Counts>::default(), 2 * MOST_OUTBOXES);
    std::thread::scope(|scope| {
        for thread in 0..threads {
            scope.spawn(move || {
                let outbox = Outbox::default();
                for count in 1..=1000 {
                    counts.change(&outbox, thread);
                    if count % (1 + 7 * thread) == 0 {
                        assert_eq!(counts.with(|counts| counts.0[thread]), count);
                    }
                }
            });
        }
    });
    assert_eq!(counts.with(|counts| counts.0.to_vec()), vec![1000; threads]);
}
