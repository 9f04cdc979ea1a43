"""Callbacks of every kind may call OpenCL and release objects, whoever sets them off."""

import json
import re

import pytest

from support import runtimes
from support.programs import program

drivers = pytest.mark.parametrize("driver", [runtimes.pocl, runtimes.mock])


def record(clscope, env, *arguments, callbacks, flags=()):
    """Records a program that must behave as it does untraced, and whose callbacks each make one telltale call."""
    command = [program("callbacks"), *arguments]
    recorded = clscope.record(command, *flags, env=env)
    assert recorded.stdout == clscope.untraced(command, env=env).stdout != ""
    assert len(recorded.trace.named("clRetainDevice")) == callbacks
    assert recorded.trace.info["lost"] == 0
    return recorded


@pytest.mark.parametrize("flags", [[], ["--plugin", "leak-check"]], ids=["plain", "observed"])
def test_the_calls_of_every_kind_are_recorded(clscope, flags):
    record(clscope, runtimes.mock(), "every_kind", callbacks=7, flags=flags)


@pytest.mark.parametrize("plugin", ["program-dump", "error-log"])
def test_a_program_that_its_callback_has_released_is_left_alone(clscope, tmp_path, plugin):
    recorded = record(clscope, runtimes.mock(), "builds", 2, callbacks=2, flags=["--plugin", plugin])
    written = [path.read_text() for path in tmp_path.rglob("*") if path.is_file() and path != recorded.path]
    assert any("stopped at an #error" in text for text in [recorded.stderr, *written])


def test_a_failed_build_on_a_real_runtime_keeps_its_options(clscope):
    recorded = record(clscope, runtimes.pocl(), "builds", callbacks=1, flags=["--plugin", "program-dump"])
    assert [(call.args["options"], call.args["error"]) for call in recorded.trace.named("clBuildProgram")] == [
        ("-DONE=1", -11)
    ]


def test_a_failed_link_on_a_real_runtime_keeps_its_log(clscope):
    assert "symbol absent" in record(clscope, runtimes.pocl(), "failed_link", callbacks=0).stderr


@pytest.mark.parametrize("kind", [1, 2], ids=["build", "link"])
def test_a_late_callback_is_not_taken_for_that_of_the_open_call(clscope, kind):
    assert "stopped at an #error" in record(clscope, runtimes.mock(), "late_callback", kind, callbacks=0).stderr


def test_a_failed_build_keeps_its_log_if_its_callback_builds_again(clscope):
    assert "stopped at an #error" in record(clscope, runtimes.mock(), "fallback", callbacks=0).stderr


@pytest.mark.parametrize("failing", [1, 2])
def test_links_at_once_with_one_callback_each_keep_their_log(clscope, failing):
    recorded = record(clscope, runtimes.mock(), "paired_links", failing, callbacks=0, flags=["--plugin", "error-log"])
    assert len(re.findall(r"\n  build log for .*:\n    stopped at an #error", recorded.stderr)) == failing


# The recorder's buffers are some 300 kB at one moment or another. To keep each callback would take over 50 bytes.
ROUNDS, MOST_BYTES_A_ROUND = 60_000, 8


def test_callbacks_with_ever_new_data_take_no_more_memory(clscope):
    command, env = [program("callbacks"), "repeated", ROUNDS], runtimes.mock()
    traced, untraced = clscope.record(command, env=env), clscope.untraced(command, env=env)
    assert float(traced.stdout) - float(untraced.stdout) < MOST_BYTES_A_ROUND


@pytest.mark.parametrize("is_random", [0, 1], ids=["counted", "random"])
def test_nor_do_those_of_a_function_without_a_wrapper_of_its_own(clscope, is_random):
    command, env = [program("callbacks"), "repeated_last", ROUNDS, is_random], runtimes.mock()
    traced, untraced = clscope.record(command, env=env), clscope.untraced(command, env=env)
    (runs, growth), (untraced_runs, untraced_growth) = (run.stdout.split()[-2:] for run in [traced, untraced])
    assert int(runs) == int(untraced_runs) == 2 * ROUNDS
    assert float(growth) - float(untraced_growth) < MOST_BYTES_A_ROUND
    assert traced.stderr.count("too many different callbacks") == is_random


@pytest.mark.parametrize("flags", [[], ["--sample"]], ids=["plain", "sampled"])
def test_no_event_is_asked_about_while_its_driver_calls_back(clscope, flags):
    command = [program("callbacks"), "flooding"]
    assert clscope.record(command, *flags, env=runtimes.rusticl()).stdout == "done\n"
    assert json.loads(clscope.run("report", "--json", "trace.json").stdout)["kernels"][0]["count"] == 3001


@pytest.mark.parametrize("during", [1, 2], ids=["wait", "poll"])
def test_an_event_that_its_callback_has_released_is_left_alone(clscope, during):
    record(clscope, runtimes.mock(), "last_reference", during, callbacks=1, flags=["--kernels-only"])


@drivers
def test_launches_from_callbacks_that_our_queries_set_off(clscope, driver):
    trace = record(clscope, driver(), "chained", 20, callbacks=20).trace
    assert [kernel.name for kernel in trace.kernels] == ["tiny", "spin"] * 20


@drivers
def test_more_functions_than_have_a_wrapper_of_their_own(clscope, driver):
    record(clscope, driver(), "many_functions", callbacks=40)


def test_more_functions_for_builds_and_contexts_than_have_a_wrapper_of_their_own(clscope):
    record(clscope, runtimes.mock(), "many_lasting_functions", callbacks=40)


def test_too_many_native_kernels_are_noted_once(clscope):
    flags = ["--keep-recording", "run.clrec"]
    recorded = record(clscope, runtimes.mock(), "many_native_kernels", 10, callbacks=0, flags=flags)
    note = "over 16 native kernels"
    assert recorded.stderr.count(note) == (clscope.folder / "run.clrec").read_bytes().count(note.encode()) == 1


@drivers
def test_calls_from_a_destructor_that_our_release_sets_off(clscope, driver):
    record(clscope, driver(), "outlived", callbacks=1)
