"""`clscope diff` on the command line, and on recorded programs."""

import json
import os

import pytest

from support import made_up, runtimes
from support.process import started
from support.programs import program


def record(clscope, name, ns):
    """On the mock driver, the kernel takes just as long as it is told to."""
    return clscope.record([program("habits"), "timed", ns, 50], output=name, env=runtimes.mock()).path


def steady(clscope, name, duration):
    return made_up.write(clscope.folder / name, [made_up.Span(1, "k", n * duration, duration) for n in range(50)])


def test_two_runs_of_one_program_pass_and_a_slower_kernel_fails(clscope):
    before, again, slower = (record(clscope, f"{n}.json", ms * 1_000_000) for n, ms in enumerate([2, 2, 6]))
    clscope.run("diff", before, again, "--fail-above", "10")
    found = json.loads(clscope.run("diff", before, slower, "--json", "--fail-above", "10", status=1).stdout)
    assert found["regressions"] == ["spin"]
    kernel = found["kernels"][0]
    assert 0.1 < kernel["least_change"] <= kernel["change"] <= kernel["most_change"]
    assert "1 regression: spin" in clscope.run("diff", before, slower, "--fail-above", "10%", status=1).stdout
    assert clscope.run("diff", before, slower).stdout.startswith("Slower: kernel time")
    assert "faster" in clscope.run("diff", slower, before, "--fail-above", "10").stdout
    clscope.run("diff", before, slower, "--fail-above", "1000")


def ending_with(clscope, ending, launches, *flags):
    command, name = [program("unawaited"), ending, launches, 200_000], f"{ending}-{launches}.json"
    return clscope.record(command, *flags, output=name, env=runtimes.mock(), status=-9 if ending == "killed" else 0)


def gate(clscope, before, after, status):
    return json.loads(
        clscope.run("diff", before.path, after.path, "--json", "--fail-above", "10", status=status).stdout
    )


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [("marker", "faster"), ("unmap", "faster"), ("same_kernel", "unclear"), ("other_kernel", "unclear")],
)
def test_a_command_that_nobody_waits_for_hides_no_launches(clscope, ending, verdict):
    whole = ending_with(clscope, "nothing", 100)
    few, many = (ending_with(clscope, ending, launches) for launches in (100, 300))
    assert few.trace.info["unfinished"] > 0 and many.trace.info["unfinished"] > 0
    assert gate(clscope, whole, many, status=1)["regressions"] == ["spin"]
    assert gate(clscope, few, many, status=1)["regressions"] == ["spin"]
    gate(clscope, few, whole, status=0)
    gate(clscope, whole, few, status=0)
    kernel_time = gate(clscope, many, few, status=0)["whole"][1]
    assert kernel_time["verdict"] == verdict


def test_a_crash_that_a_script_hides_leaves_a_partial_run(clscope):
    whole = ending_with(clscope, "nothing", 100)
    crashed = clscope.record(["sh", "-c", '"$0" crashes 40 200000; true', program("unawaited")], env=runtimes.mock())
    assert gate(clscope, whole, crashed, status=0)["verdict"]["verdict"] == "unclear"
    assert gate(clscope, crashed, whole, status=0)["verdict"]["remedy"] == "record whole runs"


@pytest.mark.parametrize(
    ("earlier", "later", "verdict"),
    [
        ("nothing", "crashes_when_idle", "unclear"),
        ("nothing", "departs_in_error", "unclear"),
        ("nothing", "crashes_after_a_failed_exec", "unclear"),
        ("nothing", "is_refused", "unclear"),
        ("departs", "crashes_when_idle", "unclear"),
        ("departs", "nothing", "faster"),
        ("nothing", "execs", "faster"),
        ("crashes_when_idle", "crashes_when_idle", "faster"),
        ("is_refused", "is_refused", "faster"),
    ],
)
def test_so_does_another_mishap_unless_every_run_has_it(clscope, earlier, later, verdict):
    def record(ending, launches):
        script = ["sh", "-c", f'"$0" {ending} {launches} 200000; true', program("unawaited")]
        return clscope.record(script, env=runtimes.mock(), output=f"{launches}.json")

    parts = gate(clscope, record(earlier, 100), record(later, 40), status=0)["whole"]
    assert [part["verdict"] for part in parts if part["name"] == "kernel time"] == [verdict]


