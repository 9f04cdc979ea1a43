"""Extension functions are traced, on each platform through that platform's own."""

import pytest

from support import runtimes, timeline
from support.programs import program


def drivers(pytestconfig, *usual):
    """Those named with --icd, which must have the extension, or else the usual ones."""
    chosen = pytestconfig.getoption("--icd")
    return [runtimes.only(runtimes.library_of(icd.resolve())) for icd in chosen] or usual


@pytest.mark.parametrize("flags", [[], ["--kernels-only"]], ids=["all", "kernels-only"])
def test_a_replay_is_one_slice_that_lists_its_kernels(clscope, pytestconfig, flags):
    for env in drivers(pytestconfig, runtimes.pocl(), runtimes.mock()):
        trace = clscope.record([program("extensions"), "command_buffer"], *flags, env=env).trace
        assert [(each.name, each.args["kernels"]) for each in trace.commands] == [
            ("clEnqueueCommandBufferKHR", "tiny, spin")
        ] * 3
        assert len(timeline.by_queue(trace.commands)) == 1
        assert len(trace.named("clCommandNDRangeKernelKHR")) == 2
        timeline.assert_causal(trace)


def test_unified_shared_memory(clscope, pytestconfig):
    for env in drivers(pytestconfig, runtimes.mock(platforms=2)):
        command = [program("extensions"), "usm"]
        recorded = clscope.record(command, env=env)
        assert recorded.stdout == clscope.untraced(command, env=env).stdout
        devices = len(recorded.stdout.splitlines())
        assert [(each.name, each.cat, each.args["bytes"]) for each in recorded.trace.commands] == [
            ("clEnqueueMemFillINTEL", "transfer", 1024),
            ("clEnqueueMemcpyINTEL", "transfer", 512),
        ] * devices
        assert len(recorded.trace.named("clDeviceMemAllocINTEL")) == devices
        timeline.assert_causal(recorded.trace, waits=("clEnqueueMemcpyINTEL",))


def test_semaphores_and_objects_shared_with_other_apis(clscope):
    trace = clscope.record([program("extensions"), "sharing"], env=runtimes.mock()).trace
    names = [
        "clEnqueueSignalSemaphoresKHR",
        "clEnqueueWaitSemaphoresKHR",
        *[
            f"clEnqueue{verb}{objects}"
            for objects in ("GLObjects", "EGLObjectsKHR", "ExternalMemObjectsKHR")
            for verb in ("Acquire", "Release")
        ],
    ]
    assert [command.name for command in trace.commands] == names
    assert [call.name for call in trace.calls if call.name.startswith("clEnqueue")] == names
    timeline.assert_causal(trace)


def test_an_unknown_function_is_passed_through_and_named(clscope):
    recorded = clscope.record([program("extensions"), "unknown"], env=runtimes.mock())
    assert recorded.stdout == "4.5 0\n"
    assert "clScaleMOCK" in recorded.stderr
    assert "clAbsentMOCK" not in recorded.stderr
