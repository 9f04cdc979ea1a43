"""What `clscope sanitize` costs: its slowdown beside Oclgrind's, its calls of the driver, and its memory.

SANITIZE_LAUNCHES=1000000 follows the memory over a million launches, which takes minutes.
"""

import json
import os
from functools import partial

from bench.frame import Bench, Run, table
from bench.libraries import ANY_DEVICE, libraries, library_command
from bench.tracers import medians, reported, workload
from support import counting, runtimes
from support.process import Command
from support.programs import program


def sanitized(bench: Bench, command: Command) -> Command:
    return [bench.clscope, "sanitize", "--", *command]


def slowdowns(bench: Bench) -> None:
    def row(title: str, items: int, steps: int, launches: int) -> list[object]:
        command: Command = [program("sanitized"), "busy", items, steps]
        env = {"LAUNCHES": str(launches)}
        bench.measure(sanitized(bench, command), env=env)  # Fills the runtime's kernel cache.
        variants = {
            "untraced": partial(bench.measure, command, env=env),
            "sanitize": partial(bench.measure, sanitized(bench, command), env=env),
            "oclgrind": partial(bench.measure, command, env={**runtimes.oclgrind(), "LAUNCHES": "1"}),
        }
        us = {name: ns / 1e3 for name, ns in medians(bench.interleave(variants), reported("ns")).items()}
        return [title, *us.values(), us["sanitize"] / us["untraced"], us["oclgrind"] / us["sanitize"]]

    header = ["kernel", "untraced", "sanitize", "Oclgrind", "times untraced", "times faster than Oclgrind"]
    launches = bench.size(100, 10)
    works = [("16,384 items of 100 steps", 16_384, 100, launches), ("256 items of 1 step", 256, 1, 20 * launches)]
    table("Sanitizing, µs per launch", header, (row(*work) for work in works))


def round_ms(run: Run) -> float:
    """It is on the last line, since OpenMM prints a warning about PoCL first."""
    return float(json.loads(run.stdout.splitlines()[-1])["ns"]) / 1e6


def real_programs(bench: Bench) -> None:
    # OpenMM tests the range of `native_exp` until it overflows, and a finding would fail the run.
    (bench.folder / "known.txt").write_text("nan determineNativeAccuracy\n")

    def row(library: str) -> list[object]:
        command: Command = [*library_command(library), bench.size(10, 2)]
        checked: Command = [bench.clscope, "sanitize", "--suppress", "known.txt", "--", *command]
        variants = {
            "untraced": partial(bench.measure, command, env=ANY_DEVICE),
            "sanitize": partial(bench.measure, checked, env=ANY_DEVICE),
        }
        runs = bench.interleave(variants, bench.size(3, 1))
        ms, seconds = medians(runs, round_ms), medians(runs, lambda run: run.seconds)
        return [library, *ms.values(), ms["sanitize"] / ms["untraced"], seconds["sanitize"] / seconds["untraced"]]

    header = ["library", "untraced", "sanitize", "times untraced", "the same for the whole run"]
    table("Sanitizing real libraries, ms per round", header, map(row, libraries(bench)))


def driver_calls(bench: Bench) -> None:
    launches = bench.size(1_600, 160)

    def row(title: str, launcher: Command) -> list[object]:
        """The difference between two runs leaves out what is done only once."""
        commands: list[Command] = [[*launcher, program("sanitized"), "pipeline", n] for n in (launches, 2 * launches)]
        few, many = (counting.counts(bench.measure(command, env=counting.layer()).stderr) for command in commands)
        return [title, *(max(many[kind] - few[kind], 0) / launches for kind in few)]

    header = ["run", "enqueues", "waits", "new objects", "arguments set"]
    rows = [row("untraced", []), row("sanitize", sanitized(bench, []))]
    table("Calls of the driver for a launch with three buffers, of which two are partly unwritten", header, rows)


def memory(bench: Bench) -> None:
    def row(launches: int) -> list[object]:
        measured = bench.measure(sanitized(bench, workload("launches", launches)), watch_memory=True)
        return [launches, reported("peak_mb")(measured), measured.own_peak_mb, measured.seconds]

    bench.measure(sanitized(bench, workload("launches", 1)))  # Compiling would set the peak.
    counts = [bench.size(10_000, 1_000), int(os.environ.get("SANITIZE_LAUNCHES", bench.size(100_000, 10_000)))]
    header = ["launches", "program", "launcher", "seconds"]
    table("Sanitizing, peak memory in MB, from one run", header, map(row, counts))


def run(bench: Bench) -> None:
    slowdowns(bench)
    real_programs(bench)
    driver_calls(bench)
    memory(bench)
