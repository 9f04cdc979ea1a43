"""call-log, error-log, leak-check, program-dump and kernel-details."""

import json
import re
import struct

import pytest

from support import ROOT, runtimes
from support.programs import program

LINE = re.compile(r"\d+\.\d{6} \[\d+:\d+\] (cl\w+)\((.*)\)( = .*) <(.*)>")


def faulty(*arguments):
    return [program("faulty"), *arguments]


def with_plugin(clscope, name, command, *, flags=(), env=None, status=0, **options):
    entries = "".join(f"{key} = {json.dumps(value)}\n" for key, value in options.items())
    (clscope.folder / "pipeline.toml").write_text(f'[[plugin]]\nname = "{name}"\n{entries}')
    return clscope.record(command, "-c", "pipeline.toml", *flags, env=env, status=status)


def written(clscope, name, command, **settings):
    """The run, and the text that the plugin wrote."""
    run = with_plugin(clscope, name, command, output="out.txt", **settings)
    return run, (clscope.folder / "out.txt").read_text()


def calls(log):
    """The name, arguments, result and duration on each line that is not part of a build log."""
    return [LINE.fullmatch(line).groups() for line in log.splitlines() if not line.startswith("  ")]


def test_the_log_has_every_call_once_with_its_arguments(clscope, runtime):
    run, log = written(clscope, "call-log", faulty("transfers"), env=runtime)
    buffer, event, device = run.stdout.splitlines()
    assert [name for name, *_ in calls(log)] == [call.name for call in run.trace.calls]
    assert len(calls(log)) == len(clscope.record(faulty("transfers"), env=runtime).trace.calls)
    for expected in [
        f"flags=CL_MEM_READ_WRITE, size=4096, host_ptr=NULL) = {buffer} <",
        'kernel_name="tiny") = 0x',
        "(tiny), arg_index=1, arg_size=4, arg_value=42) = CL_SUCCESS",
        f"global_work_size=[6, 4], local_work_size=[3, 1], num_events=0, wait_list=NULL, event=[{event}])",
        f"buffer={buffer}, blocking=CL_TRUE, offset=0, size=4, ",
        f"num_events=1, wait_list=[{event}], event=NULL)",
        f'param_name=CL_DEVICE_NAME, param_value_size=256, param_value="{device}"',
    ]:
        assert expected in log


def test_the_error_log_has_only_failures_and_the_build_log(clscope):
    _, log = written(clscope, "error-log", faulty("fails"))
    assert [(name, result) for name, _, result, _ in calls(log)] == [
        ("clCreateBuffer", " = NULL, CL_INVALID_BUFFER_SIZE (-61)"),
        ("clEnqueueNDRangeKernel", " = CL_INVALID_WORK_GROUP_SIZE (-54)"),
        ("clEnqueueNDRangeKernel", " = CL_INVALID_COMMAND_QUEUE (-36)"),
        ("clBuildProgram", " = CL_BUILD_PROGRAM_FAILURE (-11)"),
    ]
    assert "global_work_size=[7], local_work_size=[2]" in log
    assert "global_work_size=0x8, local_work_size=0x8" in log
    assert 'options="-DWHY=1"' in log


@pytest.mark.parametrize("plugin", ["call-log", "error-log"])
def test_each_runtime_gives_its_build_log(clscope, runtime, plugin):
    _, log = written(clscope, plugin, faulty("fails"), env=runtime)
    assert re.search(r"CL_BUILD_PROGRAM_FAILURE.*\n  build log for .*:\n(    .*\n)*    .*no_such_name", log)


@pytest.mark.parametrize("plugin", ["call-log", "error-log"])
def test_logs_are_complete_up_to_a_crash(clscope, plugin):
    run, log = written(clscope, plugin, faulty("crashes", 5000), status=None)
    assert run.status != 0
    *earlier, failed, last = calls(log)
    assert failed[2] == " = NULL, CL_INVALID_KERNEL_NAME (-46)"
    assert (last[0], last[3]) == ("clEnqueueNDRangeKernel", "never returned")
    assert re.match(r"queue=0x8, kernel=\w+ \(tiny\)", last[1])
    if plugin == "call-log":
        assert "global_work_size=[123]" in last[1]
        assert [call[1].split("=")[-1] for call in earlier[-5000:]] == [str(number) for number in range(5000)]
    else:
        assert earlier == []


