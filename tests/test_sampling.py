"""`--sample`, and what timing costs. The mock's log has the true time of every command."""

import json
import os
import signal
import time
from collections import Counter
from itertools import pairwise

import pytest

from support import process, runtimes, timeline
from support.parquet import query
from support.programs import program
from support.trace import Trace

LAUNCHES = 20_000
PROFILING = 2
COLD_TIMING_NS = 400
NVIDIA = "NVIDIA CUDA"


def report(clscope, trace="trace.json"):
    clscope.run("report", trace, "-o", "report.json")
    return json.loads((clscope.folder / "report.json").read_text())


def by_name(rows):
    return {row["name"]: row for row in rows}


def command_counts(clscope):
    result = report(clscope)
    return [row["count"] for row in result["kernels"] + result["transfers"]]


def on_mock(clscope, arguments, flags=("--sample",), **settings):
    """Records a mode of the program, and returns that with the commands that the driver ran."""
    log = clscope.folder / "mock.log"
    log.unlink(missing_ok=True)
    env = runtimes.mock(log=log, **({"kernel_ns": 2000} | settings))
    recorded = clscope.record([program("sampled"), *arguments], *flags, env=env)
    return recorded, timeline.mock_log(log, "command")


def total_ns(commands):
    return sum(command["end"] - command["start"] for command in commands)


