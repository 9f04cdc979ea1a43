//! Commands between their enqueue and their place on the timeline: who waits for whom, and when each
//! was first known to be complete.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::model::{Command, Queue};
use crate::Batch;

/// How long a command is held back for the result of one that it waited for. That normally comes within microseconds.
const PATIENCE_NS: i64 = 1_000_000_000;

/// The commands of one process that are not placed yet, by key.
#[derive(Default)]
pub struct Commands {
    open: HashMap<u64, Box<Command>>,
    /// Keys in order of enqueue; some may be placed already.
    order: VecDeque<u64>,
    /// The id and the key of each command whose result has come.
    collected: Vec<(u64, u64)>,
    /// Memory for the keys that are still to be marked as seen.
    to_see: Vec<u64>,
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
            None => self.see([key], at_ns),
        }
    }

    /// Notes that all which was enqueued in `queue` by `enqueued_ns` was complete at `at_ns`.
    pub fn see_queue(&mut self, queue: &Queue, enqueued_ns: i64, at_ns: i64) {
        take_unseen(queue, enqueued_ns, &mut self.to_see);
        self.see([], at_ns);
    }

    /// Notes that these commands were complete at `at_ns`, and so was all that they waited for.
    pub fn see(&mut self, complete: impl IntoIterator<Item = u64>, at_ns: i64) {
        let keys = &mut self.to_see;
        keys.extend(complete);
        while let Some(key) = keys.pop() {
            if let Some(command) = self.open.get_mut(&key).filter(|command| command.seen_ns.is_none()) {
                command.seen_ns = Some(at_ns);
                if !command.is_timed {
                    self.collected.push((command.event.id, key));
                }
                keys.extend(command.waits_for.iter().filter_map(|signal| signal.command));
                if command.follows_its_queue() {
                    take_unseen(&command.queue, command.event.start_ns, keys);
                }
            }
        }
    }

    /// Removes the commands whose results have come, in order of enqueue.
    ///
    /// Queues are collected in turn, so a command's result may come before that of one in its wait list, which must
    /// be placed first. At `now_ns`, such a command stays, with those after it. Without that, none does.
    pub fn take_collected(&mut self, now_ns: Option<i64>) -> Vec<Command> {
        self.collected.sort();
        let stays = |(_, key): &(u64, u64)| now_ns.is_some_and(|now_ns| self.awaits_a_result(*key, now_ns));
        let count = self.collected.iter().position(stays).unwrap_or(self.collected.len());
        let mut taken = Vec::with_capacity(count);
        taken.extend(self.collected.drain(..count).filter_map(|(_, key)| Some(*self.open.remove(&key)?)));
        for command in &taken {
            let mut unseen = command.queue.unseen.borrow_mut();
            while unseen.front().is_some_and(|(_, key)| !self.open.contains_key(key)) {
                unseen.pop_front();
            }
        }
        taken
    }

    /// Whether one in the command's wait list has lately been seen complete, and its result is still to come.
    fn awaits_a_result(&self, key: u64, now_ns: i64) -> bool {
        let wait_list = self.open.get(&key).into_iter().flat_map(|command| &command.waits_for);
        wait_list.filter_map(|signal| self.open.get(&signal.command?)).any(|awaited| {
            let is_recent = awaited.seen_ns.is_some_and(|seen_ns| now_ns - seen_ns < PATIENCE_NS);
            is_recent && awaited.is_timed && awaited.stamps.is_none()
        })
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
