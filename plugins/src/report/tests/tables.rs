use clscope_core::{Flags, Track, TrackFlags, TrackKind};

use super::*;
use crate::report::task_times::TaskTimes;

#[test]
fn kernels_count_the_drivers_duration_unless_it_is_estimated() {
    let mut run = Run::new();
    run.launch("k", 0, [2, 12]).with(key::DEVICE_NS, Value::Uint(9_001));
    run.launch("k", 1, [13, 16]).with(key::DEVICE_NS, Value::Uint(1)).last().flags = Flags::ESTIMATED;
    run.launch("k", 20, [21, 99]).last().flags = Flags::UNFINISHED;
    run.slice(Category::KERNEL, "k", GPU, [0, 2]).last().flags = Flags::WAITING;
    let columns = "name device count total_ns min_ns median_ns p95_ns launch_latency_ns queued_ns estimated";
    assert_eq!(run.table("kernels", columns), ["k gpu 2 12001 9001 9001 9001 2000 7000 1"]);
    assert_eq!(run.report()["notes"].as_array().unwrap().len(), 2);
}

/// A run of 1,100 µs. From 100 µs on, each queue has 400 µs of `k`, which the samples would allow to be far more.
fn sampled_on(queues: &[TrackFlags]) -> Run {
    let mut run = Run::new();
    run.call("clBuildProgram", [0, 100]);
    for (number, &flags) in (3..).zip(queues) {
        let queue = run.trace.cx.add_track(Track { number, flags, ..run.trace.cx.track(GPU) });
        run.slice(Category::KERNEL, "k", queue, [100, 110]);
        run.slice(Category::KERNEL, "k", queue, [110, 1100]).last().flags = Flags::UNTIMED | Flags::ESTIMATED;
        run.with(key::COUNT, Value::Uint(39)).with(key::BUSY_NS, Value::Int(390 * US));
        run.with(key::ERROR_NS, Value::Int(900 * US)).with(key::EXCESS_NS, Value::Int(2000 * US));
    }
    run
}

#[test]
fn a_sampled_total_is_at_most_the_time_that_its_in_order_queues_had() {
    let (in_order, out_of_order) = (TrackFlags::empty(), TrackFlags::OUT_OF_ORDER);
    let high = |queues: &[TrackFlags]| sampled_on(queues).table("kernels", "total_ns total_high_ns");
    assert_eq!(high(&[in_order]), ["400000 1000000"]);
    assert_eq!(high(&[in_order, in_order]), ["800000 2000000"]);
    assert_eq!(high(&[out_of_order]), ["400000 3300000"]);
    assert_eq!(high(&[out_of_order, in_order]), ["800000 6072793"]);

    let run = sampled_on(&[in_order]);
    assert!(run.output("sections = ['verdict']").contains("up to 600 µs longer"));
    // A slice that reaches into a window counts whole.
    assert_eq!(pick(&run.report_with("to = '200us'")["kernels"], "total_high_ns"), ["1000000"]);
}

