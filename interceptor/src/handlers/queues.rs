//! Turns profiling on in the program's queues, and hides that it is on.

use std::sync::atomic::Ordering::Relaxed;

use clscope_core::Needs;

use crate::api::types::*;
use crate::api::{Answer, DispatchTable};
use crate::capture::routes::{self, Phase};
use crate::capture::{Call, Forward};
use crate::state::queues::Asked;
use crate::sys::sync::lock;

const PROPERTIES: u64 = CL_QUEUE_PROPERTIES as u64;
/// The keys of a property list that reserve nothing.
const PLAIN_KEYS: [u64; 5] =
    [PROPERTIES, CL_QUEUE_PRIORITY_KHR, CL_QUEUE_THROTTLE_KHR, CL_QUEUE_FAMILY_INTEL, CL_QUEUE_INDEX_INTEL];

/// `clCreateCommandQueue`.
pub fn create_queue(call: &mut Call, bits: u64, forward: impl Forward<u64, Handle>) -> Handle {
    let changed = must_profile(call, bits).then_some((bits | CL_QUEUE_PROFILING_ENABLE, Asked::Bits(bits)));
    create(call, bits, changed, forward)
}

/// `clCreateCommandQueueWithProperties`.
///
/// # Safety
/// `list` is null, or pairs of a key and a value up to a key of 0.
pub unsafe fn create_queue_with_list(
    call: &mut Call,
    list: *const u64,
    forward: impl Forward<*const u64, Handle>,
) -> Handle {
    let mut pairs = Vec::new();
    // SAFETY: see above. Values may be 0 too, so only keys are tested.
    unsafe {
        while !list.is_null() && *list.add(pairs.len()) != 0 {
            pairs.extend([*list.add(pairs.len()), *list.add(pairs.len() + 1)]);
        }
    }
    let asked = Asked::List(if list.is_null() { Vec::new() } else { [&pairs[..], &[0]].concat() });
    let place =
        pairs.iter().step_by(2).position(|&key| key == PROPERTIES).map_or(pairs.len(), |pair| 2 * pair);
    if place == pairs.len() {
        pairs.extend([PROPERTIES, 0]);
    }
    let change = must_profile(call, pairs[place + 1]);
    pairs[place + 1] |= CL_QUEUE_PROFILING_ENABLE;
    pairs.push(0);
    create(call, list, change.then_some((pairs.as_ptr(), asked)), forward)
}

/// The host runs no commands in a queue that is on the device, or in one that only records them.
fn must_profile(call: &Call, bits: u64) -> bool {
    call.thread.session.needs.intersects(Needs::COMMANDS)
        && routes::phase() != Phase::Failed
        && bits & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE | CL_QUEUE_RECORDABLE_QCOM) == 0
}

/// Tries the changed properties, and then the program's own, which also give it its own error.
fn create<P>(
    call: &mut Call,
    own: P,
    changed: Option<(P, Asked)>,
    forward: impl Forward<P, Handle>,
) -> Handle {
    let (thread, state) = (call.thread, &call.thread.session.state);
    let tried = changed.map(|(properties, asked)| (forward(call, properties), asked));
    let obstacle = tried.as_ref().and_then(|&(queue, _)| obstacle_to_profiling(call, queue));
    let (queue, asked) = match tried {
        Some((queue, asked)) if obstacle.is_none() => (queue, Some(asked)),
        _ => (forward(call, own), None),
    };
    call.record_if_capturing();
    if queue.is_null() {
        return queue;
    }
    let _own = thread.writer.own_work_since(call.end);
    thread.untraced(|| {
        if routes::phase() == Phase::Failed {
            // The handle may have been that of a queue whose profiling we were hiding.
            if let Some(earlier) = thread.queue(queue) {
                *lock(&earlier.asked) = None;
            }
            return;
        }
        state.queues.add(&thread.writer, &state.devices, call.driver(), queue, asked);
        if let Some(obstacle) = obstacle {
            thread.writer.note(obstacle);
        }
    });
    queue
}

/// Why the program cannot have `queue`, which we tried to make with profiling on. If so, this releases it.
fn obstacle_to_profiling(call: &Call, queue: Handle) -> Option<&'static str> {
    if queue.is_null() {
        return Some("a queue refused profiling and was made without it; its commands' times are estimated");
    }
    let (thread, devices) = (call.thread, &call.thread.session.state.devices);
    if thread.untraced(|| devices.of_queue(&thread.writer, call.driver(), queue).safe_to_profile)
        == Some(true)
    {
        return None;
    }
    thread.untraced(|| call.driver().release_queue(queue));
    Some(
        "profiling can crash this driver when threads share a queue, so commands' times are estimated; \
         make the queue with CL_QUEUE_PROFILING_ENABLE to have them measured",
    )
}

