"""The text handed to the CUDA compiler: a few constants, the rule's circuit, and the shipped files."""

from collections.abc import Sequence
from functools import cache, reduce
from importlib.resources import files
from typing import cast

from gpulife.backends import arenas, sleeping
from gpulife.backends.batches import SHORTEST_INTERVAL, UNSETTLED
from gpulife.backends.cuda.device import BLOCK_THREADS
from gpulife.backends.cuda.planning.board_plan import WINDOW_HEIGHT, WINDOW_WIDTH, strips_for
from gpulife.backends.cuda.planning.planner import Choice
from gpulife.backends.cuda.planning.problem import needs_ghosts
from gpulife.backends.cuda.planning.sleeping_plan import TILE_HEIGHT, tile_width
from gpulife.backends.cuda.stacks import Access
from gpulife.backends.tiled.store import DIRECTIONS, ITSELF, OCCUPIED, SECOND_SIDE
from gpulife.cells.tiles import PRIME, REACH, ROW_FACTOR, SIDE
from gpulife.cells.topology import Edge, Grid
from gpulife.render.viewport import FULL, GLOW_LEVELS, GLOW_REACH
from gpulife.rules.circuits.circuit import circuit_for
from gpulife.rules.circuits.netlist import Netlist
from gpulife.rules.decision_tree import TreeShape
from gpulife.rules.larger import Intervals
from gpulife.rules.rule import CircuitRule, LargerRule, ParityRules, Rule, TreeRule

_EDGE_NAMES = {edge.name: edge.value for edge in Edge}
_ARENA_TILES = 32  # across: a warp has a lane for each row of them
ARENA_WORDS = (_ARENA_TILES + 2) * _ARENA_TILES * arenas.TILE
ARENA_BLOCKS_PER_SM = 5  # with more, the kernel would spill registers
# In tiles stepped, each a predicted microsecond for its warp. A launch cannot be interrupted, and ends with
# its last soup, so the longest are left to the CPU.
_MOST_WORK_FOR_A_SOUP, _MOST_WORK_FOR_A_WARP = 1 << 15, 1 << 19


def helper_source(name: str, words: int) -> str:
    """Return one of the kernel files that depend on nothing but the layout."""
    shipped = "layout.cuh", "soup.cuh", "totals.cuh", f"{name}.cu"
    return _defines(WORDS=words) + "".join(map(_shipped, shipped))


def drawing_source(name: str, words: int) -> str:
    constants = _defines(FULL=FULL, GLOW_REACH=GLOW_REACH, GLOW_LEVELS=GLOW_LEVELS, **_EDGE_NAMES)
    return (
        _defines(WORDS=words)
        + constants
        + "".join(map(_shipped, ("layout.cuh", "shade.cuh", "blocks.cuh", f"{name}.cu")))
    )


def gate_source(words: int = 4, **constants: int) -> str:
    """Return what a kernel needs before it can use gates."""
    return (
        _defines(WORDS=words, BLOCK=BLOCK_THREADS, **constants)
        + _shipped("layout.cuh")
        + _shipped("gate.cuh")
    )


def stepping_source(rules: Sequence[Rule], choice: Choice, grid: Grid) -> str:
    shape = {**_edges(grid), "WALL_WORD": wall_word(grid, choice.words), "LAYERS": rules[0].layers}
    headers = gate_source(choice.words, **shape, **choice.constants)
    if isinstance(rules[0], TreeRule):
        logic = _tree_source(rules[0].tree.shape)
    elif isinstance(rules[0], LargerRule):
        logic = _larger_source(rules[0], grid)
    else:
        logic = _circuit_source(cast(Sequence[CircuitRule], rules)) + _decay_source(rules[0])
    return headers + logic + "".join(map(_shipped, choice.files))


def states_source(words: int, layers: int) -> str:
    return _defines(LAYERS=layers) + helper_source("states", words)


def plane_source(rules: ParityRules) -> str:
    states = {"DIRECTIONS": DIRECTIONS, "ITSELF": ITSELF, "SECOND_SIDE": SECOND_SIDE, "OCCUPIED": OCCUPIED}
    return gate_source(SIDE=SIDE, REACH=REACH, **states) + _circuit_source(rules) + _shipped("plane.cu")


