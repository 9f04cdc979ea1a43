//! A judgement as a document: the verdict in words, the whole, and the kernels.

use std::cmp::Reverse;

use super::change::{Change, SEVERAL_RUNS, median, minimum};
use super::cost::Cost;
use super::gate::{JudgedKernel, Judgement, Part, Standing, Verdict};
use super::missing::{may_be_a_pool, partial_sides, uneven_mishaps};
use super::pairing::changed_device;
use super::timings::Kernel;
use crate::report::analysis::namesakes::BuildOptions;
use crate::report::document::{Document, Layout, Section};
use crate::report::table::{Column, Row, Table, row};
use crate::units::{self, counted};

/// How many rows the table of the whole has.
pub const WHOLE_ROWS: usize = 6;
/// How many kernels a sentence names.
const NAMED: usize = 5;
/// From this stretch on, a machine counts as busy.
const BUSY_STRETCH: f64 = 1.2;
/// With fewer launches than this, chance is the larger part of the noise.
const FEW_LAUNCHES: u64 = 10;
/// It takes this many runs for each side to see through a busy machine.
const RUNS_WHEN_BUSY: usize = 5;
const SIDES: [&str; 2] = ["earlier", "later"];

pub fn document(judgement: &Judgement) -> Document {
    let mut kernels = Vec::from_iter(judgement.kernels.iter().zip(variants(judgement)));
    kernels.sort_by_cached_key(|(kernel, _)| {
        let larger_total_ns = figures(kernel, |it| it.work.ns).into_iter().max();
        let is_same = kernel.verdict == Verdict::Same;
        (
            kernel.standing != Standing::Beyond,
            kernel.standing == Standing::Trifling,
            is_same,
            Reverse(larger_total_ns),
        )
    });
    let section =
        |name, title, about, layout, table| Section { name, title, about, layout, trifle_ns: 0, table };
    let sections = vec![
        section(
            "verdict",
            "Verdict",
            "Whether the change helped.",
            Layout::Verdict,
            verdict(judgement, &kernels),
        ),
        section("whole", "The whole", "How each part of the run changed.", Layout::Grid, whole(judgement)),
        section(
            "kernels",
            "Kernels",
            "How each kernel's typical launch and its total changed.",
            Layout::Grid,
            kernel_table(judgement, &kernels),
        ),
    ];
    Document { sections, notes: [notes(judgement), distortions(judgement, &kernels)].concat() }
}

/// A kernel, with what tells it from its namesakes.
type Named<'a> = (&'a JudgedKernel<'a>, Option<String>);

fn variants(judgement: &Judgement) -> Vec<Option<String>> {
    let mut options = BuildOptions::default();
    judgement.sides.iter().copied().flatten().for_each(|run| options.extend(&run.options));
    let are_namesakes =
        |a: &JudgedKernel, b: &JudgedKernel| (a.pair.name, &a.pair.device) == (b.pair.name, &b.pair.device);
    let of_group = |group: &[JudgedKernel]| {
        if group.len() == 1 {
            return vec![None];
        }
        let programs = Vec::from_iter(group.iter().map(|it| program(it).unwrap_or(0)));
        options.variants(&programs).into_iter().map(Some).collect()
    };
    judgement.kernels.chunk_by(are_namesakes).flat_map(of_group).collect()
}

fn program(kernel: &JudgedKernel) -> Option<u64> {
    kernel.pair.latest()?.program
}

/// The median of a figure over the runs of each side in which the kernel has finished a launch.
fn figures(kernel: &JudgedKernel, figure: fn(&Kernel) -> u64) -> [Option<u64>; 2] {
    [0, 1].map(|side| {
        let values = Vec::from_iter(
            kernel.pair.kernels(side).filter(|it| it.work.count > 0).map(|it| figure(it) as f64),
        );
        (!values.is_empty()).then(|| median(values).round() as u64)
    })
}

fn totals(part: &Part, figure: fn(&Cost) -> u64) -> [u64; 2] {
    part.costs.each_ref().map(|costs| median(costs.iter().map(|cost| figure(cost) as f64)).round() as u64)
}

