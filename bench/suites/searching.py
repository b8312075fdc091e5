"""Time whole soup searches, from knowing no shape, beside lifelib on the same seeds."""

import math
from collections.abc import Iterator
from functools import partial

import gpulife
from bench.peers import lifelib
from bench.reports.results import Target
from bench.timing import checks
from bench.timing.samples import Probe, interleave, seconds_for
from bench.timing.scope import Scope
from gpulife.analysis.objects.bodies import body_of
from gpulife.analysis.objects.identifying import codes_in
from gpulife.system.resources import usable_cores

ROOT = "k_bench"
_COMMONEST = "xs4_33", "xp2_7", "xs6_696", "xq4_153"
_MOST_ROUNDS = 3  # each takes minutes
_SOUPS_TO_COMPILE, _SOUPS_TO_CHECK = 1000, 100_000


def search_targets(hardware: str, scope: Scope) -> Iterator[Target]:
    return _on_a_gpu(scope) if hardware == "gpu" else _beside_lifelib(scope)


def _rate(found: list[dict[str, int]], count: int, engine: str, threads: int | None = None) -> float:
    for cached in (codes_in, body_of):
        cached.cache_clear()

    def search() -> None:
        found.append(gpulife.search(count, root=ROOT, engine=engine, threads=threads).census)

    return count / seconds_for(search)


def _beside_lifelib(scope: Scope) -> Iterator[Target]:
    count, ours, theirs = scope.searched_soups["cpu"], list[dict[str, int]](), dict[str, int]()

    def peer() -> float:
        rate, census = lifelib.census(ROOT, count)
        theirs.update(census)
        return rate

    lifelib.census(ROOT, 1)
    _rate([], min(count, _SOUPS_TO_COMPILE), "cpu")
    probes: dict[str, Probe] = {"lifelib": peer, "one": partial(_rate, ours, count, "cpu", 1)}
    if usable_cores() > 1:
        probes["two"] = partial(_rate, ours, count, "cpu", 2)
    rates = interleave(probes, min(scope.analysis_rounds, _MOST_ROUNDS), thin_slow=False)
    checks.require(all(census == ours[0] for census in ours), "the same search on other threads")
    # The peer guesses when a soup has settled, and cuts switch engines short.
    are_close = (math.isclose(ours[0].get(code, 0), theirs.get(code, 0), rel_tol=0.01) for code in _COMMONEST)
    checks.require(all(are_close), "lifelib's commonest objects")
    one, other = rates["one"], rates["lifelib"]
    yield Target(
        f"cpu: a search on one core, {one.median:,.0f} soups a second, over lifelib's {other.median:,.0f}",
        one.over(other),
        low=1.5,
    )
    if two := rates.get("two"):
        yield Target(
            f"cpu: on two cores, {two.median:,.0f} a second, over the rate on one", two.over(one), low=1.8
        )


def _on_a_gpu(scope: Scope) -> Iterator[Target]:
    count, found = scope.searched_soups["gpu"], list[dict[str, int]]()
    for engine in ("cuda", "cpu"):
        _rate(found, min(count, _SOUPS_TO_CHECK), engine)
    checks.require(found[0] == found[1], "the cpu engine's census")
    yield Target("cuda: a search, in millions of soups a second", _rate([], count, "cuda") / 1e6, low=2.5)
