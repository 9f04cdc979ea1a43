"""Speed, memory and file size of the Parquet writer, beside the Chrome writer's."""

from functools import partial

from bench.frame import Bench, median, table
from bench.tracers import traced, workload


def run(bench: Bench) -> None:
    rows: list[list[object]] = []
    for launches in bench.size(100_000, 1_000), bench.size(1_000_000, 10_000):
        bench.measure(traced(bench, workload("launches", launches), "--keep-recording", "run.clrec"))
        reshape = {
            file: partial(bench.measure, [bench.clscope, "reshape", "run.clrec", "-o", file], watch_memory=True)
            for file in ("out.parquet", "out.json")
        }
        for file, runs in bench.interleave(reshape).items():
            ns = median(runs, lambda run: run.cpu_seconds) * 1e9 / (2 * launches)
            size = (bench.folder / file).stat().st_size / (2 * launches)
            rows.append([file, 2 * launches, ns, size, median(runs, lambda run: run.own_peak_mb)])
    table("Reshaping a recording", ["output", "slices", "CPU ns per slice", "bytes per slice", "peak MB"], rows)
