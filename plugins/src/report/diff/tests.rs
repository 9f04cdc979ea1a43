//! Comparisons of made-up runs. Their times are in microseconds.

use clscope_core::testing::Trace;
use clscope_core::{Batch, Category, Context, Event, Flags, Kind, Name, Result, Source, TrackId, Value, key};
use serde_json::Value as Json;

use super::{Comparison, Timings};

const US: i64 = 1000;

/// A run whose commands follow each other on one queue.
struct Run {
    trace: Trace,
    queue: TrackId,
    now_ns: i64,
    /// The program and the global size of the next launches.
    program: u64,
    size: u64,
}

impl Source for Run {
    fn read(&mut self, batch: &mut Batch, cx: &mut Context) -> Result<bool> {
        (*batch, *cx) = (self.trace.batch.clone(), self.trace.cx.clone());
        Ok(false)
    }
}

fn run() -> Run {
    let mut trace = Trace::default();
    let queue = trace.queue("gpu", 1);
    Run { trace, queue, now_ns: 0, program: 1, size: 1 }
}

/// A run of the kernel `k` alone.
fn k(count: i64, us: i64) -> Run {
    run().steady("k", count, us)
}

impl Run {
    /// Launches that take `us(n)`, with a spread of 2%.
    fn varied(mut self, name: &str, count: i64, us: impl Fn(i64) -> i64) -> Self {
        for n in 0..count {
            let end_ns = self.now_ns + us(n) * (US + n * 7 % 20);
            self.trace.slice(Category::KERNEL, name, self.queue, self.now_ns, end_ns);
            self.trace.field(key::PROGRAM, Value::Uint(self.program));
            self.trace.field(key::GLOBAL, Value::List(&[self.size]));
            self.now_ns = end_ns;
        }
        self
    }

    fn steady(self, name: &str, count: i64, us: i64) -> Self {
        self.varied(name, count, |_| us)
    }

    fn program(self, program: u64) -> Self {
        Self { program, ..self }
    }

    fn size(self, size: u64) -> Self {
        Self { size, ..self }
    }

    /// Says that the program waited for processors this many times as long as it ran.
    fn waiting(mut self, times: f64) -> Self {
        let running_ns = self.now_ns as f64 / (1.0 + times);
        self.trace.batch.tally(key::CPU_NS, running_ns as u64);
        self.trace.batch.tally(key::CPU_WAIT_NS, (running_ns * times) as u64);
        self.trace.batch.tally(key::CPU_OTHERS_NS, (running_ns * times) as u64);
        self
    }

    /// Says how long the driver's threads ran and waited, in milliseconds.
    fn workers(mut self, running_ms: u64, waiting_ms: u64) -> Self {
        self.trace.batch.tally(key::WORKER_NS, running_ms * 1_000_000);
        self.trace.batch.tally(key::WORKER_WAIT_NS, waiting_ms * 1_000_000);
        self
    }

    /// Says how many times as long as usual the yardsticks took.
    fn machine(mut self, core: f64, memory: f64) -> Self {
        self.trace.batch.tally(key::CORE_YARDSTICK_NS, (5000.0 * core) as u64);
        self.trace.batch.tally(key::MEMORY_YARDSTICK_NS, (12_000.0 * memory) as u64);
        self
    }

    /// Launches that each wait this long for the device first.
    fn stalled(mut self, count: i64, stall_us: i64, us: impl Fn(i64) -> i64) -> Self {
        for n in 0..count {
            let submit_ns = self.now_ns;
            self.now_ns += stall_us * US;
            self = self.steady("k", 1, us(n));
            self.trace.field(key::SUBMIT_NS, Value::Time(submit_ns));
        }
        self
    }

    fn on_cpu(mut self) -> Self {
        let mut clock = Event::new(Kind::CLOCK, Name::EMPTY, 0);
        clock.track = self.trace.cx.track(self.queue).parent;
        self.trace.batch.push(clock, [(key::IS_CPU, Value::Bool(true))]);
        self
    }

    /// Ends the run by an exit, with commands in flight whose slices last this long.
    fn leaving(mut self, category: Category, name: &str, count: u64, us: i64) -> Self {
        for _ in 0..count {
            let end_ns = self.now_ns + us * US;
            self.trace.slice(category, name, self.queue, self.now_ns, end_ns).flags = Flags::UNFINISHED;
            self.trace.field(key::PROGRAM, Value::Uint(self.program));
        }
        self.trace.batch.tally(key::UNFINISHED, count);
        self.trace.batch.tally(key::LEFT_AT_EXIT, count);
        self.waiting(0.0)
    }

    fn last(&mut self) -> &mut Event {
        self.trace.batch.events.last_mut().unwrap()
    }
}

fn several(before: Vec<Run>, after: Vec<Run>) -> Json {
    let read =
        |runs: Vec<Run>| Vec::from_iter(runs.into_iter().map(|mut run| Timings::read(&mut run).unwrap()));
    serde_json::to_value(Comparison::new(&read(before), &read(after), Some(10.0))).unwrap()
}

