//! The `summary` plugin: the closing lines of `record`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use clscope_core::{
    Batch, Category, Context, Definition, Event, Fields, Host, Kind, Name, NoOptions, Plugin, Result, Role,
    Sink, key, register,
};
use foldhash::HashMap;

use super::analysis::{Analysis, Findings, LATE_COMMAND, MOVED, Verdict};
use crate::units::{counted, printable, share, time};
use crate::work::{Work, sum};

/// How many kernels a line names.
const NAMED: usize = 3;
/// How many lines of a build's log are shown, and how many characters of each.
const LOG_LINES: usize = 20;
const LOG_WIDTH: usize = 240;

struct Summary {
    console: Box<dyn Write>,
    analysis: Analysis,
    /// The widest error bound of each method of aligning clocks.
    clocks: BTreeMap<String, u64>,
    /// The log of the last build that failed. A program that tries several ways gives up after the last.
    build_log: Vec<String>,
}

register!(Summary);

impl Definition for Summary {
    const NAME: &str = "summary";
    const ABOUT: &str =
        "Prints a few lines at the end: the verdict, the top kernels and anything that went wrong";
    type Options = NoOptions;

    fn new(_: NoOptions, host: &mut dyn Host) -> Result<Self> {
        let console = host.open(Sink::Console)?;
        Ok(Self { console, analysis: Analysis::default(), clocks: BTreeMap::new(), build_log: Vec::new() })
    }
}

impl Plugin for Summary {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        self.analysis.add(batch, cx);
        for event in &batch.events {
            if event.kind == Kind::CLOCK {
                let method = batch.fields.text(event, key::METHOD).unwrap_or("none");
                let error_ns = batch.fields.get(event, key::ERROR_NS).and_then(|ns| ns.as_u64());
                let bound = self.clocks.entry(method.into()).or_default();
                *bound = error_ns.unwrap_or(0).max(*bound);
            } else if event.error != 0 && event.meaning.role == Role::BUILD {
                self.build_log = build_log(event, &batch.fields, cx);
            }
        }
        Ok(())
    }

    fn second_reader(&mut self) -> Option<Box<dyn Plugin + '_>> {
        self.analysis.second_reader()
    }

    fn finish(&mut self, _: &mut Batch, cx: &mut Context) -> Result {
        let findings = std::mem::take(&mut self.analysis).finish(cx);
        let mut lines = overview(&findings);
        lines.extend(top_kernels(&findings));
        lines.extend(troubles(&findings));
        lines.extend(findings.has_late_command.then(|| LATE_COMMAND.into()));
        lines.append(&mut self.build_log);
        lines.extend(self.clocks.iter().map(|(method, &bound)| match method.as_str() {
            "none" => "device clock: not aligned with the host's".into(),
            _ => format!("device clock: {method}, aligned to within {}", time(bound)),
        }));
        let text: String = lines.iter().map(|line| format!("clscope: {}\n", printable(line))).collect();
        // A closed terminal must not cost the user the trace.
        let _ = self.console.write_all(text.as_bytes());
        Ok(())
    }
}

fn overview(findings: &Findings<'_>) -> Vec<String> {
    let tally = &findings.tally;
    let mut lines = vec![format!("{}, {}", counted(tally.calls, "call"), counted(tally.commands, "command"))];
    if tally.calls == 0 && tally.commands == 0 && tally.lost() == 0 {
        let hint = "check that the program makes OpenCL calls on this machine and as this user, and that no filter or capture window leaves them out";
        lines.push(format!("no OpenCL activity was seen: {hint}"));
    } else if findings.wall_ns > 0 {
        lines.extend(Verdict::of(findings).lines);
    }
    lines
}

