//! A slice that stays open for the whole run must neither hold the others back nor change the findings, as far as
//! one reading allows.

use clscope_core::{Batch, Event};
use serde_json::json;

use super::*;
use crate::report::analysis::LATE_COMMAND;
use crate::report::analysis::timeline::{Order, Step, Turn};
use crate::work::Work;

const ROUNDS: i64 = 25_000;

/// Launches in order of end, with a slice that began before them all and comes last. Ranges mark every round.
fn long_run(is_marked: bool) -> Run {
    let mut run = Run::new();
    let other = run.trace.queue("gpu", 3);
    run.launch("set-up", 0, [1, 2]);
    for at in (1..=ROUNDS).map(|round| round * 10) {
        if is_marked && at % 1000 == 0 {
            run.trace.batch.events.push(Event::progress(5 * US, at * US));
        }
        run.launch("k", at, [at + 2, at + 5]).slice(Category::RANGE, "round", MAIN, [at, at + 6]);
    }
    run.slice(Category::KERNEL, "persistent", other, [5, ROUNDS * 10 + 20]);
    run.slice(Category::RANGE, "all", MAIN, [5, ROUNDS * 10 + 20]);
    run
}

#[test]
fn steps_do_not_wait_for_it() {
    let run = long_run(true);
    let (Batch { events, fields }, cx) = (&run.trace.batch, &run.trace.cx);
    let (mut order, mut taken) = (Order::default(), 0);
    for event in events {
        match Work::of(event, fields) {
            Some(work) => order.push(Step::new(event, work, fields, cx).unwrap()),
            None => order.advance(event, |turn| taken += i64::from(matches!(turn, Turn::Step(_)))),
        }
    }
    assert!(taken > 30_000, "{taken}");
}

#[test]
fn it_still_holds_what_happened_inside_it() {
    let [streamed, held] = [true, false].map(|is_marked| long_run(is_marked).report());
    assert_eq!(pick(&streamed["ranges"], "name commands"), ["all 25000", "all / round 25000"]);
    for section in ["ranges", "range_kernels", "devices", "idle"] {
        assert_eq!(streamed[section], held[section], "{section}");
    }
    assert_eq!(streamed["notes"], json!([LATE_COMMAND]));
}

#[test]
fn a_range_that_begins_the_run_counts_in_its_length() {
    let [streamed, held] = [true, false].map(|is_marked| {
        let mut run = long_run(is_marked);
        let events = &mut run.trace.batch.events;
        events.retain(|event| event.start_ns != 5 * US || event.category != Category::KERNEL);
        events
            .iter_mut()
            .filter(|event| event.start_ns == 5 * US)
            .for_each(|event| event.start_ns = -1000 * US);
        run.report()
    });
    assert_eq!(streamed["run"]["wall_ns"], (1000 + ROUNDS * 10 + 5) * US);
    assert_eq!(streamed["run"], held["run"]);
    assert_eq!(pick(&streamed["breakdown"], "bound total_ns"), pick(&held["breakdown"], "bound total_ns"));
}

#[test]
fn a_kernel_that_begins_the_run_bounds_all_of_it() {
    let mut run = long_run(true);
    let events = &mut run.trace.batch.events;
    events.pop();
    events.iter_mut().filter(|event| event.start_ns == 5 * US).for_each(|event| event.start_ns = -1000 * US);
    let whole_run = format!("kernels {}", (1000 + ROUNDS * 10 + 20) * US);
    assert_eq!(run.table("breakdown", "bound total_ns"), [whole_run]);
}

#[test]
fn long_ranges_that_are_too_deep_get_no_row_either() {
    let mut run = long_run(true);
    (0..40).for_each(|_| _ = run.slice(Category::RANGE, "r", MAIN, [5, ROUNDS * 10 + 10]));
    let report = run.report();
    assert_eq!(report["ranges"].as_array().unwrap().len(), 32);
    assert!(pick(&report["ranges"], "count commands").iter().all(|row| row == "1 25000"));
    assert!(report["notes"].to_string().contains("ranges inside 32 others"));
}

/// The report of a long run whose command and a second range begin late, and of the same run held whole.
fn with_later_starts(is_announced: bool) -> [Json; 2] {
    [true, false].map(|is_marked| {
        let mut run = long_run(is_marked);
        run.slice(Category::RANGE, "inner", MAIN, [30_008, ROUNDS * 10 + 10]);
        let events = &mut run.trace.batch.events;
        let persistent = events.len() - 3;
        events[persistent].start_ns = 20_001 * US;
        if is_announced {
            events.splice(0..0, [20_001, 30_008].map(|at| Event::open(at * US)));
        }
        run.report()
    })
}

