"""From `record --stacks` to the lines that a report names, through each format of trace."""

import json
import re
import shutil
import sys
from collections import Counter

from support import runtimes
from support.programs import SOURCES, compile_c
from support.stacks import FOLDER, OWN, build, line_of


def test_every_trace_gives_the_same_lines_without_the_program(clscope, tmp_path):
    program = shutil.copy(build("lines", "lines"), tmp_path / "program")
    clscope.run("record", "--stacks", "-o", "t.json", "--", program, "shapes", 30, env=runtimes.mock())
    program.unlink()
    clscope.run("reshape", "t.json", "-o", "t.pftrace")
    clscope.run("reshape", "t.pftrace", "-o", "t.folded")

    first, second = (json.loads(clscope.run("report", "--json", trace).stdout) for trace in ("t.json", "t.pftrace"))
    assert first["sites"] == second["sites"]
    assert first["host_code"] == second["host_code"]

    # The program gives each launch the number of its line as its size.
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    launches = [event["args"] for event in events if event.get("cat") == "kernel"]
    expected = Counter(f"lines.c:{args['global'][0]}" for args in launches)
    assert Counter(args["site"] for args in launches) == expected
    found = Counter()
    for row in first["sites"]:
        if row["name"] == first["kernels"][0]["name"]:
            found[row["site"]] += row["count"]
    assert found == expected

    folded = (tmp_path / "t.folded").read_text()
    assert f";wrapper (lines.c:{line_of('lines.c', 'in wrapper')});inlined (" in folded
    assert sum(int(line.rpartition(" ")[2]) for line in folded.splitlines()) == sum(
        row["device_ns"] for row in first["sites"]
    )


def test_a_program_in_a_folder_for_others_code_has_its_lines(clscope):
    source = clscope.folder / "third_party" / "app" / "app.c"
    source.parent.mkdir(parents=True)
    source.write_text('#include "common.h"\nint main(void) {\n    setup();\n}\n')
    app = compile_c(clscope.folder / "app", [source], f"-I{SOURCES}", "-lOpenCL")
    frames = clscope.record([app], "--stacks").trace.info["frames"]
    assert {flags for function, _, _, _, flags in frames if function == "main"} == {OWN}


def test_a_library_s_line_is_not_one_of_the_program_even_in_a_stack_without_those(clscope):
    binding = build("site-packages/libbinding.so", "binding")
    command = [sys.executable, FOLDER / "lines.py", binding, "at_exit"]
    clscope.run("record", "--stacks", "-o", "t.json", "--", *command, env=runtimes.mock())
    report = json.loads(clscope.run("report", "--json", "t.json").stdout)
    launching = {row["site"] for row in report["lines"] if row["device_ns"]}
    assert launching == {f"lines.py:{line_of('lines.py', 'def inner') + 1}", "[libbinding.so]"}
    assert [row["site"] for row in report["lines"] if not row["site"].startswith(("lines.py:", "["))] == []
    # A sample may also meet the Python code with which the interpreter shuts down.
    assert [row["site"] for row in report["host_code"] if re.search(r"\.[ch]:", row["site"])] == []


def test_a_flame_graph_begins_at_the_program_and_has_one_box_for_a_stripped_library_s_frames(clscope):
    command = [sys.executable, FOLDER / "lines.py", build("libstripped.so", "binding", "-s", "-O0"), "through_helpers"]
    clscope.run("record", "--stacks", "-o", "t.json", "--", *command, env=runtimes.mock())
    clscope.run("report", "t.json", "-o", "t.html")
    by_device_time = (clscope.folder / "t.html").read_text().split('class="flame"')[1]
    boxes = [name.split(" ")[0] for name in re.findall(r">([^<>]+)</span>", by_device_time)]
    assert boxes[:2] == ["&lt;module&gt;", "through_helpers"]
    assert boxes[-3:] == ["launch_through_helpers", "libstripped.so", "tiny"]
