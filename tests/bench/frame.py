"""What a section works with: measured runs, interleaved medians and tables."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from support.process import Command, Env


@dataclass(frozen=True)
class Run:
    """One finished command. CPU time includes its children."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    """Peak resident memory of the largest process. Linux starts the count at the benchmark's own size."""
    own_peak_mb: float
    """Peak resident memory of the command's first process alone; 0 unless it was watched."""
    stdout: str
    stderr: str


def _watch_memory(pid: int) -> float:
    """Follows a process's high-water mark until it ends."""
    peak_kb = 0
    while mark := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
        peak_kb = int(mark[1])
        time.sleep(0.002)
    return peak_kb * 1024 / 1e6


@dataclass(frozen=True)
class Bench:
    """The settings of one section. Commands run in `folder`, which is deleted afterwards."""

    clscope: Path
    folder: Path
    env: Env
    """Selects the OpenCL runtime."""
    other: list[str] | None
    """Another tracer's launcher and its arguments."""
    quick: bool
    runs: int

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def measure(self, command: Command, *, env: Env | None = None, watch_memory: bool = False) -> Run:
        """Runs a command once; it must succeed."""
        words = [str(word) for word in command]
        environment = {**os.environ, **self.env, **(env or {})}
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            start = time.perf_counter()
            process = subprocess.Popen(words, cwd=self.folder, env=environment, stdout=out, stderr=err)
            own_peak_mb = _watch_memory(process.pid) if watch_memory else 0.0
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            stdout, stderr = (stream.read().decode(errors="replace") for stream in (out, err))
        if process.returncode:
            raise RuntimeError(f"{words} exited with {process.returncode}\n{stderr}")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, own_peak_mb, stdout, stderr)

    def interleave(self, variants: Mapping[str, Callable[[], Run]], runs: int | None = None) -> dict[str, list[Run]]:
        """Runs the variants in turn, round after round, so that the machine's moods hit them all alike."""
        results: dict[str, list[Run]] = {name: [] for name in variants}
        names = list(variants)
        for _ in range(runs or self.runs):
            for name in names:
                results[name].append(variants[name]())
            names = names[1:] + names[:1]
        return results


def median(runs: Iterable[Run], figure: Callable[[Run], float] = lambda run: run.seconds) -> float:
    return statistics.median(map(figure, runs))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, each row as soon as it is there."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|---|{'---:|' * (len(header) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)
