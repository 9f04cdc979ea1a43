"""`clscope sanitize` finds each planted fault, and leaves correct programs as they are."""

import pytest

from support import counting, runtimes
from support.findings import FAULTS, sanitize, summary
from support.plugins import FIXTURES, c_plugin
from support.programs import program


@pytest.fixture
def with_usm(driver):
    return driver | {"OPENCL_LAYERS": str(program("libusm"))}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_once_and_placed(clscope, with_usm, name):
    line, expected = FAULTS[name]
    found, result = sanitize(clscope, [program("planted"), name], env=with_usm)
    assert [summary(finding) for finding in found["findings"]] == [expected], result.stderr
    [finding] = found["findings"]
    assert finding["certain"]
    assert (finding["stack"][0]["function"], finding["stack"][0]["line"]) == (name, line)
    assert f"planted.c:{line} in {name}" in result.stderr


def test_the_repaired_twins_are_clean(clscope, with_usm):
    found, result = sanitize(clscope, [program("planted"), "repaired"], env=with_usm, status=0)
    assert found["findings"] == []
    assert [each for each in found["unchecked"] if "watchpoint" not in each["reason"]] == [], result.stderr
    assert found["checked"]["launches"] > len(FAULTS) >= 30


def test_a_race_names_both_commands_and_the_event(clscope):
    found, _ = sanitize(clscope, [program("planted"), "read_after_write"])
    [finding] = found["findings"]
    assert (finding["other"]["kernel"], finding["other"]["queue"], finding["queue"]) == ("fill", 1, 2)
    assert finding["other"]["stack"][0]["line"] == finding["stack"][0]["line"] - 1
    assert finding["advice"] == "Put the event of fill in the wait list of scale."


def test_a_correct_program_gives_its_own_output_and_no_finding(clscope, driver):
    command = [program("sanitized"), "correct"]
    found, result = sanitize(clscope, command, env=driver, status=0)
    assert result.stdout == clscope.untraced(command, env=driver).stdout
    assert (found["findings"], found["checked"]["launches"]) == ([], 25)


def test_threads_that_share_a_queue_and_a_buffer_lose_no_update(clscope, driver):
    found, result = sanitize(clscope, [program("sanitized"), "threads", 200], env=driver, status=0)
    assert result.stdout == "-800\n"
    assert found["checked"]["launches"] + sum(each["count"] for each in found["unchecked"]) == 800


@pytest.mark.parametrize(("prints", "expected"), [(0, "3\n"), (1, "run\nrun\nrun\n3\n")])
def test_a_kernel_with_side_effects_runs_once_though_a_thread_joins_its_queue(clscope, prints, expected):
    layer = {"OPENCL_LAYERS": str(program("libawkward"))}
    found, result = sanitize(clscope, [program("sanitized"), "joined", prints], env=layer, status=0)
    assert result.stdout == expected
    assert found["checked"]["launches"] == 1


def test_a_printf_from_a_build_option_prints_once(clscope, driver):
    found, result = sanitize(clscope, [program("sanitized"), "logging"], env=driver, status=0)
    assert (result.stdout, found["checked"]["launches"]) == ("log 7\n", 1)


@pytest.mark.parametrize("name", ["pocl", "rusticl"])
def test_memory_that_the_program_releases_is_destroyed(clscope, name):
    found, result = sanitize(clscope, [program("released")], env=runtimes.REAL[name](), status=0)
    assert (result.stdout, found["checked"]["launches"]) == ("2\n", 6), result.stderr


def test_a_callback_that_waits_for_the_enqueuing_thread_is_no_deadlock(clscope, driver):
    _, result = sanitize(clscope, [program("sanitized"), "blocked_callback"], env=driver, status=0)
    assert result.stdout == "sum 1024\n"


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_launch_that_a_user_event_cancels_fails_as_it_does_untraced(clscope, driver, is_silent):
    if is_silent:
        driver |= {"OPENCL_LAYERS": str(program("libawkward")), "SILENT": "1"}
    found, result = sanitize(clscope, [program("sanitized"), "cancelled"], env=driver, status=2)
    assert result.stdout == "1\n"
    assert [each["reason"] for each in found["unchecked"]] == ["the launch failed"]


