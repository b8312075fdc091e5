"""Files of many states: reading, writing, damage, and what cannot hold them."""

import io
import pickle
import shutil
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import gpulife
from gpulife.errors import InputError, TooLargeError
from gpulife.formats.registry import FORMATS
from gpulife.render.themes import PAPER, state_colours
from gpulife.rules.parsing import parse_rule
from tests.command import invoke
from tests.engines import trimmed
from tests.formats.samples import (
    SHAPE,
    SPARK,
    STATE_TEXTS,
    STATES,
    STATES_RULE,
    STORED,
    damaged,
    doubling_states,
    load,
    npy,
    png,
    read,
    saved,
)
from tests.formats.test_reading import HABITS
from tests.oracle.golly import letters_of
from tests.states.rules import states_soup

SUFFIXES = (".rle", ".mc", ".csv", ".npy", ".png", ".h5")


def world_of(cells, rule=STATES_RULE, **arguments):
    return gpulife.World.from_array(cells, rule=rule, engine="numpy", **arguments)


@pytest.mark.parametrize("form", STATE_TEXTS)
def test_every_format_as_people_save_it(form, caplog):
    rule = STATES_RULE if form == "matrix" else None
    read(STATE_TEXTS[form], rule)
    assert caplog.text == ""
    for habit in HABITS.keys() - {"upper case", "lower case"}:  # which would be other states
        source = read(HABITS[habit](STATE_TEXTS[form]), rule)
        np.testing.assert_array_equal(source.pattern.to_numpy(), STATES, err_msg=habit)
        assert (source.format, rule or source.rule, source.notes.comments) == (form, STATES_RULE, ("Words",))


def comes_back(suffix, states, width, height, edges, density):
    cells = states_soup(states, width, height, seed=width)
    cells *= np.random.default_rng(height).random(cells.shape) < density
    world = world_of(cells, rule := f"345/2/{states}", edges=edges)
    with (
        patch("gpulife.formats.macrocell._SQUARE_LEVEL", 6),
        patch("gpulife.formats.macrocell._LEAVES_AT_A_TIME", 20),
        patch("gpulife.formats.text._CHUNK", 701),
        patch("gpulife.formats.records._RUNS_AT_A_TIME", 500),
        patch("gpulife.formats.hdf5._WIDEST_CHUNK", 64),
        patch("gpulife.formats.png._MAGNIFIED_SIDE", 200),
        patch("gpulife.cells.run_lengths._LEAVES_AT_A_TIME", 2),
        patch("gpulife.cells.pattern._MOST_BYTES_IN_MEMORY", 2000),
    ):
        content = saved(world, "a" + suffix)
        back = load(content, rule=rule if suffix in (".csv", ".npy") else None)
    assert back.rule == rule
    if suffix == ".rle":
        assert all(
            len(line) <= 70 and line[-1] in b"$.!ABCDEFGHIJKLMNOPQRSTUVWX"
            for line in content.splitlines()[2:]
        )
    if suffix in (".rle", ".mc", ".h5"):
        assert (back.edges, back.bounding_box) == (edges, world.bounding_box)
    np.testing.assert_array_equal(trimmed(back.to_numpy()), trimmed(cells))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "case", [(256, 150, 70, "infinite", 0.5), (4, 130, 70, "dead", 0.02), (30, 2, 9, "torus", 1)]
)
def test_a_saved_world_comes_back(suffix, case):
    comes_back(suffix, *case)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    st.sampled_from([3, 4, 10, 11, 25, 26, 255, 256]),
    st.integers(1, 3) | st.integers(1, 200),
    st.integers(1, 70),
    st.sampled_from(["torus", "dead", "infinite"]),
    st.sampled_from([0, 0.003, 0.1, 1]),
)
def test_any_saved_world_comes_back(suffix, states, width, height, edges, density):
    comes_back(suffix, states, width, height, edges, density)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", "", "0", "2", "130"]), st.sampled_from([None, 0, 1, 2, 24, 25, 48, 255])
        )
    ),
    st.integers(40, 60),
)
def test_any_tokens_give_the_states_that_a_plain_loop_gives(tokens, chunk):
    cells, x, y, text = {}, 0, 0, ""
    for digits, state in tokens:
        count, text = int(digits or 1) or 1, text + digits + ("$" if state is None else letters_of(state))
        cells |= {(x + step, y): state for step in range(count) if state}
        x, y = (0, y + count) if state is None else (x + count, y)
    with patch("gpulife.formats.text._CHUNK", chunk):
        source = read(f"x = 0, y = 0, rule = /2/256\n{text}!")
    (left, top), found = source.corner, source.pattern.to_numpy()
    assert {(left + x, top + y): found[y, x] for y, x in np.argwhere(found)} == cells