#[test]
fn others_that_are_announced_are_exact_too() {
    let [streamed, held] = with_later_starts(true);
    assert!(pick(&streamed["ranges"], "name commands").contains(&"all / inner 22000".into()));
    for section in ["ranges", "range_kernels", "devices", "idle"] {
        assert_eq!(streamed[section], held[section], "{section}");
    }
    assert_eq!(streamed["notes"], json!([LATE_COMMAND]));
}

#[test]
fn the_gaps_around_the_start_of_an_unannounced_command_are_unseen() {
    let [streamed, held] = with_later_starts(false);
    let lacking_ns =
        |key: &str| held["devices"][0][key].as_i64().unwrap() - streamed["devices"][0][key].as_i64().unwrap();
    assert!(lacking_ns("idle_ns") >= 0 && lacking_ns("busy_ns") >= 0);
    assert_eq!(lacking_ns("idle_ns") + lacking_ns("busy_ns"), -lacking_ns("unseen_ns"));
    assert!((1..1000 * US).contains(&-lacking_ns("unseen_ns")));
    let notes = streamed["notes"].to_string();
    assert!(notes.contains("may lack the first commands") && notes.contains("very long command"), "{notes}");
}

/// A loop that waits for each launch and takes 10 µs a round, with a kernel that runs beside it at these `times`.
fn loop_beside(times @ [start, end]: [i64; 2], is_marked: bool) -> Run {
    let mut run = Run::new();
    let other = run.trace.queue("gpu", 3);
    for at in (0..ROUNDS * 2).map(|round| round * 10) {
        if is_marked && at % 1000 == 0 {
            let open = if (start..=end).contains(&at) { start } else { at };
            run.trace.batch.events.push(Event::progress(open * US, at * US));
        }
        run.launch("k", at, [at + 3, at + 5]).finish(GPU, [at + 1, at + 7]);
        if (at..at + 10).contains(&end) {
            run.slice(Category::KERNEL, "persistent", other, times);
        }
    }
    run
}

#[test]
fn the_path_and_the_advice_take_in_a_long_command() {
    let times = [50_008, 450_008];
    let [streamed, held] = [true, false].map(|is_marked| loop_beside(times, is_marked).report());
    // In 40,000 of the 50,000 rounds, the 2 µs before the kernel are its turn on a busy device.
    let path = pick(&streamed["critical_path"], "name total_ns");
    assert!(path.contains(&"waiting for a busy device 80000000".into()), "{path:?}");
    assert_eq!(path, pick(&held["critical_path"], "name total_ns"));
    assert_eq!(streamed["notes"], json!([LATE_COMMAND]));

    assert_eq!(pick(&streamed["advice"], "rule"), ["tiny-kernels", "wait-after-launch"]);
    for (index, key) in [0, 1].into_iter().flat_map(|index| [(index, "at_least_ns"), (index, "at_stake_ns")])
    {
        let [found, truth] = [&streamed, &held].map(|it| it["advice"][index][key].as_i64().unwrap());
        assert!((found - truth).abs() <= truth / 10, "{key}: {found} for {truth}");
        assert!(
            if key == "at_least_ns" { found <= truth } else { found >= truth },
            "{key}: {found} for {truth}"
        );
    }
}

#[test]
fn waits_that_never_left_the_device_idle_get_no_advice() {
    let report = loop_beside([1, ROUNDS * 20 - 2], true).report();
    assert_eq!(pick(&report["advice"], "rule at_least_ns"), ["tiny-kernels 0"]);
}

#[test]
fn launches_around_the_start_of_an_unannounced_command_are_not_captured() {
    let mut run = loop_beside([50_008, 450_008], true);
    let persistent = run.trace.batch.events.iter_mut().find(|it| it.is_slice() && it.start_ns == 50_008 * US);
    persistent.unwrap().start_ns = 60_008 * US;
    let report = run.report();
    let ns = |name: &str| {
        let row = report["critical_path"].as_array().unwrap().iter().find(|row| row["name"] == name);
        row.unwrap()["total_ns"].as_i64().unwrap()
    };
    let (busy_ns, unknown_ns) = (ns("waiting for a busy device"), ns("not captured"));
    assert!((busy_ns..=busy_ns + unknown_ns).contains(&(39_000 * 2 * US)), "{busy_ns} {unknown_ns}");
    assert!(unknown_ns < 1000 * US);
}

