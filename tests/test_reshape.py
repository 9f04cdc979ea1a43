"""`clscope reshape` on other tools' traces, judged by Perfetto."""

import gzip
import json
import os
import pty
import signal
import subprocess
from collections import Counter

import pytest

from support import generated, perfetto
from support.trace import Trace

LINKS = "select a.name a, b.name b from flow join slice a on a.id = slice_out join slice b on b.id = slice_in"


def event(ph, name, ts, tid=1, pid=1, **members):
    return {"ph": ph, "name": name, "ts": ts, "pid": pid, "tid": tid, **members}


def span(name, ts, dur, tid=1, pid=1, **members):
    return event("X", name, ts, tid, pid, dur=dur, **members)


def named(kind, name, tid=0, pid=1, **members):
    return {"ph": "M", "name": f"{kind}_name", "pid": pid, "tid": tid, "args": {"name": name}, **members}


def reshape(clscope, content, *flags):
    """Reshapes bytes, text or a JSON value; checks that doing it again changes nothing."""
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
    (clscope.folder / "in.json").write_bytes(content)
    said = clscope.run("reshape", "in.json", *flags, "-o", "out.json").stderr
    clscope.run("reshape", "out.json", *flags, "-o", "again.json")
    out = clscope.folder / "out.json"
    assert (clscope.folder / "again.json").read_bytes() == out.read_bytes()
    return out, said


def shown(path):
    return Counter(tuple(row.values()) for row in perfetto.query(path, perfetto.SLICES)[0])


def links(path):
    return sorted((row["a"], row["b"]) for row in perfetto.query(path, LINKS)[0])


def intercept_layer(*commands):
    queue = "{} 0x7f00{}.0.0 Some GPU (CL_DEVICE_TYPE_GPU)"
    return [
        *commands,
        span("clEnqueueNDRangeKernel( blur )", 1, 2, 11, args={"id": 0}),
        span("clEnqueueReadBuffer( blocking )", 4, 2, 12, args={"id": 1}),
        named("thread", queue.format("IOQ", 1), 1.1),
        named("thread", queue.format("OOQ", 2), 2.1),
    ]


def stages(name, start, tid, number):
    parts = enumerate(["Queued", "Submitted", "Execution"])
    return [span(f"{name} ({stage})", start + n, 1, tid, args={"id": number}) for n, stage in parts]


def kineto_gpu(name, cat, ts, stream, number):
    return span(name, ts, 5, stream, 0, cat=cat, args={"stream": stream, "correlation": number})