@pytest.mark.parametrize("suffix", [".rle", ".mc", ".h5"])
def test_cells_far_apart_stay_a_small_file(suffix):
    cells = gpulife.pattern(f"x = 1, y = 1, rule = /2/256\n3BA{10**11}${10**11}.yO!")
    cells.save("a" + suffix)
    assert gpulife.pattern("a" + suffix) == pickle.loads(pickle.dumps(cells)) == cells
    assert cells.rle().endswith(f"\n3BA{10**11}${10**11}.yO!\n")
    assert Path("a" + suffix).stat().st_size < 20_000


def test_a_vast_tree_is_never_expanded():
    world = load(doubling_states(200))
    for name in ("a.mc", "a.h5"):
        assert load(saved(world, name)).state_counts() == {1: 0, 2: 4**199, 3: 4**199}
    with pytest.raises(MemoryError, match=r"Save the pattern as \.mc"):
        saved(load(doubling_states(36)), "a.rle")


def test_a_state_that_the_rule_lacks_is_refused_unless_the_rule_is_replaced():
    for rule in ("/2/3", "B3/S23"):
        for content in (
            f"x = 3, y = 1, rule = {rule}\nA.C!",
            f"[M2]\n#R {rule}\n1 1 0 0 0\n1 3 0 0 0\n2 1 2 0 0",
        ):
            with pytest.raises(ValueError, match=f"(state 3|more than two states).*'{rule}'"):
                load(content)
            assert load(content, rule="WireWorld").to_numpy().tolist() == [[1, 0, 3]]
    assert gpulife.pattern("A.C!", rule="WireWorld").to_numpy().tolist() == [[1, 0, 3]]
    with pytest.raises(ValueError, match="state 3, but the rule '/2/3' has only 3 states"):
        gpulife.pattern("A.C!", rule="/2/3")


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        ("x = 6, y = 1, rule = LifeHistory\nABCDEF!", "LifeHistory"),
        ("x = 6, y = 1, rule = B36/S23History:T9,9\nABCDEF!", "B36/S23History"),
        ("[M2]\n#R LifeSuper\n1 1 2 0 0\n1 3 4 0 0\n1 5 6 0 0\n2 1 2 0 0\n2 3 0 0 0\n3 4 5 0 0", "LifeSuper"),
        ("#MCell 4\n#GOLLY LifeHistory\n#L ABCDEF", "LifeHistory"),
    ],
)
def test_annotations_are_kept_when_their_rule_is_asked_for(content, rule, caplog):
    Path("a").write_text(content)
    world = load(content, rule=rule)
    for back in (
        gpulife.pattern("a", rule=rule),
        load(saved(world, "a.h5")),
        pickle.loads(pickle.dumps(world)),
    ):
        assert (back.rule, trimmed(back.to_numpy()).tolist()) == (rule, [[1, 2, 3, 4, 5, 6]])
    assert caplog.text == ""
    assert invoke(f"run a --rule {rule} -g 0 --engine numpy -o -").stdout.endswith("\nABCDEF!\n")
    assert load(content, rule="HighLife").population == load(content).population == 3
    assert f"To keep them, give '{rule}' as the rule" in caplog.text


@pytest.mark.parametrize("header", ["", "x = 3, y = 2\n", "x = 3, y = 2, rule = B3/S23\n"])
@pytest.mark.parametrize("cells", [".AB$.AB!", "2B$B!", "2A$" * 30 + "\nB!", "A$pA!"], ids=range(4))
def test_a_higher_state_is_never_read_as_dead(header, cells):
    with patch("gpulife.formats.text._CHUNK", 60), pytest.raises(ValueError, match="more than two states"):
        read(header + cells)


