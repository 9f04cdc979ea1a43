"""What the debugging plugins cost the program, and what is left of the cost while the capture is off."""

from functools import partial

from bench.frame import Bench, table
from bench.tracers import medians, reported, traced, workload

PIPELINES = {
    "default": [],
    "outside the window": ["--delay", "1h"],
    **{name: ["--plugin", name] for name in ("error-log", "call-log", "leak-check", "kernel-details")},
}


def run(bench: Bench) -> None:
    def row(title: str, mode: str, count: int) -> list[object]:
        command = workload(mode, count)
        commands = {"untraced": command} | {name: traced(bench, command, *flags) for name, flags in PIPELINES.items()}
        results = bench.interleave({name: partial(bench.measure, each) for name, each in commands.items()})
        return [title, *medians(results, reported("ns")).values()]

    works = [
        ("clSetKernelArg", "calls", bench.size(200_000, 10_000)),
        ("launch", "launches", bench.size(20_000, 1_000)),
    ]
    table("Debugging plugins, ns per operation", ["work", "untraced", *PIPELINES], (row(*work) for work in works))
