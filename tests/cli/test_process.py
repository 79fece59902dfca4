"""What needs a process of its own: signals, pipes, terminals and imports."""

import os
import pty
import re
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support import objects
from tests.support.data import cluster_path
from tests.support.tools import tool

BIN = Path(sys.executable).parent
SUNSET = BIN / "kube-sunset"


def output_of(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_help_imports_nothing_heavy():
    done = output_of(sys.executable, "-X", "importtime", "-m", "kube_sunset", "--help")
    assert "rightsize" in done.stdout
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "rich", "boto3", "kubernetes", "jinja2", "msgspec"}


def test_kubectl_finds_the_plugin():
    done = output_of(tool("kubectl"), "sunset", "--version", PATH=str(BIN))
    assert done.stdout == f"kube-sunset {version('kube-sunset')}\n"


def test_the_shell_completes_flags():
    words = {"COMP_WORDS": "kube-sunset plan --surv", "COMP_CWORD": "2"}
    assert output_of(SUNSET, _KUBE_SUNSET_COMPLETE="complete_bash", **words).stdout == "--survive\n"


def test_a_closed_pipe_ends_it_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([SUNSET, "config"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_ends_the_search_without_waiting_for_python():
    terminal, stderr = pty.openpty()
    command = [SUNSET, "plan", "--snapshot", cluster_path("platform"), "--effort", "1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as process:
        os.close(stderr)
        progress = b""
        while progress.count(b"\r") < 4:
            progress += os.read(terminal, 1024)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=10)[0] == b""
    os.close(terminal)
    assert progress.startswith(b"\rReading the cluster\r")
    assert process.returncode == -signal.SIGINT


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color(cli, dump, monkeypatch, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    result = cli("plan", *dump([objects.node("a"), objects.pod("debug", "a")]))
    assert "a: blocked" in result.out
    assert ("\x1b[" in result.out) == coloured


def test_stdin_and_the_hash_seed_change_nothing(cli, dump, spare_node):
    flags = dump(spare_node)
    piped = subprocess.run(
        [SUNSET, "plan", "--snapshot", "-", *flags[2:], "-o", "json"],
        input=Path(flags[1]).read_bytes(),
        env=os.environ | {"PYTHONHASHSEED": "1", "LC_ALL": "C"},
        capture_output=True,
    )
    assert piped.stdout.decode() == cli("plan", *flags, "-o", "json").out != ""
