"""Every function is recorded as a call, and every enqueue as a command with its details."""

import re
from collections import Counter
from pathlib import Path

import pytest

from support import perfetto, timeline
from support.programs import program

UNCHECKED = None
COMMANDS = {
    "buffers": [
        ("clEnqueueWriteBuffer", "transfer", 100),
        ("clEnqueueReadBuffer", "transfer", 200),
        ("clEnqueueCopyBuffer", "transfer", 300),
        ("clEnqueueFillBuffer", "transfer", 400),
        ("clEnqueueWriteBufferRect", "transfer", 48),
        ("clEnqueueReadBufferRect", "transfer", 64),
        ("clEnqueueCopyBufferRect", "transfer", 32),
        ("clEnqueueMapBuffer", "map", 512),
        ("clEnqueueUnmapMemObject", "map", UNCHECKED),
        ("tiny", "kernel", UNCHECKED),
        ("tiny", "kernel", UNCHECKED),
        ("clEnqueueMarkerWithWaitList", "sync", UNCHECKED),
        ("clEnqueueBarrierWithWaitList", "sync", UNCHECKED),
        ("clEnqueueMarker", "sync", UNCHECKED),
        ("clEnqueueMigrateMemObjects", "transfer", 8192),
    ],
    "images": [
        ("clEnqueueWriteImage", "transfer", 40),
        ("clEnqueueReadImage", "transfer", 80),
        ("clEnqueueCopyImage", "transfer", 120),
        ("clEnqueueFillImage", "transfer", 160),
        ("clEnqueueCopyImageToBuffer", "transfer", 200),
        ("clEnqueueCopyBufferToImage", "transfer", 240),
        ("clEnqueueMapImage", "map", 280),
        ("clEnqueueUnmapMemObject", "map", UNCHECKED),
    ],
    "svm": [
        ("clEnqueueSVMMemFill", "transfer", 100),
        ("clEnqueueSVMMemcpy", "transfer", 200),
        ("clEnqueueSVMMap", "map", 300),
        ("clEnqueueSVMUnmap", "map", UNCHECKED),
        ("clEnqueueSVMMigrateMem", "transfer", 384),
        ("clEnqueueSVMFree", "other", UNCHECKED),
    ],
}


def assert_commands(trace, expected):
    commands = sorted(trace.commands, key=lambda command: trace.call_of(command).start)
    assert [(command.name, command.cat) for command in commands] == [entry[:2] for entry in expected]
    for command, (_, _, size) in zip(commands, expected, strict=True):
        assert size is UNCHECKED or command.args["bytes"] == size, command
    timeline.assert_causal(trace)
    assert (trace.info["lost"], trace.info["unfinished"]) == (0, 0)


@pytest.mark.parametrize("mode", ["buffers", "images"])
def test_each_enqueue_becomes_a_command(clscope, runtime, mode):
    assert_commands(clscope.record([program("commands"), mode, 0], env=runtime).trace, COMMANDS[mode])


@pytest.mark.parametrize("own_events", [0, 1])
@pytest.mark.parametrize("mode", COMMANDS)
def test_commands_are_timed_whether_or_not_the_program_takes_their_events(clscope, mode, own_events):
    trace = clscope.record([program("commands"), mode, own_events]).trace
    assert_commands(trace, COMMANDS[mode])
    assert not [command for command in trace.commands if command.args.get("estimated")]


def test_a_native_kernel_runs_and_is_a_command(clscope):
    recorded = clscope.record([program("commands"), "native", 0])
    assert recorded.stdout == "native kernel ran\n"
    assert [recorded.trace.call_of(command).name for command in recorded.trace.commands] == ["clEnqueueNativeKernel"]


def test_kernels_carry_their_sizes_and_the_drivers_duration(clscope):
    ranged, task = clscope.record([program("commands"), "buffers", 0]).trace.kernels
    assert (ranged.args["global"], ranged.args["local"]) == ([8, 6, 2], [4, 3, 1])
    assert task.args["global"] == [1]
    assert ranged.args["device_ns"] == pytest.approx(ranged.duration, rel=0.01, abs=1000)


def test_cloned_kernels_and_those_made_in_bulk_have_names(clscope):
    trace = clscope.record([program("commands"), "other_kernels"]).trace
    assert Counter(kernel.name for kernel in trace.kernels) == {"tiny": 2, "spin": 1}


def test_every_core_function_is_a_call_with_its_error_code(clscope):
    header = Path("/usr/include/CL/cl.h").read_text()
    returns = {name: kind for kind, name in re.findall(r"^extern CL_API_ENTRY(.*)\n(cl\w+)\(", header, re.MULTILINE)}
    assert len(returns) > 110
    # The loader reads the name before it checks it.
    names = [name for name in returns if not name.startswith("clGetExtensionFunctionAddress")]
    command = [program("null_arguments"), *names]
    untraced = dict(line.split() for line in clscope.untraced(command).stdout.splitlines())
    recorded = clscope.record(command)
    traced = dict(line.split() for line in recorded.stdout.splitlines())

    calls = recorded.trace.calls[-len(names) :]
    assert [call.name for call in calls] == names
    for call in calls:
        if "cl_int" in returns[call.name]:
            assert call.args.get("error", 0) == int(traced[call.name]) == int(untraced[call.name]), call
    assert not recorded.trace.commands


def test_calls_that_return_a_pointer_carry_their_error_too(clscope):
    trace = clscope.record([program("observe"), "bad_arguments"]).trace
    errors = {call.name: call.args["error"] for call in trace.calls if "error" in call.args}
    assert (errors["clEnqueueMapBuffer"], errors["clCreateBuffer"]) == (-30, -61)
    assert not trace.commands


def test_a_flow_joins_each_call_to_its_command(clscope):
    recorded = clscope.record([program("queues"), "mixed", 8, 100_000])
    (flows,) = perfetto.query(
        recorded.path,
        "select o.ts call, i.ts command from flow join slice o on o.id = slice_out join slice i on i.id = slice_in"
        " where o.category = 'call'",
    )
    expected = [(recorded.trace.call_of(command).start, command.start) for command in recorded.trace.commands]
    assert len(expected) == 56
    assert sorted((flow["call"], flow["command"]) for flow in flows) == sorted(expected)
