"""The full report against a plain reshape, and how soon the live feed tells of a kernel."""

import os
import statistics
from collections.abc import Iterator, Sequence
from functools import partial

from bench.frame import Bench, median, table
from bench.tracers import traced, workload
from support.programs import program


def _rows(bench: Bench, events: int) -> Iterator[Sequence[object]]:
    bench.measure(traced(bench, workload("launches", events // 2)))
    commands = {
        "reshape": ["reshape", "trace.json", "-o", "out.json"],
        "report": ["report", "trace.json"],
        "diff, of two such traces": ["diff", "trace.json", "trace.json"],
    }
    runs = bench.interleave(
        {name: partial(bench.measure, [bench.clscope, *words], watch_memory=True) for name, words in commands.items()},
        runs=min(bench.runs, 3),
    )
    for name, its in runs.items():
        seconds, peak_mb = median(its), median(its, lambda run: run.own_peak_mb)
        cpu_ns = median(its, lambda run: run.cpu_seconds) * 1e9 / events
        yield f"{events:,} events, {name}", seconds, cpu_ns, seconds / median(runs["reshape"]), peak_mb


def _feed_delays_ms(bench: Bench) -> list[float]:
    os.mkfifo(bench.folder / "feed")
    (bench.folder / "feed.toml").write_text('[[plugin]]\nname = "task-times"\noutput = "feed"\n')
    fed = bench.measure(
        [bench.clscope, "record", "-c", "feed.toml", "--", program("habits"), "fed", bench.size(200, 10)]
    )
    return [int(ns) / 1e6 for ns in fed.stdout.split()]


def run(bench: Bench) -> None:
    sizes = [bench.size(1_000_000, 10_000), bench.size(10_000_000, 100_000)]
    table(
        "From Chrome JSON; half of the events are kernels",
        ["Command", "Seconds", "CPU ns per event", "Times a reshape", "Peak MB"],
        (row for events in sizes for row in _rows(bench, events)),
    )
    delays = _feed_delays_ms(bench)
    table(
        "From a program's wait to the kernel's line in the task-times feed, ms",
        ["Waits", "Median", "Longest"],
        [[len(delays), statistics.median(delays), max(delays)]],
    )