DIALECTS = {
    "plain": intercept_layer(
        span("blur", 10, 5, 1.1, args={"id": 0}), span("clEnqueueReadBuffer", 20, 5, 2.1, args={"id": 1})
    ),
    "in stages": intercept_layer(*stages("blur", 10, 1.1, 0), *stages("clEnqueueReadBuffer", 20, 7.2, 1)),
    "per kernel": intercept_layer(
        span("blur", 10, 5, "blur", args={"id": 0}),
        span("clEnqueueReadBuffer", 20, 5, "clEnqueueReadBuffer", args={"id": 1}),
    ),
    "kineto": {
        "deviceProperties": [{"id": 0, "name": "Some GPU"}],
        "traceEvents": [
            span("cudaLaunchKernel", 1, 2, 11, cat="cuda_runtime", args={"correlation": 5}),
            span("cudaMemcpyAsync", 4, 2, 12, cat="cuda_runtime", args={"correlation": 6}),
            kineto_gpu("blur", "kernel", 10, 7, 5),
            kineto_gpu("Memcpy DtoH (Device -> Pinned)", "gpu_memcpy", 20, 8, 6),
        ],
    },
    "rocprof": {
        "traceEvents": [
            {},
            *(named("process", name, pid=pid, sort_index=0) for pid, name in [(2, "CPU HIP API"), (6, "GPU0")]),
            span("hipLaunchKernel", "1", "2", "11", "2"),
            span("hipMemcpy", "4", "2", "12", "2"),
            span("blur", "10", "5", "1", "6", args={"DurationNs": "5432"}),
            span("CopyDeviceToHost", "20", "5", "2", "6"),
        ]
    },
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_dialect_collapses_to_one_host_row_and_one_device_row(clscope, dialect):
    out, said = reshape(clscope, DIALECTS[dialect], "--collapse")
    trace = Trace(out)
    each = 3 if dialect == "in stages" else 1
    assert [s.cat for s in trace.slices] == ["call"] * 2 + ["kernel"] * each + ["transfer"] * each
    assert [call.args["thread"] for call in trace.calls] == [11, 12]
    assert {trace.track_of(c) for c in trace.commands} == {
        f"Device 0: {'GPU0' if dialect == 'rocprof' else 'Some GPU'}"
    }
    assert len({command.args["queue"] for command in trace.commands}) == 2
    if dialect != "rocprof":
        assert [trace.call_of(command) for command in trace.commands[::each]] == trace.calls
    assert shown(out) == shown(clscope.folder / "in.json")
    assert perfetto.rows(out) == 2
    assert not said


@pytest.mark.parametrize("dialect", DIALECTS)
def test_filters_know_a_dialect(clscope, dialect):
    out, _ = reshape(clscope, DIALECTS[dialect], "--kernels-only", "--no-calls")
    assert {s.name.split()[0] for s in Trace(out).slices} == {"blur"}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_collapsed_dialect_reports_as_the_original_does(clscope, dialect):
    out, _ = reshape(clscope, DIALECTS[dialect], "--collapse")
    assert clscope.run("report", out, "--json").stdout == clscope.run("report", "in.json", "--json").stdout


EVENTS = [named("thread", "wörker"), span("a", 1.5, 2), span('b "\\', 4, 1, args={"list": [1, {"k": None}]})]
LINES = ",\n".join(json.dumps(each, ensure_ascii=False) for each in EVENTS)
FORMS = {
    "object": {"traceEvents": EVENTS},
    "no closing bracket": f"[{LINES}",
    "trailing comma": f"[{LINES},\n",
    "trailing comma and bracket": f"[{LINES},]",
    "empty events": f"[{{}},{LINES},{{ }}]",
    "metadata last": EVENTS[1:] + EVENTS[:1],
    "numbers in strings": [{k: str(v) if isinstance(v, int | float) else v for k, v in e.items()} for e in EVENTS],
    "exponents": f"[{LINES}]".replace("1.5", "15e-1"),
    "indented, CRLF": json.dumps(EVENTS, indent=2).replace("\n", "\r\n"),
    "byte-order mark": f"[{LINES}]".encode("utf-8-sig"),
    "UTF-16": f"[{LINES}]".encode("utf-16"),
    "gzip": gzip.compress(f"[{LINES}]".encode(), mtime=0),
    "gzip in parts": gzip.compress(b"[", mtime=0) + gzip.compress(f"{LINES}]".encode(), mtime=0),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_trace(clscope, form):
    clean = reshape(clscope, EVENTS)[0].read_bytes()
    out, said = reshape(clscope, FORMS[form])
    assert (out.read_bytes(), said) == (clean, "")
    assert [(s.name, s.start, s.end) for s in Trace(out).slices] == [("a", 1500, 3500), ('b "\\', 4000, 5000)]


def test_standard_input_to_standard_output(clscope):
    clean = reshape(clscope, EVENTS)[0].read_text()
    assert clscope.run("reshape", "-", "-o", "-", stdin=json.dumps(EVENTS)).stdout == clean


@pytest.mark.parametrize("pack", [bytes, lambda text: gzip.compress(text + b"padding" * 9, 0)[: -8 - 63]])
def test_a_last_event_cut_short_is_reported(clscope, pack):
    out, said = reshape(clscope, pack(f"[{LINES}".encode()[:-20]))
    assert [s.name for s in Trace(out).slices] == ["a"]
    assert "in.json: line 3, column 1" in said
    assert "cut short" in said


def test_long_timestamps_keep_their_nanoseconds(clscope):
    text = json.dumps({"traceEvents": [span("a", 111, 0.002), span("b", 222, 0.001)], "baseTimeNanoseconds": 5})
    out, _ = reshape(clscope, text.replace("111", "1695835542514261.123").replace("222", "1695835542514261.125"))
    assert shown(out) == {("a", 0, 2): 1, ("b", 2, 1): 1}
    trace = Trace(out)
    assert trace.info["origin"]["source_ns"] == 1695835542514261123
    assert trace.document["baseTimeNanoseconds"] == trace.info["origin"]["unix_ns"] == 1695835542514261128


def test_timestamps_of_19_whole_digits(clscope):
    out, _ = reshape(clscope, [span("a", 1695835542514261123, 1), span("b", 1695835542514261124, 1)])
    assert [s.start for s in Trace(out).slices] == [0, 1000]
    assert Trace(out).info["origin"]["source_ns"] == "1695835542514261123000"


MIXED = [
    event("E", "outer", 20, args={"late": 1}),
    event("B", "inner", 12),
    event("B", "outer", 10, args={"early": 1}),
    {"ph": "E", "ts": 15, "pid": 1, "tid": 1},
    event("B", "never ends", 30),
    span("on a named thread", 11, 30, "worker", "service"),
    event("b", "request", 11, cat="net", id="0x1f"),
    event("e", "request", 33, 2, cat="net", id="0x1f"),
    event("I", "mark", 13, s="t"),
    event("C", "memory", 14, args={"used": 1.5, "free": 7}),
]


@pytest.mark.parametrize("flags", [[], ["--collapse-threads"]])
def test_perfetto_sees_every_kind_of_event_as_before(clscope, flags):
    out, _ = reshape(clscope, MIXED, *flags)
    asked = [perfetto.SLICES, "select ts, value from counter", "select key from args where key like 'args.%'"]
    before, after = (perfetto.query(path, *asked) for path in (clscope.folder / "in.json", out))
    assert len(before[0]) == 6
    for old, new in zip(before, after, strict=True):
        assert {str(row) for row in old} == {str(row) for row in new} - {str({"key": "args.unfinished"})}


def test_slices_that_perfetto_dropped_come_back(clscope):
    out, _ = reshape(clscope, [span("a", 0, 10), span("b", 5, 10)])
    assert len(shown(clscope.folder / "in.json")) == 1
    perfetto.assert_shows(out)
    assert len(shown(out)) == 2


def test_what_is_not_understood_passes_through(clscope):
    carried = [
        event("O", "object", 5, id2={"local": "0x1"}, args={"snapshot": {"big": 2**70}}),
        event("P", "sample", 6, 2, args={}),
        {"ph": "M", "name": "num_cpus", "pid": 1, "tid": 0, "ts": 0, "args": {"number": 16}},
        {"ph": "?", "anything": [1, 2]},
    ]
    known = span("a", 1, 2, cat="mine", tts=7, cname="good", args={"x": -1.25, "y": "z"})
    file = {"traceEvents": [known, *carried], "displayTimeUnit": "ns", "otherData": {"version": "9"}}
    after = json.loads(reshape(clscope, file, "--collapse-threads")[0].read_text())
    assert [each for each in carried if each not in after["traceEvents"]] == []
    moved = next(each for each in after["traceEvents"] if each["ph"] == "X")
    assert (moved | known | {"tid": moved["tid"]}) == moved
    assert known.keys() <= moved.keys()
    assert (after["displayTimeUnit"], after["otherData"]["version"]) == ("ns", "9")


@pytest.mark.parametrize("flags", [[], ["--collapse"]])
def test_flows_stay_with_their_slices(clscope, flags):
    def step(ph, ts, tid, number, **members):
        return event(ph, "flow", ts, tid, cat="c", id=number, **members)

    # The filler puts the steps far from their slices, as rocprof does.
    slices = [span("a", 0, 20, 1), span("b", 5, 20, 2), span("c", 32, 5, 3), span("d", 35, 9, 4), span("e", 36, 1, 2)]
    filler = [span("filler", 100 + n, 1, 5) for n in range(70_000)]
    steps = [step("s", 10, 1, 1), step("f", 30, 4, 1), step("s", 10, 2, 2), step("f", 36, 3, 2, bp="e")]
    out, _ = reshape(clscope, [*steps[:1], *slices, *filler, *steps[1:]], *flags)
    assert links(out) == [("a", "d"), ("b", "c")]


def test_the_intercept_layers_flows_link_each_call_to_its_command(clscope):
    generated.intercept_layer(clscope.folder / "made.json", 4_000_000, flows=True)
    out, _ = reshape(clscope, (clscope.folder / "made.json").read_bytes(), "--collapse")
    same = "extract_arg(a.arg_set_id, 'args.id') = extract_arg(b.arg_set_id, 'args.id')"
    errors, linked = perfetto.query(out, perfetto.IMPORT_ERRORS, f"{LINKS} where {same}")
    assert (errors, len(linked)) == ([], len(Trace(out).commands))
    clscope.run("reshape", "in.json", "--kernels-only", "-o", "kernels.json")
    errors, linked = perfetto.query(clscope.folder / "kernels.json", perfetto.IMPORT_ERRORS, LINKS)
    assert (errors, len(linked)) == ([], len(Trace(out).kernels))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1, column 1 (byte 0): the file is empty"),
        ("name,ts\n", "line 1, column 1 (byte 0): this is neither"),
        ('{"name": "a package"}', "line 1, column 22 (byte 21): no `traceEvents`"),
        ('{"traceEvents": 5}', "line 1, column 17 (byte 16): expected an array of events"),
        ("[1, 2]", "line 1, column 2 (byte 1): expected an event"),
        ('[\n{"name": "Ann"}]', "line 2, column 1 (byte 2): this is not a trace"),
        ('[{"name": "An', "line 1, column 2 (byte 1): the file ends inside its first event"),
        ('[{"ph":"X"},\n {"ph" "X"}]', "line 2, column 8 (byte 20): expected `:`"),
        ("[]\n[]", "line 2, column 1 (byte 3): there is more text"),
        pytest.param(
            '[{"a":"' + "x" * 2**26, "line 1, column 2 (byte 1): one event or member may be 64 MiB", id="long"
        ),
    ],
)
def test_what_is_not_a_trace_is_refused_and_nothing_is_written(clscope, content, message):
    (clscope.folder / "in.json").write_text(content)
    (clscope.folder / "out.json").write_text("earlier")
    assert f"in.json: {message}" in clscope.run("reshape", "in.json", "-o", "out.json", status=2).stderr
    assert (clscope.folder / "out.json").read_text() == "earlier"
    assert sorted(path.name for path in clscope.folder.iterdir()) == ["in.json", "out.json"]
    assert clscope.run("reshape", "in.json", "-o", "-", status=2).stdout == ""


