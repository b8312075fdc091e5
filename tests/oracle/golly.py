"""Run bgolly, the oracle's own oracle."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

GOLLYS_PATTERNS = Path("/usr/share/golly/Patterns")
needs_golly = pytest.mark.skipif(not shutil.which("bgolly"), reason="bgolly is not installed (Debian: golly)")


def plain_rle(cells):
    return "$\n".join("".join("bo"[cell] for cell in row) for row in cells) + "!\n"


def golly_output(content, generation, name="in.rle", output="out.rle"):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
        algorithm = "HashLife" if ".mc" in name + output else "QuickLife"
        command = ["bgolly", "-q", "-q", "-a", algorithm, "-m", str(generation), "-o", output, name]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Path(folder, output).read_text().splitlines()


def golly_result(content, generation, name="in.rle"):
    """bgolly's cells at that generation, cut to their bounding box, read with none of gpulife's code."""
    header, *lines = golly_output(content, generation, name)
    width, height = map(int, re.findall(r"[xy] = (\d+)", header))
    body = re.sub(r"(\d+)(.)", lambda run: run[2] * int(run[1]), "".join(lines).rstrip("!"))
    cells = np.zeros((height, width), np.uint8)
    for y, row in enumerate(body.split("$") if body else []):
        cells[y, : len(row)] = [cell == "o" for cell in row]
    return cells
