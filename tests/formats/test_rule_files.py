"""Rule files: reading them, finding them, and keeping them with a pattern."""

import os
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.errors import InputError
from gpulife.rules.parsing import parse_rule
from tests.formats.samples import SPARK, damaged, load, read, saved

# Every cell takes the state of the one north of it.
FALL = "@RULE Fall\n@TREE\nnum_states=2\nnum_neighbors=4\nnum_nodes=9\n" + "".join(
    f"{line}\n" for line in ("1 0 0", "1 1 1", "2 0 0", "2 1 1", "3 2 2", "3 3 3", "4 4 4", "4 5 5", "5 6 7")
)
WIRE = "x = 3, y = 1, rule = Spark\nA2B!\n"


def written(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def after_a_step(world):
    world.step()
    return world.to_numpy().tolist()


@pytest.fixture
def usual(tmp_path, monkeypatch):
    """A folder that stands in for those of gpulife's user and of Golly."""
    monkeypatch.delenv("GPULIFE_RULES", raising=False)
    monkeypatch.setattr("gpulife.rules.parsing.usual_folders", lambda: [tmp_path / "usual"])
    return tmp_path / "usual"


@pytest.mark.parametrize(
    "content",
    [
        SPARK.replace("\n", "\r\n").encode("utf-8-sig"),
        SPARK.replace("\n", "\r").encode("utf-16"),
        SPARK.replace("It has", "Ren\xe9e's").encode("latin-1"),
        f"Code: Select all\n\n[code]{SPARK.rstrip()}[/code]",
        SPARK.replace("\n", " \xa0\n\t") + "\x1a",
        SPARK.replace(",", " , ").replace(":", " : ").replace("=", " = "),
        SPARK.replace("1,a,b,c,d,2", "1 a\tb c d 2"),
        SPARK.replace("neighborhood:vonNeumann", "Neighbourhood: von Neumann").replace("none", "None"),
        SPARK.replace("@TABLE", "@ICONS\ncircles\n@NAMES\n1 spark\n@TABLE")
        + "@TREE\nignored\n@TABLE\nso is this",
    ],
    ids=range(9),
)
def test_a_rule_file_as_people_save_it_runs_and_travels_in_rle(content, usual):
    world = load(WIRE, rule=written("Spark (1).rule", content))
    back = load(saved(world, "a.rle"))
    assert (back.rule, after_a_step(world), after_a_step(back)) == ("Spark", [[2, 1, 2]], [[2, 1, 2]])
    assert parse_rule("Spark (1).rule").colours == {1: (255, 200, 0)}


@pytest.mark.parametrize("cells", [[[1, 2, 2]], [[2, 2]], [[2, 0, 2]]])
def test_a_table_may_have_a_built_in_rule_s_name(cells, usual, caplog):
    rule = written("Coral.rule", SPARK.replace("@RULE Spark", "@rule Coral and words"))
    world = gpulife.World.from_array(cells, rule=rule, edges="dead", engine="numpy")
    back = load(saved(world, "a.rle"))
    assert (back.to_numpy().tolist(), after_a_step(back)) == (cells, after_a_step(world))
    saved(world, "a.mc")
    assert "so give its path again" in caplog.text


def test_a_mistyped_name_is_matched_with_the_files(usual):
    written(usual / "Spark-Gap.rule", SPARK)
    with pytest.raises(ValueError, match="Did you mean Spark-Gap"):
        parse_rule("sparkgap")


def test_a_comment_after_the_cells_may_start_like_a_rule_file():
    assert read("3o!\n@rule of thumb\nmore\n").notes.comments == ("@rule of thumb", "more")


def test_a_tree_of_two_states_is_read_and_saved_in_b_and_o(usual):
    falling = gpulife.pattern("2o!", rule=written("Fall.rule", FALL)).advance(3)
    assert (falling.y, falling.rle()) == (3, f"x = 2, y = 1, rule = Fall\n2o!\n\n{FALL}")


def test_colours_are_single_or_a_gradient_and_may_be_shared(usual):
    plain = SPARK.partition("@COLORS")[0]
    lines = "@COLORS\n0 1 2 3 dark\n2 9 9 9\n0 0 0  100 200 50 a gradient\n7 1 1 1\nwords\n"
    expected = {0: (1, 2, 3), 1: (0, 0, 0), 2: (100, 200, 50)}
    assert parse_rule(written("a.rule", plain + lines)).colours == expected
    written(usual / "Spark-shared.rule", "@RULE Spark-shared\n" + lines)
    written(usual / "Spark-2.rule", plain.replace("Spark", "Spark-2"))
    assert parse_rule("Spark-2").colours == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "must start with @RULE"),
        (SPARK.replace("Spark", "../Spark"), "must start with @RULE and a name"),
        (SPARK.replace("Spark", "Spark!"), "must start with @RULE and a name"),
        ("@RULE Spark\n@COLORS\n", "neither a @TABLE nor a @TREE"),
        (SPARK.replace("n_states:3", "n_states:257"), "line 7: The number of states must be"),
        (SPARK.replace("symmetries:none\n", ""), "line 6: .* symmetries is missing"),
        (SPARK.replace("none", "rotate8"), "symmetries of vonNeumann must be"),
        (SPARK.replace("vonNeumann", "Margolus"), "neighborhood must be Moore"),
        (SPARK.replace("{0,1,2}", "{0,1,3}"), "line 7: A state must be a number from 0 to 2, not '3'"),
        (SPARK.replace("2,a,b,c,1,1", "2,a,b,e,1,1"), "line 12: 'e' is neither a state nor a variable"),
        (SPARK.replace("2,a,b,c,1,1", "2,a,b,c,1,d"), "line 12: The next state is the variable 'd'"),
        (SPARK.replace("2,a,b,c,1,1", "2,a,b,c,1"), "line 12: A transition has 6 entries"),
        (SPARK.replace("2,a,b,c,1,1", "0,a,b,c,d,1"), "brings empty space to life"),
        (FALL.removesuffix("5 6 7\n"), "may be cut short"),
        (FALL + "5 6 7\n", "line 15: There are more nodes"),
        (FALL.replace("1 1 1", "1 1 2"), "line 7: A state must be from 0 to 1"),
        (FALL.replace("3 2 2", "3 2 8"), "line 10: A node of level 3 must name earlier nodes"),
        (FALL.replace("nodes=9", f"nodes={10**8}"), "num_nodes must be a number from 1 to"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_a_wrong_rule_file_is_refused_with_the_line_and_the_cause(content, message):
    with pytest.raises(ValueError, match=message):
        parse_rule(written("a.rule", content))


def test_a_table_that_would_expand_too_far_is_refused_at_once():
    every = ",".join(map(str, range(256)))
    content = (
        SPARK.replace("n_states:3", "n_states:256")
        .replace("0,1,2", every)
        .replace("1,a,b,c,d,2", "a,a,b,b,c,c")
    )
    start = time.process_time()
    with pytest.raises(ValueError, match=r"line 11: .* limit of 262,144 transitions"):
        parse_rule(written("a.rule", content))
    assert time.process_time() - start < 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "content", [SPARK, SPARK.replace("none", "permute"), FALL], ids=["table", "permute", "tree"]
)
@settings(max_examples=4 * settings().max_examples)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_rule_file_is_refused_in_our_words_or_else_is_saved_as_it_runs(content, random):
    path = written(
        "a.rule",
        damaged(content.encode(), random, [b"@", b",", b"var ", b":", b"=", b"a", b"[/code]", b"\x1b"]),
    )
    try:
        world = load("2o$o!", rule=path, width=6, height=6)
    except InputError as error:
        assert str(error).isprintable()
    else:
        text = saved(world, "a.rle")
        assert b"\x1b" not in text
        assert after_a_step(load(text)) == after_a_step(world)


