//! The ordering that the program has asked for, as vector clocks.
//!
//! Commands are laid in *chains*, in which each comes after the one before. An in-order queue is mostly one chain.
//! What the host has seen to be complete comes before everything that it does later, on any thread, since we
//! cannot see how threads order themselves. A completion callback shows the host that too, but whether the program waits
//! for the callback is not seen. So a chain is forgotten only once all of it has been *awaited* in some other way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clscope_evidence::Command;
use foldhash::{HashMap, HashSet};
use opencl_sys::{CL_RUNNING, cl_int};

/// Past this many chains, the oldest is taken to be complete. That can hide a race, but not invent one.
const MAX_CHAINS: usize = 256;

/// A command or a user event. Ids rise in the order of the calls, and a chain has the id of its first member.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Point {
    pub chain: u64,
    pub id: u64,
}

/// For each chain, its last member that comes before something.
#[derive(Clone, Default)]
pub struct Clock(BTreeMap<u64, u64>);

impl Clock {
    pub fn has(&self, point: Point) -> bool {
        self.0.get(&point.chain).is_some_and(|&id| id >= point.id)
    }

    pub fn join(&mut self, other: &Self) {
        for (&chain, &id) in &other.0 {
            let ours = self.0.entry(chain).or_default();
            *ours = id.max(*ours);
        }
    }
}

/// A command in its place in the ordering.
#[derive(Default)]
pub struct Step {
    pub command: Command,
    pub point: Point,
    /// What comes before it, and itself.
    pub clock: Clock,
    pub queue: u64,
    /// The user events that were not set when it was enqueued, and behind which a driver may hold it back.
    possible_gates: BTreeSet<u64>,
}

impl Step {
    /// Something that the host does at once. It comes after only what the host knows to be complete.
    pub fn of_host(command: Command) -> Self {
        Self { command, ..Self::default() }
    }

    /// What is complete once its event has this status, if anything is.
    pub fn complete_at(&self, status: cl_int) -> Option<Clock> {
        let mut clock = (status <= CL_RUNNING).then(|| self.clock.clone())?;
        if status == CL_RUNNING {
            clock.0.entry(self.point.chain).and_modify(|id| *id -= 1);
        }
        Some(clock)
    }
}

/// How a command bears on the others in an out-of-order queue, or in other queues.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bearing {
    Plain,
    /// Without a wait list, it comes after all that is in its queue.
    Marker,
    /// A marker that also comes before all that follows in its queue.
    Barrier,
    /// It signals or awaits semaphores, which are taken to be all the same one.
    Semaphore,
}

/// How the host has come to know that commands are complete.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum News {
    /// By a wait or a poll, or by a callback that itself goes on with the work.
    Awaited,
    /// By a callback that the program may not wait for.
    CalledBack,
}

struct Chain {
    last: u64,
    /// The last member that the host knows to be complete.
    complete: u64,
    /// The last one of which it knows that from more than a callback.
    awaited: u64,
}

#[derive(Default)]
struct Queue {
    number: u64,
    is_out_of_order: bool,
    references: u32,
    /// The first thread that has enqueued in it, and whether another has too.
    thread: Option<usize>,
    has_several_threads: bool,
    /// What the next command comes after in any case.
    floor: Clock,
    all: Clock,
    /// The commands up to this id have been flushed by the program.
    flushed: u64,
    /// Those of its last command. Intel's driver holds back all that follows a gated command, also out of order.
    possible_gates: BTreeSet<u64>,
}

#[derive(Default)]
pub struct Order {
    last_id: u64,
    queues_made: u64,
    chains: BTreeMap<u64, Chain>,
    queues: HashMap<u64, Queue>,
    /// The program's events, with how many references it has.
    events: HashMap<u64, (Arc<Step>, u32)>,
    /// The chains of the user events that are not set.
    gates: HashSet<u64>,
    semaphores: Clock,
    /// Commands, and those in other queues that they wait for and that are not flushed.
    unflushed: Vec<(Arc<Step>, Arc<Step>)>,
    /// Whether a chain has been given up since this was last cleared.
    pub has_overflowed: bool,
}