def test_the_constants_are_those_of_the_opencl_header(clscope):
    generated = (ROOT / "plugins/src/constants.txt").read_text()
    # This machine's headers may be of another year, with other numbers for extensions that were provisional.
    lines = [line.split() for line in generated.splitlines() if not line.endswith(("_KHR", "_EXT"))]
    checks = [f'#ifdef {name}\n_Static_assert({name} == {number}, "{name}");\n#endif' for _, number, name in lines]
    assert len(checks) > 400
    clscope.untraced(["cc", "-fsyntax-only", "-xc", "-"], stdin="\n".join(["#include <CL/opencl.h>", *checks]))


def test_a_tidy_program_has_no_leaks(clscope, runtime):
    threads = 1 if runtime == runtimes.oclgrind() else 4
    _, text = written(clscope, "leak-check", faulty("tidy", threads), env=runtime)
    assert text.splitlines()[0].endswith(": no leaks")


@pytest.mark.parametrize("flags", [(), ("--no-calls",), ("--first-enqueue", 2)])
def test_leaks_are_listed_with_their_sizes_and_calls(clscope, flags):
    run, text = written(clscope, "leak-check", faulty("leaks"), flags=flags)
    kept, part = run.stdout.split()
    assert ": 5 objects never released\n" in text
    assert re.findall(r"^  (\d.*)", text, re.MULTILINE) == [
        "1 buffer, 3,000 bytes",
        "1 event",
        "2 kernels",
        "1 sub-buffer, 512 bytes",
    ]
    assert f"{kept}, 3,000 bytes, 1 reference: clCreateBuffer at " in text
    assert f"{part}, 512 bytes, 1 reference: clCreateSubBuffer at " in text
    assert "1 reference: clEnqueueNDRangeKernel at " in text
    assert "Peak device memory: 30,480 bytes" in text


@pytest.mark.parametrize("flags", [(), ("--first-enqueue", 2), ("--last-enqueue", 1), ("--plugin", "leak-check")])
def test_the_memory_counter_has_the_leak_checks_figures_whatever_is_captured(clscope, flags):
    events = clscope.record(faulty("leaks"), "--plugin", "counters", *flags).trace.events
    memory = [event["args"]["value"] for event in events if event["ph"] == "C" and "memory" in event["name"]]
    assert (max(memory), memory[-1]) == (30_480, 23_480)


def test_svm_is_freed_in_both_ways(clscope):
    _, text = written(clscope, "leak-check", faulty("leaks_svm"))
    assert "  1 SVM allocation, 300 bytes\n" in text
    assert "Peak device memory: 600 bytes" in text


def dumped(clscope, pattern):
    return {path.name: path.read_bytes() for path in (clscope.folder / "dump").glob(pattern)}


def test_programs_are_saved_under_their_hashes(clscope):
    run = with_plugin(clscope, "program-dump", faulty("builds"), folder="dump")
    sources = {content: name.removesuffix(".cl") for name, content in dumped(clscope, "*.cl").items()}
    assert len(dumped(clscope, "*.cl")) == 2
    good = sources[b"kernel void k(global int *p) { *p = N; }"]
    broken = sources[b"kernel void broken() { no_such_name = 1; }"]
    first, second, _ = (f"{good}-{call.args.get('program', 0):016x}" for call in run.trace.named("clBuildProgram"))
    assert dumped(clscope, f"{good}*.options") == {f"{first}.options": b"-DN=1", f"{second}.options": b"-DN=2"}
    assert [b"no_such_name" in log for log in dumped(clscope, f"{broken}-*.log").values()] == [True]
    (binary,) = dumped(clscope, f"{second}-*.bin").values()
    assert list(dumped(clscope, "*.input.bin").values()) == [binary]

    names = set(dumped(clscope, "*.cl")) | set(dumped(clscope, "*.options"))
    with_plugin(clscope, "program-dump", faulty("builds"), folder="dump")
    assert set(dumped(clscope, "*.cl")) | set(dumped(clscope, "*.options")) == names


