"""Time `gpulife.step` on one core beside batched numpy, jitted JAX and a plain copy, and a sweep of rules."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpulife
from bench.reports.results import Target
from bench.suites.processes import whole_process
from bench.timing import checks
from bench.timing.case import DENSITY, SEED
from bench.timing.requirements import MissingError, optional_module
from bench.timing.samples import interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.cells.bitmap import Cells
from gpulife.system.resources import allowed_cores

_SIDE, _GENERATIONS, _FEW_BOARDS, _CALLS = 32, 4, 256, 100
_BOARDS_IN_THE_CACHE = 256  # the peers are fastest on so many at a time

_SWEEP = """
import numpy as np, gpulife
random = np.random.default_rng(1)
halves = ["".join(str(n) for n in range(9) if bits >> n & 1) for bits in range(512)]
rules = [f"B{{halves[n % 512]}}/S{{halves[n // 512]}}" for n in random.choice(512**2, {rules}, replace=False)]
boards = np.broadcast_to(random.integers(2, size=(256, 256), dtype=np.uint8), ({rules}, 256, 256))
last = gpulife.step(boards, {generations}, rule=rules, threads=1)[-1]
oracle = gpulife.step(boards[-1], {generations}, rule=rules[-1], engine="numpy")
assert np.array_equal(last, oracle), "Its cells differ from numpy's."
"""


def rolled(xp: Any, boards: Any, generations: int) -> Any:
    """Step Life with four rolls a generation, which is the quickest that a few lines of numpy can do."""
    for _ in range(generations):
        rows = boards + xp.roll(boards, 1, -2) + xp.roll(boards, -1, -2)
        neighbours = rows + xp.roll(rows, 1, -1) + xp.roll(rows, -1, -1) - boards
        boards = ((neighbours | boards) == 3).astype(xp.uint8)
    return boards


def with_eight_rolls(boards: Cells) -> Cells:
    """Step Life once in the usual way, as the sweeps' numpy peer does."""
    shifts = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
    neighbours: Any = sum(np.roll(boards, shift, (-2, -1)) for shift in shifts)
    cells: Cells = ((neighbours | boards) == 3).view(np.uint8)
    return cells


def array_targets(scope: Scope) -> Iterator[Target]:
    boards = np.empty((scope.boards, _SIDE, _SIDE), np.uint8)
    random = np.random.default_rng(SEED)
    for part in np.array_split(boards, 64):
        part[:] = random.integers(256, size=part.shape, dtype=np.uint8) < 256 * DENSITY
    yield from _few(boards[:_FEW_BOARDS], scope)
    yield _sweep(scope)
    yield from _many(boards, scope)


def _few(boards: Cells, scope: Scope) -> Iterator[Target]:
    def calls(step: Callable[[Cells], Cells]) -> float:
        return seconds_for(lambda: [len(step(boards)) for _ in range(_CALLS)])

    steps: dict[str, Callable[[Cells], Cells]] = {
        "ours": partial(gpulife.step, threads=1),
        "eight": with_eight_rolls,
        "four": partial(rolled, np, generations=1),
    }
    checks.require(len({step(boards).tobytes() for step in steps.values()}) == 1, "numpy")
    times = interleave({name: partial(calls, step) for name, step in steps.items()}, scope.rounds)
    taken = times["ours"].median / _CALLS
    name = f"{len(boards)} boards, one generation a call in {taken * 1e6:.0f} microseconds"
    for rolls in ("eight", "four"):
        yield Target(
            f"{name}: times numpy with {rolls} rolls",
            times[rolls].over(times["ours"]),
            low=10 if rolls == "eight" else None,
        )


def _sweep(scope: Scope) -> Target:
    rules, generations = scope.swept_rules
    seconds, _ = whole_process([sys.executable, "-c", _SWEEP.format(rules=rules, generations=generations)])
    return Target(
        f"a process that runs {rules:,} rules on 256x256 for {generations} generations: seconds",
        seconds,
        high=3,
    )


def _many(boards: Cells, scope: Scope) -> Iterator[Target]:
    ours, theirs = np.ones_like(boards), np.ones_like(boards)

    parts = [
        slice(first, first + _BOARDS_IN_THE_CACHE) for first in range(0, len(boards), _BOARDS_IN_THE_CACHE)
    ]

    def with_numpy() -> None:
        for part in parts:
            theirs[part] = rolled(np, boards[part], _GENERATIONS)

    step = partial(seconds_for, partial(gpulife.step, boards, _GENERATIONS, out=ours, threads=1))
    step()
    probes = {
        "ours": step,
        "copy": partial(seconds_for, np.copyto, theirs, boards),
        "numpy": partial(seconds_for, with_numpy),
    }
    times = interleave(probes, scope.analysis_rounds, thin_slow=False)
    with_numpy()
    checks.require(np.array_equal(ours, theirs), "numpy")
    name = f"{len(boards):,} boards, {_GENERATIONS} generations in {times['ours'].median:.2f} s"
    yield Target(f"{name}: times numpy", times["numpy"].over(times["ours"]), low=20)
    yield Target(f"{name}: its rate over a plain copy's", times["copy"].over(times["ours"]), low=0.5)
    with _on_one_core():
        jax = optional_module("jax")
        held = [jax.device_put(boards[part], jax.devices("cpu")[0]) for part in parts]
        # A loop, since XLA is far slower when the generations are unrolled.
        jitted = jax.jit(
            partial(jax.lax.fori_loop, 0, _GENERATIONS, lambda _, cells: rolled(jax.numpy, cells, 1))
        )
        checks.require(np.array_equal(ours[parts[-1]], jitted(held[-1])), "JAX")
        probes = {
            "ours": step,
            "jax": partial(seconds_for, lambda: [len(jitted(each).block_until_ready()) for each in held]),
        }
        times = interleave(probes, scope.analysis_rounds, thin_slow=False)
    yield Target(f"{name}: times jitted JAX", times["jax"].over(times["ours"]), low=20)


@contextlib.contextmanager
def _on_one_core() -> Iterator[None]:
    """Confine this thread, and so those that JAX starts from it."""
    if not hasattr(os, "sched_setaffinity"):
        raise MissingError("JAX cannot be kept to one core on this system")
    cores = allowed_cores()
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
