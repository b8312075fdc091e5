"""Rules of many states against bgolly, which is read with none of gpulife's code."""

import gzip
import random
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpulife
from gpulife.rules.parsing import parse_rule
from tests import strategies as some
from tests.engines import trimmed
from tests.formats.samples import STATE_TEXTS, STATES, load, saved
from tests.oracle.golly import (
    GOLLYS_PATTERNS,
    GOLLYS_RULES,
    Squares,
    golly_output,
    golly_result,
    needs_golly,
    rle_of_states,
)
from tests.states.rules import generations_rules, states_soup

pytestmark = needs_golly

SYMMETRIES = {
    ("Moore", 8): "none rotate4 rotate8 rotate4reflect rotate8reflect reflect_horizontal permute",
    ("vonNeumann", 4): "none rotate4 rotate4reflect reflect_horizontal permute",
    ("hexagonal", 6): "none rotate2 rotate3 rotate6 rotate6reflect permute",
    ("oneDimensional", 2): "none reflect permute",
}
KINDS = [(*neighbourhood, each) for neighbourhood, words in SYMMETRIES.items() for each in words.split()]
# Rules that gpulife lacks.
NOT_RUN = re.compile(rb"(?m)^(x ?=.*rule = |#R |#RULE )(JvN29|Nobili32|Hutton32|R\d+,C)")


def walked(tree, cells):
    """Step a torus by a decision tree. The kernels read that, where numpy reads the rule's own lines."""
    place = 0
    for offsets in tree.lookups:
        digits = [np.roll(cells, (-dy, -dx), (0, 1)) for dx, dy in offsets]
        place = tree.table[place + np.ravel_multi_index(digits, [tree.states] * len(digits))].astype(int)
    return place


def assert_soup_runs_alike(rule, algorithm, seed, edges, text=None, generations=3):
    """With `text`, both programs read that as the rule's file."""
    with tempfile.TemporaryDirectory() as folder:
        if text:
            Path(folder, f"{rule}.rule").write_text(text)
        ours = str(Path(folder, f"{rule}.rule")) if text else rule
        cells = states_soup(parse_rule(ours).states, 40, 30, seed)
        world = gpulife.World.from_array(cells, rule=ours, edges=edges, engine="numpy")
        world.step(1)
        if text and edges == "torus":
            np.testing.assert_array_equal(walked(parse_rule(ours).tree, cells), world.to_numpy())
        world.step(generations - 1)
        grid = {"torus": ":T40,30", "dead": ":P40,30", "infinite": ""}[edges]
        options = {"algorithm": algorithm, "rules": folder if text else GOLLYS_RULES}
        theirs = golly_result(rle_of_states(cells, rule + grid), generations, **options)
    np.testing.assert_array_equal(trimmed(world.to_numpy()), theirs)


def random_table(neighbourhood, count, symmetries, seed):
    """Variables overlap, are not declared in order, and are often bound, so that the first match matters."""
    chance = random.Random(seed)
    states = chance.choice([2, 3, 4, 5, 12][: 4 if count == 8 else 5])  # so that its tree is within the limit
    lines = [
        "@RULE Random",
        "@TABLE",
        f"n_states:{states}",
        f"neighborhood:{neighbourhood}",
        f"symmetries:{symmetries}",
    ]
    small, free = ["b", "a", "B", "a1"], [f"z{place}" for place in range(count + 1)]
    for name in small + free:
        values = chance.sample(range(states), min(states, chance.randint(2, 3)) if name in small else states)
        lines.append(f"var {name}={{{','.join(map(str, values))}}}")
    for _ in range(12):
        cells, places = list(free), chance.sample(range(count + 1), chance.randint(2, min(5, count + 1)))
        for place in places:
            cells[place] = chance.choice([*chance.sample(small, 2), *small[:2], "0", "1"])
        cells[places[0]] = str(chance.randrange(1, states))  # so that empty space stays empty
        results = [str(chance.randrange(states)), *(cell for cell in cells if cell in small)]
        lines.append(",".join([*cells, chance.choice(results)]))
    return "\n".join(lines) + "\n"


def random_tree(neighbours, seed):
    chance = random.Random(seed)
    states, nodes = chance.choice([2, 3, 5, 30]), []
    for level in range(1, neighbours + 2):
        below = range(states) if level == 1 else range(len(nodes) - 4, len(nodes))
        rows = [chance.choices(below, k=states) for _ in range(4 if level <= neighbours else 1)]
        rows[0][0] = below[0]  # so that empty space stays empty
        nodes += [" ".join(map(str, [level, *row])) for row in rows]
    settings = f"@RULE Random\n@TREE\nnum_states={states}\nnum_neighbors={neighbours}\nnum_nodes={len(nodes)}"
    return "\n".join([settings, *nodes, ""])


@pytest.mark.slow
@given(generations_rules, st.integers(0, 2**32), some.edges | st.just("infinite"))
def test_random_generations_rules(rule, seed, edges):
    """bgolly is given the spelling that gpulife writes."""
    assert_soup_runs_alike(str(parse_rule(rule)), "Generations", seed, edges, generations=9)


@pytest.mark.parametrize(
    "rule", ["345/2/4", "B2/S345/4", "12/2/3V", "12/2/3H", "12_2-a_3", "MAPEWYWaA/5", "//256"]
)
def test_generations_in_golly_s_spellings(rule):
    assert_soup_runs_alike(rule, "Generations", 1, "torus")


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: f"{kind[0]}-{kind[2]}")
@pytest.mark.parametrize(
    "seeds", [[0], pytest.param(range(1, 6), marks=pytest.mark.slow)], ids=["one", "more"]
)
def test_random_tables(kind, seeds):
    for seed in seeds:
        edges = ("torus", "infinite")[seed % 2]
        assert_soup_runs_alike("Random", "RuleLoader", seed, edges, random_table(*kind, f"{kind}{seed}"))


