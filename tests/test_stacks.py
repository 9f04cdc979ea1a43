"""`--stacks` puts every call on its right line, and samples the host in between."""

import os
import re
import shutil
import signal
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from support import EMULATED, process, runtimes
from support.programs import program
from support.stacks import FOLDER, INLINED, OWN, PYTHON, build, line_of, listed
from support.trace import Trace

PYTHONS = os.environ.get("CLSCOPE_PYTHONS", sys.executable).split(":")


def lines():
    return build("lines", "lines")


def binding():
    """It has no lines, so it counts as a library that the program only uses."""
    return build("libbinding.so", "binding", "-g0")


def record(clscope, *command, flags=(), env=None, status=0):
    env = runtimes.mock() | (env or {})
    return listed(clscope, "record", "--stacks", *flags, "--", *command, env=env, status=status)


def assert_right_lines(listing, file_name, count):
    assert len(listing.launches) == count
    found = [(Path(launch.site.file).name, launch.site.line) for launch in listing.launches]
    assert found == [(file_name, launch.size) for launch in listing.launches]


def own_functions(event):
    return tuple(frame.function for frame in event.frames if frame.flags & OWN and frame.function != "run_mode")


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-O3 -no-pie -fno-pie -fno-plt", "-Os -gdwarf-4 -gz"])
def test_every_launch_has_its_line_and_its_callers(clscope, flags):
    listing = record(clscope, build(f"lines{flags.replace(' ', '')}", "lines", *flags.split()), "shapes", 30)
    assert_right_lines(listing, "lines.c", 30 * 7)
    assert Counter(" ".join(own_functions(launch)) for launch in listing.launches) == {
        "shapes main": 30,
        "inlined wrapper left shapes main": 30,
        "inlined wrapper right shapes main": 30,
        "left shapes main": 30,
        "right shapes main": 30,
        "stretched shapes main": 30,
        **{"recurse " * depth + "shapes main": 10 for depth in (1, 2, 3)},
    }
    inlined, wrapper = listing.launches[1].frames[:2]
    assert (inlined.flags, wrapper.flags, wrapper.line) == (OWN | INLINED, OWN, line_of("lines.c", "in wrapper"))
    assert "no lines" not in listing.stderr


@pytest.mark.parametrize("flags", [["-gdwarf-5"], ["-gdwarf-4", "-gz"]])
def test_a_wrapper_that_ends_in_a_jump_has_its_frame_unless_it_had_two_ways(clscope, flags):
    sources = [FOLDER / "jumps.c", FOLDER / "jumps_elsewhere.c"]
    clscope.untraced(["cc", "-O2", *flags, *sources, "-o", "app", "-lOpenCL"])
    listing = record(clscope, "./app", flags=["--keep-recording", "run.clrec"])

    def own_lines(event):
        return [frame.line for frame in event.frames if frame.flags & OWN]

    def at(*texts):
        return [line_of("jumps.c", text) for text in texts]

    assert own_lines(listing.launches[0]) == at("LAUNCH_HERE", "jumps to a frame", "calls for a launch")
    assert [own_lines(call) for call in sorted(listing.of("call", "clFinish"), key=lambda call: call.start_ns)] == [
        at("jumps to OpenCL", "jumps to a jump", "calls for a wait"),
        [line_of("jumps_elsewhere.c", "clFinish(queue)"), *at("calls another unit")],
        at("calls what has two ways"),
        [line_of("jumps_elsewhere.c", "clFinish(other)"), *at("calls what is replaced")],
    ]
    (clscope.folder / "app").unlink()
    assert listed(clscope, "reshape", "run.clrec").of("call") == listing.of("call")


def test_a_program_may_be_overwritten_while_its_lines_are_looked_up(clscope):
    shutil.copy(lines(), clscope.folder / "app")
    # With a live output, the launcher keeps up even while other tests use the processors.
    pipeline = '[[plugin]]\nname = "error-log"\n[[plugin]]\nname = "task-times"\noutput = "feed"\n'
    (clscope.folder / "live.toml").write_text(pipeline)
    # The second run's addresses are looked up only once its file is empty.
    script = "./app other_calls; read -r _; kill -STOP $PPID; ./app shapes 1; : > app; kill -CONT $PPID"
    command = [clscope.binary, "record", "--stacks", "-c", "live.toml", "-o", "trace.json", "--", "sh", "-c", script]
    with process.started(command, env=clscope.environment(runtimes.mock()), cwd=clscope.folder) as launcher:
        assert any("lines.c" in line for line in launcher.stderr)
        launcher.communicate("\n", timeout=60)
    assert launcher.returncode == 0
    assert ["lines.c" in launch.args["site"] for launch in Trace(clscope.folder / "trace.json").kernels] == [True] * 7


