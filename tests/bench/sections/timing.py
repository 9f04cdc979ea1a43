"""How well the device's clock is aligned, and whether the stated cost of timing is true."""

import re
import statistics
import sys
from functools import partial

from bench.frame import Bench, Run, median, table
from bench.libraries import ANY_DEVICE
from bench.tracers import reported, traced, workload
from support.process import Command
from support.programs import SOURCES
from support.trace import Trace


def clock_row(bench: Bench, title: str, command: Command) -> list[object]:
    def figures() -> tuple[int, float, float]:
        bench.measure(traced(bench, command), env=ANY_DEVICE)
        trace = Trace(bench.folder / "trace.json")
        error_ns = max(clock["error_ns"] for clock in trace.info["clocks"])
        shortest_ns = min(trace.call_of(each).duration for each in trace.commands)
        return len(trace.commands), error_ns / 1e3, shortest_ns / 1e3

    runs = [figures() for _ in range(min(bench.runs, 3))]
    return [title, *map(statistics.median, zip(*runs, strict=True))]


def stated_share(run: Run) -> float:
    """The verdict leaves out a share of under a tenth."""
    stated = re.search(r"Timing every command cost .*, ([\d.]+)% of the steady state", run.stderr)
    return float(stated[1]) / 100 if stated else 0.0


def cost_row(bench: Bench, launches: int) -> list[object]:
    command, cache = workload("launches", launches), {"XDG_CACHE_HOME": str(bench.folder / "cache")}
    record = partial(bench.measure, traced(bench, command), env=cache)
    record()  # Puts the cost of timing in the cache.
    runs = bench.interleave({"untraced": partial(bench.measure, command), "traced": record})
    measured = 1 - median(runs["untraced"], reported("ns")) / median(runs["traced"], reported("ns"))
    return [launches, f"{median(runs['traced'], stated_share):.0%}", f"{measured:.0%}"]


def run(bench: Bench) -> None:
    launches = bench.size(20_000, 2_000)
    programs: dict[str, Command] = {
        "OpenCV's optical flow": [sys.executable, SOURCES / "short_commands.py", "opencv", bench.size(300, 10)],
        "tiny kernels": workload("launches", launches),
        "tiny kernels, 4 threads": workload("launches", launches // 4, 4),
    }
    header = ["program", "commands", "stated error", "shortest enqueue call"]
    table("The device's clock, µs", header, (clock_row(bench, *each) for each in programs.items()))
    header = ["tiny kernels", "timing, by the verdict", "tracing, by the untraced run"]
    table("Shares of a full trace's steady state", header, [cost_row(bench, launches)])
