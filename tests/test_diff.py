"""`clscope diff` on recorded programs."""

import json

import pytest

from support.programs import program


def record(clscope, name, steps):
    """The kernel is far shorter than a time slice, so most of its runs are undisturbed even on a busy machine."""
    return clscope.record([program("habits"), "timed", steps, 300], output=name).path


def test_two_runs_of_one_program_pass_and_a_slower_kernel_fails(clscope):
    before, again, slower = (record(clscope, f"{n}.json", steps) for n, steps in enumerate([50_000, 50_000, 150_000]))
    clscope.run("diff", before, again, "--fail-above", "10")
    found = json.loads(clscope.run("diff", before, slower, "--json", "--fail-above", "10", status=1).stdout)
    assert found["regressions"] == ["spin"]
    assert "1 regression: spin" in clscope.run("diff", before, slower, "--fail-above", "10%", status=1).stdout
    assert "slower" in clscope.run("diff", before, slower).stdout
    assert "faster" in clscope.run("diff", slower, before, "--fail-above", "10").stdout
    clscope.run("diff", before, slower, "--fail-above", "1000")


def test_a_gate_with_nothing_to_compare_does_not_pass(clscope):
    before, empty = record(clscope, "before.json", 1), clscope.record(["true"]).path
    assert "no kernel has measured times" in clscope.run("diff", before, empty, "--fail-above", "10", status=2).stderr


@pytest.mark.parametrize("limit", ["-5", "nan", "7,5", ""])
def test_a_limit_must_be_a_number(clscope, limit):
    assert "such as 10" in clscope.run("diff", "a.json", "b.json", "--fail-above", limit, status=2).stderr
