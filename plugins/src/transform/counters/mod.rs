//! The `counters` plugin.

mod meters;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use clscope_core::{
    Batch, Category, Context, Definition, Error, Event, Fields, Flags, Host, Kind, Needs, Plugin, Result,
    Role, TrackId, TrackKind, key, register,
};
use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::meters::{Change, Meters};
use crate::lifetimes::Update;
use crate::options::{Nanos, list};

/// How many changes wait to be put in order of time. It fills where progress marks are missing or do not help.
const MAX_WAITING: usize = 1 << 19;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Options {
    /// The counters to add: commands between enqueue and end, the share of time in which a device
    /// runs any, the bytes that it transfers, and the size of a process's live memory objects.
    #[serde(deserialize_with = "list")]
    show: Vec<Counter>,
    /// The time over which `busy` and `transfer-rate` are averaged.
    interval: Nanos,
}

impl Default for Options {
    fn default() -> Self {
        Self { show: Counter::ALL.map(|(counter, _)| counter).into(), interval: Nanos(1_000_000) }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Counter {
    InFlight,
    Busy,
    TransferRate,
    Memory,
}

impl Counter {
    const ALL: [(Self, &str); 4] = [
        (Self::InFlight, "commands in flight"),
        (Self::Busy, "busy (%)"),
        (Self::TransferRate, "transfer rate (MB/s)"),
        (Self::Memory, "live device memory (bytes)"),
    ];
}

struct Counters {
    options: Options,
    /// In order of first use; `owners` has the position of each device's or process's.
    meters: Vec<Meters>,
    owners: HashMap<TrackId, usize>,
    waiting: BinaryHeap<Reverse<(i64, usize, Change)>>,
    late: u64,
}

register!(Counters);

impl Definition for Counters {
    const NAME: &str = "counters";
    const ABOUT: &str = "Adds graphs of commands in flight, device use, transfer rate and live device memory";
    type Options = Options;

    fn new(options: Options, _: &mut dyn Host) -> Result<Self> {
        if options.interval.0 == 0 {
            return Err(Error::option("interval", "it must be more than 0"));
        }
        let (meters, owners, waiting) = Default::default();
        Ok(Self { options, meters, owners, waiting, late: 0 })
    }
}

impl Plugin for Counters {
    fn needs(&self, downstream: Needs) -> Needs {
        let needs = self.options.show.iter().map(|counter| match counter {
            Counter::InFlight | Counter::Busy => Needs::COMMANDS,
            Counter::TransferRate => Needs::TRANSFERS,
            Counter::Memory => Needs::CALLS | Needs::MEMORY,
        });
        downstream | needs.collect()
    }

    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        for event in std::mem::take(&mut batch.events) {
            if event.kind == Kind::COUNTER && self.replaces(&event, cx) {
                continue;
            } else if event.is_command() && !event.flags.contains(Flags::WAITING) {
                self.command(&event, &batch.fields, cx);
            } else if event.is_call() {
                self.call(&event, &batch.fields, cx);
            } else if let Some(update) = Update::of_uncaptured_call(&event, &batch.fields) {
                self.memory(&event, event.start_ns, update, cx);
            }
            // A mark says nothing of when the commands after it were queued.
            let is_settled = event.kind == Kind::PROGRESS && !self.shows_in_flight();
            self.release(if is_settled { event.start_ns } else { i64::MIN }, batch);
            batch.events.push(event);
        }
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch, _: &mut Context) -> Result {
        self.release(i64::MAX, batch);
        self.meters.iter_mut().for_each(|meters| meters.finish(batch));
        if self.late > 0 {
            let late = self.late;
            batch.note(&format!(
                "`counters` shows {late} changes too late: their slices came far out of order, or over 100,000 \
                 commands were in flight"
            ));
        }
        Ok(())
    }
}

impl Counters {
    fn shows_in_flight(&self) -> bool {
        self.options.show.contains(&Counter::InFlight)
    }

    /// Whether this sample, from an earlier pass, is worked out anew. That of memory is only if the calls are there.
    fn replaces(&self, sample: &Event, cx: &Context) -> bool {
        let is_shown = |&(counter, name): &(Counter, &str)| {
            self.options.show.contains(&counter) && cx.name(sample.name) == name
        };
        (cx.track(sample.track).kind == TrackKind::DEVICE || self.owners.contains_key(&sample.track))
            && Counter::ALL.iter().any(is_shown)
    }

    fn command(&mut self, command: &Event, fields: &Fields, cx: &mut Context) {
        let Some(device) = self.owner(command, TrackKind::DEVICE, cx) else { return };
        let Event { start_ns, end_ns, .. } = *command;
        let queued_ns = fields.number(command, key::QUEUED_NS).filter(|_| self.shows_in_flight());
        let queued_ns = queued_ns.map_or(start_ns, |time| time.min(start_ns));
        self.waiting.push(Reverse((queued_ns, device, Change::Queued)));
        if command.flags.contains(Flags::UNFINISHED) {
            return;
        }
        let has_moved_data = command.category == Category::TRANSFER && command.error == 0;
        let bytes = fields.number(command, key::BYTES).filter(|_| has_moved_data);
        let end_ns = if bytes.is_some() { end_ns.max(start_ns.saturating_add(1)) } else { end_ns };
        let rate = (bytes.unwrap_or(0) as f64 * 1e9 / end_ns.abs_diff(start_ns) as f64) as u64;
        self.waiting.push(Reverse((start_ns, device, Change::Started(rate))));
        self.waiting.push(Reverse((end_ns, device, Change::Ended(rate))));
    }

    /// A handle can be reused as soon as its release has begun, so a release counts from its start.
    fn call(&mut self, call: &Event, fields: &Fields, cx: &mut Context) {
        let at_ns = if call.meaning.role == Role::CREATE { call.end_ns } else { call.start_ns };
        Update::of_call(call, fields, |update| self.memory(call, at_ns, update, cx));
    }

    fn memory(&mut self, cause: &Event, at_ns: i64, update: Update, cx: &mut Context) {
        if let Some(process) = self.owner(cause, TrackKind::PROCESS, cx) {
            self.waiting.push(Reverse((at_ns, process, Change::Memory(update))));
        }
    }

    fn owner(&mut self, slice: &Event, kind: TrackKind, cx: &mut Context) -> Option<usize> {
        let track = cx.enclosing(slice.source, kind)?;
        Some(*self.owners.entry(track).or_insert_with(|| {
            let names = Counter::ALL
                .map(|(counter, name)| self.options.show.contains(&counter).then(|| cx.intern(name)));
            self.meters.push(Meters::new(track, names, self.options.interval.0));
            self.meters.len() - 1
        }))
    }

    /// Applies the changes before `time`, and the oldest of the others if too many wait.
    fn release(&mut self, time: i64, out: &mut Batch) {
        while let Some(&Reverse((at_ns, owner, change))) = self.waiting.peek()
            && (at_ns < time || self.waiting.len() > MAX_WAITING)
        {
            self.waiting.pop();
            self.late += u64::from(at_ns < self.meters[owner].now_ns);
            self.meters[owner].apply(at_ns, change, out);
        }
    }
}
