"""Write the tables of the manual and the README. It needs NVRTC, for the predictions, but no GPU.

python -m bench.tables RESULTS.json ...

Give the results of `python -m bench --all` for the CPU's tables, and those of the `rates` part for a GPU's
measured column. With no results, only the predictions are written, and a measured column is lost.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from bench import sass, sass_larger, sass_states
from bench.reports.table import figure
from bench.round import ROOT
from bench.suites import rates
from bench.timing.case import Case
from bench.timing.requirements import MissingError
from bench.timing.scope import SHORT
from gpulife.rules.parsing import parse_rule
from gpulife.rules.rule import LargerRule
from gpulife.system.atomic import atomic_write

Run = dict[str, Any]

PAGES = ROOT / "README.md", ROOT / "docs" / "performance.md"

_RATE = "cell_updates_per_second"
_PEERS = {
    "packed C": "C, a bit a cell",
    "numba stencil": "numba",
    "bgolly unbounded": "Golly's QuickLife",
    "numpy roll": "numpy",
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def machine(run: Run) -> str:
    processor, vectors, cores = (run["machine"][key] for key in ("processor", "vectors", "cores"))
    processor = processor.replace("(R)", "")
    versions = ", ".join(
        f"{name} {run['versions'][name]}" for name in ("python", "numpy", "numba", "bgolly")
    ).capitalize()
    return f"Measured on {cores} cores ({processor}, {vectors}), with {versions}."


def _by_grid(run: Run) -> tuple[list[str], dict[tuple[int, bool], list[str]]]:
    """Return the contenders' names, and their rates in 1e9 by side and by whether steps are single."""
    cores = run["machine"]["cores"]
    columns = {("gpulife cpu", cores): f"gpulife, {cores} cores", ("gpulife cpu", 1): "gpulife, one core"}
    columns |= {(peer, 1): name for peer, name in _PEERS.items()}
    found: dict[tuple[int, bool], dict[tuple[str, int], str]] = {}
    for row in run["results"]:
        if row["hardware"] == "cpu" and row["sweep"] in ("size", "one generation a call"):
            trial = found.setdefault((row["width"], row["sweep"] != "size"), {})
            trial[row["contender"], row["threads"]] = figure(row[_RATE]["median"] / 1e9)
    return [*columns.values()], {key: [each.get(who, "") for who in columns] for key, each in found.items()}


def sizes(run: Run) -> str:
    names, rows = _by_grid(run)
    return markdown(
        ["Grid", *names],
        ([f"{side}x{side}{', `step(1)`' * singly}", *row] for (side, singly), row in rows.items()),
    )


def headline(run: Run) -> str:
    names, rows = _by_grid(run)
    return markdown(names, [rows[run["method"]["peer_side"], False]])


def targets(found: Iterable[dict[str, Any]]) -> str:
    def row(target: dict[str, Any]) -> list[str]:
        name, low, high = re.sub(r"^(gpulife )?cpu[,:] ", "", target["name"]), target["low"], target["high"]
        name = name if name.startswith("gpulife") else name[0].upper() + name[1:]
        bound = f"at least {low:.3g}" if low else f"at most {high:.3g}" if high else ""
        verdict = "" if target["met"] else " **(missed)**"
        return [name.replace("*", r"\*"), figure(target["figure"]) + verdict, bound]

    return markdown(["What", "Measured", "Target"], map(row, found))


def cpu_tables(run: Run) -> dict[str, str]:
    """Return each table by the name in its marks. A part's targets have that part's name."""
    on_the_cpu = (each for each in run["targets"] if each["hardware"] != "gpu")
    by_part = {part: targets(each) for part, each in groupby(on_the_cpu, lambda each: each["part"])}
    return {"machine": machine(run), "headline": headline(run), "sizes": sizes(run), **by_part}


def _prediction(case: Case) -> list[str]:
    rule = parse_rule(case.rule)
    if isinstance(rule, LargerRule):
        compiled, alu, _, rate = sass_larger.predict(rule)
        kernel = "larger"
    else:
        choice, compiled, loop, _, rate = sass_states.predict(rule, case.grid)
        kernel, alu = choice.kernel, loop.alu_per_word
    return [kernel, str(compiled.registers), figure(alu), f"{rate / 1e12:#.2g}".removesuffix(".")]


def gpu_table(runs: Sequence[Run]) -> str:
    """The last run that has the `rates` part gives the measured column."""
    title, measured = "Measured", {}
    for run in runs:
        if found := {each["name"]: each["figure"] for each in run["targets"] if each["part"] == "rates"}:
            title, measured = f"Measured on {run['machine']['gpu']['name']}", found
    header = ["Rule", "Kernel", "Registers", "ALU instructions", f"Predicted for an {sass.H100.name}", title]
    rows = (
        [name, *_prediction(case), figure(measured[name]) if name in measured else "not yet"]
        for name, case in rates.cases(SHORT.variant_side["gpu"]).items()
    )
    return markdown(header, rows)


def with_tables(page: str, tables: dict[str, str]) -> str:
    """Replace what stands between `<!-- table: NAME -->` and `<!-- end -->`, for each name that is given."""
    return re.sub(
        r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)",
        lambda marks: f"{marks[1]}{tables[marks[2]]}\n{marks[3]}" if marks[2] in tables else marks[0],
        page,
        flags=re.DOTALL,
    )


def tables_of(runs: Sequence[Run]) -> dict[str, str]:
    if any(run["wrong"] or not run["complete"] for run in runs):
        sys.exit("A run that gave wrong cells, or was cut short, cannot go in the manual.")
    on_the_cpu = [run for run in runs if "cpu" in run["hardware"]]
    if len(on_the_cpu) > 1 or any(not run["has_all_parts"] for run in on_the_cpu):
        sys.exit("The CPU's tables come from one run of `python -m bench --all`.")
    return {"gpu": gpu_table(runs), **(cpu_tables(*on_the_cpu) if on_the_cpu else {})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", type=Path)
    try:
        tables = tables_of([json.loads(path.read_text()) for path in parser.parse_args().results])
    except (OSError, MissingError) as error:
        sys.exit(str(error))
    except (ValueError, KeyError, TypeError):
        sys.exit("Each file must be a results.json written by `python -m bench`.")
    for page in PAGES:
        text = with_tables(page.read_text("utf-8"), tables)
        with atomic_write(page) as file:
            file.write(text.encode())
        print(f"Wrote {page}")


if __name__ == "__main__":
    main()
