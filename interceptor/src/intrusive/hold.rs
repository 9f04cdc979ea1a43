//! Runs code of ours just before a launch starts and just after it ends, while nothing that depends on it runs.
//!
//! Usually the program's thread waits for that. It must not if the launch may depend on something that the thread
//! has yet to do, such as setting a user event. Then the launch is put between two gates, which are user events
//! of ours, and a thread of our own does the waiting. A marker behind the second gate [stands in](stand_ins) for it.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use foldhash::HashSet;
use opencl_sys::*;

use super::call::Call;
use super::memory::Access;
use super::owned::{Owned, Result, check};
use super::patience::poll;
use super::stand_ins;
use crate::api::driver::version;
use crate::api::{DispatchTable, Driver, Function, Handle};
use crate::capture::Thread;
use crate::sys::sync::{PerProcess, lock};
use crate::sys::thread::spawn;

/// How long the program's thread waits for earlier commands. They may be waiting for it in ways that we cannot see.
const PATIENCE: Duration = Duration::from_secs(1);

/// The work around one launch. It may run on another thread, after the call has returned.
pub trait Watcher: Send + 'static {
    /// All that the launch waits for is complete.
    fn before(&mut self, access: Access);
    /// The launch is over. It took this long if the driver has timed it. `before` has been called.
    fn after(self, access: Access, ending: Result<Option<u64>>);
    /// The driver has refused the launch, or what it waited for has failed. `before` may have been called.
    fn cancel(self);
}

#[derive(Default)]
struct Holds {
    unset_user_events: HashSet<u64>,
    /// Each has a thread on its way.
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
}

static HOLDS: PerProcess<Mutex<Holds>> = PerProcess::new();

fn holds() -> &'static Mutex<Holds> {
    HOLDS.get_or_init(Mutex::default)
}

pub fn forget() {
    HOLDS.forget();
}

pub fn follow_user_events(call: &mut Call<'_>) {
    match call.function {
        Function::clCreateUserEvent => {
            let made = call.finish().result;
            lock(holds()).unset_user_events.extend((made != 0).then_some(made));
        }
        Function::clSetUserEventStatus => _ = lock(holds()).unset_user_events.remove(&call.words[0]),
        _ => {}
    }
}

/// Makes the launch of `call`, with `watcher` around it. After an error, the launch has not been made.
pub fn watch(call: &mut Call<'_>, watcher: impl Watcher) -> Result {
    let queue = Queue::of(call)?;
    let wait_list: Vec<_> = call.valid_wait_list()?.into_iter().map(|event| event as Handle).collect();
    let ready = queue.marker(&wait_list)?;
    let may_block = !call.thread.is_in_callback() && lock(holds()).unset_user_events.is_empty();
    if may_block && queue.is_over_soon(&ready) {
        watch_here(call, &queue, &ready, watcher);
        Ok(())
    } else if queue.is_single_threaded() {
        Err("it may have to wait for a user event or a callback, which on Oclgrind no other thread can do"
            .into())
    } else {
        watch_between_gates(call, &queue, ready, wait_list, watcher)
    }
}

fn watch_here(call: &mut Call<'_>, queue: &Queue, ready: &Owned, mut watcher: impl Watcher) {
    let access = queue.0;
    if wait(access, ready).is_err() {
        return watcher.cancel();
    }
    watcher.before(access);
    let mut event: Handle = null_mut();
    // SAFETY: the place for the event outlives the call.
    if unsafe { call.proceed(&[("event", &raw mut event as u64)]) }.error != CL_SUCCESS {
        return watcher.cancel();
    }
    let event = Owned::adopt(access.table, event, DispatchTable::clReleaseEvent);
    // SAFETY: this is the program's place for the event, where the driver would have written too.
    let wanted = unsafe { call.handle("event").cast::<Handle>().as_mut() };
    let ending = wait(access, &event);
    let _ours = match wanted {
        Some(wanted) => {
            *wanted = event.hand_over();
            None
        }
        None => Some(event),
    };
    watcher.after(access, ending);
}

