"""The recording file: nothing done to it hurts the program, and nothing in it is lost unnoticed."""

import json
import os
import random
import re
import signal
import time

import pytest

from support import process, runtimes
from support.programs import program
from support.trace import Trace


def without_launcher(clscope, *command):
    """A command line that records to run.clrec as a service does."""
    return ["sh", "-c", 'eval "$("$0" env run.clrec)" && exec "$@"', clscope.binary, *command]


def start(clscope, command):
    return process.started(command, env=clscope.environment(runtimes.mock()), cwd=clscope.folder)


def reshaped(clscope, recording="run.clrec"):
    clscope.run("reshape", recording, "-o", "trace.json")
    return Trace(clscope.folder / "trace.json")


def test_a_program_that_exits_leaves_one_whole_file(clscope, tmp_path):
    clscope.untraced(without_launcher(clscope, program("awkward"), "early_at_exit"), env=runtimes.mock())
    assert [path.name for path in tmp_path.glob("run.*")] == ["run.clrec"]
    trace = reshaped(clscope)
    assert (len(trace.kernels), trace.info["lost"], trace.info["notes"]) == (10, 0, [])


def test_a_kill_without_the_launcher_loses_nothing(clscope, tmp_path):
    command = without_launcher(clscope, program("dies"), "by_signal", signal.SIGKILL.value, 1)
    clscope.untraced(command, env=runtimes.mock(), status=-signal.SIGKILL)
    (tmp_path / "link.clrec").symlink_to("run.clrec")
    for name in ("run.clrec", "link.clrec"):
        trace = reshaped(clscope, name)
        assert (len(trace.kernels), trace.info["lost"], trace.info["notes"]) == (100, 0, [])
        assert not [kernel for kernel in trace.kernels if kernel.args.get("estimated")]

    (tmp_path / "run.clrec").rename(tmp_path / "moved.clrec")
    assert "without the `.live` folder" in reshaped(clscope, "moved.clrec").info["notes"][0]


def test_a_hang_shows_while_the_program_runs_and_after_it_is_killed(clscope):
    def stuck(trace):
        return sorted(each.name for each in trace.slices if each.args.get("unfinished"))

    expected = ["clFinish", "clWaitForEvents", "spin", "spin"]
    with start(clscope, without_launcher(clscope, program("dies"), "hangs")) as hung:
        assert all(hung.stdout.readline().startswith("waiting") for _ in range(2))
        deadline = time.monotonic() + 60
        while stuck(running := reshaped(clscope)) != expected:
            assert time.monotonic() < deadline
        assert not running.instants
        hung.kill()
        hung.wait()
    killed = reshaped(clscope)
    assert (stuck(killed), len(killed.named("tiny"))) == (expected, 100)
    assert [each.name for each in killed.instants] == ["killed"]


@pytest.mark.parametrize("launcher", [False, True], ids=["alone", "launched"])
def test_emptying_the_recording_does_not_hurt_the_program_and_is_noticed(clscope, tmp_path, launcher):
    survives = [program("dies"), "survives"]
    command = [clscope.binary, "record", "--", *survives] if launcher else without_launcher(clscope, *survives)
    with start(clscope, command) as running:
        assert running.stdout.readline() == "ready\n"
        (recording,) = (clscope.scratch if launcher else tmp_path).rglob("run.clrec")
        recording.write_bytes(b"")
        stdout, stderr = running.communicate("\n", timeout=60)
    assert (running.returncode, stdout) == (0, "done\n")
    told = stderr if launcher else "\n".join(reshaped(clscope).info["notes"])
    assert re.search("cut short|damaged|missing", told)


def test_a_flipped_bit_is_noticed(clscope, tmp_path):
    clscope.record([program("queues"), "kernels", 20], "--keep-recording", "run.clrec", env=runtimes.mock())
    whole, choices = (tmp_path / "run.clrec").read_bytes(), random.Random(1)
    for _ in range(8):
        damaged = bytearray(whole)
        damaged[choices.randrange(16, len(whole))] ^= 1 << choices.randrange(8)
        (tmp_path / "damaged.clrec").write_bytes(damaged)
        result = clscope.run("report", "damaged.clrec", "--json")
        assert "damaged at byte" in result.stderr + str(json.loads(result.stdout)["notes"])


