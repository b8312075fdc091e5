import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpulife.cells.topology import Grid
from gpulife.errors import InputError
from gpulife.rules.circuits.circuit import circuit_for, implements
from gpulife.rules.circuits.decomposition import decompose
from gpulife.rules.circuits.netlist import NetlistBuilder, evaluate, input_tables, truth_table
from gpulife.rules.grids import parse_grid
from gpulife.rules.names import NAMED_RULES
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LIFE
from tests import strategies as some
from tests.states.rules import generations_rules

LIFE_AS_A_MAP = "MAPARYXfhZofugWaH7oaIDogBZofuhogOiAaIDogIAAgAAWaH7oaIDogGiA6ICAAIAAaIDogIAAgACAAIAAAAAAAA"


@pytest.mark.parametrize(
    ("spellings", "canonical"),
    [
        ("B3/S23 b3s23 S23/B3 s32b3 23/3 B3/23 23/B3 S23/3 3/S23 Life 3B/23S B3/S23:T8", "B3/S23"),
        (f"{LIFE_AS_A_MAP} {LIFE_AS_A_MAP}== B33/S2-3 B3_S23 conway's-life", "B3/S23"),
        ("B2/S /2 B2 b2/ /B2 seeds", "B2/S"),
        ("B/S / B S B/SV MAPAAAAAA B2-aceikn", "B/S"),
        ("S012345678 012345678/ W0", "B/S012345678"),
        ("HighLife HIGHLIFE high_life 23/36", "B36/S23"),
        ("Day&Night DayAndNight day-and-night", "B3678/S34678"),
        ("B2/S013V b2s310v 013/2V", "B2/S013V"),
        ("B2/S34H 34/2h", "B2/S34H"),
        ("B2-a/S12 B2cekin/S12 b2-A_s12 12/2-a JustFriends", "B2-a/S12"),
        ("B4-qjrtwz/S B4ynkieca", "B4aceikny/S"),
        ("B1-e/S1-c", "B1c/S1e"),
        ("B2a2c/S2-a2-c", "B2ac/S2-ac"),
        ("B03/S23 23/30", "B03/S23"),
        ("W30 w030", "W30"),
        ("345/2/4 B2/S345/4 s345/b2/4 B2/S543/C4 B2/S345/G4 g4b2s345 b2s345/4 star-wars", "345/2/4"),
        ("/2/3 B2/S/3 B2/S/C3 g3b2s BriansBrain /2/3:T8", "/2/3"),
        ("12/2/3V b2/s12/3v B2/S12V/3", "12/2/3V"),
        ("12/2-a/3 12_2-a_3 B2cekin/S12/C3", "12/2-a/3"),
        (f"23/3/256 {LIFE_AS_A_MAP}/256", "23/3/256"),
        ("23/3/2 B3/S23/C2", "B3/S23"),
        ("WireWorld wireworld", "WireWorld"),
        ("LifeHistory lifehistory B3/S23History", "LifeHistory"),
        ("HighLifeSuper b36s23super", "B36/S23Super"),
        ("MAPEWYWaA mapEWYWaA== MAPEWYWaB", "MAPEWYWaA"),
    ],
    ids=lambda text: text[:20],
)
def test_spellings(spellings, canonical):
    assert {str(parse_rule(spelling)) for spelling in spellings.split()} == {canonical}


@given(some.rules_of_any_family | generations_rules)
def test_the_canonical_spelling_is_the_same_rule(spelling):
    assert parse_rule(str(parse_rule(spelling))) == parse_rule(spelling)


def test_named_rules_are_kept_in_their_canonical_spelling():
    assert {name: str(parse_rule(name)) for name in NAMED_RULES} == NAMED_RULES


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("", "not a rule"),
        ("23", "not a rule"),
        ("B3/B3", "not a rule"),
        ("B\u0663/S23", "not a rule"),
        ("B" + "3" * 1000, "more than 500"),
        ("B9/S23", "only 8"),
        ("B5/SV", "only 4"),
        ("B7/SH", "only 6"),
        ("B1a/S", "has 1a, but 1 takes c, e"),
        ("B3/S8c", "8 takes no letters"),
        ("B2e/SV", "need all eight"),
        ("B2a2-c/S", "read two ways"),
        ("B22-c/S", "read two ways"),
        ("23/3/1", "from 2 to 256 states, not 1"),
        ("B2/S/C257", "from 2 to 256 states, not 257"),
        ("23/03/4", "has B0"),
        ("B03/S23History", "has B0"),
        ("5/2/3V", "only 4"),
        ("/2/3/4", "not a rule"),
        ("JvN29", "built into Golly"),
        ("B2o/S2m34H", "hexagonal rule with letters"),
        ("B456/S12L", "triangular"),
        ("HiLife", "Did you mean HighLife"),
        ("MAPAAAAAAAA", "86, 22 or 6"),
        ("W111", "even number"),
        (323, "must be text"),
    ],
    ids=lambda text: ascii(text)[:30],
)
def test_other_rules_are_refused_by_name(spelling, cause):
    with pytest.raises(ValueError, match=cause):
        parse_rule(spelling)


