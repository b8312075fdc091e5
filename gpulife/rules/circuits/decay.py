"""The gates that finish a step of Generations or Wireworld, and that need nothing more from the neighbours.

Only state 1 counts as a neighbour. So inside a pass, layer 0 holds just the cells in state 1, and the base
rule's circuit steps it as if there were no others. The higher layers never move sideways. Wireworld's last
holds all its live cells, which never change, so a step need not write it.

                in memory       in a pass       Wireworld, in a pass
    state       0 1 2 3 4       0 1 2 3 4       0 1 2 3
    layer 0     0 1 1 1 1       0 1 0 0 0       0 1 0 0
    layer 1     0 0 1 0 1       0 0 1 0 1       0 0 1 0
    layer 2     0 0 0 1 1       0 0 0 1 1       0 1 1 1
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpulife.cells.layers import layers_of
from gpulife.rules.circuits.netlist import (
    AND2,
    AND_NOT,
    OR2,
    OR3,
    XOR2,
    XOR3,
    Netlist,
    NetlistBuilder,
    evaluate,
    input_tables,
    synthesise,
)
from gpulife.rules.neighbourhoods import BLOCKS, CELL
from gpulife.rules.rule import GenerationsRule, Wireworld


class Decay(NamedTuple):
    enter: Netlist  # the layers in memory -> those in a pass
    step: Netlist  # whether the base rule gives a live cell, and the layers in a pass -> the next layers
    leave: Netlist  # the layers in a pass -> those in memory


NO_DECAY = Decay(Netlist(1, (), (0,)), Netlist(2, (), (0,)), Netlist(1, (), (0,)))

_MOST_LAYERS_TO_SEARCH = 3
_AND3 = 0x80
_A_OR_B_WITHOUT_C, _A_XOR_B_WITHOUT_C = 0xF4, 0x14
_A_XOR_EITHER = 0x1E


@lru_cache(maxsize=256)
def decay_of(rule: GenerationsRule | Wireworld) -> Decay:
    """Return gates whose step has been checked on every state."""
    enter, leave = _conversions(rule)
    inputs, wanted = input_tables(1 + rule.layers), _truth_tables(rule, enter)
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
    return Decay(enter, netlist, leave)


def _conversions(rule: GenerationsRule | Wireworld) -> tuple[Netlist, Netlist]:
    builder = NetlistBuilder(rule.layers)
    first, *higher = builder.inputs
    if isinstance(rule, Wireworld):
        (tails, last), odd = higher, builder.gate(XOR3, *builder.inputs)
        return builder.build(odd, tails, first), builder.build(last, tails, odd)
    if len(higher) == 1:
        flipped = builder.gate(XOR2, first, higher[0])
    else:
        flipped = builder.gate(_A_XOR_EITHER, first, higher[0], _joined(builder, higher[1:], OR2, OR3))
    flip = builder.build(flipped, *higher)
    return flip, flip


def _joined(builder: NetlistBuilder, wires: list[int], of_two: int, of_three: int) -> int:
    while len(wires) > 1:
        wires = [*wires[3:], builder.gate(of_three if len(wires) > 2 else of_two, *wires[:3])]
    return wires[0]


def _truth_tables(rule: GenerationsRule | Wireworld, enter: Netlist) -> list[list[int]]:
    """Return, for each layer, the minterms in which it is next on and those in which it is off."""
    # Each layer has a bit for each state, so one run of the gates converts them all.
    stored = layers_of(np.arange(rule.states, dtype=np.uint8))
    layers = enter.apply(
        [sum(1 << int(state) for state in np.flatnonzero(each)) for each in stored], evaluate
    )

    def bits(state: int) -> int:
        return sum((layer >> state & 1) << number for number, layer in enumerate(layers))

    tables = [[0, 0] for _ in range(rule.layers)]
    for is_firing, lives in {(bool(block & CELL), rule.base.lives(block)) for block in BLOCKS}:
        for state in [1] if is_firing else [0, *range(2, rule.states)]:
            if isinstance(rule, Wireworld):
                after = (0, 2, 3, 1 if lives else 3)[state]
            else:
                after = 1 if lives and state < 2 else (state + bool(state)) % rule.states
            minterm, result = lives | bits(state) << 1, bits(after)
            for layer, table in enumerate(tables):
                table[not result >> layer & 1] |= 1 << minterm
    return tables


def _counter(rule: GenerationsRule) -> Netlist:
    """Count the higher layers up, from when a cell fails to survive, and clear them after the last state."""
    builder = NetlistBuilder(1 + rule.layers)
    (lives, is_firing, *digits), gate = builder.inputs, builder.gate
    ones_of_last = [digit for k, digit in enumerate(digits) if rule.states - 2 >> k & 1]
    is_dying, is_last = _joined(builder, digits, OR2, OR3), _joined(builder, ones_of_last, AND2, _AND3)
    carry, outputs = gate(_A_OR_B_WITHOUT_C, is_dying, is_firing, lives), [gate(AND_NOT, lives, is_dying)]
    for digit in digits:
        outputs.append(gate(_A_XOR_B_WITHOUT_C, digit, carry, is_last))
        carry = gate(AND2, digit, carry)
    return builder.build(*outputs).pruned()