def plane_cells_source(name: str) -> str:
    """Return one of the kernel files that count or draw the plane's tiles."""
    constants = _defines(WORDS=2, SIDE=SIDE, SECOND_SIDE=SECOND_SIDE, OCCUPIED=OCCUPIED, FULL=FULL)
    names = "layout.cuh", "shade.cuh", "plane_tiles.cuh", f"{name}.cu"
    return constants + _defines(PRIME=PRIME, ROW_FACTOR=ROW_FACTOR) + "".join(map(_shipped, names))


def batch_source(rules: ParityRules, grid: Grid, takes_boards: bool = False) -> str:
    shape = {"WIDTH": grid.width, "HEIGHT": grid.height, **_edges(grid)}
    headers = gate_source(
        **shape, SHORTEST_INTERVAL=SHORTEST_INTERVAL, UNSETTLED=UNSETTLED, TAKES_BOARDS=int(takes_boards)
    )
    return headers + _circuit_source(rules) + _shipped("soup.cuh") + _shipped("batch.cu")


def arena_source(rules: ParityRules) -> str:
    names = "TILE", "HALO", "LOOK", "APART", "MOST_CELLS_BESIDE_A_SHIP", "SLOT_BITS", "COUNTED", "UNFINISHED"
    headers = gate_source(
        **{name: getattr(arenas, name) for name in names},
        ACROSS=_ARENA_TILES,
        BLOCKS_PER_SM=ARENA_BLOCKS_PER_SM,
        ARENA_WORDS=ARENA_WORDS,
        MOST_WORK_FOR_A_SOUP=_MOST_WORK_FOR_A_SOUP,
        MOST_WORK_FOR_A_WARP=_MOST_WORK_FOR_A_WARP,
    )
    return (
        headers + _circuit_source(rules) + "".join(map(_shipped, ("soup.cuh", "arena.cuh", "arena_soups.cu")))
    )


def seeds_source() -> str:
    """SHA-256's constants are the first 32 bits after the point in the roots of the first primes."""
    primes = [number for number in range(2, 312) if all(number % factor for factor in range(2, number))]
    lines = [
        f"#define {name} " + ", ".join(f"{int(prime ** (1 / root) % 1 * (1 << 32))}u" for prime in some)
        for name, root, some in (("FIRST_STATE", 2, primes[:8]), ("ROUND_CONSTANTS", 3, primes))
    ]
    return gate_source() + "\n".join([*lines, _shipped("seeds.cu")])


def small_boards_source(rules: ParityRules | None, grid: Grid, access: Access) -> str:
    return _shared_boards_source(rules, grid) + _elements_source(access) + _shipped("small_boards.cu")


def large_boards_source(rules: ParityRules | None, edges: str) -> str:
    window = Grid(WINDOW_WIDTH, WINDOW_HEIGHT, edges)
    return _shared_boards_source(rules, window) + _shipped("large_boards.cu")


def packing_source(access: Access) -> str:
    return gate_source() + _elements_source(access) + _shipped("packing.cu")


def _shared_boards_source(rules: ParityRules | None, grid: Grid) -> str:
    """With no rules, the kernel takes each board's as data."""
    strips = strips_for(grid)
    assert strips
    shape = {"WIDTH": grid.width, "HEIGHT": grid.height, "ROWS": strips.rows, **_edges(grid)}
    rule = _circuit_source(rules) if rules else _shipped("rule_bits.cuh")
    return gate_source(**shape, RULE_IS_DATA=int(not rules)) + rule + _shipped("shared_boards.cuh")


def _elements_source(access: Access) -> str:
    size, one, sign = access.element
    constants = _defines(SIZE=size, VECTOR=access.vector, LISTED=int(access.is_listed))
    return f"{constants}#define ONE {one}ull\n#define SIGN {sign}ull\n" + _shipped("elements.cuh")


def waking_source(words: int) -> str:
    return _awake_tiles_source(words) + _shipped("wake_tiles.cu")


def grid_tiles_source(rules: ParityRules, grid: Grid, words: int) -> str:
    headers = _awake_tiles_source(words, REACH=sleeping.REACH, **_edges(grid))
    return headers + _circuit_source(rules) + _shipped("grid_tiles.cu")


def _awake_tiles_source(words: int, **constants: int) -> str:
    size = {"TILE_WIDTH": tile_width(words), "TILE_HEIGHT": TILE_HEIGHT}
    return gate_source(words, **size, **constants) + _shipped("awake_tiles.cuh")