def test_a_file_can_be_reshaped_onto_itself(clscope):
    out, _ = reshape(clscope, DIALECTS["plain"], "--collapse")
    clscope.run("reshape", "in.json", "--collapse", "-o", "in.json")
    assert (clscope.folder / "in.json").read_bytes() == out.read_bytes()


def test_device_tracks_can_be_named_by_pattern(clscope):
    events = [named("thread", f"npu0 ring {n}", n) for n in (1, 2)] + [span("a", 0, 1, 1, cat="x"), span("b", 2, 1, 2)]
    assert "found no device tracks" in reshape(clscope, events, "--collapse")[1]
    (clscope.folder / "p.toml").write_text("[[plugin]]\nname = 'collapse-per-device'\ntracks = '(npu\\d) ring'")
    out, said = reshape(clscope, events, "-c", "p.toml")
    assert ({Trace(out).track_of(s) for s in Trace(out).slices}, said) == ({"Device 0: npu0"}, "")


def test_a_long_run_shows_progress_on_a_terminal(clscope):
    # More than the reader and the writer can hold between them.
    generated.intercept_layer(clscope.folder / "in.json", 40_000_000)
    ours, theirs = pty.openpty()
    command = [clscope.binary, "reshape", "in.json", "-o", "-"]
    with subprocess.Popen(command, cwd=clscope.folder, stdout=subprocess.PIPE, stderr=theirs) as process:
        # It has begun once there is output, and cannot finish while the rest is not read.
        assert process.stdout.read(1)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.communicate()
    os.write(theirs, b"\n")
    screen = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    # On a busy machine the first bar can still be empty.
    assert screen.startswith(b"\rclscope: [") and b"\rclscope: [#" in screen
    assert process.returncode == 0


