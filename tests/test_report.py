"""`clscope report` on recorded programs."""

import csv
import io
import itertools
import json
import math
import statistics
from collections import defaultdict

import pytest

from support import perfetto, runtimes
from support.plugins import example
from support.programs import program
from support.trace import Trace

MS = 1_000_000


def habit(*arguments):
    return [program("habits"), *arguments]


def report(clscope, *arguments):
    return json.loads(clscope.run("report", "--json", *arguments).stdout)


def times(rows, key):
    return {row[key]: row["total_ns"] for row in rows}


def test_kernel_figures_are_the_programs_own(clscope):
    recorded = clscope.record(habit("timed", 10_000, 150))
    own = defaultdict(list)
    for name, ns in map(str.split, recorded.stdout.splitlines()):
        own[name].append(int(ns))
    keys = ("count", "total_ns", "min_ns", "median_ns", "p95_ns", "max_ns")
    found = {row["name"]: [row[key] for key in keys] for row in report(clscope, recorded.path)["kernels"]}
    assert found == {
        name: [150, sum(ns), min(ns), int(statistics.median(ns)), sorted(ns)[math.ceil(150 * 0.95) - 1], max(ns)]
        for name, ns in own.items()
    }


def test_totals_agree_with_sql_in_perfetto(clscope):
    path = clscope.record([program("demo")]).path
    kernels, calls, busy = perfetto.query(
        path,
        "select name, sum(extract_arg(arg_set_id, 'args.device_ns')) total_ns from slice"
        " where category = 'kernel' group by name",
        "select name, sum(dur) total_ns from slice where category = 'call' group by name",
        "select sum(max(0, ts + dur - max(ts, coalesce(covered, ts)))) ns from (select ts, dur, max(ts + dur)"
        " over (order by ts rows between unbounded preceding and 1 preceding) covered"
        " from slice where category in ('kernel', 'transfer', 'map', 'other'))",
    )
    found = report(clscope, path)
    assert times(found["kernels"], "name") == times(kernels, "name") != {}
    assert times(found["calls"], "name") == times(calls, "name") != {}
    assert [device["busy_ns"] for device in found["devices"]] == [busy[0]["ns"]]


@pytest.mark.parametrize("flag", ["--collapse", "--plugin=per-kernel", "--plugin=stages", "--plugin=critical-path"])
def test_the_layout_does_not_change_the_report(clscope, flag):
    (clscope.folder / "live.toml").write_text('[[plugin]]\nname = "report"\nformat = "json"\noutput = "live.json"\n')
    path = clscope.record([program("demo")], "-c", "live.toml").path
    clscope.run("reshape", path, flag, "-o", "other.json")
    assert report(clscope, "other.json") == json.loads((clscope.folder / "live.json").read_text())


def test_every_runtime_gets_a_report_that_adds_up(clscope, runtime):
    found = report(clscope, clscope.record(habit("rounds"), env=runtime).path)
    assert [(row["name"], row["count"]) for row in found["kernels"]] == [("spin", 40)]
    assert found["devices"][0]["idle_ns"] == sum(times(found["idle"], "cause").values())
    assert found["run"]["wall_ns"] == sum(row["total_ns"] for row in found["critical_path"])
    assert bool(found["run"]["estimated"]) == any("estimated" in note for note in found["notes"])


def test_idle_time_goes_to_the_sleep_the_build_and_the_user_event(clscope):
    recorded = clscope.record(habit("idles"))
    idle = times(report(clscope, recorded.path)["idle"], "cause")
    assert idle["host_code"] >= 200 * MS
    assert idle["user_event"] >= 100 * MS
    assert idle["host_build"] == recorded.trace.named("clBuildProgram")[1].duration


def test_collecting_a_backlog_is_not_the_programs_own_code(clscope):
    launches, query_ns = 3000, 10_000
    env = runtimes.mock(one_thread="Oclgrind", kernel_ns=0, latency_ns=0, query_ns=query_ns)
    recorded = clscope.record([program("awkward"), "never_waits", launches, 0], env=env)
    backlog_ns = 2000 * 4 * query_ns
    assert sum(call.args.get("tracer_ns", 0) for call in recorded.trace.named("clEnqueueNDRangeKernel")) > backlog_ns
    assert times(report(clscope, recorded.path)["breakdown"], "bound")["tracer"] > backlog_ns