fn compared(before: Run, after: Run) -> Json {
    several(vec![before], vec![after])
}

fn pick(rows: &Json, columns: &str) -> Vec<String> {
    let cells =
        |row: &Json| Vec::from_iter(columns.split(' ').map(|key| row[key].to_string().replace('"', "")));
    rows.as_array().unwrap().iter().map(|row| cells(row).join(" ")).collect()
}

/// Each kernel's name and verdict, with `!` after a regression.
fn verdicts_of(comparison: &Json) -> String {
    let rows = pick(&comparison["kernels"], "name verdict regression").join(", ");
    rows.replace(" true", "!").replace(" false", "")
}

fn verdicts(before: Run, after: Run) -> String {
    verdicts_of(&compared(before, after))
}

#[test]
fn same_needs_proof_as_much_as_slower_does() {
    for (us, expected) in
        [(1000, "same"), (1050, "unclear"), (1140, "slower"), (1200, "slower!"), (800, "faster")]
    {
        assert_eq!(verdicts(k(100, 1000), k(100, us)), format!("k {expected}"));
    }
    assert_eq!(verdicts(k(1, 1000), k(1, 1000)), "k unclear");
    assert_eq!(verdicts(k(1, 1000), k(1, 1400)), "k unclear");
    assert_eq!(verdicts(k(1, 1000), k(1, 2000)), "k slower!");
    assert_eq!(verdicts(k(5000, 1), k(5000, 2)), "k unclear");
    assert_eq!(verdicts(k(5000, 1), k(5000, 3)), "k slower!");
}

#[test]
fn a_slowdown_in_some_launches_or_in_their_number_fails() {
    for percent in [5, 25, 50, 95] {
        let some = run().varied("k", 200, |n| if n % 100 < percent { 9000 } else { 1000 });
        assert_eq!(verdicts(k(200, 1000), some), "k slower!", "{percent}");
    }
    assert_eq!(verdicts(k(100, 1000), k(130, 1000)), "k slower!");
    assert_eq!(verdicts(k(100, 1000), k(50, 2000)), "k slower!");
}

#[test]
fn several_runs_settle_what_one_cannot() {
    let spike = || run().varied("k", 100, |n| if n == 7 { 50_000 } else { 1000 });
    let steady = |times: [i64; 3]| Vec::from(times.map(|us| k(100, us)));
    let once = compared(k(100, 1000), spike());
    assert_eq!(verdicts_of(&once), "k unclear");
    assert_eq!(once["verdict"]["remedy"], "record three runs for each side");
    assert_eq!(verdicts_of(&several(steady([1000; 3]), vec![spike(), spike(), spike()])), "k slower!");
    assert_eq!(verdicts_of(&several(steady([1000; 3]), vec![spike(), k(100, 1000), k(100, 1000)])), "k same");
    assert_eq!(verdicts_of(&several(steady([1000; 3]), steady([1050; 3]))), "k same");
    assert_eq!(verdicts_of(&several(steady([700, 1000, 1400]), steady([1000, 1300, 1500]))), "k unclear");
}

#[test]
fn a_busy_machine_is_no_regression() {
    let quiet = |us| k(45, us).on_cpu().waiting(0.01);
    let long = compared(quiet(20_000), k(45, 60_000).on_cpu().waiting(2.0));
    assert_eq!(verdicts_of(&long), "k unclear");
    assert_eq!(
        pick(&Json::from([long["verdict"].clone()]), "verdict busy remedy"),
        ["unclear true record five runs for each side, or use a quiet machine"]
    );
    assert_eq!(verdicts(quiet(1), k(45, 3).on_cpu().waiting(2.0)), "k unclear");
    let interrupted = run().varied("k", 45, |n| if n % 9 == 0 { 4100 } else { 100 });
    assert_eq!(verdicts(quiet(100), interrupted.on_cpu().waiting(4.0)), "k unclear");
    let wide = |us, waiting| run().size(4096).steady("k", 45, us).on_cpu().waiting(waiting);
    assert_eq!(verdicts(wide(100, 0.01), wide(200, 1.0)), "k unclear");
}

#[test]
fn a_busy_machine_hides_only_what_it_could_have_caused() {
    let busy =
        |us| run().varied("k", 90, move |n| if n % 30 == 0 { us + 4000 } else { us }).on_cpu().waiting(2.0);
    assert_eq!(verdicts(busy(100), busy(130)), "k slower!");
    let quiet = || k(45, 20_000).on_cpu().waiting(0.01);
    assert_eq!(verdicts(quiet(), k(45, 600_000).on_cpu().waiting(2.0)), "k slower!");
    assert_eq!(verdicts(quiet(), k(90, 60_000).on_cpu().waiting(2.0)), "k slower!");
    let unlucky = run().varied("k", 100, |n| if n % 30 == 0 { 4100 } else { 100 }).on_cpu().waiting(2.0);
    assert_eq!(verdicts(unlucky, k(130, 100).on_cpu().waiting(2.0)), "k slower!");
    // The host's load does not slow a GPU.
    assert_eq!(verdicts(k(45, 20_000).waiting(0.01), k(45, 30_000).waiting(2.0)), "k slower!");
}