def test_a_thousand_ranks_merge_by_wall_clock_with_few_descriptors(clscope):
    paths = generated.ranks(clscope.folder, 1000, 3)
    command = ["prlimit", "--nofile=256", clscope.binary, "reshape", *reversed(paths), "-o", "job.json"]
    said = clscope.untraced(command).stderr
    assert "aligned by wall clock, with an uncertainty of 40 ns" in said
    trace = Trace(clscope.folder / "job.json")
    assert len({kernel.args["id"] for kernel in trace.kernels}) == len(trace.kernels) == 3000
    assert all(trace.call_of(k).pid == k.pid and k.args["queued_ns"] == k.start - 7000 for k in trace.kernels)
    firsts = {trace.process_names[call.pid]: call.start for call in reversed(trace.calls)}
    assert firsts == {f"solver (rank {n} on node{n // 8})": 100_000 + n * 1000 for n in range(1000)}
    assert trace.info["origin"]["unix_ns"] == 1_700_000_000_000_000_001


def test_other_tools_traces_merge_without_mixing(clscope):
    for name in "ab":
        steps = [event("s", "f", 1, cat="c", id=1), event("f", "f", 5, 2, cat="c", id=1, bp="e")]
        events = [span(f"{name} from", 0, 2), span(f"{name} to", 4, 2, 2), *steps]
        (clscope.folder / f"{name}.json").write_text(json.dumps({"traceEvents": events, "made_by": name}))
    assert "none has a wall-clock time" in clscope.run("reshape", "a.json", "b.json", "-o", "out.json").stderr
    trace = Trace(clscope.folder / "out.json")
    assert links(trace.path) == [("a from", "a to"), ("b from", "b to")]
    assert sorted(trace.process_names.values()) == ["a.json", "b.json"]
    assert [each["members"] for each in trace.info["origin"]["inputs"]] == [{"made_by": "a"}, {"made_by": "b"}]


