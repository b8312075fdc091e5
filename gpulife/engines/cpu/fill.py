"""Generates the code that makes a seeded soup, as `engines.soup` defines it."""

from gpulife.engines.cpu.ir import Function, Value
from gpulife.engines.cpu.target import InstructionSet
from gpulife.engines.soup import DIGITS, GAMMA, MIX_LAST_SHIFT, MIX_ROUNDS


def generate_fill(isa: InstructionSet) -> Function:
    """fill(cells, pitch, words, top, bottom, key, threshold). A row has at least a vector of words."""
    code = Function("fill", 7, isa.vector_bytes)
    cells, pitch, words, top, bottom, key, threshold = code.arguments
    lanes = isa.vector_bytes // 8
    lane_starts = code.constant([GAMMA * DIGITS * lane % (1 << 64) for lane in range(lanes)], code.vector)
    with code.loop(top, bottom) as y:
        row_key = _mix(key + (y + 1) * GAMMA)
        with code.loop(0, words, lanes) as unclipped:
            word = code.min(unclipped, words - lanes)
            state = code.variable(code.splat(row_key + word * DIGITS * GAMMA) + lane_starts)
            undecided, alive = (
                code.variable(code.splat(-1)),
                code.variable(code.splat(0 - (threshold >> DIGITS))),
            )
            digits = code.variable(threshold << 64 - DIGITS)
            with code.repeat_while(lambda: digits.value.differs(0) & code.any_bit(undecided.value)):
                state.value += GAMMA
                draw, digit = _mix(state.value), code.splat(0 - (digits.value >> 63))
                alive.value |= undecided.value & digit & ~draw
                undecided.value &= ~(digit ^ draw)
                digits.value <<= 1
            code.store(cells + y * pitch + 8 * word, alive.value)
    code.give_back(0)
    return code


def _mix(state: Value) -> Value:
    for shift, factor in MIX_ROUNDS:
        state = (state ^ state >> shift) * factor
    return state ^ state >> MIX_LAST_SHIFT
