"""Plugins in shared libraries and WebAssembly modules: what they can do, and how they fail."""

import json
import re
import shutil
import signal

import pytest

from support import process, runtimes
from support.plugins import EXAMPLES, FIXTURES, build, c_plugin, example, examples, toolchain
from support.programs import program
from support.trace import Trace

either_kind = pytest.mark.parametrize("kind", ["so", "wasm"])


def write_trace(path, slices):
    """A trace of commands (category, name, microseconds, args) one after another."""
    events = [
        {
            "ph": "X",
            "cat": cat,
            "name": name,
            "pid": 1,
            "tid": 1,
            "ts": 1000 * index,
            "dur": dur,
            "args": {"queue": 1, **args},
        }
        for index, (cat, name, dur, args) in enumerate(slices)
    ]
    path.write_text(json.dumps({"traceEvents": events, "otherData": {"clscope": {"lost": 0, "unfinished": 0}}}))


def write_pipeline(path, plugin, **options):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"path": str(plugin), **options}.items()]
    path.write_text("\n".join(["[[plugin]]", *lines, ""]))


@pytest.fixture
def reshape(clscope, tmp_path):
    """Runs in.json, at first two kernels, through one plugin into out.json."""
    write_trace(tmp_path / "in.json", [("kernel", "fill", 5, {}), ("kernel", "blur", 7, {})])

    def run(plugin, status=0, **options):
        write_pipeline(tmp_path / "p.toml", plugin, **options)
        return clscope.run("reshape", "-c", "p.toml", "in.json", "-o", "out.json", status=status)

    return run


@either_kind
def test_pass_through_changes_no_byte_of_a_real_trace(clscope, tmp_path, kind):
    clscope.record([program("workload"), "launches", 3000, 2], output="in.json")
    plugin = example("pass-through", kind)
    clscope.run("reshape", "in.json", "-o", "plain.json")
    clscope.run("reshape", "in.json", "--plugin", plugin, "--plugin", plugin, "-o", "passed.json")
    assert len(Trace(tmp_path / "passed.json").kernels) >= 6000
    assert (tmp_path / "passed.json").read_bytes() == (tmp_path / "plain.json").read_bytes()


@either_kind
def test_slow_launches_keeps_the_outliers_of_each_kernel(reshape, tmp_path, kind):
    usual = [("kernel", "fill", 10, {}), ("kernel", "blur", 100, {}), ("transfer", "clEnqueueReadBuffer", 900, {})]
    write_trace(tmp_path / "in.json", [("kernel", "fill", 31, {}), *usual * 1500, ("kernel", "blur", 250, {})])

    def kept(**options):
        reshape(example("slow-launches", kind), **options)
        return [(each.name, each.duration, each.args["median_ns"]) for each in Trace(tmp_path / "out.json").slices]

    assert kept() == [("fill", 31_000, 10_000), ("blur", 250_000, 100_000)]
    assert kept(factor=3) == [("fill", 31_000, 10_000)]


@either_kind
def test_anonymise_leaves_no_name_of_a_real_run(clscope, tmp_path, kind):
    shutil.copy(program("demo"), tmp_path / "secret-app")
    named = clscope.record(["./secret-app"], output="in.json").trace
    hidden = clscope.record(["./secret-app"], "--plugin", example("anonymise", kind)).trace
    device = re.search(r'"kind":"device","name":"([^"]+)"', named.path.read_text())[1]
    secrets = {"secret-app", "denoise", "blur", "find_edges", device}
    assert all(secret in named.path.read_text() for secret in secrets)
    for secret in [*secrets, f'"{process.run(["uname", "-n"]).stdout.strip()}"']:
        assert secret not in hidden.path.read_text()
    assert len({kernel.name for kernel in hidden.kernels}) == len({kernel.name for kernel in named.kernels})
    assert sorted(call.name for call in hidden.calls) == sorted(call.name for call in named.calls)
    assert all(hidden.call_of(command) for command in hidden.commands)
    assert {kernel.args["program"] for kernel in hidden.kernels} == {1}


def test_anonymise_leaves_the_reports_figures_as_they_are(clscope, reshape):
    clscope.record([program("annotated"), "pauses"], output="in.json")
    reshape(example("anonymise", "so"))
    named, hidden = (json.loads(clscope.run("report", "--json", name).stdout) for name in ("in.json", "out.json"))
    for report in named, hidden:
        del report["devices"][0]["name"], report["devices"][0]["process"]
    assert (hidden["run"], hidden["devices"]) == (named["run"], named["devices"])