def test_return_addresses_that_an_earlier_stack_left_behind_do_not_bring_it_back(clscope):
    listing = record(clscope, lines(), "same_depth", 6)
    expected = ["reach detour same_depth main", "reach same_depth main"] * 3
    assert [" ".join(own_functions(launch)) for launch in listing.launches] == expected


def test_calls_and_their_commands_agree_on_each_runtime(clscope, runtime):
    listing = listed(clscope, "record", "--stacks", "--", lines(), "shapes", 2, env=runtime)
    assert_right_lines(listing, "lines.c", 14)
    sites = [
        Counter(event.site for event in events)
        for events in (listing.launches, listing.of("call", "clEnqueueNDRangeKernel"))
    ]
    assert sites[0] == sites[1]


def test_stacks_are_defined_once_and_only_on_request(clscope):
    def call_stacks(listing):
        return {tuple(call.frames) for call in listing.of("call")}

    assert call_stacks(record(clscope, lines(), "shapes", 3)) == call_stacks(record(clscope, lines(), "shapes", 300))
    plain = listed(clscope, "record", "--", lines(), "shapes", 3, env=runtimes.mock())
    assert plain.launches and plain.definitions == 0 and not plain.of("sample")


def test_kernels_alone_keep_their_stacks(clscope):
    assert_right_lines(record(clscope, lines(), "shapes", 2, flags=["--kernels-only"]), "lines.c", 14)


def test_a_very_deep_stack_keeps_its_inner_frames(clscope):
    listing = record(clscope, lines(), "deep")
    assert_right_lines(listing, "lines.c", 1)
    assert 200 < len(listing.launches[0].frames) <= 256


def test_every_thread_has_its_own_stacks(clscope):
    assert_right_lines(record(clscope, lines(), "threads"), "lines.c", 600)


def test_a_thread_has_stacks_after_the_first_has_ended(clscope):
    assert_right_lines(record(clscope, lines(), "without_main_thread"), "lines.c", 1)


def test_a_call_inside_a_callback_does_not_take_the_outer_call_s_stack(clscope):
    listing = listed(clscope, "record", "--stacks", "--", lines(), "callback")
    assert_right_lines(listing, "lines.c", 1)
    calls = sorted(listing.of("call", "clSetUserEventStatus"), key=lambda call: call.start_ns)
    assert [call.site.line for call in calls] == [line_of("lines.c", f"the {it} call") for it in ("outer", "inner")]


@pytest.mark.parametrize("flags", [[], ["--plugin", "call-log", "--plugin", "leak-check"]])
def test_waits_builds_allocations_and_failures_have_lines(clscope, flags):
    listing = record(clscope, lines(), "other_calls", flags=flags)
    expected = {
        "clGetProgramInfo": "clGetProgramInfo",
        "clCreateBuffer": "= clCreateBuffer",
        "clBuildProgram": "clBuildProgram",
        "clFinish": "/* waits */",
    }
    for name, text in (expected | {"clSetKernelArg": "/* fails */"}).items():
        assert listing.of("call", name)[-1].site.line == line_of("lines.c", text)
    assert listing.of("call", "clSetKernelArg")[-2].frames == []
    if flags:
        assert listing.of("detail", "clCreateBuffer")[-1].site.line == line_of("lines.c", "= clCreateBuffer")


@pytest.mark.parametrize("flags", [[], ["--plugin", "error-log"]])
def test_a_call_that_never_returns_has_its_line(clscope, flags):
    listing = listed(clscope, "record", "--stacks", *flags, "--", lines(), "hang", status=-signal.SIGALRM)
    (call,) = listing.of("call", "clWaitForEvents")
    assert call.site.line == line_of("lines.c", "clWaitForEvents")


def plugins(first, second=None):
    return {"FIRST_PLUGIN": str(first), "SECOND_PLUGIN": str(second or first)}


