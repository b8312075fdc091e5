"""The release's version, which the build reads from here, and the commands that install optional packages."""

import shlex
import subprocess
import sys
from pathlib import Path

__version__ = "0.1.0"


def pip_command(*arguments: str) -> str:
    """Return a `pip install` command for this very Python, since another pip would install elsewhere."""
    words = [sys.executable, "-m", "pip", "install", *arguments]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def install_command(extra: str) -> str:
    """Return the command that adds one of gpulife's extras, however gpulife itself was installed."""
    clone = Path(__file__).parents[2]
    is_a_clone = (clone / "pyproject.toml").is_file()
    return pip_command("-e", f"{clone}[{extra}]") if is_a_clone else pip_command(f"gpulife[{extra}]")
