"""The Backend protocol, the back ends that there are, and the one place that chooses among them."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Generic, Protocol, TypeVar, cast

from numpy.typing import NDArray

from gpulife.backends.arenas import WIDEST_START, Arenas
from gpulife.backends.batches import Batches
from gpulife.backends.boards import BoardStep
from gpulife.backends.cpu import loading_llvmlite
from gpulife.backends.engine import GridEngine, PlaneEngine, TreeEngine
from gpulife.backends.strips import DeviceMemory, RowBuffer, StripEngine, StripRequest
from gpulife.backends.surfaces import RefillCost, SurfaceEngine, TorusEngine, plan_halo
from gpulife.backends.tiled.store import OpenStore, Store
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Grid
from gpulife.errors import (
    EngineError,
    InputError,
    TooLargeError,
    UnavailableError,
    UnsupportedError,
    either,
    notices,
    quote,
    whole_number,
)
from gpulife.rules.rule import Rule, TwoStateRule
from gpulife.system.resources import MAX_THREADS, usable_cores

Opened = TypeVar("Opened")

ALGORITHMS = ("auto", "dense", "tiled", "hashlife")
LEAST_MEMORY = 4 << 20  # for HashLife

# Up to here the CPU steps a generation in about the time of one round trip to a GPU, and a hundred
# thousand in the time that a GPU takes to start.
LARGEST_SMALL_GRID = 1024 * 1024
# A pass over fewer takes one core about as long as launching it takes a GPU. It is assumed, not measured.
FEWEST_TILES_FOR_A_GPU = 2048
# The CPU settles soups of fewer cells in all in the time that a GPU takes to start.
_FEWEST_SOUP_CELLS_FOR_A_GPU, _FEWEST_ARENA_SOUPS_FOR_A_GPU = 1 << 26, 1 << 18
# Boards on the host must repay starting a GPU, and being copied there and back. These are assumed too.
_FEWEST_BOARD_UPDATES_FOR_A_GPU, _FEWEST_BOARD_GENERATIONS_FOR_A_GPU = 1 << 40, 256
# Filling a surface's halo holds up a GPU for about a launch, which is assumed. The CPU makes a call from
# Python, fetches both ends of each row, and has to wake each of its threads again.
_REFILL_ON_A_GPU, _REFILL_CALL, _REFILL_ROW, _REFILL_ROW_PER_THREAD = RefillCost(6e8, 0), 1e6, 12e3, 2e3


class Backend(Protocol):
    """One kind of hardware. It raises UnsupportedError for work that it does not do.

    Whatever does not fit is refused with TooLargeError before anything is allocated.
    """

    name: str

    def device_memory(self) -> DeviceMemory | None:
        """Describe its own memory, or return None if it uses the host's."""

    def grid(self, grid: Grid, rule: Rule) -> GridEngine:
        """Make a grid in two buffers. Only the oracle is given glued edges. Any other makes a TorusEngine."""

    def row_buffer(self, request: StripRequest) -> RowBuffer:
        """Make the memory in which a StripEngine steps a grid in place, or one rank's strip of it."""

    def plane(self, rule: TwoStateRule, open_store: OpenStore) -> PlaneEngine:
        """Make an infinite plane. As it grows, it asks `open_store` for tile stores on any back end."""

    def tile_store(self, rule: TwoStateRule, capacity: int) -> Store: ...

    def hashlife(self, rule: Rule, memory: int | None) -> TreeEngine:
        """Make an infinite plane whose tables take at most so many bytes, or else half of what is free."""

    def batches(self, grid: Grid, rule: TwoStateRule) -> Batches:
        """Make a runner for many small soups."""

    def arenas(self, box: Box, rule: TwoStateRule, traces: bool) -> Arenas:
        """Make a runner for soups of that box on the plane. If it traces, it finds where each settled."""

    def step_boards(self, step: BoardStep, source: NDArray[Any], target: NDArray[Any]) -> bool:
        """Step a stack of boards in the host's memory, as `boards.StepBoards` describes."""


