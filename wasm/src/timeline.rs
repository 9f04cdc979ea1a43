//! Gathers a stream of events into rows that a page can draw, and totals to show beside them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;

use clscope_core::{
    Batch, Category, Context, Event, Fields, Flags, Kind, Name, Place, TrackId, TrackKind, Value, key,
};
use clscope_plugins::Work;
use clscope_plugins::label::label;
use foldhash::HashMap;
use serde::Serialize;

use crate::lanes::{self, Mark};

type IndexSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// How many events are drawn. Later ones are only counted, which bounds the memory of a preview.
const MAX_MARKS: usize = 4 << 20;
/// How many different lists of arguments are kept, and how many bytes of each.
const MAX_DETAILS: usize = 50_000;
const MAX_DETAILS_BYTES: usize = 600;
/// Arguments that differ for nearly every slice, and would crowd out the others.
const UNSHOWN: [Name; 3] = [key::DEVICE_NS, key::TRACER_NS, key::WAITS_FOR];

#[derive(Default)]
pub struct Timeline {
    marks: Vec<Mark>,
    /// Each row's track and, for a counter, its name.
    rows: IndexSet<(TrackId, Option<Name>)>,
    looks: IndexSet<LookKey>,
    details: IndexSet<Box<str>>,
    scratch: String,
    kernels: HashMap<Name, Work>,
    counts: Counts,
}

/// All that marks can share.
#[derive(PartialEq, Eq, Hash)]
struct LookKey {
    name: Name,
    category: Category,
    flags: Flags,
    error: i32,
    moved_from: Option<TrackId>,
    details: Option<usize>,
}

/// A timeline without its marks. package/timeline.ts documents the members.
#[derive(Serialize)]
pub struct Outline {
    rows: Vec<Row>,
    looks: Vec<Look>,
    kernels: Vec<Kernel>,
    counts: Counts,
}

#[derive(Serialize)]
struct Row {
    process: String,
    pid: Option<i64>,
    name: String,
    counter: bool,
    lanes: Vec<usize>,
}

#[derive(Serialize)]
struct Look {
    name: String,
    category: &'static str,
    remarks: Vec<String>,
    source: Option<String>,
    details: Option<Box<str>>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    count: u64,
    ns: u64,
}

#[derive(Default, Serialize)]
struct Counts {
    events: u64,
    kernels: u64,
    commands: u64,
    calls: u64,
    undrawn: u64,
    totals: BTreeMap<String, u64>,
}

impl Timeline {
    pub fn add(&mut self, batch: &Batch, cx: &Context) {
        for event in &batch.events {
            match event.kind {
                Kind::SLICE | Kind::INSTANT | Kind::COUNTER => {
                    self.count(event, &batch.fields);
                    self.draw(event, &batch.fields, cx);
                }
                Kind::TALLY => {
                    let count = batch.fields.get(event, key::COUNT).and_then(Value::as_u64).unwrap_or(0);
                    let total = self.counts.totals.entry(cx.name(event.name).into()).or_default();
                    *total = total.saturating_add(count);
                }
                _ => {}
            }
        }
    }

    fn count(&mut self, event: &Event, fields: &Fields) {
        self.counts.events += 1;
        if event.flags.contains(Flags::WAITING) {
            return;
        }
        self.counts.calls += u64::from(event.is_call());
        if event.is_slice() && event.category == Category::KERNEL {
            self.counts.kernels += 1;
            if let Some(work) = Work::of(event, fields) {
                self.kernels.entry(event.name).or_default().add(work);
            }
        } else {
            self.counts.commands += u64::from(event.is_command());
        }
    }

