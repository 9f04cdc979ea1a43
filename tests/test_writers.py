"""What Perfetto makes of the two trace formats, on slices chosen to be awkward."""

import json
from collections import Counter

import pytest

from support import made_up, perfetto
from support.made_up import Span
from support.timeline import assert_no_overlap, by_lane, most_at_once
from support.trace import Trace

FORMATS = ["out.json", "out.pftrace"]


def reshaped(clscope, spans, output, *flags):
    clscope.run("reshape", made_up.write(clscope.folder / "in.json", spans), *flags, "-o", output)
    return clscope.folder / output


def assert_exact(path, spans, where="1"):
    """Returns the number of rows in Perfetto's UI."""
    errors, slices, rows = perfetto.query(
        path, perfetto.IMPORT_ERRORS, f"{perfetto.SLICES} where {where}", perfetto.ROWS
    )
    assert not errors
    assert Counter((s["name"], s["ts"], s["dur"]) for s in slices) == Counter(span[1:] for span in spans)
    return rows[0]["n"]


def test_a_collapsed_device_takes_the_fewest_lanes_and_they_are_adjacent(clscope):
    spans = made_up.crowd(2000, range(46, 54))
    path = reshaped(clscope, spans, "out.json.gz", "--collapse")
    trace = Trace(path)
    devices = {trace.track_of(kernel) for kernel in trace.kernels}
    assert len(devices) == 2 and all("Model 9" in device for device in devices)
    fewest = 0
    for device in devices:
        kernels = [kernel for kernel in trace.kernels if trace.track_of(kernel) == device]
        lanes = sorted({kernel.lane for kernel in kernels})
        assert lanes == list(range(lanes[0], lanes[0] + most_at_once(kernels)))
        assert len({kernel.args["queue"] for kernel in kernels}) == 4
        fewest += len(lanes)
    for lane in by_lane(trace.kernels):
        assert_no_overlap(lane)
    assert assert_exact(path, spans) == fewest


def test_collapsed_tracks_are_one_row_each_in_perfettos_format(clscope):
    spans = made_up.crowd(2000, range(46, 54), shortest=0) + made_up.crowd(1000, range(100, 104), shortest=0)
    assert assert_exact(reshaped(clscope, spans, "out.pftrace", "--collapse"), spans) == 3


def test_the_one_row_option(clscope):
    spans = made_up.crowd(2000, range(46, 54), shortest=0) + made_up.crowd(1000, range(100, 104), shortest=0)
    (clscope.folder / "p.toml").write_text('[[plugin]]\nname = "chrome-writer"\noverlaps = "one-row"\n')
    path = reshaped(clscope, spans, "out.json", "--collapse", "-c", "p.toml")
    assert assert_exact(path, spans, "extract_arg(arg_set_id, 'args.track_label') is null") == 3


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.parametrize("flags", [[], ["--collapse"]])
def test_more_unsorted_slices_than_are_laid_out_together(clscope, output, flags):
    spans = made_up.crowd(20_000, range(1, 4), shortest=0) + made_up.crowd(30_000, range(100, 102), shortest=0)
    assert_exact(reshaped(clscope, spans, output, *flags), spans)


@pytest.mark.parametrize("output", FORMATS)
def test_piles_of_slices(clscope, output):
    spans = [Span(1, "stuck", n, 10_000 - n) for n in range(3000)]
    spans += [Span(100, "clNested", n, 2000 - 2 * n) for n in range(1000)]
    spans += [Span(row, "empty", 20_000, 0) for row in (2, 101) for _ in range(1000)]
    assert_exact(reshaped(clscope, spans, output, "--collapse"), spans)


@pytest.mark.parametrize("output", FORMATS)
def test_nested_calls_stay_on_their_threads_row(clscope, output):
    calls = [("clFirst", 0, 4), ("clSecond", 4, 6), ("clOuter", 0, 10), ("clNext", 10, 1)]
    path = reshaped(clscope, [Span(100, *call) for call in calls], output)
    (slices,) = perfetto.query(
        path, "select s.name, depth, tid from slice s join thread_track t on t.id = track_id join thread using (utid)"
    )
    assert {s["name"]: s["depth"] for s in slices} == {"clOuter": 0, "clFirst": 1, "clSecond": 1, "clNext": 0}
    assert {s["tid"] for s in slices} == {100}


def test_perfettos_format_carries_other_tools_events(clscope):
    def event(ph, name, ts, tid=1, **more):
        return {"ph": ph, "name": name, "ts": ts, "pid": 1, "tid": tid, "cat": "x", **more}

    events = [
        event("X", "send", 0, dur=10, args={"to": {"port": 80}}),
        event("s", "message", 5, id=1),
        event("f", "message", 15, tid=2, id=1),
        event("X", "receive", 20, tid=2, dur=10, bind_id="0x2", flow_out=True),
        event("X", "reply", 40, dur=1, bind_id="0x2", flow_in=True),
        event("i", "tick", 50),
        event("b", "job", 1, id="0xa"),
        event("e", "job", 61, id="0xa"),
        event("C", "load", 3, args={"user": 1.5, "system": 2}),
        event("N", "object", 4, id=3),
    ]
    (clscope.folder / "in.json").write_text(json.dumps(events))
    result = clscope.run("reshape", "in.json", "-o", "out.pftrace")
    assert "leaves out 1 event of kinds that only JSON can hold" in result.stderr
    errors, slices, flows, counters, notes = perfetto.query(
        clscope.folder / "out.pftrace",
        perfetto.IMPORT_ERRORS,
        "select name, dur, extract_arg(arg_set_id, 'debug.to.port') port from slice order by ts",
        "select a.name a, b.name b from flow join slice a on a.id = slice_out join slice b on b.id = slice_in",
        "select name, value from counter join counter_track t on t.id = track_id",
        "select str_value from metadata where name = 'cr-clscope.notes'",
    )
    assert not errors
    assert "leaves out 1 event" in notes[0]["str_value"]
    assert {s["name"]: s["dur"] for s in slices} == {
        "send": 10_000,
        "job": 60_000,
        "receive": 10_000,
        "reply": 1000,
        "tick": 0,
    }
    assert slices[0]["port"] == 80
    assert [(flow["a"], flow["b"]) for flow in flows] == [("send", "receive"), ("receive", "reply")]
    assert {counter["name"]: counter["value"] for counter in counters} == {"load user": 1.5, "load system": 2}
