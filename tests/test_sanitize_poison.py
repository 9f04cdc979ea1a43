"""Bytes that equal the poison give no finding if a write that clscope cannot see may have left them."""

import sys

import pytest

from support import runtimes
from support.findings import sanitize
from support.programs import SOURCES, program

UNSEEN_WRITERS = ["mapping", "copied_mapping", "svm", "pointer", "unchecked", "printing", "copied_behind"]


def run(clscope, writer, written, user, status):
    # Under `--kernel`, the writer is not checked.
    flags = ["--kernel", "sum" if user == "download" else user] if writer in ("unchecked", "elsewhere") else []
    users = [user, "sum"] if flags and user == "download" else [user]
    command = [sys.executable, SOURCES / "unseen_writes.py", writer, written, *users]
    return sanitize(clscope, command, *flags, env=runtimes.pocl(), status=status)[0]


def is_named_as_unchecked(found, name):
    return any(each["kind"] == "uninitialised" and name in each["names"] for each in found["unchecked"])


@pytest.mark.parametrize("writer", UNSEEN_WRITERS)
def test_a_kernel_may_read_an_alpha_channel_that_equals_its_poison(clscope, writer):
    assert is_named_as_unchecked(run(clscope, writer, "alpha", "sum", status=0), "sum")


@pytest.mark.parametrize("writer", ["mapping", "copied_mapping", "unchecked", "printing", "copied_behind"])
def test_the_host_may_download_a_written_byte_that_equals_its_poison(clscope, writer):
    assert is_named_as_unchecked(run(clscope, writer, "ramp", "download", status=0), "clEnqueueReadBuffer")


@pytest.mark.parametrize(
    ("written", "user"),
    [
        ("byte", "sum"),
        ("short", "sum"),
        ("rgb", "sum"),
        ("stride", "sum"),
        ("ramp", "mask"),
        ("rgb", "mask"),
        ("ramp", "copy"),
        ("ramp", "dim"),
        ("ramp", "invert"),
    ],
)
def test_a_kernel_may_use_the_written_part_of_a_word_and_carry_the_rest_along(clscope, written, user):
    assert is_named_as_unchecked(run(clscope, "mapping", written, user, status=0), user)


@pytest.mark.parametrize("user", ["scale", "count", "twice", "test", "gray", "push"])
def test_a_whole_word_that_the_host_has_left_out_is_found(clscope, user):
    [finding] = run(clscope, "mapping", "all_but_a_word", user, status=1)["findings"]
    assert (finding["kernel"], finding["element"]) == (user, 50 if user == "push" else 100)


@pytest.mark.parametrize(("user", "name"), [("bright", "bright"), ("download", "clEnqueueReadBuffer")])
def test_a_long_stretch_that_the_host_has_left_out_is_found(clscope, user, name):
    assert run(clscope, "mapping", "first_half", user, status=1)["findings"][0]["name"] == name


@pytest.mark.parametrize(("indices", "found_at"), [([1000], []), ([1000, 2000], [1000]), ([-1], [65535])])
def test_poison_among_much_that_the_host_wrote_is_no_finding_if_chance_explains_it(clscope, indices, found_at):
    command = [sys.executable, SOURCES / "random_words.py", *indices]
    found, _ = sanitize(clscope, command, env=runtimes.pocl(), status=len(found_at))
    assert [finding["element"] for finding in found["findings"]] == found_at
    assert is_named_as_unchecked(found, "triple") == (not found_at)


@pytest.mark.parametrize(("user", "name"), [("peek", "peek"), ("download", "clEnqueueReadBuffer")])
def test_unseen_writes_to_other_memory_hide_nothing(clscope, user, name):
    assert run(clscope, "elsewhere", "byte", user, status=1)["findings"][0]["name"] == name


@pytest.mark.parametrize("user", ["scale", "download"])
def test_a_fill_behind_a_launch_may_write_a_whole_word_of_poison(clscope, user):
    assert run(clscope, "filled_behind", "all_but_a_word", user, status=0)["unchecked"] == []


def test_a_kernel_may_give_a_written_byte_the_value_of_its_poison_again(clscope):
    assert is_named_as_unchecked(run(clscope, "rewriting", "byte", "sum", status=0), "put")


@pytest.mark.parametrize(("first", "kernel"), list(enumerate(["pack", "group", "split", "timed"])))
def test_a_kernel_may_copy_partly_written_words(clscope, first, kernel):
    found, _ = sanitize(clscope, [program("indirectly"), "copied", first], env=runtimes.pocl(), status=0)
    assert is_named_as_unchecked(found, kernel)


@pytest.mark.parametrize(("sizes", "found_at"), [([256, 512], []), ([512, 1024], [(2, 512)])])
def test_a_line_that_was_cleared_is_tried_again_with_other_sizes(clscope, sizes, found_at):
    command = [sys.executable, SOURCES / "growing_launch.py", *sizes]
    found, _ = sanitize(clscope, command, env=runtimes.pocl(), status=len(found_at))
    assert [(finding["launch"], finding["element"]) for finding in found["findings"]] == found_at
