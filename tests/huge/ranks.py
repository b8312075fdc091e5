"""For mpiexec.

`ranks.py ENGINE` sets shared grids beside numpy, and `ranks.py ENGINE states` those of many states.
`ranks.py options` tries each option of each command. `ranks.py fails ...` is a faulty program,
`ranks.py starts ...` notes how MPI was started, and `ranks.py shares` opens a huge grid on emulated GPUs.
"""

import contextlib
import json
import sys
from itertools import product
from pathlib import Path
from unittest.mock import patch

from gpulife import __main__, until_stable
from gpulife.api.world import world_of
from gpulife.backends.cuda import cupy_device
from gpulife.backends.selection import Hardware
from gpulife.cells.topology import Grid
from gpulife.distributed.communicator import join, joined_communicator
from gpulife.distributed.engine import open_across_ranks
from gpulife.distributed.launch import launch
from gpulife.rules.parsing import parse_rule
from tests.analysis.expected import first_repeat, soup
from tests.cli.option_sets import with_each_option
from tests.engines import emulator, using, wrapping
from tests.huge.exercise import exercise
from tests.larger.rules import FLASHING, LIVELY
from tests.strategies import PARITY

# Fewer rows than ranks; strips thinner than a halo; and uneven ones with an interior.
SIZES = [(70, 1), (9, 3), (130, 11), (128, 47), (130, 661)]


def across_ranks(width, height, engine, edges="torus", rule="B3/S23", threads=None):
    return world_of(
        open_across_ranks(Grid(width, height, edges), parse_rule(rule), Hardware(engine, threads))
    )


def exercise_all(name):
    for (width, height), edges in product(SIZES, ("torus", "dead")):
        exercise(across_ranks(width=width, height=height, edges=edges, rule=PARITY, engine=name), [33, 64, 1])
    for (width, height), edges, rule in ((SIZES[2], "dead", "LifeHistory"), (SIZES[4], "torus", "WireWorld")):
        if name == "cpu" or launch().size == 3:
            exercise(across_ranks(width=width, height=height, edges=edges, rule=rule, engine=name), [9, 1])
    if name == "cpu":
        exercise_larger_than_life(name)
    if name == "cpu" and launch().size == 2:  # with halos that take a while, and with copies
        exercise(across_ranks(width=40_000, height=260, rule="B0246/S1357", engine=name, threads=2), [33])
        world = across_ranks(width=20, height=17, engine=name)
        world.randomize(0.4, 1)
        assert (
            tuple(vars(until_stable(world)).values())[:2]
            == first_repeat(soup(0.4, 1, width=20, height=17), 1000)[0]
        )
    print("All agree.")


def exercise_states(name):
    for rule, edges in (("02468/1357/5", "torus"), ("LifeHistory", "dead")):
        for width, height in SIZES[2::2]:
            world = across_ranks(width=width, height=height, edges=edges, rule=rule, engine=name)
            exercise(world, [33, 1])
    exercise_larger_than_life(name)
    print("All agree.")


def exercise_larger_than_life(name):
    """The first has halos that span several strips, and the second a background that flashes."""
    for (width, height), edges, rule in ((SIZES[2], "torus", LIVELY), (SIZES[4], "dead", FLASHING)):
        exercise(across_ranks(width=width, height=height, edges=edges, rule=rule, engine=name), [3, 1])


def note_the_start(rank):
    before_mpi = [None]

    def open_gpu(index):
        if "mpi4py.MPI" not in sys.modules:
            before_mpi.append(index)
        return emulator()

    with (
        patch.multiple(cupy_device, count_gpus=lambda: 4, open_gpu=open_gpu),
        contextlib.suppress(SystemExit),
    ):
        __main__.main()
    mpi = sys.modules["mpi4py.MPI"]
    Path(f"{rank}.json").write_text(json.dumps([before_mpi[-1], mpi.Query_thread() == mpi.THREAD_SERIALIZED]))


def gib_taken(communicator):
    rows = communicator.state.engine.rows
    return rows.plan.rows * rows.row_bytes / 2**30


def take_separate_gpus(communicator):
    emulator().identity = f"GPU {communicator.rank}"


def share_memory():
    communicator = joined_communicator()
    across_ranks(width=1 << 19, height=1 << 20, engine="cuda")
    print(communicator.ask_each(gib_taken))
    try:
        across_ranks(width=1 << 20, height=1 << 20, engine="cuda")
    except MemoryError as error:
        print(error)
    communicator.ask_each(take_separate_gpus)
    across_ranks(width=1 << 19, height=1 << 20, engine="cuda")
    print(communicator.ask_each(gib_taken))


def as_a_job(program):
    """Run the program on rank 0, while the others serve it."""
    if (communicator := join(launch())).rank:
        return communicator.serve()
    try:
        return program()
    finally:
        communicator.dismiss()


def failing_to_copy(backend):
    def row_buffer(request, make=backend.row_buffer):
        rows = make(request)
        rows.copy = lambda *_: 1 / 0
        return rows

    backend.row_buffer = row_buffer
    return backend


def in_slabs(backend):
    backend.row_buffer = lambda request, make=backend.row_buffer: make(request._replace(in_place=True))
    return backend


def main():
    engine, rank = sys.argv.pop(1), launch().rank
    if engine == "starts":
        return note_the_start(rank)
    if engine == "shares":
        emulator().free = 78 << 30
        with using("emulated:4x8"):
            return as_a_job(share_memory)
    if engine == "options":
        return as_a_job(lambda: print(json.dumps(with_each_option())))
    if engine == "fails":
        with wrapping("cpu", failing_to_copy if rank == 1 else lambda backend: backend):
            return __main__.main()
    # Whether to step in place is each rank's own affair.
    with (
        using(engine) as name,
        wrapping(name, in_slabs if rank % 2 else lambda backend: backend),
        patch("gpulife.backends.strips._SLABS", 4),
    ):
        return as_a_job(lambda: (exercise_states if "states" in sys.argv else exercise_all)(name))


main()
