"""The tracer reaches a program however it finds its loader, and counts nothing twice."""

import hashlib
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from support import ROOT, runtimes, timeline
from support.attach import FOLDER, build
from support.programs import SOURCES, compile_c, program
from support.trace import Trace

CALLERS_CALLS = ["clGetPlatformIDs", "clGetPlatformInfo"]


@pytest.fixture(params=["layers", "no layers"])
def loader(request):
    return runtimes.without_layers() if request.param == "no layers" else {}


def test_a_program_that_links_the_loader(clscope, loader):
    trace = clscope.record([program("queues"), "kernels", 7], env=loader).trace
    calls = Counter(call.name for call in trace.calls)
    assert (calls["clEnqueueNDRangeKernel"], calls["clFinish"], calls["clGetPlatformIDs"]) == (7, 1, 1)
    assert not {"clGetEventProfilingInfo", "clReleaseEvent", "clGetKernelInfo"} & set(calls), "the tracer's own calls"
    assert len(trace.kernels) == 7


@pytest.mark.parametrize("name", ["libOpenCL.so", "libOpenCL.so.1"])
def test_a_program_that_opens_the_loader(clscope, loader, name):
    command = [program("opens_loader"), name]
    recorded = clscope.record(command, env=loader)
    assert recorded.stdout == clscope.untraced(command, env=loader).stdout
    assert len(recorded.trace.named("empty")) == len(recorded.trace.named("clEnqueueNDRangeKernel")) == 5


@pytest.mark.parametrize("ending", [[], ["close"]])
def test_a_plugin_that_links_the_loader_and_works_in_its_destructor(clscope, loader, ending):
    recorded = clscope.record([program("plugin_host"), program("libkernels"), *ending], env=loader)
    assert recorded.stdout == "unloaded\n"
    assert len(recorded.trace.kernels) == len(recorded.trace.named("clEnqueueNDRangeKernel")) == 5


def calls_when_unnoticed(clscope, command, env):
    """The names of the recorded calls, once it is clear that the program prints what it does untraced."""
    untraced = clscope.untraced(command, env=env)
    recorded = clscope.record(command, env=env)
    assert recorded.stdout == untraced.stdout != ""
    return [call.name for call in recorded.trace.calls]


def mock_without_layers():
    return runtimes.mock() | runtimes.without_layers()


LINKINGS = {
    "lazy": ["-Wl,-z,lazy"],
    "now": ["-Wl,-z,now,-z,relro"],
    "no-plt": ["-fno-plt"],
    "pointers": ["-DPOINTERS"],
    "old-hash": ["-Wl,--hash-style=sysv,-z,noseparate-code"],
}
PROGRAM_LINKINGS = LINKINGS | {
    "fixed-address": ["-DPOINTERS", "-fno-pie", "-no-pie"],
    "address-sanitizer": ["-fsanitize=address"],
    "thread-sanitizer": ["-fsanitize=thread"],
}


def module(linking="now"):
    return build(f"module-{linking}.so", "caller", "-DMODULE", *LINKINGS[linking], "-lOpenCL")


def host():
    return build("host", "host")


def bundled(linking="now"):
    return build(f"bundled-{linking}.so", "bundled", *LINKINGS[linking])


@pytest.mark.parametrize("linking", PROGRAM_LINKINGS)
def test_each_way_of_linking_a_program(clscope, linking):
    caller = build(f"caller-{linking}", "caller", *PROGRAM_LINKINGS[linking], "-lOpenCL")
    assert calls_when_unnoticed(clscope, [caller], mock_without_layers()) == CALLERS_CALLS


def test_function_pointers_that_the_program_has_copied_from_a_library(clscope):
    pointers = build("pointers.so", "pointers", "-lOpenCL")
    caller = build("caller-copied", "caller", "-DLIBRARY_POINTERS", "-fno-pie", "-no-pie", pointers)
    assert calls_when_unnoticed(clscope, [caller], mock_without_layers()) == CALLERS_CALLS


