"""What recording costs the program: per call, per launch, per run and at start-up."""

import os
from collections.abc import Iterator

from bench.frame import Bench, median, table
from bench.tracers import above, columns, compare, medians, reported, traced, workload
from support.process import Command

THREADS = sorted({1, len(os.sched_getaffinity(0))})


# Timings of calls and launches vary much from run to run, so they take three times the runs.
def calls(bench: Bench) -> None:
    count = bench.size(1_000_000, 20_000)
    counter = median([bench.measure(workload("counter_reads", count)) for _ in range(bench.runs)], reported("ns"))
    names = ["floor", "no_calls", *columns(bench, "clscope")]

    def row(threads: int) -> list[object]:
        command = workload("calls", count // threads, threads)
        floor, no_calls = workload("timed_calls", count // threads, threads), traced(bench, command, "--no-calls")
        ns = medians(compare(bench, command, bench.runs * 3, floor=floor, no_calls=no_calls), reported("ns"))
        return [threads, ns["untraced"], *(f"{ns[name]:,.1f} ({ns[name] - ns['untraced']:+,.1f})" for name in names)]

    title = f"A host call (clSetKernelArg), ns per call and thread. Two cycle-counter reads take {2 * counter:.1f} ns."
    table(title, ["threads", "untraced", "with two reads", "clscope --no-calls", *names[2:]], map(row, THREADS))


def launches(bench: Bench) -> None:
    count = bench.size(30_000, 2_000)
    names = columns(bench, "clscope")

    def row(threads: int) -> list[object]:
        size = count // threads, threads
        results = compare(
            bench, workload("launches", *size), bench.runs * 3, floor=workload("profiled_launches", *size)
        )
        ns = medians(results, reported("ns"))
        return [threads, ns["untraced"], ns["floor"], *above(ns, "floor", names)]

    title = "A kernel launch, ns per launch and thread (above the floor, where the program times its own kernels)"
    table(title, ["threads", "untraced", "floor", *names], map(row, THREADS))


def whole_runs(bench: Bench) -> None:
    call_count, launch_count = bench.size(1_000_000, 20_000), bench.size(200_000, 2_000)
    names = ["pftrace", *columns(bench, "clscope")]

    def row(title: str, command: Command, floor: Command, runs: int | None = None) -> list[object]:
        results = compare(bench, command, runs, floor=floor, pftrace=traced(bench, command, output="trace.pftrace"))
        ms = medians(results, lambda run: run.seconds * 1000)
        return [title, ms["untraced"], ms["floor"], *above(ms, "floor", names)]

    def rows() -> Iterator[list[object]]:
        yield row("start-up", workload("start_up"), workload("start_up"), bench.runs * 5)
        yield row(f"{call_count:,} calls", workload("calls", call_count), workload("calls", call_count))
        yield row(
            f"{launch_count:,} launches",
            workload("launches", launch_count),
            workload("profiled_launches", launch_count),
        )

    header = ["run", "untraced", "floor", "clscope .pftrace", "clscope .json", *names[2:]]
    table("A whole run with its trace written, ms (above the floor)", header, rows())


def run(bench: Bench) -> None:
    calls(bench)
    launches(bench)
    whole_runs(bench)