fn watch_between_gates(
    call: &mut Call<'_>,
    queue: &Queue,
    ready: Owned,
    mut wait_list: Vec<Handle>,
    mut watcher: impl Watcher,
) -> Result {
    let Access { table, context, device, .. } = queue.0;
    let (first_gate, second_gate) = (queue.gate()?, queue.gate()?);
    let side_queue = Owned::make(table, "making a queue", DispatchTable::clReleaseCommandQueue, |status| {
        // SAFETY: the program's queue keeps both alive.
        unsafe { table.clCreateCommandQueue(context, device, 0, status) }
    })?;

    // Rusticl completes a command only once something waits for it, so the marker comes before the gate.
    wait_list.extend([ready.get(), first_gate.0.get()]);
    let mut event: Handle = null_mut();
    let replacements = [
        ("num_events", wait_list.len() as u64),
        ("wait_list", wait_list.as_ptr() as u64),
        ("event", &raw mut event as u64),
    ];
    // SAFETY: the list and the place for the event outlive the call.
    if unsafe { call.proceed(&replacements) }.error != CL_SUCCESS {
        watcher.cancel();
        return Ok(());
    }
    let launch = Owned::adopt(table, event, DispatchTable::clReleaseEvent);
    // SAFETY: we hold the event.
    let share = || unsafe {
        Owned::retain(table, event, DispatchTable::clRetainEvent, DispatchTable::clReleaseEvent)
    };
    let end = queue.marker(&[event, second_gate.0.get()]);
    // SAFETY: this is the program's place for the event, where the driver would have written too.
    if let Some(wanted) = unsafe { call.handle("event").cast::<Handle>().as_mut() }
        && let Ok(shared) = share()
    {
        *wanted = match end {
            Ok(end) => stand_ins::make(table, &end, shared),
            Err(_) => shared.hand_over(),
        };
    }

    queue.flush();

    let (context, device) = (context as usize, device as usize);
    run_aside(Box::new(move || {
        let access = Access { table, queue: side_queue.get(), context: context as _, device: device as _ };
        if wait_aside(access, &ready).is_err() {
            return watcher.cancel();
        }
        watcher.before(access);
        drop(first_gate);
        watcher.after(access, wait_aside(access, &launch));
        // Once the gate is open the program may exit, and tear its driver down under a release of ours.
        drop((ready, launch, side_queue));
        drop(second_gate);
    }));
    Ok(())
}

/// Runs a job on a thread of its own. If none starts, the job is dropped, which opens its gates.
fn run_aside(job: Box<dyn FnOnce() + Send>) {
    fn run() {
        let job = lock(holds()).jobs.pop_front();
        if let Some((job, thread)) = job.zip(Thread::get()) {
            thread.untraced(job);
        }
    }
    lock(holds()).jobs.push_back(job);
    if spawn(c"clscope-watch", run).is_err() {
        let job = lock(holds()).jobs.pop_back();
        drop(job);
    }
}

/// Waits for a command, and gives its time if the driver has one.
fn wait(access: Access, event: &Owned) -> Result<Option<u64>> {
    // SAFETY: we hold the event.
    let waited = unsafe { access.table.clWaitForEvents(1, &event.get()) };
    ending(access, event, waited)
}

/// The same for a command that has been flushed, without touching its queue. `clWaitForEvents` would, and the
/// program may have that locked while it waits for one of our gates, as it does on rusticl.
fn wait_aside(access: Access, event: &Owned) -> Result<Option<u64>> {
    type Signal = (Mutex<bool>, Condvar);

    unsafe extern "C" fn is_over(_: Handle, _: cl_int, signal: *mut c_void) {
        // SAFETY: this is the reference from below, and the driver calls once.
        let signal = unsafe { Arc::from_raw(signal.cast::<Signal>()) };
        *lock(&signal.0) = true;
        signal.1.notify_one();
    }

    let signal = Arc::<Signal>::default();
    let shared = Arc::into_raw(signal.clone()).cast_mut().cast();
    // SAFETY: we hold the event.
    let status = unsafe { access.table.clSetEventCallback(event.get(), CL_COMPLETE, Some(is_over), shared) };
    if status == CL_SUCCESS {
        drop(signal.1.wait_while(lock(&signal.0), |is_over| !*is_over));
    }
    ending(access, event, status)
}

