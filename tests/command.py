"""Run the command line, as its own process or, where that would only be slower, in this one."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gpulife.cli.app import app

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's terminals and limits")


def command_line(arguments):
    return [sys.executable, "-m", "gpulife", *shlex.split(arguments)]


def gpulife_command(arguments, *, stdin=None, before=None, **environment):
    if "PYTHONPATH" in environment:
        environment["PYTHONPATH"] += os.pathsep + os.environ.get("PYTHONPATH", "")
    return subprocess.run(
        command_line(arguments),
        input=stdin,
        env=os.environ | environment,
        preexec_fn=before,
        capture_output=True,
        text=True,
        timeout=300,
    )


def is_writing_in(folder, process):
    """Whether it has begun a file there, which may have no name yet."""
    with contextlib.suppress(OSError):
        if sys.platform != "linux":
            return any(path.stat().st_size for path in folder.glob(".*.part"))
        links = [
            link for link in Path(f"/proc/{process.pid}/fd").iterdir() if link.readlink().parent == folder
        ]
        return any(
            link.stat().st_size and (not link.stat().st_nlink or link.readlink().suffix == ".part")
            for link in links
        )
    return False


def invoke(arguments):
    return CliRunner().invoke(app, shlex.split(arguments), catch_exceptions=False)


def report(arguments):
    result = invoke(f"run {arguments} --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)
