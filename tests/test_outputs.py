"""No run destroys another's output, claims a success that it did not have, or leaves litter for good."""

import json
import os
import re
import shlex
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import process, runtimes
from support.programs import program
from support.trace import Trace


def kernels(clscope, count, *flags, status=0):
    return clscope.run("record", *flags, "--", program("queues"), "kernels", count, env=runtimes.mock(), status=status)


def kernels_by_file(folder):
    return {path.name: len(Trace(path).kernels) for path in folder.iterdir()}


def waiting(clscope, count, *flags):
    """Starts a run that ends once its standard input is closed."""
    script = ['"$0" kernels "$1"; echo ready; cat', program("queues"), count]
    command = [clscope.binary, "record", *flags, "--", "sh", "-c", *script]
    return process.started(command, env=clscope.environment(runtimes.mock()), cwd=clscope.folder)


def recordings(clscope):
    return list(clscope.scratch.rglob("run.clrec"))


@pytest.mark.parametrize(("own", "status"), [(0, 2), (7, 7)])
def test_a_run_without_its_trace_is_no_success(clscope, tmp_path, own, status):
    (tmp_path / "full.json").symlink_to("/dev/full")
    result = clscope.record(["sh", "-c", f"exit {own}"], output="full.json", status=status)
    assert "no trace was written" in result.stderr


def test_the_previous_default_output_stays(clscope, tmp_path):
    for count in 1, 2, 3:
        kernels(clscope, count)
        kernels(clscope, count, "-o", "named.json")
    assert kernels_by_file(tmp_path) == {"clscope.old.json": 2, "clscope.json": 3, "named.json": 3}


def test_runs_that_never_reach_opencl_do_not_push_out_the_last_good_trace(clscope, tmp_path):
    kernels(clscope, 4)
    for _ in range(3):
        clscope.run("record", "--", "false", status=1)
    assert kernels_by_file(tmp_path) == {"clscope.old.json": 4, "clscope.json": 0}


@pytest.mark.parametrize("earlier", [False, True])
def test_runs_at_once_each_keep_their_trace(clscope, tmp_path, earlier):
    """These could be the ranks of a launcher that clscope does not know."""
    if earlier:
        kernels(clscope, 9)
    with ExitStack() as stack:
        runs = {count: stack.enter_context(waiting(clscope, count)) for count in (1, 2, 3, 4)}
        assert [run.stdout.readline() for run in runs.values()] == ["ready\n"] * 4
        for run in runs.values():
            run.stdin.close()
        claims = {re.search(r"wrote (\S+json)", run.stderr.read())[1]: count for count, run in runs.items()}
        assert [run.wait(60) for run in runs.values()] == [0] * 4
    assert len(claims) == 4 and "clscope.json" in claims
    assert kernels_by_file(tmp_path) == claims | ({"clscope.old.json": 9} if earlier else {})


def test_runs_at_once_each_keep_their_log(clscope, tmp_path):
    (tmp_path / "p.toml").write_text('[[plugin]]\nname = "call-log"\noutput = "calls.log"\nlive = true\n')
    with waiting(clscope, 1, "-c", "p.toml") as first:
        assert first.stdout.readline() == "ready\n"
        kernels(clscope, 2, "-c", "p.toml")
        first.communicate("", timeout=60)
    assert sorted(log.read_text().count("clEnqueueNDRangeKernel") for log in tmp_path.glob("calls*.log")) == [1, 2]


def test_a_failed_copy_costs_neither_the_trace_nor_the_recording(clscope, tmp_path):
    result = kernels(clscope, 3, "--keep-recording", "/dev/full", status=2)
    assert kernels_by_file(tmp_path) == {"clscope.json": 3}
    (recording,) = recordings(clscope)
    assert re.search(f"not copied.*{recording}", result.stderr)


def test_env_refuses_a_file_that_is_no_recording(clscope, tmp_path):
    kernels(clscope, 1, "--keep-recording", "run.clrec")
    (tmp_path / "empty").touch()
    for name in "clscope.json", ".":
        result = clscope.run("env", name, status=2)
        assert result.stdout == "" and result.stderr.startswith(f"clscope: {name}: ")
    for name in "run.clrec", "empty", "new.clrec":
        assert name in clscope.run("env", name).stdout


def test_an_output_keeps_its_links_and_permissions(clscope, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "link").symlink_to("store/real.json")
    (tmp_path / "clscope.json").symlink_to("link")
    real = tmp_path / "store" / "real.json"
    kernels(clscope, 1)
    real.chmod(0o666)
    clscope.untraced(["sh", "-c", 'umask 077; exec "$0" record -- true', clscope.binary])
    assert (tmp_path / "clscope.json").is_symlink() and (tmp_path / "link").is_symlink()
    assert (kernels_by_file(real.parent), real.stat().st_mode & 0o777) == ({"real.json": 0}, 0o666)
    assert len(Trace(tmp_path / "clscope.old.json").kernels) == 1