fn ending(access: Access, event: &Owned, waited: cl_int) -> Result<Option<u64>> {
    let driver = Driver::behind(access.table);
    check("the command", driver.status(event.get()).min(CL_SUCCESS))?;
    check("waiting for the command", waited)?;
    let [_, _, start, end] = driver.stamps(event.get());
    // Rusticl's timestamps are always 0, 1, 2 and 3.
    Ok(end.checked_sub(start).filter(|&ns| ns > 1))
}

/// A user event that is set when it is dropped, so that no failure of ours leaves the program waiting.
struct Gate(Owned, &'static DispatchTable);

impl Drop for Gate {
    fn drop(&mut self) {
        // SAFETY: we hold the event.
        unsafe { self.1.clSetUserEventStatus(self.0.get(), CL_COMPLETE) };
    }
}

/// The program's queue, during its call.
struct Queue(Access);

impl Queue {
    fn of(call: &Call<'_>) -> Result<Self> {
        let queue = call.handle("queue");
        let ask = |name| call.driver().get(DispatchTable::clGetCommandQueueInfo, queue, name);
        let (context, device) =
            ask(CL_QUEUE_CONTEXT).zip(ask(CL_QUEUE_DEVICE)).ok_or("its queue is not valid")?;
        Ok(Self(Access { table: call.table.loader(), queue, context, device }))
    }

    fn gate(&self) -> Result<Gate> {
        let Access { table, context, .. } = self.0;
        // SAFETY: the queue keeps its context alive.
        let make = |status| unsafe { table.clCreateUserEvent(context, status) };
        Ok(Gate(Owned::make(table, "making a user event", DispatchTable::clReleaseEvent, make)?, table))
    }

    /// A command that waits for just what a launch with this wait list would wait for.
    fn marker(&self, wait_list: &[Handle]) -> Result<Owned> {
        let (Access { table, queue, device, .. }, driver) = (self.0, Driver::behind(self.0.table));
        let properties: u64 =
            driver.get(DispatchTable::clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES).unwrap_or(0);
        if wait_list.is_empty() && properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            // Without a list, a marker would wait for every earlier command, and the launch does not.
            return self.marker(&[self.gate()?.0.get()]);
        }
        let (count, mut event) = (wait_list.len() as cl_uint, null_mut());
        let list = if count == 0 { null() } else { wait_list.as_ptr() };
        let is_old =
            version(&driver.text(DispatchTable::clGetDeviceInfo, device, CL_DEVICE_VERSION)) < (1, 2);
        // SAFETY: the queue is alive, and the driver checks the list as it would the launch's.
        let status = unsafe {
            if is_old && count > 0 {
                check("waiting for events", table.clEnqueueWaitForEvents(queue, count, list))?;
            }
            if is_old {
                table.clEnqueueMarker(queue, &mut event)
            } else {
                table.clEnqueueMarkerWithWaitList(queue, count, list, &mut event)
            }
        };
        check("enqueuing a marker", status)
            .map(|()| Owned::adopt(table, event, DispatchTable::clReleaseEvent))
    }

    fn flush(&self) {
        // SAFETY: the queue is alive.
        unsafe { self.0.table.clFlush(self.0.queue) };
    }

    /// Oclgrind runs commands on whichever thread waits for them, and crashes if two do.
    fn is_single_threaded(&self) -> bool {
        Driver::behind(self.0.table)
            .text(DispatchTable::clGetDeviceInfo, self.0.device, CL_DEVICE_NAME)
            .starts_with("Oclgrind")
    }

    fn is_over_soon(&self, event: &Owned) -> bool {
        poll(self.0.table, self.0.queue, event.get(), PATIENCE) <= CL_COMPLETE
    }
}
