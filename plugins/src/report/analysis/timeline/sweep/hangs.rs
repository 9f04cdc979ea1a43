//! Whether work that never finished is what held up the run. Three questions decide that, in this order:
//!
//! 1. What was unfinished at the end, and since when? See [`Sweep::hang`].
//! 2. Did the program wait for it, or just leave it behind? See [`Sweep::was_waited_for`].
//! 3. If other work went on beside it, which of the two set the run's length? See [`Sweep::end_beside`].

use clscope_core::{Category, Name, TrackId};

use super::actors::{Candidate, DeviceState, Thread};
use super::state::Sweep;
use crate::report::analysis::timeline::blind_spots::BlindSpots;
use crate::report::analysis::timeline::device::Device;
use crate::report::analysis::timeline::unfinished::{Hang, Unfinished};
use crate::work::between;

/// A time that is too short to matter beside this hang.
fn trifle_ns(hang: &Hang) -> u64 {
    hang.span.ns() / 10
}

impl Sweep {
    /// What never finished, whether or not the program waited for it.
    pub(super) fn hang(&self, unfinished: &Unfinished) -> Option<Hang> {
        let of_a_call_or_command = || unfinished.hang().map(|hang| self.since_its_turn(hang, unfinished));
        let hang = self.hang_of_polls(unfinished).or_else(of_a_call_or_command)?;
        Some(Hang { is_under_way: unfinished.is_under_way(hang.span.ns()), ..hang })
    }

    /// The hang of a thread that polled in vain up to the end of the run, and did nothing else.
    fn hang_of_polls(&self, unfinished: &Unfinished) -> Option<Hang> {
        let polling =
            self.threads.iter().filter_map(|(&track, thread)| Some((track, thread.polling.as_ref()?)));
        let (track, polls) =
            polling.filter(|(_, it)| it.count > 1).max_by_key(|(track, it)| (it.last_ns, *track))?;
        let hang = unfinished.hang_of_polls(track, polls.path_before.end_ns)?;
        let is_in_another_call = unfinished.hang().is_some_and(|other| other.span.ns() > trifle_ns(&hang));
        let has_stopped = between(polls.last_ns, hang.span.end_ns) > trifle_ns(&hang);
        (!is_in_another_call && !has_stopped).then_some(hang)
    }

    /// A command is not stuck while those before it in its queue, or in its wait list, still run.
    pub(super) fn since_its_turn(&self, mut hang: Hang, unfinished: &Unfinished) -> Hang {
        let listed = hang.command_id.into_iter().flat_map(|id| unfinished.awaited_by(id));
        let ends = listed.filter_map(|&id| self.outcomes.get(id)).map(|it| it.end_ns());
        hang.span.start_ns = ends.fold(self.turn_on(hang.span.track, hang.span.start_ns), i64::max);
        hang
    }

    /// When a queue was free for an unfinished command that entered it at `queued_ns`.
    pub fn turn_on(&self, queue: TrackId, queued_ns: i64) -> i64 {
        let previous = self.queues.get(&queue).and_then(|queue| queue.last.as_ref());
        previous.map_or(queued_ns, |previous| queued_ns.max(previous.end_ns()))
    }

    /// A program may leave a command behind and go on. It hangs only if the host waited, as far as is known,
    /// or had to be killed while a kernel ran.
    pub(super) fn was_waited_for(&self, hang: &Hang, was_cut_off: bool, blind_spots: BlindSpots) -> bool {
        // A program that ends by itself may leave a thread waiting for a user event, but not its main thread.
        let is_parked = hang.awaits_user_event && hang.call.is_some() && !hang.is_on_main_thread;
        if hang.is_under_way || (is_parked && !was_cut_off) {
            return false;
        }
        let keeps_polling = |thread: &Thread| thread.polling.as_ref().is_some_and(|polls| polls.count > 1);
        let is_polled = self.threads.values().any(|thread| thread.does_work && keeps_polling(thread));
        hang.call.is_some() || hang.is_killed_kernel || is_polled || blind_spots.host
    }

    /// Weighs a hang against the `last` work that did finish. Returns the work in which the critical path ends, and
    /// the hang if that follows it.
    pub(super) fn end_beside<'a>(
        &'a self,
        hang: Hang,
        last: Candidate<'a>,
        was_cut_off: bool,
    ) -> (Candidate<'a>, Option<Hang>) {
        let went_on_beside = between(hang.span.start_ns, last.path.end_ns) > trifle_ns(&hang);
        let Some(stuck) = self.work_before(&hang).filter(|_| went_on_beside) else {
            return (last, Some(hang));
        };

        // The other work set the length of the run, unless it only watched a command or ended earlier.
        let own_device_ns = last.path.device_ns.saturating_sub(stuck.path.device_ns);
        let only_watched = hang.command.is_some() && own_device_ns < trifle_ns(&hang);
        let ended_earlier = between(last.path.end_ns, hang.span.end_ns) > trifle_ns(&hang);
        // A program that ends by itself may leave a thread waiting.
        let is_a_spare_thread = !was_cut_off && !hang.is_on_main_thread && hang.command.is_none();
        if (only_watched || ended_earlier) && !is_a_spare_thread {
            (stuck, Some(hang))
        } else {
            (last, was_cut_off.then_some(hang))
        }
    }

    /// The last of what led up to a hang: its thread's calls, its command's enqueue, or the command before that.
    fn work_before(&self, hang: &Hang) -> Option<Candidate<'_>> {
        let thread = hang.thread.and_then(|track| {
            let Thread { path, process, last_call, .. } = self.threads.get(&track)?;
            Some(Candidate { path, process: *process, track, last_call: *last_call })
        });
        let enqueue = hang.command_id.and_then(|id| self.pending.get(id)).map(|enqueue| Candidate {
            path: &enqueue.path,
            process: enqueue.process,
            track: enqueue.thread,
            last_call: enqueue.name,
        });
        let host = thread.or(enqueue)?;
        let previous = self.queues.get(&hang.span.track).and_then(|queue| queue.last.as_ref());
        match previous.filter(|previous| previous.end_ns() > host.path.end_ns) {
            Some(previous) => Some(Candidate { path: &previous.path, last_call: Name::EMPTY, ..host }),
            None => Some(host),
        }
    }

    /// Books the kernels in which the run hung, in the place of the gaps between what ran beside them.
    pub(super) fn run_to_the_end(&mut self, unfinished: &Unfinished) {
        let kernels = unfinished.running_kernels();
        let mut kernels =
            Vec::from_iter(kernels.map(|(kernel, device)| {
                ([self.turn_on(kernel.source, kernel.start_ns), kernel.end_ns], device)
            }));
        kernels.sort_unstable();
        for (times @ [start_ns, _], device) in kernels {
            let device = self.devices.entry(device).or_insert_with(|| DeviceState::new(start_ns));
            let window = self.periods.window;
            let book = |accounts: &mut Device| accounts.run_to_the_end(times, window);
            device.accounts.add(Category::KERNEL, times, self.checkpoint_ns, window, book);
        }
    }
}
