"""Measure the viewer's frame rates, and how much it slows the stepping."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import ENGINES, Case
from bench.timing.notebook import open_notebook
from bench.timing.samples import Samples, interleave, seconds_for
from bench.timing.scope import Scope
from bench.timing.viewing import Viewing, any_canvas, describe_renderer, viewing_on
from gpulife.api.world import universe_of
from gpulife.render.camera import Camera
from gpulife.render.painting import render_frame, rendered
from gpulife.render.themes import DENSITY
from gpulife.universes.universe import Universe

_CLOSE_UP = Fraction(4)
_TIMINGS_IN_ONE = 10  # a timing must span many frames
_TIMINGS_IN_A_WATCH = 200  # of a huge grid, whose frames are few, or of a notebook
_DRAG_PIXELS_A_SECOND = 1000
_NOTEBOOK_ZOOMS = {"4 pixels a cell": 4, "1 pixel a cell": 1, "3 cells a pixel": 1 / 3}


def viewer_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    engine, on_gpu = ENGINES[hardware], hardware == "gpu"
    seconds, case = _TIMINGS_IN_ONE * scope.seconds, Case.square(scope.viewed_side[hardware])
    with contextlib.closing(any_canvas(scope.window, on_gpu)) as canvas:
        with viewing_on(canvas, case.soup_on(engine), scope.window) as viewing:
            running, kept = _running(viewing, seconds, scope.rounds)
            paused = zooming_rate(viewing, seconds, scope.rounds)
            _check_pixels(viewing)
            name = f"{viewing.display.engine_in_words}, {case.grid} in view"
        yield Target(f"{name} on {describe_renderer(canvas)}: frames/s", running, low=60 if on_gpu else 30)
        yield Target(f"{name}: share of bare throughput", kept, low=0.8 if on_gpu else None)
        yield Target(f"{name}: frames/s, paused and zooming", paused, low=120 if on_gpu else None)
        small, large = (universe_of(Case.square(side).soup_on(engine)) for side in scope.close_up_sides)
        cost = _close_ups(small, large, scope)
        yield Target(
            f"{engine}: rendering a close-up of {large.topology}: its time over that of {small.topology}",
            cost,
            high=1.25,
        )


def huge_close_up_targets(scope: Scope) -> Iterator[Target]:
    """Watch a close-up of a grid on which the CPU takes longer than a frame for a single generation."""
    case, seconds = Case.square(scope.huge_viewed_side), _TIMINGS_IN_A_WATCH * scope.seconds
    with (
        contextlib.closing(any_canvas(scope.small_window, on_gpu=False)) as canvas,
        viewing_on(canvas, case.soup_on("cpu"), scope.small_window) as viewing,
    ):
        viewing.look_through(replace(viewing.controls.camera, zoom=_CLOSE_UP))
        running, kept = _running(viewing, seconds, scope.analysis_rounds, warm_ups=1)
        viewing.do(viewing.simulation.start_or_stop)
        viewing.frames_a_second(seconds / 2)
        drawn, whole = viewing.drag(seconds, _DRAG_PIXELS_A_SECOND)
    name = f"cpu, a close-up of {case.grid} at full speed"
    yield Target(f"{name}: share of bare throughput", kept, low=0.6)
    yield Target(f"{name}: frames/s", running)
    yield Target(f"{name}, while panning: pictures/s", drawn, low=30)
    yield Target(f"{name}, while panning: share of pictures with no cells missing", whole, low=0.95)


def notebook_targets(scope: Scope) -> Iterator[Target]:
    """Count the pictures that a browser draws, from a kernel on this machine, with a soup at full speed."""
    side, seconds = scope.peer_side, _TIMINGS_IN_A_WATCH * scope.seconds / 2
    with tempfile.TemporaryDirectory() as folder, open_notebook(Path(folder)) as notebook:
        for scene, zoom in _NOTEBOOK_ZOOMS.items():
            # This rule never settles, so each frame is as hard to compress as the first.
            output = notebook.run(
                f"import gpulife; world = gpulife.World(width={side}, height={side}, rule='B34/S34')\n"
                f"world.randomize(seed=1); world.show(interval=0, zoom={zoom}, window={scope.small_window})"
            )
            view = notebook.find(".gpulife[data-frames]", output)
            notebook.find("[name=play]", view).click()
            size = tuple(notebook.find("canvas", view).get_property(side) for side in ("width", "height"))
            checks.require(size == scope.small_window, "a picture of the size asked for")
            time.sleep(seconds / 2)
            first, start = int(view.get_attribute("data-frames")), time.perf_counter()
            time.sleep(seconds)
            rate = (int(view.get_attribute("data-frames")) - first) / (time.perf_counter() - start)
            view.send_keys("q")
            yield Target("A notebook at {}x{}, {}: frames/s".format(*size, scene), rate, low=20)


def _running(viewing: Viewing, seconds: float, rounds: int, warm_ups: int = 3) -> tuple[float, float]:
    """Return the frames a second at full speed, and the share of bare stepping's rate that is kept."""
    world, simulation = viewing.world, viewing.simulation
    frame_rates: list[float] = []

    def rate_of(work: Callable[[], object]) -> float:
        before = world.generation
        taken = seconds_for(work)
        return (world.generation - before) / taken

    def watched() -> float:
        viewing.do(simulation.start_or_stop)
        viewing.next_frame()
        rate = rate_of(lambda: frame_rates.append(viewing.frames_a_second(seconds)))
        viewing.do(simulation.pause)
        return rate

    def bare() -> float:
        return rate_of(partial(viewing.do, partial(world.step, generations)))

    generations = depth = universe_of(world).engine.depth
    for _ in range(warm_ups):  # compiles, and lets the batches grow
        watched()
        generations = depth * max(1, round(bare() * seconds / depth))
    frame_rates.clear()
    rates = interleave({"watched": watched, "bare": bare}, rounds, thin_slow=False)
    return Samples(dict(enumerate(frame_rates))).median, rates["watched"].over(rates["bare"])


def zooming_rate(viewing: Viewing, seconds: float, rounds: int) -> float:
    """Return the frames a second while paused. It zooms, since panning a torus renders nothing anew."""
    fitted = viewing.controls.camera
    smaller = [replace(fitted, zoom=Fraction(1, fitted.zoom.denominator + more)) for more in (1, 2)]
    # The frame in hand may be one zoom behind. Going back to that zoom would ask the engine for nothing.
    cameras = cycle([*smaller, fitted])

    def change_zoom() -> None:
        viewing.look_through(next(cameras))

    return interleave({"paused": partial(viewing.frames_a_second, seconds / 2, change_zoom)}, rounds)[
        "paused"
    ].median


def _close_ups(small: Universe, large: Universe, scope: Scope) -> float:
    """Compare the engine's times to render. OpenGL's part is left out, since it would hide a difference."""

    def seconds_to_render(universe: Universe) -> float:
        viewport = Camera(universe.topology, scope.window, _CLOSE_UP).viewport(glow=True)
        return min(seconds_for(rendered, viewport, universe.render) for _ in range(_TIMINGS_IN_ONE))

    seconds = interleave({each: partial(seconds_to_render, each) for each in (small, large)}, scope.rounds)
    return seconds[large].over(seconds[small])


def _check_pixels(viewing: Viewing) -> None:
    drawn = viewing.fresh_pixels()
    entries, palette, *_ = render_frame(viewing.controls.camera, DENSITY, universe_of(viewing.world).render)
    checks.require(np.array_equal(drawn, palette[entries]), "the host's picture")
