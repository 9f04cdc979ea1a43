//! The tables that need no order: kernels, other commands, transfers, calls and errors.

use clscope_core::{Category, Context, Event, Fields, Flags, Name, TrackId, Value as Field, key};
use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::Value;

use super::distribution::Distribution;
use super::labels::{Labels, device_of};
use super::table::{Column, PER_DEVICE, Table, row};
use crate::error_name::error_name;
use crate::units::share;
use crate::work::{Work, between, grow, sum};

/// How many work sizes of one kernel get a row of their own.
const WORK_SIZES: usize = 64;

/// The upper ends of the size classes of transfers.
const SIZE_CLASSES: [(u64, &str); 5] = [
    (4 << 10, "up to 4 KiB"),
    (64 << 10, "up to 64 KiB"),
    (1 << 20, "up to 1 MiB"),
    (16 << 20, "up to 16 MiB"),
    (u64::MAX, "over 16 MiB"),
];

const STATISTICS: [Column; 8] = [
    ("count", "count"),
    ("total_ns", "total"),
    ("share", "share"),
    ("min_ns", "min"),
    ("median_ns", "median"),
    ("mean_ns", "mean"),
    ("p95_ns", "p95"),
    ("max_ns", "max"),
];

/// What makes commands the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub device: TrackId,
    pub category: Category,
    pub name: Name,
    pub program: Option<u64>,
}

/// The runs of one kernel, or one kind of command, on one device.
#[derive(Default)]
pub struct Runs {
    pub durations: Distribution,
    pub estimated: u64,
    /// From when it could run to when it did.
    pub latencies: Distribution,
    /// From when it entered its queue to when it ran.
    queued: Distribution,
    sizes: WorkSizes,
}

/// A kernel's durations by its global size, a 0, and its local size. The empty key is for all further sizes.
#[derive(Default)]
pub struct WorkSizes {
    durations: HashMap<Vec<u64>, Distribution>,
    key: Vec<u64>,
}

impl WorkSizes {
    pub fn add(&mut self, kernel: &Event, work: Work, fields: &Fields) {
        let list = |key| fields.get(kernel, key).and_then(Field::as_list).unwrap_or_default();
        self.key.clear();
        self.key.extend(list(key::GLOBAL).iter().chain(&[0]).chain(list(key::LOCAL)));
        if let Some(durations) = self.durations.get_mut(&self.key) {
            return durations.add(work);
        }
        let key = if self.durations.len() < WORK_SIZES { self.key.clone() } else { Vec::new() };
        self.durations.entry(key).or_default().add(work);
    }

    pub fn get(&self, size: &[u64]) -> Option<&Distribution> {
        self.durations.get(size)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u64], &Distribution)> {
        self.durations.iter().map(|(size, durations)| (size.as_slice(), durations))
    }
}

#[derive(Default)]
pub struct Totals {
    pub by_work_size: bool,
    pub commands: IndexMap<Identity, Runs, foldhash::fast::RandomState>,
    /// Work and bytes, by device, direction and size class.
    transfers: HashMap<(TrackId, Name, Option<usize>), (Work, u64)>,
    pub calls: HashMap<Name, Distribution>,
    errors: HashMap<(Name, Category, i32), u64>,
}

/// The hash of the program that a kernel or a build belongs to.
pub fn program_of(slice: &Event, fields: &Fields) -> Option<u64> {
    fields.get(slice, key::PROGRAM)?.as_u64()
}

impl Totals {
    pub fn add_call(&mut self, call: &Event, work: Work) {
        self.calls.entry(call.name).or_default().add(work);
    }

    /// Returns the command's index in [`commands`](Self::commands).
    pub fn add_command(&mut self, command: &Event, work: Work, fields: &Fields, cx: &mut Context) -> usize {
        let device = device_of(command, cx);
        if command.category == Category::TRANSFER {
            let direction = cx.intern(fields.text(command, key::DIRECTION).unwrap_or("unknown"));
            let bytes = fields.get(command, key::BYTES).and_then(Field::as_u64);
            let class = bytes.map(|bytes| SIZE_CLASSES.partition_point(|class| class.0 < bytes / work.count));
            let total = self.transfers.entry((device, direction, class)).or_default();
            total.0.add(work);
            grow(&mut total.1, bytes.unwrap_or(0));
        }
        let program = program_of(command, fields);
        let entry =
            self.commands.entry(Identity { device, category: command.category, name: command.name, program });
        let (index, runs) = (entry.index(), entry.or_default());
        runs.durations.add(work);
        if command.flags.contains(Flags::ESTIMATED) {
            grow(&mut runs.estimated, work.count);
        }
        if let Some(queued_ns) = fields.number(command, key::QUEUED_NS) {
            runs.queued.add(Work::one(between(queued_ns, command.start_ns)));
        }
        if self.by_work_size && command.category == Category::KERNEL {
            runs.sizes.add(command, work, fields);
        }
        index
    }

    pub fn add_error(&mut self, slice: &Event) {
        if slice.error != 0 {
            *self.errors.entry((slice.name, slice.category, slice.error)).or_default() += 1;
        }
    }

