"""Drive the viewer's controller without a window."""

import contextlib
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from gpulife.api.world import universe_of
from gpulife.render.themes import GREEN
from gpulife.viewer.controls import Controls, OwnClipboard
from gpulife.viewer.feed import Feed, HostTransfer
from gpulife.viewer.framing import Opening
from gpulife.viewer.keys import Keys
from gpulife.viewer.mouse import Mouse
from gpulife.viewer.rendering import Renderer
from gpulife.viewer.scene import Scene
from gpulife.viewer.simulation import Simulation
from tests.viewer.expected import eventually

zooms = st.integers(1, 20).map(Fraction) | st.integers(1, 70).map(lambda cells: Fraction(1, cells))
distances = st.integers(-30, 30) | st.integers(-(10**6), 10**6)


def scene(generations=None, interval=0, paused=False, zoom=None):
    return Scene.checked(generations, interval, zoom, None, "green", paused)


def fitted(topology, size, box=None):
    return Opening(topology, box).camera(size)


def watch(simulation, until):
    feed, universe = Feed(simulation, HostTransfer(Renderer(), lambda shades: None)), simulation.universe
    camera = fitted(universe.topology, (40, 30))
    assert eventually(lambda: feed.update(universe, camera, GREEN) is None or until())


def controls_of(simulation, size=(40, 30)):
    return Controls(simulation, Opening.fitting(simulation.universe), size)


def carry_out(world, *names):
    with Simulation(universe_of(world), scene(paused=True)) as simulation:
        for name in names:
            simulation.command(getattr(simulation, name) if isinstance(name, str) else name)
    return simulation


class User:
    """Each action waits until the viewer has done all that follows from it."""

    def __init__(self, simulation, size):
        self.simulation, self.size, self.clipboard = simulation, size, OwnClipboard()
        opening = simulation.scene.worth_seeing(simulation.universe).opening(simulation.universe)
        self.controls = Controls(simulation, opening, size, clipboard=self.clipboard)
        self.keys, self.mouse = Keys(self.controls), Mouse(self.controls)

    def wait(self):
        """Return the message."""
        for _ in range(3):  # a command can ask the front end, which can ask again
            assert eventually(
                lambda: self.simulation.raise_any_failure() or not self.simulation.backlog, pause=0.0005
            )
            self.controls.update(self.size)
        return self.controls.message

    def press(self, *keys):
        for key in keys:
            self.keys.press(key)
            message = self.wait()
        return message

    def drag(self, start, end, button="left", shifted=False):
        self.mouse.move(start)
        self.mouse.press(button, shifted)
        self.mouse.move(end)
        self.mouse.release(button)
        return self.wait()

    def click(self, pixel, **how):
        return self.drag(pixel, pixel, **how)

    def paste(self, text):
        self.clipboard.text = text
        return self.press("ctrl-v")

    @property
    def cells(self):
        universe = self.simulation.universe
        return universe.read(universe.frame())

    def sees(self, cells):
        np.testing.assert_array_equal(self.cells, cells)


@contextlib.contextmanager
def using(world, size=(400, 300), **options):
    def adopt(universe):
        world.__wrapped__ = universe

    with Simulation(universe_of(world), scene(**{"paused": True} | options), adopt=adopt) as simulation:
        yield User(simulation, size)
