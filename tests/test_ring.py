"""Runs too long to keep: `--ring`, and recordings whose head is given up or taken away."""

import gzip
import json
import os
import shutil
import signal
import time
from itertools import groupby

import pytest

from support import ROOT, process, runtimes
from support.programs import program
from support.trace import Trace

SIZE = 400_000
RING = ["--ring", "400kB"]


def without_launcher(clscope, *arguments, flags=RING):
    """A command line that records service.c to run.clrec."""
    script = f'eval "$("$0" env {" ".join(flags)} run.clrec)" && exec "$@"'
    return ["sh", "-c", script, clscope.binary, program("service"), *arguments]


def start(clscope, command, runtime=None):
    return process.started(command, env=clscope.environment(runtime or runtimes.mock()), cwd=clscope.folder)


def reshaped(clscope, recording="run.clrec"):
    clscope.run("reshape", recording, "-o", "trace.json")
    return Trace(clscope.folder / "trace.json")


def used_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and "run.clrec" in str(path))


def unfinished(trace):
    return sorted(each.name for each in trace.slices if each.args.get("unfinished"))


def await_stall(clscope, recording="run.clrec"):
    """The trace once it shows that clFinish has been stuck for a while. At first, only its start is recorded."""
    deadline = time.monotonic() + 60
    while True:
        trace = reshaped(clscope, recording)
        if any(wait.args.get("unfinished") and wait.end - wait.start > 30_000_000 for wait in trace.named("clFinish")):
            return trace
        assert time.monotonic() < deadline


def serve(service):
    service.stdin.write("\n")
    service.stdin.flush()
    assert service.stdout.readline() == "served\n"


