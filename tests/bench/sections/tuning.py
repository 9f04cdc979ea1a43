"""How close `replay --tune` comes to an exhaustive search, and in what share of its time."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.captures import capturing, replay
from bench.frame import Bench, table
from support.programs import program

# Left to the system, PoCL's threads at times share a core, and a launch then takes twice as long.
PINNED = {"POCL_AFFINITY": "1"}


@dataclass(frozen=True)
class Outcome:
    """What a search chose, and what it took."""

    local: str
    macros: str
    trials: int = 0
    seconds: float = 0.0


def search(bench: Bench, kernel: str, cache: str, *flags: str) -> Outcome:
    """Each search starts with an empty cache of compiled kernels."""
    start = time.perf_counter()
    budget = f"{bench.size(600, 2)}s"
    variables = {**PINNED, "POCL_CACHE_DIR": str(bench.folder / cache)}
    tuned = replay(bench, kernel, "--tune", "--budget", budget, *flags, env=variables)
    best = tuned["best"] or tuned["trials"][0]
    macros = " ".join(f"-D{name}={value}" for name, value in best["macros"].items())
    return Outcome("x".join(map(str, best["local"])), macros, len(tuned["trials"]), time.perf_counter() - start)


def rows(bench: Bench, kernel: str, size: int, local: str, macros: Sequence[str]) -> Iterator[Sequence[object]]:
    """What the searches chose is timed again, in turns."""
    bench.measure(capturing(bench, [program("launches"), kernel, str(size)], "work", kernel))
    outcomes = {
        "As captured": Outcome(local, ""),
        "--tune": search(bench, kernel, f"{kernel}-walk", *macros),
        "--tune --exhaustive": search(bench, kernel, f"{kernel}-all", *macros, "--exhaustive"),
    }
    times_ns: dict[tuple[str, str], list[int]] = {(it.local, it.macros): [] for it in outcomes.values()}
    for _ in range(bench.size(7, 1)):
        for (sizes, options), times in times_ns.items():
            flags = "--local", sizes, "--build-options", options, "--runs", "25"
            times.append(replay(bench, kernel, *flags, env=PINNED)["median_ns"])
    for name, it in outcomes.items():
        kernel_us = statistics.median(times_ns[it.local, it.macros]) / 1e3
        yield kernel, name, f"{it.local} {it.macros}".strip(), it.trials, it.seconds, kernel_us


def run(bench: Bench) -> None:
    kernels = [
        ("blur", bench.size(1024, 64), "1x64", []),
        ("transpose", bench.size(1024, 64), "1x1", []),
        ("row_sums", bench.size(4096, 1024), "1", ["-DWIDTH=2,4,8,16", "-DSUMS=1,2,4,8"]),
    ]
    header = ["Kernel", "", "Setting", "Trials", "Seconds", "Kernel, µs"]
    chosen = kernels[-1:] if bench.quick else kernels
    table("Tuning", header, (row for kernel in chosen for row in rows(bench, *kernel)))