    fn draw(&mut self, event: &Event, fields: &Fields, cx: &Context) {
        let counter = event.kind == Kind::COUNTER;
        let place = self.rows.insert_full((event.track, counter.then_some(event.name))).0 as u32;
        if self.marks.len() == MAX_MARKS {
            self.counts.undrawn += 1;
            return;
        }
        let size = match counter.then(|| fields.get(event, key::VALUE)) {
            None => event.duration_ns().max(0) as f64,
            Some(Some(Value::Float(value))) => value,
            Some(Some(Value::Uint(value))) => value as f64,
            Some(value) => value.and_then(Value::as_i64).unwrap_or(0) as f64,
        };
        let look = LookKey {
            name: event.name,
            category: event.category,
            flags: event.flags - Flags::FLOW_IN - Flags::FLOW_OUT,
            error: event.error,
            moved_from: Some(event.source).filter(|&source| source != event.track && source != TrackId::ROOT),
            details: self.details(event, fields, cx),
        };
        let look = self.looks.insert_full(look).0 as u32;
        self.marks.push(Mark { start_ns: event.start_ns as f64, size, look, place });
    }

    /// Keeps the event's arguments as lines of text, if there is room.
    fn details(&mut self, event: &Event, fields: &Fields, cx: &Context) -> Option<usize> {
        let text = &mut self.scratch;
        text.clear();
        for (place, key, value) in fields.iter(event) {
            if place != Place::Args || UNSHOWN.contains(&key) || event.kind == Kind::COUNTER {
                continue;
            }
            let key = cx.name(key);
            let _ = match value {
                Value::Int(number) => writeln!(text, "{key}: {number}"),
                Value::Uint(number) => writeln!(text, "{key}: {number}"),
                Value::Float(number) => writeln!(text, "{key}: {number}"),
                Value::Bool(flag) => writeln!(text, "{key}: {flag}"),
                Value::Text(value) | Value::Json(value) => writeln!(text, "{key}: {value}"),
                Value::List(list) => writeln!(text, "{key}: {list:?}"),
                Value::Time(_) | Value::Bytes(_) => Ok(()),
            };
        }
        if let Some(end) = (MAX_DETAILS_BYTES..text.len()).find(|&at| text.is_char_boundary(at)) {
            text.replace_range(end.., "…");
        }
        let known = self.details.get_index_of(text.as_str());
        let room = self.details.len() < MAX_DETAILS || text.is_empty();
        known.or_else(|| room.then(|| self.details.insert_full(text.as_str().into()).0))
    }

    /// The outline, and the marks of its rows' lanes, one lane after the other.
    pub fn finish(mut self, cx: &Context) -> (Outline, Vec<Mark>) {
        let rows = self.lay_out(cx);
        let look = |key: &LookKey| Look {
            name: cx.name(key.name).into(),
            category: key.category.label(),
            remarks: (key.flags.iter_names().map(|(name, _)| name.to_lowercase()))
                .chain((key.error != 0).then(|| format!("error {}", key.error)))
                .collect(),
            source: key.moved_from.map(|track| label(cx, track)),
            details: key.details.map(|index| self.details[index].clone()),
        };
        let mut kernels = Vec::from_iter(self.kernels.iter().map(|(&name, work)| Kernel {
            name: cx.name(name).into(),
            count: work.count,
            ns: work.ns,
        }));
        kernels.sort_by(|a, b| (Reverse(a.ns), &a.name).cmp(&(Reverse(b.ns), &b.name)));
        let looks = self.looks.iter().map(look).collect();
        (Outline { rows, looks, kernels, counts: self.counts }, self.marks)
    }

