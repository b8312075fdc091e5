"""`gpulife identify`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from gpulife.cli import options
from gpulife.cli.output import print_result, print_table, say
from gpulife.cli.progress import activity
from gpulife.cli.reports import print_census
from gpulife.cli.world_options import read_source
from gpulife.system.defaults import DEFAULT_LIMIT, DEFAULT_RULE
from gpulife.system.values import parse_count


def identify(
    pattern: Annotated[str, options.pattern_argument()],
    rule: Annotated[str | None, options.rule_option(f"the file's, or {DEFAULT_RULE}", options.RULES)] = None,
    rules_dir: options.RulesDirs = None,
    generations: Annotated[
        str | None,
        typer.Option(
            "-g", "--generations", metavar="LIMIT", help=f"How far to run it. Default: {DEFAULT_LIMIT:,}."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Say what a pattern is: its kind, period and speed, or where it settles.

    \b
    Examples:
      gpulife identify copperhead
      gpulife identify gosper-gun --json
      gpulife identify 'b2o$2o$bo!'
    """
    from gpulife.analysis import identification
    from gpulife.rules.parsing import parse_rule_for_plane
    from gpulife.universes.recipe import plane_to_identify, resolve_rule

    limit = DEFAULT_LIMIT if generations is None else parse_count(generations)
    source = read_source(pattern, rule)
    parsed = resolve_rule(None, source) if rule is None else parse_rule_for_plane(rule, source.rule_context)
    if source.grid or (source.rule or "").partition(":")[2].strip():
        say(f"The grid of {source.name} is left out. To keep it, use gpulife run with --until-stable.")
    with activity(lambda: "Identifying"):
        universe = plane_to_identify(source.pattern, parsed, source.generation % parsed.period)
        result = asdict(found := identification.identify(universe, limit))
    words = identification.kind_in_words(found, limit) + ". -g runs it further" * (found.kind == "unknown")
    result["displacement"] = result["displacement"] and dict(zip("xy", result["displacement"], strict=True))
    print_result(result, as_json, lambda result: _print_words(result, words), was_interrupted=False)


def _print_words(result: dict[str, Any], kind_in_words: str) -> None:
    kind, moves, least, most = map(result.get, ("kind", "displacement", "min_population", "max_population"))
    rows = {
        "Kind": kind_in_words,
        "Name": result["name"],
        "Rule": result["rule"],
        "Period": kind != "still life" and result["period"] and f"{result['period']:,}",
        "Speed": moves
        and result["speed"]
        and "{}, by ({x}, {y}) in a period".format(result["speed"], **moves),
        "Population": least and (f"{least:,}" if least == most else f"{least:,} to {most:,}"),
        "Heat": result["heat"] and f"{result['heat']:,.2f}",
        "Volatility": result["volatility"] and f"{result['volatility']:.2f}",
        "apgcode": result["apgcode"],
    }
    print_table([(label, text) for label, text in rows.items() if text])
    if result["census"]:
        print()
        print_census(result["census"])
