"""An installed clscope needs nothing from the checkout it was built from."""

import shutil

import pytest

from support import BUILD, ROOT
from support.clscope import Clscope
from support.process import run
from support.programs import program
from support.view import viewing


@pytest.mark.parametrize("way", ["path", "git"])
def test_it_works_after_the_checkout_is_deleted(tmp_path, tmp_path_factory, way):
    checkout = BUILD / f"checkout-{way}"
    shutil.rmtree(checkout, ignore_errors=True)
    for name in run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT).stdout.split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, checkout / name)
    for step in "init -q", "add -A", "-c user.name=test -c user.email= -c commit.gpgsign=false commit -qm snapshot":
        run(["git", *step.split()], cwd=checkout)

    # The dev profile and a kept build folder save minutes, and do not change how the interceptor is embedded.
    source = ["--path", "cli"] if way == "path" else ["--git", checkout.as_uri(), "clscope"]
    options = ["--locked", "--debug", "--root", tmp_path / "installed", "--target-dir", BUILD / "install"]
    run(["cargo", "install", *source, *options], env={"CARGO_TARGET_DIR": "target"}, cwd=checkout, timeout=3000)
    shutil.rmtree(checkout)

    installed = Clscope(tmp_path / "installed/bin/clscope", tmp_path, tmp_path_factory.mktemp("scratch"))
    script = '"$0" kernels 3 && cat /proc/self/maps'
    recorded = installed.record(["sh", "-c", script, program("queues")])
    assert len(recorded.trace.kernels) == 3
    assert str(BUILD) not in recorded.stdout, "the interceptor came from the build folder"

    # Nobody built the page in that checkout.
    with viewing([installed.binary, "view", "--no-open", recorded.path], tmp_path) as served:
        assert "hands the trace to Perfetto" in served.process.stderr.readline()
        assert b"Open in Perfetto" in served.ask(served.root)[1]
