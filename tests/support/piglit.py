"""Runs piglit's OpenCL tests on PoCL, traced and untraced, and compares the results."""

import argparse
import ast
import gzip
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from support import clscope_binary
from support.clscope import Clscope
from support.process import Command

Outcome = tuple[int, list[str]]
"""A test's exit status and its result lines, one for each subtest and the last for the whole."""


def tests(pattern: str = "") -> dict[str, Command]:
    """The command of each installed test whose name matches."""
    home = next(Path("/usr/lib").glob("*/piglit"))
    found: dict[str, Command] = {}
    for test in ElementTree.fromstring(gzip.decompress((home / "tests/cl.xml.gz").read_bytes())):
        value = ast.literal_eval(test[0].attrib["value"])
        program, *arguments = ["cl-program-tester", home / value] if test.get("type") == "cl_prog" else value
        found[test.attrib["name"]] = [home / "bin" / program, *arguments]
    return {name: command for name, command in found.items() if re.search(pattern, name)}


def _outcome(status: int, stdout: str) -> Outcome:
    return status, re.findall(r"^PIGLIT: (.*)", stdout, re.MULTILINE)


def run_both(clscope: Clscope, command: Command) -> tuple[Outcome, Outcome]:
    """The outcomes of a test, untraced and traced. The trace must be whole."""
    untraced = clscope.untraced(command, status=None)
    traced = clscope.record(command, status=None)
    assert traced.trace.info["lost"] == 0, traced.stderr
    return _outcome(untraced.returncode, untraced.stdout), _outcome(traced.status, traced.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/piglit", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the tests whose names match")
    tally: Counter[str] = Counter()
    lines = 0
    for name, command in tests(parser.parse_args().pattern).items():
        with tempfile.TemporaryDirectory() as folder:
            untraced, traced = run_both(Clscope(clscope_binary(), Path(folder), Path(folder)), command)
        result = re.search(r'"result": "(\w+)"', "".join(untraced[1]))
        verdict = "DIFFERENT" if traced != untraced else f"same ({result[1] if result else 'crash'})"
        print(f"{verdict:13} {name}", *([untraced, traced] if traced != untraced else []), flush=True)
        tally[verdict] += 1
        lines += len(untraced[1])
    print(f"{tally.total()} tests, {lines} results:", ", ".join(f"{n} {verdict}" for verdict, n in tally.most_common()))
    return 1 if tally["DIFFERENT"] or not tally else 0


if __name__ == "__main__":
    sys.exit(main())
