"""A stepping kernel: compiled once, checked against numpy, and launched to a plan."""

from dataclasses import replace
from functools import cache

import numpy as np

from gpulife.bitmap import Bitmap
from gpulife.engines.cuda.device import Buffer, Device, Kernel, ints, self_check_failure
from gpulife.engines.cuda.layout import Layout
from gpulife.engines.cuda.planner import Choice
from gpulife.engines.cuda.sources import stepping_source
from gpulife.engines.cuda.workload import LAUNCH_SECONDS, Workload, needs_ghosts, row_bytes
from gpulife.engines.numpy import NumpyEngine
from gpulife.engines.soup import Soup
from gpulife.geometry import Grid
from gpulife.rules.rule import Phases


class Pass:
    """The launches that step a whole grid by one choice's depth."""

    def __init__(self, device: Device, kernel: Kernel, work: Workload, choice: Choice) -> None:
        self._device, self._kernel, self._choice = device, kernel, choice
        self.depth, self.seconds = choice.depth, choice.seconds(work)
        self._launches = [(blocks, ints(*arguments)) for blocks, arguments in choice.launches(work)]

    def on(self, work: Workload) -> "Pass":
        """The same, for a grid of another height."""
        return Pass(self._device, self._kernel, work, self._choice)

    def run(self, now: Buffer, after: Buffer) -> None:
        for blocks, arguments in self._launches:
            self._kernel(blocks, (now, after, *arguments))
            if self.seconds > LAUNCH_SECONDS:
                self._device.synchronize()


def checked_pass(device: Device, phases: Phases, work: Workload, choice: Choice) -> Pass:
    grid, trial = work.grid, choice.trial
    # With the same edges and the wall in the same word, the trial grid has the real one's kernel.
    small = Grid(332 + (0 if grid.wraps else grid.width % trial.words), trial.trial_height, grid.edges)
    return Pass(device, _checked_kernel(device, phases, replace(work, grid=small), trial), work, choice)


@cache
def _checked_kernel(device: Device, phases: Phases, work: Workload, choice: Choice) -> Kernel:
    """Compile, then step a small soup beside numpy, so that a faulty compiler or card is never silent."""
    grid, soup = work.grid, Soup.of(density=0.4, seed=1)
    kernel = device.compile(stepping_source(phases, choice, grid), choice.kernel)

    cells = start = soup.bitmap(grid.box)
    for age in range(choice.depth):
        oracle = NumpyEngine(grid, phases[age % len(phases)])
        oracle.write(cells, merge=False)
        oracle.step(1)
        cells = oracle.read(grid.box)

    layout = Layout(device, grid, choice.words)
    now, after = (device.allocate(row_bytes(grid) * grid.height) for _ in range(2))
    layout.fill(now, soup)
    if needs_ghosts(grid):
        layout.refresh_ghosts(now)
    Pass(device, kernel, work, choice).run(now, after)

    same_cells = np.array_equal(layout.read(after, grid.box).words, cells.words)
    births, deaths = (
        Bitmap(grid.box, a.words & ~b.words).population() for a, b in ((cells, start), (start, cells))
    )
    if not same_cells or layout.survey(after, now)[:4] != (
        cells.population(),
        cells.live_box(),
        births,
        deaths,
    ):
        raise self_check_failure(device, f"The kernel for {' and '.join(map(str, phases))} gave wrong cells")
    return kernel