#[test]
fn a_shared_gpu_is_no_regression_and_hides_only_what_it_could_have_caused() {
    let shared = |us| run().stalled(50, 1000, move |_| us);
    let long = compared(k(50, 5000), shared(7200));
    assert_eq!(verdicts_of(&long), "k unclear");
    assert_eq!(long["verdict"]["remedy"], "record again while nothing else uses the device");
    assert_eq!(verdicts(k(50, 5000), shared(15_000)), "k slower!");
    assert_eq!(verdicts(k(50, 100), shared(130)), "k slower!");
    assert_eq!(verdicts(shared(7200), shared(9400)), "k slower!");
}

#[test]
fn a_run_that_waits_for_a_shared_gpu_is_not_longer() {
    let runs = |stall_us, pause_us| {
        let paused = |run: Run| Run { now_ns: run.now_ns + pause_us * US, ..run }.steady("k", 1, 100);
        Vec::from_iter((0..3).map(|_| paused(run().stalled(100, stall_us, |_| 100))))
    };
    assert_eq!(outcome_of(&several(runs(0, 0), runs(1000, 0))), "same []");
    assert_eq!(outcome_of(&several(runs(1000, 0), runs(0, 0))), "same []");
    assert_eq!(outcome_of(&several(runs(0, 0), runs(1000, 2_000_000))), "slower [length]");
    assert_eq!(outcome_of(&several(runs(1000, 0), runs(1000, 100_000))), "slower [length]");
}

#[test]
fn neither_brief_interruptions_nor_one_in_every_wide_launch_are_a_regression() {
    let quiet = |size| run().size(size).steady("k", 100, 100).on_cpu().waiting(0.01);
    let brief = run().stalled(100, 300, |n| if n % 5 == 0 { 500 } else { 100 });
    assert_eq!(verdicts(quiet(1), brief.on_cpu().waiting(1.2)), "k unclear");
    assert_eq!(
        verdicts(quiet(4096), run().size(4096).steady("k", 100, 4100).on_cpu().waiting(1.2).waiting(1.2)),
        "k unclear"
    );
}

#[test]
fn threads_that_wait_for_each_other_are_no_busy_machine() {
    let crowded = |us| {
        let mut run = k(45, us).on_cpu().waiting(0.01);
        run.trace.batch.tally(key::CPU_WAIT_NS, run.now_ns as u64);
        run
    };
    let comparison = compared(crowded(20_000), crowded(26_000));
    assert_eq!(
        (verdicts_of(&comparison).as_str(), &comparison["verdict"]["busy"]),
        ("k slower!", &false.into())
    );
}

#[test]
fn a_slowdown_of_all_kernels_is_the_machines_as_far_as_the_yardstick_shows() {
    let both = |us, other_us| k(200, us).steady("other", 200, other_us).on_cpu();
    let usual = || both(500, 200).machine(1.0, 1.0);
    assert_eq!(verdicts(usual(), both(700, 280).machine(1.0, 1.0)), "k slower!, other slower!");
    let slow = compared(usual(), both(700, 280).machine(1.45, 1.0));
    assert_eq!(verdicts_of(&slow), "k unclear, other unclear");
    assert!(slow["verdict"]["lines"][2].as_str().unwrap().contains("slower on the later side"));
    assert_eq!(verdicts(usual(), both(1000, 400).machine(1.45, 1.0)), "k slower!, other slower!");
    // A slowdown is not the same because the machine has become faster.
    assert_eq!(
        verdicts(k(200, 500).on_cpu().machine(1.45, 1.0), k(200, 500).on_cpu().machine(1.0, 1.0)),
        "k unclear"
    );
    assert_eq!(verdicts(both(500, 200).machine(1.45, 1.0), usual()), "k unclear, other unclear");
    // The host's processors say nothing about a GPU.
    assert_eq!(verdicts(k(200, 500).machine(1.0, 1.0), k(200, 650).machine(1.45, 2.0)), "k slower!");
}

#[test]
fn an_unchanged_kernel_clears_the_cores_but_not_the_memory() {
    let with = |us, core, memory| k(200, us).steady("other", 200, 200).on_cpu().machine(core, memory);
    assert_eq!(verdicts(with(500, 1.0, 1.0), with(650, 1.45, 1.2)), "k slower!, other unclear");
    assert_eq!(verdicts(with(500, 1.0, 1.0), with(1000, 1.0, 1.6)), "k unclear, other unclear");
    assert!(verdicts(with(500, 1.0, 1.0), with(700, 1.0, 1.33)).starts_with("k slower!"));
}

