//! Where each function's calls go. That is settled ahead of the calls, so that an entry point loads one byte.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use clscope_core::Needs;

use super::needs;
use crate::api::function::{self, Function, Purpose};
use crate::config::CONFIG;

/// Where an entry point sends a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Route(u8);

impl Route {
    /// To the function's hook.
    pub const RECORD: Self = Self(0);
    /// Straight on.
    pub const FORWARD: Self = Self(1);
    /// To the observers, which pick one of the first two and see to call stacks themselves.
    pub const OBSERVE: Self = Self(2);
    /// To the function's hook, after its call stack has been recorded.
    pub const STACK: Self = Self(3);
    /// To the hook that mostly just counts. Its number is far from the others, or entry points would use a jump table.
    pub const COUNT: Self = Self(0x40);
    /// Added to a route, it takes the call through the intrusive layer first.
    const INTRUDE: u8 = 0x80;

    /// Whether the call goes through the intrusive layer first.
    #[inline(always)]
    pub fn intrudes(self) -> bool {
        self.0 & Self::INTRUDE != 0
    }

    /// Where a call goes on to from the intrusive layer.
    pub fn after_intrusion(self) -> Self {
        Self(self.0 & !Self::INTRUDE)
    }

    fn stored(self) -> u8 {
        if CONFIG.intrusion.is_some() { self.0 | Self::INTRUDE } else { self.0 }
    }
}

static ROUTES: [AtomicU8; function::COUNT] = [const { AtomicU8::new(Route::RECORD.0) }; function::COUNT];

static PHASE: AtomicU8 = AtomicU8::new(Phase::On as u8);

#[inline(always)]
pub fn route(function: Function) -> Route {
    Route(ROUTES[function as usize].load(Relaxed))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    On,
    /// Off, but commands that were captured are still to be collected.
    Draining,
    Off,
    /// Off for good, after a panic.
    Failed,
}

pub fn phase() -> Phase {
    match PHASE.load(Relaxed) {
        0 => Phase::On,
        1 => Phase::Draining,
        2 => Phase::Off,
        _ => Phase::Failed,
    }
}

/// Whether calls of the function go to its hook.
pub fn is_hooked(function: Function, needs: Needs, phase: Phase) -> bool {
    match function.purpose() {
        Purpose::Call => phase == Phase::On && needs.contains(Needs::CALLS),
        Purpose::Ordering | Purpose::Enqueue => phase == Phase::On,
        Purpose::Wait => matches!(phase, Phase::On | Phase::Draining),
        Purpose::Upkeep => phase != Phase::Failed,
        Purpose::Hiding => true,
    }
}

/// With `counting`, each enqueue is held against the window. Outside the capture, each may switch profiling off.
pub fn set_routes(needs: Needs, phase: Phase, counting: bool) {
    PHASE.store(phase as u8, Relaxed);
    for (&function, slot) in function::ALL.iter().zip(&ROUTES) {
        let observed = needs::follows(function, needs)
            || CONFIG.is_conditional
            || (phase == Phase::On && needs::logs(needs))
            || (phase != Phase::On && needs::counts_memory(function, needs))
            || ((counting || phase != Phase::On) && is_enqueue(function));
        let route = match is_hooked(function, needs, phase) {
            _ if observed && phase != Phase::Failed => Route::OBSERVE,
            true if phase == Phase::On && needs::has_stack(function, needs) => Route::STACK,
            true if CONFIG.samples && function.is_countable() => Route::COUNT,
            true => Route::RECORD,
            false => Route::FORWARD,
        };
        slot.store(route.stored(), Relaxed);
    }
}

/// Sends the calls of every function one way.
pub fn set_all(route: Route) {
    ROUTES.iter().for_each(|slot| slot.store(route.stored(), Relaxed));
}

pub fn is_enqueue(function: Function) -> bool {
    function.purpose() == Purpose::Enqueue
}
