"""Options that several commands declare alike.

What the shell offers for a value. Where that is nothing, it offers files.
"""

import glob
import os
import re
from collections.abc import Callable
from typing import Annotated, Any

import typer


def choice(choices: str, help: str) -> Any:
    """They are written a|b|c. Whatever uses the value checks it, and says the same as it does to Python."""
    return typer.Option(metavar=choices, help=help, autocompletion=one_of(choices))


def pattern_argument(more_help: str = "") -> Any:
    help = f"A file, - for standard input, a built-in name or an apgcode. {more_help}".strip()
    return typer.Argument(metavar="PATTERN", help=help, autocompletion=patterns)


def rule_option(default: str) -> Any:
    help = f"Such as B36/S23 or HighLife. Default: {default}."
    return typer.Option("--rule", metavar="RULE", help=help, autocompletion=rules, show_default=False)


EDGES = "torus|dead|infinite"

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def one_of(choices: str) -> Callable[[str], list[str]]:
    """They are written as in the help: a|b|c."""

    def complete(incomplete: str) -> list[str]:
        return [each for each in choices.split("|") if each.startswith(incomplete)]

    return complete


def patterns(incomplete: str) -> list[str]:
    from gpulife.formats.catalogue import CATALOGUE

    names = [name for name in CATALOGUE if name.startswith(incomplete)]
    files = glob.glob(f"{glob.escape(incomplete)}*") if names else []  # noqa: PTH207
    # The shell would split any other name, or run part of it.
    plain = [name for name in sorted(files) if re.fullmatch(r"[\w.+-]+", name)]
    return names + [name + os.sep * os.path.isdir(name) for name in plain]  # noqa: PTH112


def rules(incomplete: str) -> list[str]:
    from gpulife.rules.parsing import NAMED_RULES

    return [name for name in NAMED_RULES if name.isalnum() and name.startswith(incomplete)]
