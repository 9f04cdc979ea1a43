"""`clscope sanitize` runs launches again in a helper process, where a crash or a hang does the program no harm."""

import pytest

from support import runtimes
from support.findings import sanitize
from support.programs import program


def kernels_with(kind, found):
    return [finding["kernel"] for finding in found["findings"] if finding["kind"] == kind]


@pytest.mark.parametrize(("strays", "reason"), [(0, "did not end"), (1, "crashed")], ids=["hang", "crash"])
def test_the_program_and_later_checks_outlive_an_experiment(clscope, driver, strays, reason):
    found, result = sanitize(clscope, [program("fragile"), "missing", strays], env=driver)
    assert result.stdout == "missing\nchildless\n"
    assert [reason in each["reason"] for each in found["unchecked"]] == [True]
    assert [(each["kind"], each["kernel"]) for each in found["findings"]] == [("uninitialised", "scale")]
    assert "still running" not in result.stderr


def test_the_program_outlives_a_crash_on_the_reference_device(clscope):
    both = runtimes.only(runtimes.library_of("pocl.icd"), "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    env = both | {"DEVICE": "Oclgrind"}
    found, result = sanitize(clscope, [program("fragile"), "stray"], "--against", "pocl", env=env, status=2)
    assert result.stdout == "done\n"
    assert ["crashed" in each["reason"] for each in found["unchecked"]] == [True]


def test_a_program_may_take_over_the_helpers_descriptor(clscope, driver):
    found, result = sanitize(clscope, [program("fragile"), "tidy"], "--only", "uninitialised", env=driver)
    assert (result.stdout, kernels_with("uninitialised", found)) == ("-1\n", ["scale", "root"])


def test_the_helper_finds_the_driver_that_a_script_has_chosen(clscope):
    chosen = [f"{name}={value}" for name, value in runtimes.only("/usr/lib/oclgrind/liboclgrind-rt-icd.so").items()]
    found, _ = sanitize(clscope, ["env", *chosen, program("fragile"), "tidy"], env=runtimes.pocl())
    assert kernels_with("uninitialised", found) == ["scale", "root"]


def test_the_helper_is_reached_in_a_deep_temporary_folder(clscope):
    deep = clscope.folder / ("deep" * 40)
    deep.mkdir()
    found, _ = sanitize(clscope, [program("fragile"), "tidy"], env={"TMPDIR": str(deep)})
    assert kernels_with("uninitialised", found) == ["scale", "root"]


def test_the_helper_finds_the_driver_though_the_program_has_moved_on(clscope):
    (clscope.folder / "vendors").mkdir()
    (clscope.folder / "vendors" / "only.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    found, _ = sanitize(clscope, [program("fragile"), "wandering"], env={"OCL_ICD_VENDORS": "vendors/"})
    assert kernels_with("uninitialised", found) == ["scale"]


def test_the_helper_has_the_programs_stack_limit(clscope):
    found, _ = sanitize(clscope, ["sh", "-c", f"ulimit -s 200000; exec {program('fragile')} deep"])
    assert kernels_with("uninitialised", found) == ["deep"]


def test_the_helper_leaves_oclgrinds_log_alone(clscope):
    command = ["oclgrind", "--log", "grind.log", program("fragile"), "stray_first"]
    found, _ = sanitize(clscope, command)
    assert kernels_with("uninitialised", found) == ["scale"]
    assert "Invalid read" in (clscope.folder / "grind.log").read_text()


def test_an_image_over_a_buffer_is_checked(clscope, driver):
    found, result = sanitize(clscope, [program("fragile"), "buffer_image"], env=driver, status=0)
    assert (result.stdout, found["checked"]["launches"]) == ("2\n", 1)
