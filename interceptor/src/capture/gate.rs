//! Turns the capture on and off, by the window and the program's own pauses.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use clscope_core::Window;
use clscope_core::recording::format::{CONDITION_VARIABLE, record};

use super::routes::{self, Phase, Route, is_enqueue, is_hooked, set_routes};
use crate::api::Function;
use crate::config::CONFIG;
use crate::recorder::Writer;
use crate::state::queues::Queues;
use crate::sys::clock;
use crate::sys::sync::lock;

/// Whether the program has paused the capture. A forked child stays paused.
static PAUSED: AtomicBool = AtomicBool::new(false);

/// Sets the routes for a process that has made no call yet.
pub fn prepare() {
    set_routes(CONFIG.needs, Phase::On, false);
    if CONFIG.window != Window::ALL || PAUSED.load(Relaxed) {
        // The first call, whichever it is, has to find out.
        routes::set_all(Route::OBSERVE);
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
    /// How many enqueue calls have begun while they were counted, if the window has limits in enqueues.
    enqueues: AtomicU64,
}

impl Gate {
    pub fn set_paused(&self, writer: &Writer, queues: &Queues, paused: bool) {
        PAUSED.store(paused, Relaxed);
        self.update(writer, queues);
    }

    /// Says whether an observed call is captured, and whether it goes to its hook.
    pub fn admit(&self, writer: &Writer, queues: &Queues, function: Function) -> (bool, bool) {
        if CONFIG.is_conditional {
            let paused = std::env::var_os(CONDITION_VARIABLE).is_none_or(|value| value == "0");
            if paused != PAUSED.load(Relaxed) {
                self.set_paused(writer, queues, paused);
            }
        }
        if !self.started.load(Acquire) {
            self.update(writer, queues);
        }
        let mut on = self.on.load(Relaxed);
        if self.counting.load(Relaxed) && is_enqueue(function) {
            // Each enqueue is decided by its own number or time, so the window is exact whatever other threads do.
            let Window { time_ns, enqueues } = &CONFIG.window;
            let inside = (*enqueues == Window::ALL.enqueues
                || enqueues.contains(&self.enqueues.fetch_add(1, Relaxed)))
                && (*time_ns == Window::ALL.time_ns || time_ns.contains(&elapsed_ns()));
            let captured = inside && !PAUSED.load(Relaxed);
            if std::mem::replace(&mut on, captured) != captured {
                self.update(writer, queues);
            }
        }
        (on, is_hooked(function, CONFIG.needs, if on { Phase::On } else { Phase::Draining }))
    }

    /// Stops the capture for good after a panic, since what we know of the program may now be wrong.
    pub fn fail(&self, writer: &Writer, queues: &Queues) {
        let mut applied = lock(&self.applied);
        let before = applied.replace((Phase::Failed, false)).map_or(Phase::On, |(phase, _)| phase);
        if before == Phase::Failed {
            return;
        }
        self.on.store(false, Relaxed);
        set_routes(CONFIG.needs, Phase::Failed, false);
        drop(applied);
        queues.abandon();
        if before == Phase::On {
            writer.fact(record::PAUSE, |body| body);
        }
        writer.note("an internal error stopped the capture; the program ran on untraced");
    }

    /// Turns the capture on or off, if that is due.
    pub fn update(&self, writer: &Writer, queues: &Queues) {
        let Window { time_ns, enqueues } = &CONFIG.window;
        let mut applied = lock(&self.applied);
        if matches!(*applied, Some((Phase::Failed, _))) {
            return;
        }
        let (now_ns, begun) = (elapsed_ns(), self.enqueues.load(Relaxed));
        let early = now_ns < time_ns.start || (enqueues.start > 0 && begun <= enqueues.start);
        let over = now_ns >= time_ns.end || begun > enqueues.end;
        let counting = !over && (early || time_ns.end.min(enqueues.end) != u64::MAX);
        let on = !(early || over || PAUSED.load(Relaxed));
        let phase = match queues.is_idle() {
            _ if on => Phase::On,
            false => Phase::Draining,
            true => Phase::Off,
        };
        let before = applied.replace((phase, counting));
        if before == *applied {
            return;
        }
        if on != before.is_none_or(|(phase, _)| phase == Phase::On) {
            writer.fact(if on { record::RESUME } else { record::PAUSE }, |body| body);
        }
        self.on.store(on, Relaxed);
        self.counting.store(counting, Relaxed);
        self.started.store(true, Release);
        set_routes(CONFIG.needs, phase, counting);
    }
}

fn elapsed_ns() -> u64 {
    clock::now_ns(libc::CLOCK_MONOTONIC).saturating_sub(CONFIG.start_ns)
}