/// A change as `+30%`, or as `×3.0` where a percentage is hard to read.
fn amount(change: f64) -> String {
    if change >= 1.0 { format!("×{:.1}", 1.0 + change) } else { format!("{:+.0}%", 100.0 * change) }
}

fn from_to([before_ns, after_ns]: [u64; 2]) -> String {
    format!("{} → {}", units::time(before_ns), units::time(after_ns))
}

fn verdict(judgement: &Judgement, kernels: &[Named]) -> Table {
    let verdict = judgement.verdict();
    let threshold = format!("{}%", (1e4 * judgement.threshold).round() / 100.0);
    let opening = match verdict {
        Verdict::Slower => "Slower".into(),
        Verdict::Faster => "Faster".into(),
        Verdict::Same => format!("Kernels are the same, within {threshold}"),
        _ => "Unclear".to_owned(),
    };
    let [kernel_time, length] = [&judgement.kernel_time, &judgement.length].map(|part| {
        let times = totals(part, |cost| cost.work.ns);
        let doubt = if part.verdict == Verdict::Unclear { ", unclear" } else { "" };
        let change =
            if times[0] > 0 { format!(" ({}{doubt})", amount(part.change.observed)) } else { String::new() };
        format!("{} {}{change}", part.name, from_to(times))
    });
    let mut lines = vec![format!("{opening}: {kernel_time}, {length}.")];

    let those = |standing| Vec::from_iter(kernels.iter().filter(|(kernel, _)| kernel.standing == standing));
    let beyond = those(Standing::Beyond);
    if judgement.is_gate && !beyond.is_empty() {
        lines.push(format!("{}: {}", counted(beyond.len() as u64, "regression"), names(&beyond)));
    }
    lines.extend(parts_line(judgement));
    let has_gained =
        |(kernel, _): &&Named| kernel.verdict == Verdict::Faster && kernel.standing != Standing::Trifling;
    let explained = beyond.iter().copied().take(NAMED).chain(kernels.iter().filter(has_gained).take(NAMED));
    lines.extend(explained.map(|kernel| format!("  {}", explanation(kernel))));
    let offset = those(Standing::Offset);
    if !offset.is_empty() {
        lines.push(format!("Kernels that are gone make up for {}.", names(&offset)));
    }
    let undecided = those(Standing::Undecided);
    if !undecided.is_empty() {
        lines.push(format!("Not shown to be within {threshold}, nor beyond it: {}.", names(&undecided)));
    }
    let remedy = match undecided.first() {
        Some((kernel, _)) => Some(remedy_for(judgement, kernel)),
        None => {
            (verdict == Verdict::Unclear).then(|| remedy(judgement, &judgement.kernel_time.costs.concat()))
        }
    };
    lines.extend(busy_line(judgement));
    lines.extend(busy_line(judgement).and_then(|_| processor_line(judgement)));
    lines.extend(slowness_line(judgement));
    let is_load_known = judgement.sides.iter().copied().flatten().all(|run| run.load.is_some());
    if !is_load_known && verdict == Verdict::Slower && !judgement.judges_length() {
        lines.push(
            "A trace does not say whether its machine was busy. Three runs for each side would show.".into(),
        );
    }
    lines.extend(remedy.map(|remedy| format!("To settle it, {remedy}.")));

    let columns = [
        Column::list("lines", ""),
        Column::text("verdict", ""),
        Column::share("threshold", ""),
        Column::count("before_runs", ""),
        Column::count("after_runs", ""),
        Column::flag("busy", ""),
        Column::text("remedy", ""),
    ];
    let [before_runs, after_runs] = judgement.sides.map(|runs| runs.len() as u64);
    let is_busy = busy_line(judgement).map(|_| true).or(is_load_known.then_some(false));
    Table::new(
        &[&columns],
        [row![lines, verdict.word(), judgement.threshold, before_runs, after_runs, is_busy, remedy]],
    )
}