    fn lay_out(&mut self, cx: &Context) -> Vec<Row> {
        let mut order = Vec::from_iter(0..self.rows.len());
        order.sort_by_cached_key(|&row| {
            let (track, counter) = self.rows[row];
            (position(track, cx), counter.map(|name| cx.name(name)))
        });
        let mut rank = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&row, position)| rank[row] = position);
        self.marks.iter_mut().for_each(|mark| mark.place = rank[mark.place as usize]);
        // A stable sort keeps each row's marks nearly in order of time, which makes stacking them quick.
        self.marks.sort_by_key(|mark| mark.place);

        let mut rest = &mut self.marks[..];
        let row = |(&row, position): (&usize, u32)| {
            let (track, counter) = self.rows[row];
            let length = rest.partition_point(|mark| mark.place == position);
            let marks = rest.split_off_mut(..length).unwrap_or_default();
            let process = cx.enclosing(track, TrackKind::PROCESS);
            let (name, lanes) = match counter {
                None => (label(cx, track), lanes::stack(marks)),
                Some(name) => {
                    marks.sort_by(|a, b| a.start_ns.total_cmp(&b.start_ns));
                    (cx.name(name).into(), vec![length])
                }
            };
            let pid = process.map(|process| cx.track(process).number);
            let process = process.map(|process| label(cx, process)).unwrap_or_default();
            Row { process, pid, name, counter: counter.is_some(), lanes }
        };
        order.iter().zip(0..).map(row).collect()
    }
}

/// Sorts a track after its parent, and among its siblings by kind and number.
fn position(mut id: TrackId, cx: &Context) -> Vec<(TrackKind, i64, TrackId)> {
    let mut path = Vec::new();
    while id != TrackId::ROOT {
        let track = cx.track(id);
        path.push((track.kind, track.number, id));
        id = track.parent;
    }
    path.reverse();
    path
}

#[cfg(test)]
mod tests {
    use clscope_core::testing::Trace;

    use super::*;

    fn timeline(trace: &Trace) -> (Outline, Vec<Mark>) {
        let mut timeline = Timeline::default();
        timeline.add(&trace.batch, &trace.cx);
        timeline.finish(&trace.cx)
    }

    #[test]
    fn threads_come_before_queues_and_kernels_are_ranked_by_the_drivers_time() {
        let mut trace = Trace::default();
        let (queue, thread) = (trace.queue("gpu", 1), trace.thread(7));
        trace.slice(Category::KERNEL, "long", queue, 10, 90);
        trace.slice(Category::KERNEL, "short", queue, 20, 30);
        trace.field(key::DEVICE_NS, Value::Uint(500));
        trace.field(key::GLOBAL, Value::List(&[64, 2]));
        trace.slice(Category::CALL, "clFinish", thread, 15, 95).error = -5;
        let (outline, marks) = timeline(&trace);

        assert_eq!(Vec::from_iter(outline.rows.iter().map(|row| &row.lanes[..])), [&[1][..], &[1, 1]]);
        let looks = Vec::from_iter(marks.iter().map(|mark| &outline.looks[mark.look as usize]));
        assert_eq!(Vec::from_iter(looks.iter().map(|look| &look.name)), ["clFinish", "long", "short"]);
        assert_eq!(looks[0].remarks, ["error -5"]);
        assert_eq!(looks[2].details.as_deref(), Some("global: [64, 2]\n"));
        let kernels = Vec::from_iter(outline.kernels.iter().map(|kernel| (&*kernel.name, kernel.ns)));
        assert_eq!(kernels, [("short", 500), ("long", 80)]);
    }

    #[test]
    fn stages_of_waiting_are_drawn_but_are_no_commands() {
        let mut trace = Trace::default();
        let queue = trace.queue("gpu", 1);
        for category in [Category::KERNEL, Category::MAP] {
            trace.slice(category, "a (queued)", queue, 0, 1).flags = Flags::WAITING;
            trace.slice(category, "a", queue, 1, 2);
        }
        let Counts { events, kernels, commands, .. } = timeline(&trace).0.counts;
        assert_eq!([events, kernels, commands], [4, 1, 1]);
    }

    #[test]
    fn arguments_past_the_limit_are_marked_as_not_kept() {
        let mut trace = Trace::default();
        let thread = trace.thread(1);
        for number in 0..=MAX_DETAILS as i64 {
            trace.slice(Category::CALL, "call", thread, number, number + 1);
            trace.field(key::BYTES, Value::Int(number));
        }
        let (outline, _) = timeline(&trace);
        assert_eq!(outline.looks.iter().position(|look| look.details.is_none()), Some(MAX_DETAILS));
    }
}
