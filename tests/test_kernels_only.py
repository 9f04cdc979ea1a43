"""Capture does no more than the plugins need."""

from collections import Counter

from support import runtimes, timeline
from support.programs import program
from support.trace import Trace


def record_counting(clscope, tmp_path, *flags):
    """The trace of eight threads with seven commands each, and how many of each kind got an event from the driver."""
    log = tmp_path / "mock.log"
    trace = clscope.record([program("queues"), "mixed", 8], *flags, env=runtimes.mock(log=log)).trace
    commands = timeline.mock_log(log, "command")
    assert len(commands) == 56, "the tracer enqueues nothing of its own"
    events = Counter(command["name"] for command in commands if command["event"])
    assert len(timeline.mock_log(log, "event freed")) == events.total()
    return trace, events


def test_only_kernels_and_what_the_program_asked_for_get_events(clscope, tmp_path):
    trace, events = record_counting(clscope, tmp_path, "--kernels-only")
    assert events == {"clEnqueueNDRangeKernel": 8, "clEnqueueWriteBuffer": 8}
    assert [command.name for command in trace.commands] == ["spin"] * 8
    assert len(trace.named("clEnqueueMapBuffer")) == 8, "the calls stay"


def test_without_it_maps_and_unmaps_are_reported(clscope, tmp_path):
    trace, events = record_counting(clscope, tmp_path)
    assert events.total() == 56
    assert Counter(each.name for each in trace.of_kind("map")) == {
        "clEnqueueMapBuffer": 8,
        "clEnqueueUnmapMemObject": 8,
    }


def test_a_writer_in_front_of_it_still_gets_everything(clscope, tmp_path):
    (tmp_path / "both.toml").write_text(
        '[[plugin]]\nname = "chrome-writer"\noutput = "all.json"\n[[plugin]]\nname = "kernels-only"\n'
        '[[plugin]]\nname = "chrome-writer"\noutput = "trace.json"\n'
    )
    trace, events = record_counting(clscope, tmp_path, "-c", "both.toml")
    assert (events.total(), len(Trace(tmp_path / "all.json").commands), len(trace.commands)) == (56, 56, 8)


def test_no_calls_leaves_the_commands(clscope, tmp_path):
    trace, _ = record_counting(clscope, tmp_path, "--no-calls")
    assert (len(trace.calls), len(trace.commands)) == (0, 56)
