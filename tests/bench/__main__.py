"""Measures clscope's speed and memory, and prints Markdown tables of medians."""

import argparse
import importlib
import os
import pkgutil
import re
import shlex
import tempfile
from pathlib import Path

from bench import sections
from bench.frame import Bench
from support import clscope_binary, runtimes


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else os.uname().machine}, {cores} cores, load {os.getloadavg()[0]:.1f}"


def main() -> None:
    modules = {
        found.name: importlib.import_module(f"{sections.__name__}.{found.name}")
        for found in pkgutil.iter_modules(sections.__path__)
    }
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {n:12}{str(m.__doc__).splitlines()[0]}" for n, m in modules.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    parser.add_argument("--other", type=shlex.split, metavar="'LAUNCHER ARGS'", help="another tracer, to compare with")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    parser.add_argument("--runs", type=int, help="runs behind each median (default: 7, or 1 with --quick)")
    parser.add_argument("--driver", metavar="LIBRARY", help="such as libnvidia-opencl.so.1 (default: PoCL)")
    options = parser.parse_args()
    if unknown := sorted(set(options.sections) - set(modules)):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(modules)}")

    print(machine())
    for name in options.sections or modules:
        print(f"\n## {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="clscope-bench-") as folder:
            bench = Bench(
                clscope=clscope_binary(),
                folder=Path(folder),
                env=runtimes.only(options.driver) if options.driver else runtimes.pocl(),
                other=options.other,
                quick=options.quick,
                runs=options.runs or (1 if options.quick else 7),
            )
            modules[name].run(bench)


main()
