"""Files that users have stored open whole. Those in stored/ are never rewritten; a new format adds a pair."""

import gzip
from collections import Counter

import pytest

from support import ROOT
from support.trace import Trace


def facts(trace):
    return Counter(
        (each.name, each.cat, each.start, each.duration, each.args.get("device_ns")) for each in trace.slices
    )


@pytest.mark.parametrize("name", ["format-1.clrec", "format-1.json"])
def test_it_gives_the_trace_that_was_written_then(clscope, tmp_path, name):
    stored = ROOT / "tests/stored" / f"{name}.gz"
    (tmp_path / name).write_bytes(gzip.decompress(stored.read_bytes()))
    clscope.run("reshape", name, "-o", "now.json")
    now, then = Trace(tmp_path / "now.json"), Trace(stored.with_name("format-1.json.gz"))
    assert facts(now) == facts(then)
    assert (len(now.commands), now.info["lost"]) == (28, 0)
