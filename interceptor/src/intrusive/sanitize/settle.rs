//! Has the results of inspections read, and takes up those that are over, with the suspect pairs that they leave.

use std::sync::Arc;

use clscope_core::Role;
use clscope_evidence::{Evidence, Fault};
use opencl_sys::{CL_COMPLETE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, CL_SUCCESS};

use super::allocations::Reach;
use super::batch::{Batch, Running, Sealed};
use super::history::{Manner, Use};
use super::order::Step;
use super::scan::Scan;
use super::state::{Sanitizer, State};
use super::subject::Subject;
use super::{against, dependences, nans, races};
use crate::capture::Thread;
use crate::intrusive::call::{Call, Outcome};
use crate::intrusive::patience::{PATIENCE, poll};

/// How many launches keep their inputs while the host does not know them to be complete.
const MAX_KEPT: usize = 32;

/// Makes this the batch that the next launch may join.
pub fn leave_open(sanitizer: Sanitizer, batch: Batch) {
    let displaced = sanitizer.state().open.replace(batch);
    displaced.into_iter().for_each(|batch| seal_batch(sanitizer, batch));
}

pub fn seal_batch(sanitizer: Sanitizer, batch: Batch) {
    if !batch.launches.is_empty() {
        let sealed = batch.seal();
        sanitizer.state().sealed.push_back(sealed);
    }
}

/// Has the results of all launches so far read.
pub fn seal(sanitizer: Sanitizer) {
    let open = sanitizer.state().open.take();
    open.into_iter().for_each(|batch| seal_batch(sanitizer, batch));
}

/// Waits for the sealed batches, as far as that is safe, except for the `spared` latest. Then it settles.
pub fn catch_up(sanitizer: Sanitizer, spared: usize) {
    wait_for_batches(sanitizer, spared, State::may_wait_for);
}

fn wait_for_batches(sanitizer: Sanitizer, spared: usize, may_wait_for: fn(&State, &Step, &Thread) -> bool) {
    let state = sanitizer.state();
    let count = state.sealed.len().saturating_sub(spared);
    let readings: Vec<_> = state.sealed.iter().take(count).map(|sealed| sealed.reading.clone()).collect();
    drop(state);
    for reading in readings {
        let may_wait = may_wait_for(&sanitizer.state(), &reading.last, sanitizer.thread);
        // Even a lone launch gets long, since the driver may still be compiling it.
        let patience = PATIENCE * reading.launches.max(5);
        if let Some(end) = reading.end.as_ref().filter(|_| may_wait)
            && poll(reading.table, reading.queue.get(), end.get(), patience) > CL_COMPLETE
        {
            sanitizer.state().stalled = Some(reading.last.clone());
        }
    }
    settle(sanitizer);
}

/// Prepares for a command that is about to be enqueued.
pub fn make_way(sanitizer: Sanitizer, step: &Step, reach: &Reach) {
    let state = sanitizer.state();
    // A launch writes its changes back late, so it would lose those of a command that ran beside it.
    let is_rival = |running: &Running| {
        !step.clock.has(running.subject.step.point) && running.subject.reach.conflicts_with(reach)
    };
    let has_rival = state.batches().flat_map(|batch| &batch.launches).any(is_rival);
    // The read of earlier results must not be held back behind it.
    let may_be_gated = state.order.may_be_gated(step);
    drop(state);
    if has_rival || may_be_gated {
        seal(sanitizer);
    }
    if has_rival {
        wait_for_batches(sanitizer, 0, State::may_try_waiting_for);
    }
}