fn asked(call: &Call, queue: Handle) -> Option<Asked> {
    lock(&call.thread.queue(queue)?.asked).clone()
}

/// `clGetCommandQueueInfo`.
pub fn queue_info(
    call: &mut Call,
    queue: Handle,
    forward: impl Forward<Handle, cl_int>,
    name: cl_uint,
    answer: Answer,
) -> cl_int {
    let thread = call.thread;
    if name == CL_QUEUE_REFERENCE_COUNT {
        thread.own_work(|| thread.session.state.queues.settle(&thread.writer));
    }
    let about_properties = name == CL_QUEUE_PROPERTIES || name == CL_QUEUE_PROPERTIES_ARRAY;
    match about_properties.then(|| asked(call, queue)).flatten() {
        Some(asked) if name == CL_QUEUE_PROPERTIES_ARRAY => {
            answer_with_list(call, queue, forward, &asked, answer)
        }
        Some(_) => {
            if forward(call, queue) == CL_SUCCESS {
                answer.clear_bits(0, CL_QUEUE_PROFILING_ENABLE);
            }
        }
        None => _ = forward(call, queue),
    }
    call.record_if_capturing();
    call.error
}

/// Answers `CL_QUEUE_PROPERTIES_ARRAY` for a queue on which we have turned profiling on.
///
/// The standard asks for the program's own list, but drivers differ on plain queues: NVIDIA's gives nothing
/// for `{0}` or a priority alone, and some make up a list where there was none. So a twin of such a queue
/// gets the question, made as the program asked. A queue with other properties may be scarce, and gets no twin.
fn answer_with_list(
    call: &mut Call,
    queue: Handle,
    forward: impl Forward<Handle, cl_int>,
    asked: &Asked,
    answer: Answer,
) {
    let (thread, driver) = (call.thread, call.driver());
    let size = || driver.size(DispatchTable::clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES_ARRAY);
    if thread.untraced(size).flatten().is_none() {
        forward(call, queue);
        return;
    }
    let twin = thread.untraced(|| match asked {
        Asked::Bits(bits) => driver.queue_like(queue, None, *bits),
        Asked::List(list) if list.chunks_exact(2).all(|pair| PLAIN_KEYS.contains(&pair[0])) => {
            driver.queue_like(queue, Some(list), 0)
        }
        Asked::List(_) => None,
    });
    if let Some(twin) = twin.flatten() {
        forward(call, twin);
        thread.untraced(|| driver.release_queue(twin));
    } else {
        let list = if let Asked::List(list) = asked { &list[..] } else { &[] };
        call.error = call.time(|| answer.give(bytemuck::cast_slice(list)));
    }
}

/// `clGetEventProfilingInfo`.
pub fn profiling_info(call: &mut Call, forward: impl Forward<(), cl_int>, event: Handle) -> cl_int {
    let queues = &call.thread.session.state.queues;
    let hidden = || {
        let queue = call.thread.queue(call.driver().queue_of(event)?)?;
        let unasked = lock(&queue.asked).is_some();
        Some(unasked && !queue.pending.device().profiles_unasked(event))
    };
    if queues.hiding.load(Relaxed) && !event.is_null() && call.thread.untraced(hidden).flatten() == Some(true)
    {
        call.error = call.time(|| CL_PROFILING_INFO_NOT_AVAILABLE);
    } else {
        forward(call, ());
    }
    call.record_if_capturing();
    call.error
}

/// `clSetCommandQueueProperty`, of OpenCL 1.0. Profiling stays on, and is hidden or shown as asked.
pub fn set_queue_property(
    call: &mut Call,
    bits: u64,
    forward: impl Forward<u64, cl_int>,
    (handle, enable, old_bits): (Handle, bool, Answer),
) -> cl_int {
    let result = forward(call, if enable { bits } else { bits & !CL_QUEUE_PROFILING_ENABLE });
    call.record_if_capturing();
    let queues = &call.thread.session.state.queues;
    if let Some(queue) = call.thread.queue(handle).filter(|_| result == CL_SUCCESS) {
        let mut asked = lock(&queue.asked);
        if asked.is_some() {
            old_bits.clear_bits(0, CL_QUEUE_PROFILING_ENABLE);
        }
        if bits & CL_QUEUE_PROFILING_ENABLE != 0 {
            queues.hiding.store(true, Relaxed);
            if enable {
                queue.profiling.reset(false);
            }
            *asked = (!enable).then_some(Asked::Bits(0));
        }
    }
    result
}