def assert_shows_the_stall(trace):
    assert unfinished(trace) == ["clFinish", "serving", "spin"]
    served = trace.named("tiny")
    assert 500 < len(served) < 20_000 and len(trace.kernels) == len(served) + 1
    assert {trace.track_of(kernel) for kernel in served} == {trace.track_of(served[-1])}
    assert "requests" in trace.track_of(served[-1])
    (stuck,), (gate,), (gap,) = trace.named("spin"), trace.named("clCreateUserEvent"), trace.named("not captured")
    assert stuck.args["waits_for"] == [gate.args["id"]]
    assert gap.start <= stuck.start and served[len(served) // 2].start > gap.end
    assert trace.info["lost"] == 0 and "only the end of the run" in "".join(trace.info["notes"])


def test_a_ring_shows_a_stall_while_the_program_runs_and_after_it_is_killed(clscope, tmp_path):
    with start(clscope, without_launcher(clscope, "stalls", 20_000), runtimes.pocl()) as service:
        assert service.stdout.readline().startswith("stalled")
        running = await_stall(clscope)
        assert_shows_the_stall(running)
        assert running.info["still_running"] == 1
        assert "spin" in clscope.run("report", "run.clrec").stdout
    assert_shows_the_stall(killed := reshaped(clscope))
    assert "still_running" not in killed.info
    assert used_bytes(tmp_path) <= SIZE


@pytest.mark.parametrize(
    ("still_running", "finished_ms", "open_ms", "is_hang"),
    [(1, 1, 900, False), (1, 1, 5000, True), (1, 3000, 5000, False), (0, 1, 900, True)],
)
def test_a_program_that_is_read_while_it_runs_hangs_only_after_a_while(
    clscope, tmp_path, still_running, finished_ms, open_ms, is_hang
):
    clscope.record([program("service"), "on_demand", 1], env=runtimes.mock(), stdin="\n")
    trace = json.loads((tmp_path / "trace.json").read_text())
    kernel, wait = (next(it for it in trace["traceEvents"] if it["name"] == name) for name in ("tiny", "clFinish"))
    events = [it for it in trace["traceEvents"] if it["ph"] == "M"]
    for start_ms, ms, is_open in (0, finished_ms, False), (finished_ms, open_ms, True):
        times = {"ts": start_ms * 1000, "dur": ms * 1000, "args": {"unfinished": True} if is_open else {}}
        events += [{key: it[key] for key in ("pid", "tid", "ph", "name", "cat")} | times for it in (kernel, wait)]
    trace["traceEvents"] = events
    trace["otherData"]["clscope"]["still_running"] = still_running
    (tmp_path / "read.json").write_text(json.dumps(trace))
    verdict = clscope.run("report", "read.json", "--section", "verdict").stdout
    assert ("bound by a hang" in verdict, "did not return" in verdict) == (is_hang, is_hang)
    assert ("still running, with tiny under way" in verdict) != is_hang


def test_the_stall_of_a_killed_service_is_not_taken_for_the_end_of_its_successor(clscope):
    with start(clscope, without_launcher(clscope, "stalls", 1)) as hung:
        assert hung.stdout.readline().startswith("stalled")
        await_stall(clscope)
    clscope.untraced(without_launcher(clscope, "on_demand", 100), env=runtimes.mock(), stdin="\n")
    verdict = clscope.run("report", "run.clrec", "--section", "verdict").stdout
    (line,) = (line for line in verdict.splitlines() if "For its last" in line)
    assert line.startswith("An earlier process was cut off.") and "spin waited for a user event" in line
    assert "a hang" not in verdict


def test_record_writes_the_end_of_a_killed_run(clscope, tmp_path):
    flags = [*RING, "--keep-recording", "kept.clrec", "-o", "recorded.json"]
    with start(clscope, [clscope.binary, "record", *flags, "--", program("service"), "stalls", 20_000]) as launcher:
        pid = int(launcher.stdout.readline().split()[1])
        (recording,) = clscope.scratch.glob("clscope-*/run.clrec")
        await_stall(clscope, recording)
        assert used_bytes(clscope.scratch) <= SIZE
        os.kill(pid, signal.SIGKILL)
        launcher.wait()
    for trace in (Trace(tmp_path / "recorded.json"), reshaped(clscope, "kept.clrec")):
        assert_shows_the_stall(trace)
        assert [instant.args["signal"] for instant in trace.instants] == ["SIGKILL"]


def test_a_sampled_ring_names_what_it_counts(clscope):
    command = [program("service"), "on_demand", 200_000]
    trace = clscope.record(command, *RING, "--sample", env=runtimes.mock(), stdin="\n").trace
    assert {kernel.name for kernel in trace.kernels} == {"tiny"}
    assert any(kernel.args.get("untimed") for kernel in trace.kernels)
    assert trace.info["lost"] == 0 and "only the end of the run" in "".join(trace.info["notes"])


def test_a_ring_that_is_not_full_has_the_whole_run(clscope):
    trace = clscope.record([program("service"), "on_demand", 100], *RING, stdin="\n").trace
    assert (len(trace.kernels), trace.info["lost"], trace.info["notes"]) == (100, 0, [])


def test_idle_threads_do_not_break_the_bound(clscope, tmp_path):
    command = without_launcher(clscope, "with_idle_threads", 10_000, 100)
    clscope.untraced(command, env=runtimes.mock(), status=-signal.SIGKILL)
    assert used_bytes(tmp_path) <= SIZE
    trace = reshaped(clscope)
    assert len(trace.named("tiny")) == len(trace.kernels) > 300
    assert "no room for some threads" in "".join(trace.info["notes"])


def test_sampling_leaves_most_of_the_live_folder_to_further_threads(clscope):
    command = without_launcher(clscope, "with_idle_threads", 100, 18, flags=["--sample", "--ring", "3MB"])
    clscope.untraced(command, env=runtimes.mock(), status=-signal.SIGKILL)
    assert "no room for some threads" not in "".join(reshaped(clscope).info["notes"])


def test_threads_that_find_the_live_folder_full_lose_no_command_in_a_crash(clscope):
    command = without_launcher(clscope, "in_a_late_thread", 100, 10)
    clscope.untraced(command, env=runtimes.mock(), status=-signal.SIGKILL)
    trace = reshaped(clscope)
    assert "no room for some threads" in "".join(trace.info["notes"])
    assert len(trace.named("tiny")) == 10 + 100 and unfinished(trace) == ["spin"]
    assert not [kernel for kernel in trace.kernels if kernel.args.get("estimated")]


def test_processes_that_do_not_exit_do_not_break_the_bound(clscope, tmp_path):
    clscope.untraced(without_launcher(clscope, "short_processes", 80, 10), env=runtimes.mock())
    assert used_bytes(tmp_path) <= SIZE
    trace = reshaped(clscope)
    assert len(trace.kernels) % 10 == 0 and 100 < len(trace.kernels) < 800 and trace.info["lost"] == 0


def test_a_hung_process_is_still_known_after_another_has_gone_round_the_ring(clscope):
    with start(clscope, without_launcher(clscope, "stalls", 1)) as hung:
        assert hung.stdout.readline().startswith("stalled")
        clscope.untraced(without_launcher(clscope, "on_demand", 20_000), env=runtimes.mock(), stdin="\n")
        deadline = time.monotonic() + 60
        while unfinished(reshaped(clscope)) != ["clFinish", "serving", "spin"]:
            assert time.monotonic() < deadline


def test_a_ring_goes_on_where_it_stopped_without_its_live_folder(clscope, tmp_path):
    for _ in range(2):
        clscope.untraced(without_launcher(clscope, "on_demand", 100), env=runtimes.mock(), stdin="\n")
        shutil.rmtree(tmp_path / "run.clrec.live")
    trace = reshaped(clscope)
    assert (len(trace.kernels), trace.info["notes"]) == (200, [])


@pytest.mark.parametrize("flags", [RING, []], ids=["ring", "plain"])
def test_a_recording_goes_on_after_a_reboot(clscope, tmp_path, flags):
    command = without_launcher(clscope, "on_demand", 100, flags=flags)
    (tmp_path / "boot_id").write_text("an earlier boot\n")
    script = 'mount --bind boot_id /proc/sys/kernel/random/boot_id && exec "$@"'
    in_earlier_boot = ["unshare", "-rmTf", "--monotonic", "100000", "sh", "-c", script, "sh", *command]
    began = time.time()
    clscope.untraced(in_earlier_boot, env=runtimes.mock(), stdin="\n")
    cursors = {path: path.read_bytes() for path in tmp_path.glob("run.clrec.live/cursor")}
    clscope.untraced(in_earlier_boot, env=runtimes.mock(), stdin="\n")
    # A machine that loses its power has not saved what was mapped.
    for path, saved in cursors.items():
        path.unlink()
        path.write_bytes(saved)
    clscope.untraced(command, env=runtimes.mock(), stdin="\n\n")
    elapsed_ns = (time.time() - began) * 1e9
    trace = reshaped(clscope)
    in_order = sorted(trace.kernels, key=lambda kernel: kernel.start)
    assert [len(list(run)) for _, run in groupby(in_order, lambda kernel: kernel.pid)] == [100, 100, 200]
    assert 0 < in_order[0].start < in_order[-1].start < elapsed_ns and trace.info["notes"] == []


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_recording_that_names_no_boot_goes_on_in_another(clscope, tmp_path, name):
    """Neither format 1 nor a launcher gives the origin a boot."""
    (tmp_path / "run.clrec").write_bytes(gzip.decompress((ROOT / f"tests/stored/{name}.clrec.gz").read_bytes()))
    stored = reshaped(clscope)
    began_ns = time.time_ns()
    clscope.untraced(without_launcher(clscope, "on_demand", 100, flags=[]), env=runtimes.mock(), stdin="\n")
    elapsed_ns = time.time_ns() - began_ns
    trace = reshaped(clscope)
    starts = sorted(kernel.start for kernel in trace.kernels)
    assert starts[:-100] == sorted(kernel.start for kernel in stored.kernels)
    # A machine whose wall clock is behind the stored one goes on where the recording ended.
    resumed_ns = max(began_ns - stored.info["origin"]["unix_ns"], max(each.end for each in stored.slices))
    assert resumed_ns <= starts[-100] < starts[-1] < resumed_ns + elapsed_ns + 10**9
    assert (trace.info["lost"], trace.info["notes"]) == (0, stored.info["notes"])


def test_the_mapped_files_cannot_be_shortened_by_mistake(clscope, tmp_path):
    # The superuser may write to any file, so it gives that right up.
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    command = [*as_user, *without_launcher(clscope, "on_demand", 100)]
    with start(clscope, command) as service:
        serve(service)
        files = list(tmp_path.glob("run.clrec.live/*"))
        refusals = clscope.untraced([*as_user, "truncate", "-s0", *files], status=1).stderr
        assert refusals.count("Permission denied") == len(files) == 2
        clscope.untraced(command, env=runtimes.mock(), stdin="\n")
        serve(service)
        service.stdin.close()
        assert service.wait() == 0
    assert len(reshaped(clscope).kernels) == 300


@pytest.mark.parametrize("flags", [RING, []], ids=["ring", "plain"])
def test_an_emptied_recording_gets_its_names_back(clscope, tmp_path, flags):
    with start(clscope, without_launcher(clscope, "on_demand", 1000, flags=flags)) as service:
        serve(service)
        (tmp_path / "run.clrec").write_bytes(b"")
        serve(service)
        serve(service)
        service.stdin.close()
        assert service.wait() == 0
    trace = reshaped(clscope)
    assert len(trace.named("tiny")) == len(trace.kernels) >= 1000


def test_sizes_that_cannot_work_are_refused(clscope, tmp_path):
    for size, cause in [("64", "at least 256kB"), ("big", "such as 64MB")]:
        assert cause in clscope.run("env", "--ring", size, "run.clrec", status=2).stderr
    clscope.untraced(without_launcher(clscope, "on_demand"), env=runtimes.mock())
    before = (tmp_path / "run.clrec").read_bytes()
    assert "ring of another size" in clscope.run("env", "--ring", "1 MiB", "run.clrec", status=2).stderr
    assert "no --ring is given" in clscope.run("env", "run.clrec", status=2).stderr
    assert (tmp_path / "run.clrec").read_bytes() == before


def once_freed(clscope):
    """The launcher's recording of 130 MB, once its head has been given up."""
    (recording,) = clscope.scratch.glob("clscope-*/run.clrec")
    deadline = time.monotonic() + 120
    while recording.stat().st_blocks * 512 > 80_000_000:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return recording


def test_a_long_recording_is_freed_as_far_as_a_killed_launcher_leaves_its_trace(clscope, tmp_path):
    def kernel_starts(name):
        clscope.run("reshape", name, "--kernels-only", "-o", "kernels.json")
        return [kernel.start for kernel in Trace(tmp_path / "kernels.json").kernels]

    command = [clscope.binary, "record", "-o", "long.pftrace", "--", program("service"), "wordy", 130]
    with start(clscope, command) as launcher:
        serve(launcher)
        recording = once_freed(clscope)
        launcher.kill()
        launcher.stdin.close()
        assert "long.partial.pftrace" in launcher.stderr.read()
    assert recording.stat().st_size > 130_000_000
    head, end = kernel_starts("long.partial.pftrace"), kernel_starts(recording)
    assert len(end) < 130 <= len(head) + len(end)


def test_a_long_recording_stays_whole_while_no_output_could_be_read(clscope, tmp_path):
    command = [clscope.binary, "record", "-o", "long.parquet", "--", program("service"), "wordy", 130]
    with start(clscope, command) as launcher:
        serve(launcher)
        assert "kept whole" in next(line for line in launcher.stderr if "the recording is long" in line)
        launcher.kill()
        launcher.stdin.close()
        assert "freed" not in launcher.stderr.read()
    (recording,) = clscope.scratch.glob("clscope-*/run.clrec")
    clscope.run("reshape", recording, "--kernels-only", "-o", "kernels.json")
    assert len(Trace(tmp_path / "kernels.json").kernels) == 130


def on_small_disk(clscope, size, script, *arguments):
    """Runs a shell script, in which `$0` is clscope, while the folder `small` is a disk of this size."""
    (clscope.folder / "small").mkdir()
    script = f"mount -t tmpfs -o size={size} small small && {script}"
    return clscope.untraced(["unshare", "-rm", "sh", "-c", script, clscope.binary, *arguments], env=runtimes.mock())


def test_a_long_recording_is_freed_all_the_same_once_its_disk_runs_short(clscope, tmp_path):
    script = 'echo | TMPDIR="$PWD/small" "$0" record -o long.parquet -- "$@"'
    stderr = on_small_disk(clscope, "200m", script, program("service"), "wordy", 130).stderr
    assert "only the end of the run is left" in stderr and " 130 commands" in stderr
    assert [path.name for path in tmp_path.glob("long*")] == ["long.parquet"]


def test_a_recording_without_a_ring_leaves_the_program_room_on_the_disk(clscope, tmp_path):
    script = """(eval "$("$0" env small/run.clrec)" && echo | "$@") && head -c 2000000 /dev/zero >small/own &&
        "$0" reshape small/run.clrec --kernels-only -o trace.json"""
    result = on_small_disk(clscope, "20m", script, program("service"), "wordy", 30)
    assert result.stdout == "served\n" and "will grow until its disk is nearly full" in result.stderr
    trace = Trace(tmp_path / "trace.json")
    assert len(trace.kernels) > 10 and trace.info["lost"] > 0 and "capture stopped early" in result.stderr
