"""Writing a plugin: `clscope plugins new`, the example crates, and a clscope with a plugin built in."""

import json
import shutil

import pytest

from support import ROOT
from support.plugins import build, cargo, examples, shared_target
from support.trace import Trace


def write_kernels(path):
    kernels = [
        {
            "ph": "X",
            "cat": "kernel",
            "name": name,
            "pid": 1,
            "tid": 1,
            "ts": 10 * index,
            "dur": dur,
            "args": {"queue": 1},
        }
        for index, (name, dur) in enumerate([("tiny", 0.5), ("short", 2), ("long", 9)])
    ]
    path.write_text(json.dumps({"traceEvents": kernels, "otherData": {"clscope": {}}}))


def names(path):
    return [each.name for each in Trace(path).slices]


def test_a_new_plugin_passes_its_test_and_runs_three_ways(clscope, tmp_path):
    installed = shutil.copy(clscope.binary, tmp_path)
    clscope.untraced([installed, "plugins", "new", "long-kernels"])
    crate = tmp_path / "long-kernels"
    assert not [file for file in crate.rglob("Cargo.*") if str(ROOT) in file.read_text()]
    with shared_target():
        assert "1 passed; 0 failed" in cargo(crate, "test").stdout
        cargo(crate, "clippy", "--all-targets", "--", "-D", "warnings")
    write_kernels(tmp_path / "in.json")

    build(crate, "long-kernels", "so", crate / "target" / "release")
    clscope.run("reshape", "-c", crate / "pipeline.toml", "in.json", "-o", "native.json")
    assert names(tmp_path / "native.json") == ["long"]

    clscope.run("reshape", "--plugin", build(crate, "long-kernels", "wasm", tmp_path), "in.json", "-o", "wasm.json")
    assert names(tmp_path / "wasm.json") == ["short", "long"]

    custom = tmp_path / "my-clscope"
    (custom / "src").mkdir(parents=True)
    shutil.copy(ROOT / "Cargo.lock", custom)
    (custom / "src" / "main.rs").write_text(
        "use {anonymise as _, long_kernels as _};\nfn main() -> std::process::ExitCode { clscope::main() }"
    )
    (custom / "Cargo.toml").write_text(f"""
        [package]
        name = "my-clscope"
        edition = "2024"

        [dependencies]
        clscope = {{ path = "{ROOT}/cli" }}
        anonymise = {{ path = "{examples()}/anonymise" }}
        long-kernels = {{ path = "../long-kernels" }}

        [patch.crates-io]
        clscope-core = {{ path = "{ROOT}/core" }}
    """)
    # The project's own target folder already holds most of what the command line depends on.
    cargo(custom, "build", "--target-dir", str(ROOT / "target"))
    command = [ROOT / "target" / "debug" / "my-clscope", "reshape", "in.json", "--plugin", "long-kernels"]
    clscope.untraced([*command, "-o", "linked.json"])
    assert (tmp_path / "linked.json").read_bytes() == (tmp_path / "wasm.json").read_bytes()
    clscope.untraced([*command, "--plugin", "anonymise", "-o", "both.json"])
    assert names(tmp_path / "both.json") == ["kernel_1", "kernel_2"]


def test_the_examples_pass_their_own_tests_and_clippy():
    with shared_target():
        assert "judges_each_kernel" in cargo(examples(), "test", "--lib").stdout
        cargo(examples(), "clippy", "--all-targets", "--", "-D", "warnings")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("taken", "exists already"),
        ("my filter", "a name starts with a letter"),
        ("2nd", "a name starts with a letter"),
        ("..", "a name starts with a letter"),
        ("kernels-only", "clscope itself uses this name"),
        ("clscope_core", "clscope itself uses this name"),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_written(clscope, tmp_path, name, message):
    (tmp_path / "taken").mkdir()
    stderr = clscope.run("plugins", "new", name, status=2).stderr
    assert stderr.startswith(f"clscope: {name}: ") and message in stderr
    assert list(tmp_path.rglob("*")) == [tmp_path / "taken"]