def test_a_nan_among_floats_that_are_declared_as_bytes_is_found_once(clscope, driver):
    found, _ = sanitize(clscope, [program("sanitized"), "disguised"], env=driver)
    [finding] = found["findings"]
    assert (summary(finding), finding["certain"]) == (["nan", "cast", 1, 1, 36], False)


def test_a_new_nan_is_found_in_a_late_launch_though_each_inherits_one(clscope):
    found, _ = sanitize(clscope, [program("sanitized"), "masked", 17])
    assert [summary(finding) for finding in found["findings"]] == [["nan", "root", 17, 1, 90]]
    # Only that launch and the first need an experiment.
    assert [each["count"] for each in found["unchecked"] if "it repeats" in each["reason"]] == [18]


def test_a_new_nan_is_told_from_an_inherited_one_by_its_payload(clscope):
    found, _ = sanitize(clscope, [program("sanitized"), "summing"])
    assert [summary(finding) for finding in found["findings"]] == [["nan", "rows", 1, 1, 40]]


def test_an_inherited_nan_is_no_finding_though_it_outlasts_finite_inputs(clscope):
    found, _ = sanitize(clscope, [program("sanitized"), "narrow_domains"], status=0)
    unclear, by_value = found["unchecked"]
    assert (unclear["names"][:3], unclear["count"]) == (["aligned", "gathered", "both"], 7)
    assert by_value["names"] == ["fill"]


@pytest.mark.parametrize("inherits", [0, 1])
def test_a_nan_that_stands_for_an_outlier_is_no_finding(clscope, driver, inherits):
    sanitize(clscope, [program("sanitized"), "rejecting", inherits], env=driver, status=0)


def test_a_search_for_a_sentinel_ends_in_experiments_too(clscope, driver):
    found, _ = sanitize(clscope, [program("sanitized"), "searching"], env=driver, status=0)
    assert found["unchecked"] == []


def test_a_missing_first_value_gets_a_neighbours_in_an_experiment(clscope, driver):
    found, _ = sanitize(clscope, [program("sanitized"), "doubling"], env=driver, status=0)
    assert found["unchecked"] == []


def test_no_experiment_unmasks_a_bad_index(clscope, driver):
    found, _ = sanitize(clscope, [program("sanitized"), "unreached"], env=driver, status=0)
    assert ["bad index" in each["reason"] for each in found["unchecked"]] == [True]


@pytest.mark.parametrize("writer", range(5), ids=["kernel", "upload", "mapping", "printing", "word"])
def test_a_written_byte_that_equals_its_poison_is_no_finding(clscope, driver, writer):
    sanitize(clscope, [program("sanitized"), "mimicking", writer], env=driver, status=0)


@pytest.mark.parametrize(
    ("is_upload", "flags"), [(0, []), (1, []), (0, ["--kernel", "stamp,widen"])], ids=["kernel", "upload", "unchecked"]
)
def test_a_word_that_is_completed_with_the_values_of_its_poison_is_no_finding(clscope, driver, is_upload, flags):
    sanitize(clscope, [program("sanitized"), "completing", is_upload], *flags, env=driver, status=0)


@pytest.mark.parametrize(("rows", "is_too_many"), [(1 << 14, False), ((1 << 14) + 1, True)])
def test_a_copy_of_a_column_that_equals_its_poison_is_no_finding(clscope, rows, is_too_many):
    _, result = sanitize(clscope, [program("sanitized"), "columns", rows], status=0)
    assert ("written in so many pieces" in result.stderr) == is_too_many