/// Makes a call by `attempt`, and again with more room if it finds none. Some drivers give a buffer its memory only
/// at its first use, so any command can fail for the sake of ours.
pub fn with_room(
    sanitizer: Sanitizer,
    call: &mut Call<'_>,
    mut attempt: impl FnMut(&mut Call<'_>) -> Outcome,
) {
    let Outcome { result, error } = attempt(call);
    // `clSVMAlloc` gives no error, only a null pointer.
    let has_made_nothing = call.function.meaning().role == Role::CREATE && (result, error) == (0, CL_SUCCESS);
    if has_made_nothing || matches!(error, CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES) {
        give_up_memory(sanitizer);
        call.outcome = None;
        attempt(call);
    }
}

/// Releases what only saves us time or allows experiments.
fn give_up_memory(sanitizer: Sanitizer) {
    seal(sanitizer);
    catch_up(sanitizer, 0);
    let mut state = sanitizer.state();
    let (kept, workbenches) =
        (std::mem::take(&mut state.kept), Vec::from_iter(state.workbenches.values().cloned()));
    drop(state);
    kept.iter().for_each(|subject| subject.forget_inputs());
    workbenches.iter().for_each(|workbench| workbench.release_spare_buffers());
    sanitizer.shared.rehearser.dismiss();
}

/// It may run kernels and wait for them, so a callback leaves it to the next call from elsewhere.
pub fn settle(sanitizer: Sanitizer) {
    if sanitizer.thread.is_in_callback() {
        return;
    }
    for (sealed, is_read) in take_finished(sanitizer) {
        for running in &sealed.batch.launches {
            let subject = &running.subject;
            // The read came after the launch, but rusticl may not have marked that complete yet.
            let has_failed = !is_read || subject.workbench.driver().status(running.end.get()) < CL_COMPLETE;
            if !has_failed && let Some(scans) = sealed.scans(running) {
                check_launch(sanitizer, running, subject.scans.get_or_init(|| scans));
            } else {
                subject.scans.get_or_init(Vec::new);
                sanitizer.skip(subject.name(), None, "the launch failed");
                sanitizer.state().history.withdraw(|point| point == subject.step.point);
            }
            sanitizer.record(&Evidence::Ended { name: subject.name().into(), launch: subject.launch.number });
        }
        if is_read {
            sealed.batch.recycle();
        }
    }
    settle_suspects(sanitizer);
    races::settle_doubts(sanitizer);
    forget_inputs(sanitizer);
}

fn check_launch(sanitizer: Sanitizer, running: &Running, scans: &[Scan]) {
    let subject = &running.subject;
    record_overflows(sanitizer, subject, scans);
    settle_suspects(sanitizer);
    dependences::check_launch(sanitizer, subject, scans);
    if sanitizer.looks_for(Fault::Nan) {
        nans::check_launch(sanitizer, subject, scans);
    }
    if let Some(pattern) = &sanitizer.shared.settings.against {
        against::compare(sanitizer, running, pattern);
    }
    sanitizer.record(&Evidence::CheckedLaunch);
    sanitizer.state().kept.push_back(subject.clone());
}

/// The batches that are over, and whether their results were read.
fn take_finished(sanitizer: Sanitizer) -> Vec<(Sealed, bool)> {
    let state = sanitizer.state();
    let free = state.sealed.iter().filter(|sealed| !state.order.is_gated(&sealed.reading.last));
    let readings: Vec<_> = free.map(|sealed| sealed.reading.clone()).collect();
    drop(state);
    let (mut over, mut unfinished) = (Vec::new(), None);
    for reading in readings {
        // The driver need not be asked about a batch that comes after an unfinished one.
        let is_behind = unfinished.is_some_and(|point| reading.last.clock.has(point));
        let status = if is_behind { CL_COMPLETE + 1 } else { reading.status() };
        if status > CL_COMPLETE {
            unfinished = Some(reading.last.point);
            continue;
        }
        let sealed = &mut sanitizer.state().sealed;
        // Another thread may have been quicker.
        let index = sealed.iter().position(|sealed| Arc::ptr_eq(&sealed.reading, &reading));
        over.extend(index.and_then(|index| sealed.remove(index)).map(|it| (it, status == CL_COMPLETE)));
    }
    over
}

fn settle_suspects(sanitizer: Sanitizer) {
    let next = || {
        let suspects = &mut sanitizer.state().history.suspects;
        let index = suspects.iter().position(|(first, second)| first.is_scanned() && second.is_scanned())?;
        suspects.remove(index)
    };
    while let Some((first, second)) = next() {
        if sanitizer.looks_for(Fault::Race) && races::settle(sanitizer, &first, &second) {
            forgive(sanitizer, &first, &second);
        }
    }
}

/// The wait that mends a race also orders all that came before the first command, so none of that is named again.
fn forgive(sanitizer: Sanitizer, first: &Use, second: &Use) {
    if !matches!(first.manner, Manner::Mapped { .. }) {
        sanitizer.state().history.withdraw(|point| first.step.clock.has(point) && point != second.step.point);
    }
}

fn forget_inputs(sanitizer: Sanitizer) {
    let mut guard = sanitizer.state();
    let state = &mut *guard;
    let (mut count, mut bytes) = (0, 0);
    let has_suspects = !state.history.suspects.is_empty();
    let (mut kept, forgotten): (Vec<Arc<Subject>>, Vec<_>) =
        state.kept.drain(..).rev().partition(|subject| {
            (count, bytes) = (count + 1, bytes + subject.input_bytes());
            let may_race = has_suspects || !state.order.is_complete(subject.step.point);
            may_race && count <= MAX_KEPT && bytes <= subject.workbench.idle_bytes()
        });
    kept.reverse();
    state.kept = kept.into();
    let discarded = std::mem::take(&mut state.history.discarded);
    drop(guard);
    forgotten.iter().for_each(|subject| subject.forget_inputs());
    drop(discarded);
}

fn record_overflows(sanitizer: Sanitizer, subject: &Subject, scans: &[Scan]) {
    for (index, (operand, scan)) in subject.operands.iter().zip(scans).enumerate() {
        if !scan.trespass.is_empty() && sanitizer.looks_for(Fault::Overflow) {
            let place = |byte: usize| subject.place(index, byte as i64 - operand.lead as i64);
            sanitizer.record(&Evidence::GuardChanged {
                place: place(scan.trespass.start),
                last: place(scan.trespass.end - 1).element.unwrap_or_default(),
                memory: operand.allocation.memory.clone(),
            });
        }
    }
}
