//! Kernels that update the same memory side by side, with atomic functions. OpenMM's do that in two queues.
//!
//! That is no race, but two inspections would lose each other's updates, since each works on a copy. One thread
//! waits for the earlier launch. Where that cannot be done, such launches run unchecked on the memory itself.

use std::sync::Arc;
use std::time::Instant;

use super::allocations::{Ticket, Updates};
use super::order::Step;
use super::settle::{catch_up, seal};
use super::state::Sanitizer;
use super::subject::Operand;
use crate::intrusive::owned::Result;
use crate::intrusive::patience::PATIENCE;
use crate::sys::sync::lock;

/// Decides whether a launch may be inspected. If not, it first lets the inspections of its rivals end.
pub fn admit(sanitizer: Sanitizer, step: &Step, operands: &[Operand]) -> Result<Vec<Ticket>> {
    let updated = || operands.iter().filter(|operand| operand.is_atomic).map(|it| &it.allocation.updates);
    let (thread, state) = (sanitizer.thread_number(), sanitizer.state());
    let is_out_of_reach = (state.order.is_gated(step) || sanitizer.thread.is_in_callback())
        && state.order.may_run_beside_others(step.queue);
    let is_shared = |updates: &mut Updates| {
        let (first_thread, first_queue) = *updates.first.get_or_insert((thread, step.queue));
        let may_overlap = first_queue != step.queue || state.order.is_out_of_order(step.queue);
        is_out_of_reach || updates.are_unchecked || (first_thread != thread && may_overlap)
    };
    // The state's lock keeps another thread from coming between the decision and the tickets.
    if !updated().any(|updates| is_shared(&mut lock(updates))) {
        return Ok(updated().map(|updates| lock(updates).ticket.clone()).collect());
    }
    updated().for_each(|updates| lock(updates).are_unchecked = true);
    drop(state);
    let is_inspected = || updated().any(|updates| Arc::strong_count(&lock(updates).ticket) > 1);
    let start = Instant::now();
    while is_inspected() && !sanitizer.thread.is_in_callback() && start.elapsed() < PATIENCE {
        seal(sanitizer);
        catch_up(sanitizer, 0);
        std::thread::yield_now();
    }
    Err("its atomic updates may run beside those of another launch".into())
}
