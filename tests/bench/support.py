"""The benchmark's tests share a tiny scope, a clock that they control, and the round's own steps."""

from dataclasses import replace

from bench.round import steps
from bench.timing.scope import SHORT

TINY = replace(
    SHORT,
    rounds=2,
    seconds=1e-5,
    copied_bytes=1 << 14,
    peer_side=128,
    sides={"cpu": (64, 128), "gpu": (64, 128)},
    variant_side={"cpu": 128, "gpu": 128},
    single_sides=(64,),
    rules=("B36/S23",),
    golly_generations=16,
    viewed_side={"cpu": 300, "gpu": 300},
    close_up_sides=(64, 128),
    window=(100, 80),
    file_side=200,
    soups={"cpu": 5, "gpu": 2},
    searched_soups={"cpu": 5, "gpu": 2},
    settling_side={"cpu": 24, "gpu": 24},
    watched_generations=200,
    boards=300,
    swept_rules=(3, 5),
    ash_side=64,
    ash_generations=200,
    gun_side=2048,
    analysis_rounds=1,
    in_place_side={"cpu": 300, "gpu": 300},
    surface_side=40,
    checkpoint_side=64,
    plane_generations={"soup": 20, "breeder": 300, "gosper-gun": 3000},
)


class FakeClock:
    """It replaces the benchmark's clock. A timing takes one second, plus what is charged during it."""

    def __init__(self, monkeypatch):
        self._monkeypatch, self._now = monkeypatch, 0
        for module in ("timing.samples", "timing.contenders", "suites.analyses"):
            monkeypatch.setattr(f"bench.{module}.time", self)

    def perf_counter(self):
        self._now += 1
        return self._now

    def charge(self, owner, name, seconds):
        """Make each call of a function cost so many seconds, or as many as `seconds(*arguments)` returns."""
        real = getattr(owner, name)

        def charged(*arguments, **keywords):
            self._now += seconds(*arguments, **keywords) if callable(seconds) else seconds
            return real(*arguments, **keywords)

        self._monkeypatch.setattr(owner, name, charged)


def flip_a_cell(world, x, y):
    world.place(1 - world.read(x=x, y=y, width=1, height=1), x=x, y=y)


def real_step(name, folder, needs_interop=False):
    return {step.name: step for step in steps.measurements(folder / "records", needs_interop)}[name]
