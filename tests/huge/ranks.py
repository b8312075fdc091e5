"""For mpiexec.

`ranks.py ENGINE` sets shared grids beside numpy. `ranks.py options` tries each option of each command.
`ranks.py fails ...` is a faulty program.
"""

import contextlib
import json
import sys
from itertools import product
from unittest.mock import patch

from gpulife import __main__, until_stable
from gpulife.cluster.launch import launch
from gpulife.cluster.team import join
from gpulife.cluster.world import SpreadWorld
from gpulife.engines.cpu.strip import CpuStrip
from gpulife.engines.strips import StripPlan
from tests.analysis.expected import first_repeat, soup
from tests.engines import using
from tests.huge.exercise import exercise
from tests.strategies import PARITY

# Fewer rows than ranks; strips thinner than a halo; and uneven ones with an interior.
SIZES = [(70, 1), (9, 3), (130, 11), (128, 47), (130, 661)]


def exercise_all(name):
    for (width, height), edges in product(SIZES, ("torus", "dead")):
        exercise(SpreadWorld(width=width, height=height, edges=edges, rule=PARITY, engine=name), [33, 64, 1])
    if name == "cpu" and launch().size == 2:  # with halos that take a while, and with copies
        exercise(SpreadWorld(width=40_000, height=260, rule="B0246/S1357", engine=name, threads=2), [33])
        world = SpreadWorld(width=20, height=17, engine=name)
        world.randomize(0.4, 1)
        assert (
            tuple(vars(until_stable(world)).values())[:2]
            == first_repeat(soup(0.4, 1, width=20, height=17), 1000)[0]
        )
    print("All agree.")


def try_each_option():
    from tests.test_option_pairs import with_each_option

    print(json.dumps(with_each_option()))


def main():
    engine, rank = sys.argv.pop(1), launch().rank
    if engine == "options":
        __main__._run = try_each_option
        return __main__._run_as_a_rank(launch())
    if engine == "fails":
        CpuStrip._step_rows = (lambda *_: 1 / 0) if rank == 1 else CpuStrip._step_rows
        return __main__.main()
    with contextlib.ExitStack() as stack:
        name = stack.enter_context(using(engine))
        if engine.startswith("emulated"):
            stack.enter_context(patch("gpulife.engines.cuda.cupy_device.count_cards", return_value=1))
        if rank % 2:  # whether to step in place is each rank's own affair
            stack.enter_context(
                patch.object(
                    StripPlan, "of", lambda height, depth, in_place: StripPlan(height, depth, 1 + height // 4)
                )
            )
        if (team := join(launch())).rank:
            return team.serve()
        try:
            return exercise_all(name)
        finally:
            team.dismiss()


main()
