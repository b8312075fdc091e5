"""Compare the sweeps with their targets. A target is left out if the trial that it needs did not run."""

from collections.abc import Iterator
from itertools import groupby

from bench.reports.results import Result, Target
from bench.timing.case import ENGINES
from bench.timing.scope import ISOTROPIC_RULES, RANDOM_MAP_RULE, Scope

H100_RATE = 50e12  # cell updates a second on the large torus

# Each has a peer, the side at which one core is compared with it, and the factor by which it must lead.
_LEADS = (("numpy roll", 4096, 100), ("bgolly", 4096, 25), ("packed C", 32768, 3))
_SHARES_OF_LIFE = {**dict.fromkeys(ISOTROPIC_RULES, 0.25), RANDOM_MAP_RULE: 0.1}


def targets_for(results: list[Result], scope: Scope, gpu_name: str) -> Iterator[Target]:
    def sweep(name: str, *contenders: str) -> list[Result]:
        return [each for each in results if each.sweep == name and each.name.startswith(contenders or "")]

    yield from _one_core(
        [each for each in sweep("size") if each.processor == ("cpu", 1)], scope.variant_side["cpu"]
    )
    for name in ("size", "one generation a call"):
        yield from _closest_peers(sweep(name))
    yield from _gpu(sweep("size", "gpulife cuda"), scope.variant_side["gpu"], gpu_name)
    yield from _threads(sweep("threads"))
    for name in ("rule", "edges"):
        for (engine, _), (life, *others) in groupby(
            sweep(name), lambda each: (each.name, each.case.grid.height)
        ):
            for other in others:
                share = 0.9 if name == "edges" else _SHARES_OF_LIFE.get(other.case.rule, 0.5)
                yield Target(
                    f"{engine}: {other.case}: times Life's on a plain torus",
                    other.rates.over(life.rates),
                    low=share,
                )
                if other.case.rule == RANDOM_MAP_RULE:
                    yield Target(f"{engine}: seconds to make a MAP rule ready", other.setup_seconds, high=2)
    yield from _small_steps(sweep("one generation a call", "gpulife"))


def _one_core(results: list[Result], large_side: int) -> Iterator[Target]:
    ours = {result.case.grid.width: result for result in results if result.name == "gpulife cpu"}
    for side, result in ours.items():
        if 4096 <= side <= 32768:
            yield Target(
                f"one core, {result.case.grid}: share of the gate limit", result.gate_share, low=0.65
            )
    for small in (ours[side] for side in (64, 256) if side in ours and large_side in ours):
        # Shares of the gate limit in their own rounds, so that a drift between the two trials cancels.
        share = small.gate_share / ours[large_side].gate_share
        yield Target(
            f"one core, {small.case.grid}: its rate over that of {ours[large_side].case.grid}", share, low=0.5
        )
    for peer, side, factor in _LEADS:
        if theirs := [
            each for each in results if each.name.startswith(peer) and each.case.grid.width == side
        ]:
            lead = min(ours[side].rates.over(each.rates) for each in theirs)
            yield Target(f"one core, {side}x{side}: times {peer}", lead, low=factor)


def _closest_peers(results: list[Result]) -> Iterator[Target]:
    """Compare each kind of hardware's engine, on one thread, with its peers in each of a sweep's trials."""
    for hardware, engine in ENGINES.items():
        alone = [each for each in results if each.processor == (hardware, 1)]
        leads = [
            (ours.rates.over(peer.rates), f"{peer.name} on {peer.case.grid}")
            for ours in alone
            for peer in alone
            if ours.name == f"gpulife {engine}"
            and peer.case == ours.case
            and not peer.name.startswith("gpulife")
        ]
        if leads:
            lead, peer = min(leads)
            calls = "single steps" if results[0].case.singly else "long steps"
            yield Target(f"{engine}, {calls}: times the closest peer, {peer}", lead, low=1)


def _gpu(results: list[Result], large_side: int, gpu_name: str) -> Iterator[Target]:
    for large in (result for result in results if result.case.grid.width == large_side):
        if "H100" in gpu_name:
            yield Target(
                f"H100, {large.case.grid}: 1e12 cell updates/s",
                large.rates.median / 1e12,
                low=H100_RATE / 1e12,
            )
        for result in results:
            if result.case.grid.width >= 4096 and result is not large:
                share = result.rates.median / large.rates.median
                yield Target(
                    f"GPU: {result.case.grid}: its rate over that of {large.case.grid}", share, low=0.5
                )


def _threads(results: list[Result]) -> Iterator[Target]:
    by_count = {result.processor.threads: result for result in results}
    if {1, 2} <= by_count.keys():
        one, two = by_count[1], by_count[2]
        name = (
            f"two threads' rate over one's (the gate limit gains {two.gate_limit.over(one.gate_limit):.2f})"
        )
        yield Target(name, two.rates.over(one.rates), low=1.8)


def _small_steps(results: list[Result]) -> Iterator[Target]:
    smallest = [each for each in results if each.case.cells == 64 * 64 and each.name == "gpulife cpu"]
    if smallest:
        yield Target("cpu: microseconds for step(1) on 64x64", 64 * 64e6 / smallest[0].rates.median)
    for case, trial in groupby(results, key=lambda result: result.case):
        by_engine = {result.name.removeprefix("gpulife "): result.rates for result in trial}
        for name in (name for name in by_engine if name.startswith("auto=")):
            others = [rates for other, rates in by_engine.items() if not name.endswith(other)]
            lead = min(by_engine[name].over(rates) for rates in others)
            yield Target(
                f"single steps on {case.grid}: auto's rate over the fastest other engine's", lead, low=1
            )
