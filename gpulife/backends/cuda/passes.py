"""A stepping kernel: compiled once, checked against numpy, and launched to a plan."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpulife.backends.cuda.cells import GpuCells, cells_in
from gpulife.backends.cuda.device import Buffer, Device, Kernel, ints, self_check_failure
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import LAUNCH_SECONDS, Problem, layer_bytes, needs_ghosts
from gpulife.backends.cuda.sources import stepping_source, wall_word
from gpulife.backends.cuda.totals import Totals
from gpulife.backends.engine import Stats
from gpulife.backends.numpy.backend import NumpyEngine
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.rules.rule import Rule, TreeRule

_PROGRAMS_KEPT = 512  # since one may hold a table in the GPU's memory


class Program(NamedTuple):
    kernel: Kernel
    tables: tuple[Buffer, ...]  # its last arguments


class Pass:
    """The launches that step a whole grid by one choice's depth.

    Its layers are `pitch` bytes apart, or else each starts where the one before ends.
    """

    def __init__(
        self, device: Device, program: Program, problem: Problem, choice: Choice, pitch: int | None = None
    ) -> None:
        self._device, self._program, self._choice = device, program, choice
        self.depth, self.counts, self.seconds = choice.depth, choice.counts, choice.seconds(problem)
        self._launches = [(blocks, ints(*arguments)) for blocks, arguments in choice.launches(problem)]
        self._ending = np.uint64((pitch or layer_bytes(problem.grid)) // (4 * choice.words)), *program.tables

    def on(self, problem: Problem, pitch: int) -> "Pass":
        """Return the same pass for some rows of a larger buffer."""
        return Pass(self._device, self._program, problem, self._choice, pitch)

    def run(self, now: Buffer, after: Buffer, *totals: Buffer) -> None:
        """Queue the pass. One that counts also takes the buffer of the totals that it adds to."""
        for blocks, arguments in self._launches:
            self._program.kernel(blocks, (now, after, *arguments, *totals, *self._ending))
            if self.seconds > LAUNCH_SECONDS:
                self._device.synchronize()


def checked_pass(device: Device, rules: tuple[Rule, ...], problem: Problem, choice: Choice) -> Pass:
    grid, trial = problem.grid, choice.trial
    # With the same edges and the wall in the same word, the trial grid has the real one's kernel.
    is_whole_groups = problem.radius and grid.width % 128 == 0  # which Larger than Life compiles in
    width = (384 if is_whole_groups else 332) + wall_word(grid, trial.words)
    small = Grid(width, trial.trial_height, grid.edges)
    return Pass(device, _checked_program(device, rules, replace(problem, grid=small), trial), problem, choice)


@lru_cache(maxsize=_PROGRAMS_KEPT)
def _checked_program(device: Device, rules: tuple[Rule, ...], problem: Problem, choice: Choice) -> Program:
    """Compile, then step a small soup beside numpy, so that a faulty compiler or GPU is never silent."""
    grid, rule = problem.grid, rules[0]
    kernel = device.compile(stepping_source(rules, choice, grid), choice.kernel)
    program = Program(kernel, (_table_on(device, rule),) if isinstance(rule, TreeRule) else ())

    layout = Layout(device, grid, choice.words)
    now, after = (
        cells_in(layout, device.allocate(rule.layers * layer_bytes(grid)), rule.layers) for _ in range(2)
    )
    cells = before = start = _fill_for_a_trial(now, rule)
    for age in range(choice.depth):
        oracle = NumpyEngine(grid, rules[age % len(rules)])
        oracle.cells.write(cells, mode="replace")
        oracle.step(1)
        before, cells = cells, oracle.cells.read(grid.box)

    if needs_ghosts(grid):
        now.refresh_ghosts()
    totals = Totals(device)
    totals.clear()
    Pass(device, program, problem, choice).run(now.buffer, after.buffer, *[totals.buffer] * choice.counts)

    name = f"The kernel for {' and '.join(map(str, rules))}"
    changes = after.layers[0].stats(now.layers[0])._replace(fingerprint=0)
    if after.read(grid.box).differences(cells).population() or changes != _stats(cells, start):
        raise self_check_failure(device, f"{name} gave wrong cells")
    if choice.counts and totals.read() != _stats(cells, before):
        raise self_check_failure(device, f"{name} gave wrong counts")
    return program


def _table_on(device: Device, rule: TreeRule) -> Buffer:
    device.upload(table := device.allocate(rule.tree.table.nbytes), rule.tree.table)
    return table


def _fill_for_a_trial(cells: GpuCells, rule: Rule) -> Bitmap:
    """Fill the cells, padding and all, with a soup in which half the live ones may have any state."""
    box, soup = cells.layout.grid.box, Soup.of(density=0.4, seed=1)
    cells.fill(soup)
    if rule.layers == 1:
        return soup.bitmap(box)
    others = Soup.of(density=0.3, seed=2, states=rule.states).bitmap(box)
    cells.write(others, mode="or")
    return Bitmap.of_states(np.maximum(soup.bitmap(box).unpack(), others.unpack()), 0, 0)


def _stats(cells: Bitmap, against: Bitmap) -> Stats:
    births, deaths = (
        Bitmap(cells.box, a.words & ~b.words).population() for a, b in ((cells, against), (against, cells))
    )
    return Stats(cells.population(), cells.live_box(), births, deaths, fingerprint=0)
