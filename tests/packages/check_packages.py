"""The packages in target/dist install and work without the checkout, Rust or a recent C library.

Only scripts/check-packages and scripts/test-arm run these, since the packages take long to build.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import BUILD, EMULATED, ROOT, runtimes
from support.clscope import Clscope
from support.process import run
from support.programs import SOURCES, compile_c, program
from support.view import viewing

DIST = ROOT / os.environ.get("CLSCOPE_DIST", "target/dist")
PROCESSOR = EMULATED or os.uname().machine
DEBIAN_PROCESSOR = {"x86_64": "amd64", "aarch64": "arm64"}[PROCESSOR]


def package(pattern):
    (path,) = DIST.glob(pattern)
    return path


def install_wheel(folder):
    wheel = package(f"*-manylinux_2_28_{PROCESSOR}.whl")
    pip = [sys.executable, "-m", "pip"]
    if EMULATED:
        # pip takes another processor's wheel only into a plain folder.
        run([*pip, "install", "--no-deps", "--platform", f"manylinux_2_28_{PROCESSOR}", "--target", folder, wheel])
    else:
        run([sys.executable, "-m", "venv", "--without-pip", folder])
        run([*pip, "--python", folder / "bin/python", "install", "--no-index", wheel])
    return folder


def install_tarball(folder):
    run(["tar", "--extract", "--strip-components=1", "--file", package(f"*-{PROCESSOR}.tar.gz")], cwd=folder)
    return folder


def install_deb(folder):
    """Installs into a root of its own, which lists this machine's packages so that dependencies are checked."""
    (folder / "var/lib/dpkg").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", folder / "var/lib/dpkg")
    options = [f"--root={folder}", "--log=/dev/null", "--force-not-root", "--force-bad-path"]
    foreign = ["--force-architecture", "--force-depends"] if EMULATED else []
    run(["dpkg", *options, *foreign, "--install", package(f"*_{DEBIAN_PROCESSOR}.deb")])
    return folder / "usr"


@pytest.fixture(scope="module")
def prefixes(tmp_path_factory):
    ways = {"wheel": install_wheel, "tarball": install_tarball, "deb": install_deb}
    return {name: install(tmp_path_factory.mktemp(name)) for name, install in ways.items()}


@pytest.fixture(params=["wheel", "tarball", "deb"])
def prefix(request, prefixes):
    return prefixes[request.param]


