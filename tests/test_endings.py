"""However a run ends, the trace is valid and holds what the program had waited for."""

import os
import re
import signal

import pytest

from support import perfetto, process, runtimes, timeline
from support.programs import program
from support.trace import Trace

WAITS = {1: "clFinish", 2: "clWaitForEvents", 3: "clEnqueueReadBuffer"}


@pytest.mark.parametrize("wait", WAITS, ids=WAITS.get)
@pytest.mark.parametrize(
    ("mode", "number", "status"),
    [("by_signal", 9, -9), ("by_signal", 11, -11), ("by_abort", 0, -6), ("by_exit", 5, 5)],
)
def test_a_sudden_end(clscope, mode, number, status, wait):
    trace = clscope.record([program("dies"), mode, number, wait], status=status).trace
    assert len(trace.kernels) == 100
    assert not [each for each in trace.slices if each.args.get("unfinished") or each.args.get("estimated")]
    assert (trace.info["lost"], trace.info["unfinished"]) == (0, 0)
    timeline.assert_causal(trace, waits=(WAITS[wait],))


@pytest.mark.parametrize("wait", WAITS, ids=WAITS.get)
def test_a_kill_on_each_runtime(clscope, runtime, wait):
    trace = clscope.record([program("dies"), "by_signal", 9, wait], env=runtime, status=-9).trace
    assert (len(trace.kernels), trace.info["unfinished"]) == (100, 0)
    timeline.assert_causal(trace, waits=(WAITS[wait],))


@pytest.mark.parametrize(
    ("mode", "driver"), [("after_callback", runtimes.pocl), ("after_other_queue", runtimes.oclgrind)]
)
def test_what_the_program_saw_complete_is_not_taken_to_hang(clscope, mode, driver):
    trace = clscope.record([program("dies"), mode, 0, 1], env=driver(), status=-6).trace
    assert (len(trace.kernels), trace.info["unfinished"]) == (200, 0)


@pytest.mark.parametrize("ending", [1, 2, 3, 4], ids=["exit", "_exit", "quick_exit", "exec"])
def test_an_exit_collects_what_finished_since_the_last_wait(clscope, ending):
    trace = clscope.record([program("dies"), "after_callback", ending, 1]).trace
    assert [kernel.args.get("estimated") for kernel in trace.kernels] == [None] * 200


def test_a_child_that_starts_late_and_outlives_the_program(clscope):
    script = '(sleep 0.2; "$0" kernels 7) >/dev/null 2>&1 &'
    assert len(clscope.record(["sh", "-c", script, program("queues")], env=runtimes.mock()).trace.kernels) == 7


def test_a_daemon_is_not_waited_for_and_its_recording_is_kept(clscope):
    recorded = clscope.record(["sh", "-c", "sleep 100 >/dev/null 2>&1 & echo $!"])
    os.kill(int(recorded.stdout), signal.SIGKILL)
    (recording,) = clscope.scratch.rglob("*.clrec")
    assert f"still running; for their whole trace, run later: clscope reshape {recording}" in recorded.stderr


def test_a_run_whose_processes_go_on_is_not_taken_for_a_faster_one(clscope):
    clscope.record([program("queues"), "kernels", 200], output="before.json", env=runtimes.mock())
    script = 'mkfifo said; "$0" hangs >said 2>&1 & exec 3<said; read -r _ pid <&3; read -r _ <&3; echo "$pid"'
    recorded = clscope.record(["sh", "-c", script, program("dies")], env=runtimes.mock())
    os.kill(int(recorded.stdout), signal.SIGKILL)
    compared = clscope.run("diff", "before.json", "trace.json").stdout
    assert "whose later work is missing" in compared
    assert "Faster" not in compared


def test_a_helper_that_goes_on_without_opencl_hides_no_regression(clscope):
    script = '"$0" kernels "$1"; sleep 100 >/dev/null 2>&1 & echo $!'
    for launches in 200, 600:
        command = ["sh", "-c", script, program("queues"), launches]
        recorded = clscope.record(command, output=f"{launches}.json", env=runtimes.mock())
        os.kill(int(recorded.stdout.split()[-1]), signal.SIGKILL)
    compared = clscope.run("diff", "200.json", "600.json", "--fail-above", 10, status=1).stdout
    assert "have not used OpenCL so far" in compared