@pytest.mark.parametrize("mode", ["now", "lazy", "deep"])
def test_constructors_of_modules_that_bring_the_loader_or_find_it_there(clscope, mode):
    modules = [module(linking) for linking in LINKINGS]
    for order in modules, modules[::-1], modules[1:]:
        calls = calls_when_unnoticed(clscope, [host(), mode, *order], mock_without_layers())
        assert calls == CALLERS_CALLS * len(order)


def test_the_constructor_of_a_library_that_the_program_starts_with(clscope):
    linked = build("host-with-module", "host", "-Wl,--no-as-needed", module())
    assert calls_when_unnoticed(clscope, [linked], mock_without_layers()) == CALLERS_CALLS


def test_a_module_that_is_opened_again_and_again(clscope):
    command = [host(), *[module(), "close"] * 12]
    assert calls_when_unnoticed(clscope, command, mock_without_layers()) == CALLERS_CALLS * 12


def test_a_program_that_is_built_for_gprof(clscope):
    profiled = build("host-for-gprof", "host", "-pg", "-rdynamic")
    assert calls_when_unnoticed(clscope, [profiled, module()], mock_without_layers()) == CALLERS_CALLS
    assert (clscope.folder / "gmon.out").stat().st_size


@pytest.mark.parametrize("linking", ["now", "lazy", "old-hash"])
def test_each_module_keeps_its_own_loader(clscope, linking):
    bundling = build(f"bundling-{linking}.so", "caller", "-DMODULE", bundled(linking))
    for order in [bundling, module()], [module(), bundling]:
        assert calls_when_unnoticed(clscope, [host(), "lazy", *order], runtimes.mock()) == CALLERS_CALLS * 2


def test_the_dynamic_linker_answers_as_it_does_untraced(clscope, loader):
    build("runpath/libneighbour.so", "host")
    library = build("lookups.so", "lookups", "-DLIBRARY", f"-Wl,--enable-new-dtags,-rpath,{FOLDER}/runpath")
    command = [build("lookups", "lookups", library)]
    assert calls_when_unnoticed(clscope, command, runtimes.mock() | loader) == ["clGetPlatformIDs"] * 3


def test_the_users_layer_runs_and_its_own_calls_are_not_recorded(clscope):
    env = runtimes.mock() | {"OPENCL_LAYERS": str(build("layer.so", "layer"))}
    recorded = clscope.record([host(), module()], env=env)
    assert recorded.stdout == "Layered\n"
    assert [call.name for call in recorded.trace.calls] == CALLERS_CALLS


def test_the_users_shim_runs_and_commands_are_timed(clscope, loader):
    env = runtimes.mock() | loader | {"LD_PRELOAD": str(build("shim.so", "shim"))}
    recorded = clscope.record([program("queues"), "kernels", 7], env=env)
    assert recorded.stdout.count("the shim saw clFinish") == len(recorded.trace.named("clFinish")) == 1
    assert [kernel.args.get("estimated") for kernel in recorded.trace.kernels] == [None] * 7


def test_a_loader_that_is_linked_statically(clscope):
    in_program = [build("static-loader", "caller static_loader")]
    in_module = [host(), build("static-loader.so", "caller static_loader", "-DMODULE", "-Wl,-z,now"), "close"]
    for command in in_program, in_module:
        assert calls_when_unnoticed(clscope, command, {}) == CALLERS_CALLS


@pytest.mark.parametrize("binding", ["-Wl,-z,now", "-Wl,-z,lazy", "-fno-plt"])
def test_a_module_that_exports_its_own_loader_which_has_no_layers(clscope, binding):
    own = build(f"own-loader{binding}.so", "caller static_loader", "-DMODULE", "-DWITHOUT_LAYERS", binding)
    assert calls_when_unnoticed(clscope, [host(), "lazy", own], {}) == CALLERS_CALLS


