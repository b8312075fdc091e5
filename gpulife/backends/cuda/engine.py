"""A grid in two buffers on a GPU, stepped from one into the other."""

from typing import NamedTuple

from gpulife.backends.cuda import rendering, tuning
from gpulife.backends.cuda.device import Buffer, Device
from gpulife.backends.cuda.layout import Layout
from gpulife.backends.cuda.passes import Pass, checked_pass
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import (
    GHOST_CELLS,
    LAUNCH_SECONDS,
    Problem,
    needs_ghosts,
    row_bytes,
)
from gpulife.backends.protocol import Stats, schedule
from gpulife.backends.strips import Allowance
from gpulife.cells.bitmap import Bitmap
from gpulife.cells.geometry import Box
from gpulife.cells.soup import Soup
from gpulife.cells.topology import Grid
from gpulife.render.viewport import Shades, Viewport
from gpulife.rules.rule import ParityRules, TwoStateRule
from gpulife.system.resources import WORKING_ROOM, refuse_if_over


class _State(NamedTuple):
    """Replaced whole, so that Ctrl-C cannot come between the cells and their generation."""

    generation: int
    now: Buffer
    spare: Buffer
    ghosts_good_for: int = 0


class CudaEngine:
    name = "cuda"
    is_frugal = False

    def __init__(self, grid: Grid, rule: TwoStateRule, device: Device, choice: Choice | None = None) -> None:
        self.device = device.properties.name
        self.gpu, self._rules = device, rule.by_parity
        self._needs_ghosts = needs_ghosts(grid)
        buffers = self._allocate(grid)
        self._work = Problem.of(grid, device.properties, rule)
        self._choice = choice or self._choose(rule, buffers)
        self._passes: dict[tuple[int, ParityRules], list[Pass]] = {
            (self._choice.depth, rule.by_parity): [
                checked_pass(device, rule.by_parity, self._work, self._choice)
            ]
        }
        self._layout = Layout(device, grid, self._choice.words)
        self.depth = self._choice.depth
        self._shades: tuple[int, Buffer] | None = None  # with its size
        device.zero(buffers[0])
        self._state = _State(0, *buffers)

    def _allocate(self, grid: Grid) -> tuple[Buffer, Buffer]:
        size = row_bytes(grid) * grid.height
        self._require_room(f"A {grid} grid, at two bits a cell,", 2 * size)
        return self.gpu.allocate(size), self.gpu.allocate(size)

    def _choose(self, rule: TwoStateRule, buffers: tuple[Buffer, Buffer]) -> Choice:
        return tuning.choose(self.gpu, rule, self._work, buffers)

    @property
    def generation(self) -> int:
        return self._state.generation

    def prepare(self, generations: int, odd: bool = False) -> None:
        self._schedule(generations, odd)

    def step(self, generations: int, odd: bool = False) -> None:
        queued_seconds = 0.0
        try:
            for one_pass, count in self._schedule(generations, odd):
                depth = one_pass.depth
                for _ in range(count):
                    generation, now, spare, ghosts_good_for = self._state
                    if self._needs_ghosts and ghosts_good_for < depth:
                        self._layout.refresh_ghosts(now)
                        ghosts_good_for = GHOST_CELLS
                    one_pass.run(now, spare)
                    self._state = _State(generation + depth, spare, now, ghosts_good_for - depth)
                    queued_seconds += one_pass.seconds
                    if queued_seconds > LAUNCH_SECONDS:  # Ctrl-C has to wait for whatever is queued
                        self.gpu.synchronize()
                        queued_seconds = 0.0
        finally:
            self.gpu.synchronize()

    def fill(self, soup: Soup) -> None:
        self._layout.fill(self._cells_to_edit(), soup)

    def population(self) -> int:
        return self.stats().population

    def bounding_box(self) -> Box | None:
        return self.stats().box

    def stats(self, against: Buffer | None = None) -> Stats:
        return self._layout.stats(self._state.now, self._state.now if against is None else against)

    def step_with_stats(self, odd: bool) -> Stats:
        self.step(1, odd)
        return self.stats(self._state.spare)

    def copy(self, into: Buffer | None = None) -> Buffer:
        if into is None:
            grid = self._work.grid
            self._require_room(f"A copy of the {grid} grid", size := row_bytes(grid) * grid.height)
            into = self.gpu.allocate(size)
        self.gpu.copy(self._state.now, into)
        return into

    def restore(self, copy: Buffer) -> None:
        self.gpu.copy(copy, self._cells_to_edit())

    def read(self, box: Box) -> Bitmap:
        return self._layout.read(self._state.now, box)

    def write(self, bitmap: Bitmap, *, merge: bool) -> None:
        self._layout.write(self._cells_to_edit(), bitmap, merge)

    def render(self, viewport: Viewport, out: Shades) -> None:
        if self._shades is None or self._shades[0] < out.size:
            self._shades = out.size, self.gpu.allocate(out.size)
        self.render_on_gpu(viewport, self._shades[1])
        self.gpu.download(self._shades[1], out)

    def render_on_gpu(self, viewport: Viewport, shades: Buffer) -> None:
        """Like `render`, into the GPU's own memory. It returns when done."""
        rendering.render(self.gpu, self._work.grid, self._choice.words, self._state.now, viewport, shades)
        self.gpu.synchronize()

    def _require_room(self, job: str, size: int, allowance: Allowance | None = None) -> None:
        free, place = self.gpu.free_bytes(), self.device
        if allowance and allowance.sharers > 1:
            free, place = min(free, allowance.size), f"each of the {allowance.sharers} ranks on {place}"
        refuse_if_over(job, size + WORKING_ROOM, free, place, "Use a smaller grid or the cpu engine.")

    def _cells_to_edit(self) -> Buffer:
        self._state = self._state._replace(ghosts_good_for=0)
        return self._state.now

    def _schedule(self, generations: int, odd: bool) -> list[tuple[Pass, int]]:
        """Passes, and how many times to run each."""
        return [
            (one_pass, count)
            for depth, count, rules in schedule(self._rules, self.depth, generations, odd)
            for one_pass in self._passes_for(depth, rules)
        ]

    def _passes_for(self, depth: int, rules: ParityRules) -> list[Pass]:
        if (depth, rules) not in self._passes:
            choices = self._choice.remainder(self._work, depth)  # only the last can be of odd depth
            self._passes[depth, rules] = [
                checked_pass(self.gpu, rules[: choice.depth], self._work, choice) for choice in choices
            ]
        return self._passes[depth, rules]