/// Says which parts of the whole fail the gate, or why a longer run does not.
fn parts_line(judgement: &Judgement) -> Option<String> {
    let slower = judgement.other_parts.iter().filter(|part| judgement.is_beyond(part));
    let causes = Vec::from_iter(
        slower.map(|part| format!("{} {}", part.name, from_to(totals(part, |cost| cost.work.ns)))),
    );
    let is_longer = judgement.length.verdict == Verdict::Slower;
    let causes =
        if is_longer && !causes.is_empty() { format!(" ({})", causes.join(", ")) } else { String::new() };
    let failing = Vec::from_iter(judgement.failing_parts().iter().map(|part| part.name));
    if !failing.is_empty() {
        return Some(format!(
            "{}: {}{causes}",
            counted(failing.len() as u64, "regression"),
            failing.join(", ")
        ));
    }
    if is_longer && judgement.verdict() == Verdict::Unclear {
        return Some(format!("The run is longer{causes}, perhaps by more than the threshold."));
    }
    (judgement.is_gate && judgement.is_beyond(&judgement.length) && judgement.regressions().is_empty()).then(
        || format!("The run is longer{causes}, which fails the gate only with three runs for each side."),
    )
}

fn name((kernel, variant): &Named) -> String {
    variant
        .as_ref()
        .map_or_else(|| kernel.pair.name.into(), |variant| format!("{} ({variant})", kernel.pair.name))
}

fn names(kernels: &[&Named]) -> String {
    let mut names = Vec::from_iter(kernels.iter().take(NAMED).map(|kernel| name(kernel)));
    names.extend(
        (kernels.len() > NAMED).then(|| format!("and {} more", units::count((kernels.len() - NAMED) as u64))),
    );
    names.join(", ")
}

/// What changed about a kernel: its launches, their number, or only some of them.
fn explanation(named @ (kernel, _): &Named) -> String {
    let [before_ns, after_ns] = figures(kernel, |it| it.work.ns).map(Option::unwrap_or_default);
    if kernel.verdict == Verdict::New {
        return format!("{} is new, and takes {}", name(named), units::time(after_ns));
    }
    let mut parts = vec![format!("{} in all", from_to([before_ns, after_ns]))];
    let [before, after] = figures(kernel, |it| it.work.count).map(Option::unwrap_or_default);
    if before != after {
        parts.push(format!("{} → {} launches", units::count(before), units::count(after)));
    }
    match kernel.launch {
        _ if kernel.is_shown_by_processor_time => {
            let least = kernel.total.map_or(0.0, |total| total.least);
            parts.push(format!("at least {} in processor time", amount(least)));
        }
        Some(launch) if launch.least > 0.0 || launch.most < 0.0 => {
            parts.push(format!("the typical launch {}", amount(launch.observed)));
        }
        Some(launch)
            if before == after
                && launch.observed.abs() < kernel.total.map_or(0.0, |it| it.observed.abs()) / 2.0 =>
        {
            parts.push("from only some of its launches".into());
        }
        Some(_) => {}
        None => parts.push("with other work sizes".into()),
    }
    format!("{}: {}", name(named), parts.join(", "))
}

/// A sentence on the load, if either side waited much for processors.
fn busy_line(judgement: &Judgement) -> Option<String> {
    let stretches =
        judgement.sides.map(|runs| median(runs.iter().filter_map(|run| run.load).map(|load| load.stretch())));
    let known = stretches.iter().zip(["before", "after"]).filter(|(stretch, _)| **stretch > 0.0);
    let shares =
        Vec::from_iter(known.map(|(stretch, side)| format!("{:.0}% {side}", 100.0 - 100.0 / stretch)));
    stretches
        .iter()
        .any(|&stretch| stretch >= BUSY_STRETCH)
        .then(|| format!("The machine was busy. Time lost to other processes: {}.", shares.join(" and ")))
}

/// A sentence on the machine's own speed, if that differed much.
fn slowness_line(judgement: &Judgement) -> Option<String> {
    let (drift, side) = judgement.host_drift.into_iter().zip(SIDES).find(|(it, _)| *it >= BUSY_STRETCH)?;
    Some(format!(
        "The machine itself was slower on the {side} side, which can add up to {:.0}% to work on its processors.",
        100.0 * (drift - 1.0)
    ))
}

