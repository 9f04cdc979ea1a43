"""The npm package, packed and installed as a user would get it."""

import json
import re
import shutil

import pytest

from support import ROOT, plugins, runtimes
from support.browser import built
from support.process import run
from support.programs import program
from support.trace import Trace


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    (folder / "package.json").write_text('{"type": "module"}')
    archive = run(["npm", "pack", "--silent", built("package")], cwd=folder).stdout.strip()
    run(["npm", "install", "--offline", "--no-audit", archive], cwd=folder)
    return folder


@pytest.fixture
def node(installed, tmp_path):
    """Type-checks a TypeScript program that can import the package, and runs it in `tmp_path`."""
    shutil.copytree(installed, tmp_path, dirs_exist_ok=True)

    def compile_and_run(source, status=0, checks_libraries=False):
        (tmp_path / "main.ts").write_text(source)
        types = ["--typeRoots", ROOT / "node_modules/@types", "--types", "node"]
        # Skipping the libraries is quicker, but lets a name that the package does not declare pass as `any`.
        checks = ["--strict"] if checks_libraries else ["--strict", "--skipLibCheck"]
        run([ROOT / "node_modules/.bin/tsc", *checks, "--module", "nodenext", *types, "main.ts"], cwd=tmp_path)
        return run(["node", "main.js"], cwd=tmp_path, status=status)

    return compile_and_run


def test_it_has_the_projects_version(clscope):
    version = json.loads(built("package/package.json").read_text())["version"]
    assert clscope.run("--version").stdout.split() == ["clscope", version]


def test_its_generated_types_are_complete(node):
    node(
        """
        import type { Counts, Edit, Entry, Json, Kernel, Look, OptionInfo, PluginInfo } from "clscope";
        import type { Row, Step, Timeline, Undrawn } from "clscope";
        declare const plugin: PluginInfo, step: Step, timeline: Timeline, entry: Entry;
        void (() => {
          const option: OptionInfo = plugin.options[0];
          const values: Json[] = [option.default, entry.options.output, entry.name ?? entry.path ?? null];
          const edit: Edit = { kind: "set", at: step.firstLine, key: option.key, value: values };
          const parts: [Row[], Look[], Kernel[], Counts, Undrawn[]] =
            [timeline.rows, timeline.looks, timeline.kernels, timeline.counts, timeline.undrawn];
          const [pid, lost]: [number | null, number] = [timeline.rows[0].pid, timeline.counts.totals.lost];
        });
        """,
        checks_libraries=True,
    )


def test_an_entry_needs_a_name_or_a_path_but_no_options(node):
    result = node(
        """
        import { formatPipeline, parsePipeline } from "clscope";
        console.log(JSON.stringify(parsePipeline(formatPipeline(JSON.parse('[{"name": "a"}, {"path": "b"}]')))));
        for (const entry of [{ options: {} }, { name: "a", path: "b", options: {} }]) {
          try { formatPipeline([entry]); } catch (error) { console.log(String(error)); }
        }
        """
    )
    entries, *errors = result.stdout.splitlines()
    assert json.loads(entries) == [{"name": "a", "options": {}}, {"path": "b", "options": {}}]
    assert errors == ["Error: give an entry either a `name` or a `path`"] * 2


def test_the_examples_in_its_readme_run(node, clscope, sample, tmp_path):
    sample.rename(tmp_path / "trace.json")
    examples = re.findall(r"```ts\n(.*?)```", built("package/README.md").read_text(), re.S)
    printed = node("\n".join(examples)).stdout
    clscope.run("reshape", "--collapse-devices", "trace.json", "-o", "native.pftrace")
    assert (tmp_path / "collapsed.pftrace").read_bytes() == (tmp_path / "native.pftrace").read_bytes()
    assert {kernel.name for kernel in Trace(tmp_path / "trace.json").kernels} <= set(printed.split())


