"""Compiles the C programs in tests/programs on first use."""

import fcntl
import hashlib
import os
from functools import cache
from pathlib import Path

from support import BUILD, ROOT
from support.process import run

SOURCES = ROOT / "tests" / "programs"
FLAGS = ["-std=gnu11", "-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]


def compile_c(output: Path, sources: list[Path], *flags: str) -> Path:
    """Builds `output` from the .c files among `sources`, unless it was built from the same text and flags."""
    text = b"".join(source.read_bytes() for source in sources) + " ".join([*FLAGS, *flags]).encode()
    fingerprint = hashlib.sha256(text).hexdigest()
    output.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{output}.stamp", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != fingerprint or not output.exists():
            units = [source for source in sources if source.suffix == ".c"]
            run([os.environ.get("CC", "cc"), *FLAGS, "-o", output, *units, *flags], cwd=ROOT)
            stamp.truncate(0)
            stamp.write(fingerprint)
    return output


@cache
def program(name: str, *flags: str) -> Path:
    """tests/programs/NAME.c, built with any further flags. A name that starts with `lib` is a shared library."""
    sources = [SOURCES / f"{name}.c", *sorted(SOURCES.glob("*.h"))]
    if name.startswith("lib"):
        name, flags = f"{name}.so", (*flags, "-shared", "-fPIC")
    return compile_c(BUILD / name, sources, *flags, "-Wl,--as-needed", "-lOpenCL", "-ldl", "-lm")
