"""Runs `clscope sanitize`, and reads which faults planted.c has."""

import json
import re
from typing import Any

from support.clscope import Clscope
from support.process import Command, Env, Result
from support.programs import SOURCES


def _planted_faults() -> dict[str, tuple[int, list[object]]]:
    faults = {}
    for number, line in enumerate((SOURCES / "planted.c").read_text().splitlines(), 1):
        if function := re.match(r"static void (\w+)\(void\)", line):
            name = function[1]
        if expected := re.search(r"/\* expect (.*) \*/", line):
            words = [int(word) if word[-1].isdigit() else word for word in expected[1].split()]
            faults[name] = (number, [*words, None, None, None, None][:5])
    return faults


FAULTS = _planted_faults()
"""For each function of planted.c, the line that has its fault and the `summary` of what must be found there."""


def sanitize(
    clscope: Clscope, command: Command, *flags: str, env: Env | None = None, status: int = 1
) -> tuple[Any, Result]:
    result = clscope.run("sanitize", *flags, "-o", "found.json", "--", *command, env=env, status=status)
    return json.loads((clscope.folder / "found.json").read_text()), result


def summary(finding: dict[str, object]) -> list[object]:
    return [finding[key] for key in ("kind", "kernel", "launch", "argument", "element")]
