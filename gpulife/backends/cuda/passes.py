"""A stepping kernel: compiled once, checked against numpy, and launched to a plan."""

from dataclasses import replace
from functools import cache

import numpy as np

from gpulife.backends.cuda.device import Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import LAUNCH_SECONDS, Problem, needs_ghosts, row_bytes
from gpulife.backends.cuda.sources import stepping_source, wall_word
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.rules.rule import ParityRules


class Pass:
    """The launches that step a whole grid by one choice's depth."""

    def __init__(self, device: Device, kernel: Kernel, problem: Problem, choice: Choice) -> None:
        self._device, self._kernel, self._choice = device, kernel, choice
        self.depth, self.seconds = choice.depth, choice.seconds(problem)
        self._launches = [(blocks, ints(*arguments)) for blocks, arguments in choice.launches(problem)]

    def on(self, problem: Problem) -> "Pass":
        """Return the same pass for a grid of another height."""
        return Pass(self._device, self._kernel, problem, self._choice)

    def run(self, now: Buffer, after: Buffer) -> None:
        for blocks, arguments in self._launches:
            self._kernel(blocks, (now, after, *arguments))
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

    cells = start = soup.bitmap(grid.box)
    for age in range(choice.depth):
        oracle = NumpyEngine(grid, rules[age % len(rules)])
        oracle.cells.write(cells, merge=False)
        oracle.step(1)
        cells = oracle.cells.read(grid.box)

    layout = Layout(device, grid, choice.words)
    now, after = (device.allocate(row_bytes(grid) * grid.height) for _ in range(2))
    layout.fill(now, soup)
    if needs_ghosts(grid):
        layout.refresh_ghosts(now)
    Pass(device, kernel, problem, choice).run(now, after)

    same_cells = np.array_equal(layout.read(after, grid.box).words, cells.words)
    births, deaths = (
        Bitmap(grid.box, a.words & ~b.words).population() for a, b in ((cells, start), (start, cells))
    )
    if not same_cells or layout.stats(after, now)[:4] != (
        cells.population(),
        cells.live_box(),
        births,
        deaths,
    ):
        raise self_check_failure(device, f"The kernel for {' and '.join(map(str, rules))} gave wrong cells")
    return kernel