@pytest.mark.parametrize("start_up", ["-fpic", "-nostartfiles"])
def test_a_library_that_takes_an_unloaded_one_s_place_has_its_own_lines(clscope, start_up):
    first, second = (
        build(f"{start_up[1:]}/{name}.so", "plugin", start_up, f"-D{name.upper()}") for name in ("first", "second")
    )
    listing = record(clscope, lines(), "plugins", env=plugins(first, second))
    assert_right_lines(listing, "plugin.c", 4)
    assert [Path(launch.site.module).name for launch in listing.launches] == ["first.so", "second.so"] * 2
    assert all("main" in launch.functions for launch in listing.launches)


def test_coroutines_and_signal_handlers_have_stacks(clscope):
    listing = record(clscope, lines(), "other_stacks")
    assert_right_lines(listing, "lines.c", 5)
    assert own_functions(listing.launches[0]) == ("inlined", "wrapper", "left")
    if (EMULATED or os.uname().machine) == "x86_64":
        assert own_functions(listing.launches[-1]) == ("on_signal", "other_stacks", "main")


def test_bad_and_generated_frames_only_end_the_stack(clscope):
    listing = record(clscope, lines(), "bad_frames")
    assert_right_lines(listing, "lines.c", 10)
    assert listing.launches[-1].functions == ["inlined", "wrapper", "[generated code]"]


@pytest.mark.parametrize(
    ("compiler", "source", "method", "count"),
    [
        (["c++", "-O2", "-g", "-pthread"], "lines.cpp", "app::Solver<float>::step", 2),
        (["rustc", "--edition=2024", "-O", "-g"], "lines.rs", r"<?lines::Solver>?::step", 3),
    ],
)
def test_cpp_and_rust_have_lines_and_readable_names(clscope, compiler, source, method, count):
    folder = binding().parent
    clscope.untraced([*compiler, FOLDER / source, "-o", "app", f"-L{folder}", "-lbinding"])
    listing = record(clscope, "./app", env={"LD_LIBRARY_PATH": str(folder)})
    assert_right_lines(listing, source, count)
    assert re.fullmatch(method, listing.launches[0].site.function)
    assert {Path(frame.file).name for frame in listing.launches[1].frames if frame.flags & OWN} == {source}


def test_without_debug_information_frames_have_functions_or_offsets(clscope):
    shutil.copy(lines(), clscope.folder / "app")
    clscope.untraced(["strip", "--strip-debug", "app"])
    listing = record(clscope, "./app", "shapes")
    assert listing.launches[1].functions[:2] == ["wrapper", "left"]
    assert "app have no lines; build it with -g" in listing.stderr

    clscope.untraced(["strip", "app"])
    launch = record(clscope, "./app", "shapes").launches[0]
    name, offset = launch.site.function.split("+")
    assert name == "app" and f"lines.c:{launch.size}" in clscope.untraced(["addr2line", "-e", lines(), offset]).stdout


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_separate_debug_file_is_used_only_if_it_is_of_the_same_build(clscope, build_id):
    right, wrong = (
        build(f"{name}-{build_id}.so", "plugin", f"-D{name}", f"-Wl,--build-id={build_id}")
        for name in ("FIRST", "SECOND")
    )
    clscope.untraced(["objcopy", "--only-keep-debug", right, "plugin.debug"])
    clscope.untraced(["objcopy", "--strip-all", "--add-gnu-debuglink=plugin.debug", right, "plugin.so"])
    env = plugins(clscope.folder / "plugin.so")
    assert_right_lines(record(clscope, lines(), "plugins", env=env), "plugin.c", 4)

    clscope.untraced(["objcopy", "--only-keep-debug", wrong, "plugin.debug"])
    assert record(clscope, lines(), "plugins", env=env).launches[0].frames[0][:3] == ("run", "", 0)


def test_a_stripped_python_extension_is_named_by_its_table_of_methods(clscope):
    listing = record(clscope, lines(), "plugins", env=plugins(build("extension.so", "extension", "-s")))
    assert listing.launches[0].functions[:2] == ["medianBlur", "run"]


