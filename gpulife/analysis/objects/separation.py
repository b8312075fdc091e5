"""Decide where one object ends and the next begins.

A cluster may be several objects that would each do alone what they do together, as two blocks do. And bodies
that repeat themselves alone may still be parts of one oscillator, as in a shuttle of gliders.
"""

from collections.abc import Iterator
from itertools import chain, combinations, islice, pairwise, product

import numpy as np

from gpulife.analysis.objects.bodies import NO_SHAPE, Body, Conditions, Phase, Shape, body_of, trimmed
from gpulife.analysis.objects.cell_list import CellList, Flags, components, influence_groups, links_within
from gpulife.analysis.objects.clusters import Clusters, joined_where
from gpulife.analysis.objects.forecast import Forecast
from gpulife.cells.bitmap import Cells, Numbers
from gpulife.cells.geometry import Box

_MOST_TRIES = 256  # enough for every way to halve nine islands
_MARGIN = 2
# In time, y and x: to the cells that touch, and to those of the next generation that a cell has a part in.
_STEPS = np.array([step for step in product((0, 1), (-1, 0, 1), (-1, 0, 1)) if step > (0, 0, 0)])

_FLIGHT = 96  # generations either way, in which a ship may meet what turns it round


def pieces_of(shape: Shape, conditions: Conditions, generations: int) -> list[Shape]:
    """Return the pieces that stay independent for so many generations, or none if the shape is all one."""
    history = _history(shape, conditions, generations)
    island = _with_their_sparks(_islands(history))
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


def pieces_that_draw_apart(body: Body, conditions: Conditions) -> tuple[list[Shape], Conditions]:
    """Return the pieces that a body falls into in some phase, if they are independent in all the others.

    They may touch in those, and so be one island. The conditions are those of that phase.
    """
    for first, (shape, left, top) in enumerate(body.phases):
        y, x = np.nonzero(shape.cells)
        if not (group := influence_groups(CellList(0 * x, x, y))).any():
            continue
        numbers = np.zeros(shape.cells.shape, np.int64)
        numbers[y, x] = 1 + group
        pieces = later = [
            trimmed((numbers == 1 + each).view(np.uint8), left, top) for each in range(group.max() + 1)
        ]
        for age in range(first + 1, first + body.period + 1):
            later = [conditions.after(each, age - 1) for each in later]
            laps, phase = divmod(age, body.period)
            whole = body.places[phase] + laps * np.array(body.displacement)
            places = np.concatenate([np.argwhere(each.shape.cells.T) + each[1:] for each in later])
            if sorted(places.tolist()) != whole.tolist() or not all(each.shape.width for each in later):
                break
        else:
            parity = (conditions.parity + first) % conditions.rule.period
            return [each.shape for each in pieces], conditions._replace(parity=parity)
    return [], conditions


def _history(shape: Shape, conditions: Conditions, generations: int) -> Cells:
    """Return a shape's generations, indexed [age, y, x], with an empty margin."""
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
    """Return each cell's island in space and time. They are numbered from 1, with 0 for dead cells."""
    _, height, width = history.shape
    live, numbers = np.flatnonzero(history), np.zeros(history.size + 2 * height * width, np.int64)
    numbers[live] = 1 + np.arange(len(live))
    beside = numbers[live[:, None] + _STEPS @ (height * width, width, 1)]
    cell, step = np.nonzero(beside)
    numbers[live] = 1 + components(len(live), [(cell, beside[cell, step] - 1)])
    return numbers[: history.size].reshape(history.shape)


def _with_their_sparks(island: Numbers) -> Numbers:
    """Join each first-generation spark to the island that it makes the same as in the last generation.

    Such a spark has no parent in the history and no child, so it starts as an island of its own.
    """
    lasting = set(island[-1].ravel().tolist()) - {0}
    sparks = set(range(1, int(island.max()) + 1)) - lasting
    if not sparks or len(lasting) < 2:
        return island
    for own in sorted(lasting):
        last = trimmed((island[-1] == own).view(np.uint8)).shape
        sets = chain.from_iterable(combinations(sorted(sparks), size) for size in range(len(sparks) + 1))
        for chosen in islice(sets, _MOST_TRIES):
            first = np.isin(island[0], (own, *chosen)).view(np.uint8)
            if trimmed(first).shape == last:
                island, sparks = np.where(np.isin(island, chosen), own, island), sparks.difference(chosen)
                break
    return np.unique(island, return_inverse=True)[1].reshape(island.shape)


def with_partners(
    cells: CellList,
    clusters: Clusters,
    torus: Box | None,
    conditions: Conditions,
    suspects: Flags | bool = True,
) -> Clusters:
    """Join each oscillator of a period above 2 to all that ever comes near, where that makes one body."""

    def has_long_period(shape: Shape) -> bool:
        return bool((body := body_of(shape, conditions)) and body.period > 2 and body.displacement == (0, 0))

    if not (is_long := clusters.whose_shape(has_long_period, suspects)).any():
        return clusters
    is_near = np.isin(clusters.owner, clusters.owner[is_long])
    is_body = clusters.whose_shape(lambda shape: body_of(shape, conditions), is_near)
    body, footprints = Forecast.of(clusters, is_body, conditions, 0).footprints(_FLIGHT)
    cell = np.flatnonzero(is_near[clusters.of_cell])
    owner, x, y = CellList.joined((footprints, cells.where(cell)))
    if torus:
        x, y = x % torus.width, y % torus.height
    group = influence_groups(CellList(owner, x, y), torus)
    cluster = np.concatenate((np.flatnonzero(is_body)[body], clusters.of_cell[cell]))
    is_wanted = np.isin(group, group[is_long[cluster]])
    links = links_within(np.unique(group[is_wanted], return_inverse=True)[1], cluster[is_wanted])
    return joined_where(lambda shape: body_of(shape, conditions), cells, clusters, [links], torus)


def with_those_disturbed(
    cells: CellList, clusters: Clusters, torus: Box | None, conditions: Conditions, suspects: Flags
) -> Clusters:
    """Join clusters that would have periods of 1 or 2 alone, where together they would not."""

    def period_of(shape: Shape) -> int:
        return body.period if (body := body_of(shape, conditions)) and body.displacement == (0, 0) else 0

    if not (is_short := clusters.whose_shape(lambda shape: period_of(shape) in (1, 2), suspects)).any():
        return clusters
    body, (owner, x, y) = Forecast.of(clusters, is_short, conditions, 0).footprints()
    if torus:
        x, y = x % torus.width, y % torus.height
    links = links_within(influence_groups(CellList(owner, x, y), torus), np.flatnonzero(is_short)[body])
    return joined_where(
        lambda shape: shape != NO_SHAPE and period_of(shape) not in (1, 2), cells, clusters, [links], torus
    )
