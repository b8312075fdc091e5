"""The sweeps say which contenders are compared on which grids."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench.peers.arrays import CupyRoll, NumbaStencil, NumpyRoll
from bench.peers.golly import QuickLife
from bench.peers.kernels import ByteKernel, PackedKernel
from bench.peers.packed import PackedC
from bench.suites.trials import Bench, Entry
from bench.timing.case import ENGINES, Case
from bench.timing.contenders import Gpulife
from gpulife.backends.selection import LARGEST_SMALL_GRID
from gpulife.cells.topology import Grid
from gpulife.system.resources import free_host_memory, usable_cores

GPU_PEERS = (CupyRoll, ByteKernel, PackedKernel)
# Past these sides a peer would take too much time or memory.
_LARGEST_IN_BYTES, _LARGEST_IN_BYTES_ON_A_GPU, _LARGEST_PACKED = 8192, 16384, 65536


def _ours(case: Case, hardware: str, threads: int = 1) -> Entry:
    engine = ENGINES[hardware]
    return f"gpulife {engine} on {case}", partial(Gpulife, case, engine, threads)


def _everyone(bench: Bench, case: Case, hardware: str) -> Iterator[Entry]:
    side = case.grid.width
    if hardware == "cpu":
        if side <= _LARGEST_PACKED and usable_cores() > 1:
            yield _ours(case, "cpu")
        yield _ours(case, "cpu", usable_cores())
        if side <= _LARGEST_IN_BYTES:
            yield NumpyRoll.name, partial(NumpyRoll, case)
            yield NumbaStencil.name, partial(NumbaStencil, case)
        if side <= _LARGEST_PACKED:
            yield PackedC.name, partial(PackedC, case)
    else:
        assert bench.gpu
        yield _ours(case, "gpu")
        if side <= _LARGEST_IN_BYTES_ON_A_GPU:
            yield CupyRoll.name, partial(CupyRoll, case)
            yield ByteKernel.name, partial(ByteKernel, case, bench.gpu)
        if side <= _LARGEST_PACKED:
            yield PackedKernel.name, partial(PackedKernel, case, bench.gpu)


def sizes(bench: Bench, hardware: str) -> None:
    scope = bench.scope
    for side in (*scope.sides[hardware], *[_largest_side(bench, hardware)] * scope.fills_memory):
        case = Case.square(side)
        entries = list(_everyone(bench, case, hardware))
        if hardware == "cpu" and side == scope.peer_side:
            length = scope.golly_generations
            entries.append(("bgolly", partial(QuickLife, case, length, unbounded=True)))
            entries.append(("bgolly", partial(QuickLife, case, length // 8, unbounded=False)))
        bench.trial("size", entries)


def _largest_side(bench: Bench, hardware: str) -> int:
    """Return the side of a grid whose two buffers take four fifths of the free memory."""
    free = bench.gpu.free_bytes() if bench.gpu and hardware == "gpu" else free_host_memory()[0]
    return math.isqrt(free * 4 * 4 // 5) // 4096 * 4096


def single_generations(bench: Bench, hardware: str) -> None:
    for side in bench.scope.single_sides:
        case = Case.square(side, singly=True)
        entries = list(_everyone(bench, case, hardware))
        if case.cells <= LARGEST_SMALL_GRID and (hardware == "gpu" or not bench.gpu):
            entries += [(name, partial(Gpulife, case, name)) for name in ("auto", "numpy")]
            entries += [_ours(case, "cpu", usable_cores())] * (hardware == "gpu")
        bench.trial("one generation a call", entries)


def threads(bench: Bench, hardware: str) -> None:
    cores = usable_cores()
    if cores == 1:
        bench.findings.skipped["threads"] = "there is only one core"
    elif hardware == "cpu":
        case = Case.square(bench.scope.variant_side["cpu"])
        counts = sorted({cores, *(1 << power for power in range(cores.bit_length()))})
        bench.trial("threads", [_ours(case, "cpu", count) for count in counts])


def rules(bench: Bench, hardware: str) -> None:
    life = Case.square(bench.scope.variant_side[hardware])
    cases = [life, *(replace(life, rule=rule) for rule in bench.scope.rules)]
    bench.trial("rule", [_ours(case, hardware) for case in cases])


def edges(bench: Bench, hardware: str) -> None:
    for side in sorted({bench.scope.peer_side, bench.scope.variant_side[hardware]}):
        grids = [Grid(side + extra, side, "torus") for extra in (0, *bench.scope.ragged_by)]
        bench.trial("edges", [_ours(Case(grid), hardware) for grid in (*grids, Grid(side, side, "dead"))])


SWEEPS = {
    "size": ("Size", sizes),
    "single": ("One generation a call", single_generations),
    "threads": ("Threads", threads),
    "rule": ("Rules", rules),
    "edges": ("Edges and ragged widths", edges),
}