def test_a_ring_keeps_the_stacks_that_were_defined_in_its_lost_head(clscope):
    # The device must keep up, or the ring ends with nothing but the results of launches that it has given up.
    instant_device = {"MOCK_KERNEL_NS": "0", "MOCK_LATENCY_NS": "0"}
    listing = record(clscope, lines(), "shapes", 3000, flags=["--ring", "1MB"], env=instant_device)
    assert 0 < len(listing.launches) < 3000 * 7
    listing.events = [event for event in listing.events if event.frames]
    assert len(listing.launches) > 1000
    assert_right_lines(listing, "lines.c", len(listing.launches))


def test_a_ring_keeps_the_stacks_of_what_has_long_been_stuck(clscope):
    def service(*arguments):
        script = 'eval "$("$0" env --stacks --ring 400kB run.clrec)" && exec "$@"'
        return ["sh", "-c", script, clscope.binary, program("service"), *arguments]

    with process.started(service("stalls", 1), env=clscope.environment(runtimes.mock()), cwd=clscope.folder) as hung:
        assert hung.stdout.readline().startswith("stalled")
        deadline = time.monotonic() + 60
        while "clFinish" not in stuck_in_service(clscope):
            assert time.monotonic() < deadline
        # Another process goes round the ring, and the hung one's own records are overwritten.
        clscope.untraced(service("on_demand", 10_000), env=runtimes.mock(), stdin="\n")
        while len(names := stuck_in_service(clscope)) < 2:
            assert time.monotonic() < deadline
    assert names == {"spin": True, "clFinish": True}


def stuck_in_service(clscope):
    """For each unfinished call and kernel of run.clrec, whether it has a stack."""
    clscope.run("reshape", "run.clrec", "-o", "trace.json")
    stuck = [it for it in Trace(clscope.folder / "trace.json").slices if it.args.get("unfinished")]
    return {it.name: "stack_number" in it.args for it in stuck if it.name != "serving"}


def test_a_kept_recording_needs_no_binaries(clscope):
    shutil.copy(lines(), clscope.folder / "app")
    live = record(clscope, "./app", "shapes", 2, flags=["--keep-recording", "run.clrec"])
    (clscope.folder / "app").unlink()
    assert listed(clscope, "reshape", "run.clrec").events == live.events
    assert_right_lines(live, "lines.c", 14)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_without_the_launcher_names_come_from_the_files_while_those_are_unchanged(clscope, build_id):
    first, second = (
        build(f"{name}-{build_id}.so", "plugin", f"-D{name}", f"-Wl,--build-id={build_id}")
        for name in ("FIRST", "SECOND")
    )
    env = runtimes.mock() | plugins(shutil.copy(first, clscope.folder / "plugin.so"))
    clscope.untraced(
        ["sh", "-c", f'eval "$({clscope.binary} env --stacks run.clrec)"; exec {lines()} plugins'], env=env
    )
    assert not (clscope.folder / "run.clrec.live").exists()
    assert_right_lines(listed(clscope, "reshape", "run.clrec"), "plugin.c", 4)

    shutil.copy(second, clscope.folder / "plugin.so")
    listing = listed(clscope, "reshape", "run.clrec")
    assert listing.launches[0].frames[0].function.startswith("plugin.so+0x")
    assert "plugin.so: it has changed since the program ran" in listing.stderr


@pytest.fixture(params=PYTHONS)
def python(request):
    """Runs a mode of lines.py. CLSCOPE_PYTHONS may list other interpreters than that of the tests."""
    return lambda mode: [request.param, FOLDER / "lines.py", binding(), mode]


def test_python_launches_have_their_lines(clscope, python):
    listing = record(clscope, *python("shapes"))
    assert_right_lines(listing, "lines.py", 600)
    stacks = {tuple(launch.frames) for launch in listing.launches}
    assert sorted(tuple(frame.function for frame in frames if frame.flags & PYTHON) for frames in stacks) == [
        ("__init__", "shapes", "<module>"),
        ("generator", "shapes", "<module>"),
        ("generator", "shapes", "<module>"),
        ("inner", "shapes", "<module>"),
        ("shapes", "<module>"),
        ("测量", "shapes", "<module>"),
    ]


def test_python_frames_stand_in_their_place_among_native_ones(clscope, python):
    (launch,) = record(clscope, *python("through_native_code")).launches
    expected = ["launch_sized", "inner", "called_back", "call_back", "through_native_code", "<module>"]
    assert [function for function in launch.functions if function in expected] == expected


