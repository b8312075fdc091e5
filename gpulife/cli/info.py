"""`gpulife info`."""

import io
import json
import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer

from gpulife.cli import options
from gpulife.cli.output import describe_grid, print_table


def info(
    pattern: Annotated[
        str,
        typer.Argument(
            metavar="PATTERN", help="A file, - for standard input, a built-in name or an apgcode."
        ),
    ],
    as_json: options.Json = False,
) -> None:
    """Describe a pattern, without putting it on a grid."""
    from gpulife.settings import own_grid, resolve_rule

    source = options.read_source(pattern)
    rule, grid, cells = resolve_rule(None, source), own_grid(source), source.pattern
    facts = {
        "format": source.format,
        "rule": rule,
        "grid": asdict(grid) if grid else None,
        "size": {"width": cells.width, "height": cells.height},
        "population": cells.population,
        "generation": source.generation,
        **asdict(source.notes),
    }
    if as_json:
        print(json.dumps(facts))
    else:
        _print_facts(facts)


def _print_facts(facts: dict[str, Any]) -> None:
    rows: list[tuple[str, ...]] = [
        *((key.title(), facts[key]) for key in ("name", "author") if facts[key]),
        ("Format", facts["format"]),
        ("Rule", facts["rule"]),
        ("Grid", describe_grid(**facts["grid"]) if facts["grid"] else "none"),
        ("Size", "{width}x{height}".format(**facts["size"])),
        ("Population", f"{facts['population']:,}"),
        ("Generation", f"{facts['generation']:,}"),
    ]
    rows += [("" if index else "Comments", comment) for index, comment in enumerate(facts["comments"])]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may have letters that the terminal lacks
    print_table(rows)