def test_the_variable_whose_name_sorts_first_changes_fastest():
    lines = ["n_states:4", "neighborhood:vonNeumann", "symmetries:permute"]
    lines += ["var b={1,2,3}", "var a={1,2,3}", "var c={0,1,2,3}", "c,a,a,b,b,a"]
    assert_soup_runs_alike(
        "Random", "RuleLoader", 1, "torus", "\n".join(["@RULE Random", "@TABLE", *lines, ""])
    )


@pytest.mark.parametrize(("first", "last"), [("none", "rotate4"), ("permute", "none")])
def test_the_last_of_several_symmetries_applies_to_every_line(first, last, caplog):
    lines = ["n_states:4", "neighborhood:vonNeumann", f"symmetries:{first}", "0,1,0,0,0,2"]
    lines += [f"symmetries:{last}", "0,2,0,0,0,3"]
    assert_soup_runs_alike(
        "Random", "RuleLoader", 1, "torus", "\n".join(["@RULE Random", "@TABLE", *lines, ""])
    )
    assert f"the last, {last}, applies to every line" in caplog.text


@pytest.mark.parametrize("neighbours", [4, 8])
def test_random_trees(neighbours):
    for seed, edges in enumerate(("torus", "dead", "infinite", "torus")):
        assert_soup_runs_alike("Random", "RuleLoader", seed, edges, random_tree(neighbours, seed))


@pytest.mark.parametrize(
    "rule", ["WireWorld", "LifeHistory", "BriansBrain", "StarWars", "Caterpillars", "Banks-I"]
)
def test_built_in_rules_are_those_of_golly_s_files(rule):
    assert_soup_runs_alike(rule, "RuleLoader", 1, "torus", generations=6)


@pytest.mark.parametrize("name", ["a.rle", "a.mc"])
@pytest.mark.parametrize("edges", ["dead", "infinite"])
@pytest.mark.parametrize("rule", ["345/2/256", "Langtons-Loops", "Random"])
def test_golly_carries_on_from_a_saved_world(name, edges, rule, tmp_path):
    """The last is a table of two states, which Golly reads only from leaves of 2x2."""
    Path("Random.rule").write_text(random_tree(8, seed=2))
    options = {"algorithm": "Generations" if "/" in rule else "RuleLoader"} | (
        {"rules": tmp_path} if rule == "Random" else {}
    )
    rule = rule.replace("Random", "Random.rule")
    cells = np.pad(states_soup(parse_rule(rule).states, 21, 18), ((1, 4), (6, 0)))
    assert cells.max() == 1 or "Random" not in rule
    for start in (cells, 0 * cells):
        world = gpulife.World.from_array(start, rule=rule, edges=edges, engine="numpy")
        world.step(1)
        content = saved(world, name)
        world.step(5)
        np.testing.assert_array_equal(trimmed(world.to_numpy()), golly_result(content, 6, name, **options))


@pytest.mark.parametrize("form", ["RLE", "macrocell", "MCell"])
def test_golly_agrees_with_the_samples(form):
    np.testing.assert_array_equal(golly_result(STATE_TEXTS[form], 0, algorithm="Generations"), STATES)


@pytest.mark.parametrize(
    "lines",
    [
        *(
            f"#RULE /2/3\n{board}#L $3.AB$2.C3\n#L A"
            for board in ("", "#BOARD 11x8\n", "#BOARD 12x9\n#WRAP 1\n")
        ),
        *(
            f"#RULE 1,0,1,0,0,0,1,0,0,0,0,0,0,2,2,1,1,2,2,2,2,2,0,2,2,2,1,2,2,2,2,2{more}\n#L ABCDEFGHI"
            for more in ("", ",0,3")
        ),
    ],
)
def test_mcell_s_cells_land_where_golly_puts_them(lines):
    content, is_table = f"#MCell 4.00\n{lines}\n", "," in lines
    theirs = golly_output(content, 0, output="a.mc", algorithm="RuleLoader" if is_table else "Generations")
    ours = saved(load(content, rule="LifeHistory" if is_table else None), "a.mc").decode().splitlines()
    squares = Squares()
    assert (ours[1], squares.root_of(ours)) == (theirs[1], squares.root_of(theirs))


@pytest.mark.slow
def test_every_pattern_of_many_states_in_golly_s_collection():
    """Both results go through macrocell, so they are compared in place however large they are."""
    compared = 0
    for path in sorted(GOLLYS_PATTERNS.rglob("*.*")):
        content = path.read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        rule = re.search(rb"(?m)^(?:x ?=.*rule = |#R |#RULE |#GOLLY )([^\s:]+)", content)
        name = rule[1].decode() if rule and path.suffix not in (".zip", ".lua") else ""
        is_table = (GOLLYS_RULES / f"{name}.rule").is_file()
        if NOT_RUN.search(content) or not (is_table or re.fullmatch(r"\d*/\d*/\d+", name)):
            continue
        world = gpulife.load(path, rule=name if name == "LifeHistory" else None, engine="cpu")
        world.step(300)
        algorithm, squares = "RuleLoader" if is_table else "Generations", Squares()
        theirs = golly_output(content, world.generation, output="a.mc", algorithm=algorithm)
        assert squares.root_of(saved(world, "a.mc").decode().splitlines()) == squares.root_of(theirs), path
        compared += 1
    assert compared >= 100
