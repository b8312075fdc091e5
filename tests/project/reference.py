"""Write docs/reference/python.md from the docstrings: `python -m tests.project.reference`."""

import inspect
import re
import textwrap

import gpulife
from tests import ROOT

PAGE = ROOT / "docs" / "reference" / "python.md"
ORDER = [
    *("World", "load", "pattern", "Pattern", "Identification", "step", "run", "RunResult"),
    *("observe", "until_stable", "Stability", "soups", "Soups", "search", "SearchResult"),
]
SECTIONS = {"Args:": "Arguments", "Attributes:": "Attributes", "Raises:": "Raises"}
INTRODUCTION = (
    "These are all the public names of the package `gpulife`, besides `__version__`. Its submodules are "
    "private. This page is made from the docstrings, by `python -m tests.project.reference`."
)


def wrapped(text, width=120, indent=""):
    options = {"break_long_words": False, "break_on_hyphens": False, "subsequent_indent": indent}
    # A line that began with one of these would be taken for a list or a quotation.
    text = re.sub(r" (?=([-+*>]|\d+[.)]) )", "\0", " ".join(text.split()))
    return textwrap.fill(text, width, **options).replace("\0", " ")


def heading(name):
    """Without the word, `pattern` and `Pattern` would share an anchor."""
    return f"class {name}" if name[0].isupper() else name


def links(names, owner=""):
    anchors = {name: (owner + heading(name)).lower().replace(" ", "-") for name in names}
    return wrapped(" · ".join(f"[`{name}`](#{anchor})" for name, anchor in anchors.items()))


def listed(title, entries):
    items = (
        wrapped(f"- {', '.join(f'`{name}`' for name in names.split(', '))}: {text}", indent="  ")
        for names, text in entries
    )
    return f"**{title}**\n\n" + "\n".join(items)


def described(thing):
    for paragraph in inspect.getdoc(thing).split("\n\n"):
        head, _, body = paragraph.partition("\n")
        if head in SECTIONS:
            entries = re.split(r"\n(?=\S)", textwrap.dedent(body))
            yield listed(SECTIONS[head], (entry.split(": ", 1) for entry in entries))
        else:
            yield wrapped(paragraph)


def signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    call = f"{name}{inspect.Signature(bare)}".replace("'", '"')
    return f"```text\n{wrapped(call, 100, '    ')}\n```"


def section(name):
    thing = getattr(gpulife, name)
    members = {key: value for key, value in vars(thing).items() if key[0] != "_"}
    properties = {key: inspect.getdoc(each) for key, each in members.items() if isinstance(each, property)}
    methods = [key for key in members if callable(getattr(thing, key))]
    yield f"## {heading(name)}"
    if name == "World" or inspect.isfunction(thing):  # the other classes are only ever returned
        yield signature(f"gpulife.{name}", thing)
    yield from described(thing)
    if properties:
        yield listed("Attributes", properties.items())
    if methods:
        yield f"**Methods**\n\n{links(methods, name)}"
    for key in methods:
        yield f"### {name}.{key}"
        owner = name if isinstance(members[key], classmethod) else name.lower()
        yield signature(f"{owner}.{key}", getattr(thing, key))
        yield from described(getattr(thing, key))


def page():
    names = sorted(gpulife.__all__, key=ORDER.index)
    blocks = ["# Python reference", links(names), wrapped(INTRODUCTION)]
    return "\n\n".join([*blocks, *(block for name in names for block in section(name))]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
