"""What a third-party plugin costs, as a shared library and as WebAssembly."""

from functools import partial
from pathlib import Path

from bench.frame import Bench, table
from bench.tracers import Figure, medians, reported, traced, workload
from support.plugins import example
from support.process import Command

KINDS = {"so": "shared library", "wasm": "WebAssembly"}
NAMES = ["pass-through", "anonymise"]


def run(bench: Bench) -> None:
    launches = bench.size(200_000, 10_000)
    bench.measure(traced(bench, workload("launches", launches, 1), "--keep-recording", "recording"))
    stopwatch = example("stopwatch", "so")

    def timed(*plugins: Path) -> Command:
        flags = [f"--plugin={plugin}" for plugin in (stopwatch, *plugins, stopwatch)]
        return [bench.clscope, "reshape", "recording", *flags, "-o", "/dev/null"]

    def added(commands: dict[str, Command], figure: Figure) -> dict[str, float]:
        runs = bench.interleave({name: partial(bench.measure, command) for name, command in commands.items()})
        figures = medians(runs, figure)
        return {name: figures[name] - figures["none"] for name in figures}

    files = {f"{name}.{kind}": example(name, kind) for name in NAMES for kind in KINDS}
    ns = added({"none": timed(), **{name: timed(file) for name, file in files.items()}}, reported("ns"))
    ms = added(
        {name: [bench.clscope, "plugins", file] for name, file in {"none": Path("no-calls"), **files}.items()},
        lambda run: run.cpu_seconds * 1000,
    )
    table(
        f"What one plugin adds to the median batch of {2 * launches:,} events, half of them kernels",
        ["plugin", *(f"{kind}, {unit}" for unit in ("ns per event", "ms to load") for kind in KINDS.values())],
        ([name, *(figures[f"{name}.{kind}"] for figures in (ns, ms) for kind in KINDS)] for name in NAMES),
    )
