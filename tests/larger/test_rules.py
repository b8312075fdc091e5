"""The spellings of Larger than Life, and what they mean."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.rules.larger import size_of
from gpulife.rules.parsing import parse_rule
from tests.larger.rules import BOSCO, gollys_rules, hrot_rules, uneven_soup


@pytest.mark.parametrize(
    ("spelling", "canonical"),
    [
        (BOSCO.lower(), BOSCO),
        ("5,34,45,34,58", BOSCO),
        ("Bosco's rule", BOSCO),
        ("bugs", BOSCO),
        ("R5, C2, M1, S34..58, B34..45, NM", BOSCO),
        ("Majority", "R4,C0,M1,S41..81,B41..81,NM"),
        ("R1,C1,M0,S2..3,B3..3,NN", "R1,C0,M0,S2..3,B3..3,NN"),
        ("R2,C2,S12,6-8,9,B7,8,NM", "R2,C0,S6-9,12,B7-8"),
        ("r2,c256,s,b,n2", "R2,C256,S,B,N2"),
    ],
)
def test_spellings(spelling, canonical):
    assert str(parse_rule(spelling)) == canonical


def test_the_centre_counts_only_with_m1():
    assert parse_rule(BOSCO) == parse_rule("R5,C0,S33-57,B34-45") == parse_rule("R5,C0,M0,S33..57,B34..45,NM")
    assert parse_rule(BOSCO) != parse_rule("R5,C0,S34-58,B34-45")


@given(gollys_rules() | hrot_rules())
def test_a_rule_is_read_back_from_its_spelling(spelling):
    rule = parse_rule(spelling)
    assert (parse_rule(str(rule)), str(parse_rule(str(rule)))) == (rule, str(rule))


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ("M", [9, 25, 49, 121, 225]),
        ("N", [5, 13, 25, 61, 113]),
        ("C", [9, 21, 37, 97, 177]),
        ("2", [5, 13, 29, 81, 149]),  # Gauss's circle problem
    ],
)
def test_the_sizes_of_neighbourhoods(shape, sizes):
    assert [size_of(radius, shape) for radius in (1, 2, 3, 5, 7)] == sizes


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("R0,C0,M1,S1..1,B1..1,NM", "range from 1 to 500, not 0"),
        ("501,1,1,1,1", "range from 1 to 500, not 501"),
        ("R2,C257,S1,B1", "at most 256 states, not 257"),
        ("R1,C0,M1,S3..2,B3..3,NM", "from 3 down to 2"),
        ("R1,C0,M0,S2..9,B3..3,NM", "counts 9 cells, but its neighbourhood has 8"),
        ("R1,C0,S2,B5,NN", "counts 5 cells, but its neighbourhood has 4"),
        ("R2,C3,S1,B0-2", "has B0"),
        ("R2,C0,S1,B1,N+", "the cross neighbourhood, which is not supported"),
        ("R2,C0,M1,S1..1,B1..1,NH", "the hexagonal neighbourhood"),
        ("R2,C0,S1,B1,N@891891", "the custom neighbourhood"),
        ("R2,C0,S1,B1,NQ", "an unknown neighbourhood"),
        ("R5,C0,M1,B34..45,S34..58,NM", "in this order"),
        ("R5,C0,M1,S34..58,B34..45", "in this order"),
    ],
)
def test_mistakes_are_named(spelling, cause):
    with pytest.raises(ValueError, match=cause):
        parse_rule(spelling)


@given(st.sets(st.integers(0, 8)), st.sets(st.integers(0, 8)), st.sampled_from(["torus", "dead"]))
def test_a_range_of_one_is_the_3x3_rule_with_or_without_b0(births, survivals, edges):
    born, survive = (list(map(str, sorted(each))) for each in (births, survivals))
    rules = f"R1,C0,S{','.join(survive)},B{','.join(born)}", f"B{''.join(born)}/S{''.join(survive)}"
    options = {"edges": edges, "history": True, "engine": "numpy"}
    np.testing.assert_array_equal(
        *(gpulife.step(uneven_soup(20, 12), 3, rule=each, **options) for each in rules)
    )


@given(hrot_rules(st.integers(1, 4), b0=st.just(True)))
def test_the_rules_that_stand_in_for_b0_give_its_cells(spelling):
    stand_ins, cells = parse_rule(spelling).by_parity, uneven_soup(24, 20)
    for age, expected in enumerate(gpulife.step(cells, 3, rule=spelling, history=True, engine="numpy")):
        np.testing.assert_array_equal(cells, expected)
        rule = stand_ins[age % len(stand_ins)]
        assert not any(rule.backgrounds)
        cells = gpulife.step(cells, rule=str(rule), engine="numpy")