def timed_for_stalls(trace, kinds):
    """The most commands that were timed since the machine held the program up: a long wait, or kinds became rare."""
    waits = [call for call in trace.calls if call.name in ("clFinish", "clWaitForEvents") or "blocking" in call.args]
    waits.sort(key=lambda wait: wait.end)
    watched = sum(wait.duration // 50_000 for wait in waits if wait.duration >= 25_000_000)
    return watched + kinds * sum((after.end - before.end) // 20_000_000 for before, after in pairwise(waits))


def awaited_spikes(trace):
    """How many launches of 200 ms showed in a wait. One hardly does if the machine holds the program up before that."""
    waits = sorted(trace.named("clFinish"), key=lambda wait: wait.end)
    return sum(wait.duration >= 170_000_000 for wait in waits[1::2])


@pytest.mark.parametrize(
    ("mode", "count", "tolerance", "most_timed"),
    [
        ("even", 20_000, 0.001, 1 / 32),
        ("beat", 20_000, 0.1, 1 / 32),
        ("late", 40_000, 0.05, 1 / 32),
        ("sizes", 20_000, 0.001, 1 / 16),
        ("long_beat", 5000, 0.25, 1),
    ],
)
def test_the_count_is_exact_and_the_interval_holds_the_true_total(clscope, mode, count, tolerance, most_timed):
    recorded, truth = on_mock(clscope, [mode, count], item_ns=100)
    (kernel,) = report(clscope)["kernels"]
    assert kernel["count"] == count
    assert kernel["timed"] == sum(command["event"] for command in truth)
    assert kernel["timed"] <= most_timed * count + timed_for_stalls(recorded.trace, 3)
    assert kernel["total_ns"] == pytest.approx(total_ns(truth), rel=tolerance)
    # The bursts are random, so the interval itself misses about one run in a hundred.
    width = kernel["total_high_ns"] - kernel["total_low_ns"]
    assert kernel["total_low_ns"] - width <= total_ns(truth) <= kernel["total_high_ns"] + width
    # A wait that a busy machine draws out raises the upper end, so the lower one shows the precision.
    assert kernel["total_ns"] - kernel["total_low_ns"] <= 4 * tolerance * kernel["total_ns"] + COLD_TIMING_NS * count


def test_a_program_with_many_kinds_of_command_has_as_few_timed(clscope):
    recorded, truth = on_mock(clscope, ["many_kinds", 1500], item_ns=100)
    (kernel,) = report(clscope)["kernels"]
    assert kernel["timed"] <= 30_000 / 32 + timed_for_stalls(recorded.trace, 20)
    assert len(recorded.trace.named("clSetKernelArg")) < 30_000 / 5
    assert kernel["total_ns"] == pytest.approx(total_ns(truth), rel=0.001)


def test_kinds_whose_commands_are_far_apart_have_half_as_many_timed_at_first(clscope):
    recorded, truth = on_mock(clscope, ["many_kinds", 30])
    # The first command of each of the first 16 kinds has fewer before it than that. The first burst has one of each.
    first_commands = 4 * 17 + 12 * 7 + 4 * 6
    timed = sum(command["event"] for command in truth)
    assert 0 <= timed - first_commands - 20 <= timed_for_stalls(recorded.trace, 20)


@pytest.mark.parametrize("between", [0, 20])
def test_a_late_kind_shows_its_beat_however_many_came_before(clscope, between):
    on_mock(clscope, ["late_kind", 200, between])
    assert by_name(report(clscope)["kernels"])["spin"]["timed"] == 200


def test_an_abrupt_end_loses_no_count_from_before_a_blocking_write(clscope):
    on_mock(clscope, ["cut_short", 300])
    assert command_counts(clscope) == [300, 300]


def test_long_runs_that_no_burst_met_are_timed_from_the_second_on(clscope):
    recorded, truth = on_mock(clscope, ["spikes", 4000])
    (kernel,) = report(clscope)["kernels"]
    assert kernel["count"] == 4000
    awaited = awaited_spikes(recorded.trace)
    assert kernel["total_high_ns"] >= 0.9 * awaited / 4 * total_ns(truth) > 0
    spikes = [each for each in recorded.trace.kernels if each.args.get("device_ns", 0) >= 200_000_000]
    assert len(spikes) >= awaited - 1


@pytest.mark.parametrize(("way", "function"), [(1, "clFinish"), (2, "clEnqueueWriteBuffer")])
def test_launches_that_turn_long_are_timed_once_their_waits_add_up(clscope, way, function):
    recorded, truth = on_mock(clscope, ["turns_long", 1000, way])
    assert len(truth) == 1000 * way == sum(command_counts(clscope))
    # Waits that the machine draws out may have used up the allowance for timing on suspicion.
    waits = sorted(recorded.trace.named(function), key=lambda wait: wait.end)[:-60]
    was_held_up = sum(max(wait.duration - 200_000, 0) for wait in waits) >= 25_000_000
    assert sum(command["event"] for command in truth[-60 * way :]) >= 50 * way or was_held_up


def test_a_rare_large_unmap_is_timed_among_frequent_small_ones(clscope):
    _, truth = on_mock(clscope, ["mappings", 4000])
    unmaps = [command for command in truth if command["name"] == "clEnqueueUnmapMemObject"]
    assert [command["event"] for command in unmaps[499::500]] == [1] * 8
    assert not all(command["event"] for command in unmaps)


def test_one_long_run_in_a_burst_stands_only_for_itself(clscope):
    _, truth = on_mock(clscope, ["interrupted", 3000, 1])
    (kernel,) = report(clscope)["kernels"]
    assert kernel["max_ns"] > 7_000_000
    assert kernel["total_ns"] == pytest.approx(total_ns(truth), rel=0.001)


def test_long_runs_in_a_burst_stand_for_no_more_than_the_waits_leave_room_for(clscope):
    recorded, truth = on_mock(clscope, ["interrupted", 3000, 2])
    untimed = [kernel for kernel in recorded.trace.kernels if kernel.args.get("untimed")]
    assert untimed and all(kernel.args["busy_ns"] <= kernel.duration + 1_000_000 for kernel in untimed)
    assert report(clscope)["kernels"][0]["total_ns"] <= truth[-1]["end"] - truth[0]["queued"] + 1_000_000


def test_diff_allows_for_a_long_run_that_was_not_timed(clscope):
    on_mock(clscope, ["even", 1000], flags=())
    (clscope.folder / "trace.json").rename(clscope.folder / "before.json")
    recorded, _ = on_mock(clscope, ["spikes", 1000])
    (kernel,) = json.loads(clscope.run("diff", "--json", "before.json", "trace.json").stdout)["kernels"]
    assert kernel["verdict"] in ("unclear", "slower") or not awaited_spikes(recorded.trace)


def test_ranges_have_their_untimed_commands(clscope):
    recorded, _ = on_mock(clscope, ["ranges", 2000])
    found = report(clscope)
    assert found["kernels"][0]["timed"] < 1000 + timed_for_stalls(recorded.trace, 3)
    rows = {row["name"]: (row["count"], row["commands"], row["kernel_ns"]) for row in found["ranges"]}
    # The mock adds 3 µs to each launch.
    assert rows == {"frame": (2000, 6000, 2000 * 79_000), "frame / solve": (2000, 4000, 2000 * 66_000)}


@pytest.mark.parametrize("polls", [0, 1])
def test_a_failed_command_is_named_whether_or_not_it_was_timed(clscope, polls):
    recorded, _ = on_mock(clscope, ["indirect_failure", 3000, polls])
    assert "a command failed, and these untimed ones count as finished but may have too: tiny" in recorded.stderr


def test_a_command_that_waits_for_a_user_event_is_timed_so_that_its_failure_counts(clscope):
    recorded, _ = on_mock(clscope, ["failure", 3000, 0])
    assert ["error" in kernel.args for kernel in recorded.trace.kernels].count(True) == 1
    assert "ended abruptly" not in recorded.stderr


def test_profiling_is_not_switched_while_another_thread_enqueues(clscope):
    # The mock aborts if it is.
    _, truth = on_mock(clscope, ["second_thread", 300], platform_name=NVIDIA)
    assert not all(command["profiled"] for command in truth)
    assert all(command["profiled"] for command in truth[-10:])


def said_of_hang(clscope, mode):
    command = ["record", "--sample", "-o", "trace.json", "--", program("sampled"), mode, 3000]
    return clscope.run(*command, env=runtimes.mock(kernel_ns=2000, log=clscope.folder / "mock.log"), status=None).stderr


def test_a_killed_program_has_its_stuck_command_named_and_its_counts_doubted(clscope):
    said = said_of_hang(clscope, "stuck")
    assert "tiny waited for a user event" in said
    assert "the counts may lack untimed calls and commands of its last 20 ms" in said


def test_untimed_commands_that_may_be_stuck_are_named_however_late_the_wait(clscope):
    said = said_of_hang(clscope, "stuck_later")
    last_is_timed = timeline.mock_log(clscope.folder / "mock.log", "command")[-1]["event"]
    assert ("may be stuck: tiny" in said) != last_is_timed


def test_each_call_site_has_its_exact_count(clscope):
    recorded, truth = on_mock(clscope, ["two_lines", 4000], flags=("--sample", "--stacks"))
    found = report(clscope)
    assert found["kernels"][0]["timed"] < 2000 + timed_for_stalls(recorded.trace, 2)
    sites = sorted((site["count"], site["device_ns"]) for site in found["sites"] if site["name"] == "tiny")
    assert [count for count, _ in sites] == [1000, 3000]
    assert sum(ns for _, ns in sites) == pytest.approx(total_ns(truth), rel=0.01)


def test_rare_and_long_commands_are_all_timed(clscope):
    recorded, truth = on_mock(clscope, ["mixed", 10_000])
    found = report(clscope)
    rows = by_name(found["kernels"] + found["commands"])
    assert {name: row["count"] for name, row in rows.items()} == {
        "tiny": 10_000,
        "spin": 500,
        "clEnqueueCopyBuffer": 40,
        "clEnqueueReadBuffer": 1000,
    }
    assert (rows["spin"]["timed"], rows["clEnqueueCopyBuffer"]["timed"]) == (500, 40)
    assert rows["spin"]["total_low_ns"] == rows["spin"]["total_ns"] == rows["spin"]["total_high_ns"]
    assert rows["tiny"]["timed"] < 500 + timed_for_stalls(recorded.trace, 1)
    assert sum(row["total_ns"] for row in rows.values()) == pytest.approx(total_ns(truth), rel=0.001)
    assert (
        sum(each.args["bytes"] for each in recorded.trace.named("clEnqueueReadBuffer") if "bytes" in each.args) == 4000
    )
    assert (recorded.trace.info["lost"], recorded.trace.info["unfinished"]) == (0, 0)


def test_untimed_commands_are_neither_measured_nor_idle(clscope):
    recorded, truth = on_mock(clscope, ["even", LAUNCHES], kernel_ns=30_000)
    untimed = [kernel for kernel in recorded.trace.kernels if kernel.args.get("untimed")]
    assert untimed and all(kernel.args["estimated"] and "device_ns" not in kernel.args for kernel in untimed)
    assert {recorded.trace.track_of(kernel).split(" / ")[-1][:9] for kernel in untimed} == {"Not timed"}
    found = report(clscope)
    (device,) = found["devices"]
    true_idle_ns = truth[-1]["end"] - truth[0]["start"] - total_ns(truth)
    assert device["idle_ns"] <= true_idle_ns + 1_000_000
    assert device["unseen_ns"] > 0.9 * total_ns(command for command in truth if not command["event"])
    assert by_name(found["breakdown"])["kernels"]["total_ns"] == pytest.approx(total_ns(truth), rel=0.2)
    assert "were timed, so times are estimates" in recorded.stderr
    assert "unusable" not in recorded.stderr


@pytest.mark.parametrize(("threads", "driver"), [(3, runtimes.pocl), (24, runtimes.mock)])
def test_calls_are_counted_exactly_and_every_failure_is_kept(clscope, threads, driver):
    trace = clscope.record([program("sampled"), "threads", 5000, threads], "--sample", env=driver()).trace
    found = report(clscope)
    calls = by_name(found["calls"])
    assert calls["clSetKernelArg"]["count"] == threads * (2 + 5000 + 5)
    assert calls["clEnqueueNDRangeKernel"]["count"] == found["kernels"][0]["count"] == threads * 5000
    assert sum("error" in call.args for call in trace.named("clSetKernelArg")) == threads * 5


@pytest.mark.parametrize(
    ("stall_every", "stall_ms", "sleep_ms"),
    [(0, 0, 0), (0, 0, 500), (18_321, 250, 0), (331, 3, 0)],
    ids=["steady", "the host sleeps", "rare stalls", "a queue that is often full"],
)
def test_enqueue_calls_take_as_long_as_the_program_itself_finds(clscope, stall_every, stall_ms, sleep_ms):
    stalls = {"stall_every": stall_every, "stall_ns": stall_ms * 10**6}
    recorded, _ = on_mock(clscope, ["own_clock", LAUNCHES, sleep_ms], enqueue_ns=30_000, **stalls)
    calls = by_name(report(clscope)["calls"])["clEnqueueNDRangeKernel"]
    assert calls["count"] == LAUNCHES
    assert calls["total_ns"] == pytest.approx(int(recorded.stdout), rel=0.15)


def test_an_enqueue_that_stalls_and_then_fails_has_its_length(clscope):
    env = runtimes.mock(kernel_ns=2000, enqueue_ns=30_000, stall_every=19_321, stall_ns=300_000_000, stall_fails=1)
    trace = clscope.record([program("sampled"), "own_clock", LAUNCHES], "--sample", env=env, status=3).trace
    (failed,) = (call for call in trace.named("clEnqueueNDRangeKernel") if "error" in call.args)
    assert failed.duration > 250_000_000


def test_a_sampled_program_records_within_a_small_limit_on_files(clscope):
    script = f'eval "$("$0" env --sample run.clrec)"; ulimit -f 400; exec {program("sampled")} even 500'
    process.run(["sh", "-c", script, clscope.binary], env=runtimes.mock(), cwd=clscope.folder)
    assert report(clscope, "run.clrec")["kernels"][0]["count"] == 500


@pytest.mark.parametrize("driver", [runtimes.pocl, runtimes.mock])
def test_kernels_that_are_made_for_each_launch_keep_their_names(clscope, driver):
    trace = clscope.record([program("sampled"), "new_kernels", 3000], "--sample", env=driver()).trace
    assert {row["name"]: row["count"] for row in report(clscope)["kernels"]} == {"spin": 1000, "tiny": 2000}
    assert all("program" in kernel.args for kernel in trace.kernels)


@pytest.mark.parametrize("flags", [[], ["--sample"]], ids=["plain", "sampled"])
def test_a_kernel_is_of_its_programs_latest_build(clscope, flags):
    recorded, _ = on_mock(clscope, ["rebuilt", 3000], flags)
    launches = Counter()
    for kernel in recorded.trace.kernels:
        launches[kernel.args["program"]] += kernel.args.get("count", 1)
    assert list(launches.values()) == [1000] * 3


def test_a_kernel_whose_launches_are_all_timed_is_named_once(clscope):
    on_mock(clscope, ["even", 200], ("--sample", "--keep-recording", "run.clrec"), kernel_ns=200_000)
    assert report(clscope)["kernels"][0]["timed"] == 200
    assert (clscope.folder / "run.clrec").read_bytes().count(b"spin") == 1


def test_a_log_names_a_kernel_that_was_never_launched(clscope):
    recorded = clscope.record([program("sampled"), "new_kernels", 0], "--sample", "--plugin", "error-log")
    assert "spin" in next(line for line in recorded.stderr.splitlines() if "clSetKernelArg" in line)


def test_every_output_keeps_the_difference(clscope):
    on_mock(clscope, ["sizes", 6000], flags=(), item_ns=100)
    (clscope.folder / "trace.json").rename(clscope.folder / "full.json")
    on_mock(clscope, ["sizes", 6000], flags=("--sample", "--keep-recording", "run.clrec"), item_ns=100)
    (kernel,) = report(clscope, "run.clrec")["kernels"]
    figures = ["count", "timed", "total_ns", "total_low_ns", "total_high_ns"]
    for output, flags in [("again.json", ["--collapse"]), ("again.pftrace", [])]:
        clscope.run("reshape", "trace.json", *flags, "-o", output)
        (again,) = report(clscope, output)["kernels"]
        assert [again[key] for key in figures] == [kernel[key] for key in figures]

    clscope.run("reshape", "run.clrec", "-o", "t.parquet")
    sums = "SELECT sum(runs), count(*) FILTER (NOT untimed), sum(busy_ns) FROM 't.parquet' WHERE category = 'kernel'"
    assert query(clscope.folder, sums) == [(6000, kernel["timed"], kernel["total_ns"])]

    difference = clscope.run("diff", "--json", "full.json", "trace.json").stdout
    (compared,) = json.loads(difference)["kernels"]
    assert compared["after_total_ns"] == pytest.approx(compared["before_total_ns"], rel=0.001)
    assert "went untimed" in difference


def test_env_samples_without_the_launcher(clscope):
    script = f'eval "$({clscope.binary} env --sample run.clrec)"; exec {program("sampled")} even {LAUNCHES}'
    clscope.untraced(["sh", "-c", script], env=runtimes.mock(kernel_ns=0))
    (kernel,) = report(clscope, "run.clrec")["kernels"]
    assert kernel["count"] == LAUNCHES > 3 * kernel["timed"]


def test_nothing_is_estimated_from_unusable_timestamps(clscope):
    on_mock(clscope, ["even", 2000], times="constant")
    assert report(clscope)["kernels"][0]["timed"] == 2000


@pytest.mark.parametrize("flags", [["--sample"], ["--first-enqueue", 5001, "--last-enqueue", 5100]])
def test_own_events_cost_nothing_while_nothing_is_timed(clscope, flags):
    recorded, truth = on_mock(clscope, ["own_events", 10_000, 0], flags, platform_name=NVIDIA)
    assert recorded.stdout == "0 10000 10000\n"
    measured = [kernel for kernel in recorded.trace.kernels if "estimated" not in kernel.args]
    assert 100 <= len(measured) == sum(command["profiled"] for command in truth)
    assert len(measured) < 500 + timed_for_stalls(recorded.trace, 1)
    assert recorded.trace.info["unfinished"] == 0


@pytest.mark.parametrize(("properties", "platform"), [(PROFILING, NVIDIA), (0, "Other")])
def test_profiling_stays_on_if_it_is_the_programs_or_the_driver_may_lack_the_switch(clscope, properties, platform):
    recorded, truth = on_mock(clscope, ["own_events", 3000, properties], platform_name=platform)
    assert recorded.stdout == f"{3000 if properties else 0} 3000 3000\n"
    assert all(command["profiled"] for command in truth if command["name"] == "clEnqueueNDRangeKernel")


def costly_driver(clscope, cost_ns=30_000, **settings):
    """A driver that charges for timing. What is measured of it goes to a cache of the test's own."""
    env = runtimes.mock(kernel_ns=2000, timing_ns=cost_ns, **settings)
    return env | {"XDG_CACHE_HOME": str(clscope.folder / "cache")}


def costly(clscope, arguments, *flags, cost_ns=30_000, **options):
    return clscope.record([program("sampled"), *arguments], *flags, env=costly_driver(clscope, cost_ns), **options)


def has_remembered(clscope):
    return any((clscope.folder / "cache" / "clscope").glob("timing-costs-*"))


def charges_ns(trace):
    return [call.args.get("timing_ns", 0) for call in trace.named("clEnqueueNDRangeKernel")]


def test_the_cost_of_timing_is_clscopes_share(clscope):
    cost_ns, launches = 30_000, 10_000
    recorded = costly(clscope, ["even", launches], "--keep-recording", "run.clrec", cost_ns=cost_ns)
    assert charges_ns(recorded.trace)[-1] == pytest.approx(cost_ns, rel=0.2)
    # The recording has the measurement, and so it holds for the first calls too.
    found = report(clscope, "run.clrec")
    own_ns = next(row["total_ns"] for row in found["breakdown"] if row["bound"] == "tracer")
    assert own_ns > 0.8 * cost_ns * launches
    assert by_name(found["calls"])["clEnqueueNDRangeKernel"]["median_ns"] < cost_ns / 2
    assert (found["kernels"][0]["count"], found["commands"]) == (launches, [])

    # A run too short to be measured gets the cost from the cache.
    assert min(charges_ns(costly(clscope, ["even", 10], cost_ns=cost_ns).trace)) == pytest.approx(cost_ns, rel=0.2)


def test_the_run_that_measures_the_cost_has_it_too_however_short(clscope):
    recorded = costly(clscope, ["even", 1000], "--keep-recording", "run.clrec", cost_ns=10_000)
    assert len(charges_ns(recorded.trace)) == len(recorded.trace.kernels) == 1000
    assert all(charges_ns(recorded.trace)[64:])
    assert "include what its driver charges" not in recorded.stderr

    clscope.run("reshape", "run.clrec", "-o", "later.json")
    later = Trace(clscope.folder / "later.json")
    assert [(it.start, it.end) for it in later.kernels] == [(it.start, it.end) for it in recorded.trace.kernels]


def test_measuring_the_cost_adds_nothing_to_the_programs_commands(clscope):
    log = clscope.folder / "mock.log"
    clscope.record([program("sampled"), "even", 1000], env=costly_driver(clscope, log=log))
    assert has_remembered(clscope)
    assert [command["name"] for command in timeline.mock_log(log, "command")] == 1000 * ["clEnqueueNDRangeKernel"]


def test_the_cost_is_measured_after_a_program_that_was_killed(clscope):
    recorded = costly(clscope, ["stuck", 1000], status=-signal.SIGALRM)
    assert all(charges_ns(recorded.trace)[64:1000])
    assert "unmeasured_timing" not in recorded.trace.info


@pytest.mark.parametrize("uses_opencl", [False, True])
def test_the_cost_is_measured_unless_a_process_that_is_left_may_use_the_device(clscope, uses_opencl):
    survivor = f"{program('dies')} survives" if uses_opencl else "cat"
    script = f"exec 3<&0; {survivor} <&3 >/dev/null 2>&1 & {program('sampled')} even 1000"
    env = clscope.environment(costly_driver(clscope))
    with process.started([clscope.binary, "record", "--", "sh", "-c", script], env=env, cwd=clscope.folder) as launcher:
        assert launcher.wait(60) == 0
    trace = Trace(clscope.folder / "clscope.json")
    assert any("left processes running" in note for note in trace.info["notes"])
    assert ("still_running" in trace.info) == uses_opencl
    assert has_remembered(clscope) == any(charges_ns(trace)) == (not uses_opencl)
    assert ("unmeasured_timing" in trace.info) == uses_opencl


def with_stuck_experiment(clscope, *arguments):
    """A command, and the environment in which only the launcher's own enqueue calls never end."""
    command = ["env", "MOCK_ENQUEUE_NS=0", program("sampled"), *arguments]
    return command, costly_driver(clscope, enqueue_ns=10**12)


def test_a_device_that_a_killed_program_has_left_stuck_is_tried_again_later(clscope):
    command, env = with_stuck_experiment(clscope, "stuck", 600)
    recorded = clscope.record(command, env=env, status=-signal.SIGALRM)
    assert (recorded.trace.info["unmeasured_timing"], has_remembered(clscope)) == (1, False)
    assert "enqueue calls on Mock GPU include what its driver charges for timing" in recorded.stderr


def test_ctrl_c_ends_the_experiment_and_not_the_trace(clscope):
    command, env = with_stuck_experiment(clscope, "even", 600)
    record = [clscope.binary, "record", "--", *command]
    with process.started(record, env=clscope.environment(env), cwd=clscope.folder) as launcher:
        # The file for its answer shows that the experiment has begun.
        while launcher.poll() is None and not any(clscope.scratch.glob(".tmp*")):
            time.sleep(0.05)
        time.sleep(0.6)  # An earlier signal would pass for the one that ended the program.
        os.killpg(launcher.pid, signal.SIGINT)
        assert launcher.wait(60) == 0
    assert len(Trace(clscope.folder / "clscope.json").kernels) == 600
    assert not has_remembered(clscope)


def test_a_rank_does_not_blame_its_enqueue_calls_for_a_cost_that_is_not_known(clscope):
    def verdict_of_rank():
        env = costly_driver(clscope, 200_000) | {"PMI_RANK": "1", "PMI_SIZE": "2"}
        clscope.record([program("sampled"), "even", 2000], env=env)
        return report(clscope, "trace.rank1.json")["verdict"]

    unknown = verdict_of_rank()
    assert not has_remembered(clscope)
    assert "bound by launches or clscope's timing of them" in unknown["lines"][0]
    assert "clEnqueueNDRangeKernel" not in unknown["names"]
    assert any("an unknown part is what the driver charges" in line for line in unknown["lines"])

    costly(clscope, ["even", 100], cost_ns=200_000)
    known = verdict_of_rank()
    assert any(line.startswith("Timing every command cost") for line in known["lines"])
    assert not any("unknown part" in line for line in known["lines"])


def test_slow_enqueue_calls_are_the_programs_where_timing_costs_nothing(clscope):
    clscope.record([program("sampled"), "even", 2000], env=costly_driver(clscope, 0, enqueue_ns=200_000))
    assert report(clscope)["verdict"]["names"] == ["clEnqueueNDRangeKernel"]


def test_timing_that_the_program_asked_for_is_not_clscopes(clscope):
    costly(clscope, ["even", 1000])
    assert all(charges_ns(costly(clscope, ["own_events", 100, 0]).trace))
    assert not any(charges_ns(costly(clscope, ["own_events", 100, PROFILING]).trace))
