//! The commands of one queue that we hold an event for.
//!
//! Several threads may collect at once, and none waits for another or holds the lock while it asks the
//! driver. So a command stays listed until it is recorded, two threads may both record it, and its
//! event is released only when no other thread can be asking about it.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use clscope_core::Category;
use clscope_core::recording::format::{field, record};
use opencl_sys::{CL_COMPLETE, cl_int};

use super::devices::Device;
use super::sampler::Class;
use crate::api::{Driver, Handle};
use crate::recorder::Writer;
use crate::sys::clock;
use crate::sys::sync::lock;

/// How many commands are looked at between two takings of the lock.
const BATCH: usize = 32;
/// From this many pending commands on, enqueues collect too, so that a program that never waits does
/// not pile up events.
const BACKLOG: usize = 2048;

#[derive(Clone, Copy, Default)]
pub struct Command {
    pub event: usize,
    pub key: u64,
    /// The ticks of its enqueue call.
    pub start: u64,
    pub end: u64,
    /// What is to learn its duration, under `--sample`.
    pub class: Option<&'static Class>,
}

/// How far a collection looks past commands that are still running, in a queue that is out of order.
#[derive(Clone, Copy)]
pub enum Effort {
    Quick = 32,
    Thorough = 2048,
}

pub struct Pushed {
    /// The queue was idle, and must be listed as busy.
    pub first: bool,
    /// It is time to collect.
    pub backlog: bool,
}

struct List {
    device: &'static Device,
    in_order: bool,
    /// Each command with its rising number.
    commands: VecDeque<(u64, Command)>,
    pushed: u64,
    /// How many threads are asking about copies of commands.
    askers: u32,
    /// Events of recorded commands, to be released by the last asker.
    recorded: Vec<usize>,
    listed: bool,
}

pub struct Pending {
    list: Mutex<List>,
    collectors: AtomicU32,
    /// Commands that were enqueued by this tick are over, since the program has finished the queue.
    pub finished: AtomicU64,
    /// The program has flushed the commands whose enqueue calls began by this tick.
    flushed: AtomicU64,
}

impl Pending {
    pub fn new(device: &'static Device) -> Self {
        let (commands, recorded) = Default::default();
        let list = List { device, in_order: true, commands, pushed: 0, askers: 0, recorded, listed: false };
        Self { list: list.into(), collectors: 0.into(), finished: 0.into(), flushed: 0.into() }
    }

    /// Serves a new queue that has the same handle.
    pub fn reset(&self, device: &'static Device, in_order: bool) {
        let mut list = lock(&self.list);
        (list.device, list.in_order) = (device, in_order);
    }

    pub fn device(&self) -> &'static Device {
        lock(&self.list).device
    }

    pub fn in_order(&self) -> bool {
        lock(&self.list).in_order
    }

    #[inline]
    pub fn push(&self, command: Command) -> Pushed {
        let list = &mut *lock(&self.list);
        list.pushed += 1;
        list.commands.push_back((list.pushed, command));
        let backlog = list.pushed.is_multiple_of(256) && list.commands.len() >= BACKLOG;
        Pushed { first: !std::mem::replace(&mut list.listed, true), backlog }
    }

    /// How many commands there have been.
    pub fn pushed(&self) -> u64 {
        lock(&self.list).pushed
    }

    /// Notes that the program has flushed the commands whose enqueue calls began by this tick.
    pub fn flushed_at(&self, tick: u64) {
        self.flushed.fetch_max(tick, Relaxed);
    }

    /// The same for those up to a command that the program has seen to be over. The search is short, since
    /// such a command is near the front, or else is no longer listed.
    pub fn flushed_through(&self, event: Handle) {
        let list = lock(&self.list);
        let mut oldest = list.commands.iter().take(BACKLOG).map(|(_, command)| command);
        if let Some(command) = oldest.find(|command| command.event == event as usize) {
            self.flushed_at(command.start);
        }
    }

    /// Releases the events without recording their commands.
    pub fn abandon(&self) {
        let mut list = lock(&self.list);
        let commands = std::mem::take(&mut list.commands);
        release_unless_asked_about(list, commands.into_iter().map(|(_, command)| command.event));
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.list).commands.is_empty()
    }

    pub fn is_being_collected(&self) -> bool {
        self.collectors.load(Acquire) > 0
    }

    /// Says whether the queue can be taken off the busy list, and if so frees its memory.
    pub fn retire_if_idle(&self) -> bool {
        let mut list = lock(&self.list);
        if list.commands.is_empty() && !self.is_being_collected() {
            (list.listed, list.commands, list.recorded) = Default::default();
        }
        !list.listed
    }

    /// Records and releases the finished commands, and says whether that was all of them.
    pub fn collect(&self, writer: &Writer, effort: Effort) -> bool {
        self.collect_where(writer, effort as usize, |_| true)
    }

    /// The same for one finished command that may be far down an out-of-order queue.
    pub fn collect_event(&self, writer: &Writer, event: Handle) {
        if !self.in_order() {
            self.collect_where(writer, 0, |command| command.event == event as usize);
        }
    }

    fn collect_where(&self, writer: &Writer, patience: usize, wanted: impl Fn(&Command) -> bool) -> bool {
        if writer.in_event_callback.get() {
            return false;
        }
        if self.is_empty() {
            return true;
        }
        self.collectors.fetch_add(1, Relaxed);
        let (finished, flushed) = (self.finished.load(Relaxed), self.flushed.load(Relaxed));
        let mut scan = Scan { after: 0, finished, flushed, patience, blocked_from: u64::MAX, all_done: true };
        // Commands that other threads add meanwhile are not our business.
        let mut last = None;
        loop {
            let mut batch = [(0, Command::default()); BATCH];
            let mut list = lock(&self.list);
            let (device, in_order, last) = (list.device, list.in_order, *last.get_or_insert(list.pushed));
            let first = list.commands.partition_point(|(number, _)| *number <= scan.after);
            let next =
                list.commands.range(first..).filter(|(number, command)| *number <= last && wanted(command));
            let count = batch.iter_mut().zip(next).map(|(slot, entry)| *slot = *entry).count();
            if count == 0 {
                break;
            }
            list.askers += 1;
            drop(list);
            let asked =
                catch_unwind(AssertUnwindSafe(|| scan.ask(writer, device, in_order, &mut batch[..count])));
            // The turn must end even after a panic, or no event of this queue could be released again.
            let (done, more) = asked.unwrap_or_else(|panic| {
                self.remove(&mut []);
                self.collectors.fetch_sub(1, Release);
                resume_unwind(panic)
            });
            self.remove(&mut batch[..done]);
            if !more || count < BATCH {
                break;
            }
        }
        self.collectors.fetch_sub(1, Release);
        scan.all_done
    }

    /// Ends a turn of asking, in which these commands were recorded.
    fn remove(&self, done: &mut [(u64, Command)]) {
        let mut list = lock(&self.list);
        let mut removed = 0;
        for index in 0..done.len() {
            let number = done[index].0;
            let place = match list.commands.front() {
                Some(&(first, _)) if first == number => Ok(0),
                _ => list.commands.binary_search_by_key(&number, |entry| entry.0),
            };
            if let Some(entry) = place.ok().and_then(|place| list.commands.remove(place)) {
                done[removed] = entry;
                removed += 1;
            }
        }
        list.askers -= 1;
        release_unless_asked_about(list, done[..removed].iter().map(|(_, command)| command.event));
    }
}