@dataclass(frozen=True)
class Hardware:
    """What the user asked to run on, and how. `local_rank` is an MPI rank's number on its own machine."""

    engine: str = "auto"
    threads: int | None = None
    device: int | None = None
    local_rank: int | None = None
    algorithm: str = "auto"
    memory: int | None = None  # the most bytes for HashLife's tables
    _opened: dict[str, Backend] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.engine not in (names := ["auto", *BACKENDS]):
            raise InputError(f"The engine must be {either(names)}, not {quote(self.engine)}.")
        if self.algorithm not in ALGORITHMS:
            raise InputError(f"The algorithm must be {either(ALGORITHMS)}, not {quote(self.algorithm)}.")
        if self.threads is not None:
            object.__setattr__(
                self, "threads", whole_number("number of threads", self.threads, 1, MAX_THREADS)
            )
        if self.device is not None:
            object.__setattr__(self, "device", whole_number("device", self.device, 0))
        if self.memory is not None:
            object.__setattr__(self, "memory", whole_number("memory, in bytes,", self.memory, LEAST_MEMORY))

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the opened back ends behind, since another process must open its own."""
        return Hardware, tuple(getattr(self, each.name) for each in fields(self) if each.init)

    @property
    def cores(self) -> int:
        return self.threads or usable_cores()

    def backend(self, name: str) -> Backend:
        if name not in self._opened:
            self._opened[name] = BACKENDS[name](self)
        return self._opened[name]


def _cuda(hardware: Hardware) -> Backend:
    from gpulife.backends.cuda.cupy_device import gpu_for

    gpu = gpu_for(hardware.device or 0, hardware.local_rank)
    from gpulife.backends.cuda.backend import CudaBackend

    return CudaBackend(gpu)


def _cpu(hardware: Hardware) -> Backend:
    return _cpu_with(hardware.cores)


@cache  # a short step of some boards would feel making it again
def _cpu_with(cores: int) -> Backend:
    with loading_llvmlite():
        from gpulife.backends.cpu.backend import CpuBackend
    return CpuBackend(cores)


def _numpy(hardware: Hardware) -> Backend:
    from gpulife.backends.numpy.backend import NumpyBackend

    return NumpyBackend()


# The fastest comes first. Each function raises UnavailableError if this machine cannot run its back end.
BACKENDS: dict[str, Callable[[Hardware], Backend]] = {"cuda": _cuda, "cpu": _cpu, "numpy": _numpy}
_GPUS, _ORACLE = {"cuda"}, "numpy"


@dataclass(frozen=True)
class Workload(Generic[Opened]):
    """Something to be made on a back end, and whether it is large enough to repay a GPU."""

    open_on: Callable[[Backend], Opened]
    suits_a_gpu: bool
    if_too_large: str | None = None  # said in place of the figures, by a caller that asks again and again


def select(hardware: Hardware, workload: Workload[Opened]) -> Opened:
    """Open the workload on the back end that was named or, under `auto`, on the best one that works."""
    if hardware.engine != "auto":
        return workload.open_on(hardware.backend(hardware.engine))
    wants_a_gpu = workload.suits_a_gpu or hardware.device is not None
    names = [name for name in BACKENDS if name != _ORACLE]
    why_slow = None
    for name in names if wants_a_gpu else sorted(names, key=lambda name: name in _GPUS):
        try:
            return workload.open_on(hardware.backend(name))
        except UnsupportedError:
            if not wants_a_gpu:  # starting one would take longer than the work
                break
        except (EngineError, TooLargeError) as error:
            if name not in _GPUS and not isinstance(error, UnavailableError):
                raise
            if name not in _GPUS:
                why_slow = str(error)
            elif wants_a_gpu:
                # As text, since the error itself would keep its callers' frames and their cells.
                reason = (isinstance(error, TooLargeError) and workload.if_too_large) or str(error)
                _notice_once(f"Not using a GPU: {reason}")
    opened = workload.open_on(hardware.backend(_ORACLE))
    if why_slow:
        _notice_once(f"Using the slow numpy engine: {why_slow}")
    return opened


@cache
def _notice_once(message: str) -> None:
    notices.warning("%s", message)


def grid_workload(grid: Grid, open_on: Callable[[Backend], Opened]) -> Workload[Opened]:
    return Workload(open_on, suits_a_gpu=grid.width * grid.height > LARGEST_SMALL_GRID)


def open_grid(hardware: Hardware, grid: Grid, rule: Rule) -> GridEngine:
    """Make a grid in two buffers if they fit, and otherwise in place."""

    def open_on(backend: Backend) -> GridEngine:
        if grid.is_glued and backend.name != _ORACLE:
            return _open_surface(backend, grid, rule, hardware.cores)
        try:
            return backend.grid(grid, rule)
        except TooLargeError as error:
            refusal = str(error)  # the error itself would keep what had been allocated
        try:
            return StripEngine(backend.row_buffer(StripRequest.in_one_buffer(grid, rule)))
        except UnsupportedError:
            raise TooLargeError(refusal) from None

    return select(hardware, grid_workload(grid, open_on))


def _open_surface(backend: Backend, grid: Grid, rule: Rule, threads: int) -> GridEngine:
    on_the_cpu = RefillCost(_REFILL_CALL, _REFILL_ROW + _REFILL_ROW_PER_THREAD * threads)
    plan = plan_halo(grid, rule, _REFILL_ON_A_GPU if backend.name in _GPUS else on_the_cpu)
    try:
        return SurfaceEngine(cast(TorusEngine, backend.grid(plan.torus, rule)), plan)
    except TooLargeError as error:
        refusal = f"A {grid} {grid.surface} has a halo round it, and cannot be stepped in place. {error}"
    raise TooLargeError(refusal)


def open_plane(hardware: Hardware, rule: TwoStateRule) -> PlaneEngine:
    """Make an infinite plane. Under `auto`, its tiles move to a GPU once enough of them are awake."""

    def open_store(capacity: int, awake: int) -> Store:
        is_busy, excuse = awake >= FEWEST_TILES_FOR_A_GPU, "The pattern is too large for it."
        return select(hardware, Workload(lambda backend: backend.tile_store(rule, capacity), is_busy, excuse))

    return select(hardware, Workload(lambda backend: backend.plane(rule, open_store), suits_a_gpu=False))


def open_hashlife(hardware: Hardware, rule: Rule) -> TreeEngine:
    """Make a plane for HashLife. It waits for memory rather than for arithmetic, so a GPU is never chosen."""
    try:
        return hardware.backend("cpu" if hardware.engine == "auto" else hardware.engine).hashlife(
            rule, hardware.memory
        )
    except UnavailableError:
        if hardware.engine != "auto" or isinstance(rule, TwoStateRule):
            raise
        return select(hardware, Workload(lambda backend: backend.hashlife(rule, None), suits_a_gpu=False))
    except UnsupportedError as error:
        raise InputError(str(error)) from None


def open_batches(hardware: Hardware, grid: Grid, rule: Rule, soups: int) -> Batches | None:
    """Make a runner for so many soups, or return None if such soups must run one at a time."""
    if not isinstance(rule, TwoStateRule) or grid.is_glued:
        return None
    are_many = soups * grid.width * grid.height >= _FEWEST_SOUP_CELLS_FOR_A_GPU
    try:
        return select(hardware, Workload(lambda backend: backend.batches(grid, rule), are_many))
    except UnsupportedError:
        return None


def open_arenas(hardware: Hardware, box: Box, rule: Rule, soups: int, *, traces: bool) -> Arenas | None:
    """Make a runner for so many soups on the plane, or return None if they must take the exact path."""
    if not isinstance(rule, TwoStateRule) or max(box.width, box.height) > WIDEST_START:
        return None
    are_many = soups >= _FEWEST_ARENA_SOUPS_FOR_A_GPU and not traces
    try:
        return select(hardware, Workload(lambda backend: backend.arenas(box, rule, traces), are_many))
    except UnsupportedError:
        return None


def step_boards(hardware: Hardware, step: BoardStep, source: NDArray[Any], target: NDArray[Any]) -> bool:
    is_long = step.generations >= _FEWEST_BOARD_GENERATIONS_FOR_A_GPU and not step.history
    suits_a_gpu = is_long and source.size * step.generations >= _FEWEST_BOARD_UPDATES_FOR_A_GPU
    return select(hardware, Workload(lambda backend: backend.step_boards(step, source, target), suits_a_gpu))