def test_a_trace_without_calls_may_have_the_same_refusal(clscope):
    earlier, later = ending_with(clscope, "is_refused", 100), ending_with(clscope, "is_refused", 300, "--no-calls")
    assert gate(clscope, earlier, later, status=1)["regressions"] == ["spin"]


@pytest.mark.parametrize("flags", [["--no-calls"], ["--no-calls", "--sample"]])
def test_a_refusal_shows_without_calls(clscope, flags):
    whole, refused = ending_with(clscope, "nothing", 100, *flags), ending_with(clscope, "is_refused", 40, *flags)
    assert (refused.trace.calls, refused.trace.info["refused_commands"]) == ([], 1)
    assert gate(clscope, whole, refused, status=0)["verdict"]["verdict"] == "unclear"
    assert gate(clscope, refused, whole, status=0)["verdict"]["remedy"] == "record whole runs"


def test_a_program_that_failed_halfway_is_not_faster(clscope):
    failed = clscope.record([program("unawaited"), "fails", 40, 200_000], env=runtimes.mock(), status=3)
    found = gate(clscope, ending_with(clscope, "nothing", 100), failed, status=0)
    assert found["verdict"]["verdict"] == "unclear"
    assert "in some runs but not all, the program exited with a status other than 0" in found["notes"]


@pytest.mark.parametrize(("ending", "flags"), [("killed", []), ("nothing", ["--first-enqueue", "20"])])
def test_a_partial_run_fails_if_it_already_exceeds_a_whole_one(clscope, ending, flags):
    whole = ending_with(clscope, "nothing", 100)
    few, many = (ending_with(clscope, ending, launches, *flags) for launches in (50, 300))
    assert gate(clscope, whole, many, status=1)["regressions"] == ["spin"]
    assert gate(clscope, whole, few, status=0)["verdict"]["verdict"] == "unclear"
    assert gate(clscope, few, many, status=0)["verdict"]["remedy"] == "record whole runs"


def test_a_slower_kernel_on_a_cpu_fails(clscope):
    """It is twenty times as slow, which is more than any load or slowness of the machine is allowed."""
    before, after = (
        clscope.record([program("habits"), "timed", steps, 300], output=f"{steps}.json").path
        for steps in (15_000, 300_000)
    )
    found = json.loads(clscope.run("diff", before, after, "--json", "--fail-above", "10", status=1).stdout)
    assert "spin" in found["regressions"]


def test_a_busy_neighbour_is_recognised(clscope):
    """The kernels outlast a time slice, so the neighbour slows every launch, and not even equal times prove much."""
    pinned = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    spin = [*pinned, "sh", "-c", "while :; do :; done"]
    with started(spin), started(spin):
        busy = clscope.record([*pinned, program("regressions"), "long", "none"])
    info = busy.trace.info
    assert info["cpu_wait_ns"] > info["cpu_ns"] / 2 > 0
    assert info["core_yardstick_ns"] > 0 and info["memory_yardstick_ns"] > 0
    verdict = json.loads(clscope.run("diff", busy.path, busy.path, "--json").stdout)["verdict"]
    assert (verdict["verdict"], verdict["busy"]) == ("unclear", True)
    assert verdict["remedy"] == "record five runs for each side, or use a quiet machine"


