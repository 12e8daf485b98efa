import contextlib
import json
import os
import re
import signal
import subprocess
import sys

import pytest
from support.tables import patients, two_sites

from nashplane import __version__
from nashplane.cli.main import COMMANDS, main

COMMAND = [sys.executable, "-m", "nashplane"]


def test_help_lists_the_commands_without_importing_numpy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nashplane", "--help"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert all(name in done.stdout for name in COMMANDS)
    assert "nashplane.cli.main" in done.stderr
    assert "numpy" not in done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"usage: nashplane {name}" in capsys.readouterr().out


def test_version_and_usage_errors(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"nashplane {__version__}\n"
    with pytest.raises(SystemExit, match="2"):
        main(["train"])
    assert main([]) == 2


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "code"), [("pipe", 141), ("interrupt", 130)])
def test_a_closed_pipe_and_ctrl_c_end_it_quietly(nashplane, ending, code):
    two_sites()
    nashplane("solve cases.csv controls.csv --model m.json")
    patients(50_000).to_csv("new.csv", index=False)
    with subprocess.Popen(
        [*COMMAND, "predict", "m.json", "new.csv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"class,score,radius\n"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.wait() == code
        assert b"Traceback" not in process.stderr.read()


@pytest.mark.slow
def test_a_terminal_shows_progress_and_stdout_stays_json():
    two_sites()
    terminal, attached = os.openpty()
    with subprocess.Popen(
        [*COMMAND, "solve", "cases.csv", "controls.csv", "--json"],
        stdout=subprocess.PIPE,
        stderr=attached,
        env={**os.environ, "TERM": "xterm"},
    ) as process:
        os.close(attached)
        shown = b""
        with contextlib.suppress(OSError):
            while more := os.read(terminal, 4096):
                shown += more
        os.close(terminal)
        assert json.load(process.stdout)["status"] == "separated"
    assert re.search(rb"round \d+ .* gap ", shown)
