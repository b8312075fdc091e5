"""Print the table on the terminal, with the rows of each trial as it ends."""

import statistics

from bench.reports.results import Findings, Processor, Result


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}" if share >= 0.01 else f"{share:.2%}"


def _describe(processor: Processor) -> str:
    kind, threads = processor
    return "GPU" if kind == "gpu" else f"{threads} thread{'s' * (threads > 1)}"


def print_key() -> None:
    print(
        'Medians of cell updates a second. "gates" and "memory" are shares of the limits listed at the end.'
    )


def print_heading(title: str) -> None:
    print(f"\n{title:62}{'1e9 cells/s':>11}  {'range':19}{'gates':>6}{'memory':>7}{'setup s':>8}", flush=True)


def print_results(results: list[Result]) -> None:
    before = None
    for result in results:
        rates = [rate / 1e9 for rate in result.rates.by_round.values()]
        case, before = "" if result.case == before else str(result.case), result.case
        median, spread = figure(result.rates.median / 1e9), f"{figure(min(rates))} to {figure(max(rates))}"
        print(
            f"{case:36}{result.name:17}{_describe(result.processor):11}{median:>9}  "
            f"{spread:19}{_percent(result.gate_share):>6}{_percent(result.memory_share):>7}{result.setup_seconds:8.2f}",
            flush=True,
        )


def print_conclusions(findings: Findings) -> None:
    if findings.bandwidths:
        print("\nLimits: gates, in 1e9 cells/s at 8 a word; memory, in GB/s, each worth 4e9 cells/s")
    for processor, bandwidth in findings.bandwidths.items():
        if gates := [
            result.gate_limit.median for result in findings.results if result.processor == processor
        ]:
            limits = figure(statistics.median(gates) / 1e9), figure(bandwidth.median / 1e9)
            print(f"  {_describe(processor):12}{limits[0]:>9}{limits[1]:>9}")
    if findings.targets:
        print("\nTargets")
    for target in findings.targets:
        bound = f"at least {target.low:.3g}" if target.low else f"at most {target.high}"
        verdict = (
            f"{bound:13} {'met' if target.met else 'MISSED'}" if target.low or target.high else "no target"
        )
        print(f"  {figure(target.figure):>7}  {verdict:20}  {target.name}")
    for name, reason in findings.skipped.items():
        print(f"Skipped {name}: {reason}")
    for message in findings.wrong:
        print(f"WRONG CELLS, so that trial does not count. {message}")
