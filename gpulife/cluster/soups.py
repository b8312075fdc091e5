"""Soups dealt out to the ranks."""

import contextlib
from dataclasses import replace
from functools import partial

import numpy as np

from gpulife.analysis.objects.tally import merged, renumbered
from gpulife.analysis.runners import Results, SoupKind
from gpulife.bitmap import Words
from gpulife.cluster.team import Team, current_team, describe_ranks
from gpulife.errors import GpulifeError


class SharedOut:
    def __init__(self, kind: SoupKind) -> None:
        self._team = team = current_team()
        fewests, mosts, seconds, hardware = zip(*team.ask_each(partial(_open, kind)), strict=True)
        self.fewest: int = sum(fewests)
        self.most: int = team.size * min(mosts)
        self.seconds: float = max(seconds)
        self.hardware = hardware[0][0], describe_ranks(device for _, device in hardware)

    def settle(self, seeds: Words, density: float) -> Results:
        places = [each for each in np.array_split(np.arange(len(seeds)), self._team.size) if len(each)]
        found = self._team.ask(
            {rank: partial(_settle, seeds[each], density) for rank, each in enumerate(places)}
        )
        stable_at, period, population, tallies = zip(*found, strict=True)
        tally = merged(map(renumbered, tallies, places))
        return Results(np.concatenate(stable_at), np.concatenate(period), np.concatenate(population), tally)


def _open(kind: SoupKind, team: Team) -> tuple[int, int, float, tuple[str, str]]:
    kind = replace(kind, threads=kind.threads or team.threads)
    if kind.engine in ("auto", "cuda"):
        with contextlib.suppress(GpulifeError):  # opening the engine will say why
            kind = replace(kind, device=team.take_card(kind.device))
    team.work = runner = kind.open_runner()
    return runner.fewest, runner.most, runner.seconds, runner.hardware


def _settle(seeds: Words, density: float, team: Team) -> Results:
    results: Results = team.work.settle(seeds, density)
    return results
