//! The program's queues, and the commands in them whose timestamps we have yet to collect.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use clscope_core::recording::format::{field, record};
use foldhash::HashMap;

use super::devices::Devices;
use super::pending::{Command, Effort, Pending};
use super::profiling::{KeptOff, ProfilingSwitch, Wish};
use super::slots::slot;
use crate::api::types::*;
use crate::api::{DispatchTable, Driver};
use crate::recorder::Writer;
use crate::sys::clock;
use crate::sys::sync::lock;

/// What the program asked for, of a queue on which we turned profiling on.
#[derive(Clone)]
pub enum Asked {
    /// This bit field, to `clCreateCommandQueue`.
    Bits(cl_command_queue_properties),
    /// This list with its terminator, or no list.
    List(Vec<cl_queue_properties>),
}

/// Stands for a handle, and so for each of the queues that the driver gives it to in turn. It outlives
/// the program's last reference, since events can still be asked about their queue.
#[repr(align(128))]
pub struct Queue {
    handle: usize,
    pub pending: Pending,
    pub device_serial: AtomicU64,
    pub profiling: ProfilingSwitch,
    /// `None` unless the queue's profiling is to be hidden.
    pub asked: Mutex<Option<Asked>>,
    /// Whether a pending command may wait for one in another queue.
    pub linked: AtomicBool,
    /// Whether an enqueue has failed because we asked for an event.
    pub refuses_events: AtomicBool,
    /// Whether it only notes its enqueues down, so that they make no commands.
    pub only_records: AtomicBool,
    /// The address of the [`Writer`] that enqueued last.
    user: AtomicUsize,
    /// The tick of the last wait that collected all, if there was one since the background thread looked.
    waited: AtomicU64,
}

impl Queue {
    pub fn handle(&self) -> Handle {
        self.handle as Handle
    }

    /// See [`ProfilingSwitch::prepare`].
    #[inline(always)]
    pub fn prepare_profiling(
        &'static self,
        writer: &Writer,
        table: &'static DispatchTable,
        wish: Wish,
    ) -> Option<KeptOff> {
        let set = move |on| writer.untraced(|| Driver::behind(table).set_profiling(self.handle(), on));
        self.profiling.prepare(writer, wish, move |on| set(on) == Some(true))
    }

    /// Whether the thread of `writer` may ask about its events, though the program is not waiting for them there.
    fn is_open_to(&self, writer: &Writer) -> bool {
        self.user.load(Relaxed) == std::ptr::from_ref(writer).addr() || self.pending.device().thread_safe
    }
}