def installed(prefix, folder):
    """The installed binary, and an environment in which it is the only program on the path but PoCL's linker."""
    (folder / "linker").mkdir()
    (folder / "linker/ld").symlink_to(shutil.which("ld"))
    env = {"PATH": f"{prefix}/bin:{folder}/linker", "HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}
    return Clscope(prefix / "bin/clscope", folder, folder), env


def test_record_report_and_view(prefix, tmp_path):
    clscope, env = installed(prefix, tmp_path)
    recorded = clscope.record([program("queues"), "kernels", 3], env=env)
    report = json.loads(clscope.run("report", "--json", recorded.path, env=env).stdout)
    assert [row["count"] for row in report["kernels"]] == [3]
    with viewing([clscope.binary, "view", "--no-open", recorded.path], tmp_path, env) as served:
        assert served.ask(served.root) == (200, (ROOT / "target/web/clscope.html").read_bytes())


def test_manual_pages_completions_and_licences(prefix):
    for pattern in (
        "man/man1/clscope.1*",
        "man/man1/clscope-record.1*",
        "bash-completion/completions/clscope",
        "fish/vendor_completions.d/clscope.fish",
        "zsh/*/_clscope",
        "doc/clscope/LICENSE-MIT",
        "doc/clscope/THIRD-PARTY-LICENSES",
        "doc/clscope/docs/getting-started.md",
    ):
        assert [path.stat().st_size > 0 for path in (prefix / "share").glob(pattern)] == [True], pattern


def test_one_binary_serves_all_and_names_no_folder_of_this_machine(prefixes):
    (binary,) = {(prefix / "bin/clscope").read_bytes() for prefix in prefixes.values()}
    assert binary.count(bytes(Path.home() / ".cargo")) == 0


def test_no_symbol_is_newer_than_glibc_2_28(prefixes, tmp_path):
    clscope, env = installed(prefixes["tarball"], tmp_path)
    clscope.run("env", "run.clrec", env=env)
    interceptor, layer = (tmp_path / "cache/clscope").iterdir()
    for path in clscope.binary, interceptor, layer:
        versions = re.findall(r"GLIBC_2\.(\d+)", run(["readelf", "--version-info", path]).stdout)
        assert max(map(int, versions)) <= 28, path


def test_a_thread_can_be_cancelled_inside_the_interceptor(prefixes, tmp_path):
    """That takes libgcc's unwinder in place of the one that Zig would build in."""
    clscope, _ = installed(prefixes["tarball"], tmp_path)
    assert clscope.record([program("cancelled")]).stdout == "cancelled\n"


def test_the_wheels_module_finds_the_wheels_binary(prefixes, tmp_path):
    clscope, env = installed(prefixes["wheel"], tmp_path)
    script = "import clscope\nwith clscope.report('mine'): print(clscope.__file__)"
    recorded = clscope.record([prefixes["wheel"] / "bin/python", "-c", script], env=env | {"PATH": "/absent"})
    assert Path(recorded.stdout.strip()).with_name("py.typed").exists()
    assert re.search(r"^ *mine +1 ", recorded.stderr, re.MULTILINE), recorded.stderr


@pytest.fixture
def glibc_2_28():
    """The command that runs a program on that version, the flags that build one for it, and the mock driver."""
    old = Path(os.environ["CLSCOPE_OLD_GLIBC"])
    sysroot = old / f"{PROCESSOR}-conda-linux-gnu/sysroot"
    linker = [sysroot / "lib64/ld-2.28.so", "--library-path", f"{sysroot}/lib64:{old}/lib"]
    flags = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", "-idirafter/usr/include", "-ldl", "-lm"]
    flags += [f"-L{folder}" for folder in (sysroot / "lib64", sysroot / "usr/lib64", old / "lib")]
    mock_sources = sorted((ROOT / "tests/mock").glob("*.[ch]"))
    driver_flags = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wno-unused-parameter"]
    return linker, flags, compile_c(BUILD / "old/libmock.so", mock_sources, *driver_flags, *flags)


@pytest.mark.parametrize("way", ["LD_PRELOAD", "OPENCL_LAYERS"])
def test_on_glibc_2_28_itself(prefix, tmp_path, glibc_2_28, way):
    """clscope, the program, its loader and its driver all run on that version's own dynamic linker."""
    linker, flags, driver = glibc_2_28
    app = compile_c(BUILD / "old/queues", [SOURCES / "queues.c", SOURCES / "common.h"], "-lOpenCL", *flags)

    clscope, env = installed(prefix, tmp_path)
    env |= runtimes.only(driver) | {"LD_BIND_NOW": "1"}
    old_clscope = [*linker, clscope.binary]
    if way == "LD_PRELOAD":
        clscope.untraced([*old_clscope, "record", "--stacks", "--", *linker, app, "kernels", 3], env=env)
    else:
        exports = clscope.untraced([*old_clscope, "env", "run.clrec"], env=env).stdout
        layer_alone = ["/bin/sh", "-c", f'{exports}\nunset LD_PRELOAD; exec "$@"', "sh"]
        clscope.untraced([*layer_alone, *linker, app, "kernels", 3], env=env)
        clscope.untraced([*old_clscope, "reshape", "run.clrec", "-o", "clscope.json"], env=env)
    report = json.loads(clscope.untraced([*old_clscope, "report", "--json"], env=env).stdout)
    assert [row["count"] for row in report["kernels"]] == [3]
    with viewing([*old_clscope, "view", "--no-open"], tmp_path, env) as served:
        assert served.ask(served.root)[0] == 200


@pytest.mark.parametrize("has_layers", [True, False])
def test_a_loader_in_another_namespace_on_glibc_2_28_itself(prefixes, tmp_path, glibc_2_28, has_layers):
    linker, flags, driver = glibc_2_28
    attach = SOURCES / "attach"
    options = ["-shared", "-fPIC", "-Wno-unused-parameter", "-DMODULE", "-DWITH_DRIVER"]
    options += [] if has_layers else ["-DWITHOUT_LAYERS"]
    module = compile_c(tmp_path / "module.so", [attach / "caller.c", attach / "static_loader.c"], *options, *flags)
    clscope, env = installed(prefixes["tarball"], tmp_path)
    for host, arguments in ("host", ["apart", module]), ("apart", [module]):
        app = compile_c(tmp_path / host, [attach / f"{host}.c"], *flags)
        recorded = clscope.record([*linker, app, *arguments], env=env | {"DRIVER": str(driver)})
        is_told = "was opened by dlmopen" in recorded.stderr
        assert (len(recorded.trace.calls), is_told) == ((2, False) if has_layers else (0, True))
