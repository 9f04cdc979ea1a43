//! Commands between their enqueue and their place on the timeline: who waits for whom, and when each
//! was first known to be complete.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashMap;

use super::place::Timeline;
use super::watched::hide;
use crate::recording::clock::Sample;
use crate::recording::format::field;
use crate::{Batch, Category, Event, Name, TrackId, Value, key};

/// A queue. Its commands keep it, since the handle may be given to another queue.
pub struct Queue {
    /// A queue that is given a name moves to a new track.
    pub track: Cell<TrackId>,
    pub number: u64,
    pub device: u64,
    pub in_order: bool,
    /// The end of the enqueue call and the key of each command not yet seen complete, oldest first.
    pub unseen: RefCell<VecDeque<(i64, u64)>>,
    pub timeline: RefCell<Timeline>,
}

/// A kernel or a command buffer.
pub struct Kernel {
    pub name: Name,
    pub body: Box<[u64]>,
}

/// An event that the program holds.
#[derive(Default)]
pub struct Signal {
    /// The id of its command, or of the call that made it.
    pub id: u64,
    pub command: Option<u64>,
    /// When it ended, once that is settled.
    pub end_ns: Cell<Option<i64>>,
    /// How far that may be from its true end.
    pub doubt_ns: Cell<i64>,
    /// The earliest start of a command that waited for it.
    pub due_ns: Cell<Option<i64>>,
}

pub struct Command {
    /// The command's slice. Until it is placed, it has the times of its enqueue call.
    pub event: Event,
    pub queue: Rc<Queue>,
    pub kernel: Option<Rc<Kernel>>,
    /// The fields of the enqueue record.
    pub body: Box<[u64]>,
    /// Its hidden fields.
    pub hidden: Box<[u64]>,
    pub waits_for: Vec<Rc<Signal>>,
    pub signal: Option<Rc<Signal>>,
    pub seen_ns: Option<i64>,
    /// The driver's timestamps, once they are collected.
    pub stamps: Option<[u64; 4]>,
}

impl Command {
    /// Whether it starts only after all that was in its queue before it.
    pub fn follows_its_queue(&self) -> bool {
        self.queue.in_order || (self.event.category == Category::SYNC && self.waits_for.is_empty())
    }

    pub fn sample(&self) -> Sample {
        Sample {
            call_start_ns: self.event.start_ns,
            call_end_ns: self.event.end_ns,
            seen_ns: self.seen_ns.unwrap_or_default().max(self.event.end_ns),
            stamps: self.stamps.unwrap_or_default(),
            takes_time: self.event.category == Category::KERNEL,
        }
    }

    /// Appends the command as `event`, with `first` in front of its own fields.
    pub fn emit(&self, event: Event, first: &[Option<(Name, Value<'_>)>], out: &mut Batch) {
        let ids: Vec<_> = self.waits_for.iter().map(|signal| signal.id).collect();
        let fields = (first.iter().copied().flatten())
            .chain(field::public(&self.body).filter(|(name, _)| COMMAND_KEYS.contains(name)))
            .chain(self.kernel.iter().flat_map(|kernel| field::public(&kernel.body)))
            .chain((!ids.is_empty()).then_some((key::WAITS_FOR, Value::List(&ids))));
        out.push(event, fields);
        hide(&self.hidden, out);
    }
}

/// The fields of an enqueue record that describe the command. The others describe the call.
pub const COMMAND_KEYS: [Name; 4] = [key::BYTES, key::GLOBAL, key::LOCAL, key::DIRECTION];

/// The commands of one process that are not placed yet, by key.
#[derive(Default)]
pub struct Commands {
    open: HashMap<u64, Box<Command>>,
    /// Keys in order of enqueue; some may be placed already.
    order: VecDeque<u64>,
    /// The id and the key of each command whose result has come.
    collected: Vec<(u64, u64)>,
}

impl Commands {
    pub fn enqueue(&mut self, key: u64, command: Command) {
        command.queue.unseen.borrow_mut().push_back((command.event.end_ns, key));
        self.order.push_back(key);
        self.open.insert(key, command.into());
    }

    /// Takes a command's result. Two threads may both have collected it.
    pub fn collect(&mut self, key: u64, stamps: [u64; 4], error: i32, at_ns: i64) {
        let Some(command) = self.open.get_mut(&key).filter(|command| command.stamps.is_none()) else {
            return;
        };
        (command.stamps, command.event.error) = (Some(stamps), error);
        self.collected.push((command.event.id, key));
        match command.seen_ns {
            Some(_) => {}
            // A command can fail before those that it waits for are over.
            None if error != 0 => command.seen_ns = Some(at_ns),
            None => self.see(vec![key], at_ns),
        }
    }

    /// Notes that all which was enqueued in `queue` by `enqueued_ns` was complete at `at_ns`.
    pub fn see_queue(&mut self, queue: &Queue, enqueued_ns: i64, at_ns: i64) {
        let mut keys = Vec::new();
        take_unseen(queue, enqueued_ns, &mut keys);
        self.see(keys, at_ns);
    }

    /// Notes that these commands were complete at `at_ns`, and so was all that they waited for.
    pub fn see(&mut self, mut keys: Vec<u64>, at_ns: i64) {
        while let Some(key) = keys.pop() {
            if let Some(command) = self.open.get_mut(&key).filter(|command| command.seen_ns.is_none()) {
                command.seen_ns = Some(at_ns);
                keys.extend(command.waits_for.iter().filter_map(|signal| signal.command));
                if command.follows_its_queue() {
                    take_unseen(&command.queue, command.event.start_ns, &mut keys);
                }
            }
        }
    }

    /// Removes the commands whose results have come, in order of enqueue.
    pub fn take_collected(&mut self) -> Vec<Command> {
        self.collected.sort();
        let taken: Vec<_> =
            self.collected.drain(..).filter_map(|(_, key)| Some(*self.open.remove(&key)?)).collect();
        for command in &taken {
            let mut unseen = command.queue.unseen.borrow_mut();
            while unseen.front().is_some_and(|(_, key)| !self.open.contains_key(key)) {
                unseen.pop_front();
            }
        }
        taken
    }

    /// Removes every command, in order of enqueue.
    pub fn take_all(&mut self) -> Vec<Command> {
        let mut all: Vec<_> = self.open.drain().map(|(_, command)| *command).collect();
        all.sort_by_key(|command| command.event.id);
        all
    }

    /// When the oldest command that is not placed yet was enqueued.
    pub fn oldest_ns(&mut self) -> Option<i64> {
        if self.order.len() > 2 * self.open.len() + Batch::SIZE {
            self.order.retain(|key| self.open.contains_key(key));
        }
        loop {
            match self.open.get(self.order.front()?) {
                Some(command) => return Some(command.event.start_ns),
                None => self.order.pop_front(),
            };
        }
    }
}

fn take_unseen(queue: &Queue, enqueued_ns: i64, keys: &mut Vec<u64>) {
    let mut unseen = queue.unseen.borrow_mut();
    let count = unseen.iter().take_while(|(call_end_ns, _)| *call_end_ns <= enqueued_ns).count();
    keys.extend(unseen.drain(..count).map(|(_, key)| key));
}
