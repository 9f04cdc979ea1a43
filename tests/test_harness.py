"""The judge of traces must be able to say no."""

import json

import pytest

from support import perfetto
from support.trace import Trace


def write_trace(path, *spans):
    events = [{"ph": "X", "name": "k", "pid": 1, "tid": tid, "ts": ts, "dur": dur} for tid, ts, dur in spans]
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def test_overlaps_on_two_lanes_are_shown_to_the_nanosecond(tmp_path):
    path = write_trace(tmp_path / "t.json", (2, 1.001, 2.002), (3, 2.5, 7))
    assert [(each.start, each.end) for each in Trace(path).slices] == [(1001, 3003), (2500, 9500)]
    perfetto.assert_shows(path)
    assert perfetto.rows(path) == 2


def test_overlaps_on_one_lane_are_refused(tmp_path):
    path = write_trace(tmp_path / "t.json", (2, 1, 2), (2, 2.5, 7))
    with pytest.raises(AssertionError, match=r"import errors|1 missing"):
        perfetto.assert_shows(path)
