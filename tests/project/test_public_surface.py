"""What programs may rely on. `public_surface.txt` may gain lines, but none may change or go."""

import dataclasses
import inspect
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import gpulife
from gpulife.cli.app import app, syntax_of
from tests import ROOT
from tests.command import invoke
from tests.project import reference

PINNED = ROOT / "tests" / "public_surface.txt"
FIRST_PATTERNS = ROOT / "tests" / "project" / "first-release-patterns.pickle"
FREE_KEYS = ".census", ".finds", ".samples", ".engines", ".states"
REPORTS = {
    "run": "run block --size 8 --until-stable --census",
    "soups": "soups --count 4 --size 16 --seed 1 --census",
    "search": "search --count 1 --root k_abc",
    "identify": "identify '3o$o!'",
    "info": "info glider.rle",
    "doctor": "doctor",
}


def parameters(name, function):
    for place, each in enumerate(
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ):
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"{name}({'*' if each.kind == each.KEYWORD_ONLY else place} {each.name}{default})"


def members(kind):
    fields = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    return sorted({*fields, *(name for name in dir(kind) if name[0] != "_")})


def python_surface():
    for name in gpulife.__all__:
        yield name
        thing = getattr(gpulife, name)
        if name == "World" or inspect.isfunction(thing):  # the other classes are only ever returned
            yield from parameters(name, thing)
        for member in members(thing) if inspect.isclass(thing) else ():
            yield f"{name}.{member}"
            if callable(method := getattr(thing, member, None)):
                yield from parameters(f"{name}.{member}", method)
    world = gpulife.load("glider")
    box = world.bounding_box
    yield from (f"World.bounding_box.{name}" for name in members(type(box)) if not hasattr(tuple, name))
    for name, rows in (
        ("observe", gpulife.observe(world, 0)),
        ("Soups.rows", gpulife.soups(1, width=8, height=8).rows),
    ):
        yield from (
            f"{name}[{place} {field} {rows.dtype[field]}]" for place, field in enumerate(rows.dtype.names)
        )


def flags():
    program = typer.main.get_command(app)
    for name, command in {"gpulife": program, **program.commands}.items():
        options, takes_pattern = syntax_of(
            command, command.context_class(command, **program.context_settings)
        )
        yield from [f"{name} PATTERN"] * takes_pattern
        yield from (f"{name} {option}{' VALUE' * bool(value)}" for option, value in options.items())


def keys(value, path):
    if isinstance(value, list):
        for each in value:
            yield from keys(each, f"{path}[]")
    elif isinstance(value, dict):
        for key, each in value.items():
            yield (inner := f"{path}.{'*' if path.endswith(FREE_KEYS) else key}")
            yield from keys(each, inner)


@pytest.fixture(scope="module")
def surface(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("surface"))
        patch.setattr("gpulife.api.doctor._TIMED_SECONDS", 0)
        lines = [*python_surface(), *flags()]
        assert invoke("run glider --size 8 -g 0 -o glider.rle --stats run.csv").exit_code == 0
        assert invoke("soups --count 1 --size 8 -o soups.csv").exit_code == 0
        assert invoke("search --count 1 --root k_abc -o search.csv").exit_code == 0
        for name in ("run", "soups", "search"):
            columns = Path(f"{name}.csv").read_text().split()[0].split(",")
            lines += [f"{name} CSV[{place} {column}]" for place, column in enumerate(columns)]
        for name, arguments in REPORTS.items():
            lines += keys(json.loads(invoke(f"{arguments} --json").stdout), f"{name} JSON")
    return set(lines)


def test_it_is_as_pinned(surface):
    pinned = set(PINNED.read_text().splitlines())
    assert sorted(pinned - surface) == [], "These were promised."
    assert sorted(surface - pinned) == [], "These are new. Make them private, or pin and document them."


def unsaid(lines, manual):
    as_code = " ".join(re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", manual, flags=re.DOTALL)))
    words = {word for line in lines for word in re.findall(r"[-\w]{2,}", line.partition(" = ")[0])}
    words -= {*re.findall(r"[-\w]+", as_code), "JSON", "CSV", "VALUE", "int64", "uint64", "float64"}
    return sorted(word for word in words if not word.isdecimal())


def test_the_manual_has_all_of_it(surface):
    assert unsaid(surface, "".join(page.read_text("utf-8") for page in ROOT.glob("docs/**/*.md"))) == []


def test_the_python_reference_is_up_to_date_and_whole():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run python -m tests.project.reference"
    assert unsaid(python_surface(), reference.page()) == []


def test_nothing_else_is_offered_and_each_name_says_what_it_is():
    assert sorted(dir(gpulife)) == sorted([*gpulife.__all__, "__version__"])
    for name in gpulife.__all__:
        thing = getattr(gpulife, name)
        methods = [getattr(thing, each, None) for each in members(thing)] if inspect.isclass(thing) else []
        assert all(each.__doc__ for each in (thing, *filter(callable, methods))), name
    with pytest.raises(TypeError, match=r"gpulife\.pattern"):
        gpulife.Pattern([[1]])


def test_renaming_one_result_s_fields_does_not_rename_the_next_one_s():
    for make in (
        lambda: gpulife.observe(gpulife.load("glider"), 0),
        lambda: gpulife.soups(1, width=8, height=8).rows,
    ):
        names = (rows := make()).dtype.names
        rows.dtype.names = [name.upper() for name in names]
        assert make().dtype.names == names


def test_patterns_that_the_first_release_pickled_still_load():
    patterns = pickle.loads(FIRST_PATTERNS.read_bytes())
    assert len(patterns) == 5  # of bitmaps, runs and a quadtree
    for name, pattern in patterns.items():
        assert pattern == gpulife.pattern(ROOT / "tests/stored" / name if "." in name else name), name
        assert pickle.loads(pickle.dumps(pattern)).advance(2) == pattern.advance(2)


@pytest.mark.slow
def test_they_load_before_gpulife_is_imported():
    program = "import pickle, sys; assert pickle.load(sys.stdin.buffer)['glider'].population == 5"
    subprocess.run([sys.executable, "-c", program], input=FIRST_PATTERNS.read_bytes(), check=True)


def test_results_that_a_release_pickled_still_load():
    box, stability, soups = pickle.loads((ROOT / "tests/stored/version-1-results.pickle").read_bytes())
    world, again = gpulife.load("glider"), gpulife.soups(2, width=8, height=8, seed=1, census=True)
    assert (box, stability) == (world.bounding_box, gpulife.until_stable(world, census=True))
    assert (type(soups), soups.rows.tolist(), soups.census) == (
        gpulife.Soups,
        again.rows.tolist(),
        again.census,
    )
