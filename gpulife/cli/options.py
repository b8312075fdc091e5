"""Options that several commands declare alike, and the values with which a shell completes them."""

import glob
import os
import re
from typing import Annotated, Any

import typer

EDGES = "torus|dead|infinite"
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def choice(choices: str, help: str) -> Any:
    """Declare an option with choices written as a|b|c. The library checks the value, as for Python."""

    def complete(incomplete: str) -> list[str]:
        return [each for each in choices.split("|") if each.startswith(incomplete)]

    return typer.Option(metavar=choices, help=help, autocompletion=complete)


LogAxes = Annotated[str | None, choice("x|y|xy", "Make these axes of the plot logarithmic.")]


def pattern_argument(more_help: str = "") -> Any:
    kinds = "a built-in name, an apgcode, soup:SYMMETRY:SEED or RLE in single quotes"
    help = f"A file, - for standard input, {kinds}. {more_help}".strip()
    return typer.Argument(metavar="PATTERN", help=help, autocompletion=_patterns)


def rule_option(default: str) -> Any:
    help = f"Such as B36/S23 or HighLife. Default: {default}."
    return typer.Option("--rule", metavar="RULE", help=help, autocompletion=_rules, show_default=False)


def _patterns(incomplete: str) -> list[str]:
    """Complete built-in names and files. If no name fits, offer nothing, so that the shell offers files."""
    from gpulife.formats.catalogue import CATALOGUE

    names = [name for name in CATALOGUE if name.startswith(incomplete)]
    files = glob.glob(f"{glob.escape(incomplete)}*") if names else []  # noqa: PTH207
    # The shell would split any other name, or run part of it.
    plain = [name for name in sorted(files) if re.fullmatch(r"[\w.+-]+", name)]
    return names + [name + os.sep * os.path.isdir(name) for name in plain]  # noqa: PTH112


def _rules(incomplete: str) -> list[str]:
    from gpulife.rules.names import NAMED_RULES

    return [name for name in NAMED_RULES if name.isalnum() and name.startswith(incomplete)]
