"""Drive a simulation without a window."""

from fractions import Fraction

from hypothesis import strategies as st

from gpulife.api.world import universe_of
from gpulife.render.camera import Camera
from gpulife.viewer.feed import Feed, HostTransfer
from gpulife.viewer.scene import Scene
from gpulife.viewer.simulation import Simulation
from tests.viewer.expected import eventually

zooms = st.integers(1, 20).map(Fraction) | st.integers(1, 70).map(lambda cells: Fraction(1, cells))
distances = st.integers(-30, 30) | st.integers(-(10**6), 10**6)


def scene(generations=None, interval=0, paused=False, zoom=None):
    return Scene.checked(generations, interval, zoom, None, "green", paused)


def watch(simulation, until):
    feed = Feed(simulation, HostTransfer(simulation.universe.render, lambda shades: None))
    viewport = Camera.fitting(simulation.universe.topology, (40, 30)).viewport()
    assert eventually(lambda: feed.update(viewport) is None or until())


def carry_out(world, *names):
    with Simulation(universe_of(world), scene(paused=True)) as simulation:
        for name in names:
            simulation.command(getattr(simulation, name) if isinstance(name, str) else name)
    return simulation
