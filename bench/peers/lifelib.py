"""Time lifelib: its HashLife, and a soup census that is built for this machine's processor."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bench.peers.packed import FLAGS
from bench.timing.requirements import MissingError, broken, source_text

_HASHLIFE = """
import sys, time, lifelib
path, generations, megabytes, scratch = sys.argv[1:]
tree = lifelib.load_rules("b3s23").lifetree(n_layers=1, memory=int(megabytes))
pattern, start = tree.load(path, tempfile=scratch), time.perf_counter()
after = pattern[int(generations)]
print(time.perf_counter() - start, after.population)
"""


def _output_of(command: list[str], text: str | None = None) -> str:
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    if done.returncode:
        raise broken("lifelib failed", done.stderr[-400:])
    return done.stdout


def _package_folder() -> str:
    if not (package := find_spec("lifelib")) or not package.origin:
        raise MissingError("lifelib is not installed (pip install python-lifelib)")
    return str(Path(package.origin).parent)


def hashlife(path: Path, generations: int, megabytes: int) -> tuple[float, int]:
    """Return the seconds of stepping a file's pattern, and its population at the end."""
    _package_folder()
    with tempfile.TemporaryDirectory() as folder:
        arguments = map(str, (path, generations, megabytes, Path(folder, "pattern")))
        seconds, population = _output_of([sys.executable, "-c", _HASHLIFE, *arguments]).split()[-2:]
    return float(seconds), int(population)


@cache
def _folder_with_the_program() -> tempfile.TemporaryDirectory[str]:
    headers = _package_folder()
    if not (compiler := shutil.which("g++")):
        raise MissingError("lifelib needs g++")
    _output_of([sys.executable, "-c", "import lifelib; lifelib.load_rules('b3s23')"])  # generates its headers
    folder = tempfile.TemporaryDirectory()
    command = [compiler, "-std=c++17", *FLAGS, "-I", headers, "-xc++", "-", "-o", f"{folder.name}/census"]
    _output_of(command, source_text("peers/lifelib_census.cpp"))
    return folder


def census(root: str, count: int) -> tuple[float, dict[str, int]]:
    """Return the soups a second, and the number of each object. The rarest objects are not named."""
    lines = _output_of([f"{_folder_with_the_program().name}/census", root, str(count)]).splitlines()
    figures = dict(line.split() for line in lines)
    return float(figures.pop("soups/s")), {code: int(number) for code, number in figures.items()}
