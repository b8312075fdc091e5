"""Generate the code that makes a seeded soup, as `cells.soup` defines it."""

from gpulife.backends.cpu.ir import Function, Value
from gpulife.backends.cpu.target import InstructionSet
from gpulife.cells.soup import DIGITS, GAMMA, mix


def generate_fill(isa: InstructionSet) -> Function:
    """Generate fill(cells, pitch, words, top, bottom, key, threshold), for rows of a vector or more."""
    code = Function("fill", 7, isa.vector_bytes)
    cells, pitch, words, top, bottom, key, threshold = code.arguments
    lanes = isa.vector_bytes // 8
    lane_starts = code.constant([GAMMA * DIGITS * lane % (1 << 64) for lane in range(lanes)], code.vector)
    with code.loop(top, bottom) as y:
        row_key = mix(key + (y + 1) * GAMMA)
        with code.loop(0, words, lanes) as unclipped:
            word = code.min(unclipped, words - lanes)
            start = code.splat(row_key + word * DIGITS * GAMMA) + lane_starts
            code.store(cells + y * pitch + 8 * word, draw_words(code, start, threshold))
    code.give_back(0)
    return code


def draw_words(code: Function, start: Value, threshold: Value) -> Value:
    """Return a vector of a soup's words. Each lane of `start` is its stream's state before the first draw."""
    state, undecided = code.variable(start), code.variable(code.splat(-1))
    alive = code.variable(code.splat(0 - (threshold >> DIGITS)))
    digits = code.variable(threshold << 64 - DIGITS)
    with code.repeat_while(lambda: digits.value.differs(0) & code.any_bit(undecided.value)):
        state.value += GAMMA
        draw, digit = mix(state.value), code.splat(0 - (digits.value >> 63))
        alive.value |= undecided.value & digit & ~draw
        undecided.value &= ~(digit ^ draw)
        digits.value <<= 1
    return alive.value