    /// The kernels or the other commands, each with the total of all of them on its device.
    fn with_totals(&self, kernels: bool) -> impl Iterator<Item = (&Identity, &Runs, u64)> {
        let chosen = self.commands.iter().filter(move |(id, _)| (id.category == Category::KERNEL) == kernels);
        let mut totals: HashMap<TrackId, u64> = HashMap::default();
        chosen
            .clone()
            .for_each(|(id, runs)| grow(totals.entry(id.device).or_default(), runs.durations.work.ns));
        chosen.map(move |(id, runs)| (id, runs, totals[&id.device]))
    }

    /// Gives the cells that name a kernel. Its program is named only if that tells it from another.
    pub fn namer<'a>(&self, cx: &'a Context) -> impl Fn(&Identity) -> Vec<Value> + 'a {
        let mut namesakes: HashMap<_, u32> = HashMap::default();
        self.commands.keys().for_each(|id| *namesakes.entry((id.device, id.name)).or_default() += 1);
        move |id| {
            let program = id.program.filter(|_| namesakes[&(id.device, id.name)] > 1);
            row![cx.name(id.name), program.map(|hash| format!("{hash:016x}"))]
        }
    }

    /// The table of kernels, or that of the other commands.
    pub fn commands(&self, kernels: bool, labels: &Labels<'_>) -> Table {
        let name = self.namer(labels.cx);
        let median = |times: &Distribution| (times.work.count > 0).then(|| times.median());
        let rows = self.with_totals(kernels).map(|(id, runs, total_ns)| {
            let rest =
                row![median(&runs.latencies), median(&runs.queued), runs.estimated, id.category.label()];
            labels.row(id.device, [name(id), statistics(&runs.durations, total_ns), rest].concat())
        });
        let head = [("name", if kernels { "kernel" } else { "command" }), ("program", "program")];
        let rest = [("launch_latency_ns", "latency"), ("queued_ns", ""), ("estimated", ""), ("kind", "")];
        Table::new(&[&PER_DEVICE, &head, &STATISTICS, &rest], rows).ranked_by("total_ns")
    }

    pub fn work_sizes(&self, labels: &Labels<'_>) -> Table {
        let name = self.namer(labels.cx);
        let mut rows = Vec::new();
        for (id, runs, total_ns) in self.with_totals(true) {
            for (size, durations) in runs.sizes.iter() {
                let (global, local) = size.split_at(size.iter().rposition(|&n| n == 0).unwrap_or(0));
                let shown = |size: &[u64]| Vec::from_iter(size.iter().map(u64::to_string)).join("x");
                let size = match local {
                    [] => row!["other", ""],
                    [_, local @ ..] => row![shown(global), shown(local)],
                };
                rows.push(labels.row(id.device, [name(id), size, statistics(durations, total_ns)].concat()));
            }
        }
        let head = [("name", "kernel"), ("program", "program"), ("global", "global"), ("local", "local")];
        Table::new(&[&PER_DEVICE, &head, &STATISTICS], rows).ranked_by("total_ns")
    }

    pub fn transfers(&self, labels: &Labels<'_>) -> Table {
        let rows = self.transfers.iter().map(|(&(device, direction, class), &(work, bytes))| {
            let size = class.map_or("unknown", |class| SIZE_CLASSES[class].1);
            let bytes = class.map(|_| bytes);
            let rate =
                bytes.filter(|_| work.ns > 0).map(|bytes| (share(bytes, work.ns) * 1e9).round() as u64);
            labels.row(device, row![labels.cx.name(direction), size, work.count, bytes, work.ns, rate])
        });
        let columns = [
            ("direction", "direction"),
            ("size", "size"),
            ("count", "count"),
            ("bytes", "bytes"),
            ("total_ns", "total"),
            ("bytes_per_s", "bandwidth"),
        ];
        Table::new(&[&PER_DEVICE, &columns], rows).ranked_by("total_ns")
    }

    pub fn calls(&self, cx: &Context) -> Table {
        let total_ns = sum(self.calls.values().map(|durations| durations.work.ns));
        let rows = self
            .calls
            .iter()
            .map(|(&name, times)| [row![cx.name(name)], statistics(times, total_ns)].concat());
        Table::new(&[&[("name", "call")], &STATISTICS], rows).ranked_by("total_ns")
    }

    pub fn errors(&self, cx: &Context) -> Table {
        let rows = self.errors.iter().map(|(&(name, category, code), &count)| {
            row![cx.name(name), category.label(), error_name(code), code, count]
        });
        let columns =
            [("name", "name"), ("kind", "kind"), ("error", "error"), ("code", "code"), ("count", "count")];
        Table::new(&[&columns], rows).ranked_by("count")
    }
}

fn statistics(times: &Distribution, total_ns: u64) -> Vec<Value> {
    let Distribution { work, min_ns, max_ns, .. } = *times;
    row![
        work.count,
        work.ns,
        share(work.ns, total_ns),
        min_ns,
        times.median(),
        work.mean_ns(),
        times.percentile(95),
        max_ns
    ]
}