def test_what_plugins_print_stays_out_of_a_trace_on_standard_output(clscope):
    (clscope.folder / "in.json").write_text(json.dumps([span("a", 0, 1, 1)]))
    result = clscope.run("reshape", "in.json", "--plugin", "summary", "-o", "-")
    assert json.loads(result.stdout)["traceEvents"] and "0 commands" in result.stderr


def test_a_pipeline_that_writes_nothing_is_refused(clscope):
    (clscope.folder / "in.json").write_text("[]")
    assert "nothing would be written" in clscope.run("reshape", "in.json", "--plugin", "stages", status=2).stderr


def test_an_interrupt_leaves_no_unfinished_file(clscope):
    command = [clscope.binary, "reshape", "-", "-o", "out.json"]
    with subprocess.Popen(command, cwd=clscope.folder, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so it has begun to read when this returns.
        process.stdin.write(b" " * (1 << 22))
        assert list(clscope.folder.iterdir())
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not list(clscope.folder.iterdir())


@pytest.mark.parametrize("plugin", ["stages", "counters", "critical-path"])
def test_a_second_pass_adds_nothing(clscope, plugin):
    clscope.run("reshape", generated.ranks(clscope.folder, 1, 50)[0], "-o", "plain.json")
    for source, output in [("plain.json", "once.json"), ("once.json", "twice.json")]:
        assert not clscope.run("reshape", source, "--plugin", plugin, "-o", output).stderr
    counts = []
    for name in ["plain.json", "once.json", "twice.json"]:
        events = Trace(clscope.folder / name).document["traceEvents"]
        counts.append(Counter((each["name"], each["ts"]) for each in events if each["ph"] != "M"))
    assert counts[0] < counts[1] == counts[2]


def test_stages_are_not_added_to_the_intercept_layers_own_and_need_queued_times(clscope):
    out, said = reshape(clscope, DIALECTS["in stages"], "--plugin", "stages")
    assert (len(Trace(out).commands), said) == (6, "")
    assert "`stages` added nothing" in reshape(clscope, DIALECTS["plain"], "--plugin", "stages")[1]


def test_a_kernel_in_stages_counts_under_its_plain_name(clscope):
    (clscope.folder / "plain.json").write_text(json.dumps(DIALECTS["plain"]))
    trace = Trace(reshape(clscope, DIALECTS["in stages"], "--plugin", "per-kernel")[0])
    rows = ["Queued: blur on device 0", "Submitted: blur on device 0", "blur on device 0"]
    assert [trace.track_of(kernel) for kernel in trace.kernels] == rows
    for command in (["report", "in.json"], ["diff", "plain.json", "out.json"]):
        assert [row["name"] for row in json.loads(clscope.run(*command, "--json").stdout)["kernels"]] == ["blur"]


@pytest.mark.parametrize("plugin", ["'filter'\nnames = 'outer'", "'time-window'\nto = '12us'"])
def test_filters_say_how_many_events_they_cannot_judge(clscope, plugin):
    (clscope.folder / "p.toml").write_text(f"[[plugin]]\nname = {plugin}")
    events = [*MIXED[:4], *MIXED[6:8], {"ph": "M", "name": "num_cpus", "pid": 1, "args": {"number": 16}}]
    assert "passed 2 events unfiltered" in reshape(clscope, events, "-c", "p.toml")[1]


def test_a_traces_notes_are_not_told_as_news(clscope):
    out, said = reshape(clscope, EVENTS, "--collapse")
    (note,) = Trace(out).info["notes"]
    assert said == f"clscope: {note}\n"
    assert clscope.run("reshape", out, "-o", "again.json").stderr == f"clscope: said when the trace was made: {note}\n"


def test_a_format_that_is_only_written_is_refused_as_such(clscope):
    clscope.run("reshape", "-", "-o", "out.parquet", stdin=json.dumps(EVENTS))
    assert "cannot read it back" in clscope.run("report", "out.parquet", status=2).stderr


def test_perfettos_format_keeps_flows_with_one_id_apart_and_marks_an_unclosed_slice(clscope):
    events = [event("B", "open", 0, 2)]
    for n, name in enumerate("abcd"):
        events += [span(name, 20 * n, 10), span(name.upper(), 20 * n, 10, 3, bind_id=7, flow_out=True, flow_in=n == 3)]
        events += [event(ph, "flow", 20 * n + at, cat="c", id=1) for ph, at in [("s", 5), ("f", 15)] if n < 3]
    events.append(event("f", "flow", 65, cat="c", id=1, bp="e"))
    said = clscope.run("reshape", "-", "-o", "out.pftrace", stdin=json.dumps(events)).stderr
    assert "1 flow step after the end" in said
    marked = "select name from slice where extract_arg(arg_set_id, 'debug.unfinished')"
    linked, unfinished = perfetto.query(clscope.folder / "out.pftrace", LINKS, marked)
    assert sorted(row["a"] + row["b"] for row in linked) == ["CD", "ab", "bc", "cd"]
    assert unfinished == [{"name": "open"}]


def test_perfettos_format_counts_the_flow_that_it_forgot(clscope):
    def flow(start, end, number, times):
        leaves = span(start, times[0], 1, bind_id=number, flow_out=True)
        return [leaves, span(end, times[1], 1, bind_id=number, flow_in=True)]

    # `cd` is the second flow with its id. `ef` is as long, but is the first with its id and keeps its arrow.
    others = 2 * 65_536
    late = 20 + others
    events = [*flow("a", "b", 1, [0, 2]), *flow("e", "f", 2, [4, late]), *flow("c", "d", 1, [6, late + 2])]
    events += [span("other", 10 + n, 1, bind_id=10 + n, flow_out=True) for n in range(others)]
    events.sort(key=lambda each: each["ts"])
    said = clscope.run("reshape", "-", "-o", "out.pftrace", stdin=json.dumps(events)).stderr
    (linked,) = perfetto.query(clscope.folder / "out.pftrace", LINKS)
    assert sorted(row["a"] + row["b"] for row in linked) == ["ab", "ef"]
    assert said == "clscope: the .pftrace file leaves out 1 flow step whose flow began over 65,536 flows earlier\n"
