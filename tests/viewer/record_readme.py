"""Record the README's picture from the real window: `python -m tests.viewer.record_readme`."""

import time

import numpy as np
from PIL import Image, ImageDraw

from gpulife.render.gif import writing_gif
from gpulife.viewer.window.layout import bar_places
from tests import ROOT
from tests.viewer.desktop import Viewer, virtual_screen
from tests.viewer.expected import eventually

WIDTH, HEIGHT, SECONDS = 1080, 384, 0.1
COMMAND = f"view --size 16k --seed 1 --zoom 6 --window {WIDTH}x{HEIGHT} -g 100"
ARROW = np.array([(0, 0), (0, 16), (4, 12), (7, 18), (9, 17), (7, 11), (12, 11)])


class Film:
    def __init__(self, viewer):
        self.viewer, self.size, self.frames, self.pointer = viewer, viewer.size, [], np.array((700, 250))

    def take(self, count=1):
        for _ in range(count):
            time.sleep(SECONDS)
            self.frames.append(frame := Image.fromarray(self.viewer.pixels(self.size)))
            ImageDraw.Draw(frame).polygon((ARROW + self.pointer).ravel().tolist(), "white", "black")

    def move(self, x, y, frames=5):
        path = np.linspace(self.pointer, (x, y), frames + 1)[1:].astype(int)
        for self.pointer in path:
            self.viewer.do("mousemove {} {}".format(*self.pointer))
            self.take()

    def click(self, x, y):
        self.move(x, y)
        self.viewer.do("click 1")
        self.take(3)

    def press(self, name):
        x, y, width = bar_places(WIDTH)[name]
        self.click(x + width // 2, HEIGHT + y + 12)

    def write(self, path):
        strip = Image.fromarray(np.concatenate(self.frames[::8]))
        colours = strip.quantize(160, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
        palette = np.resize(np.array(colours.getpalette(), np.uint8), (256, 3))
        with path.open("wb") as file, writing_gif(file, self.size, SECONDS) as add:
            for frame in self.frames:
                add(np.asarray(frame.quantize(palette=colours, dither=Image.Dither.NONE)), palette)


def record(viewer):
    assert eventually(lambda: "paused at generation 100" in viewer.title, 600)
    viewer.do("key Return mousemove 700 250 sleep 1")
    (film := Film(viewer)).take(20)
    viewer.do("key Return")
    film.press("select")
    film.move(40, 30)
    viewer.do("mousedown 1")
    film.move(520, 330)
    viewer.do("mouseup 1 key Delete")
    film.take(3)
    viewer.do("key ctrl+k")
    film.press("patterns")
    film.take(4)
    film.click(690, 270)
    film.click(200, 90)
    film.press("play")
    film.move(700, 250, 3)
    film.take(36)
    film.write(ROOT / "docs" / "pictures" / "viewer.gif")


if __name__ == "__main__":
    with virtual_screen() as screen:
        viewer = Viewer(screen, ROOT, COMMAND)
        try:
            viewer.wait_for_window()
            record(viewer)
        finally:
            viewer.process.kill()