def test_a_process_that_reaches_a_driver_behind_our_back_is_named(clscope):
    direct = hidden_loader("-DWITHOUT_LAYERS", "-DBY_EXPORT")
    script = f"{program('queues')} kernels 3; {host()} {direct} >/dev/null & echo $!; wait"
    recorded = clscope.record(["sh", "-c", script], env=runtimes.mock() | {"DRIVER": str(runtimes.mock_library())})
    assert len(recorded.trace.kernels) == 3
    assert re.findall(r"process (\d+) was not traced", recorded.stderr) == recorded.stdout.split()
    assert recorded.trace.info["lost"] == 1


def hidden_loader(*flags):
    options = ["-DMODULE", "-DWITH_DRIVER", "-fvisibility=hidden", *flags]
    return build(f"hidden-loader{''.join(flags)}.so", "caller static_loader", *options)


def outcome(clscope, arguments, env):
    """How many of the host's modules were traced, and whether the user is told that it has others."""
    recorded = clscope.record([host(), *arguments], env=env)
    is_told = "was not traced" in recorded.stderr
    assert recorded.trace.info["lost"] == is_told
    return len(recorded.trace.named("clGetPlatformInfo")), is_told


@pytest.mark.parametrize("name", ["mock", "pocl", "rusticl", "oclgrind"])
def test_a_hidden_loader_is_told_of_beside_a_traced_one_with_the_same_driver(clscope, loader, name):
    env = getattr(runtimes, name)() | loader
    env["DRIVER"] = runtimes.library_of(f"{env['OCL_ICD_VENDORS']}0.icd")
    layered, plain = hidden_loader(), hidden_loader("-DWITHOUT_LAYERS")
    assert outcome(clscope, [module(), layered], env) == (2, False)
    assert outcome(clscope, [module(), plain], env) == (1, True)
    assert outcome(clscope, [plain, "close", module()], env) == (1, True)
    assert outcome(clscope, [plain, "close", layered], env) == (1, True)


@pytest.mark.parametrize("flags", [[], ["-DWITHOUT_LAYERS"]], ids=["layers", "no layers"])
def test_a_hidden_loader_that_finds_no_platform_is_no_loss(clscope, flags):
    env = runtimes.mock(platforms=0) | {"DRIVER": str(runtimes.mock_library())}
    assert outcome(clscope, [hidden_loader(*flags)], env) == (0, False)


def test_nor_is_a_module_that_only_probes_a_driver(clscope):
    env = runtimes.mock() | {"DRIVER": str(runtimes.mock_library())}
    probing, plain = hidden_loader("-DWITHOUT_LAYERS", "-DPROBING"), hidden_loader("-DWITHOUT_LAYERS")
    assert outcome(clscope, [probing], env) == (0, False)
    assert outcome(clscope, [probing, module(), hidden_loader()], env) == (2, False)
    assert outcome(clscope, [probing, plain], env) == (0, True)
    assert outcome(clscope, [hidden_loader("-DWITHOUT_LAYERS", "-DPROBING", "-DBY_EXPORT")], env) == (0, False)


def test_nor_is_a_driver_that_is_only_opened(clscope):
    assert outcome(clscope, [runtimes.mock_library()], runtimes.mock()) == (0, False)


@pytest.mark.parametrize(("flags", "lost"), [([], 0), (["-DBY_EXPORT"], 0), (["-DWITHOUT_LAYERS"], 1)])
def test_a_hidden_loader_counts_also_if_its_process_never_exits(clscope, flags, lost):
    env = runtimes.mock() | {"DRIVER": str(runtimes.mock_library())}
    assert clscope.record([host(), hidden_loader(*flags), "quit"], env=env).trace.info["lost"] == lost


def test_a_hidden_loader_is_told_of_after_any_number_of_probes(clscope, tmp_path):
    env = runtimes.mock() | {"DRIVER": str(runtimes.mock_library())}
    probes = [shutil.copy(hidden_loader("-DWITHOUT_LAYERS", "-DPROBING"), tmp_path / f"{n}.so") for n in range(16)]
    assert outcome(clscope, [*probes, hidden_loader("-DWITHOUT_LAYERS")], env) == (0, True)


