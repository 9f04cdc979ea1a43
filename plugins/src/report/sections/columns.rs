//! Groups of columns that several sections have, each with the function that fills it.

use clscope_core::{Category, StackId, TrackId};
use foldhash::HashMap;

use crate::frames::site_name;
use crate::report::analysis::Findings;
use crate::report::analysis::distribution::Distribution;
use crate::report::analysis::totals::{Durations, Identity, Runs};
use crate::report::table::{Column, Row, Stack, row};
use crate::units::share;
use crate::work::grow;

/// One row of these groups of cells.
pub fn joined<const N: usize>(groups: [Row; N]) -> Row {
    let mut row = Row::with_capacity(groups.iter().map(Vec::len).sum());
    row.extend(groups.into_iter().flatten());
    row
}

/// Fills [`PER_DEVICE`](crate::report::table::PER_DEVICE).
pub fn device(findings: &Findings<'_>, device: TrackId) -> Row {
    row![findings.labels.of(device), findings.labels.process_of(device)]
}

pub const STACK: &[Column] = &[Column::text("site", "line"), Column::STACK];

/// Fills [`STACK`].
pub fn stack(findings: &Findings<'_>, stack: StackId) -> Row {
    let frames = findings.stacks.frames(stack);
    row![site_name(frames), Stack(frames.into())]
}

pub const KERNEL: &[Column] =
    &[Column::text("name", "kernel"), Column::text("variant", "variant"), Column::text("program", "")];

/// A kernel's program is named only if that tells it from another.
pub fn kernel(findings: &Findings<'_>, kernel: &Identity) -> Row {
    let variant = findings.variant(kernel.name, kernel.program);
    row![
        findings.cx.name(kernel.name),
        variant,
        variant.and(kernel.program).map(|hash| format!("{hash:016x}"))
    ]
}

pub const STATISTICS: &[Column] = &[
    Column::count("count", "count"),
    Column::time("total_ns", "total"),
    Column::share("share", "share"),
    Column::time("min_ns", "min"),
    Column::time("median_ns", "median"),
    Column::time("mean_ns", "mean"),
    Column::time("p95_ns", "p95"),
    Column::time("max_ns", "max"),
];

pub fn statistics(durations: &Durations, total_ns: u64) -> Row {
    let (work, times) = (durations.work(), durations.spread());
    let Distribution { min_ns, max_ns, .. } = *times;
    let (median_ns, mean_ns, p95_ns) = (times.median(), times.work.mean_ns(), times.percentile(95));
    row![work.count, work.ns, share(work.ns, total_ns), min_ns, median_ns, mean_ns, p95_ns, max_ns]
}

pub const RUNS: &[Column] = &[
    Column::time("launch_latency_ns", "latency"),
    Column::time("queued_ns", ""),
    Column::count("estimated", ""),
    Column::count("timed", ""),
    Column::time("total_low_ns", ""),
    Column::time("total_high_ns", ""),
    Column::share("timed_share", "timed"),
    Column::time("total_error_ns", "total ±"),
    Column::text("kind", ""),
    Column::PLACE,
    Column::HISTOGRAM,
];

/// A row for each kernel, or for each other kind of command: its device, name, statistics and [`RUNS`].
pub fn command_rows(findings: &Findings<'_>, kernels: bool) -> Vec<Row> {
    let median = |times: &Distribution| (times.work.count > 0).then(|| times.median());
    let rows = with_device_totals(findings, kernels).map(|(command, runs, total_ns)| {
        let (times, [low_ns, high_ns]) = (&runs.durations, runs.total_range_ns(findings.timeline.last_ns));
        // Where the upper end is capped, the total may still be too high.
        let error_ns = (high_ns - times.work().ns).max(times.error_ns().min(times.work().ns - low_ns));
        let is_sampled = times.untimed.count > 0;
        let rest = row![
            median(&runs.latencies),
            median(&runs.queued),
            runs.durations.estimates().count,
            times.timed().count,
            low_ns,
            high_ns,
            is_sampled.then(|| share(times.timed().count, times.work().count)),
            is_sampled.then_some(error_ns),
            command.category.label(),
            runs.longest.span(),
            runs.durations.spread().histogram(),
        ];
        joined([
            device(findings, command.device),
            kernel(findings, command),
            statistics(&runs.durations, total_ns),
            rest,
        ])
    });
    rows.collect()
}

/// The kernels or the other commands, each with the total of all of them on its device.
pub fn with_device_totals<'a>(
    findings: &'a Findings<'_>,
    kernels: bool,
) -> impl Iterator<Item = (&'a Identity, &'a Runs, u64)> {
    let chosen =
        findings.totals.commands.iter().filter(move |(it, _)| (it.category == Category::KERNEL) == kernels);
    let mut totals: HashMap<TrackId, u64> = HashMap::default();
    for (command, runs) in chosen.clone() {
        grow(totals.entry(command.device).or_default(), runs.durations.work().ns);
    }
    chosen.map(move |(command, runs)| (command, &**runs, totals[&command.device]))
}
