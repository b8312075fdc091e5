"""Every format, clean, as people really save it, and damaged."""

import gzip
import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulife
from gpulife.errors import InputError, TooLargeError
from gpulife.formats.records import Notes
from tests.engines import picture
from tests.formats.samples import NOTES, SHAPE, TEXTS, damaged, load, npy, png, read


def in_cells(change):
    return lambda text: re.sub(r"(?m)^[^#!\n].*", lambda line: change(line[0]), text)


HABITS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian, no mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "latin-1": lambda text: text.encode("latin-1"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "upper case": in_cells(str.upper),
    "lower case": in_cells(str.lower),
    "blank lines round it": lambda text: f"\n \n{text}\n\n",
    "indented": lambda text: re.sub("(?m)^", "\t ", text),
    "indented but for the first row": in_cells(lambda line: line if line.startswith("OOO") else "  " + line),
    "trailing spaces": lambda text: text.replace("\n", " \xa0\n"),
    "no last line break": str.rstrip,
    "a title": lambda text: f"Code: Select all\n\n{text}",
    "forum tags": lambda text: f"[code]{text.rstrip()}[/code]",
    "a forum post": lambda text: f"Here it is: [code]{text}[/code]\nboo, a box",
    "an end-of-file mark": lambda text: text + "\x1a",
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("form", TEXTS)
def test_every_format_as_people_save_it(form, habit):
    source = read(HABITS[habit](TEXTS[form]))
    np.testing.assert_array_equal(source.pattern.to_numpy(), SHAPE)
    assert (source.format, source.corner, source.notes) == (form, (-7, -2), NOTES)


@pytest.mark.parametrize("form", TEXTS)
def test_a_clean_file_gives_no_notice_wherever_its_blocks_end(form, caplog):
    for chunk in range(36, 60):
        with patch("gpulife.formats.text._CHUNK", chunk):
            source = read(TEXTS[form] + "#C Last\n")
        np.testing.assert_array_equal(source.pattern.to_numpy(), SHAPE)
        assert source.notes.comments == (*NOTES.comments, "Last")
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        (".*\n..*\n***", ".O. ..O OOO"),
        (" O\n  O\nOOO\n", ".O. ..O OOO"),
        ("!Boo\nOO\n!between\nO\n", "OO O."),
        ("." * 60 + "O\n" + "." * 59 + "O\n", ".O O."),
        ("***\nx = 2, y = 1\n2o!", "OO"),
        ("x = 3, y = 2\noxo$2*y!", "OOO OOO"),
        ("#Life 1.05\n#P\n**\n\n*\n#P 0 0\n.**\n", "OOO O.."),
        ("#Life 1.05\n*.*\n", "O.O"),
        ("b*$2b*$3*!", ".O. ..O OOO"),
        ("2b\no$xyo!", "..O OOO"),
        ("BOOO!\nx = 2, y = 1, h = 2, v = 3, rule = B3/S23, gen = 4 # old\n2o!", "OO"),
        *((f"{title}\n.O\nO\n", ".O O.") for title in ("25P3H1V0.1", "p46", "2x2", "Bob", "Octagon")),
        ("#P 1 1\n*\n#P -1 1\n*\n", "O.O"),
        ("0 0\n2,0\n0 0\n+1\t1\n", "O.O .O."),
        ("[M2]\n.*$*\n", ".O O."),
        ("[M2]\n1 0 1 1 0\n2 0 1 0 1\n", ".O O. .O O."),
        ("xq4_153", "OOO ..O .O."),
        ("xs12_g8o653z11", "....OO ...O.O ...OO. .OO... O.O... OO...."),
        ("xp2_1w1x1y01zz1", "O..O...O....O " + "............. " * 9 + "O............"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_the_corners_of_each_format(content, cells):
    np.testing.assert_array_equal(read(content).pattern.to_numpy(), picture(cells))


@pytest.mark.parametrize(
    ("content", "rule", "generation"),
    [
        ("#Life 1.05\n#R 23/36\n#P 0 0\n*\n", "B36/S23", 0),
        ("#Life 1.06\n#R B2-a/S12\n0 0\n", "B2-a/S12", 0),
        ("[M2]\n#R B2/S34H\n#G 12345678901234567890\n*$\n", "B2/S34H", 12345678901234567890),
        ("#r23/36\nx = 1, y = 1\no!", "B36/S23", 0),
        ("[M2]\n#RB36/S23\n#G7\n*$\n", "B36/S23", 7),
        ("#Life 1.05\n#R 23/36\n#N\n*\n", "B3/S23", 0),
        ("#R ref: http://a.b/c\n#R 23/36\nx = 1, y = 1\no!", "B3/S23", 0),
        ("#R 3 4\n#P -1 -1\nx = 1, y = 1\no!", "B3/S23", 0),
        ("x = 1, y = 1, rule = Day & Night\no!\n#r 23/36\n#CXRLE Gen=5", "B3678/S34678", 0),
    ],
)
def test_rules_and_generations(content, rule, generation):
    world = load(content, width=20, height=20)
    assert (world.rule, world.generation, world.population) == (rule, generation, 1)


@pytest.mark.parametrize(
    ("content", "rule", "has_walls"),
    [
        ("x = 6, y = 1, rule = LifeHistory\nABCD2E!", "B3/S23", False),
        ("x = 6, y = 1, rule = lifesuper:T8,8\nAFpAH2W!", "B3/S23", True),
        ("#MCell 4\n#GOLLY LifeHistory\n#L AFCD2E", "B3/S23", True),
        ("x = 6, y = 1, rule = B36/S23History\nA.CD2A$!", "B36/S23", False),
        (
            "[M2]\n#R LifeHistory\n1 1 6 0 2\n1 3 4 0 0\n1 5 1 0 0\n2 1 2 0 0\n2 3 0 0 0\n3 4 5 0 0",
            "B3/S23",
            True,
        ),
    ],
)
def test_annotated_files_load_as_their_live_cells_with_a_notice(content, rule, has_walls, caplog):
    world = load(content, width=8, height=8)
    assert world.read(**world.bounding_box._asdict()).tolist() == [[1, 0, 1, 0, 1, 1]]
    assert world.rule == rule
    assert "annotations are dropped" in caplog.text
    assert ("has walls (state 6)" in caplog.text) == has_walls


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ("!Name: x\n\nOO\n\nO\n\nO\n", "line 4: Every second line is empty"),
        ("My glider\n.O\n..O\nOOO\n", "line 1: 'My glider' is taken as a title"),
        ("x = 1, y = 1\no!\n\nx = 2, y = 1\n2o!", "line 4: Another pattern starts here"),
        ("[M2]\n*$\n.*$\n4 1 0 0 0\n", "line 3: Node 2 is never used"),
        ("#R 23/36\nx = 1, y = 1\no!", "line 1: As in Golly, #R does not give the rule"),
        ("\tOO\n    OO\n", "line 1: Rows are indented unevenly"),
        ("#Life 1.05\n*\n#P 3 3\n", "line 3: The last #P has no rows"),
        ("[code]\n.O\n[/code]\nOO", "line 3: What follows [/code] is ignored"),
        ("3o!" + "a\n" * 200_001, "The rest is ignored"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_could_be_read_two_ways_is_said(content, doubt, caplog):
    assert read(content).pattern.population
    assert doubt in caplog.text


@pytest.mark.parametrize("content", ["[M2]\n#R B3/S23\n", "#Life 1.05\n#D x\n", "#Life 1.06\n#D x\n"])
def test_a_file_that_ends_before_its_cells_is_doubted(content, caplog):
    assert read(content).pattern.population == 0
    assert "line 2: The file has no cells, so it may be cut short" in caplog.text


def test_indentation_does_not_move_a_picture_without_dots():
    assert read("#Life 1.05\n  #P 0 0\n  ***\n  * *\n").corner == (0, 0)


def test_a_mark_is_told_from_the_first_letter_of_a_word():
    notes = read("#Created by me\n#CTight\n#NGlider\n#Note\n3o!").notes
    assert notes == Notes("Glider", None, ("Created by me", "Tight", "Note"))


def test_empty_rows_under_single_spaced_comments_raise_no_doubt(caplog):
    assert read("!Name: x\nOO\n\nO\n\nO\n").pattern.height == 5
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("!Name: x\n.O\n..Q\n", "line 3: 'Q' is not a cell"),
        (".O?\n..O\nOOO\n", r"line 1: '\?' is not a cell"),
        ("!x\n.O#\n", "line 2: '#' is not a cell"),
        (".O .O\n", "line 1: The space in this row could be a dead cell or only spacing"),
        ("#Life 1.05\n#P 0 0\n*\n#P 3\n*\n", "line 4: Expected a line such as '#P -3 7'"),
        ("#Life 1.05\n#P 0 0\n*\n\n3*\n", "line 5: '3' is not a cell"),
        ("#Life 1.06\n0 0\n1 2 3\n", "line 3: Expected a cell's x and y"),
        ("#Life 1.06\n0.5 0\n", "line 2: Expected a cell's x and y"),
        ("#Life 1.06\n0 0\n\n-1", "line 4: .* may be cut short"),
        (f"#Life 1.06\n{10**30} 0\n", "line 2: .* up to 18 digits"),
        ("[M2]\n*$\n4 1 2 0 0\n", "line 3: Node 2 refers to itself"),
        ("[M2]\n*$\n4 1 3 0 0\n*$\n", "line 3: Node 2 refers to a node that does not come before it"),
        ("[M2]\n*$\n\n5 1 0 0 0\n", "line 4: Node 2 has a child of the wrong size"),
        ("[M2]\n*$\n4 1 0 0 0\n.*$\n", "line 4: Node 3 .* cut short"),
        ("[M2]\n*$\n4 1 0", "line 3: Expected a level and four children.* cut short"),
        ("[M2]\n.........*$\n", "line 2: Expected .* up to 8x8 cells"),
        ("[M2]\n$$$$$$$$*$\n", "line 2: Expected .* up to 8x8 cells"),
        ("[M2]\n999999 0 0 0 0\n", "line 2: Node 1 needs a level from 1 to 500"),
        ("[M2]\n#G many\n*$\n", "line 2: Expected a line such as '#G 100'"),
        ("[M2]\n#FRAMES 2 0 2^0\n*$\n", "line 2: This is a timeline"),
        ("[M2]\n1 0 2 0 0\n", "line 2: Node 1 has a state above 1. .* it names no rule"),
        ("[M2]\n#R WireWorld\n1 0 256 0 0\n", "line 3: Node 1 has a state above 255"),
        ("#C\nx = 3, y = 1, rule = B3/S23:T9\nAC!", "line 3: 'C' is not b or o.* its rule is 'B3/S23'"),
        ("2.A$3C!", "line 1: 'C' is not b or o.* give a rule that has them"),
        ("x = 3, y = 1, rule = /2/3\nA$\nZ!", "line 3: 'Z' is not RLE: expected a count, a dot, a state's"),
        *(
            (f"x = 3, y = 1, rule = /2/256\nA$\n{end}", "line 3: A letter from p to y")
            for end in ("yP!", "p!", "p2A", "ppA")
        ),
        ("x = 3, y = 1, rule = /2/256\nA2p", "ends inside a run"),
        ("@RULE Foo\n@TABLE\n", "a rule table, not a pattern"),
        ("x = 3, y = 1, rule = LifeHistory\nA$\nyA!", "line 3: 'y' is not RLE"),
        ("x = 3, y = 1, rule = B3/S23bo$3o!", "line 1: The rule runs on into the cells"),
        ("Glider\n#C\nxx = 3, y = 3\n3o!", "line 3: Expected an RLE header"),
        ("#Life 1.06 0 0 1 0", "line 1: .* lost its line breaks"),
        ("xs4_3", "line 1: .* spells 2 cells, not 4"),
        ("xp2_7y", "line 1: .* every y needs one more"),
        ("yl144_1_16_afb5f3db909e60548f086e22ee3353ac", "does not spell out its cells"),
        ("xs4_33\nxp2_7\n", "line 2: Expected nothing after the apgcode"),
        ("#MCell 4.00\n#L 3A\n2A$\n", "line 3: Expected a line that starts with #L"),
        ("#MCell 4.00\n#L 3Ao$\n", "line 2: Expected a count .* not 'o.'"),
        ("#MCell 4.00\n#L jP\n", "line 2: Expected a count"),
        (f"#MCell 4.00\n#L {10**12}A\n", "line 2: Expected a count of up to 12 digits"),
        ("#MCell 4.00\n#BOARD 20\n#L A\n", "line 2: Expected a size such as"),
        ("#MCell 4.00\n#WRAP yes\n#L A\n", "line 2: #WRAP must be 0 or 1"),
        ("<!DOCTYPE html>\n<html>\n", "a web page"),
        (b"PK\x03\x04", "a zip"),
        (gzip.compress(b"3o!", mtime=0)[:-5], "cut short: its gzip data"),
        (gzip.compress(b"3o!", mtime=0)[:-5] + b"\0" * 5, "damaged: its gzip data"),
        (gzip.compress(gzip.compress(b"3o!", mtime=0), mtime=0), "twice"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_files_are_refused_with_the_line_and_the_cause(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


_SAMPLES = [
    *(text.encode() for text in TEXTS.values()),
    b"[M2]\n#R LifeHistory\n#G 1\n1 1 6 0 2\n2 1 1 0 0\n3 2 0 0 2\n4 3 3 0 0\n",
    b"#CXRLE Pos=1,-2 Gen=3\nx = 14, y = 4, rule = B36/S23:P30,30\n12obo2$2bobo$o!",
    gzip.compress(TEXTS["RLE"].encode(), mtime=0),
    npy(SHAPE),
    png(),
]


@pytest.mark.parametrize("content", _SAMPLES, ids=[*TEXTS, "states", "position", "gzip", "npy", "png"])
@settings(max_examples=4 * settings().max_examples)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_file_loads_or_is_refused_in_our_words(content, random):
    content = damaged(content, random)
    try:
        world = load(content, width=40, height=40)
    except (InputError, TooLargeError) as error:
        assert str(error).isprintable()
    else:
        assert world.population == read(content).pattern.population


def test_words_are_made_safe_for_terminals_and_files():
    notes = read("#N a\x1b[2Jb\x85x = 9\u2028c\n#C \x07\u202e\x9b\nx = 1, y = 1\no!").notes
    assert notes == Notes("a\ufffd[2Jb x = 9 c", None, ("\ufffd" * 3,))
    assert Notes("a\nx = 9, y = 9\r3o!").encoded("#N ", "#O ", "#C ") == b"#N a x = 9, y = 9 3o!\n"


def test_text_after_the_end_is_comment():
    assert read("#C Above\nx = 1, y = 1\no! Beside\n\n#O Me\nBelow").notes == Notes(
        None, "Me", ("Above", "Beside", "Below")
    )


def test_an_apgcode_or_a_near_miss_as_a_name():
    np.testing.assert_array_equal(gpulife.pattern("XS6_696").to_numpy(), picture(".O. O.O O.O .O."))
    assert gpulife.pattern("Gosper glider gun").population == 36
    for typed, meant in {"glidr": "glider", "gosper": "gosper-gun", "eden": "garden-of-eden"}.items():
        with pytest.raises(FileNotFoundError, match=f"Did you mean {meant}\\?"):
            gpulife.pattern(typed)
