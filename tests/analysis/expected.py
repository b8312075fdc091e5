"""The answers by brute force: every generation is kept."""

import numpy as np

from gpulife import World
from gpulife.rules.parsing import parse_rule
from tests.engines import picture


def soup(density, seed, engine="numpy", **arguments):
    world = World(engine=engine, **arguments)
    world.randomize(density, seed)
    return world


def first_repeat(world, limit):
    """`stable_at` and the period, or None; then the cells where the run ends. The plane's may have moved."""
    seen, history, phases, start = {}, [], len(parse_rule(world.rule).by_parity), world.generation
    for age in range(limit + 1):
        history.append(cells := world.to_numpy())
        first = seen.setdefault((cells.shape, cells.tobytes(), cells.any() and age % phases), age)
        if first != age:
            return (start + first, age - first), history[first]
        world.step()
    return None, history[-1]


def live_cells(world):
    left, top, *_ = (0, 0) if world.width else world.bounding_box or (0, 0)
    return {(x + left, y + top) for y, x in np.argwhere(world.to_numpy()).tolist()}


def world_of(cells, **arguments):
    world = World(**arguments)
    for x, y in cells:
        world.place([[1]], x=x, y=y)
    return world


def settling_of_a_life_soup(world, horizon):
    """By `horizon` it must be ash whose period divides 6, and ships of period 4 that are in the clear."""
    history = []
    for _ in range(horizon + 30):
        history.append(live_cells(world))
        world.step()
    ash = [history[horizon + phase] & history[horizon + phase + 24] for phase in range(6)]
    moves = [(x, y) for x in (-1, 1) for y in (-1, 1)] + [(2, 0), (-2, 0), (0, 2), (0, -2)]
    ships = [set() for _ in range(4)]
    for phase in range(4):
        now, later = (history[horizon + phase + lap] - ash[(phase + lap) % 6] for lap in (0, 4))
        while now:
            x, y = next(iter(now))
            ship = {cell for cell in now if abs(cell[0] - x) < 7 and abs(cell[1] - y) < 7}
            ((dx, dy),) = (move for move in moves if {(x + move[0], y + move[1]) for x, y in ship} <= later)
            ships[phase] |= {(x, y, dx, dy) for x, y in ship}
            now -= ship

    def forecast(generation):
        laps, phase = divmod(generation - horizon, 4)
        return ash[(generation - horizon) % 6] | {
            (x + laps * dx, y + laps * dy) for x, y, dx, dy in ships[phase]
        }

    return next((each + 1 for each in range(horizon + 12, -1, -1) if history[each] != forecast(each)), 0)


def shuttle():
    """Two pentadecathlons that bounce a glider to and fro, with period 60."""
    world = World(engine="cpu")
    for x, y in ((0, 0), (25, 4)):
        world.place(picture("..O....O.. OO.OOOO.OO ..O....O.."), x=x, y=y)
    world.place(picture("O.. .OO OO."), x=16, y=3)
    return world