def test_the_nearest_file_of_that_name_is_used(usual, monkeypatch):
    def spark_that_leaves(state):
        return SPARK.replace("c,d,2", f"c,d,{state}")

    def left():
        return after_a_step(gpulife.load("patterns/a.rle", width=3, height=1, engine="numpy"))[0][0]

    written("patterns/a.rle", WIRE)
    written("Spark.rule", "The current folder is not searched.")
    monkeypatch.setenv("GPULIFE_RULES", os.pathsep.join(["none", "mine"]))
    with pytest.raises(
        ValueError, match=r"line 1: .* no 'Spark.rule' in '.*patterns', 'none', 'mine' or '.*usual'"
    ):
        left()
    for state, folder in enumerate((usual, "mine", "patterns")):
        written(Path(folder, "Spark.rule"), spark_that_leaves(state))
        assert left() == state
    written("patterns/Spark.rule", "@RULE Spark\n@COLORS\n2 1 2 3\n")
    assert left() == 1
    assert gpulife.load("patterns/a.rle").__wrapped__.rule.colours == {2: (1, 2, 3)}
    written("patterns/a.rle", WIRE + spark_that_leaves(0))
    assert left() == 0


def test_a_built_in_rule_wins_with_one_notice(caplog):
    written("WireWorld.rule", SPARK.replace("Spark", "WireWorld"))
    assert gpulife.load(written("a.rle", WIRE), rule="WireWorld", engine="numpy").states == 4
    assert caplog.text.count("Using the built-in rule WireWorld") == 1


@pytest.mark.parametrize(
    "name", ["../Spark", "../Spark.rule", "in/Spark", "in\\Spark", "{}/Spark", "{}/Spark.rule", ".Spark"]
)
def test_a_name_in_a_file_reaches_no_other_folder(name, tmp_path, usual):
    for path in ("Spark.rule", "patterns/in/Spark.rule", "patterns/.Spark.rule"):
        written(path, SPARK)
    path = written("patterns/a.rle", WIRE.replace("Spark", name.format(tmp_path)))
    for use in (lambda: gpulife.load(path), lambda: gpulife.pattern(path).advance()):
        with pytest.raises(ValueError, match="is not a rule"):
            use()


def test_a_table_goes_with_its_pattern_unless_its_name_finds_it(usual, caplog):
    world = load(
        WIRE, rule=written("a.rule", SPARK.replace("description", "\x1b[2J [/co[code]de] [co[code]de]"))
    )
    assert b"@RULE Spark\nIt has a \xef\xbf\xbd[2J" in (content := saved(world, "a.rle"))
    assert (after_a_step(load(content)), caplog.text) == ([[2, 1, 2]], "")
    for name in ("a.mc", "a.png"):
        caplog.clear()
        world.save(name)
        assert "so keep 'Spark.rule' beside it" in caplog.text
        written("Spark.rule", SPARK)
        assert after_a_step(gpulife.load(name, engine="numpy")) == [[2, 1, 2]]
    caplog.clear()
    written(usual / "Spark.rule", SPARK)
    assert b"@RULE" in saved(world, "a.rle")
    assert gpulife.pattern(WIRE).rle() == WIRE
    saved(load(WIRE), "a.mc")
    assert caplog.text == ""