#[test]
fn a_slower_host_does_not_excuse_a_longer_run_that_was_mostly_a_gpus() {
    let with_pause = |pause_us: i64, memory| {
        let mut run = k(100, 500);
        run.now_ns += pause_us * US;
        run.steady("k", 100, 500).machine(1.0, memory)
    };
    let runs = |pause_us, memory| Vec::from_iter((0..3).map(|_| with_pause(pause_us, memory)));
    assert_eq!(several(runs(1000, 1.0), runs(80_000, 1.7))["regressions"], serde_json::json!(["length"]));
}

#[test]
fn processor_time_shows_what_interruptions_hide() {
    let before = || k(10, 5000).steady("other", 10, 500).on_cpu().waiting(0.01).workers(56, 0);
    let after = |ms| k(10, 11_000).steady("other", 10, 500).on_cpu().waiting(1.0).workers(ms, 55);
    assert_eq!(verdicts(before(), after(56)), "k unclear, other unclear");
    let slower = compared(before(), after(71));
    assert_eq!(verdicts_of(&slower), "k slower!, other unclear");
    assert!(slower["verdict"]["lines"][2].as_str().unwrap().ends_with("at least +17% in processor time"));
    let on_a_slow_machine = compared(before().machine(1.0, 1.0), after(71).machine(1.3, 1.0));
    assert_eq!(on_a_slow_machine["regressions"], Json::Array(Vec::new()));
}

#[test]
fn processor_time_beyond_the_durations_is_no_regression() {
    let busy = |run: Run, ms| run.steady("other", 100, 100).on_cpu().waiting(1.0).workers(ms, 50);
    let failing = |later, ms| compared(busy(k(100, 100), 20), busy(later, ms))["regressions"].clone();
    let with_long_launches = |every| run().varied("k", 100, move |n| if n % every == 0 { 1100 } else { 100 });
    // The driver may work more between launches, and an interrupt may hit one of them.
    assert_eq!(failing(k(100, 103), 30), Json::Array(Vec::new()));
    assert_eq!(failing(with_long_launches(100), 30), Json::Array(Vec::new()));
    assert_eq!(failing(with_long_launches(10), 30), Json::from(["k"]));
}

/// One queue launches `first` and `next`, which wait so long to start. Three others each launch `k` for some rounds, and
/// their first round lasts longer by the wait of `next`.
fn beside_a_first_launch(rounds: i64, us: i64, [first_us, next_us]: [i64; 2]) -> Run {
    let mut run = run();
    let queues = [2, 3, 4, 5].map(|number| run.trace.queue("gpu", number));
    let mut launch = |name, queue, times_us: [i64; 3]| {
        let [submit_ns, start_ns, end_ns] = times_us.map(|us| (first_us + us) * US);
        run.trace.slice(Category::KERNEL, name, queue, start_ns, end_ns);
        run.trace.field(key::SUBMIT_NS, Value::Time(submit_ns));
    };
    launch("first", queues[0], [-first_us, 0, us]);
    for round in 0..rounds {
        let end_us = next_us + (round + 1) * us;
        let start_us = if round == 0 { 0 } else { end_us - us };
        queues[1..].iter().for_each(|&queue| launch("k", queue, [start_us, start_us, end_us]));
        if round == 0 {
            launch("next", queues[0], [us, us + next_us, 2 * us + next_us]);
        }
    }
    run.on_cpu()
}

#[test]
fn launches_that_sit_out_a_compilation_are_not_slower() {
    let (warm, cold) = ([0, 0], [60_000, 60_000]);
    for rounds in [1, 20] {
        let compare = |[before, after]: [[i64; 2]; 2], later_us| {
            compared(
                beside_a_first_launch(rounds, 2000, before),
                beside_a_first_launch(rounds, later_us, after),
            )
        };
        let blames_k = |comparison: Json| comparison["regressions"].as_array().unwrap().contains(&"k".into());
        assert_eq!(compare([warm, cold], 2000)["regressions"], Json::Array(Vec::new()));
        assert_eq!(compare([cold, warm], 2000)["whole"][1]["verdict"], "unclear");
        assert!(blames_k(compare([warm, cold], 9000)));
        // With a warm cache, it is `next` that waits for `k`.
        assert!(blames_k(compare([warm, [0, 60_000]], 2000)));
    }
}

