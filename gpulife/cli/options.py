"""Options that several commands declare alike, and the values with which a shell completes them."""

import glob
import os
import re
from functools import partial
from typing import Annotated, Any

import typer

from gpulife.errors import quote_path
from gpulife.system.defaults import RULES_VARIABLE

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def choice(choices: str, help: str) -> Any:
    """Declare an option with choices written as a|b|c. The library checks the value, as for Python."""

    def complete(incomplete: str) -> list[str]:
        return [each for each in choices.split("|") if each.startswith(incomplete)]

    return typer.Option(metavar=choices, help=help, autocompletion=complete)


def edges_option(default: str) -> Any:
    help = f"What lies past the edge. klein is a Klein bottle, and a sphere is square. Default: {default}."
    return choice("torus|dead|infinite|klein|cross-surface|sphere", help)


LogAxes = Annotated[str | None, choice("x|y|xy", "Make these axes of the plot logarithmic.")]


def pattern_argument(more_help: str = "") -> Any:
    kinds = "a built-in name, an apgcode, soup:SYMMETRY:SEED or RLE in single quotes"
    help = f"A file, - for standard input, {kinds}. {more_help}".strip()
    return typer.Argument(metavar="PATTERN", help=help, autocompletion=_patterns)


RULES = "Such as B36/S23, 345/2/4, WireWorld, Bosco, R5,C0,M1,S34..58,B34..45,NM or a .rule file."
RULES_WITH_GRIDS = f"{RULES} Golly's grids may follow: B3/S23:T30+7,20 is a shifted torus."


def rule_option(default: str, kinds: str = RULES_WITH_GRIDS) -> Any:
    help = f"{kinds} Default: {default}."
    return typer.Option("--rule", metavar="RULE", help=help, autocompletion=_rules, show_default=False)


def _add_rules_dirs(context: typer.Context, folders: list[str] | None) -> list[str]:
    """Put them first in the variable that names the folders of rules, until the command ends."""
    for folder in folders or ():
        if not os.path.isdir(folder):  # noqa: PTH112
            raise typer.BadParameter(f"There is no folder {quote_path(folder)}.")
        if os.pathsep in folder:
            raise typer.BadParameter(
                f"Its name has a '{os.pathsep}', so give --rule the file's path instead."
            )
    if folders:
        before = os.environ.get(RULES_VARIABLE, "")
        os.environ[RULES_VARIABLE] = os.pathsep.join([*folders, before])
        context.call_on_close(partial(os.environ.__setitem__, RULES_VARIABLE, before))
    return folders or []  # typer 0.16 takes the length of what a list's callback returns


RulesDirs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="DIR", help="Look there for .rule files. May be repeated.", callback=_add_rules_dirs
    ),
]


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
