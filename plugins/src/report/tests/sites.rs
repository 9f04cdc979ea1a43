use clscope_core::{Event, Flags, FrameFlags, Kind, Name, StackFrame, StackId, Stacks};

use super::*;
use crate::report::folded::FoldedWriter;

/// Defines the stack of a library function that is called from a line of `app.py`, which line 99 called.
pub fn stack(run: &mut Run, function: &str, line: u32) -> StackId {
    let library = |function: &str| StackFrame { function: function.into(), ..StackFrame::default() };
    let own = |function, line| StackFrame {
        file: "/src/app.py".into(),
        line,
        flags: FrameFlags::OWN,
        ..library(function)
    };
    let frames = vec![library("lib.so+0x10"), library(function), own("step", line), own("main", 99)];
    let id = Stacks::default().define(frames, &mut run.trace.batch);
    run.trace.batch.events.rotate_right(1);
    id
}

/// Gives the last `count` events a stack.
fn blame(run: &mut Run, count: usize, function: &str, line: u32) {
    let id = stack(run, function, line);
    let batch = &mut run.trace.batch;
    batch.events.iter_mut().rev().take(count).for_each(|event| id.attach(event, &mut batch.fields));
}

fn sample(run: &mut Run, [from, to]: [i64; 2], function: &str, line: u32) {
    let event = Event::slice(Category::UNKNOWN, Name::EMPTY, MAIN, from * US, to * US);
    run.trace.batch.events.push(event);
    run.last().kind = Kind::SAMPLE;
    blame(run, 1, function, line);
}

/// Line 10 launches, 11 waits, 13 computes and allocates, and 14 launches the same kernel as 10.
fn fallback(is_sampled: bool) -> Run {
    let mut run = Run::new();
    blame(run.launch("blur", 0, [1, 100]), 2, "blur", 10);
    blame(run.finish(GPU, [1, 110]), 1, "finish", 11);
    if is_sampled {
        for from in (0..500).step_by(100) {
            sample(&mut run, [from, from + 100], "median", 13);
        }
    }
    blame(run.call("clCreateBuffer", [900, 920]), 1, "median", 13);
    run.call("clSetKernelArg", [930, 935]);
    blame(run.launch("blur", 950, [951, 1000]), 2, "blur", 14);
    if is_sampled {
        // The first of these two comes after the gap that it belongs to has been explained.
        run.trace.batch.events.push(Event::progress(1000 * US, 1000 * US));
        sample(&mut run, [500, 925], "median", 13);
        sample(&mut run, [925, 2000], "blur", 14);
    }
    run
}

fn verdict(run: &Run) -> String {
    run.output("sections = ['verdict']")
}

#[test]
fn no_line_is_blamed_for_time_in_which_a_very_long_kernel_ran() {
    let mut run = Run::new();
    let (other, id) = (run.trace.queue("gpu", 3), stack(&mut run, "blur", 10));
    let launch = |run: &mut Run, at| {
        let batch = &mut run.launch("blur", at, [at + 2, at + 5]).trace.batch;
        batch.events.iter_mut().rev().take(2).for_each(|event| id.attach(event, &mut batch.fields));
    };
    (1..=40_000).for_each(|round| launch(&mut run, round * 10));
    run.trace.batch.events.push(Event::progress(0, 400_000 * US));
    run.slice(Category::KERNEL, "persistent", other, [0, 400_010]);
    launch(&mut run, 400_110);
    let report = run.report();
    assert_eq!(pick(&report["lines"], "site idle_ns"), ["app.py:10 100000"]);
    assert!(report["notes"].to_string().contains("only the idle time after its end"));
}

#[test]
fn lines_are_ranked_by_device_time_time_blocked_and_idle_time() {
    let run = fallback(false);
    let expected = [
        "app.py:13 0 0 810000 clCreateBuffer app.py:99",
        "app.py:11 0 109000 10000 clFinish app.py:99",
        "app.py:10 99000 0 0 blur app.py:99",
        "app.py:14 49000 0 30000 blur app.py:99",
    ];
    assert_eq!(run.table("lines", "site device_ns blocked_ns idle_ns name called_from"), expected);
    let sites = &run.report()["sites"];
    assert_eq!(pick(sites, "name count total_ns idle_ns")[2], "blur 1 49000 30000");
    assert_eq!(
        pick(&sites[2]["stack"], "function file line")[2..],
        ["step /src/app.py 14", "main /src/app.py 99"]
    );
    assert!(verdict(&run).contains("idled for 810 µs before or in median (app.py:13)."));
}

