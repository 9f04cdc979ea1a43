"""What `clscope record` says, and what it does to files and streams."""

import json
import re
import signal

import pytest

from support import perfetto, process, runtimes
from support.programs import program
from support.trace import Trace


def test_the_summary_says_where_the_trace_is_and_what_it_holds(clscope):
    recorded = clscope.record([program("queues"), "mixed", 8])
    assert recorded.stdout == ""
    summary = recorded.stderr
    assert "trace.json" in summary
    assert "to see it, run: clscope view trace.json" in summary
    assert re.search(rf"\b{len(recorded.trace.calls)} (host )?calls", summary)
    assert re.search(r"\b56 (device )?commands", summary)
    assert "spin" in summary
    assert "lost" not in summary
    assert len(summary.splitlines()) < 15


def test_only_a_trace_is_offered_for_viewing(clscope, tmp_path):
    (tmp_path / "p.toml").write_text('[[plugin]]\nname = "report"\noutput = "report.json"\n')
    lines = clscope.run("record", "-c", "p.toml", "--", program("queues"), "kernels", 3).stderr.splitlines()
    assert lines[-2:] == ["clscope: wrote report.json", "clscope: wrote clscope.json; to see it, run: clscope view"]


def test_the_default_output_is_all_that_is_left(clscope, tmp_path):
    clscope.run("record", "--", program("queues"), "kernels", 3)
    assert [path.name for path in tmp_path.iterdir()] == ["clscope.json"]
    assert len(Trace(tmp_path / "clscope.json").kernels) == 3
    assert not list(clscope.scratch.rglob("*.clrec"))


def test_a_program_without_opencl_gets_an_empty_trace_and_a_hint(clscope):
    recorded = clscope.record(["true"])
    assert recorded.trace.slices == []
    perfetto.assert_shows(recorded.path)
    assert "no OpenCL activity" in recorded.stderr


@pytest.mark.parametrize("output", ["missing/trace.json", "folder.json", "file/trace.json"])
def test_an_unwritable_output_is_refused_before_the_program_starts(clscope, tmp_path, output):
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "file").touch()
    recorded = clscope.record(["touch", "ran"], output=output, status=None)
    assert recorded.status != 0
    assert output in recorded.stderr
    assert not (tmp_path / "ran").exists()
    assert not list(clscope.scratch.rglob("*.clrec"))


@pytest.mark.parametrize(("name", "status"), [("no-such-program", 127), ("./trace.json", 126)])
def test_a_program_that_cannot_start_leaves_the_earlier_trace(clscope, tmp_path, name, status):
    (tmp_path / "trace.json").write_text("earlier")
    recorded = clscope.record([name], status=status)
    assert name in recorded.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"trace.json": "earlier"}
    assert not list(clscope.scratch.rglob("*.clrec"))


def test_an_earlier_trace_stays_until_the_new_one_is_whole(clscope, tmp_path):
    (tmp_path / "trace.json").write_text("earlier")
    recorded = clscope.record(["sh", "-c", '"$0" kernels 5000 && sleep 0.2 && cat trace.json', program("queues")])
    assert recorded.stdout == "earlier"
    assert len(recorded.trace.kernels) == 5000


def test_stdin_arguments_and_exit_status_pass_through(clscope):
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 42'
    recorded = clscope.record(["sh", "-c", script, "sh", "-o", "two words", "", "--"], stdin="typed\n", status=42)
    assert recorded.stdout == "typed\n[-o][two words][][--]"
    assert "oops\n" in recorded.stderr


@pytest.mark.parametrize("start", ["", "trap '' INT HUP PIPE;"])
def test_the_program_inherits_signals_and_descriptors_as_it_would(clscope, start):
    look = "sh -c 'grep -E \"^Sig(Blk|Ign)\" /proc/self/status; ls /proc/self/fd; nice'"
    untraced = clscope.untraced(["sh", "-c", f"{start} exec {look}"])
    traced = clscope.untraced(["sh", "-c", f'{start} exec "$0" record -- {look}', clscope.binary])
    assert traced.stdout == untraced.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_sent_to_the_launcher_reaches_the_program(clscope, tmp_path, number):
    script = f"trap 'exit 7' {number.value}; echo ready; while :; do sleep 0.05; done"
    command = [clscope.binary, "record", "--", "sh", "-c", script]
    with process.started(command, env=clscope.environment(), cwd=tmp_path) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        launcher.send_signal(number)
        assert launcher.wait(60) == 7
    assert Trace(tmp_path / "clscope.json").slices == []


def test_folders_with_spaces_and_colons(clscope, tmp_path):
    folder = tmp_path / "my files: é"
    folder.mkdir()
    env = dict.fromkeys(["TMPDIR", "HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"], str(folder))
    command = [program("queues"), "kernels", 3]
    recorded = clscope.record(command, output=f"{folder.name}/a b.json", env=env | runtimes.mock())
    assert len(recorded.trace.kernels) == 3
    assert "ld.so" not in recorded.stderr


def test_only_the_user_can_touch_the_recording_and_the_interceptor(clscope):
    script = 'stat -Lc %a $(find "$TMPDIR" -name "*.clrec") $LD_PRELOAD'
    recording, interceptor = (int(mode, 8) for mode in clscope.record(["sh", "-c", script]).stdout.split())
    assert recording & 0o077 == 0
    assert interceptor & 0o022 == 0


def test_a_report_does_not_replace_its_input(clscope):
    path = clscope.record(["true"]).path
    before = path.read_bytes()
    assert "would replace" in clscope.run("report", path, "-o", path.name, status=2).stderr
    assert path.read_bytes() == before


def test_a_failed_measurement_of_the_cost_of_timing_is_not_repeated_for_a_day(clscope, tmp_path):
    driver = runtimes.mock(kernel_ns=2000, timing_ns=30_000)

    def record(**launchers_own):
        command = ["env", f"OCL_ICD_VENDORS={driver['OCL_ICD_VENDORS']}", program("queues"), "kernels", 1000]
        clscope.record(command, env=driver | {"XDG_CACHE_HOME": str(tmp_path / "cache")} | launchers_own)
        (cache,) = tmp_path.glob("cache/clscope/timing-costs-*")
        (measurement,) = json.loads(cache.read_text())
        return cache, measurement

    # The experiment runs in the launcher's environment, where it first finds no driver.
    (tmp_path / "no-drivers").mkdir()
    cache, failed = record(OCL_ICD_VENDORS=f"{tmp_path}/no-drivers/")
    assert failed["times"] is None
    assert record() == (cache, failed)
    cache.write_text(json.dumps([failed | {"unix_ns": failed["unix_ns"] - 25 * 3600 * 10**9}]))
    assert record()[1]["times"] is not None