@pytest.mark.parametrize("is_mixed_in", [0, 1])
def test_an_unwritten_byte_that_is_only_carried_along_is_said_to_be_unchecked(clscope, driver, is_mixed_in):
    found, result = sanitize(clscope, [program("sanitized"), "carrying", is_mixed_in], env=driver, status=is_mixed_in)
    assert [finding["kernel"] for finding in found["findings"]] == ["blend"] * is_mixed_in
    assert "(copy, dim): a word is only partly written" in result.stderr


def test_single_bytes_that_the_host_writes_into_poison_are_said_to_be_unchecked(clscope, driver):
    _, result = sanitize(clscope, [program("sanitized"), "mapped_column"], env=driver, status=0)
    assert "(get): it meets bytes that equal the poison" in result.stderr


def test_a_download_of_a_partly_written_word_is_said_to_be_unchecked(clscope, driver):
    _, result = sanitize(clscope, [program("sanitized"), "rounded_up"], env=driver, status=0)
    assert "(clEnqueueReadBuffer): a word is only partly written" in result.stderr


@pytest.mark.parametrize("order", range(6), ids=["none", "queue", "wait_list", "wait", "marker", "only_reads"])
def test_a_launch_that_only_a_callback_orders_is_said_to_be_unchecked(clscope, driver, order):
    found, _ = sanitize(clscope, [program("sanitized"), "called_back", order], env=driver, status=0)
    unchecked = [(each["kind"], each["names"], each["count"]) for each in found["unchecked"]]
    assert unchecked == ([("race", ["root"], 1)] if order == 0 else [])


@pytest.mark.parametrize("kind", [2, 3], ids=["host", "shared"])
def test_usm_that_the_host_works_in_is_checked_unless_a_kernel_may_wait_for_the_host(clscope, with_usm, kind):
    found, result = sanitize(clscope, [program("sanitized"), "hosted", kind], env=with_usm, status=0)
    assert (result.stdout, found["checked"]["launches"]) == ("1020\n", 1)
    assert "Not checked, 1 time (twice): it may talk with the host" in result.stderr


def test_an_early_read_of_a_download_is_found_or_said_to_be_unchecked(clscope, driver):
    patient, _ = sanitize(clscope, [program("sanitized"), "impatient", 0], env=driver, status=0)
    has_watchpoints = not any("watchpoint" in each["reason"] for each in patient["unchecked"])
    found, _ = sanitize(clscope, [program("sanitized"), "impatient", 1], env=driver, status=int(has_watchpoints))
    assert [finding["name"] for finding in found["findings"]] == ["clEnqueueReadBuffer"] * has_watchpoints


@pytest.mark.parametrize("size", [4, 513, 1024])
def test_strings_beside_an_open_download_are_no_early_read(clscope, driver, size):
    found, result = sanitize(clscope, [program("sanitized"), "neighbourly", size], env=driver, status=0)
    assert (result.stdout, found["findings"]) == ("7\n", [])
    assert ("too small for a watchpoint" in result.stderr) == (size == 4)


@pytest.mark.parametrize(("overwritten", "expected"), [(3, []), (1, [(2, 1020)])])
def test_a_download_that_the_host_overwrites_and_sends_back_is_no_finding(clscope, driver, overwritten, expected):
    found, _ = sanitize(clscope, [program("sanitized"), "borrowing", overwritten], env=driver, status=len(expected))
    assert [(finding["count"], finding["memory"]["bytes"]) for finding in found["findings"]] == expected
    assert [each["count"] for each in found["unchecked"] if "sent it back" in each["reason"]] == [overwritten]


@pytest.mark.parametrize("way", [0, 1, 2], ids=["one_thread", "gated", "two_threads"])
def test_unordered_atomic_updates_are_no_race_and_none_is_lost(clscope, driver, way):
    found, result = sanitize(clscope, [program("sanitized"), "side_by_side", way], env=driver, status=0)
    assert result.stdout == f"{-200 * 64}\n"
    assert (found["checked"]["launches"] == 200) == (way == 0)


