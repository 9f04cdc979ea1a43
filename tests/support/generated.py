"""Traces of any size, made up without running a program."""

import json
import random
from pathlib import Path

KERNELS = ["advect", "diffuse_density", "project_velocity", "reduce_sum", "apply_boundary_conditions"]
DEVICE = "Example GPU (CL_DEVICE_TYPE_GPU)"


def _intercept_second(threads: int, flows: bool) -> bytes:
    """One second of events. `@` stands for the leading digits of each time and id."""
    chance = random.Random(1)
    lines: list[str] = []

    def time(ns: int) -> str:
        return f"@{ns // 1000:06d}.{ns % 1000:03d}"

    def add(tid: object, name: str, start: int, end: int, number: int | None = None) -> None:
        place, own = f'"pid":4242,"tid":{tid}', f"@{number or 0:05d}"
        flow = f'{place},"name":"Command","cat":"Commands","ts":{time(start)},"id":{own}}},\n'
        args = "" if number is None else f',"args":{{"id":{own}}}'
        line = f'{{"ph":"X",{place},"name":"{name}","ts":{time(start)},"dur":{(end - start) / 1000:.3f}{args}}},\n'
        if flows and number is not None:
            line = f'{line}{{"ph":"s",{flow}' if isinstance(tid, int) else f'{{"ph":"f",{flow}{line}'
        lines.append(line)

    for turn in range(2000):
        index = chance.randrange(threads)
        thread, queue, at, number = 4243 + index, f"{index + 1}.1", turn * 499_000, turn * 2
        kernel = chance.choice(KERNELS)
        for _ in range(chance.randrange(1, 4)):
            add(thread, "clSetKernelArg", at, at := at + chance.randrange(100, 2000))
        add(thread, f"clEnqueueNDRangeKernel( {kernel} )", at, at := at + chance.randrange(3000, 30_000), number)
        done = at + chance.randrange(10_000, 400_000)
        add(thread, "clEnqueueReadBuffer( blocking )", at + 100, done + 30_000, number + 1)
        add(queue, kernel, at + 5000, done, number)
        add(queue, "clEnqueueReadBuffer", done + 500, done + chance.randrange(1000, 20_000), number + 1)
        add(thread, "(device timing overhead)", done + 31_000, done + chance.randrange(32_000, 50_000))
    return "".join(lines).encode()


def intercept_layer(path: Path, size: int, *, threads: int = 64, flows: bool = False) -> None:
    """Writes at least `size` bytes in the shape of the Intercept Layer's trace, with a queue for each thread."""
    names: dict[float, str] = {4243 + n: f"Host Thread {4243 + n}" for n in range(threads)}
    names |= {round(n + 1.1, 1): f"IOQ {0x7F0000001000 + n * 4096:#x}.0.0 {DEVICE}" for n in range(threads)}
    head = [
        {"ph": "M", "name": "process_name", "pid": 4242, "tid": 0, "args": {"name": "solver"}},
        {"ph": "M", "name": "clintercept_start_time", "pid": 4242, "tid": 0, "args": {"start_time": 1000}},
        *({"ph": "M", "name": "thread_name", "pid": 4242, "tid": t, "args": {"name": n}} for t, n in names.items()),
    ]
    second = _intercept_second(threads, flows)
    with path.open("wb") as file:
        file.write(("[\n" + "".join(json.dumps(event, separators=(",", ":")) + ",\n" for event in head)).encode())
        count = 0
        while file.tell() < size:
            count += 1
            file.write(second.replace(b"@", b"%d" % count))
        file.write(b'{"ph":"M","name":"clintercept_eof","pid":4242,"tid":0}\n]\n')


def ranks(folder: Path, count: int, kernels: int) -> list[Path]:
    """Writes a clscope trace for each rank of a job. Rank N starts N µs late; all have the same ids."""
    process = {"key": 0, "kind": "process", "name": "solver", "number": 100}
    thread = {"key": 1, "kind": "thread", "name": "", "number": 100}
    device = {"key": 2, "kind": "device", "name": "Example GPU", "number": 0}
    queue = {"key": 3, "kind": "queue", "name": "", "number": 1}
    host, gpu = {"pid": 100, "tid": 100}, {"pid": 100, "tid": 5_000_000}
    events: list[dict[str, object]] = [
        {"pid": 100, "ph": "M", "name": "process_name", "args": {"name": "solver", "tracks": [process]}},
        {**host, "ph": "M", "name": "thread_name", "args": {"name": "Main thread", "tracks": [thread]}},
        {**gpu, "ph": "M", "name": "thread_name", "args": {"name": "Queue 1", "tracks": [device, queue]}},
    ]
    for n in range(1, kernels + 1):
        call = {"name": "clEnqueueNDRangeKernel", "ts": n * 100, "dur": 5, "cat": "call", "flow_out": True}
        run = {"name": KERNELS[n % len(KERNELS)], "ts": n * 100 + 9, "dur": 80, "cat": "kernel", "flow_in": True}
        timing = {"queued_ns": n * 100_000 + 2000, "device_ns": 80_000}
        events.append({**host, "ph": "X", **call, "bind_id": n, "args": {"id": n, "thread": 100}})
        events.append({**gpu, "ph": "X", **run, "bind_id": n, "args": {**timing, "id": n, "queue": 1}})
    body = json.dumps(events, separators=(",", ":"))
    paths = [folder / f"rank{rank}.json" for rank in range(count)]
    for rank, path in enumerate(paths):
        origin = {"unix_ns": 1_700_000_000_000_000_001 + rank * 1000, "error_ns": 40, "host": f"node{rank // 8}"}
        facts = json.dumps({"lost": 0, "unfinished": 0, "origin": {**origin, "rank": rank}})
        path.write_text(f'{{"clscope":1,"traceEvents":{body},"otherData":{{"clscope":{facts}}}}}')
    return paths