def test_writing_out_a_full_slab_is_not_the_programs_own_code(clscope):
    slow_disk = {"LD_PRELOAD": str(program("libslowwrites"))}
    recorded = clscope.record([program("workload"), "calls", 20_000], env=runtimes.mock() | slow_disk)
    # These calls fill four slabs at least, and clscope has nothing else to do between them.
    calls = recorded.trace.named("clSetKernelArg")
    assert sum(call.args.get("tracer_ns", 0) >= 5 * MS for call in calls) >= 4


def test_the_first_walk_of_a_stack_is_not_the_programs_own_code(clscope):
    trace = clscope.record(habit("rounds"), "--stacks").trace
    assert trace.named("clCreateContext")[0].args["tracer_ns"] > 0


def test_walking_the_stack_of_a_failed_call_does_not_hide_the_work_before_it(clscope):
    env = runtimes.mock(one_thread="Oclgrind", query_ns=MS)
    trace = clscope.record(habit("fails_after_a_wait"), "--stacks", env=env).trace
    (failed,) = (call for call in trace.named("clSetKernelArg") if "error" in call.args)
    assert failed.args["tracer_ns"] > 3 * MS


def test_the_critical_path_crosses_devices_and_is_marked(clscope):
    recorded = clscope.record(habit("chain", 1000 * MS), env=runtimes.mock(devices=3))
    slow = max(recorded.trace.named("spin"), key=lambda kernel: kernel.duration)
    found = report(clscope, recorded.path)
    assert times(found["critical_path"], "name")["spin"] == slow.duration
    assert times(found["idle"], "cause")["other_device"] > slow.duration / 2
    assert len({device["name"] for device in found["devices"]}) == 3

    clscope.run("reshape", recorded.path, "--plugin", "critical-path", "-o", "marked.json")
    marked = Trace(clscope.folder / "marked.json")
    marks = [each for each in marked.slices if "part" in each.args]
    assert {marked.track_of(mark) for mark in marks} == {"Critical path"}
    assert [(mark.start, mark.end) for mark in marks if mark.name == "spin"] == [(slow.start, slow.end)]
    assert sum(mark.duration for mark in marks) == found["run"]["wall_ns"]
    perfetto.assert_shows(marked.path)


def test_merged_runs_show_their_imbalance_and_straggler(clscope):
    steps = {"a.json": MS, "b.json": 4 * MS, "c.json": MS}
    for name, ns in steps.items():
        clscope.record(habit("timed", ns, 5), output=name, env=runtimes.mock())
    found = report(clscope, *steps)
    assert found["run"]["straggler"] == found["ranks"][0]["name"] == "habits (b.json)"
    assert found["run"]["imbalance"] == pytest.approx(1, abs=0.1)


RULES = {
    "waits": "wait-after-launch",
    "tiny_kernels": "tiny-kernels",
    "tiny_transfers": "tiny-transfers",
    "builds": "repeated-build",
    "buffers": "buffers-in-loop",
    "queues": "queues-in-loop",
    "kernels": "kernels-in-loop",
}


def without_stalls(path):
    """Shortens each stretch in which nothing happens to 200 µs. A stall would make any advice a trifle."""
    document = json.loads(path.read_text())
    slices = [event for event in document["traceEvents"] if event["ph"] == "X"]
    spans = [(round(1000 * each["ts"]), round(1000 * (each["ts"] + each["dur"]))) for each in slices]
    stages = [(each["args"], key) for each in slices for key in ("queued_ns", "submit_ns") if key in each["args"]]
    moments = sorted({*itertools.chain(*spans), *(args[key] for args, key in stages)})
    steps = (min(later - earlier, 200_000) for earlier, later in itertools.pairwise(moments))
    moved = dict(zip(moments, itertools.accumulate(steps, initial=0), strict=True))
    for args, key in stages:
        args[key] = moved[args[key]]
    for each, (start, end) in zip(slices, spans, strict=True):
        each |= {"ts": moved[start] / 1000, "dur": (moved[end] - moved[start]) / 1000}
        if "device_ns" in each["args"]:
            each["args"]["device_ns"] = moved[end] - moved[start]
    path.write_text(json.dumps(document))
    return Trace(path)


