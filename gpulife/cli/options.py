"""Options that several commands declare alike."""

from typing import Annotated, Any

import typer

from gpulife.cli import completion


def choice(choices: str, help: str) -> Any:
    """They are written a|b|c. Whatever uses the value checks it, and says the same as it does to Python."""
    return typer.Option(metavar=choices, help=help, autocompletion=completion.one_of(choices))


def pattern_argument(more_help: str = "") -> Any:
    help = f"A file, - for standard input, a built-in name or an apgcode. {more_help}".strip()
    return typer.Argument(metavar="PATTERN", help=help, autocompletion=completion.patterns)


def rule_option(default: str) -> Any:
    help = f"Such as B36/S23 or HighLife. Default: {default}."
    return typer.Option(
        "--rule", metavar="RULE", help=help, autocompletion=completion.rules, show_default=False
    )


EDGES = "torus|dead|infinite"

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