def test_only_the_process_that_used_it_is_told_of(clscope):
    env = runtimes.mock() | {"DRIVER": str(runtimes.mock_library())}
    recorded = clscope.record([host(), hidden_loader("-DWITHOUT_LAYERS"), "fork", "fork"], env=env)
    assert recorded.stderr.count("one of its OpenCL loaders") == recorded.trace.info["lost"] == 1


def test_a_loader_in_another_namespace_is_traced_or_told_of(clscope):
    assert outcome(clscope, ["apart", module()], runtimes.mock()) == (1, False)
    assert outcome(clscope, ["apart", module()], mock_without_layers()) == (0, True)
    assert outcome(clscope, [module(), "apart", "libm.so.6", module()], mock_without_layers()) == (1, True)


@pytest.mark.parametrize("flags", [[], ["-fsanitize=address"]], ids=["plain", "address-sanitizer"])
def test_so_is_one_that_is_opened_through_the_c_librarys_own_symbol(clscope, flags):
    env = mock_without_layers() | {"ASAN_OPTIONS": "detect_leaks=0"}
    recorded = clscope.record([build(f"apart{''.join(flags)}", "apart", *flags), module()], env=env)
    assert "was opened by dlmopen" in recorded.stderr


def test_the_search_of_namespaces_leaves_damaged_files_alone(clscope, tmp_path):
    bare = build("bare.so", "host", "-nostartfiles")
    files = [shutil.copy(bare, tmp_path / f"{name}.so") for name in ("mapped", "deleted", "truncated")]
    recorded = clscope.record([build("apart", "apart"), module(), *files], env=mock_without_layers())
    assert "was opened by dlmopen" in recorded.stderr


def test_so_is_a_real_loader_without_start_up_code(clscope, tmp_path, runtime):
    plain = Path(runtimes.without_layers()["LD_LIBRARY_PATH"]) / "libOpenCL.so.1"
    (tmp_path / "bare.so").write_bytes(plain.read_bytes().replace(b"__gmon_start__", b"__none_start__"))
    env = runtime | {"LD_PRELOAD": "libOpenCL.so.1"}
    recorded = clscope.record([program("opens_loader"), tmp_path / "bare.so"], env=env)
    assert "was not traced" in recorded.stderr
    assert (recorded.trace.calls, recorded.trace.info["lost"]) == ([], 1)


def test_the_search_for_loaders_does_not_hang_a_forked_child(clscope):
    assert clscope.record([build("fork-under-lock", "fork_under_lock")]).stdout == "status 0\n"


def test_loaders_and_drivers_that_are_never_used_are_no_loss(clscope, loader):
    env = runtimes.only(runtimes.mock_library(), *map(runtimes.library_of, ["pocl.icd", "rusticl.icd"])) | loader
    assert outcome(clscope, [module(), "apart", "libOpenCL.so.1"], env) == (1, False)


def test_the_layer_alone(clscope):
    variables = clscope.run("env", "run.clrec").stdout
    script = f"{variables}\nunset LD_PRELOAD\n{program('queues')} kernels 7"
    clscope.untraced(["sh", "-c", script], env=runtimes.mock())
    clscope.run("reshape", "run.clrec", "-o", "trace.json")
    trace = Trace(clscope.folder / "trace.json")
    assert len(trace.kernels) == len(trace.named("clEnqueueNDRangeKernel")) == 7


@pytest.mark.parametrize("flags", [[], ["--no-calls"]])
def test_a_driver_that_exports_opencl_itself(clscope, flags):
    sources = [*sorted((ROOT / "tests" / "mock").glob("*.[ch]")), SOURCES / "attach" / "exporting_driver.c"]
    options = ["-shared", "-fPIC", "-Wl,-Bsymbolic", "-Wno-unused-parameter"]
    driver = compile_c(FOLDER / "exporting-driver.so", sources, *options)
    command = [program("queues"), "kernels", 3]
    plain, exporting = (
        clscope.record(command, *flags, env=env, output=output)
        for env, output in [(runtimes.mock(), "plain.json"), (runtimes.only(driver), "exporting.json")]
    )
    assert [call.name for call in exporting.trace.calls] == [call.name for call in plain.trace.calls]
    assert len(exporting.trace.kernels) == 3
    assert "not traced" not in exporting.stderr


