//! Everything that a report says, gathered in one pass over the stream.

use clscope_core::{Batch, Category, Context, Event, Fields, Flags, Kind, key};

use super::advice::Advice;
use super::labels::{Labels, PlainNames, process_of};
use super::ranges::Ranges;
use super::ranks::Ranks;
use super::render::Document;
use super::table::{PER_DEVICE, Section, Table, row};
use super::timeline::{Cause, Order, Path, Role, Sweep};
use super::totals::Totals;
use crate::units::{counted, share};
use crate::work::{Work, between, grow, has_failed, sum};

#[derive(Default)]
pub struct Analysis {
    names: PlainNames,
    totals: Totals,
    order: Order,
    sweep: Sweep,
    ranges: Ranges,
    advice: Advice,
    /// How many enqueue calls succeeded.
    enqueues: u64,
    failed: u64,
    unfinished: u64,
    lost: u64,
}

impl Analysis {
    pub fn new(by_work_size: bool) -> Self {
        let mut analysis = Self::default();
        analysis.totals.by_work_size = by_work_size;
        analysis
    }

    pub fn add(&mut self, batch: &Batch, cx: &mut Context) {
        for event in &batch.events {
            match event.kind {
                Kind::SLICE => self.add_slice(event, &batch.fields, cx),
                Kind::PROGRESS => self.replay(Some(event.start_ns), cx),
                Kind::TALLY if event.name == key::LOST => {
                    grow(&mut self.lost, batch.fields.number(event, key::COUNT).unwrap_or(0).unsigned_abs());
                }
                _ => {}
            }
        }
    }

    fn add_slice(&mut self, slice: &Event, fields: &Fields, cx: &mut Context) {
        let slice = &self.names.given(slice, cx);
        self.totals.add_error(slice);
        if has_failed(slice) {
            self.failed += 1;
            return;
        }
        let Some(work) = Work::of(slice, fields) else {
            self.unfinished += u64::from(slice.is_command() && !slice.flags.contains(Flags::WAITING));
            return;
        };
        let row = if slice.is_command() { self.totals.add_command(slice, work, fields, cx) } else { 0 };
        if slice.is_call() {
            self.totals.add_call(slice, work);
        }
        self.order.push(slice, work, row, fields, cx);
    }

    fn replay(&mut self, before_ns: Option<i64>, cx: &Context) {
        self.order.release(before_ns, |step| {
            self.ranges.step(step);
            if let Some(launch) = self.sweep.step(step, cx) {
                self.advice.command(step, &launch);
                if let Some(ns) = launch.latency_ns {
                    self.totals.commands[step.row as usize].latencies.add(Work::one(ns));
                }
            } else if step.category == Category::CALL {
                self.advice.call(step);
                self.enqueues += u64::from(matches!(step.role, Role::Launch | Role::Move) && !step.failed);
            }
        });
    }

    pub fn finish(mut self, sections: &[Section], cx: &Context) -> Document {
        self.replay(None, cx);
        let (path, _) = self.sweep.finish();
        let labels = Labels::new(cx, self.totals.commands.keys().map(|command| command.device));
        let ranks = Ranks::new(&self.sweep, &labels);
        let wall_ns = between(self.sweep.first_ns(), path.end_ns);
        let table = |section| match section {
            Section::Run => self.run(wall_ns, &ranks),
            Section::Devices => self.devices(&labels),
            Section::Kernels => self.totals.commands(true, &labels),
            Section::WorkSizes => self.totals.work_sizes(&labels),
            Section::Commands => self.totals.commands(false, &labels),
            Section::Transfers => self.totals.transfers(&labels),
            Section::Idle => self.idle(&labels),
            Section::Calls => self.totals.calls(cx),
            Section::Errors => self.totals.errors(cx),
            Section::Ranges => self.ranges.table(cx),
            Section::RangeKernels => self.ranges.kernels(&self.totals, &labels),
            Section::Ranks => ranks.table(),
            Section::CriticalPath => critical_path(&path, wall_ns, cx),
            Section::Advice => self.advice.table(&self.sweep, &labels),
        };
        let chosen = Section::ALL.iter().map(|entry| entry.0).filter(|section| sections.contains(section));
        Document { tables: chosen.map(|section| (section, table(section))).collect(), notes: self.notes() }
    }

