"""For mpiexec.

`ranks.py ENGINE` sets shared grids beside numpy. `ranks.py options` tries each option of each command.
`ranks.py fails ...` is a faulty program, `ranks.py starts ...` notes how MPI was started, and
`ranks.py shares` opens a huge grid on emulated GPUs.
"""

import contextlib
import json
import sys
from itertools import product
from pathlib import Path
from unittest.mock import patch

from gpulife import __main__, until_stable
from gpulife.backends.cpu.strip import CpuStrip
from gpulife.backends.cuda import cupy_device
from gpulife.backends.strips import StripPlan
from gpulife.distributed.communicator import current_communicator, join
from gpulife.distributed.launch import launch
from gpulife.distributed.world import SpreadWorld
from tests.analysis.expected import first_repeat, soup
from tests.engines import emulator, using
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
    return len(communicator.work.engine._memory._rows.bytes) / 2**30


def take_separate_gpus(communicator):
    emulator().identity = f"GPU {communicator.rank}"


def share_memory():
    communicator = current_communicator()
    SpreadWorld(width=1 << 19, height=1 << 20, engine="cuda")
    print(communicator.ask_each(gib_taken))
    try:
        SpreadWorld(width=1 << 20, height=1 << 20, engine="cuda")
    except MemoryError as error:
        print(error)
    communicator.ask_each(take_separate_gpus)
    SpreadWorld(width=1 << 19, height=1 << 20, engine="cuda")
    print(communicator.ask_each(gib_taken))


def main():
    engine, rank = sys.argv.pop(1), launch().rank
    if engine == "starts":
        return note_the_start(rank)
    if engine == "shares":
        __main__._run, emulator()._free_bytes = share_memory, 78 << 30
        with using("emulated:4x8"), patch.object(cupy_device, "count_gpus", return_value=1):
            return __main__._run_as_a_rank(launch())
    if engine == "options":
        __main__._run = try_each_option
        return __main__._run_as_a_rank(launch())
    if engine == "fails":
        CpuStrip._step_rows = (lambda *_: 1 / 0) if rank == 1 else CpuStrip._step_rows
        return __main__.main()
    with contextlib.ExitStack() as stack:
        name = stack.enter_context(using(engine))
        if engine.startswith("emulated"):
            stack.enter_context(patch("gpulife.backends.cuda.cupy_device.count_gpus", return_value=1))
        if rank % 2:  # whether to step in place is each rank's own affair
            stack.enter_context(
                patch.object(
                    StripPlan, "of", lambda height, depth, in_place: StripPlan(height, depth, 1 + height // 4)
                )
            )
        if (communicator := join(launch())).rank:
            return communicator.serve()
        try:
            return exercise_all(name)
        finally:
            communicator.dismiss()


main()