@pytest.mark.parametrize(
    "tool",
    [
        ["gdb", "-q", "-batch", "-return-child-result", "-ex", "run", "--args"],
        ["valgrind", "-q", "--leak-check=full", "--error-exitcode=9"],
    ],
    ids=lambda tool: tool[0],
)
def test_under_a_debugging_tool(clscope, tool):
    recorded = clscope.record([*tool, host(), module()], env=runtimes.mock())
    assert [call.name for call in recorded.trace.calls] == CALLERS_CALLS


def test_a_preloaded_driver_inside_or_outside_clscope(clscope):
    command = [program("queues"), "kernels", 3]
    expected = [call.name for call in clscope.record(command, env=runtimes.mock()).trace.calls]
    clscope.record(["oclgrind", *command], output="inside.json")
    clscope.untraced(["oclgrind", clscope.binary, "record", "-o", "outside.json", "--", *command])
    for name in "inside.json", "outside.json":
        trace = Trace(clscope.folder / name)
        assert [call.name for call in trace.calls] == expected
        assert len(trace.kernels) == 3


def test_no_hook_waits_for_the_dynamic_linker(clscope, loader):
    under_lock = build("under-lock.so", "under_lock", "-lOpenCL")
    recorded = clscope.record([host(), under_lock], env=runtimes.mock() | loader)
    assert (recorded.stdout, len(recorded.trace.kernels)) == ("done\n", 2000)


def test_nor_does_the_first_call_of_a_process(clscope):
    under_lock = build("first-under-lock.so", "under_lock", "-DFIRST_CALL", bundled())
    assert len(calls_when_unnoticed(clscope, [host(), under_lock], {})) == 20000


def test_the_users_own_preload_stays(clscope):
    recorded = clscope.record(["cat", "/proc/self/maps"], env={"LD_PRELOAD": "libm.so.6"})
    assert "libm.so.6" in recorded.stdout


PYOPENCL = """
import numpy, pyopencl as cl, pyopencl.array
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
numbers = cl.array.to_device(queue, numpy.arange(1000, dtype=numpy.float32))
for _ in range(9):
    numbers = numbers + numbers
print(numbers.get()[1], "pyopencl/.libs/libOpenCL" in open("/proc/self/maps").read())
"""
HASHCAT = "hashcat -m 0 -a 3 -O -D 1 --force --quiet --potfile-disable --restore-disable --logfile-disable"
REAL_PROGRAMS = {
    "clpeak": (["clpeak", "--kernel-latency"], "Kernel launch latency"),
    "clblast": (["clblast_tuner_xdot", "-n", 65536, "-runs", 2], "Completed tuning"),
    "hashcat": ([*HASHCAT.split(), hashlib.md5(b"abc").hexdigest(), "?l?l?l"], ":abc"),
    "pyopencl": ([sys.executable, "-c", PYOPENCL], "512.0 True"),
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_kernel_counts_match_the_runtimes_own_log(clscope, tmp_path, name):
    command, success = REAL_PROGRAMS[name]
    for loader in {}, runtimes.without_layers():
        log = tmp_path / f"pocl{len(loader)}.log"
        recorded = clscope.record(command, env=loader | {"POCL_TRACING": "text", "POCL_TRACING_OPT": str(log)})
        assert success in recorded.stdout
        launched = re.findall(r"ndrange_kernel \| queued .* name=(\w+)", log.read_text())
        trace = recorded.trace
        assert launched
        assert Counter(kernel.name for kernel in trace.kernels) == Counter(launched)
        assert len(trace.named("clEnqueueNDRangeKernel")) == len(launched)
        assert (trace.info["lost"], trace.info["unfinished"]) == (0, 0)
        timeline.assert_in_order(trace)
