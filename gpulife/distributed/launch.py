"""Whether an MPI launcher started this process. It imports nothing heavy, since every start asks."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

# MPICH and its kin, Open MPI, MVAPICH, and Slurm with PMIx.
_VARIABLES = (
    ("PMI_RANK", "PMI_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
)
# A process's number on its own machine. Slurm's is last, since mpiexec inside a job passes on a stale one.
_LOCAL_RANKS = (
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
)
_LAUNCHERS = ("mpiexec", "mpirun", "orterun", "prterun", "srun")


class Launch(NamedTuple):
    rank: int
    size: int
    local_rank: int | None  # if the launcher says


def launch() -> Launch | None:
    """Return this process's place in its job, or None if it is alone or has been told to act so."""
    if os.environ.get("GPULIFE_MPI") == "0":
        return None
    for names in _VARIABLES:
        rank, size = (os.environ.get(name, "") for name in names)
        if rank.isdecimal() and size.isdecimal():
            local = next(filter(str.isdecimal, (os.environ.get(name, "") for name in _LOCAL_RANKS)), None)
            return (
                Launch(int(rank), int(size), None if local is None else int(local)) if int(size) > 1 else None
            )
    return None


@cache
def launcher_has_a_terminal() -> bool:
    """Tell whether mpiexec writes to a terminal, which a rank sees only as a pipe. It works on Linux."""
    import psutil

    try:
        launchers = [each for each in psutil.Process().parents() if each.name().startswith(_LAUNCHERS)]
        return bool(launchers) and str(Path(f"/proc/{launchers[0].pid}/fd/2").readlink()).startswith(
            ("/dev/pts/", "/dev/tty")
        )
    except (OSError, psutil.Error):
        return False