def test_only_the_drafts_of_killed_runs_are_removed(clscope, tmp_path):
    with waiting(clscope, 1, "-o", "alive.json") as alive:
        assert alive.stdout.readline() == "ready\n"
        clscope.record(["sh", "-c", "kill -9 $PPID"], status=-9)
        assert len(list(tmp_path.glob(".clscope-*"))) == 2
        kernels(clscope, 2)
        alive.communicate("", timeout=60)
    assert kernels_by_file(tmp_path) == {"alive.json": 1, "clscope.json": 2}


def test_a_recording_stays_until_its_trace_is_written_with_a_reminder_each_week(clscope):
    def left_behind():
        stderr = clscope.record(["sh", "-c", "kill -9 $PPID"], status=-9).stderr
        return re.search("recording to (.*)", stderr)[1]

    needed, finished, forgotten = left_behind(), left_behind(), left_behind()
    own = clscope.scratch / "clscope-mine" / "run.clrec"
    own.parent.mkdir()
    own.touch()
    for old in forgotten, Path(forgotten).with_suffix(".clscope-kept"), own:
        os.utime(old, (0, time.time() - 8 * 24 * 3600))
    clscope.run("reshape", finished, "-o", "finished.json")
    clscope.run("reshape", needed, "--kernels-only", "-o", "excerpt.json")
    reminded_of = [re.findall("old recording (.*);", clscope.record(["true"]).stderr) for _ in range(2)]
    assert reminded_of == [[forgotten], []]
    assert sorted(map(str, recordings(clscope))) == sorted([needed, forgotten, str(own)])
    assert len(list(clscope.scratch.glob("clscope-*"))) == 3


def test_a_pipeline_with_a_summary_of_its_own_gets_no_second_one(clscope):
    recorded = clscope.record([program("queues"), "kernels", 3], "--plugin", "summary", env=runtimes.mock())
    assert recorded.stderr.count("top kernels") == 1


def test_a_new_interceptor_removes_those_that_have_long_been_unused(clscope, tmp_path):
    cache, env = tmp_path / "cache" / "clscope", {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    cache.mkdir(parents=True, mode=0o700)
    for name, days in {"unused": 31, "recent": 29, "loaded": 31, "pinned": None}.items():
        for ending in ["so", "so.layer"] + ["lease"] * bool(days):
            (file := cache / f"libclscope-{name}.{ending}").touch()
            os.utime(file, (0, time.time() - (days or 100) * 24 * 3600))
    with process.started(["sh", "-c", "echo; cat"], env={"IN_USE": "libclscope-loaded.so"}, cwd=tmp_path) as user:
        user.stdout.readline()
        clscope.record(["true"], env=env)
    assert not list(cache.glob("*unused*")) and len(list(cache.glob("*.so"))) == 4
    assert len(list(cache.glob("*.lease"))) == 3
    # A service's settings may hold the path that `env` prints, so that interceptor loses its lease for good.
    clscope.run("env", "run.clrec", env=env)
    clscope.record(["true"], env=env)
    assert sorted(lease.stem for lease in cache.glob("*.lease")) == ["libclscope-loaded", "libclscope-recent"]


def test_the_recording_for_a_daemon_goes_once_that_has_ended_without_using_it(clscope):
    daemon = int(clscope.record(["sh", "-c", "setsid sleep 100 >/dev/null 2>&1 & echo $!"]).stdout)
    clscope.record(["true"])
    assert len(recordings(clscope)) == 1
    os.kill(daemon, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while recordings(clscope):
        assert time.monotonic() < deadline
        clscope.record(["true"])


def test_a_killed_ranks_command_writes_that_ranks_files(clscope, tmp_path):
    (tmp_path / "p.toml").write_text('[[plugin]]\nname = "chrome-writer"\noutput = "job.json"\n')
    env = {"PMI_RANK": "7", "PMI_SIZE": "16"}
    flags = ["-c", "p.toml", "--plugin", "perfetto-writer"]
    clscope.run("record", *flags, "--", "sh", "-c", "kill -9 $PPID", env=env, status=-9)
    command = (tmp_path / "job.rank07.json.incomplete").read_text().splitlines()[-1]
    clscope.run(*shlex.split(command)[1:])
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["clscope.rank07.pftrace", "job.rank07.json", "p.toml"]
    clscope.record(["true"])
    assert not recordings(clscope)


@pytest.mark.parametrize(
    "command", [["report"], ["reshape", "-o", "out.json"], ["diff", "in.json"]], ids=lambda c: c[0]
)
def test_a_traces_text_cannot_steer_the_terminal(clscope, tmp_path, command):
    text = "\x1b[31m\x9b0m\r\x07"
    event = {"pid": 1, "tid": 1, "ph": "X", "name": text, "ts": 1, "dur": 1, "cat": "kernel", "args": {"queue": 1}}
    facts = {"version": "0.1.0", "lost": 0, "unfinished": 0, "notes": [text]}
    (tmp_path / "in.json").write_text(json.dumps({"traceEvents": [event], "otherData": {"clscope": facts}}))
    result = clscope.run(*command, "in.json")
    shown = result.stdout + result.stderr
    assert "[31m" in shown and not re.search("[\x1b\x9b\x07]", shown)
