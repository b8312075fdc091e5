"""`step`: arrays of boards in, and arrays out."""

import os
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gpulife.api import out_arrays
from gpulife.api.host_arrays import step_on_host
from gpulife.api.pattern import Pattern
from gpulife.api.state_arrays import StateStep
from gpulife.backends.boards import BoardStep
from gpulife.backends.selection import Hardware
from gpulife.cells.dlpack import gpu_holding
from gpulife.cells.elements import Element
from gpulife.cells.topology import Grid
from gpulife.errors import InputError, generation_count
from gpulife.rules.per_board import is_built_in, rule_runs, whole_rule_runs
from gpulife.rules.rule import LIFE, TwoStateRule
from gpulife.system.defaults import DEFAULT_RULE
from gpulife.universes.recipe import resolve_topology

_MOST_GENERATIONS = 10**18


def step(
    boards: Any,
    generations: int = 1,
    *,
    rule: str | Sequence[Any] = DEFAULT_RULE,
    edges: str | None = None,
    history: bool = False,
    out: Any = None,
    engine: str = "auto",
    threads: int | None = None,
) -> Any:
    """Step each board of an array, and return the results with the same library, device and dtype.

    Each board ends as a new `World` with its cells would. No state is kept, and many threads may call this at
    once. If the boards' library has no array API, the result is a numpy array.

    Args:
        boards: An array of the rule's states, of shape `(..., height, width)`: numpy, CuPy, PyTorch, JAX, or
            anything with DLPack. It may hold booleans, integers or floats, and have any strides. On a GPU,
            any value but 0 is alive, and the work is queued on the caller's stream. An array that is there
            takes only two-state rules on 3x3 cells, with "torus" or "dead" edges.
        generations: How many to run.
        rule: Any rule that `World` takes, or a sequence with one for each board, flat or nested as the boards
            are.
        edges: "torus", "dead", "klein", "cross-surface" or "sphere". The default is what the rule's grid
            says, or else a torus.
        history: Return every generation along a new first axis, starting with the boards as they were given.
        out: An array of the result's shape and dtype, which is filled and returned. It may be `boards`.
        engine, threads: These are as in `World`. An array on a GPU is always stepped there. Under "auto",
            boards in the host's memory go to a GPU only for very long runs.

    Raises:
        ValueError: An argument or a cell is wrong. The boards are untouched.
        MemoryError: The result does not fit.
    """
    count = generation_count(generations, high=_MOST_GENERATIONS)
    rule = os.fspath(rule) if isinstance(rule, os.PathLike) else rule
    is_fixed = isinstance(rule, str) and isinstance(edges, str | None) and is_built_in(rule)
    planner = _plan_again if is_fixed else _plan
    plan, hardware = partial(planner, rule, edges, count, bool(history)), Hardware(engine, threads)
    if not isinstance(boards, np.ndarray):
        _refuse_what_has_no_cells(boards)
    if out is not None:
        out_arrays.check_kind(out)
    if (gpu := gpu_holding(boards)) is None:
        result = step_on_host(boards, out, plan, hardware)
    elif engine in ("auto", "cuda"):
        from gpulife.api.gpu_arrays import step_on_gpu

        result = step_on_gpu(boards, gpu, out, plan)
    else:
        raise InputError(f"The boards are on a GPU, so the {engine} engine cannot step them.")
    out_arrays.mark_as_changed(out)
    return result


def _refuse_what_has_no_cells(boards: Any) -> None:
    if isinstance(boards, str | Pattern):
        raise InputError(
            "step() takes an array. For a pattern, use gpulife.load(name) and that world's step()."
        )
    if hasattr(boards, "__dlpack__") and not hasattr(boards, "__dlpack_device__"):
        raise InputError(
            "The boards are being traced, and have no cells yet. Under jax.jit, use jax.pure_callback."
        )


def _plan(
    rule: Any, edges: str | None, generations: int, history: bool, shape: tuple[int, ...], element: Element
) -> list[tuple[slice, BoardStep | StateStep]]:
    """Check the boards' shape, and cut the flattened stack into one or more runs, each for one kernel."""
    if len(shape) < 2 or min(shape[-2:]) < 1:
        raise InputError(f"The boards must be an array of shape (..., height, width), not {tuple(shape)}.")
    runs, suffixed = rule_runs(rule, tuple(shape[:-2]))
    grids = {resolve_topology(shape[-1], shape[-2], edges, each) for each in suffixed}
    if len(grids) > 1:
        raise InputError("The rules give the boards different edges. Step each kind in a call of its own.")
    if not isinstance(grid := grids.pop(), Grid):
        raise InputError(f"Boards have an edge on every side. For the {grid.surface}, use a World.")
    rest = generations, history, element
    if grid.is_glued:  # the kernels for boards know only plain edges
        whole = [(part, each) for part, each in runs if not isinstance(each, np.ndarray)]
        whole = whole if len(whole) == len(runs) else whole_rule_runs(rule) or [(runs[0][0], LIFE)]
        return [(part, StateStep(grid, each, *rest)) for part, each in whole]
    return [
        (
            part,
            BoardStep(grid, each, *rest)
            if isinstance(each, TwoStateRule | np.ndarray)
            else StateStep(grid, each, *rest),
        )
        for part, each in runs
    ]


_plan_again = lru_cache(maxsize=64)(_plan)  # for a loop of short steps
