"""The tracer reaches a program however it finds its loader, and counts nothing twice."""

import hashlib
import re
import sys
from collections import Counter

import pytest

from support import runtimes, timeline
from support.programs import program


@pytest.fixture(params=["layers", "no layers"])
def loader(request):
    return runtimes.without_layers() if request.param == "no layers" else {}


def test_a_program_that_links_the_loader(clscope, loader):
    trace = clscope.record([program("queues"), "kernels", 7], env=loader).trace
    calls = Counter(call.name for call in trace.calls)
    assert (calls["clEnqueueNDRangeKernel"], calls["clFinish"], calls["clGetPlatformIDs"]) == (7, 1, 1)
    assert not {"clGetEventProfilingInfo", "clReleaseEvent", "clGetKernelInfo"} & set(calls), "the tracer's own calls"
    assert len(trace.kernels) == 7


@pytest.mark.parametrize("name", ["libOpenCL.so", "libOpenCL.so.1"])
def test_a_program_that_opens_the_loader(clscope, loader, name):
    command = [program("opens_loader"), name]
    recorded = clscope.record(command, env=loader)
    assert recorded.stdout == clscope.untraced(command, env=loader).stdout
    assert len(recorded.trace.named("empty")) == len(recorded.trace.named("clEnqueueNDRangeKernel")) == 5


@pytest.mark.parametrize("ending", [[], ["close"]])
def test_a_plugin_that_links_the_loader_and_works_in_its_destructor(clscope, loader, ending):
    recorded = clscope.record([program("plugin_host"), program("libkernels"), *ending], env=loader)
    assert recorded.stdout == "unloaded\n"
    assert len(recorded.trace.kernels) == len(recorded.trace.named("clEnqueueNDRangeKernel")) == 5


def test_a_script_that_drops_the_preload_is_still_reached_as_a_layer(clscope):
    trace = clscope.record(["env", "-u", "LD_PRELOAD", program("queues"), "kernels", 7]).trace
    assert len(trace.kernels) == len(trace.named("clEnqueueNDRangeKernel")) == 7


def test_the_users_own_preload_stays(clscope):
    recorded = clscope.record(["cat", "/proc/self/maps"], env={"LD_PRELOAD": "libm.so.6"})
    assert "libm.so.6" in recorded.stdout


PYOPENCL = """
import numpy, pyopencl as cl, pyopencl.array
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
numbers = cl.array.to_device(queue, numpy.arange(1000, dtype=numpy.float32))
for _ in range(9):
    numbers = numbers + numbers
print(numbers.get()[1], "pyopencl/.libs/libOpenCL" in open("/proc/self/maps").read())
"""
HASHCAT = "hashcat -m 0 -a 3 -O -D 1 --force --quiet --potfile-disable --restore-disable --logfile-disable"
REAL_PROGRAMS = {
    "clpeak": (["clpeak", "--kernel-latency"], "Kernel launch latency"),
    "clblast": (["clblast_tuner_xdot", "-n", 65536, "-runs", 2], "Completed tuning"),
    "hashcat": ([*HASHCAT.split(), hashlib.md5(b"abc").hexdigest(), "?l?l?l"], ":abc"),
    "pyopencl": ([sys.executable, "-c", PYOPENCL], "512.0 True"),
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_kernel_counts_match_the_runtimes_own_log(clscope, tmp_path, name):
    command, success = REAL_PROGRAMS[name]
    for loader in {}, runtimes.without_layers():
        log = tmp_path / f"pocl{len(loader)}.log"
        recorded = clscope.record(command, env=loader | {"POCL_TRACING": "text", "POCL_TRACING_OPT": str(log)})
        assert success in recorded.stdout
        launched = re.findall(r"ndrange_kernel \| queued .* name=(\w+)", log.read_text())
        trace = recorded.trace
        assert launched
        assert Counter(kernel.name for kernel in trace.kernels) == Counter(launched)
        assert len(trace.named("clEnqueueNDRangeKernel")) == len(launched)
        assert (trace.info["lost"], trace.info["unfinished"]) == (0, 0)
        timeline.assert_in_order(trace)