@pytest.mark.parametrize("mode", RULES)
def test_a_planted_fault_gets_its_advice_and_its_remedy_does_not(clscope, mode):
    def advice(has_fault):
        trace = without_stalls(clscope.record([program("remedies"), mode, has_fault]).path)
        set_up_ns = trace.named("clFinish")[0].end
        return {row["rule"]: row for row in report(clscope, trace.path, "--from", f"{set_up_ns}ns")["advice"]}

    assert RULES[mode] not in advice(0)
    found = advice(1)[RULES[mode]]
    assert 0 < found["at_least_ns"] < found["at_stake_ns"]


def test_record_closes_with_the_verdict_that_the_report_opens_with(clscope):
    recorded = clscope.record(habit("timed", 150 * MS, 5), output="clscope.json", env=runtimes.mock())
    verdict = report(clscope)["verdict"]
    assert (verdict["bound"], verdict["names"]) == ("kernels", ["spin"])
    assert clscope.run("report").stdout.splitlines()[: len(verdict["lines"])] == verdict["lines"]
    assert all(f"clscope: {line}\n" in recorded.stderr for line in verdict["lines"])


def test_record_shows_a_failed_builds_log(clscope):
    assert "misspelt" in clscope.record(habit("fails_to_build")).stderr


def test_namesakes_are_told_apart_by_their_option(clscope):
    kernels = report(clscope, clscope.record(habit("namesakes"), env=runtimes.mock()).path)["kernels"]
    assert sorted(row["variant"] for row in kernels) == ["-DRADIUS=3", "-DRADIUS=5"]


def test_a_watching_thread_leaves_the_path_to_the_kernels(clscope):
    found = report(clscope, clscope.record(habit("watched", 20 * MS), env=runtimes.mock()).path)
    # A kernel is off the path if its thread was held up until it had ended.
    (count,) = [row["count"] for row in found["critical_path"] if row["name"] == "spin"]
    assert 5 < count <= 10


def test_a_hung_run_is_as_long_as_it_was_and_names_the_user_event(clscope):
    found = report(clscope, clscope.record(habit("hangs", 600), env=runtimes.mock(), status=None).path)
    assert times(found["critical_path"], "name")["a user event that was never set"] >= 300 * MS
    assert "tiny waited for a user event that was never set and clFinish did not return" in found["verdict"]["lines"][1]
    assert found["run"]["commands"] == found["run"]["unfinished"] == 1


@pytest.mark.parametrize("ending", ["json", "pftrace"])
def test_a_filtered_trace_gives_what_was_removed_no_cause(clscope, ending):
    whole = clscope.record(habit("rounds"), env=runtimes.mock()).path
    clscope.run("reshape", whole, "--kernels-only", "-o", f"later.{ending}")
    clscope.run("record", "--kernels-only", "-o", f"live.{ending}", "--", *habit("rounds"), env=runtimes.mock())
    for name in "later", "live":
        found = report(clscope, f"{name}.{ending}")
        assert found["idle"] == [] and found["devices"][0]["unseen_ns"] > 0


def held_whole(clscope, path):
    """The report with nothing going ahead, since a file that ends with its first slice is not in order of time."""
    trace = json.loads(path.read_text())
    events = trace["traceEvents"]
    events.append(events.pop(next(index for index, event in enumerate(events) if event["ph"] == "X")))
    (clscope.folder / "held.json").write_text(json.dumps(trace))
    return report(clscope, "held.json")


def record_persistent_kernel(clscope, *flags):
    return clscope.record(habit("persistent", 200 * MS, 1000), *flags, env=runtimes.mock(kernel_ns=2000))


