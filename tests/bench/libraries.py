"""The real libraries whose kernels the benchmark runs."""

import sys

from bench.frame import Bench
from bench.turns import TURN_MS
from support.process import Command
from support.programs import SOURCES

# Without this, OpenCV uses only a GPU.
ANY_DEVICE = {"OPENCV_OPENCL_DEVICE": ":ALL:0"}


def libraries(bench: Bench) -> list[str]:
    return ["opencv"] if bench.quick else ["clblast", "opencv", "openmm"]


def optical_flow(bench: Bench) -> Command:
    """A frame takes up to 6 ms on a GPU."""
    return [sys.executable, SOURCES / "stacks" / "flow.py", bench.size(TURN_MS // 6, 1)]


def library_command(library: str) -> Command:
    return [sys.executable, SOURCES / "libraries.py", library]