def test_a_child_that_the_launcher_inherits_is_not_the_programs(clscope):
    result = clscope.untraced(["sh", "-c", 'sleep 100 >/dev/null 2>&1 & exec "$0" record -- true', clscope.binary])
    assert "still running" not in result.stderr


def test_the_launcher_does_not_hold_the_programs_output_open(clscope):
    command = [clscope.binary, "record", "--", "sh", "-c", "exec >&-; read line"]
    with process.started(command, env=clscope.environment(None), cwd=clscope.folder) as launcher:
        assert launcher.stdout.read() == "" and launcher.poll() is None


def start_recording(clscope, *arguments, env=None):
    command = [clscope.binary, "record", "-o", "trace.json", "--", program("dies"), *arguments]
    return process.started(command, env=clscope.environment(env), cwd=clscope.folder)


@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_a_hung_kernel_and_the_calls_waiting_for_it_are_marked(clscope, tmp_path, ending):
    with start_recording(clscope, "hangs") as launcher:
        (pid,) = {int(launcher.stdout.readline().split()[1]) for _ in range(2)}
        process.wait_until_asleep(pid)
        if ending == "ctrl-c":
            os.killpg(launcher.pid, signal.SIGINT)
        else:
            os.kill(pid, signal.SIGKILL)
        _, summary = launcher.communicate(timeout=60)
    assert launcher.returncode == -(signal.SIGINT if ending == "ctrl-c" else signal.SIGKILL)

    trace = Trace(tmp_path / "trace.json")
    assert trace.instants[0].args["signal"] == ("SIGINT" if ending == "ctrl-c" else "SIGKILL")
    perfetto.assert_shows(trace.path, trace.slices + trace.instants)
    unfinished = [each for each in trace.slices if each.args.get("unfinished")]
    assert sorted(each.name for each in unfinished) == ["clFinish", "clWaitForEvents", "spin", "spin"]
    assert (len(trace.named("tiny")), trace.info["unfinished"]) == (100, 2)
    for kernel in trace.named("spin"):
        assert trace.call_of(kernel).start <= kernel.start <= trace.call_of(kernel).end
        assert kernel.duration > 30_000_000, "it is drawn to the end of the run"
    assert re.search(r"unfinished.*spin|spin.*unfinished", summary)


def test_the_program_outlives_its_launcher_and_reshape_finishes_the_job(clscope, tmp_path):
    (tmp_path / "trace.json").write_text("earlier")
    with start_recording(clscope, "survives") as launcher:
        assert launcher.stdout.readline() == "ready\n"
        launcher.kill()
        launcher.wait()
        stdout, stderr = launcher.communicate("\n", timeout=60)
    assert stdout == "done\n"
    assert (tmp_path / "trace.json").read_text() == "earlier"

    (recording,) = clscope.scratch.rglob("*.clrec")
    assert str(recording) in stderr
    clscope.run("reshape", recording, "-o", "trace.json")
    trace = Trace(tmp_path / "trace.json")
    assert (len(trace.kernels), trace.info["lost"], trace.info["unfinished"]) == (200, 0, 0)
    timeline.assert_causal(trace)


# A call can take as little as two bytes, so on no machine do these fit in a megabyte.
TOO_MANY_CALLS = 1_000_000


def assert_loss_is_counted(result, trace):
    assert '"ns"' in result.stdout, "the program ran to its end"
    kept, lost = len(trace.named("clSetKernelArg")), trace.info["lost"]
    assert 0 < kept < TOO_MANY_CALLS <= kept + lost < TOO_MANY_CALLS + 100
    assert str(lost) in result.stderr.replace(",", "")


def test_a_full_disk_is_reported_with_a_count(clscope, tmp_path):
    record = ["record", "--", program("workload"), "calls", TOO_MANY_CALLS]
    result = clscope.run_on_small_disk("1m", *record, env=runtimes.mock())
    assert_loss_is_counted(result, Trace(tmp_path / "clscope.json"))


def test_a_limit_on_file_size_does_not_kill_the_program(clscope):
    command = ["prlimit", "--fsize=1000000", program("workload"), "calls", TOO_MANY_CALLS]
    recorded = clscope.record(command, env=runtimes.mock())
    assert_loss_is_counted(recorded, recorded.trace)
