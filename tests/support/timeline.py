"""Rules that the times in any trace must keep."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import accumulate, pairwise
from pathlib import Path

from support.trace import Json, Slice, Trace


def grouped(slices: Iterable[Slice], key: Callable[[Slice], Hashable]) -> list[list[Slice]]:
    groups = defaultdict(list)
    for each in slices:
        groups[key(each)].append(each)
    return list(groups.values())


def by_queue(commands: Iterable[Slice]) -> list[list[Slice]]:
    return grouped(commands, lambda command: (command.pid, command.args["queue"]))


def by_lane(slices: Iterable[Slice]) -> list[list[Slice]]:
    return grouped(slices, lambda each: (each.pid, each.lane))


def most_at_once(slices: Iterable[Slice]) -> int:
    """The fewest lanes that can hold these slices."""
    steps = sorted(step for each in slices for step in ((each.start, 1), (each.end, -1)))
    return max(accumulate(change for _, change in steps))


def assert_no_overlap(slices: Iterable[Slice]) -> None:
    for earlier, later in pairwise(slices):
        assert earlier.end <= later.start, f"{earlier} overlaps {later}"


def assert_causal(trace: Trace, waits: tuple[str, ...] = ("clFinish",)) -> None:
    """Each command's times are in order, and lie between its call and the next of `waits` on that call's thread.

    It also ends after the commands in its wait list.
    """
    commands = {command.args["id"]: command for command in trace.commands}
    assert len(commands) == len(trace.commands) > 0, "every command has an id of its own"
    checked = 0
    for calls in grouped(trace.calls, lambda call: (call.pid, call.args["thread"])):
        pending = []
        for call in calls:
            if command := commands.get(call.args.get("id")):
                times = [call.start, command.args["queued_ns"], command.args["submit_ns"], command.start, command.end]
                assert times == sorted(times), f"{command} is out of order with itself or {call}"
                for earlier in commands.keys() & set(command.args.get("waits_for", [])):
                    assert commands[earlier].end <= command.end, f"{command} ends before {commands[earlier]}"
                pending.append(command)
            while pending and call.name in waits:
                command = pending.pop()
                assert command.end <= call.end, f"{command} ends after {call}"
                checked += 1
    assert checked == len(commands), f"{checked} of {len(commands)} commands lie between a call and a wait"


def assert_in_order(trace: Trace) -> None:
    """The commands of each queue never overlap."""
    for commands in by_queue(trace.commands):
        assert_no_overlap(commands)


def mock_log(path: Path, what: str) -> list[Json]:
    """The entries of one kind in the mock driver's log."""
    return [entry for entry in map(json.loads, path.read_text().splitlines()) if entry["what"] == what]
