"""The command that installs one of gpulife's extras, however gpulife itself was installed.

The release. The build reads it from here.
"""

import shlex
import subprocess
import sys
from pathlib import Path


def pip_command(*arguments: str) -> str:
    """It names this very Python, since another pip would install elsewhere."""
    words = [sys.executable, "-m", "pip", "install", *arguments]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def install_command(extra: str) -> str:
    """Once gpulife is installed, pip knows it by name, and fetches only what the extra adds."""
    clone = Path(__file__).parents[2]
    is_a_clone = (clone / "pyproject.toml").is_file()
    return pip_command("-e", f"{clone}[{extra}]") if is_a_clone else pip_command(f"gpulife[{extra}]")


__version__ = "0.1.0"