def test_a_plugin_is_found_beside_its_pipeline_and_a_failure_leaves_files_whole(node, clscope, sample, tmp_path):
    (tmp_path / "mine").mkdir()
    shutil.copy(plugins.example("slow-launches", "wasm"), tmp_path / "mine/slow.wasm")
    (tmp_path / "mine/slow.toml").write_text('[[plugin]]\npath = "slow.wasm"\n')
    (tmp_path / "bad.json").write_text("[{]")
    result = node(
        """
        import { readFileSync } from "node:fs";
        import { reshapeFiles } from "clscope";
        const options = { pipelineName: "mine/slow.toml", pipeline: readFileSync("mine/slow.toml", "utf8") };
        reshapeFiles({ ...options, inputs: ["demo.json"], output: "out.json" });
        // @ts-expect-error: the types are real.
        void (() => reshapeFiles({ inputs: 1 }));
        reshapeFiles({ ...options, inputs: ["bad.json"], output: "out.json" });
        """,
        status=1,
    )
    message = clscope.run("reshape", "bad.json", "-o", "native.json", status=2).stderr
    assert message.replace("clscope:", "Error:") in result.stderr
    clscope.run("reshape", "-c", "mine/slow.toml", sample, "-o", "native.json")
    assert (tmp_path / "out.json").read_bytes() == (tmp_path / "native.json").read_bytes()
    assert list(tmp_path.glob(".clscope-*")) == []


def test_a_plugin_is_a_trace_writer_and_fills_a_folder(node, clscope, sample, tmp_path):
    shutil.copy(plugins.example("exporter", "wasm"), tmp_path / "exporter.wasm")
    node(
        """
        import { reshapeFiles } from "clscope";
        const pipeline = '[[plugin]]\\npath = "exporter.wasm"';
        reshapeFiles({ pipeline, inputs: ["demo.json"], output: "out.kernels" });
        """
    )
    saved = {file.name for file in (tmp_path / "clscope-kernels").iterdir()}
    assert saved == {kernel.name for kernel in Trace(sample).kernels}
    clscope.run("reshape", "--plugin", "./exporter.wasm", sample, "-o", "native.kernels")
    assert (tmp_path / "out.kernels").read_text() == (tmp_path / "native.kernels").read_text()


def test_a_preview_reads_a_persistent_kernel_again_for_a_plugin_behind_its_timelines(node, clscope):
    command = [program("habits"), "persistent", 200_000_000, 1000]
    clscope.record(command, "--keep-recording", "run.clrec", env=runtimes.mock(kernel_ns=2000))
    result = node(
        """
        import { readFileSync } from "node:fs";
        import { preview } from "clscope";
        const bytes = readFileSync("run.clrec");
        const read = (offset: number, into: Uint8Array) => bytes.copy(into, 0, offset);
        const { notes, before, after } = preview({
          inputs: [{ name: "run.clrec", size: bytes.length, read }],
          pipeline: '[[plugin]]\\nname = "chrome-writer"\\n[[plugin]]\\nname = "summary"',
          open: () => () => {},
          print: (text) => void process.stdout.write(text.slice()),
        });
        console.log(notes, before!.rows.length > 0 && after.rows.length > 0);
        """
    )
    assert result.stdout.count("top kernels") == 1 and result.stdout.endswith("true\n")
    assert "second" not in result.stdout


def test_a_full_disk_in_a_recording_is_told_by_its_number(node, clscope):
    record = ["record", "--keep-recording", "run.clrec", "--", program("crowds"), "forks", 60]
    clscope.run_on_small_disk("200k", *record, env=runtimes.mock())
    result = node(
        """
        import { readFileSync } from "node:fs";
        import { preview } from "clscope";
        const bytes = readFileSync("run.clrec");
        const read = (offset: number, into: Uint8Array) => bytes.copy(into, 0, offset);
        const inputs = [{ name: "run.clrec", size: bytes.length, read }];
        console.log(preview({ inputs, pipeline: "", open: () => () => {}, print: () => {} }).notes);
        """
    )
    assert re.search(r"could not record.*error 28 of Linux", result.stdout)