#[test]
fn a_failed_command_is_an_error_and_no_run() {
    let mut run = Run::new();
    let failed = run.launch("k", 0, [2, 12]).launch("k", 1, [20, 20]).last();
    (failed.error, failed.flags) = (-5, Flags::ESTIMATED);
    assert_eq!(run.table("kernels", "count min_ns mean_ns estimated"), ["1 10000 10000 0"]);
    assert_eq!(run.table("errors", "name code count"), ["k -5 1"]);
    assert_eq!(run.report()["notes"], Json::from(["1 command failed; the totals leave them out"]));
    let feed = run.trace.through::<TaskTimes>("output = 'feed'").unwrap().files.text("feed");
    assert!(feed.contains(r#""error":-5"#), "{feed}");
}

#[test]
fn namesakes_stay_apart() {
    let mut run = Run::new();
    let process = run.trace.cx.track(MAIN).parent;
    let twin = run.trace.track(TrackKind::DEVICE, process, "gpu", 2);
    run.launch("k", 0, [1, 9]).with(key::PROGRAM, Value::Uint(0xa));
    run.launch("k", 1, [9, 12]).with(key::PROGRAM, Value::Uint(0xb));
    run.slice(Category::KERNEL, "k", twin, [0, 1]).with(key::PROGRAM, Value::Uint(0xa));
    let expected = ["k gpu #1 000000000000000a", "k gpu #1 000000000000000b", "k gpu #2 000000000000000a"];
    assert_eq!(run.table("kernels", "name device program"), expected);
}

#[test]
fn namesakes_are_named_by_the_options_that_differ() {
    let mut run = Run::new();
    let options = ["-D N=3 -cl-mad-enable", "-cl-mad-enable -DN=5", "-cl-mad-enable"];
    for (at, options) in (1..).zip(options) {
        let program = Value::Uint(at as u64);
        run.call("clBuildProgram", [at * 100, at * 100 + 1]).with(key::PROGRAM, program);
        run.with(key::OPTIONS, Value::Text(options));
        run.launch("k", at * 100 + 1, [at * 100 + 2, at * 100 + 99 - at]).with(key::PROGRAM, program);
        run.finish(GPU, [at * 100 + 2, at * 100 + 100]);
    }
    assert_eq!(run.table("kernels", "variant"), ["-DN=3", "-DN=5", "program 00000003"]);
    assert_eq!(run.report()["verdict"]["names"], Json::from(["k [-DN=3]", "k [-DN=5]"]));
}

#[test]
fn rows_lead_to_their_longest_instance() {
    let mut run = Run::new();
    run.launch("k", 0, [0, 10]).finish(GPU, [1, 10]).launch("k", 20, [20, 60]).finish(GPU, [21, 60]).launch(
        "k",
        90,
        [90, 100],
    );
    run.slice(Category::RANGE, "step", MAIN, [0, 100]);
    for section in ["kernels", "work_sizes", "range_kernels", "critical_path"] {
        assert_eq!(run.places(section)[0], "20000 60000", "{section}");
    }
    assert_eq!(run.places("idle")[0], "60000 90000");
    let report = run.report();
    let counts = report["kernels"][0]["histogram"]["counts"].as_array().unwrap();
    assert_eq!((&counts[0], &counts[15]), (&2.into(), &1.into()));
}

#[test]
fn a_blocking_read_is_split_into_waiting_and_moving() {
    let mut run = Run::new();
    run.launch("k", 0, [1, 900]).read([10, 1000], [905, 990]);
    assert_eq!(
        run.table("blocking", "total_ns waiting_ns moving_ns overhead_ns"),
        ["990000 890000 85000 15000"]
    );
    assert_eq!(run.table("transfers", "total_ns"), ["85000"]);
}

#[test]
fn a_transfer_of_no_bytes_has_no_rate() {
    let mut run = Run::new();
    run.enqueue(Category::TRANSFER, "clEnqueueMigrateMemObjects", GPU, 0, [1, 2])
        .with(key::BYTES, Value::Uint(0));
    assert_eq!(run.table("transfers", "bytes bytes_per_s"), ["0 null"]);
}

#[test]
fn work_sizes_get_rows_up_to_a_limit() {
    let mut run = Run::new();
    for n in 0..70 {
        run.launch("k", n, [n, n + 1]).with(key::GLOBAL, Value::List(&[n as u64 + 1, 2]));
        run.with(key::LOCAL, Value::List(&[1, 2]));
    }
    let rows = run.table("work_sizes", "global local count");
    assert_eq!((rows.len(), &rows[0][..], &rows[1][..]), (65, "other  6", "10x2 1x2 1"));
}

#[test]
fn overlaps_count_once_and_markers_not_at_all() {
    let mut run = Run::new();
    let second = run.trace.queue("gpu", 3);
    run.launch("k", 0, [10, 30]).launch("k", 1, [50, 60]);
    run.enqueue(Category::TRANSFER, "clEnqueueWriteBuffer", second, 2, [25, 35]);
    run.with(key::BYTES, Value::Uint(4097)).with(key::DIRECTION, Value::Text("to device"));
    run.enqueue(Category::SYNC, "clEnqueueMarker", second, 3, [35, 90]);
    assert_eq!(run.table("devices", "name busy_ns idle_ns hidden_transfer_ns"), ["gpu 35000 15000 5000"]);
    assert_eq!(
        run.table("transfers", "direction size bytes bytes_per_s"),
        ["to device up to 64 KiB 4097 409700000"]
    );
}

#[test]
fn a_merged_slice_counts_as_its_parts() {
    let mut run = Run::new();
    run.slice(Category::KERNEL, "k", GPU, [0, 100]);
    run.with(key::COUNT, Value::Uint(5000)).with(key::BUSY_NS, Value::Uint(60_000));
    assert_eq!(run.table("kernels", "count total_ns median_ns"), ["5000 60000 12"]);
    assert_eq!(run.table("devices", "busy_ns idle_ns unseen_ns"), ["60000 0 40000"]);
}

#[test]
fn errors_are_named() {
    let mut run = Run::new();
    for code in [-54, -54, -9999] {
        run.call("clEnqueueNDRangeKernel", [0, 1]).last().error = code;
    }
    assert_eq!(run.table("errors", "error code count"), ["CL_INVALID_WORK_GROUP_SIZE -54 2", "null -9999 1"]);
}

#[test]
fn a_range_holds_the_commands_enqueued_inside_it() {
    let mut run = Run::new();
    run.launch("a", 0, [20, 30]).launch("b", 5, [30, 50]).launch("c", 10, [50, 90]);
    run.slice(Category::RANGE, "inner", MAIN, [0, 2]).slice(Category::RANGE, "step", MAIN, [0, 10]);
    let other = run.trace.thread(2);
    run.slice(Category::RANGE, "elsewhere", other, [0, 1]);
    let expected = ["step 2 30000", "step / inner 1 10000", "elsewhere 0 0"];
    assert_eq!(run.table("ranges", "name commands kernel_ns"), expected);
    assert_eq!(run.table("range_kernels", "range name"), ["step b", "step a", "step / inner a"]);
}

#[test]
fn the_straggler_has_the_most_work_or_else_ends_last() {
    let job = |third: [i64; 2]| {
        let mut run = Run::new();
        for (rank, times) in (0..).zip([[0, 100], [0, 100], third]) {
            let process = run.trace.track(TrackKind::PROCESS, TrackId::ROOT, &format!("rank {rank}"), rank);
            let device = run.trace.track(TrackKind::DEVICE, process, "gpu", 0);
            run.slice(Category::KERNEL, "k", device, times);
        }
        pick(&Json::from([run.report()["run"].take()]), "imbalance straggler").remove(0)
    };
    assert_eq!([[0, 200], [50, 150], [1, 101]].map(job), ["0.5 rank 2", "0.0 rank 2", "0.0 null"]);
}

#[test]
fn names_stay_text() {
    let mut run = Run::new();
    run.launch("=f(\"a\",\x1b[2J)", 0, [1, 2]);
    let file = run.trace.through::<Report>("output = 'k.CSV'").unwrap().files.text("k.CSV");
    assert!(file.contains("\ngpu,app,\"'=f(\"\"a\"\",\x1b[2J)\",,,1,1000,1.0,"), "{file}");
    run.launch("a\u{9b}2J", 2, [3, 4]);
    assert_eq!(run.report()["kernels"][1]["name"], "a\u{9b}2J");
    for format in ["text", "json", "csv"] {
        assert!(!run.output(&format!("format = '{format}'")).contains(['\x1b', '\u{9b}']));
    }
    assert!(run.trace.through::<Report>("format = 'csv'\nsections = ['calls', 'idle']").is_err());
}

#[test]
fn text_shows_the_chosen_sections_and_rows() {
    let mut run = Run::new();
    run.launch("long", 0, [1, 3001]).launch("short", 1, [3001, 4001]);
    let expected = "\
Kernels on gpu, in app
  kernel  count    total  share      min   median     mean      p95      max  latency
  long        1  3.00 ms  75.0%  3.00 ms  3.00 ms  3.00 ms  3.00 ms  3.00 ms  1.00 µs
  … and 1 more
";
    assert_eq!(run.output("sections = ['kernels']\nrows = 1"), expected);
}

#[test]
fn the_feed_has_a_line_for_each_finished_kernel() {
    let mut run = Run::new();
    run.launch("k", 1, [2, 5]).with(key::DEVICE_NS, Value::Uint(2999)).with(key::GLOBAL, Value::List(&[8]));
    run.enqueue(Category::TRANSFER, "clEnqueueReadBuffer", GPU, 2, [5, 6]);
    run.launch("hangs", 3, [6, 9]).last().flags = Flags::UNFINISHED;
    let feed = run.trace.through::<TaskTimes>("output = 'feed'").unwrap().files.text("feed");
    let tasks: Json = feed.lines().map(|line| serde_json::from_str::<Json>(line).unwrap()).collect();
    let columns = "kernel device global submission_ns completion_ns execution_ns";
    assert_eq!(pick(&tasks, columns), ["k gpu [8] 1000 5000 2999"]);
}