#[test]
fn a_change_lies_within_its_bounds_though_processor_time_shows_more() {
    let with = |ms| {
        let before = k(10, 11_000).on_cpu().waiting(1.0).workers(50, 55);
        compared(before, k(10, 8000).on_cpu().waiting(0.5).workers(ms, 30))
    };
    let (unclear, slower) = (with(50), with(70));
    for comparison in [&unclear, &slower] {
        let (whole, kernel) = (&comparison["whole"][1], &comparison["kernels"][0]);
        assert_eq!(whole["least_change"], whole["change"]);
        assert_eq!(kernel["least_total_change"], kernel["total_change"]);
    }
    assert_eq!((verdicts_of(&unclear).as_str(), &unclear["notes"]), ("k unclear", &Json::Array(Vec::new())));
    assert_eq!(verdicts_of(&slower), "k slower!");
    assert!(slower["notes"][0].as_str().unwrap().ends_with("shows at least +27%"));
}

#[test]
fn added_processor_time_goes_to_the_kernel_whose_share_has_grown() {
    let wide = |[us, other_us]: [i64; 2], waiting, ms: u64| {
        let run = || run().size(4096).steady("k", 50, us).steady("other", 50, other_us).on_cpu();
        Vec::from([0, 5, 2, 9, 4].map(|noise_ms| run().waiting(waiting).workers(ms + noise_ms, 30)))
    };
    let failing = |us, ms| several(wide([500, 250], 0.01, 75), wide(us, 1.0, ms))["regressions"].clone();
    assert_eq!(failing([1300, 500], 90), Json::from(["k"]));
    assert_eq!(failing([1000, 800], 90), Json::from(["other"]));
    // Without more processor time, it is the other kernel that has become faster.
    assert_eq!(failing([1000, 385], 75), Json::Array(Vec::new()));
    assert_eq!(failing([1000, 500], 75), Json::Array(Vec::new()));
}

#[test]
fn a_busy_machine_shows_no_slowdown_that_the_processor_time_rules_out() {
    let long = |us, ms| k(20, us).on_cpu().waiting(0.3).workers(ms, 30);
    assert_eq!(verdicts(long(5000, 100), long(12_000, 200)), "k slower!");
    assert_eq!(compared(long(5000, 100), long(12_000, 100))["regressions"], Json::Array(Vec::new()));
}

#[test]
fn another_kernels_gain_does_not_excuse_a_slowdown_on_a_busy_machine() {
    let with = |us, other_us| k(20, us).steady("other", 20, other_us).on_cpu().waiting(0.2).workers(500, 30);
    assert_eq!(verdicts(with(5000, 20_000), with(20_000, 5000)), "k slower!, other faster");
}

#[test]
fn threads_that_share_a_processor_are_no_regression() {
    let wide =
        |us, waiting_ms| run().size(4096).steady("k", 50, us).on_cpu().waiting(0.01).workers(50, waiting_ms);
    assert_eq!(verdicts(wide(500, 0), wide(1000, 0)), "k slower!");
    assert_eq!(verdicts(wide(500, 0), wide(1000, 50)), "k unclear");
}

#[test]
fn a_longer_run_fails_with_three_runs_for_each_side() {
    let built_in = |build_ms: i64| {
        let mut run = run();
        let thread = run.trace.thread(1);
        run.now_ns = build_ms * 1000 * US;
        run.trace.slice(Category::CALL, "clBuildProgram", thread, 0, run.now_ns);
        run.steady("k", 100, 1000)
    };
    let once = compared(built_in(100), built_in(400));
    assert_eq!(once["regressions"], Json::Array(Vec::new()));
    let told = "The run is longer (builds 100 ms → 400 ms), which fails the gate only with three runs for each side.";
    assert_eq!(once["verdict"]["lines"][1], told);
    let thrice = |times: [i64; 3]| Vec::from(times.map(built_in));
    assert_eq!(several(thrice([100; 3]), thrice([400; 3]))["regressions"], Json::from(["length"]));
    assert_eq!(several(thrice([100; 3]), thrice([400, 100, 100]))["regressions"], Json::Array(Vec::new()));
}

#[test]
fn a_trifle_passes() {
    let with = |us| k(100, 10_000).steady("small", 100, us);
    let trifle = compared(with(20), with(60));
    assert_eq!(pick(&trifle["kernels"], "name verdict trifling"), ["k same false", "small slower true"]);
    assert_eq!(trifle["verdict"]["verdict"], "same");
    assert_eq!(verdicts(with(20), with(200)), "small slower!, k same");
}

#[test]
fn kernels_that_replace_others_are_judged_together() {
    let apart = || run().steady("a", 50, 1000).steady("b", 50, 900);
    assert_eq!(verdicts(apart(), run().steady("a", 50, 1500)), "a slower, b gone");
    assert_eq!(verdicts(apart(), run().steady("a", 50, 3000)), "a slower!, b gone");
    assert_eq!(verdicts(apart(), run().steady("ab", 50, 3000)), "ab new!, a gone, b gone");
    assert_eq!(verdicts(apart(), apart().steady("c", 50, 1500)), "c new!, a same, b same");
    assert_eq!(verdicts(apart(), apart().steady("c", 50, 50)), "c new, a same, b same");
    assert_eq!(verdicts(k(200, 100), k(20, 700)), "k faster");
    let fused = compared(apart(), run().steady("ab", 50, 1500));
    assert_eq!(
        (verdicts_of(&fused).as_str(), &fused["verdict"]["verdict"]),
        ("ab new, a gone, b gone", &"faster".into())
    );
}