/// The queues that a thread used last, so that it finds them without a shared lock.
#[derive(Default)]
pub struct QueueCache([Cell<Option<&'static Queue>>; 32]);

#[derive(Default)]
pub struct Queues {
    known: RwLock<HashMap<usize, &'static Queue>>,
    /// The queues that may have pending commands.
    busy: Mutex<Vec<&'static Queue>>,
    /// Whether any queue's profiling has ever been hidden.
    pub hiding: AtomicBool,
    /// Whether we have stopped holding events.
    abandoned: AtomicBool,
}

impl Queues {
    /// The queue with this handle, if we have seen it. Does not touch the handle.
    #[inline(always)]
    pub fn find(&self, cache: &QueueCache, handle: Handle) -> Option<&'static Queue> {
        let slot = slot(&cache.0, handle);
        if slot.get().is_none_or(|queue| queue.handle != handle as usize) {
            slot.set(self.look_up(handle));
        }
        slot.get()
    }

    #[cold]
    fn look_up(&self, handle: Handle) -> Option<&'static Queue> {
        self.known.read().unwrap_or_else(PoisonError::into_inner).get(&(handle as usize)).copied()
    }

    /// Records that the handle now stands for a new queue.
    pub fn add(
        &self,
        writer: &Writer,
        devices: &Devices,
        driver: Driver,
        handle: Handle,
        asked: Option<Asked>,
    ) -> &'static Queue {
        let device = devices.of_queue(writer, driver, handle);
        let properties: u64 =
            driver.get(DispatchTable::clGetCommandQueueInfo, handle, CL_QUEUE_PROPERTIES).unwrap_or(0);
        let in_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        writer.fact(record::QUEUE, |body| {
            body.number(field::QUEUE, handle as u64).number(field::DEVICE, device.serial);
            body.flag(field::OWN_PROFILING, asked.is_none() && properties & CL_QUEUE_PROFILING_ENABLE != 0);
            body.flag(field::OUT_OF_ORDER, !in_order)
        });
        device.read_timer(writer);
        self.hiding.fetch_or(asked.is_some(), Relaxed);
        let new = || {
            let pending = Pending::new(device);
            &*Box::leak(Box::new(Queue {
                handle: handle as usize,
                pending,
                device_serial: 0.into(),
                profiling: ProfilingSwitch::default(),
                asked: None.into(),
                linked: false.into(),
                refuses_events: false.into(),
                only_records: false.into(),
                user: 0.into(),
                waited: 0.into(),
            }))
        };
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        let queue = *known.entry(handle as usize).or_insert_with(new);
        queue.pending.reset(device, in_order);
        queue.device_serial.store(device.serial, Relaxed);
        queue.profiling.reset(asked.is_some() && device.switches_profiling);
        queue.refuses_events.store(false, Relaxed);
        queue.only_records.store(properties & CL_QUEUE_RECORDABLE_QCOM != 0, Relaxed);
        *lock(&queue.asked) = asked;
        queue
    }

    /// Takes over a reference to a new command's event.
    #[inline]
    pub fn push(&self, writer: &Writer, queue: &'static Queue, command: Command) {
        queue.user.store(std::ptr::from_ref(writer).addr(), Relaxed);
        let pushed = queue.pending.push(command);
        if pushed.first {
            lock(&self.busy).push(queue);
        }
        // The locks that were just taken order this load: either it sees the flag, or `abandon` saw the command.
        if self.abandoned.load(Relaxed) {
            queue.pending.abandon();
        } else if pushed.backlog {
            let _own = writer.own_work();
            queue.pending.collect(writer, Effort::Quick);
            writer.keep_clock_known();
        }
    }

    /// Releases every event that we hold, and any that calls under way are about to give us.
    pub fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
        let busy = lock(&self.busy).clone();
        busy.iter().for_each(|queue| queue.pending.abandon());
    }

    /// Collects what a wait of the program for this queue, or one event of it, may have covered.
    pub fn collect_after_wait(&self, writer: &Writer, queue: &Queue, event: Option<Handle>) {
        let (linked, tick) = (queue.linked.load(Relaxed), clock::tick());
        if queue.pending.collect(writer, Effort::Quick) {
            queue.waited.store(tick, Relaxed);
            queue.linked.store(false, Relaxed);
        } else if let Some(event) = event {
            queue.pending.collect_event(writer, event);
        }
        if linked {
            self.collect_all(writer);
        }
    }

    pub fn collect_all(&self, writer: &Writer) {
        self.snapshot(writer).for_each(|queue| _ = queue.pending.collect(writer, Effort::Quick));
    }

    /// Gives up our references to all finished commands, also those that another thread is collecting.
    pub fn settle(&self, writer: &Writer) {
        let deadline = Instant::now() + Duration::from_millis(250);
        for queue in self.snapshot(writer) {
            queue.pending.collect(writer, Effort::Thorough);
            while queue.pending.is_being_collected() && Instant::now() < deadline {
                std::thread::yield_now();
            }
        }
    }

    /// One round of the background thread. Gives a tick by which all finished commands are collected, and
    /// says whether any that it can collect are still running. A round that `may_be_last` leaves nothing to the program.
    pub fn collect_in_background(&self, writer: &Writer, may_be_last: bool) -> (u64, bool) {
        let (mut timed, mut tick, mut running) = (Vec::new(), clock::tick(), false);
        for queue in self.snapshot(writer).filter(|queue| queue.pending.device().thread_safe) {
            let device = queue.pending.device();
            if !timed.contains(&device.serial) {
                timed.push(device.serial);
                device.read_timer(writer);
            }
            match queue.waited.swap(0, Relaxed) {
                // A program that waits often collects by itself. We would only contend for the driver's locks.
                waited @ 1.. if !may_be_last && !queue.pending.is_empty() => {
                    (tick, running) = (tick.min(waited), true)
                }
                _ => running |= !queue.pending.collect(writer, Effort::Thorough),
            }
        }
        lock(&self.busy).retain(|queue| !queue.pending.retire_if_idle());
        (tick, running)
    }

    /// Whether no queue has commands to collect.
    pub fn is_idle(&self) -> bool {
        lock(&self.busy).is_empty()
    }

    /// The busy queues that the thread of `writer` may collect from.
    fn snapshot(&self, writer: &Writer) -> impl Iterator<Item = &'static Queue> {
        let busy = lock(&self.busy).clone();
        busy.into_iter().filter(|queue| queue.is_open_to(writer))
    }
}