def test_anonymise_leaves_no_name_of_another_tools_trace(reshape, tmp_path):
    at = {"pid": 1, "tid": 2, "ts": 1}
    events = [
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "secret"}},
        {"ph": "M", "name": "process_labels", "pid": 1, "args": {"labels": "secret"}},
        {"ph": "M", "name": "thread_name", **at, "args": {"name": "secret"}},
        {"ph": "X", "name": "secret", "cat": "secret", **at, "dur": 2, "secret": 1, "args": {"secret": ["secret"]}},
        {"ph": "X", "name": "secret", "pid": "secret", "tid": "secret", "ts": 5, "dur": 1, "args": {"secret": 1}},
        {"ph": "i", "name": "secret", **at},
        {"ph": "C", "name": "secret", **at, "args": {"secret": 1}},
        {"ph": "s", "name": "secret", "cat": "secret", "id": "secret", **at},
        {"ph": "b", "name": "secret", "cat": "secret", "id": "secret", **at},
        {"ph": "e", "name": "secret", "cat": "secret", "id": "secret", **at},
        {"ph": "O", "name": "secret", "id": "secret", **at, "args": {"snapshot": "secret"}},
    ]
    (tmp_path / "in.json").write_text(json.dumps({"traceEvents": events, "secret": 1, "otherData": {"a": "secret"}}))
    assert "left out, as they may hold names" in reshape(example("anonymise", "wasm")).stderr
    assert "secret" not in (tmp_path / "out.json").read_text()
    assert sorted(each.duration for each in Trace(tmp_path / "out.json").slices) == [1000, 2000]


def test_a_plugin_from_another_compiler_loads(clscope, reshape, tmp_path):
    rust = toolchain("oldest-rust")
    plugin = build(examples(), "anonymise", "so", tmp_path, rust=rust)

    def compilers(binary):
        return set(re.findall(rb"/rustc/[0-9a-f]{40}", binary.read_bytes()))

    assert compilers(plugin) - compilers(clscope.binary)
    reshape(plugin)
    assert [each.name for each in Trace(tmp_path / "out.json").slices] == ["kernel_1", "kernel_2"]


def test_a_plugin_written_against_the_first_abi_works(reshape, tmp_path):
    plugin = c_plugin(FIXTURES / "abi_v1.c")
    assert reshape(plugin).stdout == "fill\nblur\n"
    trace = Trace(tmp_path / "out.json")
    [kernel] = trace.slices
    assert (kernel.name, kernel.start, kernel.duration, kernel.args["bytes"]) == ("last kernel", 1_000_000, 7000, 42)
    assert "last kernel" in trace.track_of(kernel)
    assert "p.toml:3: first: asked to fail" in reshape(plugin, status=2, fail=True).stderr


def test_the_c_example_keeps_big_transfers(reshape, tmp_path):
    transfers = [("transfer", name, 1, {"bytes": size}) for name, size in [("small", 2**20 - 1), ("big", 2**20)]]
    write_trace(tmp_path / "in.json", [*transfers, ("sync", "marker", 1, {}), ("kernel", "fill", 1, {})])
    reshape(c_plugin(EXAMPLES / "c" / "big_transfers.c"))
    assert [each.name for each in Trace(tmp_path / "out.json").slices] == ["big", "fill"]
    # The host marks it as a filter of commands, which the plugin does not do itself.
    facts = Trace(tmp_path / "out.json").info
    assert (facts.get("command_filters"), facts.get("call_filters")) == (1, None)


@either_kind
def test_a_filter_lowers_capture_cost(clscope, tmp_path, kind):
    def events_attached(*flags):
        log = tmp_path / f"{len(flags)}.log"
        clscope.record([program("demo")], *flags, env=runtimes.mock(log=log))
        commands = [line for line in map(json.loads, log.read_text().splitlines()) if line["what"] == "command"]
        return {command["name"] for command in commands if command["event"]}

    assert "clEnqueueReadBuffer" in events_attached()
    assert events_attached("--plugin", example("slow-launches", kind)) == {"clEnqueueNDRangeKernel"}


@either_kind
def test_a_writer_gets_its_file_and_the_screen_from_the_host(reshape, tmp_path, kind):
    assert reshape(example("faulty", kind)).stdout == "fill\nblur\n"
    reshape(example("faulty", kind), output="kernels.txt")
    assert (tmp_path / "kernels.txt").read_text() == "fill\nblur\n"


@either_kind
def test_a_plugin_is_a_trace_writer_fills_a_folder_and_limits_the_capture(clscope, tmp_path, kind):
    command, plugin = [program("queues"), "kernels", 9], example("exporter", kind)
    recorded = clscope.record(command, "--plugin", plugin, output="t.kernels", env=runtimes.mock())
    head, *names = recorded.path.read_text().splitlines()
    assert (head, len(names)) == ("capturing: true", 3)
    assert {file.name: file.read_text() for file in (tmp_path / "clscope-kernels").iterdir()} == {names[0]: "seen"}


def test_a_path_counts_from_the_pipeline_file(clscope, reshape, tmp_path):
    (tmp_path / "my plugins").mkdir()
    shutil.copy(example("anonymise", "so"), tmp_path / "my plugins" / "a.so")
    write_pipeline(tmp_path / "my plugins" / "p.toml", "a.so")
    clscope.run("reshape", "-c", "my plugins/p.toml", "in.json", "-o", "out.json")
    assert Trace(tmp_path / "out.json").slices[0].name == "kernel_1"


@either_kind
def test_plugins_shows_the_options_in_a_file(clscope, kind):
    text = clscope.run("plugins", example("slow-launches", kind)).stdout
    assert text.startswith("slow-launches\n")
    assert "factor = number  (default: 2.0)\n        Keep a launch that took more" in text


