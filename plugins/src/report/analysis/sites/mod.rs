//! What each call stack cost: device time, time blocked, and the idle time on the way to it.

mod costs;
mod host;
mod lines;
mod thread;

use clscope_core::{Category, Event, Role, StackId, TrackId};
use foldhash::HashMap;

pub use self::costs::{ByStack, Cost, Site, Sites};
pub use self::host::HostShares;
pub use self::lines::{host_functions, in_words, lines, ranked_lines};
use self::thread::{Booking, Call, History, Sample};
use super::timeline::{BlindSpots, Delay, Step};
use crate::frames::NO_STACK;
use crate::recent::Recent;
use crate::report::span::{Span, Spent, Worst};
use crate::work::{Work, grow, sum};

/// Idle time. Only the end of the trace tells whether the doubtful part was idle at all.
#[derive(Clone, Copy, Default)]
struct Idle {
    sure_ns: u64,
    doubtful_ns: u64,
}

impl Idle {
    fn add(&mut self, ns: u64, is_doubtful: bool) {
        grow(if is_doubtful { &mut self.doubtful_ns } else { &mut self.sure_ns }, ns);
    }

    fn known_ns(self, blind_spots: BlindSpots) -> u64 {
        if blind_spots.every_gap || blind_spots.host {
            0
        } else if blind_spots.doubtful_gaps {
            self.sure_ns
        } else {
            sum([self.sure_ns, self.doubtful_ns])
        }
    }
}

/// Idle time outside calls: all of it, and what the samples of each stack cover.
#[derive(Default)]
struct HostCode {
    all: Idle,
    sampled: HashMap<StackId, Idle>,
    samples: ByStack,
    longest: HashMap<StackId, Worst>,
}

impl HostCode {
    fn add(&mut self, booking: Booking) {
        let Booking { stack, ns, stretch, is_first } = booking;
        self.sampled.entry(stack).or_default().add(ns, stretch.is_doubtful);
        self.samples.add(stack, is_first.into());
        if ns > 0 {
            let span = Span { start_ns: stretch.from_ns, end_ns: stretch.to_ns, track: stretch.thread };
            self.longest.entry(stack).or_default().consider(span.ns(), span);
        }
    }
}

/// Gathers [`Sites`] from steps in order of start, and from samples whenever they come.
#[derive(Default)]
pub struct Gatherer {
    costs: HashMap<Site, Cost>,
    idle: HashMap<Site, Idle>,
    host_code: HostCode,
    threads: Recent<Box<History>, 1024>,
}

impl Gatherer {
    /// Takes a call that `counts` if it is in the report's window.
    pub fn call(&mut self, call: &Step, counts: bool) {
        let Step { start_ns, end_ns, stack, name, .. } = *call;
        self.with_history(call.source, |history, _| history.add_call(Call { start_ns, end_ns, stack, name }));
        if counts && stack != NO_STACK {
            let cost = self.costs.entry(Site { stack, name, program: None }).or_default();
            cost.calls.add(&call.spent());
            let is_build = call.work.is_compiling(call.role());
            cost.is_build |= is_build;
            if call.blocking || is_build || call.role() == Role::WAIT {
                grow(&mut cost.blocked_ns, call.work.ns);
            }
        }
    }

    /// Takes a command in the report's window, and how long its device waited for it to be enqueued.
    pub fn command(&mut self, command: &Step, delay: Option<Delay>) {
        let site = Site { stack: command.stack, name: command.name, program: command.program() };
        if site.stack != NO_STACK {
            // Drivers disagree on how long a marker takes, and it keeps no device busy.
            let ns = if command.category == Category::SYNC { 0 } else { command.work.ns };
            let spent = Spent::new(Work { ns, ..command.work }, command.span());
            self.costs.entry(site).or_default().commands.add(&spent);
        }
        let Some(delay) = delay else { return };
        self.with_history(delay.thread, |history, this| {
            let book_call = |call: Option<&Call>, ns| {
                let site =
                    call.map_or(site, |call| Site { stack: call.stack, name: call.name, program: None });
                this.idle.entry(site).or_default().add(ns, delay.is_doubtful);
            };
            let outside_ns = history.split(delay, book_call, |booking| this.host_code.add(booking));
            this.host_code.all.add(outside_ns, delay.is_doubtful);
        });
    }

    /// Forgets the idle time so far. A long command turns out to have run in some of it, and whose that was is not known.
    pub fn forget_idle_time(&mut self) {
        (self.idle, self.host_code) = Default::default();
    }

    pub fn sample(&mut self, sample: &Event, stack: StackId) {
        let Event { start_ns, end_ns, .. } = *sample;
        self.with_history(sample.source, |history, this| {
            history.add_sample(Sample::new(start_ns, end_ns, stack), |booking| this.host_code.add(booking));
        });
    }

    /// Putting a history back makes it the newest, so only those of long silent threads are forgotten.
    fn with_history(&mut self, thread: TrackId, act: impl FnOnce(&mut History, &mut Self)) {
        let id = u64::from(thread.0) + 1;
        let mut history = self.threads.remove(id).unwrap_or_default();
        act(&mut history, self);
        self.threads.insert(id, history);
    }

    pub fn finish(mut self, blind_spots: BlindSpots) -> Sites {
        for (site, idle) in self.idle.into_iter().filter(|(site, _)| site.stack != NO_STACK) {
            self.costs.entry(site).or_default().idle_ns = idle.known_ns(blind_spots);
        }
        let mut host_code = ByStack::default();
        let HostCode { all, sampled, samples, longest } = self.host_code;
        sampled.into_iter().for_each(|(stack, idle)| host_code.add(stack, idle.known_ns(blind_spots)));
        Sites {
            costs: self.costs,
            host_code,
            host_samples: samples,
            host_longest: longest,
            host_ns: all.known_ns(blind_spots),
        }
    }
}
