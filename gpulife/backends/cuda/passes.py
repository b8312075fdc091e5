"""A stepping kernel: compiled once, checked against numpy, and launched to a plan."""

from dataclasses import replace
from functools import cache

import numpy as np

from gpulife.backends.cuda.device import Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import LAUNCH_SECONDS, Problem, needs_ghosts, row_bytes
from gpulife.backends.cuda.sources import stepping_source, wall_word
from gpulife.backends.cuda.totals import Totals
from gpulife.backends.engine import Stats
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.rules.rule import ParityRules


class Pass:
    """The launches that step a whole grid by one choice's depth."""

    def __init__(self, device: Device, kernel: Kernel, problem: Problem, choice: Choice) -> None:
        self._device, self._kernel, self._choice = device, kernel, choice
        self.depth, self.counts, self.seconds = choice.depth, choice.counts, choice.seconds(problem)
        self._launches = [(blocks, ints(*arguments)) for blocks, arguments in choice.launches(problem)]

    def on(self, problem: Problem) -> "Pass":
        """Return the same pass for a grid of another height."""
        return Pass(self._device, self._kernel, problem, self._choice)

    def run(self, now: Buffer, after: Buffer, *totals: Buffer) -> None:
        """Queue the pass. One that counts also takes the buffer of the totals that it adds to."""
        for blocks, arguments in self._launches:
            self._kernel(blocks, (now, after, *arguments, *totals))
            if self.seconds > LAUNCH_SECONDS:
                self._device.synchronize()


def checked_pass(device: Device, rules: ParityRules, problem: Problem, choice: Choice) -> Pass:
    grid, trial = problem.grid, choice.trial
    # With the same edges and the wall in the same word, the trial grid has the real one's kernel.
    small = Grid(332 + wall_word(grid, trial.words), trial.trial_height, grid.edges)
    return Pass(device, _checked_kernel(device, rules, replace(problem, grid=small), trial), problem, choice)


@cache
def _checked_kernel(device: Device, rules: ParityRules, problem: Problem, choice: Choice) -> Kernel:
    """Compile, then step a small soup beside numpy, so that a faulty compiler or GPU is never silent."""
    grid, soup = problem.grid, Soup.of(density=0.4, seed=1)
    kernel = device.compile(stepping_source(rules, choice, grid), choice.kernel)

    cells = before = start = soup.bitmap(grid.box)
    for age in range(choice.depth):
        oracle = NumpyEngine(grid, rules[age % len(rules)])
        oracle.cells.write(cells, mode="replace")
        oracle.step(1)
        before, cells = cells, oracle.cells.read(grid.box)

    layout = Layout(device, grid, choice.words)
    now, after = (device.allocate(row_bytes(grid) * grid.height) for _ in range(2))
    layout.fill(now, soup)
    if needs_ghosts(grid):
        layout.refresh_ghosts(now)
    totals = Totals(device)
    totals.clear()
    Pass(device, kernel, problem, choice).run(now, after, *[totals.buffer] * choice.counts)

    name = f"The kernel for {' and '.join(map(str, rules))}"
    same_cells = np.array_equal(layout.read(after, grid.box).words, cells.words)
    if not same_cells or layout.stats(after, now)._replace(fingerprint=0) != _stats(cells, start):
        raise self_check_failure(device, f"{name} gave wrong cells")
    if choice.counts and totals.read() != _stats(cells, before):
        raise self_check_failure(device, f"{name} gave wrong counts")
    return kernel


def _stats(cells: Bitmap, against: Bitmap) -> Stats:
    births, deaths = (
        Bitmap(cells.box, a.words & ~b.words).population() for a, b in ((cells, against), (against, cells))
    )
    return Stats(cells.population(), cells.live_box(), births, deaths, fingerprint=0)
