"""Measures differences of a percent or two, on a machine whose speed moves by more than that within seconds.

The variants of a program stay alive side by side, and take short turns at the same work.
"""

import json
import os
import random
import signal
import statistics
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack

from bench.frame import Bench
from support import process
from support.process import Command, Env

# With few cores a tracer would work in the others' time, so it is stopped between its turns, and those must be long
# beside the waking of its threads. With many it runs on, and short turns see the machine at nearly the same speed.
PAUSE, TURNS, TURN_MS = (signal.SIGSTOP, 6, 150) if len(os.sched_getaffinity(0)) < 8 else (signal.SIGCONT, 100, 20)


def _end_turn(program: subprocess.Popen[str]) -> float:
    assert program.stdout and program.stderr
    if line := program.stdout.readline():
        os.killpg(program.pid, PAUSE)
        return float(json.loads(line)["ns"])
    raise RuntimeError(f"{program.args!r} has ended\n{program.stderr.read()}")


def _series(bench: Bench, commands: Mapping[str, Command], env: Env) -> dict[str, float]:
    """Each variant's mean over its turns, from one process. Its first turn compiles, and is left out."""
    with ExitStack() as stack:
        programs = {
            name: stack.enter_context(process.started(command, env=env, cwd=bench.folder))
            for name, command in commands.items()
        }
        for program in programs.values():
            _end_turn(program)
        # A virtual machine's processors differ in speed, so a program with one main thread is told which to use.
        names, processor = list(programs), random.choice(list(os.sched_getaffinity(0)))
        figures: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(bench.size(TURNS, 1)):
            for name in names:
                os.killpg(programs[name].pid, signal.SIGCONT)
                print(processor, file=programs[name].stdin, flush=True)
                figures[name].append(_end_turn(programs[name]))
            names = names[1:] + names[:1]
        for program in programs.values():
            os.killpg(program.pid, signal.SIGCONT)
            _, errors = program.communicate()
            assert program.returncode == 0, errors
    return {name: statistics.mean(each) for name, each in figures.items()}


def added(bench: Bench, commands: Mapping[str, Command], env: Env | None = None) -> list[object]:
    """The first variant's nanoseconds, then what each other adds: the median of several series, and its middle half."""
    # The variants take turns at beginning a series.
    variants, env = list(commands.items()), {**bench.env, **(env or {}), "TURNS": "1"}
    firsts = (run % len(variants) for run in range(bench.runs))
    all_series = [_series(bench, dict(variants[first:] + variants[:first]), env) for first in firsts]
    base, *others = commands

    def cell(name: str) -> str:
        shares = sorted(series[name] / series[base] - 1 for series in all_series)
        ns = statistics.median(series[name] - series[base] for series in all_series)
        low, high = shares[len(shares) // 4], shares[-1 - len(shares) // 4]
        spread = f" ({low:+.1%} to {high:+.1%})" if len(shares) > 3 else ""
        return f"{ns:+,.1f}, {statistics.median(shares):+.1%}{spread}"

    return [statistics.median(series[base] for series in all_series), *map(cell, others)]
