//! Calls that enqueue a command.

use std::sync::atomic::Ordering::Relaxed;

use clscope_core::recording::format::field;
use clscope_core::{Category, Needs, key};

use super::callbacks::{with_free_function, wrap_native_kernel};
use super::sampling;
use super::untimed::enqueue_untimed;
use super::waits::after_wait;
use super::work::Work;
use crate::api::types::*;
use crate::api::{Array, Driver};
use crate::capture::{Call, Forward, needs};
use crate::state::pending::Command;
use crate::state::profiling::Wish;
use crate::state::queues::Queue;
use crate::state::sampler::{Class, Turn};
use crate::sys::hint::is_seldom;

/// An enqueue whose last arguments are a wait list and an event. `work` runs if the driver accepts it,
/// and under `--sample` also before.
#[inline(always)]
pub fn enqueue<'a, R>(
    call: &mut Call,
    wanted: *mut Handle,
    forward: impl Forward<*mut Handle, R>,
    (queue, category, wait_list): (Handle, Category, Array<Handle>),
    work: impl Fn(&Call) -> Work<'a>,
) -> R {
    let known = call.thread.queue(queue);
    let mut sampled = None;
    if let Some(known) = known
        && call.thread.counts.is_some()
        && is_captured(call, Some(known), category)
    {
        sampled = sampling::choose(call, known, wait_list, &work);
        if let Some((class, Turn::Untimed)) = sampled {
            return enqueue_untimed(call, wanted, forward, (known, class), work);
        }
        sampling::before_timed(call.thread, known, sampled.map(|(_, turn)| turn));
    }
    let (shared, captured) = (!wanted.is_null(), is_captured(call, known, category));
    let wish = if captured { Wish::On } else { Wish::Either };
    let _kept_off = known.and_then(|known| known.prepare_profiling(&call.thread.writer, call.table, wish));
    let adds_event = captured && !shared && !known.is_some_and(|queue| queue.refuses_events.load(Relaxed));

    // The event goes through a place of ours, since the program's is often its wait list too.
    let mut event: Handle = std::ptr::null_mut();
    let mut result = forward(call, if shared || adds_event { &raw mut event } else { wanted });
    // No argument of the program's can cause this error: a bad wait list has one of its own.
    let refused = adds_event && call.error == CL_INVALID_EVENT;
    if refused {
        event = std::ptr::null_mut();
        result = forward(call, wanted);
    }
    // A blocking call can fail for its wait list's sake, and still have made a command.
    if call.error == CL_SUCCESS
        || (call.error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST && !event.is_null())
    {
        let enqueued = Enqueued { handle: queue, known, category, event, shared, captured, refused, sampled };
        // With a copy, the path of an untimed command can keep the call in registers.
        let call = &{ *call };
        call.thread.untraced(|| {
            let held = enqueued.hold(call.driver());
            enqueued.follow(call, held, wait_list.get(), &work(call));
        });
    } else {
        call.record();
    }
    if shared && !event.is_null() {
        // SAFETY: the driver would have written there too.
        unsafe { wanted.write(event) };
    }
    result
}

/// Whether a command belongs in the trace.
#[inline(always)]
fn is_captured(call: &Call, queue: Option<&Queue>, category: Category) -> bool {
    call.thread.session.needs.contains(Needs::of(category))
        && !is_seldom(queue.is_some_and(|queue| queue.only_records.load(Relaxed)))
}

/// `clEnqueueNativeKernel`.
pub fn enqueue_native(
    call: &mut Call,
    (function, wanted): (NativeKernel, *mut Handle),
    forward: impl Forward<(NativeKernel, *mut Handle), cl_int>,
    queue: Handle,
    wait_list: Array<Handle>,
) -> cl_int {
    let wrapper = function.map(|function| {
        wrap_native_kernel(function).unwrap_or_else(|| {
            let note = "there are over 16 native kernels, and calls inside the further ones may be missing";
            call.thread.untraced(|| call.thread.writer.note(note));
            function
        })
    });
    let forward = |call: &mut Call, event| forward(call, (wrapper, event));
    enqueue(call, wanted, forward, (queue, Category::KERNEL, wait_list), |_| Work::default())
}

/// `clEnqueueSVMFree`. A function of the program's own frees the pointers with calls that we see.
pub fn enqueue_svm_free(
    call: &mut Call,
    (function, data, wanted): (FreeSvm, *mut c_void, *mut Handle),
    forward: impl Forward<(FreeSvm, *mut c_void, *mut Handle), cl_int>,
    queue: Handle,
    wait_list: Array<Handle>,
    pointers: Array<Handle>,
) -> cl_int {
    with_free_function(call, (function, data), |call, (wrapper, data)| {
        let forward = |call: &mut Call, event| forward(call, (wrapper, data, event));
        let work = |_: &Call| Work::freeing(if function.is_none() { pointers.get() } else { &[] });
        enqueue(call, wanted, forward, (queue, Category::OTHER, wait_list), work)
    })
}

/// `clEnqueueMarker`, which must fail without an event.
pub fn enqueue_marker(
    call: &mut Call,
    wanted: *mut Handle,
    forward: impl Forward<*mut Handle, cl_int>,
    queue: Handle,
) -> cl_int {
    if wanted.is_null() {
        let result = forward(call, wanted);
        call.record();
        return result;
    }
    enqueue(call, wanted, forward, (queue, Category::SYNC, Array::empty()), |_| Work::default())
}

