"""Measure the viewer's frame rates, and how much it slows the stepping."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import cycle

import numpy as np

from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import ENGINES, Case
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
            f"{engine}: rendering a close-up of {large.topology} / {small.topology}", cost, high=1.25
        )


def _running(viewing: Viewing, seconds: float, rounds: int) -> tuple[float, float]:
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
    for _ in range(3):  # compiles, and lets the batches grow
        watched()
        generations = depth * max(1, round(bare() * seconds / depth))
    frame_rates.clear()
    rates = interleave({"watched": watched, "bare": bare}, rounds)
    return Samples(dict(enumerate(frame_rates))).median, rates["watched"].over(rates["bare"])


def zooming_rate(viewing: Viewing, seconds: float, rounds: int) -> float:
    """Return the frames a second while paused. It zooms, since panning a torus renders nothing anew."""
    controls = viewing.controls
    fitted = controls.camera
    smaller = [replace(fitted, zoom=Fraction(1, fitted.zoom.denominator + more)) for more in (1, 2)]
    # The frame in hand may be one zoom behind. Going back to that zoom would ask the engine for nothing.
    cameras = cycle([*smaller, fitted])

    def change_zoom() -> None:
        controls.camera = next(cameras)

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
