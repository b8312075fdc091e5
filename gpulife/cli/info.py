"""`gpulife info` and `gpulife patterns`."""

import json
from dataclasses import asdict
from typing import Annotated, Any

from gpulife.cli import options
from gpulife.cli.output import print_table, say
from gpulife.cli.world_options import read_source
from gpulife.errors import shorten
from gpulife.runs.reporting import describe_grid, shape_of
from gpulife.system.defaults import DEFAULT_RULE


def info(
    pattern: Annotated[str, options.pattern_argument()],
    rule: Annotated[str | None, options.rule_option(f"the file's, or {DEFAULT_RULE}", options.RULES)] = None,
    rules_dir: options.RulesDirs = None,
    as_json: options.Json = False,
) -> None:
    """Describe a pattern, without running it. gpulife identify says what it does.

    \b
    Examples:
      gpulife info acorn
      gpulife info xq4_153 --json
    """
    from gpulife.rules.grids import parse_grid
    from gpulife.universes.recipe import own_grid, resolve_rule
    from gpulife.universes.universe import require_states

    source = read_source(pattern, rule)
    parsed, grid, cells = resolve_rule(rule, source), own_grid(source), source.pattern
    require_states(cells.highest_state, parsed, f"The pattern in {source.name}")
    if parse_grid(rule or ""):
        say("The grid in --rule has no effect: info shows the pattern's own.")
    shape = shape_of(grid) if grid else {}
    facts = {
        "format": source.format,
        "rule": str(parsed),
        "grid": {key: shape[key] for key in ("width", "height", "edges")} if shape else None,
        "surface": shape.get("surface"),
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
        ("Grid", describe_grid(**facts["grid"], surface=facts["surface"]) if facts["grid"] else "none"),
        ("Size", "{width}x{height}".format(**facts["size"])),
        ("Population", f"{facts['population']:,}"),
        ("Generation", f"{facts['generation']:,}"),
    ]
    rows += [("" if index else "Comments", comment) for index, comment in enumerate(facts["comments"])]
    print_table(rows)
    say("For its kind, period and speed, use gpulife identify.")


def patterns() -> None:
    """List the built-in patterns.

    \b
    Examples:
      gpulife patterns
      gpulife view copperhead
    """
    from gpulife.formats.catalogue import CATALOGUE

    rows: list[tuple[str, ...]] = [("Name", "Size", "Cells", "Found by", "What it is")]
    for name, entry in CATALOGUE.items():
        pattern = entry.pattern()
        size, finder = f"{pattern.width}x{pattern.height}", shorten(entry.discoverer or "", 20)
        rows.append((name, size, str(pattern.population), finder, entry.description))
    print_table(rows)