impl Order {
    pub fn add_queue(&mut self, handle: u64, is_out_of_order: bool) {
        self.queues_made += 1;
        let queue = Queue { number: self.queues_made, is_out_of_order, references: 1, ..Queue::default() };
        self.queues.insert(handle, queue);
    }

    pub fn retain_queue(&mut self, handle: u64) {
        self.queues.entry(handle).and_modify(|queue| queue.references += 1);
    }

    pub fn release_queue(&mut self, handle: u64) {
        self.flush(handle);
        if let Some(queue) = self.queues.get_mut(&handle) {
            queue.references = queue.references.saturating_sub(1);
            if queue.references == 0 {
                self.queues.remove(&handle);
            }
        }
    }

    pub fn is_out_of_order(&self, queue: u64) -> bool {
        self.queues.get(&queue).is_none_or(|queue| queue.is_out_of_order)
    }

    pub fn may_run_beside_others(&self, queue: u64) -> bool {
        self.queues.len() > 1 || self.is_out_of_order(queue)
    }

    pub fn note_thread(&mut self, queue: u64, thread: usize) {
        if let Some(queue) = self.queues.get_mut(&queue) {
            queue.has_several_threads |= *queue.thread.get_or_insert(thread) != thread;
        }
    }

    pub fn has_several_threads(&self, queue: u64) -> bool {
        self.queues.get(&queue).is_some_and(|queue| queue.has_several_threads)
    }

    /// Whether the program has yet to flush a command that may not be complete.
    pub fn is_unflushed(&self, step: &Step) -> bool {
        self.queues.get(&step.queue).is_some_and(|its| its.flushed < step.point.id)
            && !self.is_complete(step.point)
    }

    pub fn is_last_reference(&self, queue: u64) -> bool {
        self.queues.get(&queue).is_some_and(|queue| queue.references == 1)
    }

    pub fn add_event(&mut self, handle: u64, step: Arc<Step>) {
        self.events.insert(handle, (step, 1));
    }

    pub fn retain_event(&mut self, handle: u64) {
        self.events.entry(handle).and_modify(|(_, references)| *references += 1);
    }

    pub fn release_event(&mut self, handle: u64) {
        if let Some((_, references)) = self.events.get_mut(&handle) {
            *references -= 1;
            if *references == 0 {
                self.events.remove(&handle);
            }
        }
    }

    pub fn step_of(&self, event: u64) -> Option<Arc<Step>> {
        self.events.get(&event).map(|(step, _)| step.clone())
    }

    pub fn add_user_event(&mut self, handle: u64) {
        self.last_id += 1;
        let id = self.last_id;
        self.gates.insert(id);
        let (point, clock) = (Point { chain: id, id }, Clock([(id, id)].into()));
        let step = Step { point, clock, possible_gates: [id].into(), ..Step::default() };
        self.add_event(handle, Arc::new(step));
    }

    pub fn set_user_event(&mut self, handle: u64) {
        if let Some(step) = self.step_of(handle) {
            self.gates.remove(&step.point.chain);
        }
    }

    /// Whether a command waits, however indirectly, for a user event that is not set.
    pub fn is_gated(&self, step: &Step) -> bool {
        step.clock.0.keys().any(|chain| self.gates.contains(chain))
    }

    /// Whether it is gated, or would be if every queue ran its commands in order.
    pub fn may_be_gated(&self, step: &Step) -> bool {
        self.is_gated(step) || step.possible_gates.iter().any(|gate| self.gates.contains(gate))
    }

    pub fn is_complete(&self, point: Point) -> bool {
        self.chains.get(&point.chain).is_none_or(|chain| chain.complete >= point.id)
    }

    pub fn is_awaited(&self, point: Point) -> bool {
        self.chains.get(&point.chain).is_none_or(|chain| chain.awaited >= point.id)
    }

    fn pruned(&self, mut clock: Clock) -> Clock {
        clock
            .0
            .retain(|&chain, &mut id| self.gates.contains(&chain) || !self.is_awaited(Point { chain, id }));
        clock
    }

