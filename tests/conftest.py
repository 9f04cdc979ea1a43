"""Fixtures for the end-to-end tests. The helpers behind them are in support/."""

from collections import Counter
from pathlib import Path

import pytest

from support import EMULATED, clscope_binary, runtimes
from support.clscope import Clscope

# A quick run takes the first case of this many tests from each file, since files begin with their main path.
QUICK_TESTS = 3
# It leaves out these, which need the page or build more than a C program.
SLOW = ("browser", "test_view", "test_piglit", "test_plugins_new", "test_third_party_plugins")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only a few tests of each file")
    parser.addoption(
        "--icd",
        action="append",
        default=[],
        type=Path,
        help="run the per-runtime tests on the driver in this ICD file, in place of Debian's runtimes",
    )
    parser.addoption("--soak", type=int, default=1, help="seconds for which to test each runtime's clock (up to 150)")


def pytest_ignore_collect(collection_path, config):
    return (config.getoption("--quick") and collection_path.stem in SLOW) or None


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        first_cases, taken = {}, Counter()
        for item in items:
            if item.function not in first_cases and taken[item.path] < QUICK_TESTS:
                first_cases[item.function] = item
                taken[item.path] += 1
        items[:] = first_cases.values()


def pytest_generate_tests(metafunc):
    if "runtime" in metafunc.fixturenames:
        chosen = [str(icd.resolve()) for icd in metafunc.config.getoption("--icd")]
        names = chosen or (["mock"] if EMULATED else list(runtimes.REAL))
        metafunc.parametrize("runtime", names, indirect=True, ids=lambda n: Path(n).stem)


@pytest.fixture
def driver(request):
    """PoCL, or the first driver that `--icd` names."""
    chosen = request.config.getoption("--icd")
    return runtimes.only(runtimes.library_of(chosen[0].resolve())) if chosen else runtimes.pocl()


@pytest.fixture
def runtime(request):
    """The environment of each real runtime in turn."""
    if request.param == "mock":
        return runtimes.mock()
    if request.param in runtimes.REAL:
        return runtimes.REAL[request.param]()
    return runtimes.only(runtimes.library_of(request.param))


@pytest.fixture
def clscope(tmp_path, tmp_path_factory):
    """The binary under test, working in `tmp_path`."""
    return Clscope(clscope_binary(), tmp_path, tmp_path_factory.mktemp("scratch"))