#[test]
fn namesakes_are_paired_with_their_own() {
    let base = || run().program(1).steady("k", 60, 100).program(2).steady("k", 30, 500);
    let edited = run().program(1).steady("k", 60, 100).program(3).steady("k", 30, 5000);
    assert_eq!(verdicts(base(), edited), "k slower!, k same");
    assert_eq!(verdicts(base(), run().program(2).steady("k", 30, 500)), "k gone, k same");
    let both_edited_and_swapped = run().program(4).steady("k", 30, 500).program(3).steady("k", 60, 100);
    assert_eq!(verdicts(base(), both_edited_and_swapped), "k same, k same");
    let alike =
        |program| run().program(program).steady("k", 30, 100).program(program + 1).steady("k", 30, 500);
    assert_eq!(verdicts(alike(1), alike(3)), "k same, k same");
}

#[test]
fn work_sizes_are_compared_like_with_like() {
    let mixed =
        |large_us, small_count| run().size(2).steady("k", 40, large_us).size(1).steady("k", small_count, 10);
    assert_eq!(verdicts(mixed(5000, 99), mixed(9000, 99)), "k slower!");
    assert_eq!(verdicts(mixed(5000, 99), mixed(5000, 0)), "k same");
    assert_eq!(verdicts(k(100, 1000), run().size(2).steady("k", 50, 2000)), "k same");
}

#[test]
fn devices_that_share_a_name_stay_apart() {
    let twins = |us| {
        let mut run = k(90, 1000);
        let process = run.trace.cx.track(run.trace.cx.track(run.queue).parent).parent;
        run.queue = run.trace.track(clscope_core::TrackKind::DEVICE, process, "gpu", 2);
        run.steady("k", 9, us)
    };
    let rows = |before, after| pick(&compared(before, after)["kernels"], "device verdict");
    assert_eq!(rows(twins(1000), twins(2000)), ["gpu #2 slower", "gpu #1 same"]);
    assert_eq!(rows(k(90, 1000), twins(1000)), ["gpu #2 new", "gpu #1 same"]);
}

#[test]
fn the_whole_comes_first() {
    let whole = |build_us: i64| {
        let mut run = run();
        let thread = run.trace.thread(1);
        run.trace.slice(Category::CALL, "clBuildProgram", thread, 0, build_us * US);
        run.trace.slice(Category::TRANSFER, "write", run.queue, 9000 * US, 9600 * US);
        run.trace.slice(Category::KERNEL, "k", run.queue, 9500 * US, 10_000 * US);
        run
    };
    let comparison = compared(whole(1000), whole(4000));
    assert_eq!(
        pick(&comparison["whole"], "name before_ns after_ns verdict"),
        [
            "length 10000000 10000000 same",
            "kernel time 500000 500000 unclear",
            "transfers 600000 600000 same",
            "builds 1000000 4000000 slower",
            "host time 8000000 5000000 faster",
            "launches null null null",
        ]
    );
    assert_eq!(pick(&comparison["whole"], "after_count")[5], "1");
}

#[test]
fn a_run_that_broke_off_is_not_faster() {
    let mut after = k(10, 100);
    after.last().error = -5;
    after.trace.batch.note("cut short");
    let comparison = compared(k(90, 100), after);
    assert_eq!(comparison["verdict"]["verdict"], "unclear");
    assert_eq!(pick(&comparison["kernels"], "after_count total_change"), ["9 null"]);
    assert_eq!(comparison["notes"][0], "the later run: cut short");
    assert_eq!(comparison["notes"][1], "the later run: 1 failed kernel left out");
}

/// A way to make a run partial.
type Cut = fn(&mut Run);

const CUTS: [Cut; 8] = [
    |run| run.trace.batch.tally(key::LOST, 1),
    |run| run.trace.batch.tally(key::OVERWRITTEN, 1),
    |run| run.trace.batch.tally(key::STILL_RUNNING, 1),
    |run| run.trace.batch.tally(key::TIME_FILTERS, 1),
    |run| run.trace.batch.push(Event::new(Kind::INSTANT, key::KILLED, run.now_ns), []),
    |run| run.trace.batch.push(Event::slice(Category::RANGE, key::NOT_CAPTURED, run.queue, 0, 1), []),
    |run| run.last().error = -5,
    // Nothing says that the program ended by itself.
    |run| run.trace.slice(Category::MAP, "unmap", run.queue, 0, 1).flags = Flags::UNFINISHED,
];

fn partial(mut run: Run, cut: Cut) -> Run {
    cut(&mut run);
    run
}

/// The verdict on the whole, and what fails the gate.
fn outcome_of(comparison: &Json) -> String {
    format!("{} {}", comparison["verdict"]["verdict"], comparison["regressions"]).replace('"', "")
}

