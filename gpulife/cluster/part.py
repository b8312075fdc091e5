"""One rank's strip of a grid, and what it does with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpulife.bitmap import Bitmap, low_bits
from gpulife.cluster.post import MpiPost
from gpulife.cluster.team import Team
from gpulife.engines.protocol import Copy, Engine, Survey
from gpulife.engines.selection.grids import open_packed
from gpulife.engines.soup import Soup
from gpulife.engines.strips import Allowance, Share
from gpulife.geometry import Box, Grid, bands, ceil_div
from gpulife.integers import Numbers
from gpulife.rules.rule import Rule


def find_gpu(device: int | None, team: Team) -> tuple[str, int]:
    """Return a name for this rank's GPU that no other in the job has, and its free bytes."""
    from gpulife.engines.cuda.cupy_device import open_card

    team.work, gpu = None, open_card(team.take_card(device))
    return f"{team.mpi.Get_processor_name()} {gpu.identity}", gpu.free_bytes()


def open_part(
    name: str,
    grid: Grid,
    rule: Rule,
    tops: Sequence[int],
    threads: int | None,
    device: int | None,
    allowances: dict[int, Allowance],
    shape: Any,
    team: Team,
) -> tuple[Any, str, int]:
    """Returns the engine's shape, device and depth."""
    team.work, top = None, tops[team.rank]
    share = Share(tops, MpiPost(team, name == "cuda"), allowances.get(team.rank))
    strip = replace(grid, height=tops[team.rank + 1] - top)
    card = team.take_card(device) if name == "cuda" else 0
    engine = open_packed(name, strip, rule, threads or team.threads, card, share, shape)
    team.work = Part(engine, top)
    return engine.shape, engine.device, engine.depth


def on_part(method: str, arguments: tuple[Any, ...], team: Team) -> Any:
    part = team.work
    return getattr(part if hasattr(Part, method) else part.engine, method)(*arguments)


class Part:
    """What it does not do differently is left to its engine. Boxes are in the strip's own coordinates."""

    def __init__(self, engine: Engine, top: int) -> None:
        self.engine, self._top = engine, top
        self._copies: dict[int, Copy] = {}

    def fill(self, soup: Soup) -> None:
        self.engine.fill(soup.from_row(self._top))

    def write(self, bitmap: Bitmap, merge: bool) -> None:
        self.engine.write(bitmap, merge=merge)

    def survey(self, against: int | None) -> Survey:
        return self.engine.survey(None if against is None else self._copies[against])

    def copy(self, number: int, wanted: set[int]) -> None:
        self._copies = {each: copy for each, copy in self._copies.items() if each in wanted}
        self._copies[number] = self.engine.copy(self._copies.get(number))

    def restore(self, number: int) -> None:
        self.engine.restore(self._copies[number])

    def count_in_blocks(self, box: Box, side: int) -> Numbers:
        """The box's live cells in each of the grid's blocks. Its west side must be that of a block."""
        first_row, last_row = ((self._top + y) // side for y in (box.y, box.y + box.height - 1))
        counts = np.zeros((last_row - first_row + 1, ceil_div(box.width, side)), np.int64)
        for band in bands(box):
            words = np.pad(self.engine.read(band).words, ((0, 0), (0, 1)))
            edges = np.clip(box.x - band.x + side * np.arange(counts.shape[1] + 1), 0, band.width)
            bits = np.bitwise_count(words)
            before = (np.cumsum(bits, axis=1, dtype=np.int64) - bits)[:, edges // 64]
            before += np.bitwise_count(words[:, edges // 64] & low_bits(edges % 64))
            rows, starts = np.unique((self._top + band.y + np.arange(band.height)) // side, return_index=True)
            counts[rows - first_row] += np.diff(np.add.reduceat(before, starts), axis=1)
        return counts
