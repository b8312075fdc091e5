"""Make the manual's picture of four surfaces: `python -m tests.project.record_surfaces`."""

import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tests import ROOT
from tests.viewer.desktop import Viewer, virtual_screen

SIZE, SUFFIXES = (240, 240), ("T30+8,30", "K30*,30", "C30", "S30")


def pixels_of(environment, suffix):
    with tempfile.TemporaryDirectory() as folder:
        command = (
            f"view glider --rule Life:{suffix} --theme paper --paused --zoom 6 --window {SIZE[0]}x{SIZE[1]}"
        )
        viewer = Viewer(environment, Path(folder), command)
        try:
            viewer.wait_for_window()
            time.sleep(3)
            return viewer.pixels(SIZE)
        finally:
            viewer.process.kill()


if __name__ == "__main__":
    with virtual_screen() as environment:
        picture = np.hstack([pixels_of(environment, suffix) for suffix in SUFFIXES])
    Image.fromarray(picture).save(ROOT / "docs" / "pictures" / "surfaces.png", optimize=True)
