//! Chooses the commands that are timed under `--sample`.

use std::sync::atomic::Ordering::Relaxed;

use clscope_core::recording::format::{field, record};

use super::objects::record_kernel;
use super::work::Work;
use crate::api::types::*;
use crate::api::{Array, Function};
use crate::capture::{Call, Thread};
use crate::state::pending::Effort;
use crate::state::queues::Queue;
use crate::state::sampler::{Class, Traits, Turn};
use crate::sys::clock;
use crate::sys::hint::is_seldom;

/// The work of these is known only by asking about their arguments, which the driver has yet to accept.
const ALWAYS_TIMED: [Function; 3] = [
    Function::clEnqueueMigrateMemObjects,
    Function::clEnqueueMigrateMemObjectEXT,
    Function::clEnqueueSVMMigrateMem,
];
/// While a class is on probation, each of so many commands looks for results. The program may not wait for long.
const LOOK_EVERY: u64 = 16;

/// The class and the turn of a command that is about to be enqueued. Without them it is timed as it would be unsampled.
#[inline(always)]
pub fn choose<'a>(
    call: &Call,
    queue: &Queue,
    wait_list: Array<Handle>,
    work: impl Fn(&Call) -> Work<'a>,
) -> Option<(&'static Class, Turn)> {
    let (thread, sampler) = (call.thread, &call.thread.session.state.sampler);
    let decide = || {
        let work = ALWAYS_TIMED.iter().all(|function| function.op() != call.op).then(|| work(call))?;
        // More dimensions are an error, for which the driver reads no sizes. Frees must each be recorded.
        if is_seldom(work.global.len() > 3 || work.local.len() > 3 || !work.frees.is_empty()) {
            return None;
        }
        let Work { kernel, global, local, direction, .. } = work;
        let device = queue.device_serial.load(Relaxed);
        let (stack, ranges) = (thread.latest_stack.get(), thread.ranges.hash());
        let bytes = match (work.mapping, work.bytes) {
            (Some(memory), None) => Some(thread.sampler.mappings.remove(memory)?),
            (Some(memory), Some(bytes)) => {
                thread.sampler.mappings.add(memory, bytes);
                Some(bytes)
            }
            (None, bytes) => bytes,
        };
        let traits = Traits { device, op: call.op, global, local, bytes, direction, stack, ranges };
        match sampler.choose(&thread.sampler, kernel, traits)? {
            (class, Turn::Untimed)
                if is_seldom(!wait_list.is_null())
                    && sampler.user_events.may_contain_any(wait_list.get()) =>
            {
                Some((class, Turn::Rare))
            }
            choice => Some(choice),
        }
    };
    // After a panic the command is timed, and the capture stops there.
    thread.writer.untraced(decide).flatten()
}

/// Prepares for a command that is timed, in this turn if it has one.
pub fn before_timed(thread: &Thread, queue: &Queue, turn: Option<Turn>) {
    if turn == Some(Turn::Probation) && queue.pending.pushed().is_multiple_of(LOOK_EVERY) {
        thread.own_work(|| queue.pending.collect(&thread.writer, Effort::Quick));
    }
    thread.write_untimed_commands();
}

/// Records the name of a kernel whose launch is about to be recorded, if that was put off when it was made.
#[cold]
pub fn name_kernel(call: &Call, handle: Handle) {
    let sampler = &call.thread.session.state.sampler;
    sampler.name_kernel(handle, call.end, |kernel| record_kernel(call, handle, &kernel.name, kernel.program));
}

/// Looks at an enqueue in a burst. The untimed ones around it show the cost of timing.
pub fn review_burst(call: &Call, queue: &Queue) {
    let ticks = call.end.wrapping_sub(call.start);
    if let Some([untimed, timed]) = call.thread.session.state.sampler.see_timed_call(ticks) {
        call.thread.writer.record(record::TIMING_COST, call.start, clock::tick(), |body| {
            body.number(field::DEVICE, queue.device_serial.load(Relaxed))
                .list(field::COUNTS, [untimed, untimed, timed].into_iter())
        });
    }
}