/// A sentence on the processor time of a CPU driver, if every run has it.
fn processor_line(judgement: &Judgement) -> Option<String> {
    let [before_ns, after_ns] = judgement.sides.map(|runs| {
        let times: Option<Vec<f64>> = runs.iter().map(|run| Some(run.workers?.running_ns)).collect();
        times.map(|times| minimum(times) as u64)
    });
    Some(format!("Processor time of the driver, without that loss: {}.", from_to([before_ns?, after_ns?])))
}

fn remedy_for(judgement: &Judgement, kernel: &JudgedKernel) -> &'static str {
    remedy(judgement, &Vec::from_iter(kernel.pair.kernels(0).chain(kernel.pair.kernels(1)).map(|it| it.cost)))
}

/// What would narrow the bounds on these costs most.
fn remedy(judgement: &Judgement, costs: &[Cost]) -> &'static str {
    let runs = judgement.sides[0].len().min(judgement.sides[1].len());
    let any = |holds: fn(&Cost) -> bool| costs.iter().any(holds);
    if any(|cost| cost.samples == Some(0) && cost.work.count > 0) {
        "use a driver whose timestamps work"
    } else if any(|cost| cost.samples.is_none()) {
        "record runs that launch kernels"
    } else if partial_sides(judgement.sides).contains(&true) {
        if may_be_a_pool(judgement.sides) {
            "record whole runs: end a Python pool with close() and join()"
        } else {
            "record whole runs"
        }
    } else if any(|cost| cost.unfinished > 0) {
        "have the program wait for its kernels before it exits"
    } else if any(|cost| cost.turn_ns > 0.0) && any(|cost| cost.turn_ns == 0.0) {
        "record again while nothing else uses the device"
    } else if any(|cost| cost.load.of_others().stretch() >= BUSY_STRETCH) {
        if runs < RUNS_WHEN_BUSY {
            "record five runs for each side, or use a quiet machine"
        } else {
            "record again on a quiet machine"
        }
    } else if runs < SEVERAL_RUNS {
        "record three runs for each side"
    } else if any(|cost| cost.samples < Some(FEW_LAUNCHES)) {
        "record runs with more launches"
    } else {
        "record more runs, or choose a wider limit"
    }
}

/// The observed change between bounds that hold it. [`distortions`] tells of a closer bound that decides something.
fn bounds(change: Option<Change>) -> Row {
    let fractions = change.map_or([f64::NAN; 3], |it| [it.observed, it.least.min(it.observed), it.most]);
    Vec::from(fractions.map(|fraction| fraction.is_finite().then_some(fraction).into()))
}

fn whole(judgement: &Judgement) -> Table {
    let columns = [
        Column::text("name", "part"),
        Column::time("before_ns", "before"),
        Column::time("after_ns", "after"),
        Column::count("before_count", "count"),
        Column::count("after_count", "now"),
        Column::share("change", "change"),
        Column::share("least_change", "at least"),
        Column::share("most_change", "at most"),
        Column::text("verdict", "verdict"),
    ];
    let parts = [&judgement.length, &judgement.kernel_time].into_iter().chain(&judgement.other_parts);
    let timed = parts.map(|part| {
        let [before_ns, after_ns] = totals(part, |cost| cost.work.ns);
        // Nothing has no bounds, and no growth from it is a fraction.
        let change = (before_ns > 0).then_some(part.change);
        let verdict = match (before_ns, after_ns) {
            (0, 0) => None,
            (0, _) => Some(Verdict::New),
            _ => Some(part.verdict),
        };
        [
            row![part.name, before_ns, after_ns, None::<u64>, None::<u64>],
            bounds(change),
            row![verdict.map(Verdict::word)],
        ]
        .concat()
    });
    let [before, after] = totals(&judgement.kernel_time, |cost| cost.work.count);
    let change = (before > 0).then(|| after as f64 / before as f64 - 1.0);
    let launches = row![
        "launches",
        None::<u64>,
        None::<u64>,
        before,
        after,
        change,
        None::<f64>,
        None::<f64>,
        None::<&str>
    ];
    Table::new(&[&columns], timed.chain([launches]))
}