    pub fn enqueue(
        &mut self,
        handle: u64,
        wait_list: &[u64],
        bearing: Bearing,
        mut command: Command,
    ) -> Arc<Step> {
        if !self.queues.contains_key(&handle) {
            self.add_queue(handle, false);
        }
        let mut queue = self.queues.remove(&handle).unwrap_or_default();
        let awaited: Vec<_> = wait_list.iter().filter_map(|&event| self.step_of(event)).collect();
        let awaits_all = matches!(bearing, Bearing::Marker | Bearing::Barrier) && wait_list.is_empty();
        let mut clock = if awaits_all { queue.all.clone() } else { queue.floor.clone() };
        awaited.iter().for_each(|step| clock.join(&step.clock));
        if bearing == Bearing::Semaphore {
            clock.join(&self.semaphores);
        }
        let mut clock = self.pruned(clock);
        let point = self.extend_chain(&clock, &queue.all);
        clock.0.insert(point.chain, point.id);

        if bearing == Bearing::Semaphore {
            self.semaphores = clock.clone();
        }
        if bearing == Bearing::Barrier || !queue.is_out_of_order {
            queue.floor = clock.clone();
        }
        queue.all.join(&clock);
        queue.all = self.pruned(queue.all);
        command.queue = Some(queue.number);
        queue.possible_gates.extend(awaited.iter().flat_map(|step| &step.possible_gates));
        queue.possible_gates.retain(|gate| self.gates.contains(gate));
        let possible_gates = queue.possible_gates.clone();
        let step = Arc::new(Step { command, point, clock, queue: handle, possible_gates });
        for other in awaited {
            // This queue is out of the table just now, so only another can be found.
            if self.is_unflushed(&other) && self.unflushed.len() < MAX_CHAINS {
                self.unflushed.push((step.clone(), other));
            }
        }
        self.queues.insert(handle, queue);
        step
    }

    /// A place for a command that comes after `clock`: the end of a chain that its queue has, or a new chain.
    fn extend_chain(&mut self, clock: &Clock, in_queue: &Clock) -> Point {
        self.last_id += 1;
        let id = self.last_id;
        let ends_at = |chain: &u64, last: u64| self.chains.get(chain).is_some_and(|it| it.last == last);
        let ends = clock.0.iter().filter(|&(chain, &last)| ends_at(chain, last));
        let best = ends.max_by_key(|&(&chain, &last)| (in_queue.has(Point { chain, id: last }), last));
        let chain = best.map_or(id, |(&chain, _)| chain);
        self.chains.entry(chain).or_insert(Chain { last: id, complete: 0, awaited: 0 }).last = id;
        if self.chains.len() > MAX_CHAINS {
            let complete = self.chains.iter().find(|(_, it)| it.complete == it.last).map(|(&chain, _)| chain);
            if let Some(complete) = complete {
                self.chains.remove(&complete);
            } else {
                self.chains.pop_first();
                self.has_overflowed = true;
            }
        }
        Point { chain, id }
    }

    pub fn flush(&mut self, handle: u64) {
        if let Some(queue) = self.queues.get_mut(&handle) {
            queue.flushed = self.last_id;
        }
        self.unflushed.retain(|(_, awaited)| awaited.queue != handle);
    }

    pub fn flush_queue_of(&mut self, step: &Step) {
        self.flush(step.queue);
    }

    /// All that has been enqueued in a queue.
    pub fn contents(&self, queue: u64) -> Clock {
        self.queues.get(&queue).map(|queue| queue.all.clone()).unwrap_or_default()
    }

    /// The host now knows that all this is complete. Gives the waits among it for commands that were never flushed.
    pub fn learn(&mut self, clock: &Clock, news: News) -> Vec<(Arc<Step>, Arc<Step>)> {
        for (chain, &id) in &clock.0 {
            if let Some(known) = self.chains.get_mut(chain) {
                known.complete = known.complete.max(id);
                if news == News::Awaited {
                    known.awaited = known.awaited.max(id);
                }
                if known.awaited == known.last {
                    self.chains.remove(chain);
                }
            }
        }
        self.unflushed.extract_if(.., |(waiter, _)| clock.has(waiter.point)).collect()
    }
}