fn top_kernels(findings: &Findings<'_>) -> Vec<String> {
    let mut kernels: HashMap<(Name, Option<u64>), Work> = HashMap::default();
    for (kernel, runs) in findings.totals.commands.iter().filter(|(it, _)| it.category == Category::KERNEL) {
        kernels.entry((kernel.name, kernel.program)).or_default().add(runs.durations.work());
    }
    let total_ns = sum(kernels.values().map(|work| work.ns));
    let named = kernels.into_iter().map(|((name, program), work)| (findings.full_name(name, program), work));
    let mut kernels = Vec::from_iter(named);
    kernels.sort_by(|a, b| (Reverse(a.1.ns), &a.0).cmp(&(Reverse(b.1.ns), &b.0)));
    let heading = (!kernels.is_empty()).then(|| format!("top kernels, of {} in all:", time(total_ns)));
    let rows = kernels.iter().take(NAMED).map(|(name, work)| {
        let percent = 100.0 * share(work.ns, total_ns);
        format!("  {percent:3.0}% {:>8}  {name} ({})", time(work.ns), counted(work.count, "run"))
    });
    heading.into_iter().chain(rows).collect()
}

fn troubles(findings: &Findings<'_>) -> Vec<String> {
    let tally = &findings.tally;
    let counts = [
        (tally.failed_calls, "call", "returned an error"),
        (tally.failed_commands, "command", "failed"),
        (
            findings.estimated_for_driver(),
            "command",
            "had unusable driver timestamps; the times shown are estimated",
        ),
        (tally.moved, "command", MOVED),
        (tally.unfinished(), "command", &unfinished(findings)),
        (tally.lost(), "record", "lost: the trace is incomplete"),
    ];
    let counts = counts.iter().filter(|(count, ..)| *count > 0);
    counts.map(|(count, noun, remark)| format!("{} {remark}", counted(*count, noun))).collect()
}

fn unfinished(findings: &Findings<'_>) -> String {
    let names = BTreeSet::from_iter(findings.unfinished.next_to_run().map(|name| findings.cx.name(name)));
    let more = if names.len() > NAMED { ", …" } else { "" };
    match Vec::from_iter(names.into_iter().take(NAMED)).join(", ") {
        names if names.is_empty() => "unfinished".into(),
        names => format!("unfinished; running or next to run: {names}{more}"),
    }
}

/// The start of the first log that a failed build has.
fn build_log(build: &Event, fields: &Fields, cx: &Context) -> Vec<String> {
    let logs = fields.iter(build).filter(|(_, key, _)| *key == key::BUILD_LOG);
    let mut logs = logs.filter_map(|(.., log)| log.as_text()?.split_once('\n'));
    let Some((device, log)) = logs.find(|(_, log)| !log.trim().is_empty()) else { return Vec::new() };
    let mut lines = vec![format!("{} failed for {device}:", cx.name(build.name))];
    let mut rest = log.trim_end().lines();
    let shortened = |line: &str| String::from_iter(line.replace('\t', " ").chars().take(LOG_WIDTH));
    lines.extend(rest.by_ref().take(LOG_LINES).map(|line| format!("  {}", shortened(line))));
    let more = rest.count() as u64;
    if more > 0 {
        lines.push(format!("  … and {}; `--plugin error-log` shows all", counted(more, "more line")));
    }
    lines
}

#[cfg(test)]
mod tests {
    use clscope_core::testing::{MemoryHost, Trace};
    use clscope_core::{Flags, Needs, Value};

    use super::*;

    fn summary(trace: &Trace) -> String {
        trace.through::<Summary>("").unwrap().files.text("")
    }