    fn commands(&self) -> u64 {
        sum(self.totals.commands.values().map(|runs| runs.durations.work.count))
    }

    fn estimated(&self) -> u64 {
        sum(self.totals.commands.values().map(|runs| runs.estimated))
    }

    fn run(&self, wall_ns: u64, ranks: &Ranks<'_>) -> Table {
        let calls = sum(self.totals.calls.values().map(|durations| durations.work.count));
        let columns = [
            ("wall_ns", "length"),
            ("calls", "calls"),
            ("commands", "commands"),
            ("estimated", ""),
            ("failed", ""),
            ("unfinished", ""),
            ("lost", ""),
            ("imbalance", "imbalance"),
            ("straggler", "straggler"),
        ];
        let counts =
            row![wall_ns, calls, self.commands(), self.estimated(), self.failed, self.unfinished, self.lost];
        Table::new(&[&columns], [[counts, row![ranks.imbalance(), ranks.straggler()]].concat()])
    }

    fn devices(&self, labels: &Labels<'_>) -> Table {
        let rows = self.sweep.devices().map(|(track, device)| {
            let (busy_ns, idle_ns) = (device.busy.ns, device.idle.total());
            row![
                labels.of(track),
                labels.of(process_of(track, labels.cx)),
                busy_ns,
                idle_ns,
                share(busy_ns, sum([busy_ns, idle_ns])),
                device.kernels.ns,
                device.transfers.ns,
                device.hidden_transfer_ns(),
                between(self.sweep.first_ns(), device.first_ns),
            ]
        });
        let columns = [
            ("name", "device"),
            ("process", "process"),
            ("busy_ns", "busy"),
            ("idle_ns", "idle"),
            ("busy_share", "use"),
            ("kernel_ns", "kernels"),
            ("transfer_ns", "transfers"),
            ("hidden_transfer_ns", "hidden"),
            ("start_ns", ""),
        ];
        Table::new(&[&columns], rows).ranked_by("busy_ns")
    }

    fn idle(&self, labels: &Labels<'_>) -> Table {
        let rows = self.sweep.devices().flat_map(|(track, device)| {
            let idle = device.idle;
            Cause::ALL.into_iter().filter(move |entry| idle[entry.0] > 0).map(move |(cause, key, about)| {
                labels.row(track, row![key, about, idle[cause], share(idle[cause], idle.total())])
            })
        });
        let columns = [("cause", ""), ("description", "cause"), ("total_ns", "total"), ("share", "share")];
        Table::new(&[&PER_DEVICE, &columns], rows).ranked_by("total_ns")
    }

    fn notes(&self) -> Vec<String> {
        let untimed = self.enqueues.saturating_sub(sum([self.commands(), self.failed, self.unfinished]));
        let remarks = [
            (self.estimated(), "command", "had unusable driver timestamps; their estimated times count here"),
            (self.failed, "command", "failed; the totals leave them out"),
            (self.unfinished, "command", "never finished; the totals leave them out"),
            (self.lost, "record", "lost: the totals are too low"),
            (
                untimed,
                "enqueue call",
                "without a command in the trace; the time of those commands counts as idle",
            ),
            (self.sweep.late, "command", "came out of order: busy time, idle time and the path may be off"),
        ];
        let notes = remarks.iter().filter(|remark| remark.0 > 0);
        let notes = notes.map(|(count, noun, remark)| format!("{} {remark}", counted(*count, noun)));
        notes
            .chain(self.totals.commands.is_empty().then(|| "the trace has no finished device command".into()))
            .collect()
    }
}

fn critical_path(path: &Path, wall_ns: u64, cx: &Context) -> Table {
    let rows = path.totals().into_iter().map(|(part, work)| {
        let (kind, name) = part.describe(cx);
        row![name, kind, work.count, work.ns, share(work.ns, wall_ns)]
    });
    let columns =
        [("name", "name"), ("kind", "kind"), ("count", "count"), ("total_ns", "total"), ("share", "share")];
    Table::new(&[&columns], rows).ranked_by("total_ns")
}