@pytest.mark.parametrize(
    ("own", "cells", "given"),
    [("Foo", "bxb$2bx$3x!", "Life"), ("Foo", "BOB$2BO$3O!", "Life"), ("B3/S23", "BOB$2BO$3O!", "Fireworks")],
)
def test_a_two_state_file_keeps_its_cells_under_another_rule(own, cells, given):
    assert gpulife.pattern(f"x = 3, y = 3, rule = {own}\n{cells}", rule=given) == gpulife.pattern(
        "bo$2bo$3o!"
    )


def test_b_and_o_are_states_under_a_rule_that_has_them():
    for text, rule in (("x = 2, y = 2, rule = Fireworks\nBO$O!", None), ("BO$O", "Fireworks")):
        assert gpulife.pattern(text, rule=rule).to_numpy().tolist() == [[2, 15], [15, 0]]


def test_a_table_whose_name_ends_in_history_keeps_its_states():
    content = "x = 2, y = 1, rule = SparkHistory\nAB!\n" + SPARK.replace("Spark", "SparkHistory")
    assert load(content).to_numpy().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("content", "cells", "doubt"),
    [
        ("3 1 0\n0 2 3\n", [[3, 1, 0], [0, 2, 3]], ""),
        ("3;1,0;0\n0;2;3,0\n", [[3, 1, 0], [0, 2, 3]], ""),
        ("310\n023\n", [[3, 1, 0], [0, 2, 3]], ""),
        ("[[3, 1, 0],\n [0, 2, 3]]\n", [[3, 1, 0], [0, 2, 3]], ""),
        ("3.0e+00 1e0 0\n0 2 3\n", [[3, 1, 0], [0, 2, 3]], ""),
        (",0,1,2\n0,3,1,0\n1,0,2,3\n", [[3, 1, 0], [0, 2, 3]], "the rows' labels"),
        ("0,1,2,3,4\n3,0,0,0,1\n", [[3, 0, 0, 0, 1]], "is taken as a title"),
        ("0,1,2,3\n3,0,0,1\n", [[0, 1, 2, 3], [3, 0, 0, 1]], "The first line is read as cells"),
        ("3 2\n3 1 0\n0 2 3\n", [[3, 1, 0], [0, 2, 3]], "the board's size"),
        ("3,1,2\n\n0,2,3\n", [[3, 1, 2], [0, 2, 3]], "Empty lines are skipped"),
        ("3,1,2\n0,2\n", [[3, 1, 2], [0, 2, 0]], "differ in length"),
        ("#N/A,1,2\n0,2,3\n3,1,0\n", [[0, 2, 3], [3, 1, 0]], "looks like cells"),
        ("Wires,,\n,,\n3,1,0\n0,2,3\n", [[3, 1, 0], [0, 2, 3]], "is taken as a title"),
        ("3,,0\n0,2,3\n", [[3, 0, 0], [0, 2, 3]], "fields are empty"),
        ("1,1,1\n" * 120 + "3,3,3\n", [[1] * 3] * 120 + [[3] * 3], ""),
        ("TRUE,FALSE,TRUE\nFALSE,TRUE,TRUE\n", [[1, 0, 1], [0, 1, 1]], ""),
        (".O\nOO\n", [[0, 1], [1, 1]], ""),
        ("5 3\n7 3\n", [[1, 0, 1]], ""),
        ("1,3\n3,3\n", [[1, 0, 1]], "a live cell's x and y"),
        ("1,3\n3,3\n3,3\n", [[1, 3], [3, 3], [3, 3]], ""),
        (png(), SHAPE.tolist(), ""),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_boards_under_a_rule_of_many_states(content, cells, doubt, caplog):
    assert read(content, "WireWorld").pattern.to_numpy().tolist() == cells
    assert doubt in caplog.text if doubt else not caplog.text


@pytest.mark.parametrize(
    ("content", "rule", "message"),
    [
        (npy(STATES), None, "row 0, column 13 is 255, not 0 or 1.* give a rule that has them"),
        (npy(STATES), "HighLife", "row 0, column 13 is 255, not 0 or 1"),
        (npy(STATES), "/2/3", "row 0, column 13 is 255, not a state from 0 to 2"),
        ("n/a,2,1\n0,2,1\n", "/2/3", "line 1: 'n/a' is not a state from 0 to 2"),
        ("0,0,1\n0,2,1\n", None, "line 2: '2' is not a cell.* give a rule that has them"),
        *(
            (f"0,0,1\n0,{bad},1\n", "/2/3", f"line 2: '{bad}' is not a state from 0 to 2")
            for bad in (3, -1, 1.5, "x", "nan")
        ),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_board_has_only_the_states_of_the_rule_that_is_asked_for(content, rule, message):
    with pytest.raises(ValueError, match=message):
        load(content, rule=rule)


def resaved(content, change):
    image, chunks = Image.open(io.BytesIO(content)), PngInfo()
    for key, value in image.text.items():
        chunks.add_text(key, value)
    change(image).save(file := io.BytesIO(), "PNG", pnginfo=chunks)
    return file.getvalue()


def test_a_picture_is_in_the_rule_s_colours_and_is_read_by_them():
    cells = np.arange(256, dtype=np.uint8).reshape(2, 128)
    content = saved(world_of(cells), "a.png")
    pixels = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), int)[::8, ::8].reshape(-1, 3)
    assert abs(pixels - state_colours(parse_rule(STATES_RULE), PAPER)).max() < 8
    for change in (lambda image: image.convert("RGB"), lambda image: image.remap_palette(range(255, -1, -1))):
        np.testing.assert_array_equal(load(resaved(content, change)).to_numpy(), cells)
    with pytest.raises(ValueError, match="row 0, column 2 has the colour of no state"):
        load(resaved(content, lambda image: image.convert("L")))


def test_a_notebook_s_picture_shows_states_and_is_not_taken_for_cells():
    content = gpulife.pattern("wire-clock")._repr_png_()
    shown = {colour for _, colour in Image.open(io.BytesIO(content)).convert("RGB").getcolors()}
    assert shown >= set(state_colours(parse_rule("WireWorld"), PAPER))
    with pytest.raises(ValueError, match="does not hold them"):
        read(content)


def test_a_format_that_cannot_hold_states_is_refused_before_the_run():
    for suffix in (suffix for each in FORMATS if each.writer for suffix in each.writer.suffixes):
        if suffix not in (*SUFFIXES, ".hdf5"):
            with pytest.raises(ValueError, match=r"'/2/3' has 3\. Use \.rle, \.mc, \.csv"):
                gpulife.pattern("brain-ship").save("a" + suffix)
    for output in ("a.cells", "a.lif.gz", "'{generation}.cells' --every 1000"):
        result = invoke(f"run --rule /2/3 --size 64 --engine numpy -g 1e12 -o {output}")
        assert (result.exit_code, "its format has two states" in result.stderr) == (2, True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("lines", "rule", "cells", "doubt"),
    [
        ("#L AB", "B3/S23", [[1, 1]], "states that the rule lacks are read as 1"),
        (
            "#RULE /2/3 words\n#GOLLY WireWorld\n#L A3\n#L BC",
            "/2/3",
            [[1, 2, 1]],
            "a count at the end of a line",
        ),
        ("#GOLLY WireWorld\n#RULE 1,0,\n#RULE 3\n#L C", "WireWorld", [[3]], ""),
        ("#RULE 1,0,0,0,0,0,1,0,0,0,0,\n#RULE 0,0,0,0,1,1\n#L A", "B3/S23", [[1]], ""),
    ],
)
def test_the_corners_of_mcell(lines, rule, cells, doubt, caplog):
    world = load(f"#MCell 4.00\n{lines}\n")
    assert (world.rule, world.to_numpy().tolist()) == (rule, cells)
    assert doubt in caplog.text if doubt else not caplog.text


def test_larger_than_life_in_mcell():
    content = (
        "#MCell 4\n#GAME Larger than Life\n#RULE R5,C0,M1,S34..58,B34..45,NM\n#BOARD 19x17\n#WRAP 1\n#L 3A"
    )
    world = load(content)
    assert (world.rule, world.bounding_box) == ("R5,C0,M1,S34..58,B34..45,NM", (8, 8, 3, 1))


@pytest.mark.slow
@pytest.mark.parametrize("form", [*STATE_TEXTS, "npy", "png", "with its rule"])
@settings(max_examples=4 * settings().max_examples)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_file_loads_or_is_refused_in_our_words(form, random):
    others = {"npy": npy(STATES), "with its rule": f"x = 3, y = 1, rule = Spark\nA2B!\n{SPARK}".encode()}
    content = (
        (STORED / "states.png").read_bytes()
        if form == "png"
        else others.get(form) or STATE_TEXTS[form].encode()
    )
    content = damaged(
        content, random, [b"p", b"j", b"X", b",", b"256", b"\n#L ", b"\n#BOARD 5x5\n", b"\n@RULE "]
    )
    rule = STATES_RULE if form in ("matrix", "npy") else None
    try:
        world = load(content, width=40, height=40, rule=rule)
    except (InputError, TooLargeError) as error:
        assert str(error).isprintable()
    else:
        np.testing.assert_array_equal(trimmed(world.to_numpy()), read(content, rule).pattern.to_numpy())


def version_of(content):
    with h5py.File(io.BytesIO(content)) as file:
        return file.attrs["version"]


def test_only_other_rules_than_plain_two_state_ones_take_version_3():
    versions = [version_of(saved(world_of(SHAPE, rule), "a.h5")) for rule in ("B2/S", "/2/3", "LifeHistory")]
    assert versions == [1, 3, 3]


def overwrite(name, place, value):
    def change(file):
        file[name][place] = value

    return change


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("version-3.h5", overwrite("layer2", (1, 0), 1)),
        ("version-3.h5", overwrite("layer1", (0, 1), 32)),
        ("version-3.h5", overwrite("layer8", (0, 1), 0)),
        ("version-3.h5", lambda file: file.pop("layer3")),
        ("version-3.h5", lambda file: file.attrs.update(highest_state=100)),
        ("version-3.h5", lambda file: file.attrs.update(rule=np.bytes_("/2/3"))),
        ("version-3-tree.h5", overwrite("leaves", (0, 63), 1)),
        ("version-3-tree.h5", lambda file: file.attrs.update(highest_state=1)),
        ("version-3-tree.h5", lambda file: file.pop("rule_file")),
    ],
)
def test_a_checkpoint_whose_states_are_wrong_is_refused(name, change):
    with h5py.File(shutil.copy(STORED / name, "a.h5"), "r+") as file:
        change(file)
    with pytest.raises(ValueError, match="damaged checkpoint"):
        gpulife.load("a.h5", engine="numpy")


