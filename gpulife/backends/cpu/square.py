"""Generate the code that steps a square of 64x64 cells: a tile of 48x48 and its halo.

The square is eight vectors of eight words, which LLVM splits where vectors are narrower. Vector k has rows
k, 8 + k, 16 + k and so on. The rows above and below are then the same lane of the adjacent vectors, and
with AVX-512 a whole pass stays in registers. An arena's window is laid out alike, in four vectors.
"""

from gpulife.backends.cpu.gates import Logic
from gpulife.backends.cpu.ir import Function, Value
from gpulife.cells.tiles import REACH, ROW_MASK, SIDE

VECTOR = 64  # bytes


def with_rows_beside(code: Function, planes: list[list[Value]]) -> list[list[Value]]:
    """Given some vectors for each plane, add those for the rows above the first plane and below the last."""
    lanes = planes[0][0].raw.type.count
    above, below = (
        [code.shuffle(rows, rows, [(lane + step) % lanes for lane in range(lanes)]) for rows in plane]
        for plane, step in ((planes[-1], -1), (planes[0], 1))
    )
    return [above, *planes, below]


def next_square(code: Function, logic: Logic, square: list[Value]) -> list[Value]:
    """Step one generation of any even number of such vectors. Junk comes in from the edges by a cell."""
    columns = ([logic.newest(rows << 1), rows, logic.newest(rows >> 1)] for rows in square)
    terms = with_rows_beside(code, [logic.row_terms(three)[0] for three in columns])
    pairs = (
        logic.next_rows([term for row in terms[k : k + 4] for term in row]) for k in range(0, len(square), 2)
    )
    return [rows for pair in pairs for rows in pair]


def directions_woken(code: Function, changes: Value) -> Value:
    """Return, as nine bits in reading order, the tiles that are within REACH of a change in this one.

    `changes` is the square's vectors ORed together. Lane 1 has the tile's first REACH rows, and 6 its last.
    """
    wakes, edge = code.scalar(0), (1 << REACH) - 1
    for column, cells in enumerate((edge << REACH, ROW_MASK << REACH, edge << SIDE)):
        lanes = code.lanes_with_a_bit(changes & cells)
        for band, which in enumerate((0b10, 0b1111110, 0b1000000)):
            wakes |= code.select((lanes & which).differs(0), 1 << 3 * band + column, 0)
    return wakes
