"""Ctrl-C and SIGTERM always lead somewhere, and never take a decision from a program that can make it."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support import process, runtimes
from support.plugins import unruly
from support.programs import program
from support.trace import Trace

either_signal = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])


def start(clscope, *arguments, env=None):
    environment = clscope.environment(runtimes.mock() | (env or {}))
    return process.started([clscope.binary, "record", *arguments], env=environment, cwd=clscope.folder)


def send(launcher, number):
    """As a terminal sends Ctrl-C, and as `kill` sends SIGTERM."""
    (os.killpg if number == signal.SIGINT else os.kill)(launcher.pid, number)


def wait_for(stream, text):
    assert any(text in line for line in stream), f"{text!r} never came"


def assert_gave_up(clscope, launcher, number):
    assert launcher.wait(60) == -number
    (recording,) = clscope.scratch.rglob("*.clrec")
    assert f"clscope reshape {recording}" in launcher.stderr.read()
    assert not list(clscope.folder.glob(".clscope-*"))


@either_signal
def test_a_program_that_is_blocked_in_the_driver_is_killed_on_the_second_request(clscope, tmp_path, number):
    script = 'trap "" INT TERM; "$0" hangs; echo survived'
    with start(clscope, "--", "sh", "-c", script, program("dies"), env={"MOCK_HANGING_KERNEL": "spin"}) as launcher:
        (pid,) = {int(launcher.stdout.readline().removeprefix("waiting")) for _ in range(2)}
        process.wait_until_asleep(pid)
        send(launcher, number)
        wait_for(launcher.stderr, "blocked in an OpenCL call")
        send(launcher, number)
        assert launcher.wait(60) == -signal.SIGKILL
        assert launcher.stdout.read() == ""
    trace = Trace(tmp_path / "clscope.json")
    assert (len(trace.named("tiny")), trace.info["unfinished"]) == (100, 2)


def test_a_program_that_is_not_in_the_driver_keeps_its_signals(clscope):
    with start(clscope, "--", "sh", "-c", 'trap "" INT; exec "$0" survives', program("dies")) as launcher:
        wait_for(launcher.stdout, "ready")
        for _ in range(2):
            send(launcher, signal.SIGINT)
            time.sleep(0.8)
        stdout, stderr = launcher.communicate("\n", timeout=60)
    assert (launcher.returncode, stdout) == (0, "done\n")
    assert "blocked" not in stderr


PRINTS_ITS_SIGNALS = """
from signal import *
pthread_sigmask(SIG_BLOCK, [SIGINT, SIGUSR1])
print("ready", flush=True)
while sigwait([SIGINT, SIGUSR1]) == SIGINT:
    print("interrupted", flush=True)
"""


def witness_of(launcher):
    """The idle process by which the launcher knows a signal to the whole group."""
    while True:  # It names itself when it first runs.
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                if os.getpgid(int(pid)) == launcher.pid and Path(f"/proc/{pid}/comm").read_text() == "signal-witness\n":
                    return int(pid)
        assert launcher.poll() is None


def test_ctrl_c_comes_once_however_late_the_witness_gets_to_run(clscope):
    with start(clscope, "--", sys.executable, "-c", PRINTS_ITS_SIGNALS) as launcher:
        wait_for(launcher.stdout, "ready")
        witness = witness_of(launcher)
        os.kill(witness, signal.SIGSTOP)
        send(launcher, signal.SIGINT)
        wait_for(launcher.stdout, "interrupted")
        time.sleep(0.4)
        os.kill(witness, signal.SIGCONT)
        # The launcher passes signals on in order, so a second Ctrl-C would come before this.
        send(launcher, signal.SIGUSR1)
        assert (launcher.stdout.read(), launcher.wait(60)) == ("", 0)


def test_ctrl_c_reaches_a_program_that_has_made_its_own_group(clscope):
    with start(clscope, "--", "timeout", "100", "sh", "-c", "echo ready; exec sleep 100") as launcher:
        wait_for(launcher.stdout, "ready")
        send(launcher, signal.SIGINT)
        assert launcher.wait(60) in (-signal.SIGINT, 128 + signal.SIGINT)


def test_a_hang_up_does_not_reach_a_program_that_has_made_its_own_session(clscope):
    script = "trap 'echo hung up' HUP; trap 'exit 0' USR1; echo ready; while :; do sleep 0.05; done"
    with start(clscope, "--", "setsid", "sh", "-c", script) as launcher:
        wait_for(launcher.stdout, "ready")
        os.killpg(launcher.pid, signal.SIGHUP)
        # The launcher passes signals on in order.
        launcher.send_signal(signal.SIGUSR1)
        assert (launcher.stdout.read(), launcher.wait(60)) == ("", 0)


def test_the_witness_cannot_be_taken_for_the_launcher(clscope):
    with start(clscope, "--", program("dies"), "survives") as launcher:
        assert not Path(f"/proc/{witness_of(launcher)}/cmdline").read_text().strip("\0")
        assert launcher.communicate("\n", timeout=60)[0] == "ready\ndone\n"


def test_one_ctrl_c_ends_the_program_and_a_run_whose_plugin_hangs(clscope, tmp_path):
    # With a live output, the pipeline keeps up with the program however busy the machine is.
    (tmp_path / "live.toml").write_text('[[plugin]]\nname = "call-log"\noutput = "calls.log"\nlive = true\n')
    command = [program("dies"), "survives"]
    with start(clscope, "--plugin", unruly(), "-c", "live.toml", "--", *command, env={"FAULT": "hang"}) as launcher:
        wait_for(launcher.stderr, "stuck")
        send(launcher, signal.SIGINT)
        assert_gave_up(clscope, launcher, signal.SIGINT)


def test_a_plugin_that_spins_is_given_up_on_request(clscope):
    with start(clscope, "--plugin", unruly(), "--", program("queues"), "kernels", 3, env={"FAULT": "spin"}) as launcher:
        wait_for(launcher.stderr, "stuck")
        while launcher.poll() is None:
            send(launcher, signal.SIGTERM)
            time.sleep(0.3)
        assert_gave_up(clscope, launcher, signal.SIGTERM)


def test_a_pipe_that_nobody_empties_is_given_up(clscope, tmp_path):
    os.mkfifo(tmp_path / "pipe.json")
    with (
        open(os.open(tmp_path / "pipe.json", os.O_RDWR), "rb", buffering=0) as pipe,
        start(clscope, "-o", "pipe.json", "--", program("queues"), "kernels", 5000) as launcher,
    ):
        assert pipe.read(1)
        send(launcher, signal.SIGTERM)
        assert_gave_up(clscope, launcher, signal.SIGTERM)
