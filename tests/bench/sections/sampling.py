"""What `--sample` costs against the untraced program, and how near its totals come to a full trace's."""

import json
import statistics
import sys
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

from bench.frame import Bench, table
from bench.libraries import ANY_DEVICE, optical_flow
from bench.tracers import columns, medians, reported, traced, workload
from bench.turns import TURN_MS, added
from support import ROOT, runtimes
from support.process import Command
from support.programs import program

# What an enqueue call and its timing take on an H100.
AS_ON_A_GPU = {"kernel_ns": 0, "latency_ns": 0, "enqueue_ns": 9000, "timing_ns": 8200}


def launches_in_a_turn(bench: Bench) -> int:
    """A tiny kernel takes about 10 µs."""
    return bench.size(100 * TURN_MS, 1_000)


def cost(bench: Bench, title: str, works: dict[str, Command]) -> None:
    def small(command: Command) -> list[object]:
        sample = traced(bench, command, "--sample", output="sample.pftrace")
        window = traced(bench, command, "--delay", "1000s", output="window.pftrace")
        return added(bench, {"untraced": command, "sample": sample, "window": window}, ANY_DEVICE)

    def large(command: Command) -> list[object]:
        commands = {"untraced": command, "clscope": traced(bench, command, output="full.pftrace")}
        if bench.other:
            commands["other"] = [*bench.other, *command]
        return added(replace(bench, runs=(bench.runs + 3) // 4), commands, ANY_DEVICE)[1:]

    header = ["work", "untraced", "--sample", "outside a window", *columns(bench, "clscope")]
    rows = ([name, *small(command), *large(command)] for name, command in works.items())
    table(f"{title}, ns per operation and thread: added, and the middle half of the series", header, rows)


def cost_on_the_runtime(bench: Bench) -> None:
    calls, launches = bench.size(400_000, 20_000), launches_in_a_turn(bench)
    works = {
        "a quick call": workload("calls", calls),
        "a tiny kernel": workload("launches", launches),
        "a tiny kernel, 4 threads": workload("launches", launches // 4, 4),
        "a tiny kernel with the program's own event": workload("launches_with_events", launches),
        "a frame of optical flow": optical_flow(bench),
    }
    cost(bench, "On the runtime", works)


def under_minimal_layer(command: Command, burst: int, period: int) -> Command:
    """With a layer that times as many calls and commands as `--sample` does on a GPU, and does nothing else."""
    layer = [f"OPENCL_LAYERS={program('libminimal')}", f"MINIMAL_BURST={burst}", f"MINIMAL_CYCLE={burst * period}"]
    return ["env", *layer, *command]


def minimal_layer(bench: Bench) -> None:
    def row(title: str, command: Command, burst: int, period: int) -> list[object]:
        commands = {
            "untraced": command,
            "minimal layer": under_minimal_layer(command, burst, period),
            "sample": traced(bench, command, "--sample"),
        }
        return [title, *added(bench, commands, ANY_DEVICE)]

    rows = [
        row("a tiny kernel", workload("launches", launches_in_a_turn(bench)), 12, 520),
        row("a frame of optical flow", optical_flow(bench), 36, 70),
    ]
    table("The least that sampling costs, ns: added", ["work", "untraced", "minimal layer", "--sample"], rows)


def within_one_process(bench: Bench) -> None:
    def row(title: str, command: Command) -> list[object]:
        commands = {
            "untraced": command,
            "minimal layer": under_minimal_layer(command, 12, 520),
            "window": traced(bench, command, "--delay", "1000s", output="window.pftrace"),
            "sample": traced(bench, command, "--sample", output="sample.pftrace"),
        }
        results = bench.interleave({name: partial(bench.measure, each) for name, each in commands.items()})
        return [title, *medians(results, reported("ns")).values()]

    launches = bench.size(80_000, 1_000)
    rows = [
        row("a tiny kernel", workload("added_to_launches", launches)),
        row("the same with the program's own event", workload("added_to_launches", launches, 2)),
    ]
    header = ["work", "untraced", "minimal layer", "outside a window", "--sample"]
    table("Within one process, ns per launch above a call straight into the driver", header, rows)


def cost_on_the_mock(bench: Bench) -> None:
    """The mock's calls take the same time in every run, so it shows differences that a real driver's noise hides."""
    # The cache gets this mock's cost of timing, which no other may find.
    cache = {"XDG_CACHE_HOME": str(bench.folder / "cache")}
    mock = replace(
        bench,
        env=runtimes.mock(platform_name="NVIDIA CUDA", **AS_ON_A_GPU) | cache,
        other=None,
        runs=min(bench.runs, 3),
    )
    launches = launches_in_a_turn(bench)
    works = {
        "a tiny kernel": workload("launches", launches),
        "a tiny kernel with the program's own event": workload("launches_with_events", launches),
    }
    cost(mock, "On the mock with an H100's costs", works)


def kernels(bench: Bench, command: Command, *flags: str) -> list[dict[str, Any]]:
    """The report's rows for a recorded run, the largest total first."""
    bench.measure(traced(bench, command, *flags, output="trace.pftrace"), env=ANY_DEVICE)
    bench.measure([bench.clscope, "report", "trace.pftrace", "-o", "report.json"])
    rows: list[dict[str, Any]] = json.loads((bench.folder / "report.json").read_text())["kernels"]
    return rows


def accuracy(bench: Bench) -> None:
    def row(title: str, command: Command) -> list[object]:
        pairs = [(kernels(bench, command), kernels(bench, command, "--sample")) for _ in range(min(bench.runs, 3))]
        # Kernels of different programs may share a name.
        identity = itemgetter("name", "program")
        main = identity(pairs[0][0][0])
        full, sampled = (
            [next(it for it in rows if identity(it) == main) for rows in side] for side in zip(*pairs, strict=True)
        )
        difference = statistics.median(b["total_ns"] / a["total_ns"] - 1 for a, b in zip(full, sampled, strict=True))
        low, high = (
            statistics.median(it[end] / it["total_ns"] - 1 for it in sampled)
            for end in ("total_low_ns", "total_high_ns")
        )
        period = statistics.median(
            sum(it["count"] for it in rows) / sum(it["timed"] for it in rows) for _, rows in pairs
        )
        return [
            title,
            f"1 in {period:.0f}",
            full[0]["median_ns"] / 1e3,
            f"{difference:+.1%}",
            f"{low:+.0%} to {high:+.0%}",
        ]

    launches, steps = bench.size(20_000, 2_000), bench.size(1500, 50)
    commands: dict[str, Command] = {mode: [program("sampled"), mode, launches] for mode in ("even", "beat", "late")}
    for library in "opencv", "openmm", "pyopencl":
        commands[library] = [sys.executable, ROOT / "tests" / "programs" / "short_commands.py", library, steps]
    header = ["program", "launches timed", "main kernel, µs", "its total against a full trace", "stated interval"]
    table("Totals under --sample", header, (row(title, command) for title, command in commands.items()))


def rare_long_runs(bench: Bench) -> None:
    """The mock's kernels take the same time in every run, so a full trace has the true total."""
    mock = replace(bench, env=runtimes.mock(kernel_ns=3000, item_ns=100, enqueue_ns=9000))
    runs = bench.size(20, 1)

    def cell(launches: int, period: int) -> str:
        command: Command = [program("sampled"), "long_beat", launches, period]
        truth_ns = kernels(mock, command)[0]["total_ns"]
        sampled = [kernels(mock, command, "--sample")[0] for _ in range(runs)]
        held = sum(it["total_low_ns"] <= truth_ns <= it["total_high_ns"] for it in sampled)
        return f"{held}/{runs}, {max(truth_ns / it['total_high_ns'] - 1 for it in sampled):+.0%}"

    periods = (25, 100, 250)
    rows = ([count, *(cell(count, period) for period in periods)] for count in (5_000, bench.size(50_000, 6_000)))
    title = "One launch of 150 µs among many of 6: intervals that hold the truth, and the most that it is above one"
    table(title, ["launches", *(f"1 in {period}" for period in periods)], rows)


def run(bench: Bench) -> None:
    cost_on_the_runtime(bench)
    minimal_layer(bench)
    within_one_process(bench)
    cost_on_the_mock(bench)
    accuracy(bench)
    rare_long_runs(bench)
