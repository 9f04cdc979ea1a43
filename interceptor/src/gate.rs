//! Decides where each function's calls go, from the needs, the window and the program's own pauses.
//!
//! All of that is settled here, ahead of the calls, so that an entry point loads only one byte.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{LazyLock, Mutex};

use clscope_core::recording::format::record;
use clscope_core::{Needs, Window};

use crate::settings::SETTINGS;
use crate::table::{self, Function};
use crate::thread::Thread;
use crate::{clock, lock, watch};

/// Where an entry point sends a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Route(u8);

impl Route {
    /// To the function's hook.
    pub const RECORD: Self = Self(0);
    /// Straight on.
    pub const FORWARD: Self = Self(1);
    /// Under a [`Watch`](crate::watch::Watch), which picks one of the other two.
    const WATCH: Self = Self(2);
}

static ROUTES: [AtomicU8; table::COUNT] = [const { AtomicU8::new(Route::RECORD.0) }; table::COUNT];
/// Whether the program has paused the capture. A forked child stays paused.
static PAUSED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn route(function: Function) -> Route {
    Route(ROUTES[function as usize].load(Relaxed))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    On,
    /// Off, but commands that were captured are still to be collected.
    Draining,
    Off,
}

/// What a function's hook is good for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Only the call itself.
    Call,
    /// The call, and what it says of commands.
    Ordering,
    Enqueue,
    /// Collecting commands.
    Wait,
    /// Knowing the program's objects or hiding ours, which cannot pause.
    Upkeep,
}

static PURPOSES: LazyLock<[Purpose; table::COUNT]> = LazyLock::new(|| {
    use Function::*;
    std::array::from_fn(|index| match (table::ROLES[index], table::ALL[index]) {
        ("", _) => Purpose::Call,
        ("enqueue" | "enqueue_marker" | "replay", _) => Purpose::Enqueue,
        ("finish" | "wait" | "event_info" | "on_event" | "counted", _) => Purpose::Wait,
        (
            _,
            clFlush | clEnqueueBarrier | clEnqueueWaitForEvents | clCreateUserEvent | clSetUserEventStatus,
        ) => Purpose::Ordering,
        (_, clCreateBuffer | clCreateSubBuffer | clRetainMemObject | clReleaseMemObject) => Purpose::Call,
        _ => Purpose::Upkeep,
    })
});

/// Whether calls of the function go to its hook.
fn is_hooked(function: Function, needs: Needs, phase: Phase) -> bool {
    match PURPOSES[function as usize] {
        Purpose::Call => phase == Phase::On && needs.contains(Needs::CALLS),
        Purpose::Ordering | Purpose::Enqueue => phase == Phase::On,
        Purpose::Wait => phase != Phase::Off,
        Purpose::Upkeep => true,
    }
}

/// With `counting`, each enqueue is held against the window.
fn set_routes(needs: Needs, phase: Phase, counting: bool) {
    for (&function, slot) in table::ALL.iter().zip(&ROUTES) {
        let watched = watch::follows(function, needs)
            || (phase == Phase::On && watch::logs(needs))
            || (counting && PURPOSES[function as usize] == Purpose::Enqueue);
        let route = match is_hooked(function, needs, phase) {
            _ if watched => Route::WATCH,
            true => Route::RECORD,
            false => Route::FORWARD,
        };
        slot.store(route.0, Relaxed);
    }
}

/// Sets the routes for a process that has made no call yet.
pub fn prepare(needs: Needs, window: &Window) {
    set_routes(needs, Phase::On, false);
    if *window != Window::ALL || PAUSED.load(Relaxed) {
        // The first call, whichever it is, has to find out.
        ROUTES.iter().for_each(|slot| slot.store(Route::WATCH.0, Relaxed));
    }
}

/// How far one process has come in its window.
#[derive(Default)]
pub struct Gate {
    /// What the routes were last set for.
    applied: Mutex<Option<(Phase, bool)>>,
    started: AtomicBool,
    on: AtomicBool,
    counting: AtomicBool,
    /// How many enqueue calls have begun while they were counted.
    enqueues: AtomicU64,
}

impl Gate {
    pub fn set_paused(&self, thread: &Thread, paused: bool) {
        PAUSED.store(paused, Relaxed);
        self.update(thread);
    }

    /// Says whether a watched call is captured, and whether it goes to its hook.
    pub fn admit(&self, thread: &Thread, function: Function) -> (bool, bool) {
        if !self.started.load(Acquire) {
            self.update(thread);
        }
        let mut on = self.on.load(Relaxed);
        if self.counting.load(Relaxed) && PURPOSES[function as usize] == Purpose::Enqueue {
            // Each enqueue is decided by its own number, so the count is exact whatever other threads do.
            let Window { time_ns, enqueues } = &SETTINGS.window;
            let inside = enqueues.contains(&self.enqueues.fetch_add(1, Relaxed))
                && (*time_ns == Window::ALL.time_ns || time_ns.contains(&elapsed_ns()));
            let captured = inside && !PAUSED.load(Relaxed);
            if std::mem::replace(&mut on, captured) != captured {
                self.update(thread);
            }
        }
        (on, is_hooked(function, thread.session.needs, if on { Phase::On } else { Phase::Draining }))
    }

    /// Turns the capture on or off, if that is due.
    pub fn update(&self, thread: &Thread) {
        let Window { time_ns, enqueues } = &SETTINGS.window;
        let mut applied = lock(&self.applied);
        let (now_ns, begun) = (elapsed_ns(), self.enqueues.load(Relaxed));
        let early = now_ns < time_ns.start || (enqueues.start > 0 && begun <= enqueues.start);
        let over = now_ns >= time_ns.end || begun > enqueues.end;
        let counting = !over && (early || time_ns.end.min(enqueues.end) != u64::MAX);
        let on = !(early || over || PAUSED.load(Relaxed));
        let phase = match thread.session.queues.is_idle() {
            _ if on => Phase::On,
            false => Phase::Draining,
            true => Phase::Off,
        };
        let before = applied.replace((phase, counting));
        if before == *applied {
            return;
        }
        if on != before.is_none_or(|(phase, _)| phase == Phase::On) {
            thread.fact(if on { record::RESUME } else { record::PAUSE }, |body| body);
        }
        self.on.store(on, Relaxed);
        self.counting.store(counting, Relaxed);
        self.started.store(true, Release);
        set_routes(thread.session.needs, phase, counting);
    }
}

fn elapsed_ns() -> u64 {
    clock::now_ns(libc::CLOCK_MONOTONIC).saturating_sub(SETTINGS.start_ns)
}