/// Releases events that are no longer listed, or leaves that to the last thread that is still asking.
fn release_unless_asked_about(mut list: MutexGuard<'_, List>, events: impl Iterator<Item = usize>) {
    if list.askers > 0 {
        return list.recorded.extend(events);
    }
    let (driver, others) = (list.device.driver, std::mem::take(&mut list.recorded));
    drop(list);
    events.chain(others).for_each(|event| driver.release(event as Handle));
}

/// One walk down a queue's commands.
struct Scan {
    /// The number of the last command looked at.
    after: u64,
    finished: u64,
    flushed: u64,
    /// How many more running commands it may pass in a queue that is out of order.
    patience: usize,
    /// In an in-order queue, commands enqueued after this tick are behind one that is running.
    blocked_from: u64,
    all_done: bool,
}

impl Scan {
    /// Records the finished commands of `batch` and moves them to its front. Returns how many they are,
    /// and whether to look further.
    fn ask(
        &mut self,
        writer: &Writer,
        device: &Device,
        in_order: bool,
        batch: &mut [(u64, Command)],
    ) -> (usize, bool) {
        let (mut results, mut done, mut more) = ([[0; 5]; BATCH], 0, true);
        for index in 0..batch.len() {
            let (number, command) = batch[index];
            more = command.start <= self.blocked_from;
            if !more {
                break;
            }
            self.after = number;
            let event = command.event as Handle;
            // Some drivers flush a queue when asked for a status, which would change how the program's work is batched.
            let may_poll = command.start <= self.flushed || device.driver.has_end_time(event);
            let result =
                if may_poll { result(device.driver, event, command.end <= self.finished) } else { None };
            if let Some((status, [queued, submit, start, end])) = result {
                if status != CL_COMPLETE {
                    writer.fact(record::FAILED, |body| {
                        body.number(field::COMMAND, command.key).number(field::ERROR, (status as u32).into())
                    });
                }
                let is_marker = command.key & 7 == u64::from(Category::SYNC.0);
                match command.class {
                    Some(class) if status != CL_COMPLETE => class.see_failure(),
                    Some(class) => class.see([queued, submit, start, end], !is_marker),
                    None => {}
                }
                (batch[done], results[done]) = (batch[index], [command.key, queued, submit, start, end]);
                done += 1;
                continue;
            }
            self.all_done = false;
            if in_order {
                self.blocked_from = self.blocked_from.min(command.end);
            } else if self.patience == 0 {
                more = false;
                break;
            } else {
                self.patience -= 1;
            }
        }
        let now = clock::tick();
        if done > 0 {
            let results = results[..done].as_flattened().iter().copied();
            writer.record(record::DONE, now, now, |body| body.list(field::RESULTS, results));
        }
        (done, more)
    }
}

/// The status and the timestamps of a command, unless it is still running.
///
/// Some drivers give timestamps for a running command, so the status comes first. For one that is known
/// to be `over`, timestamps show that it did not fail, which saves a fifth of the queries.
fn result(driver: Driver, event: Handle, over: bool) -> Option<(cl_int, [u64; 4])> {
    let early = over.then(|| driver.stamps(event));
    let status =
        if early.is_some_and(|stamps| !stamps.contains(&0)) { CL_COMPLETE } else { driver.status(event) };
    match status {
        CL_COMPLETE => {
            Some((status, early.filter(|stamps| stamps[3] != 0).unwrap_or_else(|| driver.stamps(event))))
        }
        ..CL_COMPLETE => Some((status, [0; 4])),
        _ => None,
    }
}
