"""Build a soup census on lifelib for this machine's processor, and time it by its own clock."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bench.peers.packed import FLAGS
from bench.timing.requirements import MissingError, broken, source_text


def _output_of(command: list[str], text: str | None = None) -> str:
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    if done.returncode:
        raise broken("lifelib failed", done.stderr[-400:])
    return done.stdout


@cache
def _folder_with_the_program() -> tempfile.TemporaryDirectory[str]:
    if not (package := find_spec("lifelib")) or not package.origin:
        raise MissingError("lifelib is not installed (pip install python-lifelib)")
    if not (compiler := shutil.which("g++")):
        raise MissingError("lifelib needs g++")
    _output_of([sys.executable, "-c", "import lifelib; lifelib.load_rules('b3s23')"])  # generates its headers
    folder, headers = tempfile.TemporaryDirectory(), str(Path(package.origin).parent)
    command = [compiler, "-std=c++17", *FLAGS, "-I", headers, "-xc++", "-", "-o", f"{folder.name}/census"]
    _output_of(command, source_text("peers/lifelib_census.cpp"))
    return folder


def census(root: str, count: int) -> tuple[float, dict[str, int]]:
    """Return the soups a second, and the number of each object. The rarest objects are not named."""
    lines = _output_of([f"{_folder_with_the_program().name}/census", root, str(count)]).splitlines()
    figures = dict(line.split() for line in lines)
    return float(figures.pop("soups/s")), {code: int(number) for code, number in figures.items()}