#[test]
fn a_long_command_does_not_blame_the_device_for_a_forgotten_wait() {
    let mut run = long_run(true);
    run.trace.batch.events.pop();
    run.last().start_ns = 20_001 * US;
    run.with(key::QUEUED_NS, Value::Time(5 * US)).with(key::WAITS_FOR, Value::List(&[2001]));
    run.trace.batch.events.insert(0, Event::open(20_001 * US));
    run.assert_times(
        "breakdown",
        "bound",
        &[("kernels", ROUNDS * 10 + 20 - 20_001), ("not_captured", 20_001)],
    );
}

/// The devices' figures of a run whose short commands begin after 100 ms and pause for 100 ms halfway, and of the
/// same run held whole. The `long` commands come when they end, each on a queue of its own.
fn devices_beside(long: &[(Category, [i64; 2])], are_announced: bool) -> [Json; 2] {
    [true, false].map(|is_marked| {
        let mut run = Run::new();
        let mut open = Vec::from_iter((3..).zip(long).map(|(n, it)| (run.trace.queue("gpu", n), *it)));
        if are_announced {
            run.trace.batch.events.extend(long.iter().map(|(_, times)| Event::open(times[0] * US)));
        }
        for round in 0..=ROUNDS * 4 {
            let at = 100_000 + round * 10 + if round > ROUNDS * 2 { 100_000 } else { 0 };
            let is_last = round == ROUNDS * 4;
            for (queue, (category, times)) in open.extract_if(.., |it| it.1.1[1] <= at || is_last) {
                run.slice(category, "long", queue, times);
            }
            if is_marked && round % 100 == 0 && !is_last {
                let start = open.iter().map(|it| it.1.1[0]).fold(at, i64::min);
                run.trace.batch.events.push(Event::progress(start * US, at * US));
            }
            let category = if round % 2 == 0 { Category::KERNEL } else { Category::TRANSFER };
            run.slice(category, "short", GPU, [at + 2, at + 5]);
        }
        let report = run.report();
        assert!(!report["notes"].to_string().contains("very long"), "{}", report["notes"]);
        report["devices"].clone()
    })
}

#[test]
fn long_commands_of_any_category_may_nest_or_overlap() {
    let (kernel, transfer) = (Category::KERNEL, Category::TRANSFER);
    for long in [
        [(kernel, [100_013, 1_190_000]), (transfer, [200_001, 1_190_003])],
        [(kernel, [100_013, 1_300_000]), (transfer, [200_001, 1_000_003])],
        [(transfer, [10, 1_190_000]), (kernel, [20, 900_000])],
        [(kernel, [150_000, 900_003]), (kernel, [650_000, 1_190_000])],
    ] {
        let [streamed, held] = devices_beside(&long, true);
        assert_eq!(streamed, held, "{long:?}");
    }
}

#[test]
fn a_command_that_begins_in_a_long_gap_needs_no_notice() {
    let first = (Category::KERNEL, [10, 1_190_000]);
    let in_the_pause = (Category::TRANSFER, [650_000, 1_300_000]);
    let [streamed, held] = devices_beside(&[first, in_the_pause], false);
    assert_eq!(streamed, held);
}

#[test]
fn ranges_that_are_too_deep_for_a_row_are_noted() {
    let is_noted = |depth| {
        let mut run = Run::new();
        (0..depth).for_each(|level| _ = run.slice(Category::RANGE, "r", MAIN, [level, 100 - level]));
        run.report()["notes"].to_string().contains("ranges inside 32 others")
    };
    assert_eq!([32, 33].map(is_noted), [false, true]);
}

#[test]
fn merged_slices_of_different_names_fill_each_others_gaps() {
    let mut run = Run::new();
    for (name, times, busy_us) in [("a", [0, 990], 300), ("b", [10, 1000], 500)] {
        run.slice(Category::KERNEL, name, GPU, times).with(key::COUNT, Value::Uint(50));
        run.with(key::BUSY_NS, Value::Int(busy_us * US));
    }
    assert_eq!(run.table("devices", "busy_ns kernel_ns unseen_ns idle_ns"), ["800000 800000 200000 0"]);
}
