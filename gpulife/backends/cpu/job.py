"""A run of passes, as the threads share it: the one structure known to both Python and the generated code."""

import ctypes
import sys
from array import array
from functools import cache
from typing import Any

from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.planner import row_words
from gpulife.cells.geometry import Box
from gpulife.cells.topology import Grid

_FIELDS = (
    "first_buffer second_buffer pitch width height "  # the buffers point at cell (0, 0)
    "layer_pitch table "  # the bytes from each layer to the next, and the address of a decision tree's table
    "depth band_rows tile_bytes columns tile_tasks ghost_rows ghost_tasks streams "
    "tickets threads stamps yield_address "  # stamps points at a zeroed word for each task of a pass
    "parity first_flags second_flags keeps_awake "  # parity is that of the first generation
    "counted_pass scratch stop"  # passes are numbered from 1 here, and 0 counts none
)
COUNTS = ("population", "births", "deaths")
# How far the live cells reach from the east, south, west and north edges. Only a pass of rows finds them.
EXTENTS = ("westward", "northward", "eastward", "southward")


def shared_words(fields: str, counters: str) -> list[tuple[str, Any]]:
    """Return a ctypes structure's fields, with the busy counters kept off the others' cache lines."""
    quiet, busy = ([(name, ctypes.c_int64) for name in names.split()] for names in (fields, counters))
    return [*quiet, ("_gap", ctypes.c_int64 * 8), *busy]


class Job(ctypes.Structure):
    """A run of passes. Each has two stages, its ghost tasks and then its tile tasks, and a ticket a task."""

    _fields_ = shared_words(_FIELDS, counters=" ".join(("drawn finished cells_stepped", *COUNTS, *EXTENTS)))

    @classmethod
    def template(cls, grid: Grid, **plan: int) -> "Job":
        planned = {name: value for name, value in plan.items() if name in _FIELDS.split()}
        planned.update(pitch=8 + 8 * row_words(grid), width=grid.width, height=grid.height)
        return cls(yield_address=_yield_address(), **planned)

    def started(self, first_buffer: int, second_buffer: int, passes: int) -> "Job":
        """Return a new job that is made from this template."""
        job, tasks = Job.from_buffer_copy(self), self.ghost_tasks + self.tile_tasks
        job.first_buffer, job.second_buffer = first_buffer, second_buffer
        job.keep_alive = stamps = array("q", bytes(8 * tasks))
        job.tickets, job.stamps = passes * tasks, stamps.buffer_info()[0]
        return job

    @property
    def passes_done(self) -> int:
        return int(self.finished // (self.ghost_tasks + self.tile_tasks)) if self.finished else 0

    @property
    def live_box(self) -> Box | None:
        left, top = self.width - self.westward, self.height - self.northward
        return Box(left, top, self.eastward - left, self.southward - top) if self.southward else None


class JobFields:
    """The generated code's view of a Job."""

    def __init__(self, code: Function, address: Value) -> None:
        self._address = address
        self._values = {name: code.load(self.address_of(name)) for name in _FIELDS.split() if name != "stop"}

    def address_of(self, name: str) -> Value:
        return self._address + int(getattr(Job, name).offset)

    def __getattr__(self, name: str) -> Value:
        return self._values[name]


@cache
def _yield_address() -> int:
    """Return the address of the system's function for letting another thread run."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0
