"""A program sees what it would see untraced."""

import pytest

from support import runtimes, timeline
from support.programs import SOURCES, compile_c, program

QUEUE_PROPERTIES, PROFILING, PRIORITY, FAMILY, INDEX, BATCHING = 0x1093, 2, 0x1096, 0x418C, 0x418D, 0x41E7


def assert_unnoticed(clscope, env, *arguments, flags=()):
    command = [program("observe"), *arguments]
    untraced = clscope.untraced(command, env=env).stdout
    recorded = clscope.record(command, *flags, env=env)
    assert recorded.stdout.splitlines() == untraced.splitlines() != []
    assert recorded.trace.slices
    return recorded


@pytest.mark.parametrize("mode", ["queue_bits", "bad_arguments", "callbacks"])
def test_on_each_runtime(clscope, runtime, mode):
    assert_unnoticed(clscope, runtime, mode)


@pytest.mark.parametrize("driver", [runtimes.pocl, runtimes.rusticl, runtimes.mock])
@pytest.mark.parametrize("flags", [[], ["--no-calls", "--kernels-only"]], ids=["all", "least"])
def test_queues_made_from_property_lists(clscope, driver, flags):
    assert_unnoticed(clscope, driver(), "queue_lists", flags=flags)


def test_a_driver_that_forgets_plain_property_lists(clscope):
    assert assert_unnoticed(clscope, runtimes.mock(forget_plain_list=1), "queue_lists").stdout.count("list of 0") == 3


def test_property_lists_on_the_chosen_drivers(clscope, pytestconfig):
    for icd in pytestconfig.getoption("--icd") or [runtimes.INSTALLED / "pocl.icd"]:
        assert_unnoticed(clscope, runtimes.only(runtimes.library_of(icd.resolve())), "queue_lists")


def test_profiling_is_added_to_the_programs_own_properties(clscope, tmp_path):
    log = tmp_path / "mock.log"
    # Before OpenCL 3.0 a queue's list cannot be read back, so no twins are made to answer for it.
    trace = clscope.record([program("observe"), "queue_lists"], env=runtimes.mock(log=log, version=21)).trace
    assert [dict(queue["properties"]) for queue in timeline.mock_log(log, "queue")] == [
        *[{QUEUE_PROPERTIES: PROFILING}] * 4,
        {QUEUE_PROPERTIES: PROFILING | 1},
        {QUEUE_PROPERTIES: PROFILING, PRIORITY: 4},
        {QUEUE_PROPERTIES: PROFILING, INDEX: 0, FAMILY: 0},
        {QUEUE_PROPERTIES: PROFILING, BATCHING: 1},
    ]
    assert [kernel.args.get("estimated") for kernel in trace.kernels] == [None] * 8


@pytest.mark.parametrize("mode", ["queue_bits", "queue_lists"])
def test_a_queue_that_refuses_profiling_works_and_the_user_is_told(clscope, mode):
    recorded = assert_unnoticed(clscope, runtimes.mock(refuse_profiling=1), mode)
    assert "profiling" in recorded.stderr
    assert len(recorded.trace.kernels) == recorded.stdout.count("queue: error 0")
    assert all(kernel.args["estimated"] for kernel in recorded.trace.kernels)


def test_a_missing_wait_list_is_not_read(clscope):
    assert "= -57" in assert_unnoticed(clscope, runtimes.mock(), "bad_arguments", 2).stdout


def test_reference_counts_the_moment_commands_are_done(clscope):
    assert_unnoticed(clscope, runtimes.mock(), "reference_counts", 0)


def test_reference_counts_on_each_runtime(clscope, runtime):
    assert_unnoticed(clscope, runtime, "reference_counts", 1)


# The mock has no threads and no handlers, so any that show are the tracer's.
@pytest.mark.parametrize("mode", ["signals", "error_number"])
def test_process_state(clscope, mode):
    assert_unnoticed(clscope, runtimes.mock(), mode)


@pytest.fixture(params=["gcc", "clang-15"])
def watched(request, clscope):
    """racing.c, built with ThreadSanitizer."""
    clscope.untraced([request.param, "-g", "-fsanitize=thread", SOURCES / "racing.c", "-o", "app", "-lOpenCL"])
    return "./app"


@pytest.mark.parametrize("flags", [[], ["--sample"], ["--stacks"]], ids=["full", "sample", "stacks"])
@pytest.mark.parametrize("driver", [runtimes.mock, runtimes.pocl], ids=["mock", "pocl"])
def test_thread_sanitizer_finds_no_race_in_the_tracer(clscope, watched, driver, flags):
    trace = clscope.record([watched, "apart"], *flags, env=driver()).trace
    assert sum(kernel.args.get("count", 1) for kernel in trace.kernels) == 4000


def test_thread_sanitizer_still_finds_the_programs_race(clscope, watched):
    said = clscope.record([watched, "in_callbacks"], env=runtimes.mock(), status=66).stderr
    assert said.count("WARNING: ThreadSanitizer") == 1 and "Location is global" in said


def test_a_leak_checker_finds_nothing_of_the_tracers(clscope, tmp_path):
    checked = compile_c(tmp_path / "checked", [SOURCES / "queues.c"], "-fsanitize=address", "-lOpenCL")
    assert len(clscope.record([checked, "mixed", 8], env=runtimes.mock()).trace.commands) == 56
