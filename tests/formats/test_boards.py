"""Boards as students keep them, and the rule that a line that could be cells is never lost silently."""

import io
import logging
import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import gpulife
from tests.engines import picture, trimmed
from tests.formats.samples import load, read, saved

GLIDER = ".O. ..O OOO"
boards = arrays(np.uint8, st.tuples(st.integers(1, 7), st.integers(1, 7)), elements=st.integers(0, 1))


def drawn(cells, symbols, separator=""):
    return "".join(separator.join(symbols[cell] for cell in row) + "\n" for row in cells)


def cells_and_notices(content):
    """Hypothesis cannot use caplog."""
    with patch.object(logging.getLogger("gpulife"), "handle") as handle:
        cells = read(content).pattern.to_numpy()
    return cells, " ".join(call.args[0].getMessage() for call in handle.call_args_list)


@pytest.mark.parametrize(
    ("content", "cells", "form"),
    [
        ("! two blocks\n2k3h@!\nOO10.OO\nOO10.OO\n", "OO..........OO OO..........OO", "dblife"),
        ("! a glider\n1k1h@!\n.O\n..O\nOOO3.OO\n6.OO\n", ".O...... ..O..... OOO...OO ......OO", "dblife"),
        ("#O Me\n#\n!\nOOO\n", "OOO", "plaintext"),
        (",#,,\n,,,#\n##,,\n", ".O.. ...O OO..", "plaintext"),
        ("3O\n2.O\n", "OOO ..O", "dblife"),
        ("bob\nbbo\nooo\n", GLIDER, "plaintext"),
        ("-X-\n--X\nXXX\n", GLIDER, "plaintext"),
        ("_@\n__@\n@@@\n", GLIDER, "plaintext"),
        ("##..\n##..\n....\n", "OO OO", "plaintext"),
        ("##\n##\n", "OO OO", "plaintext"),
        ("# My board\n###\n...\n#.#\n", "OOO ... O.O", "plaintext"),
        ("!Name: x\n.#.\n!between\n..#\n###\n", GLIDER, "plaintext"),
        ("[code]\n-#-\n--#\n###\n[/code]", GLIDER, "plaintext"),
        ("\u25a1\u25a0\u25a1\n\u25a1\u25a1\u25a0\n\u25a0\u25a0\u25a0\n", GLIDER, "plaintext"),
        ("\u2b1c\u2b1b\u2b1c\n\u2b1c\u2b1c\u2b1b\n\u2b1b\u2b1b\u2b1b\n", GLIDER, "plaintext"),
        (". * .\n. . *\n* * *\n", GLIDER, "matrix"),
        ("# # .\n# . #\n. # .\n", "OO. O.O .O.", "matrix"),
        ("010\n001\n111\n", GLIDER, "matrix"),
        ("0,1,0\n0,0,1\n1,1,1\n", GLIDER, "matrix"),
        ("0, 1, 0,\n0, 0, 1,\n1, 1, 1,\n", GLIDER, "matrix"),
        ('"0";"1";"0"\r\n"0";"0";"1"\r\n"1";"1";"1"', GLIDER, "matrix"),
        ("0,0;1,0;0,0\n0,0;0,0;1,0\n1,0;1,0;1,0\n", GLIDER, "matrix"),
        ("FALSE,TRUE,FALSE\nFALSE,FALSE,TRUE\nTRUE,TRUE,TRUE\n", GLIDER, "matrix"),
        ("\t1\t\n\t\t1\n1\t1\t1\n", GLIDER, "matrix"),
        ("x,x,\n,,\n,,x\n", "OO. ... ..O", "matrix"),
        ("[[0 1 0]\n [0 0 1]\n [1 1 1]]\n", GLIDER, "matrix"),
        ("[[0, 1, 0],\n [0, 0, 1],\n [1, 1, 1]]\n", GLIDER, "matrix"),
        ("1 1 1\n", "OOO", "matrix"),
        ("* * *\n", "O.O.O", "plaintext"),
        ("5;4\n6;5\n", "O. .O", "Life 1.06"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_can_be_read_one_way_gives_no_notice(content, cells, form, caplog):
    source = read(content)
    np.testing.assert_array_equal(source.pattern.to_numpy(), picture(cells))
    assert (source.format, caplog.text) == (form, "")


@pytest.mark.parametrize(
    ("content", "cells", "doubt"),
    [
        ("3 3\n0 1 0\n0 0 1\n1 1 1\n", GLIDER, "line 1: '3 3' is taken as the board's size"),
        ("3\n3\n010\n001\n111\n", GLIDER, "size, not as cells. The same goes for 1 more, up to line 2"),
        ("10\n0100000000\n0010000000\n1110000000\n", GLIDER, "'10' is taken as the board's size"),
        ("Generation 1:\n4 8\n.*.\n..*\n***\n", GLIDER, "'Generation 1:' is taken as a title"),
        ("3, 3\n0,0\n1,0\n", "OO.. .... .... ...O", "'3, 3' is read as a live cell's x and y. If it is"),
        ("0 1\n1 0\n1 1\n", ".O OO", "Each line is read as a live cell's x and y"),
        ("1 1\n1 1\n", "OO OO", "read as rows of two cells"),
        ("a,b,c\n0,1,0\n0,0,1\n1,1,1\n", GLIDER, "'a,b,c' is taken as a title"),
        ("sep=;\n0;1;0\n0;0;1\n1;1;1\n", GLIDER, "'sep=;' is taken as a title"),
        ("0,1,2\n0,1,0\n0,0,1\n1,1,1\n", GLIDER, "'0,1,2' is taken as a title"),
        (",0,1,2\n0,0,1,0\n1,0,0,1\n2,1,1,1\n", GLIDER, "taken as the rows' labels"),
        (",0,1\n0,0,1\n1,1,1\n", ".O OO", "taken as the rows' labels"),
        ("F,T,F\nF,F,T\nT,T,T\n", GLIDER, "'T' is read as a live cell"),
        ("DAD\nDDA\nAAA\n", GLIDER, "'A' is read as a live cell"),
        ("0,1\n0,0,1\n1,1,1\n", GLIDER, "line 2: The rows differ in length"),
        ("0,1,0\n\n0,0,1\n1,1,1\n", GLIDER, "line 2: Empty lines are skipped"),
        ("0,1,0\n0,,1\n1,1,1\n", GLIDER, "line 2: Some fields are empty"),
        ("OXO\nOOX\nXXX\n", GLIDER, "'X' is read as a live cell, and 'O' as a dead one"),
        ("DLDD\nDDLD\nLLLD\n", GLIDER, "'L' is read as a live cell, and 'D' as a dead one"),
        (".$.\n..$\n$$$\n", GLIDER, "'$' is read as a live cell"),
        ("!!.\n!!.\n...\n", "OO OO", "'!' is read as a live cell"),
        (" #\n  #\n###\n", GLIDER, "Rows are indented unevenly"),
        (" .\n  .\n...\n", GLIDER, "Rows are indented unevenly"),
        (".O.\n#.O\nOOO\n", ".O. OOO", "line 2: This line looks like cells"),
        ("####\n::::\n####\n", "OOOO .... OOOO", "'#' is read as a live cell, and ':' as a dead one"),
        ("#aa\n#aa\naaa\n", "O O", "'#' is read as a live cell, and 'a' as a dead one"),
        ("---\n!!!\n!!!\n", "OOO OOO", "'!' is read as a live cell"),
        ("#OO\nOOO\nOOO\n", "OOO OOO", "line 1: This line looks like cells"),
        ("OOO\nOOO\n#OO\n", "OOO OOO", "line 3: This line looks like cells"),
        ("OO\n#O\nOO\n", "OO OO", "line 2: This line looks like cells"),
        ("#DIV/0!,1,0\n0,0,1\n1,1,1\n", "..O OOO", "line 1: This line looks like cells"),
        ("0;1;0\n#N/A;0;1\n1;1;1\n", ".O. OOO", "line 2: This line looks like cells"),
        ("x,,\n,,x\n,,x\n", "O.. ..O ..O", "',' is read as a separator"),
        ("###\nOOO\n", "OOO", "line 1: This line looks like cells"),
        ("#######\n.#.\n..#\n###\n", GLIDER, "line 1: This line looks like cells"),
        ("#Life 1.05\n#P 0 0\n##.\n**\n", "OO", "line 3: This line looks like cells"),
        ("-X-\n--X\nx = 1, y = 1\no!", "O", "line 1: '-X-' is taken as a title"),
        ("0 1 0\n#Life 1.06\n0 0\n", "O", "line 1: '0 1 0' is taken as a title"),
        ("bo\n3o!", "OOOO", "line 1: There is no $, so the lines are joined"),
        ("x = 2, y = 2\noo\noo!", "OOOO", "line 2: There is no $, so the lines are joined"),
        ("o!\n2o$2o!\n", "O", "line 2: Another pattern starts here"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_is_dropped_joined_or_guessed_is_said(content, cells, doubt, caplog):
    np.testing.assert_array_equal(read(content).pattern.to_numpy(), picture(cells))
    assert doubt in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1,0\n0,2,1\n1,1,1\n", "line 2: '2' is not a cell: expected 0 for a dead one, or 1 for a live"),
        ("0,255,0\n0,0,255\n", "line 1: '255' is not a cell"),
        ("NaN,1,0\n0,0,1\n1,1,1\n", "line 1: 'NaN' is not a cell"),
        ("@RULE Mine\n@TABLE\n010\n001\n", "is a rule table"),
        ("0 1 0\n0 0.5 1\n", "line 2: '0.5' is not a cell"),
        ("010\n021\n111\n", "line 2: '2' is not a cell"),
        ("-X-\n--X\nXQX\n", "line 3: 'Q' is not a cell: expected - for a dead one, or X for a live one"),
        (".#.\n##?\n", r"line 2: '\?' is not a cell"),
        ("5 5\n1 2 3\n4 5\n", "line 2: Expected a cell's x and y"),
        ("! x\n1k@!\n2O\n12\nO\n", "line 4: Expected a row such as 3.2O.O, not '12'"),
        ("! x\n1k@!\n2O\n5l@!\nO\n", "line 4: Expected a row such as"),
        ("no\n", "line 1: Expected an RLE header"),
        ("####\n# A banner\n####\n", "holds no pattern"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_damaged_board_is_refused_with_the_line_and_the_cause(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@settings(max_examples=5 * settings().max_examples)
@given(
    boards,
    st.sampled_from([*(dead + live for dead in ".-_" for live in "O*X#@ox+1"), "01", "bo"]),
    st.sampled_from(["", ",", ";", "\t", " ", ", "]),
    st.sampled_from(["", "# A board\n", "A board\n"]),
)
def test_any_board_in_the_usual_characters_is_read_rightly(cells, symbols, separator, top):
    # Two columns of numbers could be x and y, and one character alone says too little.
    assume(cells.any() and not cells.all() and not (symbols == "01" and separator and cells.shape[1] == 2))
    found, said = cells_and_notices(top + drawn(cells, symbols, separator))
    np.testing.assert_array_equal(found, trimmed(cells))
    assert bool(said) == (top == "A board\n")


@settings(max_examples=5 * settings().max_examples)
@given(
    boards, st.lists(st.characters(min_codepoint=33, max_codepoint=126), min_size=2, max_size=2, unique=True)
)
@example(picture("OOOO .... OOOO"), [":", "#"])
@example(picture("O.. O.. O.."), [",", "b"])
@example(picture("OOOO ..O. OOO."), [";", "#"])
@example(picture("OOO OOO ..."), ["a", "#"])
@example(picture("O.. ... ..."), ["O", "#"])
@example(picture("... ... O.."), ["O", "#"])
@example(picture("O.. ... ..."), ["C", "#"])
def test_no_row_in_any_two_characters_is_lost_silently(cells, symbols):
    """Which of the two is alive is a matter of taste, but the rows are not."""
    assume(min(cells.shape) > 2 and cells.any() and not cells.all())
    assume(not re.fullmatch(r"((.)([,;]\2)+\n)\1+", drawn(cells, symbols)))  # a matrix such as 0,0,0
    try:
        found, said = cells_and_notices(drawn(cells, symbols))
    except ValueError:
        assert {*symbols} & {*"123456789!$="}
    else:
        assert said or any(np.array_equal(found, trimmed(each)) for each in (cells, 1 - cells))


@pytest.mark.parametrize(
    ("symbols", "separator"), [(".#", ""), ("-X", ""), (".O", ""), (".#", " "), ("01", ",")]
)
def test_the_first_live_cell_may_come_far_down(symbols, separator, caplog):
    cells = np.zeros((400, 5), np.uint8)
    cells[390:393, :3] = picture("OO. O.O .O.")
    with patch("gpulife.formats.text._CHUNK", 100):
        world = load(drawn(cells, symbols, separator), width=5, height=400)
    np.testing.assert_array_equal(world.to_numpy(), cells)
    assert caplog.text == ""


@pytest.mark.parametrize("chunk", range(300, 326))
def test_what_numpy_saves_by_default_is_read_wherever_a_long_line_is_cut(chunk):
    cells, file = np.random.default_rng(0).integers(0, 2, (4, 30)), io.StringIO()
    np.savetxt(file, cells)
    with patch("gpulife.formats.text._CHUNK", chunk):
        np.testing.assert_array_equal(read(file.getvalue()).pattern.to_numpy(), trimmed(cells))


@settings(max_examples=5 * settings().max_examples)
@given(boards, st.sampled_from(["a.csv", "a.csv.gz"]))
def test_a_saved_matrix_is_the_whole_grid_for_numpy_and_for_us(cells, name):
    height, width = cells.shape
    content = saved(gpulife.World.from_array(cells, engine="numpy"), name)
    if name == "a.csv":
        np.testing.assert_array_equal(np.loadtxt(io.BytesIO(content), delimiter=",", ndmin=2), cells)
    np.testing.assert_array_equal(load(content, width=width, height=height).to_numpy(), cells)
    assert cells_and_notices(content)[1] == ""