def test_a_saved_source_that_the_user_has_edited_stays(clscope):
    with_plugin(clscope, "program-dump", faulty("builds"), folder="dump")
    edited = min((clscope.folder / "dump").glob("*.cl"))
    edited.write_text("// mine")
    assert "kept 1 edited source" in with_plugin(clscope, "program-dump", faulty("builds"), folder="dump").stderr
    assert edited.read_text() == "// mine"


def test_each_runtime_gives_its_binaries(clscope, runtime):
    with_plugin(clscope, "program-dump", faulty("transfers"), env=runtime, folder="dump", parts="binary")
    assert [name.endswith(".bin") and len(content) > 100 for name, content in dumped(clscope, "*").items()] == [True]


def test_spirv_is_saved(clscope):
    with_plugin(clscope, "program-dump", faulty("loads_il"), env=runtimes.mock(), folder="dump", parts=["il"])
    assert list(dumped(clscope, "*.spv").values()) == [struct.pack("<5I", 0x07230203, 0x10000, 0, 1, 0)]


def test_a_folder_that_cannot_be_made_is_refused_before_the_run(clscope):
    (clscope.folder / "taken").write_text("")
    run = with_plugin(clscope, "program-dump", ["touch", "ran"], status=2, folder="taken/dump")
    assert "pipeline.toml:3: program-dump: option `folder`: cannot write in taken/dump" in run.stderr
    assert not (clscope.folder / "ran").exists()


def test_each_launch_has_its_own_arguments(clscope):
    run = clscope.record(faulty("arguments"), "--plugin", "kernel-details")
    first, second = ([kernel.args[f"arg{index}"] for index in range(5)] for kernel in run.trace.kernels)
    assert first == [
        f"float* out = {run.stdout.split()[0]} (4096 bytes)",
        "int n = -5",
        "float scale = 1.5",
        "int2 pair = [3, 4]",
        "local float* tile = 256 bytes of local memory",
    ]
    assert second == [first[0], "int n = 6", *first[2:]]


def test_resources_are_those_that_the_driver_tells_the_program(clscope, runtime):
    run = clscope.record(faulty("arguments", 0), "--plugin", "kernel-details", env=runtime)
    names = ["work_group_size", "work_group_multiple", "local_mem_bytes", "private_mem_bytes"]
    details = run.trace.kernels[1].args
    assert [str(details[name]) for name in names] == run.stdout.split()[1:]
    assert details["arg1"] in ("6", "int n = 6")
    assert "1.5" in details["arg2"]


def test_what_the_plugins_capture_stays_out_of_the_trace(clscope):
    flags = [word for name in ("call-log", "leak-check", "program-dump") for word in ("--plugin", name)]

    def shape(trace):
        return sorted((each.name, each.cat, sorted(set(each.args) - {"tracer_ns"})) for each in trace.slices)

    assert shape(clscope.record(faulty("leaks"), *flags).trace) == shape(clscope.record(faulty("leaks")).trace)


@pytest.mark.parametrize("plugin", ["call-log", "leak-check", "program-dump", "kernel-details"])
def test_nothing_is_captured_unasked_and_plugins_say_so(clscope, plugin):
    clscope.record(faulty("leaks"), "--keep-recording", "run.clrec")
    assert b"kernel void" not in (clscope.folder / "run.clrec").read_bytes()
    assert f"`{plugin}` found no " in clscope.run("reshape", "--plugin", plugin, "run.clrec", "-o", "t.json").stderr


def test_a_kept_recording_gives_the_same_log(clscope):
    _, live = written(clscope, "call-log", faulty("fails"), flags=("--keep-recording", "run.clrec"))
    assert clscope.run("reshape", "--plugin", "call-log", "run.clrec", "-o", "t.json").stdout == live