    #[test]
    fn tells_what_ran_and_what_went_wrong() {
        let mut trace = Trace::default();
        let (thread, queue) = (trace.thread(1), trace.queue("gpu", 1));
        trace.slice(Category::CALL, "clFinish", thread, 0, 1).error = -36;
        trace.slice(Category::KERNEL, "add", queue, 0, 10);
        trace.field(key::DEVICE_NS, Value::Uint(3000));
        trace.slice(Category::KERNEL, "add", queue, 0, 9000).flags = Flags::WAITING;
        trace.slice(Category::KERNEL, "mul", queue, 10, 1010).flags = Flags::ESTIMATED;
        trace.field(key::DEVICE_NS, Value::Uint(1 << 60));
        trace.slice(Category::KERNEL, "spin", queue, 2000, 9000).flags = Flags::UNFINISHED;
        trace.slice(Category::KERNEL, "later", queue, 2001, 9000).flags = Flags::UNFINISHED;
        let clock = [(key::METHOD, Value::Text("fitted")), (key::ERROR_NS, Value::Uint(1500))];
        trace.batch.push(Event::new(Kind::CLOCK, Name::EMPTY, 0), clock);
        trace.batch.tally(key::UNFINISHED, 2);
        trace.batch.tally(key::LOST, 7);
        let expected = "\
clscope: 1 call, 4 commands
clscope: The run took 9.00 µs, bound by host code (89%).
clscope: For its last 7.00 µs, spin was unfinished.
clscope: top kernels, of 4.00 µs in all:
clscope:    75%  3.00 µs  add (1 run)
clscope:    25%  1.00 µs  mul (1 run)
clscope: 1 call returned an error
clscope: 1 command had unusable driver timestamps; the times shown are estimated
clscope: 2 commands unfinished; running or next to run: spin
clscope: 7 records lost: the trace is incomplete
clscope: device clock: fitted, aligned to within 1.50 µs
";
        assert_eq!(summary(&trace), expected);
    }

    #[test]
    fn a_sound_duration_is_not_called_unusable() {
        let mut trace = Trace::default();
        let queue = trace.queue("gpu", 1);
        trace.slice(Category::KERNEL, "k", queue, 0, 1000).flags = Flags::ESTIMATED;
        trace.field(key::DEVICE_NS, Value::Uint(1000));
        let text = summary(&trace);
        assert!(text.contains(&format!("1 command {MOVED}")) && !text.contains("unusable"), "{text}");
    }

    #[test]
    fn a_failed_command_is_neither_a_run_nor_an_estimate() {
        let mut trace = Trace::default();
        let queue = trace.queue("gpu", 1);
        let command = trace.slice(Category::KERNEL, "k", queue, 0, 0);
        (command.error, command.flags) = (-5, Flags::ESTIMATED);
        assert_eq!(summary(&trace), "clscope: 0 calls, 1 command\nclscope: 1 command failed\n");
    }

    #[test]
    fn a_command_that_waits_for_an_unfinished_one_is_not_next() {
        let mut trace = Trace::default();
        for (id, queue, name, waits_for) in [(1, 1, "slow", 9), (2, 2, "k", 1), (3, 2, "behind", 9)] {
            let queue = trace.queue("gpu", queue);
            let command = trace.slice(Category::KERNEL, name, queue, id, 9);
            (command.id, command.flags) = (id as u64, Flags::UNFINISHED);
            trace.field(key::WAITS_FOR, Value::List(&[waits_for]));
        }
        assert!(summary(&trace).ends_with("3 commands unfinished; running or next to run: slow\n"));
    }

    #[test]
    fn shows_the_start_of_the_last_failed_builds_log() {
        let mut trace = Trace::default();
        let thread = trace.thread(1);
        for log in ["gpu\nprobing".into(), format!("gpu\n1:2: \x1b[1merror\n{}", "more\n".repeat(30))] {
            trace.slice(Category::CALL, "clBuildProgram", thread, 0, 1).error = -11;
            trace.field(key::BUILD_LOG, Value::Text(&log));
        }
        let said = summary(&trace);
        assert!(
            said.contains("clBuildProgram failed for gpu:\nclscope:   1:2: \u{fffd}[1merror\n"),
            "{said}"
        );
        assert!(said.contains("and 11 more lines") && !said.contains("probing"), "{said}");
    }

    #[test]
    fn an_empty_trace_gets_a_hint() {
        assert!(summary(&Trace::default()).contains("no OpenCL activity"));
    }

    #[test]
    fn asks_for_nothing() {
        let summary = Summary::new(NoOptions {}, &mut MemoryHost::default()).unwrap();
        assert_eq!(summary.needs(Needs::KERNELS), Needs::KERNELS);
    }
}