#[test]
fn a_few_samples_do_not_overrule_the_calls() {
    let mut run = fallback(false);
    sample(&mut run, [200, 300], "stray", 11);
    assert_eq!(run.table("host_code", "site total_ns"), ["app.py:11 100000"]);
    assert_eq!(run.table("host_functions", "function total_ns"), ["(too few samples to tell) 815000"]);
    assert!(verdict(&run).contains("idled for 810 µs before or in median (app.py:13)."));
}

#[test]
fn samples_count_only_while_the_device_idled_and_outside_calls() {
    let run = fallback(true);
    assert_eq!(run.table("host_code", "site total_ns"), ["app.py:13 795000", "app.py:14 20000"]);
    assert!(verdict(&run).contains("idled for 795 µs while the host ran median (app.py:13)."));
    assert_eq!(run.places("host_code"), ["110000 900000", "935000 950000"]);
    assert_eq!(run.places("host_functions"), ["110000 900000", "null null"]);
    let late = run.report_with("from = '600us'");
    assert_eq!(pick(&late["host_code"], "total_ns"), ["305000", "20000"]);
    assert_eq!(
        run.table("host_functions", "function total_ns"),
        ["median 795000", "(too few samples to tell) 20000"]
    );
}

#[test]
fn the_verdict_names_no_function_whose_lead_may_be_chance() {
    let mut run = fallback(false);
    for (index, from) in (0..900).step_by(100).enumerate() {
        sample(&mut run, [from, from + 100], ["even", "odd"][index % 2], 12);
    }
    assert_eq!(run.table("host_functions", "function total_ns")[..2], ["even 400000", "odd 390000"]);
    assert!(verdict(&run).contains("idled for 810 µs before or in median (app.py:13)."));
}

#[test]
fn a_gap_with_more_samples_than_are_kept_is_covered_whole() {
    let mut run = Run::new();
    blame(run.launch("k", 0, [1, 10]), 2, "launch", 1);
    sample(&mut run, [0, 10], "median", 13);
    let first = *run.last();
    let later = (1..100_000).map(|at| {
        let mut sample = first;
        (sample.start_ns, sample.end_ns) = (at * 10 * US, (at + 1) * 10 * US);
        sample
    });
    run.trace.batch.events.extend(later);
    blame(run.launch("k", 1_000_000, [1_000_001, 1_000_002]), 2, "launch", 1);
    assert_eq!(run.table("host_code", "total_ns"), ["999990000"]);
}

#[test]
fn time_that_a_filter_may_have_emptied_is_blamed_on_no_line() {
    let mut run = fallback(true);
    run.trace.batch.tally(key::CALL_FILTERS, 1);
    assert!(run.table("sites", "idle_ns").iter().all(|ns| ns == "0"));
    assert!(run.table("host_code", "total_ns").is_empty());
}

#[test]
fn advice_whose_cost_hardly_shows_stays_out_of_the_verdict() {
    let mut run = Run::new();
    for at in (0..30_000).step_by(1000) {
        run.call("clCreateBuffer", [at, at + 1]).trace.field(key::BYTES, Value::Uint(1 << 24));
        run.launch("k", at + 1, [at + 5, at + 990]).finish(GPU, [at + 2, at + 1000]);
    }
    assert!(run.table("advice", "rule").contains(&"buffers-in-loop".into()));
    assert!(!verdict(&run).contains("created in a loop"), "{}", verdict(&run));
}

#[test]
fn advice_names_the_wait_and_the_allocation_and_not_the_launch() {
    let mut run = Run::new();
    for at in (0..3000).step_by(100) {
        blame(run.call("clCreateBuffer", [at, at + 10]), 1, "empty", 20);
        blame(run.launch("k", at + 10, [at + 40, at + 90]), 2, "launch", 21);
        blame(run.finish(GPU, [at + 11, at + 100]), 1, "finish", 22);
    }
    assert_eq!(
        run.table("advice", "rule site"),
        ["wait-after-launch app.py:22", "buffers-in-loop app.py:20"]
    );
    for words in [": k (app.py:21) 50%", "launch (app.py:22). Enqueue", "in a loop (app.py:20)."] {
        assert!(verdict(&run).contains(words), "{}", verdict(&run));
    }
}