def test_python_frames_keep_their_place_in_a_stack_that_is_cut_short(clscope, python):
    (launch,) = record(clscope, *python("deep")).launches
    # Python 3.10 has native frames for each of its own, so its stack ends before the callback.
    functions = [function for function in launch.functions if function in ("recurse", "call_back")]
    assert functions[0] == "recurse" and "call_back" not in functions[:-1]


def test_python_threads_have_their_own_frames(clscope, python):
    listing = record(clscope, *python("threads"))
    assert_right_lines(listing, "lines.py", 1200)
    assert {own_functions(launch) for launch in listing.launches} == {("inner", "work"), ("work",)}


def test_python_code_at_a_reused_address_has_its_own_lines(clscope, python):
    sites = [launch.site[1:3] for launch in record(clscope, *python("reused_code")).launches]
    assert sites == [(f"/made/{line % 3}.py", line) for line in range(1, 60)]


def test_python_code_that_is_compiled_again_with_one_line_moved_has_its_new_lines(clscope, python):
    assert_right_lines(record(clscope, *python("edited_code")), "edited.py", 30)


def test_an_unknown_python_gives_native_frames_and_a_note(clscope):
    listing = record(clscope, lines(), "plugins", env=plugins(build("future.so", "future_python")))
    assert_right_lines(listing, "future_python.c", 4)
    assert "only native frames in this build of Python 3.99.0" in listing.stderr


def test_samples_show_what_native_code_did_between_calls(clscope):
    listing = record(clscope, lines(), "gaps")
    compute_ns, doze_ns = map(float, re.search(r"compute (\d+) doze (\d+)", listing.stderr).groups())
    if "perf events failed" not in listing.stderr:
        assert listing.sampled_ns("compute") > 0.3 * compute_ns
    assert 0.3 * doze_ns < listing.sampled_ns("doze") < doze_ns + 0.7 * compute_ns
    samples = listing.of("sample")
    assert all("gaps" in sample.functions for sample in samples if "doze" in sample.functions)
    assert all(before.end_ns <= after.start_ns for before, after in pairwise(samples))


def sampled_python_lines(listing):
    python_frames = ([frame for frame in sample.frames if frame.flags & PYTHON] for sample in listing.of("sample"))
    return {frame.line for frames in python_frames for frame in frames if frame.function == "gaps"}


GAP_LINES = {line_of("lines.py", text) for text in ("binding.compute()", "time.sleep(")}


def test_samples_show_python_lines_with_the_native_code_that_they_ran(clscope, python):
    listing = record(clscope, *python("gaps"))
    assert sampled_python_lines(listing) >= GAP_LINES and listing.sampled_ns("interpret") > 0
    if "perf events failed" not in listing.stderr:
        sites = Counter(sample.site.line for sample in listing.of("sample") if "compute" in sample.functions)
        assert sites.most_common(1)[0][0] == line_of("lines.py", "binding.compute()")


@pytest.mark.parametrize("language", ["C", "Python"])
def test_a_sleep_in_the_driver_is_not_host_code_even_if_the_stack_ends_there(clscope, language):
    driver = runtimes.mock_library("libmock-without-tables.so", "-fno-asynchronous-unwind-tables")
    command = [lines()] if language == "C" else [sys.executable, FOLDER / "lines.py", binding()]
    listing = record(clscope, *command, "gaps", env=runtimes.only(driver) | {"MOCK_KERNEL_NS": "30000000"})
    sleeps = [sample for sample in listing.of("sample") if any("nanosleep" in name for name in sample.functions)]
    assert sleeps
    assert [sleep for sleep in sleeps if any(frame.module == str(driver) for frame in sleep.frames)] == []


def test_where_perf_events_are_forbidden_the_rest_works_and_the_user_learns_the_remedy(clscope):
    wrapper = clscope.folder / "forbidden"
    wrapper.write_text(f'#!/bin/sh\nexec {build("without_perf", "without_perf")} {clscope.binary} "$@"\n')
    wrapper.chmod(0o755)
    clscope.binary = wrapper
    listing = record(clscope, sys.executable, FOLDER / "lines.py", binding(), "gaps")
    assert_right_lines(listing, "lines.py", 6)
    assert sampled_python_lines(listing) >= GAP_LINES and listing.sampled_ns("interpret") > 0
    assert "sysctl kernel.perf_event_paranoid=2" in listing.stderr
