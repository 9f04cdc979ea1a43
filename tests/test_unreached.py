"""A descendant that has loaded a driver but not the interceptor counts as lost, and is named."""

import os
import shutil
import time

import pytest

from support import process, runtimes
from support.programs import program
from support.trace import Trace

BARE = "./app exec OCL_ICD_VENDORS=$OCL_ICD_VENDORS ./app wait"


@pytest.fixture(autouse=True)
def _programs(clscope):
    for name in ["app", "innocent"]:
        shutil.copy(program("unreached"), clscope.folder / name)


def wait_until_lost(clscope, recording):
    deadline = time.monotonic() + 60
    while True:
        clscope.run("reshape", recording, "-o", "so-far.json")
        if Trace(clscope.folder / "so-far.json").info["lost"]:
            return
        assert time.monotonic() < deadline, "no process was counted as lost"
        time.sleep(0.05)


def record(clscope, script, *flags):
    """Runs a script whose processes wait until clscope has counted one as lost. Returns the trace and the messages."""
    command = [clscope.binary, "record", *flags, "-o", "trace.json", "--", "bash", "-c", script]
    with process.started(command, env=clscope.environment(runtimes.mock()), cwd=clscope.folder) as run:
        recording = run.stderr.readline().partition("recording to ")[2].strip()
        wait_until_lost(clscope, recording)
        _, said = run.communicate(timeout=process.TIMEOUT_S)
    assert run.returncode == 0, said
    return Trace(clscope.folder / "trace.json"), said


def named(trace):
    return [note.split("`")[1] for note in trace.info["notes"] if "loaded an OpenCL driver but was not traced" in note]


@pytest.mark.parametrize("flags", [[], ["--ring", "16M"]], ids=["plain", "ring"])
def test_a_child_of_a_bare_system_call(clscope, flags):
    trace, said = record(clscope, f"{BARE}; true", *flags)
    assert (trace.info["lost"], named(trace)) == (1, ["app"])
    assert "Pass the environment on" in said
    assert "1 (out of the interceptor's reach)" in said


def test_a_child_with_a_driver_in_mounts_of_its_own(clscope):
    driver = runtimes.mock_library()
    (clscope.folder / "mounted").mkdir()
    inside = f"./app exec OCL_ICD_VENDORS=$PWD/mounted/{driver.name} ./app wait"
    trace, _ = record(clscope, f"unshare -rm sh -c 'mount --bind {driver.parent} mounted && {inside}'; true")
    assert (trace.info["lost"], named(trace)) == (1, ["app"])


@pytest.mark.parametrize("put", [shutil.copy, os.symlink])
def test_a_child_whose_driver_stands_in_for_the_loader(clscope, put):
    put("/usr/lib/oclgrind/liboclgrind-rt.so", clscope.folder / "libOpenCL.so.1")
    trace, _ = record(clscope, "./app exec LD_LIBRARY_PATH=$PWD:/usr/lib/oclgrind ./app wait; true")
    assert (trace.info["lost"], named(trace)) == (1, ["app"])


def test_a_kept_recording_has_the_count(clscope):
    record(clscope, BARE, "--keep-recording", "kept.clrec")
    clscope.run("reshape", "kept.clrec", "-o", "again.json")
    assert Trace(clscope.folder / "again.json").info["lost"] == 1


def test_a_child_that_cannot_read_the_interceptor(clscope):
    # An empty file hides it, as another user would not find it.
    hide = 'mount --bind /dev/null "${LD_PRELOAD%%[: ]*}"'
    trace, said = record(clscope, f"unshare -rm sh -c '{hide} && exec env -u OPENCL_LAYERS ./app wait'; true")
    assert (trace.info["lost"], len(named(trace))) == (1, 1)
    assert "Run clscope as that user" in said


@pytest.mark.parametrize(
    "innocent",
    [
        "./innocent wait",
        "CLSCOPE_RECORDING= ./innocent wait",
        "./app exec CLSCOPE_RECORDING= ./innocent wait",
        "CLSCOPE_RECORDING= sh -c './app exec ./innocent wait; true'",
        "./app exec $(env | grep -E '^(CLSCOPE_|OPENCL_LAYERS|OCL_ICD_VENDORS)') ./innocent wait",
        "{clscope} record -o inner.json -- ./app exec ./innocent wait 2>/dev/null",
        "./app exec /bin/sh -c 'echo ready; exec cat'",
        "./app exec ./innocent idle",
    ],
    ids=["traced", "opted_out", "opted_out_bare", "below_opted_out", "by_layer", "nested", "without_opencl", "idle"],
)
def test_no_false_alarm(clscope, innocent):
    # The look that finds the second process has seen the first too, which is ready by then.
    innocent = innocent.format(clscope=clscope.binary)
    trace, _ = record(clscope, f"exec 8<&0; {innocent} | (read -r ready; {BARE} <&8)")
    assert (trace.info["lost"], named(trace)) == (1, ["app"])


def test_a_process_is_not_judged_between_its_preloads(clscope):
    # The linker has mapped a driver, and waits at the pipe before it comes to the interceptor.
    os.mkfifo(clscope.folder / "pipe")
    starting = f"LD_PRELOAD={runtimes.mock_library()}:./pipe:$LD_PRELOAD ./innocent idle </dev/null"
    until_mapped = "until grep -q libmock /proc/$!/maps; do sleep 0.01; done"
    trace, _ = record(clscope, f"{starting} & {until_mapped}; {BARE}; : >pipe; wait")
    assert (trace.info["lost"], named(trace)) == (1, ["app"])
