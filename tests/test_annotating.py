"""The program's header, and capturing a part of a run."""

import json

import pytest

from support import ROOT, runtimes
from support.programs import program


def annotated(*arguments):
    return [program("annotated"), *arguments]


def numbers(trace):
    return [kernel.args["global"][0] for kernel in trace.kernels]


@pytest.mark.parametrize(
    "compiler",
    [
        ["cc", "-xc", "-std=c89"],
        ["cc", "-xc", "-O2", "-fno-pie", "-no-pie"],
        ["c++", "-xc++", "-std=c++98"],
        ["c++", "-xc++", "-O2"],
        ["cc", "-xc", "-DCLSCOPE_DISABLE"],
    ],
)
def test_the_header_needs_no_library_and_does_nothing_untraced(clscope, compiler):
    header = clscope.run("header").stdout
    assert header == (ROOT / "interceptor/include/clscope.h").read_text()
    main = 'int main(void) { clscope_range_begin("mine"); clscope_range_end(); return 0; }\n'
    clscope.untraced([*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-o", "app", "-"], stdin=header + main)
    untraced = clscope.untraced(["./app"])
    assert untraced.stdout + untraced.stderr == ""
    expected = [] if "-DCLSCOPE_DISABLE" in compiler else ["mine"]
    assert [each.name for each in clscope.record(["./app"]).trace.slices] == expected


def test_ranges_and_queue_names_are_in_the_trace_and_the_report(clscope):
    assert clscope.untraced(annotated("ranges")).stdout == "done\n"
    trace = clscope.record(annotated("ranges")).trace
    assert {trace.track_of(kernel) for kernel in trace.kernels} == {'physics "é"'}
    for frame, solve in zip(trace.named("frame"), trace.named("solve"), strict=True):
        assert frame.start <= solve.start <= solve.end <= frame.end
        launches = [call for call in trace.named("clEnqueueNDRangeKernel") if solve.start <= call.start <= solve.end]
        assert [call.lane for call in launches] == [solve.lane] * 2
    report = json.loads(clscope.run("report", "--json", trace.path).stdout)
    ranges = {row["name"]: (row["count"], row["commands"]) for row in report["ranges"]}
    assert ranges == {"frame": (3, 9), "frame / solve": (3, 6)}


@pytest.mark.parametrize("output", ["trace.json", "trace.pftrace"])
def test_a_long_range_inside_another_has_all_its_commands(clscope, output):
    clscope.record(
        annotated("long_ranges", 50_000), "--keep-recording", "run.clrec", output=output, env=runtimes.mock()
    )
    for file in output, "run.clrec":
        report = json.loads(clscope.run("report", "--json", file).stdout)
        assert {row["name"]: row["commands"] for row in report["ranges"]} == {"all": 153_000, "all / round": 150_000}
        assert not [note for note in report["notes"] if "very long" in note]


def test_the_other_inputs_of_a_merge_do_not_cost_a_range_its_commands(clscope):
    clscope.record(annotated("long_ranges", 3000), "--keep-recording", "run.clrec", env=runtimes.mock())
    for file in "trace.json", "run.clrec":
        report = json.loads(clscope.run("report", "--json", *[file] * 32).stdout)
        commands = {row["name"]: row["commands"] for row in report["ranges"]}
        assert commands == {"all": 32 * 12_000, "all / round": 32 * 9000}


def test_misuse_is_told_and_harmless(clscope):
    run = clscope.record(annotated("misuses"))
    assert "ended a range on a thread that had none open" in run.stderr
    assert "the name `nothing` to no known queue" in run.stderr
    assert run.trace.named("left open")[0].args["unfinished"]
    assert len(run.trace.kernels) == 1


def test_a_pause_keeps_what_was_in_flight_and_what_was_defined(clscope, runtime):
    trace = clscope.record(annotated("pauses"), "--plugin", "kernel-details", env=runtime).trace
    assert [(kernel.name, kernel.args["global"]) for kernel in trace.kernels] == [("tiny", [1]), ("spin", [4])]
    assert trace.kernels[0].args["queue"] != trace.kernels[1].args["queue"]
    assert trace.kernels[1].args["arg1"].endswith("77")
    (pause,) = trace.of_kind("range")
    assert pause.name == "not captured"
    assert [call for call in trace.calls if pause.start < call.start < pause.end] == []
    assert (trace.info["lost"], trace.info["unfinished"]) == (0, 0)


def test_a_pause_records_nothing(clscope):
    def size(launches):
        clscope.record(annotated("pauses", launches), "--keep-recording", "run.clrec", env=runtimes.mock())
        return (clscope.folder / "run.clrec").stat().st_size

    assert size(100_000) - size(1) < 100_000


def test_a_forked_child_stays_paused(clscope):
    assert numbers(clscope.record(annotated("forks_paused")).trace) == [2]


@pytest.mark.parametrize(
    ("flags", "expected", "pauses"),
    [
        (["--first-enqueue", 4, "--last-enqueue", 6], [4, 5, 6], 2),
        (["--first-enqueue", 9], [9, 10], 1),
        (["--last-enqueue", 1], [1], 1),
        (["--last-enqueue", 10], list(range(1, 11)), 0),
    ],
)
def test_a_range_of_enqueues(clscope, flags, expected, pauses):
    trace = clscope.record(annotated("counts", 10), *flags).trace
    assert numbers(trace) == expected
    assert {kernel.name for kernel in trace.kernels} == {"tiny"}
    assert len(trace.named("clEnqueueNDRangeKernel")) == len(expected)
    assert len(trace.named("not captured")) == pauses


def test_the_count_is_exact_among_threads(clscope):
    flags = "--first-enqueue", 3001, "--last-enqueue", 9000
    trace = clscope.record(annotated("counts", 4000, 4), *flags, env=runtimes.mock()).trace
    assert len(trace.kernels) == len(trace.named("clEnqueueNDRangeKernel")) == 6000


def test_delay_and_duration(clscope):
    trace = clscope.record(annotated("ticks", 3000), "--delay", "1s", "--duration", "1s", env=runtimes.mock()).trace
    before, after = trace.named("not captured")
    launches = trace.named("clEnqueueNDRangeKernel")
    assert 1e9 <= before.end <= launches[0].start
    assert after.start >= 2e9
    assert 1 <= len(launches) == len(trace.kernels) <= 101
    assert "not captured" in clscope.run("report", trace.path).stdout


def test_a_window_that_is_missed_is_told(clscope):
    run = clscope.record(annotated("counts", 3), "--delay", "1h")
    assert "no enqueue fell within the capture window" in run.stderr
    assert [each.name for each in run.trace.slices] == ["not captured"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--delay", "5"], "is not a time with its unit"),
        (["--duration", "0s"], "must be more than 0"),
        (["--first-enqueue", 0], "counted from 1"),
        (["--first-enqueue", 5, "--last-enqueue", 4], "less than the first"),
    ],
)
def test_a_bad_window_is_refused(clscope, flags, message):
    assert message in clscope.record(["true"], *flags, status=2).stderr
