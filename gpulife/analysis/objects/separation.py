"""Cut a cluster into pieces that would each do alone just what they do together, as two blocks do."""

from collections.abc import Iterator
from itertools import chain, combinations, islice, pairwise, product

import numpy as np

from gpulife.analysis.objects.bodies import Conditions, Phase, Shape, trimmed
from gpulife.analysis.objects.cell_list import components
from gpulife.cells.bitmap import Cells, Numbers

_MOST_TRIES = 256  # enough for every way to halve nine islands
_MARGIN = 2
# In time, y and x: to the cells that touch, and to those of the next generation that a cell has a part in.
_STEPS = np.array([step for step in product((0, 1), (-1, 0, 1), (-1, 0, 1)) if step > (0, 0, 0)])


def pieces_of(shape: Shape, conditions: Conditions, generations: int) -> list[Shape]:
    """Those that stay independent for so many generations. There are none if it is all one."""
    history = _history(shape, conditions, generations)
    island = _islands(history)
    islands = range(1, int(island.max()) + 1)
    if len(islands) < 2:
        return []

    def cells_of(chosen: tuple[int, ...]) -> Iterator[Cells]:
        is_chosen = np.zeros(len(islands) + 1, np.uint8)
        is_chosen[list(chosen)] = 1
        return (is_chosen[numbers] for numbers in island)

    def stands_alone(chosen: tuple[int, ...]) -> bool:
        steps = enumerate(pairwise(cells_of(chosen)))
        return all(
            np.array_equal(conditions.next_cells(now, age), after[1:-1, 1:-1]) for age, (now, after) in steps
        )

    def ways() -> Iterator[list[tuple[int, ...]]]:
        yield [(one,) for one in islands if stands_alone((one,))]
        sets = chain.from_iterable(combinations(islands, size) for size in range(1, len(islands) // 2 + 1))
        yield from ([chosen] for chosen in islice(sets, _MOST_TRIES) if stands_alone(chosen))

    for pieces in filter(None, ways()):
        rest = tuple(sorted(set(islands).difference(*pieces)))
        if not rest or stands_alone(rest):
            return [trimmed(next(cells_of(piece))).shape for piece in (*pieces, rest) if piece]
    return []


def _history(shape: Shape, conditions: Conditions, generations: int) -> Cells:
    """Indexed [age, y, x], with an empty margin."""
    phases = [Phase(shape, 0, 0)]
    for age in range(generations):
        phases.append(conditions.after(phases[-1], age))
    left, top = min(phase.x for phase in phases) - _MARGIN, min(phase.y for phase in phases) - _MARGIN
    right = max(phase.x + phase.shape.width for phase in phases) + _MARGIN
    bottom = max(phase.y + phase.shape.height for phase in phases) + _MARGIN
    history = np.zeros((len(phases), bottom - top, right - left), np.uint8)
    for cells, (each, x, y) in zip(history, phases, strict=True):
        cells[y - top :, x - left :][: each.height, : each.width] = each.cells
    return history


def _islands(history: Cells) -> Numbers:
    """Numbered from 1, with 0 for dead cells."""
    _, height, width = history.shape
    live, numbers = np.flatnonzero(history), np.zeros(history.size + 2 * height * width, np.int64)
    numbers[live] = 1 + np.arange(len(live))
    beside = numbers[live[:, None] + _STEPS @ (height * width, width, 1)]
    cell, step = np.nonzero(beside)
    numbers[live] = 1 + components(len(live), [(cell, beside[cell, step] - 1)])
    return numbers[: history.size].reshape(history.shape)
