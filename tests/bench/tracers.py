"""Runs one OpenCL program untraced and under each tracer."""

import json
from collections.abc import Callable
from functools import partial

from bench.frame import Bench, Run, median
from support.process import Command
from support.programs import program

Figure = Callable[[Run], float]


def workload(*arguments: str | int) -> Command:
    return [program("workload"), *arguments]


def reported(key: str) -> Figure:
    """A figure that the workload prints."""
    return lambda run: float(json.loads(run.stdout)[key])


def traced(bench: Bench, command: Command, *flags: str, output: str = "trace.json") -> Command:
    return [bench.clscope, "record", *flags, "-o", output, "--", *command]


def compare(bench: Bench, command: Command, runs: int | None = None, **extra: Command) -> dict[str, list[Run]]:
    """Runs a command untraced, under clscope, under the other tracer, and the `extra` commands, interleaved."""
    commands = {"untraced": command, **extra, "clscope": traced(bench, command)}
    if bench.other:
        commands["other"] = [*bench.other, *command]

    def measure(command: Command) -> Run:
        (bench.folder / "trace.json").unlink(missing_ok=True)
        return bench.measure(command)

    measure(command)  # Fills the runtime's kernel cache.
    return bench.interleave({name: partial(measure, each) for name, each in commands.items()}, runs)


def medians(results: dict[str, list[Run]], figure: Figure) -> dict[str, float]:
    return {name: median(runs, figure) for name, runs in results.items()}


def columns(bench: Bench, *names: str) -> list[str]:
    return [*names, "other"] if bench.other else [*names]


def above(figures: dict[str, float], base: str, names: list[str]) -> list[str]:
    """Each figure, with what it adds to `base`."""
    added = {name: figures[name] - figures[base] for name in names}
    return [f"{figures[name]:,.1f} ({added[name]:+,.1f}, {added[name] / figures[base]:+.1%})" for name in names]
