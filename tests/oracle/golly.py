"""Run bgolly, the oracle's own oracle."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

GOLLYS_PATTERNS = Path("/usr/share/golly/Patterns")
GOLLYS_RULES = GOLLYS_PATTERNS.with_name("Rules")
needs_golly = pytest.mark.skipif(not shutil.which("bgolly"), reason="bgolly is not installed (Debian: golly)")


def letters_of(state):
    return "." if not state else ["", *"pqrstuvwxy"][(state - 1) // 24] + chr(ord("A") + (state - 1) % 24)


_LETTERS = [letters_of(state) for state in range(256)]
_STATES = {"b": 0, "o": 1} | {letters: state for state, letters in enumerate(_LETTERS)}


def plain_rle(cells, letters="bo"):
    return "$\n".join("".join(letters[cell] for cell in row) for row in cells) + "!\n"


def rle_of_states(cells, rule):
    return f"x = {cells.shape[1]}, y = {cells.shape[0]}, rule = {rule}\n{plain_rle(cells, _LETTERS)}"


def golly_output(content, generation, name="in.rle", output="out.rle", algorithm=None, rules=GOLLYS_RULES):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
        algorithm = algorithm or ("HashLife" if ".mc" in name + output else "QuickLife")
        options = ["-a", algorithm, "-s", f"{rules}/", "-m", str(generation), "-o", output]
        subprocess.run(["bgolly", "-q", "-q", *options, name], cwd=folder, check=True, capture_output=True)
        return Path(folder, output).read_text().splitlines()


def golly_result(content, generation, name="in.rle", **options):
    """bgolly's cells at that generation, cut to their bounding box, read with none of gpulife's code."""
    header, *lines = golly_output(content, generation, name, **options)
    width, height = map(int, re.findall(r"[xy] = (\d+)", header))
    cells, x, y = np.zeros((height, width), np.uint8), 0, 0
    for digits, tag in re.findall(r"(\d*)([p-y]?[^\d!])", "".join(lines)):
        count = int(digits or 1)
        if tag != "$":
            cells[y, x : x + count] = _STATES[tag]
        x, y = (0, y + count) if tag == "$" else (x + count, y)
    return cells


class Squares:
    """Reads macrocell with none of gpulife's code. Equal cells in equal places get equal numbers."""

    def __init__(self):
        self._numbers, self._nodes = {}, [(0, 0, 0, 0, 0)]

    def _number(self, level, *quarters):
        if any(quarters) and (level, *quarters) not in self._numbers:
            self._numbers[level, *quarters] = len(self._nodes)
            self._nodes.append((level, *quarters))
        return self._numbers.get((level, *quarters), 0)

    def _drawn(self, rows, level, x=0, y=0):
        if not level:
            return int(rows[y][x : x + 1] == "*")
        half = 1 << level - 1
        quarters = (self._drawn(rows, level - 1, x + i, y + j) for j in (0, half) for i in (0, half))
        return self._number(level, *quarters)

    def root_of(self, lines):
        numbers = [0]
        for line in lines:
            if line[0] in ".*$":
                numbers.append(self._drawn(line.split("$") + [""] * 8, 3))
            elif line[0].isdigit():
                level, *quarters = map(int, line.split())
                numbers.append(self._number(level, *(q if level == 1 else numbers[q] for q in quarters)))
        root = numbers[-1]
        while (level := self._nodes[root][0]) > 1:  # an empty border says nothing
            sixteen = [part for quarter in self._nodes[root][1:] for part in self._nodes[quarter][1:]]
            if sum(sixteen) != sum(sixteen[3:13:3]):
                break
            root = self._number(level - 1, *sixteen[3:13:3])
        return root
