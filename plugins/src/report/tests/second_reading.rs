//! With a second reading, a report is the same as if it had held back everything.

use clscope_core::testing::MemoryHost;
use clscope_core::{Batch, Context, Error, Event, Flags, Kind, Pipeline, Result, Source};

use super::sites::stack;
use super::*;
use crate::report::analysis::LATE_COMMAND;

const ROUNDS: i64 = 40_000;
const END: i64 = ROUNDS * 10;

/// Gives a trace's events, and adds its names and tracks as a reader does.
struct Replay(Trace);

impl Source for Replay {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        let Trace { cx: own, batch: events, .. } = &self.0;
        (0..own.name_count()).for_each(|id| _ = cx.intern(own.name(clscope_core::Name(id as u32))));
        own.tracks()[1..].iter().for_each(|&track| _ = cx.add_track(track));
        events.events.iter().for_each(|event| batch.copy_from(events, event));
        Ok(false)
    }
}

/// A loop that waits for each launch, among `others` that `add` makes. All come in order of end, with true marks.
fn loop_among(add: impl FnOnce(&mut Run, TrackId)) -> Trace {
    let mut run = Run::new();
    let (other, id) = (run.trace.queue("gpu", 3), stack(&mut run, "step", 10));
    for at in (0..END).step_by(10) {
        let batch = &mut run.launch("k", at, [at + 3, at + 5]).trace.batch;
        batch.events.iter_mut().rev().take(2).for_each(|event| id.attach(event, &mut batch.fields));
        run.finish(GPU, [at + 1, at + 7]);
    }
    add(&mut run, other);
    let mut events = std::mem::take(&mut run.trace.batch.events);
    events.sort_by_key(|event| event.end_ns);
    let mut earliest_ns = i64::MAX;
    for piece in events.rchunks(1000) {
        earliest_ns = piece.iter().map(|event| event.start_ns).fold(earliest_ns, i64::min);
        run.trace
            .batch
            .events
            .extend(piece.iter().rev().chain([&Event::progress(earliest_ns, piece[0].end_ns)]));
    }
    run.trace.batch.events.reverse();
    run.trace
}

/// A kernel that begins within a long range, so that no mark tells its start.
fn persistent(run: &mut Run, queue: TrackId) {
    run.slice(Category::RANGE, "all", MAIN, [0, END]);
    run.enqueue(Category::KERNEL, "persistent", queue, 20_008, [20_009, END - 20_001]);
}

struct Outcome {
    report: Json,
    notes: Vec<String>,
    readings: usize,
}

/// Reports behind the `front` of a pipeline. Each reading is given the next of the `traces`.
fn read(front: &str, traces: &[&Trace]) -> Outcome {
    let pipeline = format!("{front}\n[[plugin]]\nname = 'report'\noutput = 'report.json'");
    let mut host = MemoryHost::default();
    let bus = Pipeline::parse("", &pipeline).unwrap().build(&crate::registry(), &mut host).unwrap();
    let mut readings = 0;
    let notes = bus.run_rereading(&mut || {
        readings += 1;
        let trace = traces.get(readings - 1).ok_or(Error::new("it is gone"))?;
        Ok(Box::new(Replay((*trace).clone())))
    });
    Outcome {
        report: serde_json::from_str(&host.text("report.json")).unwrap(),
        notes: notes.unwrap(),
        readings,
    }
}

/// Checks every section against a report that gets no marks, and so holds back everything. Returns the readings.
#[track_caller]
fn assert_exact(front: &str, trace: &Trace) -> usize {
    let mut unmarked = trace.clone();
    unmarked.batch.events.retain(|event| event.kind != Kind::PROGRESS);
    let (found, truth) = (read(front, &[trace, trace]), read(front, &[&unmarked]));
    for (section, rows) in truth.report.as_object().unwrap() {
        assert_eq!(&found.report[section], rows, "{section}");
    }
    assert_eq!(found.notes, truth.notes);
    found.readings
}

#[test]
fn a_persistent_kernel_is_exact() {
    assert_eq!(assert_exact("", &loop_among(persistent)), 2);
}

#[test]
fn long_commands_may_overlap_and_be_waited_for() {
    let trace = loop_among(|run, queue| {
        run.enqueue(Category::TRANSFER, "clEnqueueCopyBuffer", CPU, 8, [9, END + 50]);
        run.thread = run.trace.thread(2);
        run.enqueue(Category::KERNEL, "k", queue, 30_001, [30_002, END + 100])
            .finish(queue, [30_003, END + 102]);
    });
    assert_eq!(assert_exact("", &trace), 2);
}

#[test]
fn a_kernel_that_never_ends_is_exact() {
    let trace = loop_among(|run, queue| {
        run.slice(Category::RANGE, "all", MAIN, [0, END + 100]);
        run.slice(Category::KERNEL, "stuck", queue, [20_009, END + 100]).last().flags = Flags::UNFINISHED;
        run.finish(queue, [END, END + 100]).last().flags = Flags::UNFINISHED;
    });
    assert_eq!(assert_exact("", &trace), 2);
}

#[test]
fn the_plugins_in_front_act_on_both_readings() {
    let front = "[[plugin]]\nname = 'filter'\nmode = 'exclude'\nnames = 'clFinish'\n\
        [[plugin]]\nname = 'collapse-per-device'";
    assert_eq!(assert_exact(front, &loop_among(persistent)), 2);
}

#[test]
fn a_long_range_or_call_takes_one_reading() {
    let trace = loop_among(|run, _| {
        run.slice(Category::RANGE, "all", MAIN, [0, END]);
        run.thread = run.trace.thread(2);
        run.call("clBuildProgram", [1, END - 1]);
    });
    assert_eq!(read("", &[&trace]).readings, 1);
}

#[test]
fn a_pipeline_without_a_report_takes_one_reading() {
    let pipeline = Pipeline::parse("", "[[plugin]]\nname = 'collapse-per-device'").unwrap();
    let bus = pipeline.build(&crate::registry(), &mut MemoryHost::default()).unwrap();
    let (trace, mut readings) = (loop_among(persistent), 0);
    let notes = bus.run_rereading(&mut || {
        readings += 1;
        Ok(Box::new(Replay(trace.clone())))
    });
    assert_eq!((notes, readings), (Ok(Vec::new()), 1));
}

#[test]
fn the_first_reading_stands_if_the_second_fails_or_differs() {
    let trace = loop_among(persistent);
    let mut changed = trace.clone();
    changed.batch.events.iter_mut().find(|event| event.is_call()).unwrap().end_ns += 1;
    let (failed, differed) = (read("", &[&trace]), read("", &[&trace, &changed]));
    assert_eq!(failed.notes, ["`report` could not read the run a second time: it is gone"]);
    assert_eq!(
        differed.notes,
        ["`report` could not read the run a second time: the input has changed meanwhile"]
    );
    assert_eq!(failed.report, differed.report);
    assert_eq!(failed.report["notes"][0], LATE_COMMAND);
    assert!(!failed.report["notes"][0].to_string().contains("clscope report"), "a report recommends itself");
}

#[test]
fn each_plugin_whose_second_reading_fails_is_named() {
    let outcome = read("[[plugin]]\nname = 'summary'", &[&loop_among(persistent)]);
    assert_eq!(outcome.notes[0], "`summary` could not read the run a second time: it is gone");
    assert_eq!(outcome.notes[1], "`report` could not read the run a second time: it is gone");
}
