"""A grid, a rule's cost and a GPU: what a plan is made from, and the costs that all plans share."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from gpulife.backends.cuda.device import BLOCK_THREADS, GpuProperties
from gpulife.cells.geometry import round_up
from gpulife.cells.topology import Edge, Grid
from gpulife.rules.circuits.circuit import circuit_for
from gpulife.rules.decision_tree import TreeShape
from gpulife.rules.rule import LargerRule, Rule, TreeRule

GHOST_CELLS = 32
# Short enough for Ctrl-C, and far from the two seconds after which a desktop resets its GPU.
LAUNCH_SECONDS = 0.04
PASSES_IN_A_GRAPH = 8
LONGEST_PASS_IN_A_GRAPH = 250e-6  # beside a longer one, the gap between launches is under 1%
INSTRUCTIONS_TO_COUNT_A_WORD = 10

# Assumed, not measured. `python -m bench.shapes` sets the predictions beside a GPU's timings.
_SECONDS_BETWEEN_KERNELS = 2.5e-6
_SECONDS_BETWEEN_KERNELS_IN_A_GRAPH = 1e-6
_SECONDS_FOR_PYTHON_TO_LAUNCH = 10e-6
_LONE_WARP_SLOWDOWN = 1.2  # it cannot hide its stalls


class Launch(NamedTuple):
    blocks: int
    arguments: tuple[int, ...]  # those after the two buffers


def needs_ghosts(grid: Grid) -> bool:
    return grid.boundary.x is Edge.PERIODIC and grid.width % 128 != 0


def passes_per_refresh(depth: int) -> int:
    return GHOST_CELLS // depth


def row_bytes(grid: Grid) -> int:
    """Return the size of a row with its padding, in whole groups of either layout."""
    padding = 2 * GHOST_CELLS if needs_ghosts(grid) else int(grid.boundary.x is Edge.DEAD)
    return round_up(grid.width + padding, 128) // 8


def layer_bytes(grid: Grid) -> int:
    return row_bytes(grid) * grid.height


def groups_per_row(grid: Grid, words: int) -> int:
    return row_bytes(grid) // (4 * words)


def resident_blocks(registers: float) -> int:
    """Return how many blocks an SM's 65,536 registers hold."""
    return min(8, int(65536 / BLOCK_THREADS / min(256, registers)))


def _gates_to_sum(rule: LargerRule) -> int:
    """Return about how many ALU instructions larger.cu takes for a word, as fitted to the disassembly."""
    digits = rule.size.bit_length()
    growth = 5 * digits if rule.is_square else 11 * rule.radius
    return growth + digits * (4 + len(rule.births) + len(rule.survivals)) + 6 * rule.layers


@dataclass(frozen=True)
class Problem:
    grid: Grid
    gpu: GpuProperties
    gates_per_word: float
    terms: int = 3  # the registers that a word of a row takes while it is held
    layers: int = 1
    decay_gates: int = 0  # those of `gates_per_word` that step the higher layers
    tree: TreeShape | None = None  # of a rule that has no circuit
    gates_to_convert: int = 0  # on a word's way into a pass and out of it
    radius: int = 0  # of a Larger than Life rule, which has no circuit either

    @classmethod
    def of(cls, grid: Grid, gpu: GpuProperties, rule: Rule) -> Self:
        if isinstance(rule, TreeRule):
            return cls(grid, gpu, 0, layers=rule.layers, tree=rule.tree.shape)
        if isinstance(rule, LargerRule):
            return cls(grid, gpu, _gates_to_sum(rule), layers=rule.layers, radius=rule.radius)
        circuits = [circuit_for(each) for each in rule.by_parity]
        gates, decay = max(each.gates_per_word for each in circuits), circuits[0].decay
        held = {circuits[0].cell_term} if decay.step.gates else set()  # which the decay may need
        terms = max(3, *(len(each.used_terms | held) for each in circuits))
        converting = len(decay.enter.gates) + len(decay.leave.gates)
        return cls(grid, gpu, gates, terms, rule.layers, len(decay.step.gates), gates_to_convert=converting)

    @property
    def base_gates(self) -> float:
        """The gates that look at neighbours. They take many registers, and the others hardly any."""
        return self.gates_per_word - self.decay_gates

    @property
    def is_wide(self) -> bool:
        """Whether the circuit needs more registers than that of any rule that counts eight neighbours."""
        return self.terms > 3 or self.base_gates > 15

    @property
    def is_long(self) -> bool:
        return self.base_gates > 24

    @property
    def registers_for_gates(self) -> float:
        """The registers that the circuit needs beyond what Life's does."""
        return 2.5 * max(0, self.base_gates - 15)

    @property
    def _in_cache(self) -> bool:
        return 2 * self.layers * layer_bytes(self.grid) <= self.gpu.cache_bytes // 2

    @property
    def load_latency(self) -> float:
        return 250e-9 if self._in_cache else 600e-9

    def seconds_to_move(self, size: int) -> float:
        return size / (self.gpu.memory_bytes_per_second * (3 if self._in_cache else 0.85))

    def seconds_to_compute(self, instructions: float, blocks_per_sm: int) -> float:
        """Predict ALU time. A block has a warp on each of 4 schedulers, and an instruction takes 2 cycles."""
        return 2 * instructions * max(blocks_per_sm, _LONE_WARP_SLOWDOWN) / self.gpu.clock_hz

    def busy_share(self, working: float, load_distance: float, warps: int) -> float:
        """Predict how much of the time one of a scheduler's warps is not stalled on a load.

        Each works for so many seconds between waits, and issues its loads `load_distance` times that ahead
        of their use. The warps are taken to stall independently, as in the machine repairman model.
        """
        stalled = self.load_latency - load_distance * working
        if stalled <= 0:
            return 1
        return 1 - 1 / sum(math.perm(warps, k) * (working / stalled) ** k for k in range(warps + 1))

    def with_launches(self, seconds: float, depth: int, has_graphs: bool = True) -> float:
        """Add launches and ghost kernels to a pass's time. Python queues each while the GPU runs the last.

        A graph spares Python that work, but no pass is planned to rely on it: a short step has no graph.
        """
        refreshes = self.layers / passes_per_refresh(depth) if needs_ghosts(self.grid) else 0
        seconds += refreshes * (4 * self.load_latency + self.seconds_to_move(128 * self.grid.height))
        launches = 1 + refreshes
        gaps = launches * _SECONDS_BETWEEN_KERNELS
        if has_graphs and seconds <= LONGEST_PASS_IN_A_GRAPH:  # only the gap before each graph stays as long
            inside = launches - 1 / PASSES_IN_A_GRAPH
            gaps -= inside * (_SECONDS_BETWEEN_KERNELS - _SECONDS_BETWEEN_KERNELS_IN_A_GRAPH)
        return max(seconds + gaps, launches * _SECONDS_FOR_PYTHON_TO_LAUNCH)
