"""Any function of the program that the driver calls may tell the host that commands are complete."""

import pytest

from support import runtimes
from support.findings import sanitize
from support.programs import program


@pytest.mark.parametrize(
    ("mode", "first"), [("destroyed", 0), ("freed", 0), ("native", 0), ("native", 1), ("begun", 0)]
)
def test_a_program_may_wait_for_any_callback(clscope, mode, first):
    command = [program("indirectly"), mode, first]
    _, result = sanitize(clscope, command, env=runtimes.pocl(), status=0)
    assert "(clEnqueueReadBuffer): only a completion callback orders it" in result.stderr
    assert mode == "native" or "(clEnqueueWriteBuffer): a destructor, a native kernel or the like" in result.stderr
    assert result.stdout == clscope.untraced(command, env=runtimes.pocl()).stdout


def test_a_launch_that_has_begun_is_not_complete(clscope):
    found, _ = sanitize(clscope, [program("indirectly"), "begun", 1], env=runtimes.pocl())
    assert [(finding["kind"], finding["kernel"]) for finding in found["findings"]] == [("race", "root")]


def test_a_callback_that_sets_a_user_event_counts_as_a_wait(clscope):
    found, _ = sanitize(clscope, [program("indirectly"), "continued"], env=runtimes.pocl(), status=0)
    assert found["unchecked"] == []
