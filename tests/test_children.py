"""A child that is started with an environment of its own is traced too, and keeps that environment."""

import sys

from support import runtimes
from support.attach import build
from support.programs import program
from support.trace import Trace


def child():
    return build("child", "child", "-lOpenCL")


def test_every_way_of_starting_a_program(clscope):
    command = [build("parent", "parent"), child()]
    untraced = clscope.untraced(command, env=runtimes.mock()).stdout
    recorded = clscope.record(command, env=runtimes.mock())
    assert recorded.stdout == untraced
    assert untraced.count(" 1 2 3 4 5 6 7 8\n") == 14
    assert len({call.pid for call in recorded.trace.calls}) == len(recorded.trace.calls) == 14


def test_env_and_python_clear_the_environment_in_turn(clscope):
    vendors = runtimes.mock()["OCL_ICD_VENDORS"]
    script = (
        f"import subprocess; subprocess.run(['{child()}'], env={{'WAY': 'python', 'OCL_ICD_VENDORS': '{vendors}'}})"
    )
    recorded = clscope.record(["env", "-i", sys.executable, "-c", script])
    assert recorded.stdout == "python\n"
    assert len(recorded.trace.calls) == 1


def test_the_childs_own_lists_are_extended_once(clscope):
    own = ["LD_PRELOAD=libm.so.6", "ASAN_OPTIONS=detect_leaks=0", "OTHER=1"]
    lines = clscope.record(["env", "-i", *own, "env", "env"]).stdout.splitlines()
    variables = dict(line.split("=", 1) for line in lines)
    assert len(variables) == len(lines)
    assert variables["ASAN_OPTIONS"] == "detect_leaks=0:verify_asan_link_order=0"
    assert variables["LD_PRELOAD"] == "libm.so.6:" + variables["OPENCL_LAYERS"].removesuffix(".layer")
    assert {name for name in variables if not name.startswith("CLSCOPE_")} == {
        "LD_PRELOAD",
        "ASAN_OPTIONS",
        "OPENCL_LAYERS",
        "OTHER",
    }


def test_an_empty_recording_variable_leaves_a_child_untraced(clscope):
    assert clscope.record(["env", "-i", "CLSCOPE_RECORDING=", "env"]).stdout == "CLSCOPE_RECORDING=\n"


def test_a_run_inside_a_run_has_its_own_calls(clscope):
    inner = [clscope.binary, "record", "-o", "inner.json", "--", "env", "-u", "CLSCOPE_RECORDING", child()]
    outer = clscope.record(inner, env=runtimes.mock())
    assert not outer.trace.calls
    assert len(Trace(clscope.folder / "inner.json").calls) == 1


def test_a_thread_that_waits_for_its_child_can_be_cancelled(clscope):
    assert clscope.record([program("cancelled")]).stdout == "cancelled\n"
