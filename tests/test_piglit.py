"""piglit's API tests give the same results traced and untraced. scripts/piglit runs all of piglit's OpenCL tests."""

import pytest

from support import piglit

QUICK = piglit.tests(r"^(api|custom)@")


def test_the_subset_is_installed():
    assert len(QUICK) > 40


@pytest.mark.parametrize("name", QUICK)
def test_same_result(clscope, name):
    untraced, traced = piglit.run_both(clscope, QUICK[name])
    assert traced == untraced