/// `clEnqueueCommandBufferKHR`, which may leave out the queue that the buffer was made for.
pub fn replay(
    call: &mut Call,
    wanted: *mut Handle,
    forward: impl Forward<*mut Handle, cl_int>,
    (queues, buffer, wait_list): (Array<Handle>, Handle, Array<Handle>),
) -> cl_int {
    let queue =
        queues.get().first().copied().unwrap_or_else(|| call.thread.session.state.catalog.queue_of(buffer));
    enqueue(call, wanted, forward, (queue, Category::KERNEL, wait_list), |_| Work::kernel(buffer, &[], &[]))
}

/// A command that the driver has accepted.
struct Enqueued {
    /// The handle of its queue; null if the program named none.
    handle: Handle,
    known: Option<&'static Queue>,
    category: Category,
    /// Null if neither the program nor we have one.
    event: Handle,
    /// Whether the program gets the event too.
    shared: bool,
    /// Whether the command belongs in the trace. It then has a key, sizes and a wait list, timed or not.
    captured: bool,
    /// Whether the driver accepted it only without our event.
    refused: bool,
    /// Its class and why it is timed, under `--sample`.
    sampled: Option<(&'static Class, Turn)>,
}

/// Our reference to an event. It is given up if the command never reaches its queue's list, as after a panic.
struct HeldEvent(Driver, Handle);

impl HeldEvent {
    fn hand_over(self) -> Handle {
        std::mem::ManuallyDrop::new(self).1
    }
}

impl Drop for HeldEvent {
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}

impl Enqueued {
    /// The event by which the command is timed, if it is.
    fn hold(&self, driver: Driver) -> Option<HeldEvent> {
        let is_held = self.captured && !self.event.is_null() && (!self.shared || driver.retain(self.event));
        is_held.then(|| HeldEvent(driver, self.event))
    }

    fn queue(&self, call: &Call) -> Option<(Handle, &'static Queue)> {
        if let Some(queue) = self.known {
            return Some((self.handle, queue));
        }
        let (thread, state) = (call.thread, &call.thread.session.state);
        let handle = match self.handle {
            named if !named.is_null() => named,
            _ if self.event.is_null() => return None,
            _ => call.driver().queue_of(self.event)?,
        };
        let add = || state.queues.add(&thread.writer, &state.devices, call.driver(), handle, None);
        Some((handle, thread.queue(handle).unwrap_or_else(add)))
    }

    /// Records the call with its command, and lists that for collection if we hold its event.
    #[inline(never)]
    fn follow(&self, call: &Call, held: Option<HeldEvent>, wait_list: &[Handle], work: &Work<'_>) {
        let (thread, driver, state) = (call.thread, call.driver(), &call.thread.session.state);
        let Some((handle, queue)) = self.queue(call) else { return call.record() };
        if self.refused {
            queue.refuses_events.store(true, Relaxed);
            thread.writer.note("a queue refuses events; its commands' times are estimated");
        }
        let timed = held.is_some();
        let key = self.captured.then(|| thread.next_command() | u64::from(self.category.0));
        // A blocking write may return as soon as the driver has copied the data. Any other blocking command
        // is over, though Clover says so only after the next flush.
        let over = work.blocking
            && call.error == CL_SUCCESS
            && (!work.is_upload() || (timed && driver.status(self.event) == CL_COMPLETE));
        // Without a command, COMPLETE tells the reader that the whole queue has drained. Only in-order queues
        // guarantee that.
        let complete = over && (self.captured || queue.pending.in_order());

        if let Some(kernel) = work.kernel.filter(|_| self.captured && thread.counts.is_some()) {
            sampling::name_kernel(call, kernel);
        }
        call.record_with(|body| {
            if let Some(key) = key {
                work.describe(body.number(field::COMMAND, key).flag(field::UNTIMED, !timed));
                if let Some(kernel) = work.kernel
                    && thread.session.needs.intersects(needs::KERNEL_DETAILS)
                    && !work.global.is_empty()
                {
                    state.kernels.describe_launch(driver, handle, kernel, body);
                }
                if let Some((class, turn)) = self.sampled {
                    body.number(field::CLASS, class.number)
                        .flag(field::MIXED_SIZES, class.has_mixed_sizes)
                        .flag(field::IN_BURST, turn == Turn::Burst)
                        .flag(field::RARE, turn == Turn::Rare);
                }
                body.list(field::EVENTS, wait_list.iter().map(|&event| event as u64));
            }
            if self.shared {
                body.number(field::EVENT, self.event as u64);
            }
            body.list(key::OBJECT, work.frees.iter().map(|&pointer| pointer as u64));
            body.number(field::QUEUE, handle as u64)
                .flag(field::COMPLETE, complete)
                .flag(key::BLOCKING, work.blocking)
        });
        // While a call blocked, another thread or a callback may have released what it waited for.
        let elsewhere = |&event| work.blocking || driver.queue_of(event).is_some_and(|other| other != handle);
        if !queue.linked.load(Relaxed) && wait_list.iter().any(elsewhere) {
            queue.linked.store(true, Relaxed);
        }
        if let (Some(key), Some(held)) = (key, held) {
            let (event, class) = (held.hand_over() as usize, self.sampled.map(|(class, _)| class));
            let command = Command { event, key, start: call.start, end: call.end, class };
            state.queues.push(&thread.writer, queue, command);
            if let Some((_, Turn::Burst)) = self.sampled {
                sampling::review_burst(call, queue);
            }
        }
        if work.blocking {
            queue.pending.flushed_at(call.start);
            after_wait(call, || {
                state.queues.collect_after_wait(&thread.writer, queue, timed.then_some(self.event))
            });
        }
    }
}