def test_launches_that_a_crash_cut_off_are_named(clscope):
    found, result = sanitize(clscope, [program("sanitized"), "abandoned"], status=-9)
    launches = [each["launch"] for each in found["ended_in"]]
    assert launches == list(range(found["checked"]["launches"] + 1, 8))
    assert f"since the program ended first: {len(launches)} kernel runs, from fill, launch" in result.stderr


def test_a_crash_in_the_first_launch_is_not_taken_for_a_program_without_commands(clscope):
    _, result = sanitize(clscope, [program("fragile"), "stray"], status=-11)
    assert "ended first: 1 kernel run, from stray" in result.stderr
    assert "No OpenCL command" not in result.stderr


def test_a_further_launch_is_checked_in_full_with_few_calls_of_the_driver(clscope):
    def calls(launches):
        found, result = sanitize(clscope, [program("sanitized"), "pipeline", launches], env=counting.layer(), status=0)
        assert (found["checked"]["launches"], found["unchecked"]) == (launches + 1, [])
        return counting.counts(result.stderr)

    few, many = calls(100), calls(420)
    each = {kind: (many[kind] - few[kind]) / 320 for kind in few}
    # The copy, the launch, its second run and the scan; the one new object is the program's kernel.
    assert each["enqueues"] < 4.2
    assert each["waits"] < 0.1
    assert each["objects"] < 1.4


def test_each_runtime_can_run_the_checks(clscope, runtime):
    found, result = sanitize(clscope, [program("workload"), "launches", 24], env=runtime, status=0)
    assert (found["checked"]["launches"], found["unchecked"]) == (25, []), result.stderr


def test_a_launch_that_is_marked_complete_late_is_checked(clscope):
    layer = {"OPENCL_LAYERS": str(program("libawkward")), "LAGGING": "1"}
    found, _ = sanitize(clscope, [program("sanitized"), "pipeline", 20], "--only", "overflow", env=layer, status=0)
    assert (found["checked"]["launches"], found["unchecked"]) == (21, [])


def test_without_room_for_the_checks_the_program_runs_on(clscope):
    found, result = sanitize(clscope, [program("sanitized"), "largest"], env={"POCL_MEMORY_LIMIT": "1"}, status=0)
    assert result.stdout == "sum 256\n"
    assert "Not checked, 1 time (fill): the device lacks the memory" in result.stderr
    assert found["checked"]["launches"] == 0


def test_findings_are_counted_and_survive_a_crash(clscope):
    found, _ = sanitize(clscope, [program("sanitized"), "faulty", 9])
    assert [(finding["kind"], finding["count"]) for finding in found["findings"]] == [("overflow", 5), ("nan", 1)]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--only", "nan"], [("root", 1, 1)]),
        (["--kernel", "fill"], [("fill", 1, 5)]),
        (["--launch", "2-3"], [("fill", 2, 2)]),
    ],
)
def test_the_checks_can_be_limited(clscope, flags, expected):
    found, _ = sanitize(clscope, [program("sanitized"), "faulty", 0], *flags)
    assert [(each["kernel"], each["launch"], each["count"]) for each in found["findings"]] == expected


@pytest.mark.parametrize(
    ("only", "expected"), [("overflow,mismatch", ["mismatch"]), ("overflow,nan", ["nan"]), ("overflow", [])]
)
def test_only_drops_another_kind_that_a_check_finds_in_the_same_evidence(clscope, only, expected):
    flags = ["--only", only, "--plugin", str(c_plugin(FIXTURES / "relabel.c"))]
    command, status = [program("sanitized"), "faulty", 0], 1 if expected else 0
    found, _ = sanitize(clscope, command, *flags, env={"KIND": "mismatch"}, status=status)
    assert ([finding["kind"] for finding in found["findings"]], found["suppressed"]) == (expected, 0)


