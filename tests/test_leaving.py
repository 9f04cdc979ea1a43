"""A thread that leaves an OpenCL call by `longjmp` or `exit` has its later calls recorded."""

import os
import re
import signal

import pytest

from support import process, runtimes
from support.programs import SOURCES, compile_c, program
from support.trace import Trace

FAULTING = "clGetDeviceInfo"


def leave(clscope, mode, *flags, times=1, app=None):
    env = runtimes.mock() | {"ASAN_OPTIONS": "detect_leaks=0"}
    trace = clscope.record([app or program("leaves"), mode, times], *flags, env=env).trace
    assert (trace.info["lost"], trace.info["unfinished"]) == (0, 0)
    assert sum(kernel.args.get("count", 1) for kernel in trace.kernels) == 10
    assert not [call for call in trace.calls if call.args.get("unfinished")]
    return trace


def calls_left(trace):
    return sorted(re.findall(r"the program left (.*?) by `", "\n".join(trace.info["notes"])))


@pytest.mark.parametrize(
    ("mode", "left"),
    [
        ("by_jump", [FAULTING]),
        ("from_another_stack", [FAULTING]),
        ("stays", []),
        ("stays_on_another_stack", []),
        ("from_a_callback", ["clReleaseMemObject"]),
        ("from_a_call_in_a_callback", ["an OpenCL call", "clReleaseMemObject"]),
        ("into_a_callback", ["an OpenCL call"]),
    ],
)
def test_a_jump_ends_just_the_calls_that_it_leaves(clscope, mode, left):
    trace = leave(clscope, mode)
    assert calls_left(trace) == left
    [launch, *_] = trace.named("clEnqueueNDRangeKernel")
    interrupted = [call for call in trace.named(FAULTING, "clReleaseMemObject") if call.start < launch.start]
    assert [call.end <= launch.start for call in interrupted] == [True]
    assert len(trace.named("clRetainProgram")) == (mode == "into_a_callback")


def test_each_of_many_jumps_has_its_call(clscope):
    assert len(leave(clscope, "by_jump", times=3000).named(FAULTING)) == 3000


@pytest.mark.parametrize("flags", [["--sample"], ["--stacks"], ["--plugin", "call-log"]], ids=" ".join)
def test_a_jump_is_followed_whatever_is_captured(clscope, flags):
    assert FAULTING in calls_left(leave(clscope, "by_jump", *flags, times=100))


@pytest.mark.parametrize(
    "flag",
    ["-D_FORTIFY_SOURCE=2", "-fsanitize=address", "-fsanitize=thread"],
    ids=["fortified", "address-sanitizer", "thread-sanitizer"],
)
def test_so_is_one_that_is_checked(clscope, tmp_path, flag):
    app = compile_c(tmp_path / "app", [SOURCES / "leaves.c"], flag, "-lOpenCL")
    assert calls_left(leave(clscope, "from_a_callback", app=app)) == ["clReleaseMemObject"]


def interrupt_wait(clscope, mode, runtime):
    command = [clscope.binary, "record", "--", program("leaves"), mode]
    with process.started(command, env=clscope.environment(runtime), cwd=clscope.folder) as launcher:
        pid = int(launcher.stdout.readline().removeprefix("waiting"))
        process.wait_until_asleep(pid)
        os.kill(pid, signal.SIGTERM)
        assert launcher.wait(60) == 0
    return Trace(clscope.folder / "clscope.json")


def test_a_wait_that_is_given_up_on_pocl_ends_there(clscope):
    trace = interrupt_wait(clscope, "jumps_in_a_wait", runtimes.pocl())
    [wait] = trace.named("clWaitForEvents")
    assert (len(trace.kernels), calls_left(trace)) == (10, ["clWaitForEvents"])
    assert wait.start < wait.end < trace.kernels[0].start


@pytest.mark.parametrize("driver", [runtimes.mock, runtimes.pocl], ids=["mock", "pocl"])
def test_the_exit_handlers_calls_are_recorded_inside_a_wait_that_never_returns(clscope, driver):
    trace = interrupt_wait(clscope, "exits_in_a_wait", driver())
    [wait] = trace.named("clWaitForEvents")
    assert (len(trace.kernels), calls_left(trace), wait.args["unfinished"]) == (11, ["an OpenCL call"], True)


@pytest.mark.parametrize("mode", ["by_jump", "from_a_callback"])
def test_a_tool_that_changes_the_run_goes_on_after_a_jump(clscope, mode):
    assert len(calls_left(leave(clscope, mode, "--build-options", "-DUNUSED"))) == 1


def test_sanitize_checks_the_launches_after_a_jump_on_pocl(clscope):
    said = clscope.run("sanitize", "--", program("leaves"), "by_jump", env=runtimes.pocl()).stderr
    assert "No findings. Checked 10 kernel runs" in said


# The thread that has left counts as one. If the background thread starts after that, its name and its readings of the
# device's clock are lost too.
LOST_BY_LEAVING = range(1, 5)


@pytest.mark.parametrize("ending", ["exit", "jump"])
def test_leaving_while_pocls_records_are_written_out_is_a_loss_and_no_hang(clscope, ending):
    run = clscope.record([program("leaves_a_write", "-rdynamic"), f"by_{ending}"], env=runtimes.pocl())
    assert len(run.trace.kernels) == 10
    assert run.trace.info["lost"] in LOST_BY_LEAVING
    assert "left clscope's own code" in run.stderr
    assert "hang" not in run.stderr and "killed" not in run.stderr


@pytest.mark.parametrize("sequel", ["calls_back", "annotates", "jumps_and_exits", "starts_a_thread", "collects"])
def test_nothing_waits_for_ever_for_the_lock_that_such_a_jump_leaves(clscope, sequel):
    run = clscope.record([program("leaves_a_write", "-rdynamic"), f"then_{sequel}"], env=runtimes.mock())
    assert (len(run.trace.kernels), run.stderr.count("left clscope's own code")) == (10, 1)
    assert run.trace.info["lost"] in (range(10_001, 20_000) if sequel == "starts_a_thread" else LOST_BY_LEAVING)


@pytest.mark.parametrize("compiler", ["gcc", "clang-15"])
def test_thread_sanitizer_accepts_such_a_jump(clscope, compiler):
    flags = ["-fsanitize=thread", "-rdynamic", "-lOpenCL"]
    clscope.untraced([compiler, SOURCES / "leaves_a_write.c", "-o", "app", *flags])
    assert clscope.record(["./app", "by_jump"], env=runtimes.mock()).trace.info["lost"] in LOST_BY_LEAVING