def wall_word(grid: Grid, words: int) -> int:
    """Return which word of a group holds the dead cell past a row's east end, or 0 if there is none."""
    return grid.width % words if grid.boundary.x is Edge.DEAD else 0


def _edges(grid: Grid) -> dict[str, int]:
    return {"EDGE_X": grid.boundary.x.value, "EDGE_Y": grid.boundary.y.value, **_EDGE_NAMES}


def _circuit_source(rules: Sequence[CircuitRule]) -> str:
    circuits = [circuit_for(rule) for rule in rules]
    (row,) = {circuit.row for circuit in circuits}
    terms = range(len(row.outputs))
    row_terms = _function(
        "row_terms(u32 west, u32 cell, u32 east, u32* terms)",
        _statements(row, ["west", "cell", "east"], [f"terms[{term}]" for term in terms]),
    )
    inputs, lines = [f"{name}[{term}]" for name in "abcd" for term in terms], []
    for phase, circuit in enumerate(circuits):
        lines += [f"if (phase == {phase}) {{", *_statements(circuit.pair, inputs, ["upper", "lower"]), "}"]
    next_rows = _function(
        "next_rows(int phase, const u32* a, const u32* b, const u32* c, const u32* d, "
        "u32& upper, u32& lower)",
        lines,
    )
    return f'{_defines(TERMS=len(terms), RULES=len(rules))}#line 1 "circuit"\n{row_terms}{next_rows}'


def _decay_source(rule: CircuitRule) -> str:
    circuit = circuit_for(rule)
    before, after = ([f"{name}[{n}].word[k]" for n in range(rule.layers)] for name in ("before", "after"))
    layers, (enter, step, leave) = "const Group* before, Group* after", circuit.decay
    return (
        _defines(CELL_TERM=circuit.cell_term)
        + _function(f"enter_pass(int k, {layers})", _statements(enter, before, after))
        + _function(
            f"decay(int k, u32 lives, u32 cell, {layers})",
            _statements(step, ["lives", "cell", *before[1:]], after),
        )
        + _function(f"leave_pass(int k, {layers})", _statements(leave, before, after))
    )


def _tree_source(shape: TreeShape) -> str:
    """Each of `rows` points at a cell, whose neighbours lie on either side."""
    lines = []
    for lookup, cells in enumerate(shape.lookups):
        digits = (f"rows[{1 + south}][{east}]" for east, south in cells)
        lines.append(f"numbers[{lookup}] = {reduce('({}) * STATES + {}'.format, digits)};")
    return (
        _defines(STATES=shape.states, LOOKUPS=len(shape.lookups))
        + f'#line 1 "tree"\ntypedef u{8 * shape.entry_bytes} Entry;\n'
        + _function("lookup_numbers(const u32* const* rows, u32* numbers)", lines)
    )


def _larger_source(rule: LargerRule, grid: Grid) -> str:
    def changes(intervals: Intervals) -> str:
        return ", ".join(f"{low}, {high + 1}" for low, high in intervals)

    return _defines(
        RADIUS=rule.radius,
        IS_SQUARE=int(rule.is_square),
        HALF_WIDTHS=", ".join(map(str, rule.half_widths[rule.radius :])),
        SIZE=rule.size,
        STATES=rule.states,
        IS_RAGGED=int(needs_ghosts(grid)),
        BIRTHS=changes(rule.births),
        SURVIVALS=changes(rule.survivals),
    )


def _defines(**constants: int | str) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in constants.items())


@cache
def _shipped(name: str) -> str:
    # Pasted rather than included, because CuPy's cache does not notice when an included file changes.
    return f'#line 1 "{name}"\n' + (files(__package__) / "kernels" / name).read_text("ascii")


def _statements(netlist: Netlist, inputs: list[str], outputs: list[str]) -> list[str]:
    lines: list[str] = []

    def gate(table: int, a: str, b: str, c: str) -> str:
        name = f"g{len(lines)}"
        lines.append(f"const u32 {name} = gate<0x{table:02X}>({a}, {b}, {c});")
        return name

    results = netlist.apply(inputs, gate)
    return lines + [f"{output} = {result};" for output, result in zip(outputs, results, strict=True)]


def _function(signature: str, lines: list[str]) -> str:
    body = "".join(f"    {line}\n" for line in lines)
    return f"__device__ __forceinline__ void {signature} {{\n{body}}}\n"
