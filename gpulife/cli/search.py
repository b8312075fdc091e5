"""`gpulife search`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from gpulife.cli import options
from gpulife.cli.hardware import HardwareOptions
from gpulife.cli.output import exit_unless_whole, print_result, print_table, say
from gpulife.cli.progress import TerminalReporter, counting_bar
from gpulife.cli.reports import print_census
from gpulife.system.defaults import DEFAULT_RULE, DEFAULT_SYMMETRY
from gpulife.system.signals import Interruptions
from gpulife.system.timing import describe_rate
from gpulife.system.values import parse_count, parse_interval


def _symmetries(incomplete: str) -> list[str]:
    from gpulife.cells.catagolue import SYMMETRIES

    return [name for name in SYMMETRIES if name.startswith(incomplete)]


def search(
    *,
    count: Annotated[str, typer.Option(metavar="N", help="How many soups: 1000, 1e6.")] = "1000",
    symmetry: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Catagolue's: C1, C2_4, D4_+4, 8x32...", autocompletion=_symmetries
        ),
    ] = DEFAULT_SYMMETRY,
    root: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The seeds are this and 0, 1, 2... Default: drawn fresh."),
    ] = None,
    rule: Annotated[
        str, options.rule_option(DEFAULT_RULE, "Any of two states on 3x3 cells, such as B36/S23.")
    ] = DEFAULT_RULE,
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="FILE.csv", help="A row for each object, with sample soups."),
    ] = None,
    checkpoint: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.json", help="Save the search there as it goes, and pick it up from there."
        ),
    ] = None,
    checkpoint_every: Annotated[
        str | None, typer.Option(metavar="TIME", help="Between checkpoints: 90s, 10m, 1h. Default: 5m.")
    ] = None,
    runs_on: HardwareOptions,
    as_json: options.Json = False,
) -> None:
    """Count the objects that Catagolue's soups leave.

    \b
    Examples:
      gpulife search --count 1e4
      gpulife search --count 1e4 --symmetry D4_+4 --root k_abc -o census.csv
      gpulife search --count 1e7 --checkpoint search.json
      gpulife search --count 200 --rule B36/S125 --json
    """
    from gpulife.runs.search import SearchOptions, SearchRun

    asked = SearchOptions(
        count=parse_count(count, "--count", least=1),
        symmetry=symmetry,
        root=root,
        rule=rule,
        output=None if output is None else Path(output),
        checkpoint=None if checkpoint is None else Path(checkpoint),
        checkpoint_seconds=None
        if checkpoint_every is None
        else parse_interval(checkpoint_every, "--checkpoint-every", "90s or 10m"),
        hardware=runs_on.parsed(has_census=True),
    )
    run = SearchRun(asked, reporter := TerminalReporter())

    def announce(code: str, seed: str) -> None:
        from gpulife.analysis.objects.common_names import COMMON_NAMES

        name = f"{code} ({COMMON_NAMES[code]})" if code in COMMON_NAMES else code
        say(f"Found {name}: {_view_command(symmetry, seed, run.progress.rule)}")

    with run.opened(), Interruptions(heeds_warnings=checkpoint is not None) as interruptions:
        first = run.progress.count

        def done() -> int:
            return run.progress.count - first

        with counting_bar(done, run.total - first, done, "soups"):
            run.count(announce, interruptions)
        if run.progress.count < run.total:
            ending = "Interrupted" if interruptions.count else "Stopped"
            say(f"{ending} after {run.progress.count:,} of {run.total:,} soups.")
        run.write_files()
    print_result(run.result(), as_json, _print_in_words, was_interrupted=bool(interruptions.count))
    exit_unless_whole(reporter.has_failed, bool(interruptions.count))


def _view_command(symmetry: str, seed: str, rule: str) -> str:
    from gpulife.formats import soup_names

    words = ["gpulife", "view", soup_names.encode(symmetry, seed)]
    return shlex.join(words + ["--rule", rule] * (rule != DEFAULT_RULE))


def _print_in_words(result: dict[str, Any]) -> None:
    from gpulife.analysis.search.names import NOTES

    rows: list[tuple[str, ...]] = [
        ("Soups", f"{result['count']:,} of symmetry {result['symmetry']}, under {result['rule']}"),
        ("Root", result["root"]),
        ("Engine", f"{result['engine']} ({result['device']})"),
    ]
    if not result["count"]:
        return print_table(rows)
    rate = describe_rate(result["count"] / result["seconds"], "soups")
    print_table([*rows, ("Speed", f"{rate}, for {result['seconds']:,.3f} s")])
    seeds = {code: samples[0] for code, samples in result["samples"].items()}
    notes = {code: count for code, count in result["census"].items() if code.startswith(NOTES)}
    objects = {code: count for code, count in result["census"].items() if code not in notes}
    print()
    print_census(objects, seeds)
    if notes:
        print()
        noted = [(f"{count:,}", seeds[note], note) for note, count in notes.items()]
        print_table([("Soups", "First seed", "Note"), *noted])
    if objects:
        rarest = seeds[list(objects)[-1]]
        print(f"\nTo watch a soup: {_view_command(result['symmetry'], rarest, result['rule'])}")
    return None