def test_the_processor_time_of_a_cpu_drivers_threads_is_recorded(clscope):
    """The shortest kernel is far shorter than a time slice, so its fastest launch tells the processor's speed."""
    command = [program("regressions"), "long", "none"]
    clscope.record(command)  # PoCL's threads also compile, until its cache is warm.
    trace = clscope.record(command).trace
    steps_of_all = 10 * (5 + 10 + 1)  # in launches of `after`
    expected_ns = steps_of_all * min(each.end - each.start for each in trace.named("after"))
    assert expected_ns / 2 < trace.info["worker_ns"] < 3 * expected_ns
    assert "worker_ns" not in clscope.record([program("queues"), "kernels", 1], env=runtimes.mock()).trace.info


def test_it_compares_the_last_two_recordings_by_default(clscope):
    steady(clscope, "clscope.json", 100_000)
    assert "there is no clscope.old.json" in clscope.run("diff", status=2).stderr
    steady(clscope, "clscope.old.json", 200_000)
    assert clscope.run("diff").stdout.startswith("Faster: kernel time 10.0 ms → 5.00 ms (-50%)")
    assert clscope.run("diff", steady(clscope, "main.json", 50_000)).stdout.startswith("Slower")


def test_each_side_can_have_several_runs(clscope):
    a, b, c, disturbed = (steady(clscope, f"{n}.json", ns) for n, ns in enumerate([100_000, 101_000, 99_000, 300_000]))
    clscope.run("diff", a, disturbed, "--fail-above", "10", status=1)
    found = clscope.run("diff", "--before", a, b, "--after", disturbed, b, c, "--fail-above", "10", "--json").stdout
    assert [json.loads(found)["verdict"][key] for key in ("verdict", "before_runs", "after_runs")] == ["same", 2, 3]
    assert "--after" in clscope.run("diff", "--before", a, b, status=2).stderr
    assert "cannot be used with" in clscope.run("diff", a, "--before", b, "--after", c, status=2).stderr


def test_a_gate_with_nothing_to_compare_does_not_pass(clscope):
    before, empty = record(clscope, "before.json", 1), clscope.record(["true"]).path
    assert "no kernel has measured times" in clscope.run("diff", before, empty, "--fail-above", "10", status=2).stderr


@pytest.mark.parametrize(("duration", "status"), [(50_000, 0), (100_000, 2), (112_000, 2), (200_000, 1)])
def test_runs_without_a_common_kernel_pass_only_with_a_proven_gain(clscope, duration, status):
    spans = [made_up.Span(1, "unrelated", n * duration, duration) for n in range(50)]
    before, after = steady(clscope, "before.json", 100_000), made_up.write(clscope.folder / "after.json", spans)
    clscope.run("diff", before, after, "--fail-above", "10", status=status)
    clscope.run("diff", before, after)


@pytest.mark.parametrize("limit", ["-5", "nan", "7,5", ""])
def test_a_limit_must_be_a_number(clscope, limit):
    assert "such as 10" in clscope.run("diff", "a.json", "b.json", "--fail-above", limit, status=2).stderr


@pytest.mark.parametrize(("has_durations", "verdict"), [(True, "slower"), (False, "estimated")])
def test_a_sound_duration_is_compared_though_its_start_is_estimated(clscope, has_durations, verdict):
    clscope.record([program("queues"), "kernels", 20], env=runtimes.mock())
    document = json.loads((clscope.folder / "trace.json").read_text())
    kernels = [event for event in document["traceEvents"] if event.get("cat") == "kernel"]
    for name, micros in ("a.json", 1000), ("b.json", 3000):
        for kernel in kernels:
            kernel["dur"] = micros
            kernel["args"] |= {"estimated": True, "device_ns": 1000 * micros if has_durations else 1}
        (clscope.folder / name).write_text(json.dumps(document))
    found = json.loads(clscope.run("diff", "--json", "a.json", "b.json").stdout)
    assert {row["verdict"] for row in found["kernels"]} == {verdict}
    assert [row["after_ns"] for row in found["whole"] if row["name"] == "kernel time"] == [3_000_000 * len(kernels)]