def test_a_plugin_cannot_add_a_kind(clscope):
    arguments = ["--plugin", c_plugin(FIXTURES / "relabel.c"), "--", program("sanitized"), "faulty", 0]
    result = clscope.run("sanitize", *arguments, env={"KIND": "underrun"}, status=2)
    assert "`underrun`, expected one of `race`" in result.stderr


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--against", "no such device"], "no launch was compared with a reference device"),
        (["--only", "mismatch"], "no launch was compared with a reference device"),
        (["--kernel", "fill,flil"], "no kernel called `flil` was launched"),
        (["--launch", "1000-"], "no launch was both chosen and checked"),
    ],
)
def test_it_does_not_pass_what_it_could_not_check(clscope, flags, reason):
    found, result = sanitize(clscope, [program("sanitized"), "correct"], *flags, status=2)
    assert found["findings"] == []
    assert result.stderr.endswith(f"The check is incomplete: {reason}.\n")


def test_findings_and_the_programs_failure_outrank_an_incomplete_check(clscope):
    sanitize(clscope, [program("sanitized"), "faulty", 0], "--kernel", "fill,flil", status=1)
    sanitize(clscope, [program("sanitized"), "faulty", 7], "--kernel", "flil", status=7)


def test_a_program_whose_only_launch_cannot_be_checked_does_not_pass(clscope):
    assert "no command could be checked" in sanitize(clscope, [program("launches"), "indirect"], status=2)[1].stderr


def test_a_program_without_commands_does_not_pass(clscope):
    assert "there was no command to check" in sanitize(clscope, ["true"], status=2)[1].stderr


def test_with_all_findings_suppressed_it_ends_as_the_program_did(clscope):
    rules = "# Known.\r\nOverflow  fill\r\n\r\n* sanitized.c # its own file\r\n"
    (clscope.folder / "known.txt").write_text(rules, encoding="utf-16")
    found, _ = sanitize(clscope, [program("sanitized"), "faulty", 7], "--suppress", "known.txt", status=7)
    assert (found["findings"], found["suppressed"]) == ([], 6)


def test_a_bad_suppression_is_refused_with_its_line(clscope):
    (clscope.folder / "known.txt").write_text("nan root\nleak fill\n")
    result = clscope.run("sanitize", "--suppress", "known.txt", "--", "true", status=2)
    assert "known.txt:2: `leak` is none of race," in result.stderr


def test_against_names_the_first_launch_that_differs_and_saves_it(clscope):
    both = runtimes.only(runtimes.library_of("pocl.icd"), "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    env = both | {"DEVICE": "pthread"}
    found, _ = sanitize(clscope, [program("sanitized"), "differing"], "--against", "oclgrind", env=env)
    [finding] = found["findings"]
    assert (summary(finding), finding["count"], finding["certain"]) == (["mismatch", "units", 1, 0, 5], 2, True)
    assert found["checked"]["compared"] == 3
    clscope.run("replay", finding["capture"], env=env)
    clscope.run("replay", finding["capture"], "--device", "oclgrind", env=env, status=1)


def test_against_says_when_a_device_is_compared_with_itself(clscope):
    _, result = sanitize(clscope, [program("sanitized"), "correct"], "--against", "pocl", status=0)
    assert "compared with itself" in result.stderr


def test_the_checks_in_a_plain_run_change_nothing(clscope):
    command = [program("planted"), "result_read_back_unwritten"]
    recorded = clscope.record(command, "--plugin", "check-uninitialised", "--plugin", "findings")
    assert "No findings. Checked 0 kernel runs" in recorded.stderr


def test_a_nan_that_comes_as_the_bits_of_an_integer_is_no_finding(clscope):
    found, _ = sanitize(clscope, [program("sanitized"), "unpacking", 0], status=0)
    assert [unchecked["names"] for unchecked in found["unchecked"]] == [["unpack"]]


@pytest.mark.parametrize("inputs", [1, 2], ids=["finite", "beside_a_nan"])
def test_a_nan_that_is_made_from_the_bits_of_an_integer_is_not_certain(clscope, inputs):
    found, _ = sanitize(clscope, [program("sanitized"), "unpacking", inputs])
    assert [(finding["kind"], finding["certain"]) for finding in found["findings"]] == [("nan", False)]
    assert found["findings"][0]["element"] == 100
