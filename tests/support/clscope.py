"""Drives the clscope binary as a user would, inside one test's folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from support import EMULATED, process, runtimes
from support.process import Command, Env, Result, Word
from support.programs import program
from support.trace import Trace


@dataclass
class Recorded:
    """What `clscope record` left."""

    path: Path
    status: int
    stdout: str
    stderr: str

    @cached_property
    def trace(self) -> Trace:
        return Trace(self.path)


class Clscope:
    """Runs `binary` in `folder`, on the usual runtime unless `env` names another. Recordings go to `scratch`."""

    def __init__(self, binary: Path, folder: Path, scratch: Path) -> None:
        self.binary = binary
        self.folder = folder
        self.scratch = scratch

    def environment(self, env: Env | None = None) -> dict[str, str]:
        shim = {"LD_PRELOAD": str(program("libemulation"))} if EMULATED else {}
        return {**runtimes.usual(), **shim, "TMPDIR": str(self.scratch), **(env or {})}

    def untraced(self, command: Command, *, env: Env | None = None, stdin: str = "", status: int | None = 0) -> Result:
        """Runs any command in the same surroundings. It must exit with `status`, unless that is None."""
        return process.run(command, env=self.environment(env), cwd=self.folder, stdin=stdin, status=status)

    def run(self, *arguments: Word, env: Env | None = None, stdin: str = "", status: int | None = 0) -> Result:
        """Runs `clscope ARGUMENTS`."""
        return self.untraced([self.binary, *arguments], env=env, stdin=stdin, status=status)

    def run_on_small_disk(self, size: str, *arguments: Word, env: Env | None = None) -> Result:
        """Runs `clscope ARGUMENTS` with only `size` bytes in its `$TMPDIR`, such as "200k"."""
        (self.folder / "small").mkdir()
        script = f'mount -t tmpfs -o size={size} small small && TMPDIR="$PWD/small" exec "$@"'
        return self.untraced(["unshare", "-rm", "sh", "-c", script, "sh", self.binary, *arguments], env=env)

    def record(
        self,
        command: Command,
        *flags: Word,
        output: str = "trace.json",
        env: Env | None = None,
        stdin: str = "",
        status: int | None = 0,
    ) -> Recorded:
        """Runs `clscope record FLAGS -o OUTPUT -- COMMAND`."""
        result = self.run("record", *flags, "-o", output, "--", *command, env=env, stdin=stdin, status=status)
        return Recorded(self.folder / output, result.returncode, result.stdout, result.stderr)