fn outcome(before: Run, after: Run) -> String {
    outcome_of(&compared(before, after))
}

#[test]
fn a_partial_later_run_shows_a_regression_but_no_gain() {
    for (index, cut) in CUTS.into_iter().enumerate() {
        let against_whole = |after| outcome(k(100, 1000), partial(after, cut));
        assert_eq!(against_whole(k(300, 1000)), "slower [k]", "{index}");
        assert_eq!(against_whole(k(100, 1000).steady("added", 100, 1000)), "slower [added]", "{index}");
        assert_eq!(against_whole(k(100, 1000)), "unclear []", "{index}");
        assert_eq!(against_whole(k(30, 1000)), "unclear []", "{index}");
        // These only look like fewer but longer launches that take less in all.
        assert_eq!(against_whole(k(30, 2000)), "slower [k]", "{index}");
    }
}

#[test]
fn no_total_is_judged_against_a_partial_earlier_run() {
    for (index, cut) in CUTS.into_iter().enumerate() {
        let before = || partial(k(100, 1000), cut);
        assert_eq!(outcome(before(), k(300, 1000)), "unclear []", "{index}");
        assert_eq!(outcome(before(), k(30, 1000)), "unclear []", "{index}");
        assert_eq!(outcome(before(), partial(k(300, 1000), cut)), "unclear []", "{index}");
    }
}

/// A run of so many launches, whose total of this name is 1.
fn with_total(name: Name, count: i64) -> Run {
    let mut run = k(count, 1000);
    run.trace.batch.tally(name, 1);
    run
}

#[test]
fn a_mishap_makes_a_run_partial_unless_every_run_has_it() {
    for name in [key::ABRUPT_ENDS, key::FAILED_PROGRAMS, key::REFUSED_COMMANDS, key::COMMAND_FILTERS] {
        let unlucky = |count| with_total(name, count);
        assert_eq!(outcome(k(100, 1000), unlucky(30)), "unclear []");
        assert_eq!(outcome(unlucky(100), k(300, 1000)), "unclear []");
        assert_eq!(outcome(unlucky(100), unlucky(30)), "faster []");
    }
}

#[test]
fn a_pool_that_kills_workers_in_only_some_runs_keeps_the_gate_on() {
    assert_eq!(outcome(with_total(key::ABRUPT_ENDS, 100), with_total(key::DEPARTURES, 300)), "slower [k]");
    assert_eq!(outcome(with_total(key::DEPARTURES, 100), with_total(key::ABRUPT_ENDS, 300)), "slower [k]");
    assert_eq!(outcome(with_total(key::DEPARTURES, 100), with_total(key::ABRUPT_ENDS, 30)), "unclear []");
    let pools = |count| vec![with_total(key::DEPARTURES, count), with_total(key::ABRUPT_ENDS, count)];
    assert_eq!(outcome_of(&several(pools(100), pools(300))), "slower [k]");
    assert_eq!(outcome_of(&several(pools(100), pools(30))), "unclear []");
    assert!(
        several(pools(100), pools(30))["verdict"]["remedy"].as_str().unwrap().ends_with("close() and join()")
    );
}

#[test]
fn processor_time_shows_nothing_against_a_run_that_failed() {
    let before = with_total(key::FAILED_PROGRAMS, 100).on_cpu().waiting(1.0).workers(100, 55);
    assert_eq!(outcome(before, k(300, 1000).on_cpu().waiting(1.0).workers(300, 55)), "unclear []");
}

#[test]
fn a_partial_run_may_have_replaced_a_kernel_or_have_idled_until_it_was_stopped() {
    let apart = || run().steady("a", 50, 1000).steady("b", 50, 1000);
    let only_a = |count| partial(run().steady("a", count, 1000), CUTS[0]);
    assert_eq!(outcome(apart(), only_a(90)), "unclear []");
    assert_eq!(outcome(apart(), only_a(300)), "slower [a]");
    let idled = |_| partial(Run { now_ns: 900_000 * US, ..k(100, 1000) }, CUTS[4]);
    let comparison = several([0; 3].map(|_| k(100, 1000)).into(), [0; 3].map(idled).into());
    assert_eq!(outcome_of(&comparison), "unclear []");
}

#[test]
fn an_unfinished_transfer_or_marker_leaves_the_kernels_totals_whole() {
    for (category, transfers) in [(Category::MAP, "unclear"), (Category::SYNC, "same")] {
        let with = |count| {
            let mut run = k(count, 1000);
            run.trace.slice(Category::TRANSFER, "write", run.queue, 0, 500 * US);
            run.leaving(category, "last", 1, 10)
        };
        assert_eq!(outcome(with(100), with(300)), "slower [k]");
        assert_eq!(outcome(with(300), with(100)), "faster []");
        let alike = compared(with(100), with(100));
        assert_eq!(outcome_of(&alike), "same []");
        assert_eq!(alike["whole"][2]["verdict"], transfers);
    }
}