#[test]
fn a_hang_and_a_failure_name_their_lines() {
    let mut run = Run::new();
    run.call("clCreateBuffer", [0, 1]).last().error = -61;
    blame(&mut run, 1, "empty", 4);
    run.launch("spin", 1, [2, 900]).last().flags = Flags::UNFINISHED;
    blame(&mut run, 2, "launch", 5);
    run.finish(GPU, [2, 900]).last().flags = Flags::UNFINISHED;
    blame(&mut run, 1, "finish", 6);
    assert!(verdict(&run).contains("spin (app.py:5) was unfinished and clFinish (app.py:6) did not return"));
    assert_eq!(run.table("errors", "name site"), ["clCreateBuffer app.py:4"]);
    let log = run.trace.through_pipeline("[[plugin]]\nname = 'error-log'").unwrap().files.text("");
    assert!(log.contains("<never returned> at app.py:6\n  called from main (app.py:99)\n"), "{log}");
}

#[test]
fn without_stacks_a_long_gap_names_its_calls_and_the_flag() {
    let mut run = Run::new();
    run.read([0, 10], [1, 9]).launch("k", 5010, [5011, 5020]);
    let expected = "The longest stretch of host code, 5.00 ms, is between clEnqueueReadBuffer and \
                    clEnqueueNDRangeKernel. To see which line that is, record with --stacks.";
    assert!(verdict(&run).contains(expected));
    assert!(!verdict(&fallback(false)).contains("--stacks"));
}

#[test]
fn every_format_of_trace_gives_the_same_report_again() {
    let run = fallback(true);
    let writers = ["'chrome-writer'", "'chrome-writer'\noverlaps = 'one-row'", "'perfetto-writer'"];
    for writer in writers {
        let pipeline =
            format!("[[plugin]]\nname = 'collapse-host-threads'\n[[plugin]]\noutput = 't'\nname = {writer}");
        let bytes = run.trace.through_pipeline(&pipeline).unwrap().files.bytes("t");
        let mut source = crate::read::open("t", Box::new(std::io::Cursor::new(bytes))).unwrap();
        let mut again = Run { trace: Trace::default(), ..Run::new() };
        while source.read(&mut again.trace.batch, &mut again.trace.cx).unwrap() {}
        for section in ["verdict", "lines", "sites", "host_code"] {
            assert_eq!(again.report()[section], run.report()[section], "{writer}");
        }
    }
}

#[test]
fn folded_stacks_and_flame_graphs_go_from_the_outermost_function_down() {
    let run = fallback(true);
    let folded = |options| run.trace.through::<FoldedWriter>(options).unwrap().files.text("clscope.folded");
    assert!(folded("").starts_with("main (app.py:99);step (app.py:10);blur;lib.so+0x10;blur 99000\n"));
    assert!(folded("weight = 'host-code'").contains("step (app.py:13);median;lib.so+0x10 795000\n"));
    let html = run.output("format = 'html'");
    for words in ["device time, 148 µs", "idle time, 850 µs", "title=\"step (app.py:13): 810 µs, 95.3%\""]
    {
        assert!(html.contains(words), "{words}");
    }
}

#[test]
fn coalescing_keeps_a_stack_only_where_all_parts_have_it() {
    for (lines, expected) in [([7, 7], vec!["app.py:7 8000"]), ([7, 8], vec![])] {
        let mut run = Run::new();
        for (at, line) in [0, 10].into_iter().zip(lines) {
            blame(run.launch("k", at, [at + 1, at + 5]), 2, "launch", line);
        }
        run.trace = run.trace.through_pipeline("[[plugin]]\nname = 'coalesce'").unwrap();
        assert_eq!(run.table("lines", "site device_ns"), expected);
    }
}

#[test]
fn failures_on_one_line_share_a_row() {
    let mut run = Run::new();
    for (start, function, line) in [(0, "zeros", 13), (10, "ones", 13), (20, "ones", 14)] {
        run.call("clCreateBuffer", [start, start + 5]).last().error = -61;
        blame(&mut run, 1, function, line);
    }
    assert_eq!(run.table("errors", "site count"), ["app.py:13 2", "app.py:14 1"]);
}
