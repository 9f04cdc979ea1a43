//! The `summary` plugin.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use clscope_core::{
    Batch, Category, Context, Definition, Event, Fields, Flags, Host, Kind, Name, NoOptions, Plugin, Result,
    Sink, TrackFlags, TrackId, Value, key, register,
};
use foldhash::{HashMap, HashSet};

use super::labels::PlainNames;
use crate::units::{counted, printable, share, time};
use crate::work::{Work, grow, has_failed, sum};

/// How many kernels a line names.
const NAMED: usize = 3;

struct Summary {
    console: Box<dyn Write>,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    names: PlainNames,
    calls: u64,
    failed_calls: u64,
    commands: u64,
    failed_commands: u64,
    estimated: u64,
    kernels: HashMap<Name, Work>,
    /// Each queue's unfinished commands, with their wait lists.
    stuck: HashMap<TrackId, Vec<(Event, Vec<u64>)>>,
    unfinished_slices: u64,
    unfinished_tally: u64,
    lost: u64,
    /// The widest error bound of each method of aligning clocks.
    clocks: BTreeMap<String, u64>,
}

register!(Summary);

impl Definition for Summary {
    const NAME: &str = "summary";
    const ABOUT: &str = "Prints a few lines at the end: counts, the top kernels and anything that went wrong";
    type Options = NoOptions;

    fn new(_: NoOptions, host: &mut dyn Host) -> Result<Self> {
        Ok(Self { console: host.open(Sink::Console)?, seen: Seen::default() })
    }
}

impl Plugin for Summary {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Result {
        for event in &batch.events {
            let event = self.seen.names.given(event, cx);
            self.seen.add(&event, &batch.fields);
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Batch, cx: &mut Context) -> Result {
        let text: String =
            self.seen.lines(cx).iter().map(|line| format!("clscope: {}\n", printable(line))).collect();
        // A closed terminal must not cost the user the trace.
        let _ = self.console.write_all(text.as_bytes());
        Ok(())
    }
}

impl Seen {
    fn add(&mut self, event: &Event, fields: &Fields) {
        let number = |key| fields.get(event, key).and_then(|value| value.as_u64()).unwrap_or(0);
        match event.kind {
            Kind::SLICE => self.add_slice(event, fields),
            Kind::TALLY if event.name == key::LOST => grow(&mut self.lost, number(key::COUNT)),
            Kind::TALLY if event.name == key::UNFINISHED => {
                grow(&mut self.unfinished_tally, number(key::COUNT));
            }
            Kind::CLOCK => {
                let method = fields.text(event, key::METHOD).unwrap_or("none");
                let bound = self.clocks.entry(method.into()).or_default();
                *bound = number(key::ERROR_NS).max(*bound);
            }
            _ => {}
        }
    }

    fn add_slice(&mut self, slice: &Event, fields: &Fields) {
        let work = Work::of(slice, fields);
        let count = work.map_or(u64::from(!slice.flags.contains(Flags::WAITING)), |work| work.count);
        if slice.is_call() {
            grow(&mut self.calls, count);
            self.failed_calls += u64::from(slice.error != 0);
        } else if slice.is_command() && count > 0 {
            grow(&mut self.commands, count);
            if has_failed(slice) {
                self.failed_commands += 1;
                return;
            }
            let Some(work) = work else {
                self.unfinished_slices += 1;
                let waits_for =
                    fields.get(slice, key::WAITS_FOR).and_then(Value::as_list).unwrap_or_default();
                self.stuck.entry(slice.source).or_default().push((*slice, waits_for.into()));
                return;
            };
            self.estimated += u64::from(slice.flags.contains(Flags::ESTIMATED));
            if slice.category == Category::KERNEL {
                self.kernels.entry(slice.name).or_default().add(work);
            }
        }
    }

    fn lines(&self, cx: &Context) -> Vec<String> {
        let mut lines =
            vec![format!("{}, {}", counted(self.calls, "call"), counted(self.commands, "command"))];
        if self.calls == 0 && self.commands == 0 && self.lost == 0 {
            lines.push(
                "no OpenCL activity was seen: check that the program makes OpenCL calls on this machine, \
                 and that no filter drops them"
                    .into(),
            );
        }
        lines.extend(self.top_kernels(cx));
        for (count, noun, remark) in [
            (self.failed_calls, "call", "returned an error"),
            (self.failed_commands, "command", "failed"),
            (self.estimated, "command", "had unusable driver timestamps; the times shown are estimated"),
            (self.unfinished_slices.max(self.unfinished_tally), "command", &self.unfinished(cx)),
            (self.lost, "record", "lost: the trace is incomplete"),
        ] {
            if count > 0 {
                lines.push(format!("{} {remark}", counted(count, noun)));
            }
        }
        lines.extend(self.clocks.iter().map(|(method, &bound)| match method.as_str() {
            "none" => "device clock: not aligned with the host's".into(),
            _ => format!("device clock: {method}, aligned to within {}", time(bound)),
        }));
        lines
    }

    fn top_kernels(&self, cx: &Context) -> Vec<String> {
        let total = sum(self.kernels.values().map(|work| work.ns));
        let mut kernels: Vec<_> = self.kernels.iter().map(|(&name, work)| (cx.name(name), work)).collect();
        kernels.sort_by_key(|&(name, work)| (Reverse(work.ns), name));
        let heading = (!kernels.is_empty()).then(|| format!("top kernels, of {} in all:", time(total)));
        let rows = kernels.iter().take(NAMED).map(|(name, work)| {
            let percent = 100.0 * share(work.ns, total);
            format!("  {percent:3.0}% {:>8}  {name} ({})", time(work.ns), counted(work.count, "run"))
        });
        heading.into_iter().chain(rows).collect()
    }

    fn unfinished(&self, cx: &Context) -> String {
        let ids: HashSet<_> = self.stuck.values().flatten().map(|(command, _)| command.id).collect();
        let is_free = |(_, waits_for): &&(Event, Vec<u64>)| !waits_for.iter().any(|id| ids.contains(id));
        let next = self.stuck.iter().filter_map(|(&queue, commands)| {
            let in_order = !cx.track(queue).flags.contains(TrackFlags::OUT_OF_ORDER);
            commands
                .iter()
                .filter(|it| in_order || is_free(it))
                .min_by_key(|it| it.0.start_ns)
                .filter(is_free)
        });
        let names: BTreeSet<_> = next.map(|(command, _)| cx.name(command.name)).collect();
        let more = if names.len() > NAMED { ", …" } else { "" };
        match Vec::from_iter(names.into_iter().take(NAMED)).join(", ") {
            names if names.is_empty() => "unfinished".into(),
            names => format!("unfinished; running or next to run: {names}{more}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use clscope_core::Needs;
    use clscope_core::testing::Trace;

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
    fn an_empty_trace_gets_a_hint() {
        assert!(summary(&Trace::default()).contains("no OpenCL activity"));
    }

    #[test]
    fn asks_for_nothing() {
        let summary = Summary { console: Box::new(Vec::new()), seen: Seen::default() };
        assert_eq!(summary.needs(Needs::KERNELS), Needs::KERNELS);
    }
}