fn kernel_table(judgement: &Judgement, kernels: &[Named]) -> Table {
    let has_one_device = kernels.iter().all(|(kernel, _)| kernel.pair.device == kernels[0].0.pair.device);
    let columns = [
        Column::text("name", "kernel"),
        Column::text("variant", "variant"),
        Column::text("program", ""),
        Column::text("device", if has_one_device { "" } else { "device" }),
        Column::count("before_count", "launches"),
        Column::count("after_count", "now"),
        Column::time("before_median_ns", "median"),
        Column::time("after_median_ns", "now"),
        Column::share("change", "change"),
        Column::share("least_change", "at least"),
        Column::share("most_change", "at most"),
        Column::time("before_total_ns", "total"),
        Column::time("after_total_ns", "now"),
        Column::share("total_change", "change"),
        Column::share("least_total_change", "at least"),
        Column::share("most_total_change", "at most"),
        Column::text("verdict", "verdict"),
        Column::flag("regression", ""),
        Column::flag("trifling", ""),
        Column::text("remedy", ""),
        Column::PLACE,
    ];
    let rows = kernels.iter().map(|(kernel, variant)| {
        let both = |figure| Vec::from_iter(figures(kernel, figure).map(Into::into));
        let program = program(kernel).filter(|_| variant.is_some()).map(|hash| format!("{hash:016x}"));
        let is_unclear = kernel.standing == Standing::Undecided || kernel.verdict == Verdict::Unclear;
        [
            row![kernel.pair.name, variant.clone(), program, kernel.pair.device.as_str()],
            both(|it| it.work.count),
            both(|it| it.median_ns),
            bounds(kernel.launch),
            both(|it| it.work.ns),
            bounds(kernel.total),
            row![
                kernel.verdict.word(),
                judgement.is_gate && kernel.standing == Standing::Beyond,
                kernel.standing == Standing::Trifling,
                is_unclear.then(|| remedy_for(judgement, kernel)),
                kernel.pair.runs[1].first().and_then(|run| (*run)?.longest),
            ],
        ]
        .concat()
    });
    Table::new(&[&columns], rows)
}

/// A note for each total whose verdict does not follow from the bounds in its row, but from a closer one.
fn distortions(judgement: &Judgement, kernels: &[Named]) -> Vec<String> {
    let Part { name: whole, change, .. } = judgement.kernel_time;
    let of_kernels = kernels.iter().filter_map(|named| Some((name(named), named.0.total?)));
    let threshold = judgement.threshold;
    let decides = |&(_, Change { observed, least, most }): &(String, Change)| {
        let is_between = |limit: f64| observed <= limit && limit < least;
        is_between(0.0) || is_between(threshold) || (is_between(-threshold) && most <= threshold)
    };
    let note = |(name, change): (String, Change)| {
        let least = amount(change.least);
        format!(
            "{name}: other work distorted the times; processor time or the launches' number shows at least {least}"
        )
    };
    [(whole.to_owned(), change)].into_iter().chain(of_kernels).filter(decides).map(note).collect()
}

fn notes(judgement: &Judgement) -> Vec<String> {
    let changed = changed_device(judgement.sides);
    let mut notes = Vec::from_iter(
        changed.map(|[from, to]| format!("the runs used different devices: {from}, then {to}")),
    );
    for (runs, side) in judgement.sides.into_iter().zip(SIDES) {
        for (number, run) in (1..).zip(runs) {
            let which =
                if runs.len() == 1 { format!("the {side} run") } else { format!("{side} run {number}") };
            notes.extend(run.notes.iter().map(|note| format!("{which}: {note}")));
        }
    }
    let mishaps = uneven_mishaps(judgement.sides).into_iter();
    notes.extend(mishaps.map(|mishap| format!("in some runs but not all, {}", mishap.description())));
    let [is_earlier_partial, is_later_partial] = partial_sides(judgement.sides);
    if is_earlier_partial {
        notes.push("an earlier run is partial, so only typical launches are judged, and no totals".into());
    } else if is_later_partial {
        notes.push(
            "a later run is partial, so its totals count only where they already exceed the earlier ones"
                .into(),
        );
    } else if judgement.kernel_time.costs.iter().flatten().any(|cost| cost.unfinished > 0) {
        notes.push("the total of a kernel with unfinished launches can show a slowdown, but no gain".into());
    }
    notes
}
