"""Writes traces with chosen slices, in the form that clscope reads as the Intercept Layer's."""

import random
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Span(NamedTuple):
    """A kernel on the queue `row` or, if `row` is 100 or more, a call on that thread. Times are nanoseconds."""

    row: int
    name: str
    start: int
    duration: int


def write(path: Path, spans: Iterable[Span]) -> Path:
    """Queues below 50 are on one device, and the others on a second device of the same name."""
    spans = list(spans)
    lines = ['{"ph":"M","name":"clintercept_start_time","pid":7,"tid":0,"args":{"start_time":1}}']
    tids = {span.row: str(span.row) if span.row >= 100 else f"{span.row}.1" for span in spans}
    for row, tid in tids.items():
        name = f"Host Thread {row}" if row >= 100 else f"OOQ 0x{row:x}.0.{row // 50} Model 9 (CL_DEVICE_TYPE_GPU)"
        lines.append(f'{{"ph":"M","name":"thread_name","pid":7,"tid":{tid},"args":{{"name":"{name}"}}}}')
    for row, name, start, duration in spans:
        times = f'"ts":{start // 1000}.{start % 1000:03},"dur":{duration // 1000}.{duration % 1000:03}'
        lines.append(f'{{"ph":"X","pid":7,"tid":{tids[row]},"name":"{name}",{times}}}')
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n")
    return path


def crowd(count: int, rows: range, shortest: int = 1) -> list[Span]:
    """Slices in random order. They overlap, and their times are so coarse that many start or end together."""
    chance = random.Random(count)
    prefix = "clCall" if rows.start >= 100 else "kernel"
    return [
        Span(chance.choice(rows), f"{prefix}{n % 7}", 333 * chance.randrange(count), 333 * chance.randint(shortest, 6))
        for n in range(count)
    ]
