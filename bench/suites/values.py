"""Time `distance` and `block_counts` in generations of dense stepping, and own boards beside seeded soups."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import gpulife
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.case import DENSITY, ENGINES, SEED, Case
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.cells.geometry import Box
from gpulife.cells.soup import Soup, keys_of, words_of

_MOST_GENERATIONS = 20
_STEPPED = 96  # whole passes, at any usual depth
_SIDES, _SIDE_WITH_A_TARGET = (8, 64, 100), 64
_BOARD, _SOUPS_PER_BOARD = Box(0, 0, 64, 64), 10


def value_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    yield from _counting(ENGINES[hardware], Case.square(scope.ash_side), scope.rounds)
    yield _own_boards(
        ENGINES[hardware], max(1, scope.soups[hardware] // _SOUPS_PER_BOARD), scope.analysis_rounds
    )


def _counting(engine: str, case: Case, rounds: int) -> Iterator[Target]:
    world, other = (case.soup_on(engine, threads=1) for _ in range(2))
    other.randomize(DENSITY, SEED + 1)
    calls: dict[str, Callable[[], object]] = {"step": partial(world.step, _STEPPED)}
    calls["distance"] = partial(world.distance, other)
    calls |= {f"block_counts({side})": partial(world.block_counts, side) for side in _SIDES}
    for call in calls.values():  # the first call compiles
        call()
    times = interleave({name: partial(seconds_for, call) for name, call in calls.items()}, rounds)
    _check(world, other)
    for name in list(calls)[1:]:
        has_target = name in ("distance", f"block_counts({_SIDE_WITH_A_TARGET})")
        yield Target(
            f"{engine}, {case}, {name} in {1000 * times[name].median:.1f} ms: its cost in generations",
            _STEPPED * times[name].over(times["step"]),
            high=_MOST_GENERATIONS if has_target else None,
        )


def _check(world: gpulife.World, other: gpulife.World) -> None:
    cells = world.to_numpy()
    checks.require(world.distance(other) == np.count_nonzero(cells != other.to_numpy()), "numpy's distance")
    for side in _SIDES:
        rows = np.stack([cells[top : top + side].sum(axis=0) for top in range(0, len(cells), side)])
        sums = np.add.reduceat(rows, np.arange(0, rows.shape[1], side), axis=1)
        checks.require(np.array_equal(world.block_counts(side), sums), "numpy's sums")


def _own_boards(engine: str, count: int, rounds: int) -> Target:
    """Run the very same soups from their seeds, and from an array of a byte a cell."""
    seeded = partial(gpulife.soups, count, density=DENSITY, seed=SEED, engine=engine, threads=1)
    rows = seeded().rows
    words = words_of(keys_of(rows["seed"]), Soup.of(DENSITY, 0).threshold, _BOARD)
    own = partial(
        gpulife.soups, np.unpackbits(words.view(np.uint8), 2, bitorder="little"), engine=engine, threads=1
    )
    results = ["stable_at", "period", "population"]
    checks.require(own().rows[results].tolist() == rows[results].tolist(), "the seeded soups")
    times = interleave({call: partial(seconds_for, call) for call in (own, seeded)}, rounds, thin_slow=False)
    name = f"{engine}, {count:,} boards of 64x64 settle in {times[own].median:.2f} s"
    return Target(f"{name}: their rate over that from seeds", times[seeded].over(times[own]))
