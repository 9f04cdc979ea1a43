"""What `--stacks` adds to a call, and to the recording."""

import sys
from functools import partial

from bench.frame import Bench, table
from bench.libraries import ANY_DEVICE, optical_flow
from bench.tracers import medians, reported, traced
from bench.turns import added
from support import runtimes
from support.process import Command
from support.stacks import FOLDER, build


def run(bench: Bench) -> None:
    def row(title: str, command: Command) -> list[object]:
        commands = {"without": traced(bench, command), "with": traced(bench, command, "--stacks")}
        variants = {name: partial(bench.measure, each, env=runtimes.mock()) for name, each in commands.items()}
        ns = medians(bench.interleave(variants), reported("ns"))
        return [title, ns["without"], ns["with"], ns["with"] - ns["without"]]

    native, library, count = build("costs", "costs"), build("libcosts.so", "costs"), bench.size(200_000, 2_000)
    works: list[tuple[str, Command]] = [
        ("repeated, 16 native frames", [native, "repeated", count]),
        ("new, 16 native frames", [native, "distinct", 2048]),
    ]
    for depth in (4, 16):
        command: Command = [sys.executable, FOLDER / "costs.py", library, depth, count]
        works.append((f"repeated, {depth} Python frames over ctypes", command))
    header = ["stack", "without --stacks", "with it", "added"]
    table("Call stacks on the mock driver, ns per clFlush", header, (row(*work) for work in works))

    # A device that takes no time leaves only the host's work. Its buffers stay in the heap, since page faults vary.
    instant_device = runtimes.mock(kernel_ns=0, latency_ns=0, bytes_per_us=10**9)
    heap = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
    flow = optical_flow(bench)
    commands = {
        "without": traced(bench, flow, output="plain.pftrace"),
        "with": traced(bench, flow, "--stacks", output="stacks.pftrace"),
    }
    drivers = {"the mock": instant_device | heap, "the runtime": ANY_DEVICE}
    frames = ([name, *added(bench, commands, env)] for name, env in drivers.items())
    table("OpenCV's optical flow, ns per frame", ["driver", "without --stacks", "added"], frames)

    def recorded_bytes(calls: int, *flags: str) -> int:
        command = traced(bench, [native, "repeated", calls], "--keep-recording", "run.clrec", *flags)
        bench.measure(command, env=runtimes.mock())
        return (bench.folder / "run.clrec").stat().st_size

    rows = ([calls, recorded_bytes(calls), recorded_bytes(calls, "--stacks")] for calls in (count // 10, count))
    table("Bytes of the recording, for one repeated stack", ["calls", "without --stacks", "with it"], rows)