@settings(max_examples=10 * settings().max_examples)
@given(some.rules_of_any_family | generations_rules, st.data())
def test_a_damaged_rule_is_read_or_refused_in_our_words(spelling, data):
    spelling += data.draw(st.sampled_from(["", ":T30,20"]))
    at = data.draw(st.integers(0, len(spelling)))
    spelling = (
        spelling[:at] + data.draw(st.text("BbSs/_-:,+=09acgzHV \n\u0130", max_size=2)) + spelling[at + 1 :]
    )
    try:
        rule, _ = parse_rule(spelling), parse_grid(spelling)
    except InputError as error:
        assert str(error).isprintable()
    else:
        assert parse_rule(str(rule)) == rule


def test_grid_suffixes():
    assert parse_grid("B3/S23:T30,20") == parse_grid("B3/S23:T30+0,20") == Grid(30, 20, "torus")
    assert parse_grid("B3/S23:p8") == parse_grid("B3/S23:P8,") == Grid(8, 8, "dead")
    assert parse_grid("B3/S23") is parse_grid("B3/S23:T0,0") is parse_grid("B3/S23:T") is None


def test_life_takes_eight_gates():
    assert circuit_for(LIFE).gates_per_word == 8


def test_life_has_a_short_circuit_of_two_input_gates():
    circuit = circuit_for(LIFE, two_inputs=True)
    assert all(gate.b == gate.c for gate in circuit.pair.gates)
    assert len(circuit.pair.gates) == 24


@settings(max_examples=5 * settings().max_examples)
@given(some.counting_rules)
def test_every_rule_that_counts_has_a_short_circuit(spelling):
    rule = parse_rule(spelling)
    assert str(rule) == spelling
    assert implements(circuit_for(rule), rule)
    assert circuit_for(rule).gates_per_word <= 15


@pytest.mark.parametrize("births", ["", "1", "2", "12"])
def test_rules_in_which_three_cells_are_too_many_take_fewer_gates(births):
    for rule in (parse_rule(f"B{births}/S{survivals}") for survivals in ("", "0", "1", "01")):
        assert implements(circuit_for(rule), rule)
        assert circuit_for(rule).gates_per_word <= (7 if str(rule) in ("B2/S", "B12/S01") else 9)


@pytest.mark.parametrize(
    ("spelling", "most"),
    [
        ("B2/S013V", 8),
        ("B2/S34H", 11),
        ("B2-a/S12", 17),
        ("B3/S2-i34q", 20),
        ("B3-ej6e/S234i", 33),
        *((some.random_rule("MAP", seed), 76) for seed in (0, 1)),
    ],
    ids=lambda value: str(value)[:16],
)
def test_searched_circuits_are_short(spelling, most):
    for rule in parse_rule(spelling).by_parity:
        assert circuit_for(rule).gates_per_word <= most


@settings(max_examples=2 * settings().max_examples)
@given(st.sets(st.integers(0, 511), max_size=40), st.integers(0, 511), st.booleans(), st.integers(0, 9))
def test_any_function_is_decomposed(exceptions, parity_of, inverted, seed):
    function = truth_table(9, lambda n: (n in exceptions) ^ (n & parity_of).bit_count() % 2 ^ inverted)
    netlist = decompose(input_tables(9), NetlistBuilder(9).build(), function, seed)
    assert netlist.apply(input_tables(9), evaluate)[0] % (1 << 512) == function


def test_the_check_of_a_circuit_notices_any_wrong_gate():
    life = circuit_for(LIFE)
    for index, gate in enumerate(life.pair.gates):
        gates = list(life.pair.gates)
        gates[index] = gate._replace(table=gate.table ^ 1)
        assert not implements(
            dataclasses.replace(life, pair=dataclasses.replace(life.pair, gates=tuple(gates))), LIFE
        )
