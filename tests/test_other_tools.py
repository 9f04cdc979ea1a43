"""What clscope makes of each tool's trace, and of times that cannot be true. The inputs are made up."""

import copy
import gzip
import json

import pytest

from support.trace import Trace


def span(cat, name, pid, tid, ts, dur, **args):
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}


def cuda(name, ts, dur, number, pid=900, tid=900):
    return span("cuda_runtime", name, pid, tid, ts, dur, correlation=number)


def kernel(name, ts, dur, number, pid=0, tid=7, **args):
    return span("kernel", name, pid, tid, ts, dur, correlation=number, stream=tid, **args)


def reshape(clscope, content, *flags):
    (clscope.folder / "in.json").write_text(json.dumps(content))
    said = clscope.run("reshape", "in.json", *flags, "-o", "out.json").stderr
    return Trace(clscope.folder / "out.json"), said


def report(clscope, source):
    """The tables of a report. Its notes name the file."""
    return {**json.loads(clscope.run("report", source, "--json").stdout), "notes": None}


def unitrace(call, command, ts, dur, number):
    top = 2**32 - 1
    step = {"ph": "s", "cat": f"Flow_H2D_{number}_0", "name": "dep", "pid": 900, "tid": 900, "id": number}
    return [
        span("cpu_op", call, 900, 900, number, 1),
        {**step, "ts": number},
        span("gpu_op", command, top, top, ts, dur, id=str(number)),
    ]


def record(start, end, number, **members):
    times = {"start_timestamp": 10**12 + start * 1000, "end_timestamp": 10**12 + end * 1000}
    return {**times, "correlation_id": {"internal": number}, "thread_id": 900, **members}


