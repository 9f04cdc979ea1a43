"""The wheel's Python module, used from PyOpenCL."""

import html
import json
import os
import re
import sys

import pytest

from support import ROOT, runtimes

SET_UP = """
import pyopencl as cl, clscope
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = "".join(f"kernel void {name}() {{}}" for name in ("early", "chosen", "late"))
kernels = {kernel.function_name: kernel for kernel in cl.Program(context, source).build(cache_dir=False).all_kernels()}

def launch(name, times=1):
    for _ in range(times):
        cl.enqueue_nd_range_kernel(queue, kernels[name], (1,), None)
    queue.finish()
"""

ANNOTATED = """
@clscope.range
def step(times):
    "Its own text."
    launch("chosen", times)
    return times

@clscope.range("failing")
def fail():
    raise KeyError

clscope.name_queue(queue, "physique é")
clscope.pause()
launch("early")
clscope.resume()
with clscope.range("测量"):
    print(step(2) + step(times=3), step.__doc__)
try:
    fail()
except KeyError:
    launch("late")
"""

REPORTING = """
launch("early")
with clscope.report("block"):
    launch("chosen", 7)
launch("late")
"""

# As much of IPython as the module uses.
NOTEBOOK = """
import sys
from types import SimpleNamespace as Object
display = Object(display_html=lambda text, raw: print(text))
sys.modules["IPython"] = Object(get_ipython=lambda: Object(kernel=None), display=display)
"""


def python(*parts):
    return [sys.executable, "-c", "".join(parts)]


@pytest.fixture
def env(clscope):
    path = f"{clscope.binary.parent}:{os.environ['PATH']}"
    return {"PYTHONPATH": str(ROOT / "cli/python"), "PATH": path, "PYOPENCL_NO_CACHE": "1"}


def test_ranges_pauses_and_queue_names(clscope, env):
    recorded = clscope.record(python(SET_UP, ANNOTATED), env=env)
    assert recorded.stdout == "5 Its own text.\n"
    assert [kernel.name for kernel in recorded.trace.kernels] == ["chosen"] * 5 + ["late"]
    assert {recorded.trace.track_of(kernel) for kernel in recorded.trace.kernels} == {"physique é"}
    report = json.loads(clscope.run("report", "--json", recorded.path).stdout)
    ranges = {row["name"]: (row["count"], row["commands"]) for row in report["ranges"]}
    assert ranges == {"测量": (1, 5), "测量 / step": (2, 5), "failing": (1, 0)}


def test_untraced_it_does_nothing(clscope, env):
    result = clscope.untraced(python(NOTEBOOK, SET_UP, ANNOTATED, REPORTING), env=env)
    assert (result.stdout, result.stderr) == ("5 Its own text.\n", "")


def test_a_blocks_report_has_only_that_blocks_kernels(clscope, env):
    recorded = clscope.record(python(SET_UP, REPORTING, "print('The end.', file=__import__('sys').stderr)"), env=env)
    report = recorded.stderr.split("The end.")[0]
    assert re.search(r"^ *chosen +7 ", report, re.MULTILINE), report
    assert not re.search(r"\b(early|late)\b", report)
    assert "cut short" not in report
    assert len({call.pid for call in recorded.trace.calls}) == 1


def test_a_notebook_shows_the_report_in_a_frame(clscope, env):
    shown = clscope.record(python(NOTEBOOK, SET_UP, REPORTING), env=env).stdout
    page = html.unescape(re.fullmatch(r'<iframe [^<>]* srcdoc="([^"]*)"></iframe>\n', shown)[1])
    assert page.startswith("<!doctype html>") and ">chosen<" in page and ">early<" not in page


def test_a_report_that_fails_only_warns(clscope, env):
    script = "import clscope, os\nos.environ['CLSCOPE_RECORDING'] = 'absent'\nwith clscope.report(): print('done')"
    recorded = clscope.record(python(script), env=env | runtimes.mock())
    assert recorded.stdout == "done\n"
    assert re.search(r"<string>:3: RuntimeWarning: no report: .*absent", recorded.stderr)


@pytest.mark.parametrize("function", ["def f(): yield", "async def f(): pass"])
def test_a_function_that_returns_before_it_runs_is_refused(clscope, env, function):
    result = clscope.untraced(python(f"import clscope\n@clscope.range\n{function}"), env=env, status=1)
    assert "TypeError: the range 'f' would end before" in result.stderr