@pytest.mark.parametrize("mode", ["closes_at_once", "takes_every_number"])
def test_closing_our_descriptors_loses_nothing_and_writes_nowhere_else(clscope, tmp_path, mode):
    trace = clscope.record([program("crowds"), mode], env=runtimes.mock()).trace
    assert (len(trace.calls), trace.info["lost"], trace.info["notes"]) == (20_001, 0, [])
    assert (tmp_path / "own").read_bytes() == b""


def test_processes_that_find_the_disk_full_count_as_lost(clscope, tmp_path):
    result = clscope.run_on_small_disk("200k", "record", "--", program("crowds"), "forks", 60, env=runtimes.mock())
    trace = Trace(tmp_path / "clscope.json")
    assert len(trace.calls) < 61 <= len(trace.calls) + trace.info["lost"] < 122
    assert re.search(r"could not record.*No space left", result.stderr)


def daemon(mode):
    return ["unshare", "-r", program("daemon"), mode]


@pytest.mark.parametrize("function", ["setuid", "seteuid", "setfsuid", "setreuid", "setresuid", "chroot"])
def test_a_process_that_confines_itself_before_its_first_call_is_recorded(clscope, function):
    trace = clscope.record(daemon(f"by_{function}"), env=runtimes.mock()).trace
    assert (len(trace.calls), trace.info["lost"], trace.info["notes"]) == (20_000, 0, [])


def test_so_is_each_worker_that_it_forks(clscope):
    trace = clscope.record(daemon("workers"), env=runtimes.mock()).trace
    assert (len(trace.calls), trace.info["lost"], trace.info["notes"]) == (60_000, 0, [])


@pytest.mark.parametrize("mode", ["crashes", "crashes_after_a_failed_exec"])
def test_the_crash_of_such_a_process_is_counted(clscope, mode):
    info = clscope.record(["sh", "-c", '"$@"; true', "sh", *daemon(mode)], env=runtimes.mock()).trace.info
    assert (info["abrupt_ends"], "still_running" in info) == (1, False)
    assert ["without its exit handlers" in note for note in info["notes"]] == [True]


def test_such_a_process_that_leaves_by_choice_has_not_crashed(clscope):
    trace = clscope.record(daemon("departs"), env=runtimes.mock()).trace
    assert (len(trace.calls), trace.info["departures"], trace.info["notes"]) == (20_000, 1, [])
    assert "abrupt_ends" not in trace.info


def test_such_a_process_that_outlives_the_program_is_known_to_run(clscope):
    run = clscope.record(daemon("detaches"), env=runtimes.mock())
    os.kill(int(run.stdout), signal.SIGKILL)
    assert run.trace.info["still_running"] == 1
    assert run.trace.info["notes"] == ["the program left processes running, whose later work is missing"]


def test_a_kept_recording_replaces_only_a_recording(clscope, tmp_path):
    (tmp_path / "app").write_text("precious")
    assert "app is no recording" in clscope.record(["true"], "--keep-recording", "app", status=2).stderr
    assert (tmp_path / "app").read_text() == "precious"
    (tmp_path / "run.clrec").touch()
    for _ in range(2):
        clscope.record(["true"], "--keep-recording", "run.clrec")


def test_the_user_hears_that_such_a_process_is_not_sampled(clscope):
    assert "could not ask to be sampled" in clscope.record(daemon("launches"), "--stacks", env=runtimes.mock()).stderr


@pytest.mark.parametrize(
    ("mode", "flags"), [("closes_afterwards", []), ("unseen", []), ("by_setuid", ["--ring", "1M"])]
)
def test_a_confined_process_that_cannot_record_counts_as_lost(clscope, mode, flags):
    run = clscope.record(daemon(mode), *flags, env=runtimes.mock(), status=None)
    assert (len(run.trace.calls), run.trace.info["lost"]) == (0, 1)
    assert "runs untraced" in run.stderr


def test_processes_that_shut_themselves_out_count_as_lost(clscope, tmp_path):
    record = [clscope.binary, "record", "--keep-recording", "kept.clrec", "--", program("crowds"), "sandboxes", 3]
    result = clscope.untraced(["unshare", "-r", *record], env=runtimes.mock())
    assert re.search(r"could not record.*: 3 ", result.stderr)
    for trace in (Trace(tmp_path / "clscope.json"), reshaped(clscope, "kept.clrec")):
        assert (len(trace.calls), trace.info["lost"]) == (1, 3)