# Each uploads for 200 µs, and then runs `gemm` for 1,000 µs on 64 work-items.
TOOLS = {
    "kineto": [
        cuda("cudaMemcpyAsync", 1, 1, 1),
        cuda("cudaLaunchKernel", 3, 1, 3),
        span("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 0, 7, 10, 200, correlation=1),
        kernel("gemm", 220, 1000, 3, grid=[2, 1, 1], block=[32, 1, 1]),
    ],
    "kineto, where the program has the ids of a stream": [
        cuda("cudaMemcpyAsync", 1, 1, 1, pid=1, tid=7),
        cuda("cudaLaunchKernel", 3, 1, 3, pid=1, tid=7),
        span("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 1, 7, 10, 200, correlation=1),
        kernel("gemm", 220, 1000, 3, pid=1, grid=[2, 1, 1], block=[32, 1, 1]),
    ],
    "onnx runtime": [
        span("Session", "model_run", 900, 900, 0, 1300),
        span("Api", "hipMemcpyAsync", 900, 900, 1, 1),
        span("Api", "hipLaunchKernel", 900, 900, 3, 1),
        span("Kernel", "MemcpyHostToDevice", -1, -1, 10, 200, stream="7", grid_x="-1"),
        span("Kernel", "gemm", -1, -1, 220, 1000, stream="13", grid_x="2", block_x="32"),
    ],
    "rocprofv2": [
        {"ph": "M", "name": "process_name", "pid": 2, "sort_index": 1, "args": {"name": "GPU"}},
        {"ph": "M", "name": "process_name", "pid": 3, "sort_index": 2, "args": {"name": "COPY"}},
        span("COPY", "CopyHostToDevice", 3, 1, "10", "200", cid=1),
        span("CPU", "hipMemcpyAsync", 1, 900, "1", "1", cid=1),
        span("CPU", "hipLaunchKernel", 1, 900, "3", "1", cid=3),
        span("GPU", "gemm", 2, 1, "220", "1000", cid=3),
    ],
    "rocprofv3": {
        "rocprofiler-sdk-tool": [
            {
                "agents": [{"id": {"handle": 1}, "type": 1}, {"id": {"handle": 2}, "type": 2, "name": "gfx90a"}],
                "strings": {
                    "buffer_records": [
                        {"operations": ["hipMemcpyAsync", "hipLaunchKernel"]},
                        {"operations": ["MEMORY_COPY_NONE", "MEMORY_COPY_HOST_TO_DEVICE"]},
                    ]
                },
                "kernel_symbols": [{"kernel_id": 5, "kernel_name": "_Z4gemmv.kd", "formatted_kernel_name": "gemm"}],
                "buffer_records": {
                    "hip_api": [record(1, 2, 1, kind=0, operation=0), record(3, 4, 3, kind=0, operation=1)],
                    "memory_copy": [record(10, 210, 1, kind=1, operation=1, dst_agent_id={"handle": 2})],
                    "kernel_dispatch": [
                        record(220, 1220, 3, dispatch_info={"kernel_id": 5, "grid_size": {"x": 64, "y": 1, "z": 1}})
                    ],
                },
            }
        ]
    },
    "unitrace on OpenCL": [
        *unitrace("clEnqueueWriteBuffer", "clEnqueueWriteBuffer[64 bytes]", 10, 200, 1),
        *unitrace("clEnqueueNDRangeKernel", "gemm[SIMD32 {64; 1; 1} {32; 1; 1}]", 220, 1000, 3),
    ],
    "unitrace on Level Zero": [
        *unitrace("zeCommandListAppendMemoryCopy", "zeCommandListAppendMemoryCopy(M2D)[64]", 10, 200, 1),
        *unitrace("zeCommandListAppendLaunchKernel", "gemm[SIMD32 {2; 1; 1} {32; 1; 1}]", 220, 1000, 3),
        {"ph": "M", "name": "thread_name", "pid": 2**32 - 1, "tid": 2**32 - 1, "args": {"name": "L0 Engine<0,0>"}},
    ],
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tools_calls_and_commands_are_understood_in_every_format(clscope, tool):
    trace, said = reshape(clscope, TOOLS[tool])
    upload, gemm = trace.commands
    assert (said, [call.args.get("meaning", "opencl") for call in trace.calls]) in [
        ("", ["enqueue", "launch"]),
        ("", ["opencl", "opencl"]),
    ]
    assert (upload.cat, upload.args["direction"], upload.end - upload.start) == ("transfer", "to device", 200_000)
    assert gemm.args.get("global") == (None if tool == "rocprofv2" else [64, 1, 1])
    if tool != "onnx runtime":
        assert [trace.call_of(command) for command in trace.commands] == trace.calls

    direct = report(clscope, "in.json")
    assert [(row["name"], row["total_ns"]) for row in direct["kernels"]] == [("gemm", 1_000_000)]
    clscope.run("reshape", "in.json", "-o", "out.pftrace")
    assert report(clscope, "out.json") == report(clscope, "out.pftrace") == direct


def rocprofv3(operations=(), messages=None, **tables):
    """The trace in `TOOLS` with further tables, whose records of kind 2 have these operations."""
    content = copy.deepcopy(TOOLS["rocprofv3"])
    (process,) = content["rocprofiler-sdk-tool"]
    process["strings"]["buffer_records"].append({"operations": operations})
    process["strings"]["marker_api"] = [{"key": key, "value": text} for key, text in (messages or {}).items()]
    process["buffer_records"].update(tables)
    return content


@pytest.mark.parametrize(
    "ranges", [["roctxRangePushA", "roctxRangeStartA"], ["roctxThreadRangeA", "roctxProcessRangeA"]], ids=["old", "new"]
)
def test_rocprofv3s_roctx_records_are_ranges_and_marks(clscope, ranges):
    markers = [
        record(5, 5, 10, kind=2, operation=0),
        record(6, 8, 11, kind=2, operation=1),
        record(0, 1300, 12, kind=2, operation=1),
        record(7, 1400, 13, kind=2, operation=2),
        record(1500, 1501, 14, kind=2, operation=1),
        record(1600, 1601, 15, kind=2, operation=3),
    ]
    # A range with the name of a wait is no wait: the commands that outlast it keep their times.
    messages = {10: "ready", 11: "hipDeviceSynchronize", 12: "step", 13: "overlapping"}
    content = rocprofv3(["roctxMarkA", *ranges, "roctxProfilerPause"], messages, marker_api=markers)
    trace, said = reshape(clscope, content)
    assert [(each.name, each.start // 1000, each.end // 1000) for each in trace.of_kind("range")] == [
        ("step", 0, 1300),
        ("hipDeviceSynchronize", 6, 8),
        ("overlapping", 7, 1400),
        (ranges[0], 1500, 1501),
    ]
    assert [(each.name, each.start) for each in trace.instants] == [("ready", 5000)]
    assert [call.name for call in trace.calls] == ["hipMemcpyAsync", "hipLaunchKernel", "roctxProfilerPause"]
    assert ([command.duration for command in trace.commands], said) == ([200_000, 1_000_000], "")

    direct = report(clscope, "in.json")
    assert "step" in [row["name"] for row in direct["ranges"]]
    clscope.run("reshape", "in.json", "-o", "out.pftrace")
    assert report(clscope, "out.json") == report(clscope, "out.pftrace") == direct


def test_rocprofv3s_processes_each_have_their_own_roctx_messages(clscope):
    markers = [record(0, 9, 10, kind=2, operation=0)]
    parts = [rocprofv3(["roctxThreadRangeA"], {10: name}, marker_api=markers) for name in "ab"]
    processes = [{**part["rocprofiler-sdk-tool"][0], "metadata": {"pid": pid}} for pid, part in enumerate(parts, 1)]
    trace, _ = reshape(clscope, {"rocprofiler-sdk-tool": processes})
    assert sorted(each.name for each in trace.of_kind("range")) == ["a", "b"]


def test_rocprofv3s_rccl_records_are_calls(clscope):
    content = rocprofv3(["ncclAllReduce"], hip_api=[], rccl_api=[record(3, 9, 3, kind=2, operation=0)])
    trace, said = reshape(clscope, content)
    call = trace.call_of(trace.kernels[0])
    assert (call.name, call.duration, said) == ("ncclAllReduce", 6000, "")


def test_rocprofv3s_tables_that_are_not_read_are_named(clscope):
    content = rocprofv3(scratch_memory=[], memory_allocation=[record(1, 2, 20)], of_a_later_version=[{}, {}])
    (process,) = content["rocprofiler-sdk-tool"]
    content["rocprofiler-sdk-tool"].append({**process, "callback_records": {"counter_collection": [{}]}})
    _, said = reshape(clscope, content)
    tables = "1 record of `counter_collection`, 2 records of `memory_allocation`, 4 records of `of_a_later_version`"
    assert said.endswith(f"rocprofv3 is only partly understood: clscope leaves out {tables}\n")


def test_two_tools_in_one_file_each_get_their_rows(clscope):
    trace, said = reshape(clscope, TOOLS["rocprofv2"] + TOOLS["unitrace on OpenCL"])
    assert (len(trace.calls), len(trace.kernels), said) == (4, 2, "")


def test_a_fill_stays_on_the_device(clscope):
    trace, _ = reshape(clscope, [span("gpu_memset", "Memset (Device)", 0, 7, 10, 20, correlation=1)])
    assert trace.commands[0].args["direction"] == "on device"


def test_a_trace_that_is_partly_understood_says_so(clscope):
    strange = [span("gpu_teleport", "beam", 0, 7, 2000, 5, correlation=9), kernel("backwards", 3000, -4, 10)]
    _, said = reshape(clscope, TOOLS["kineto"] + strange)
    assert "Kineto is only partly understood: no total has 2 slices, the first being `beam`" in said


def test_a_kernel_cannot_outlast_the_wait_for_it(clscope):
    launches = [cuda("cudaLaunchKernel", number, 1, number) for number in (1, 2)]
    kernels = [kernel("add", 100, 3_000_000, 1), kernel("gemm", 200, 900, 2)]
    trace, said = reshape(clscope, [*kernels, *launches, cuda("cudaDeviceSynchronize", 10, 1100, 3)])
    add, gemm = trace.kernels
    assert (add.end, add.args["estimated"], add.args["source_dur"]) == (gemm.start, True, 3_000_000)
    assert "estimated" not in gemm.args
    assert "`add` cannot outlast the wait that returned at 1.11 ms" in said


def test_a_kernel_without_times_does_not_stretch_the_trace(clscope):
    now = 1_700_000_000_000_000
    launches = [cuda("cudaLaunchKernel", now + number, 1, number) for number in (1, 2)]
    step = {"ph": "f", "cat": "ac2g", "name": "ac2g", "id": 2, "pid": 0, "tid": 7, "ts": 0, "bp": "e"}
    trace, said = reshape(clscope, [*launches, kernel("gemm", now + 11, 1000, 1), kernel("gemm", 0, 0, 2), step])
    assert [(each.start, each.end) for each in trace.kernels] == [(10_000, 1_010_000), (1_010_000, 1_010_000)]
    assert min(each.get("ts", 0) for each in trace.document["traceEvents"]) == 0
    assert "1 command untimed" in said


def test_a_clock_that_is_a_little_off_is_reported_and_not_corrected(clscope):
    trace, said = reshape(clscope, [cuda("cudaLaunchKernel", 500, 1, 1), kernel("gemm", 200, 1000, 1)])
    assert (trace.kernels[0].start, trace.kernels[0].end) == (200_000, 1_200_000)
    assert "clock is off by 300 µs or more" in said


def test_overlapping_slices_that_are_written_as_adjacent_pairs_keep_their_ends(clscope):
    spans = [(0, 100), (10, 120), (20, 140)]
    edges = [{"ph": ph, "name": "a", "ts": ts} for pair in spans for ph, ts in zip("BE", pair, strict=True)]
    trace, _ = reshape(clscope, edges)
    assert [(each.start // 1000, each.end // 1000) for each in trace.slices] == spans


def test_too_many_open_slices_are_refused(clscope):
    packed = gzip.compress(b"[") + gzip.compress(b'{"ph":"B","ts":1},\n' * 100_000) * 1000
    (clscope.folder / "in.json.gz").write_bytes(packed)
    said = clscope.run("reshape", "in.json.gz", "-o", "out.pftrace", status=2).stderr
    assert "line 1000001, column 1" in said
    assert "1,000,000 slices that have begun and not ended at most" in said


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"SQLite format 3\0", "--output-format json"), (b"\n\x0c" + b"\x40\x01" * 6, "reads only its own")],
)
def test_rocprofv3s_other_formats_are_refused_with_what_to_do(clscope, content, message):
    (clscope.folder / "results").write_bytes(content)
    assert message in clscope.run("report", "results", status=2).stderr


def test_onnx_runtime_on_rocm_has_its_copies_and_streams(clscope):
    events = [
        span("Session", "model_run", 900, 900, 0, 1300),
        span("Kernel", "hipMemcpyAsync", -1, -1, 10, 600, stream="0x55d0c0a01000", kind="H2D"),
        span("Kernel", "hipMemsetAsync", -1, -1, 620, 5, stream="0x55d0c0a01000", size="64"),
        span("Kernel", "gemm", -1, -1, 220, 300, stream="0x55d0c0a02000", grid_x="2", block_x="32"),
    ]
    trace, said = reshape(clscope, events)
    found = report(clscope, "in.json")
    assert [row["name"] for row in found["kernels"]] == ["gemm"] and not said
    assert [(row["direction"], row["total_ns"]) for row in found["transfers"]] == [
        ("to device", 600_000),
        ("on device", 5_000),
    ]
    assert [command.args.get("bytes") for command in trace.commands if "Memset" in command.name] == [64]


@pytest.mark.parametrize("command", [["reshape", "in.json", "-o", "-"], ["diff", "--json", "in.json", "in.json"]])
def test_json_on_the_screen_holds_no_control_character(clscope, command):
    reshape(clscope, [kernel("a\x9b2J\x1b[0m", 0, 10, 1)])
    shown = clscope.run(*command).stdout
    assert r"a\u009b2J\u001b[0m" in shown and "\x9b" not in shown