#[test]
fn an_unfinished_kernel_leaves_the_others_totals_whole() {
    let with = |count| k(count, 1000).leaving(Category::KERNEL, "last", 1, 10);
    assert_eq!(outcome(with(100), with(300)), "slower [k]");
    let fewer = compared(with(300), with(100));
    assert_eq!(verdicts_of(&fewer), "k faster, last unclear");
    assert_eq!(outcome_of(&fewer), "unclear []");
    assert_eq!(fewer["verdict"]["remedy"], "have the program wait for its kernels before it exits");
}

#[test]
fn a_launch_that_finishes_in_only_one_run_is_neither_a_regression_nor_a_gain() {
    for name in ["k", "last"] {
        let stuck = || k(100, 1000).leaving(Category::KERNEL, name, 20, 10);
        let finished = || k(100, 1000).steady(name, 20, 50_000);
        for (before, after) in [(stuck(), finished()), (finished(), stuck())] {
            let comparison = compared(before, after);
            assert_eq!(comparison["regressions"], Json::Array(Vec::new()), "{name}");
            assert_eq!(comparison["whole"][1]["verdict"], "unclear", "{name}");
        }
    }
    // The timer's allowance holds though the counts differ.
    assert_eq!(verdicts(k(5000, 1), k(4999, 2).leaving(Category::KERNEL, "k", 1, 10)), "k unclear");
}

#[test]
fn a_total_fails_if_it_exceeds_what_the_earlier_runs_unfinished_launches_can_add() {
    let before = |stuck| k(100, 1000).leaving(Category::KERNEL, "k", stuck, 200_000);
    assert_eq!(outcome(before(1), k(300, 1000)), "slower [k]");
    assert_eq!(outcome(before(200), k(300, 1000)), "unclear []");
}

#[test]
fn the_time_after_the_last_call_does_not_count_against_a_run_with_a_stuck_queue() {
    let thrice = |run: fn() -> Run| Vec::from([run(), run(), run()]);
    let stuck = || k(100, 1000).leaving(Category::SYNC, "marker", 1, 900_000);
    assert_eq!(outcome_of(&several(thrice(|| k(100, 1000)), thrice(stuck))), "same []");
    let finished = || {
        let mut run = k(100, 1000);
        run.trace.slice(Category::SYNC, "marker", run.queue, run.now_ns, run.now_ns + 900_000 * US);
        run
    };
    assert_eq!(outcome_of(&several(thrice(stuck), thrice(finished))), "same []");
}

#[test]
fn estimates_are_not_compared_and_hide_nothing() {
    let mut after = k(9, 900);
    after.last().flags = Flags::ESTIMATED;
    assert_eq!(verdicts(k(9, 100), after), "k slower!");
    let mut after = k(9, 900);
    after.trace.batch.events.iter_mut().for_each(|event| event.flags = Flags::ESTIMATED);
    assert_eq!(verdicts(k(9, 100), after), "k estimated");
}

#[test]
fn fusing_many_trifles_into_a_kernel_is_a_gain() {
    let before = (0..200).fold(k(20, 500), |run, n| run.steady(&format!("step{n}"), 20, 10));
    let comparison = compared(before, k(20, 1000));
    assert_eq!(
        (&comparison["verdict"]["verdict"], &comparison["regressions"]),
        (&"faster".into(), &Json::Array(vec![]))
    );
}

#[test]
fn fewer_launches_that_take_a_little_less_in_all_pass() {
    assert_eq!(compared(k(1000, 100), k(100, 960))["regressions"], Json::Array(vec![]));
    assert_eq!(verdicts(k(1000, 100), k(100, 1040)), "k slower!");
}

#[test]
fn a_run_that_is_shown_to_be_longer_is_neither_faster_nor_the_same() {
    let runs = |kernel_us, pause_us| {
        let one = |_| {
            let mut run = k(50, kernel_us);
            run.now_ns += pause_us * US;
            run.steady("k", 50, kernel_us)
        };
        Vec::from([0; 3].map(one))
    };
    for (kernel_us, pause_us) in [(800, 60_000), (1000, 35_000)] {
        let comparison = several(runs(1000, 10_000), runs(kernel_us, pause_us));
        assert_eq!(comparison["verdict"]["verdict"], "unclear");
        assert!(comparison["verdict"]["lines"][1].as_str().unwrap().starts_with("The run is longer"));
    }
}

#[test]
fn the_only_launch_of_a_work_size_may_have_loaded_its_code() {
    let side = |us| k(20, 10).size(2).steady("k", 1, us).steady("once", 1, us);
    let regressions = |us| compared(side(8), side(us))["regressions"].as_array().unwrap().len();
    assert_eq!([200, 2000].map(regressions), [0, 2]);
}
