"""A recording, the trace written while it was made, and that trace read again all say the same."""

import json

import pytest

from support.programs import program
from support.trace import Trace

PIPELINES = [[], ["--collapse"]]


def record(clscope, command, *flags, recording="run.clrec"):
    name, *arguments = command.split()
    return clscope.record([program(name), *arguments], *flags, "--keep-recording", recording).path


@pytest.mark.parametrize("flags", PIPELINES)
@pytest.mark.parametrize("command", ["commands buffers", "demo"])
def test_live_and_later_and_twice_give_the_same_bytes(clscope, command, flags):
    live = record(clscope, command, *flags)
    assert Trace(live).commands
    for source in ("run.clrec", live):
        clscope.run("reshape", source, *flags, "-o", "later.json")
        assert (clscope.folder / "later.json").read_bytes() == live.read_bytes(), source


@pytest.mark.parametrize("overlaps", ["lanes", "one-row"])
def test_a_collapsed_trace_reports_as_its_recording_does(clscope, overlaps):
    (clscope.folder / "p.toml").write_text(f"[[plugin]]\nname = 'chrome-writer'\noverlaps = '{overlaps}'")
    live = record(clscope, "commands buffers", "-c", "p.toml", "--collapse")
    reports = [json.loads(clscope.run("report", source, "--json").stdout) for source in ("run.clrec", live)]
    assert reports[0] == reports[1]


def test_a_recording_and_a_trace_merge_by_wall_clock(clscope):
    first = Trace(record(clscope, "commands buffers", recording="first.clrec"))
    second = Trace(record(clscope, "commands buffers"))
    assert "aligned by wall clock" in clscope.run("reshape", second.path, "first.clrec", "-o", "both.json").stderr
    gap = second.info["origin"]["unix_ns"] - first.info["origin"]["unix_ns"]
    both = Trace(clscope.folder / "both.json")
    assert [s.start for s in both.slices] == [s.start for s in first.slices] + [s.start + gap for s in second.slices]
    assert all(both.call_of(command).pid == command.pid for command in both.commands)