EMPTY_MODULE = b"\0asm\1\0\0\0"
IMPORTING_MODULE = EMPTY_MODULE + b"\1\4\1\x60\0\0" + b"\2\x0c\1\3env\4open\0\0"

REFUSALS = {
    "missing": (None, "No such file"),
    "text": (lambda: b"hello", "this is neither a shared library"),
    "other library": (lambda: runtimes.mock_library().read_bytes(), "this is not a clscope plugin"),
    "other module": (lambda: EMPTY_MODULE, "this is not a clscope plugin"),
    "torn module": (lambda: example("faulty", "wasm").read_bytes()[:999], "this WebAssembly"),
    "imports": (lambda: IMPORTING_MODULE, "it imports `env.open`"),
    "newer abi": (
        lambda: c_plugin(FIXTURES / "abi_v1.c", "-DVERSION=999").read_bytes(),
        "it was built for plugin ABI version 999",
    ),
}


def refusal(clscope, tmp_path, plugin, **options):
    """The message of a `record` that must not get as far as its program."""
    write_pipeline(tmp_path / "p.toml", plugin, **options)
    message = clscope.record(["touch", "started"], "-c", "p.toml", status=2).stderr
    assert not (tmp_path / "started").exists()
    return message


@pytest.mark.parametrize("case", REFUSALS)
def test_a_bad_file_is_refused_before_the_program_starts(clscope, tmp_path, case):
    contents, message = REFUSALS[case]
    if contents:
        (tmp_path / "bad.so").write_bytes(contents())
    assert f"p.toml:2: plugin bad.so: {message}" in refusal(clscope, tmp_path, "bad.so")


def test_native_code_cannot_pass_as_a_module(clscope, tmp_path):
    shutil.copy(example("faulty", "so"), tmp_path / "safe.wasm")
    assert "plugin safe.wasm: this is native code" in refusal(clscope, tmp_path, "safe.wasm")


@either_kind
@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("slow-launches", {"facter": 2}, ":3: slow-launches: option `facter`: no such option; did you mean `factor`?"),
        ("slow-launches", {"factor": "2"}, ":3: slow-launches: option `factor`: write 2 without quotes"),
        ("slow-launches", {"factor": 0.5}, ":3: slow-launches: option `factor`: must be at least 1"),
        ("faulty", {"fault": "panic-at-start"}, ":2: faulty: panicked"),
        ("faulty", {"fault": "open-sink", "file": "started"}, ':2: faulty: it may not write "started"'),
    ],
)
def test_a_bad_start_is_reported_before_the_program_starts(clscope, tmp_path, kind, name, options, message):
    assert f"p.toml{message}" in refusal(clscope, tmp_path, example(name, kind), **options)


@pytest.mark.parametrize(
    ("kind", "fault", "message"),
    [
        ("so", "panic", "panicked: at a loss"),
        ("so", "error", "it went wrong"),
        ("wasm", "panic", r"panicked at faulty/src/lib.rs:\d+:\d+: at a loss"),
        ("wasm", "error", "it went wrong"),
        ("wasm", "abort", "it crashed"),
        ("wasm", "spin", "it passed the time limit"),
        ("wasm", "hoard", "it passed the memory limit of 1024 MiB"),
        ("wasm", "read-file", "operation not supported"),
    ],
)
def test_a_failure_names_the_plugin_and_leaves_files_whole(reshape, tmp_path, kind, fault, message):
    for name in ("out.json", "kernels.txt"):
        (tmp_path / name).write_text("earlier")
    result = reshape(example("faulty", kind), status=2, fault=fault, file="in.json", output="kernels.txt")
    assert re.search(f"clscope: plugin faulty: {message}", result.stderr)
    assert (tmp_path / "out.json").read_text() == (tmp_path / "kernels.txt").read_text() == "earlier"


def test_after_a_native_crash_the_program_runs_on_and_the_recording_is_whole(clscope, tmp_path):
    write_pipeline(tmp_path / "p.toml", example("faulty", "so"), fault="abort")
    # The second half starts only once the launcher, the shell's parent, has died.
    script = '"$0" launches 3000 1; while kill -0 $PPID 2>/dev/null; do sleep 0.05; done; "$0" launches 500 1; echo end'
    command = [clscope.binary, "record", "-c", "p.toml", "--", "sh", "-c", script, program("workload")]
    with process.started(command, env=clscope.environment(), cwd=tmp_path) as launcher:
        assert launcher.wait(process.TIMEOUT_S) == -signal.SIGABRT
        stdout, stderr = launcher.communicate(timeout=process.TIMEOUT_S)
    assert stdout.endswith("end\n")

    recording = re.search("recording to (.*)", stderr)[1]
    clscope.run("reshape", recording, "-o", "saved.json")
    saved = Trace(tmp_path / "saved.json")
    assert len(saved.kernels) == 3000 + 500 + 2  # Each run warms up with one launch.
    assert saved.info["lost"] == saved.info["unfinished"] == 0
