//! Counts untimed commands until they are recorded.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clscope_core::recording::format::{field, record};

use super::class::Class;
use crate::api::Handle;
use crate::recorder::Writer;
use crate::sys::clock;
use crate::sys::sync::lock;

/// An untimed command that the driver has accepted.
pub struct Untimed {
    pub class: &'static Class,
    pub queue: Handle,
    pub bytes: u64,
    pub event: Option<Handle>,
    /// The ticks of its enqueue call.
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
    /// The event of the last command, if that has one.
    last_event: Option<u64>,
}

#[derive(Default)]
struct Lists {
    open: Vec<Stretch>,
    /// Empty ones, for their memory. To allocate it anew would slow the driver's own use of the heap.
    spare: Vec<Stretch>,
}

#[derive(Default)]
pub struct Stretches {
    lists: Mutex<Lists>,
    has_begun: AtomicBool,
}

impl Stretches {
    #[inline(always)]
    pub fn count(&self, command: Untimed) {
        let lists = &mut *lock(&self.lists);
        let (queue, class) = (command.queue as u64, command.class.number);
        let stretch = match lists.open.iter_mut().find(|stretch| stretch.queue == queue) {
            Some(stretch) => stretch,
            None => self.begin(lists, queue, command.start),
        };
        match stretch.counts.iter_mut().find(|entry| entry[0] == class) {
            Some([_, count, bytes]) => (*count, *bytes) = (*count + 1, bytes.saturating_add(command.bytes)),
            None => stretch.counts.push([class, 1, command.bytes]),
        }
        stretch.last_event = command.event.map(|event| event as u64);
        if let Some(event) = stretch.last_event {
            stretch.events.push(event);
        }
    }

    #[cold]
    fn begin<'a>(&self, lists: &'a mut Lists, queue: u64, start: u64) -> &'a mut Stretch {
        self.has_begun.store(true, Relaxed);
        let index = lists.open.len();
        lists.open.push(Stretch { queue, start, ..lists.spare.pop().unwrap_or_default() });
        &mut lists.open[index]
    }

    /// Whether a stretch has begun since this was last asked.
    pub fn take_has_begun(&self) -> bool {
        self.has_begun.swap(false, Relaxed)
    }

    /// Records them. Those of the queue `drained` are known to be over.
    pub fn write(&self, writer: &Writer, drained: Option<Handle>) {
        // The lock is kept, so that a wait which finds no counts here begins after their record.
        let Lists { open, spare } = &mut *lock(&self.lists);
        for mut stretch in open.drain(..) {
            writer.record(record::UNTIMED_COMMANDS, stretch.start, clock::tick(), |body| {
                if let Some(event) = stretch.last_event {
                    body.number(field::EVENT, event);
                }
                body.number(field::QUEUE, stretch.queue)
                    .list(field::COUNTS, stretch.counts.as_flattened().iter().copied())
                    .list(field::EVENTS, stretch.events.iter().copied())
                    .flag(field::COMPLETE, drained == Some(stretch.queue as Handle))
            });
            stretch.counts.clear();
            stretch.events.clear();
            spare.push(stretch);
        }
    }
}
