"""The gates that finish a step of Generations or Wireworld, and that need nothing more from the neighbours.

Only state 1 counts as a neighbour. So inside a pass, layer 0 holds just the cells in state 1, and the base
rule's circuit steps it as if there were no others. The higher layers are as in `cells.layers`, and never move
sideways. On its way in and out of a pass, layer 0 is flipped wherever a higher layer has a bit.
"""

from functools import lru_cache

from gpulife.rules.circuits.netlist import (
    AND2,
    AND_NOT,
    OR2,
    OR3,
    Netlist,
    NetlistBuilder,
    evaluate,
    input_tables,
    synthesise,
)
from gpulife.rules.neighbourhoods import BLOCKS, CELL
from gpulife.rules.rule import GenerationsRule, Wireworld

NO_DECAY = Netlist(2, (), (0,))

_MOST_LAYERS_TO_SEARCH = 3
_AND3 = 0x80
_A_OR_B_WITHOUT_C, _A_XOR_B_WITHOUT_C = 0xF4, 0x14


@lru_cache(maxsize=256)
def decay_of(rule: GenerationsRule | Wireworld) -> Netlist:
    """Return checked gates. Their inputs are whether the base rule gives a live cell, and then the layers."""
    inputs, wanted = input_tables(1 + rule.layers), _truth_tables(rule)
    if isinstance(rule, GenerationsRule) and rule.layers > _MOST_LAYERS_TO_SEARCH:
        netlist = _counter(rule)
    else:
        builder = NetlistBuilder(len(inputs))

        def wire_for(on: int, off: int) -> int:
            given = [wire for wire, signal in enumerate(inputs) if signal & (on | off) == on]
            return (given or synthesise(inputs, on, off).apply(builder.inputs, builder.gate))[0]

        netlist = builder.build(*(wire_for(on, off) for on, off in wanted))
    if any(
        got & (on | off) != on for got, (on, off) in zip(netlist.apply(inputs, evaluate), wanted, strict=True)
    ):
        raise AssertionError(f"The circuit made for {rule} is wrong. Please report this.")
    return netlist


def _truth_tables(rule: GenerationsRule | Wireworld) -> list[list[int]]:
    """Return, for each layer, the minterms in which it is next on and those in which it is off."""

    def bits(state: int) -> int:
        return state if state < 2 else state - 1 << 1

    tables = [[0, 0] for _ in range(rule.layers)]
    for is_firing, lives in {(bool(block & CELL), rule.base.lives(block)) for block in BLOCKS}:
        for state in [1] if is_firing else [0, *range(2, rule.states)]:
            if isinstance(rule, Wireworld):
                after = (0, 2, 3, 1 if lives else 3)[state]
            else:
                after = 1 if lives and state < 2 else (state + bool(state)) % rule.states
            for layer, table in enumerate(tables):
                table[not bits(after) >> layer & 1] |= 1 << (lives | bits(state) << 1)
    return tables


def _counter(rule: GenerationsRule) -> Netlist:
    """Count the higher layers up, from when a cell fails to survive, and clear them after the last state."""
    builder = NetlistBuilder(1 + rule.layers)
    (lives, is_firing, *digits), gate = builder.inputs, builder.gate

    def joined(wires: list[int], of_two: int, of_three: int) -> int:
        while len(wires) > 1:
            wires = [*wires[3:], gate(of_three if len(wires) > 2 else of_two, *wires[:3])]
        return wires[0]

    is_dying = joined(digits, OR2, OR3)
    is_last = joined([digit for k, digit in enumerate(digits) if rule.states - 2 >> k & 1], AND2, _AND3)
    carry, outputs = gate(_A_OR_B_WITHOUT_C, is_dying, is_firing, lives), [gate(AND_NOT, lives, is_dying)]
    for digit in digits:
        outputs.append(gate(_A_XOR_B_WITHOUT_C, digit, carry, is_last))
        carry = gate(AND2, digit, carry)
    return builder.build(*outputs).pruned()