def test_a_run_resumes_only_under_the_same_table_and_from_the_same_states():
    def run(generations, rule=SPARK, cells="A8B!"):
        Path("Spark.rule").write_text(rule)
        return invoke(f"run {cells} --rule Spark.rule --engine numpy -g {generations} --checkpoint c.h5 -o -")

    assert "\n2BA6B!\n" in run(2).stdout
    assert "differ in the table of the rule 'Spark'" in run(4, SPARK.replace("c,1,1", "c,1,0")).stderr
    assert "differ in the pattern's cells" in run(4, cells="8BA!").stderr.replace("\n", " ")
    assert "\n4BA4B!\n" in run(4, SPARK.replace("255 200 0", "9 9 9")).stdout
    Path("Spark.rule").unlink()
    (world := gpulife.load("c.h5", engine="numpy")).step()
    assert (world.generation, world.to_numpy().argmin()) == (5, 5)
    assert pickle.loads(pickle.dumps(world)).to_pattern().advance().to_numpy().argmin() == 6


def test_stored_files_still_open():
    for name in ("states.rle", "states.mc", "states.png", "version-3.h5", "states.npy", "states.csv"):
        rule = STATES_RULE if name.endswith((".npy", ".csv")) else None
        world = gpulife.load(STORED / name, rule=rule, engine="numpy")
        np.testing.assert_array_equal(world.to_numpy(), STATES, err_msg=name)
        assert world.rule == STATES_RULE
    bitmap, runs, tree = pickle.loads((STORED / "version-2-patterns.pickle").read_bytes())
    np.testing.assert_array_equal(bitmap.to_numpy(), STATES)
    assert runs.rle() == f"x = 1003, y = 1, rule = {STATES_RULE}\nB1000.2yO!\n"
    for spark in (
        tree,
        gpulife.pattern(STORED / "version-3-tree.h5"),
        gpulife.pattern(STORED / "with-rule.rle"),
    ):
        assert (spark.rule, spark.advance().to_numpy().tolist()) == ("Spark", [[2, 2, 1, 2]])