def test_a_persistent_kernel_counts_as_if_the_run_were_held_whole(clscope):
    plugins = ['name = "report"\noutput = "live.json"', 'name = "chrome-writer"', 'name = "summary"']
    (clscope.folder / "p.toml").write_text("".join(f"[[plugin]]\n{plugin}\n" for plugin in plugins))
    recorded = record_persistent_kernel(clscope, "-c", "p.toml", "--stacks", "--keep-recording", "run.clrec")
    held = held_whole(clscope, recorded.path)
    assert times(held["critical_path"], "name")["waiting for a busy device"] > 0

    assert all(line in recorded.stderr for line in held["verdict"]["lines"])
    assert "second reading" not in recorded.stderr and recorded.stderr.count("top kernels") == 1
    assert json.loads((clscope.folder / "live.json").read_text()) == held
    assert report(clscope, "run.clrec") == held
    assert json.loads(clscope.run("report", "--json", "-", stdin=recorded.path.read_text()).stdout) == held


def test_a_third_partys_plugin_is_not_run_again_for_a_persistent_kernel(clscope):
    recorded = record_persistent_kernel(clscope, "--plugin", example("pass-through", "so"))
    assert all(line in recorded.stderr for line in held_whole(clscope, recorded.path)["verdict"]["lines"])
    assert "second" not in recorded.stderr and recorded.stderr.count("top kernels") == 1


def test_a_trace_that_a_later_filter_changes_does_not_stand_in_for_the_run(clscope):
    plugins = [f'path = "{example("pass-through", "so")}"', 'name = "chrome-writer"', 'name = "kernels-only"']
    (clscope.folder / "p.toml").write_text("".join(f"[[plugin]]\n{plugin}\n" for plugin in plugins))
    recorded = record_persistent_kernel(clscope, "-c", "p.toml")
    assert "`summary` could not read the run a second time: a third party's plugin" in recorded.stderr
    assert "no second reading put it in its place" in recorded.stderr


def test_transfer_figures_agree_in_every_table_and_with_the_counter(clscope):
    recorded = clscope.record([program("demo")])
    found = report(clscope, recorded.path)
    transfers = [each for each in recorded.trace.commands if each.cat == "transfer"]
    assert sum(row["bytes"] for row in found["transfers"]) == sum(each.args["bytes"] for each in transfers) > 0
    by_name = sum(row["total_ns"] for row in found["commands"] if row["kind"] == "transfer")
    assert sum(row["total_ns"] for row in found["transfers"]) == by_name

    (clscope.folder / "rate.toml").write_text('[[plugin]]\nname = "counters"\nshow = "transfer-rate"\n')
    clscope.run("reshape", recorded.path, "-c", "rate.toml", "-o", "rate.json")
    events = json.loads((clscope.folder / "rate.json").read_text())["traceEvents"]
    samples = sorted((event["ts"], *event["args"].values()) for event in events if event["ph"] == "C")
    moved = sum((end_us - start_us) * mb_per_s for (start_us, mb_per_s), (end_us, _) in itertools.pairwise(samples))
    assert moved == pytest.approx(sum(row["bytes"] for row in found["transfers"]), rel=0.001)


def test_the_outputs_ending_picks_its_format(clscope):
    path = clscope.record(habit("rounds"), env=runtimes.mock()).path
    for name, flags in {"out.json": ["--json"], "out.csv": ["--csv"], "out.txt": []}.items():
        clscope.run("report", path, "-o", name)
        assert (clscope.folder / name).read_text() == clscope.run("report", path, *flags).stdout


def test_csv_holds_the_rows_of_the_json(clscope):
    path = clscope.record(habit("rounds")).path
    found = report(clscope, path, "--by-work-size")
    for flags, section in [([], "kernels"), (["--by-work-size"], "work_sizes"), (["--section", "calls"], "calls")]:
        rows = csv.DictReader(io.StringIO(clscope.run("report", path, "--csv", *flags).stdout))
        assert {row["name"]: int(row["total_ns"]) for row in rows} == times(found[section], "name") != {}


def test_bad_input_is_named_and_leaves_the_output_alone(clscope):
    (clscope.folder / "notes.txt").write_text("not a trace")
    (clscope.folder / "old.txt").write_text("kept")
    assert "notes.txt" in clscope.run("report", "notes.txt", "-o", "old.txt", status=2).stderr
    assert (clscope.folder / "old.txt").read_text() == "kept"
    assert "did you mean `kernels`" in clscope.run("report", "notes.txt", "--section", "kernel", status=2).stderr
