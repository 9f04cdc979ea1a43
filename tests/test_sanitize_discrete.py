"""`clscope sanitize` on a runtime that a layer has given the habits of a discrete GPU."""

import json

import pytest

from support import runtimes
from support.findings import FAULTS, sanitize, summary
from support.programs import program


def discrete(**settings):
    return runtimes.pocl() | {"OPENCL_LAYERS": f"{program('libdiscrete')}:{program('libusm')}"} | settings


def reasons(found):
    return [each["reason"] for each in found["unchecked"] if "watchpoint" not in each["reason"]]


@pytest.mark.parametrize("name", [name for name, (_, [kind, *_]) in FAULTS.items() if kind != "race"])
def test_scans_in_wide_work_groups_find_and_place_a_planted_fault(clscope, name):
    found, result = sanitize(clscope, [program("planted"), name], env=discrete())
    assert [summary(finding) for finding in found["findings"]] == [FAULTS[name][1]], result.stderr


def test_scans_in_wide_work_groups_leave_the_repaired_twins_clean(clscope):
    found, _ = sanitize(clscope, [program("planted"), "repaired"], env=discrete(), status=0)
    assert (found["findings"], reasons(found)) == ([], [])


def test_commands_that_a_driver_holds_back_behind_a_user_event_are_not_waited_for(clscope):
    found, result = sanitize(clscope, [program("discrete"), "held_back"], env=discrete(), status=0)
    assert (result.stdout, found["checked"]["launches"], reasons(found)) == ("6\n", 22, [])


def test_unordered_launches_beside_a_user_event_keep_each_others_changes(clscope):
    _, result = sanitize(clscope, [program("discrete"), "counting"], status=0)
    assert result.stdout == f"{-200 * 64}\n"


def test_a_wait_for_a_queue_that_is_flushed_later_is_checked(clscope):
    found, result = sanitize(clscope, [program("discrete"), "flushed_late"], env=discrete(LAZY="1"), status=0)
    assert (result.stdout, reasons(found)) == ("10\n", [])


@pytest.mark.parametrize("wants_svm", [0, 1])
def test_spare_copies_make_room_for_the_program(clscope, wants_svm):
    command = [program("discrete"), "crowded", wants_svm]
    found, result = sanitize(clscope, command, env=discrete(ROOM="4096"), status=0)
    assert (result.stdout, found["checked"]["launches"]) == ("1\n", 1)


@pytest.mark.parametrize("settings", [{}, {"BUSY": "1"}], ids=["idle", "busy"])
def test_a_large_buffer_gets_poison_and_keeps_what_the_program_writes(clscope, settings):
    found, result = sanitize(clscope, [program("discrete"), "large"], env=discrete(**settings))
    assert result.stdout == "7 1\n"
    assert [each["details"] for each in found["findings"]] == [["That is 65,532 bytes, from byte 4 to byte 65,535."]]


def test_copies_that_serve_again_get_no_sub_buffers_that_overlap(clscope):
    found, _ = sanitize(clscope, [program("discrete"), "similar"], env=discrete(APART="1"), status=0)
    assert found["checked"]["launches"] == 20


def test_a_kernel_with_two_results_by_chance_gets_no_finding(clscope):
    found, _ = sanitize(clscope, [program("discrete"), "gambling"], env=discrete(), status=0)
    assert found["findings"] == []
    assert "its result differs from run to run" in reasons(found)


def test_host_memory_that_cannot_be_read_is_said_to_be_unchecked(clscope):
    found, _ = sanitize(clscope, [program("discrete"), "unreadable"], status=0)
    assert sorted(reasons(found)) == ["its host memory could not be read", "its host memory could not be watched"]


@pytest.mark.parametrize(("mode", "shared", "is_refused"), [(1, 0, True), (2, 0, False), (3, 1, False)])
def test_sub_buffers_that_the_driver_keeps_apart_stay_so(clscope, mode, shared, is_refused):
    log = clscope.folder / "log"
    driver = runtimes.mock(arguments=2, platform_name="NVIDIA CUDA", log=log)
    found, _ = sanitize(clscope, [program("launches"), "parts", mode], env=driver, status=0)
    assert any("sub-buffers overlap" in reason for reason in reasons(found)) == is_refused
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert {line["shared"] for line in lines if line["what"] == "sub-buffers"} == {shared}
