"""Rules of many states, made for the tests."""

import random
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from hypothesis import strategies as st

from gpulife.rules.parsing import parse_rule
from tests.strategies import FAMILIES, random_rule

# A wrong cell in any state spreads under the first. The others take each kind of circuit for their layers.
CIRCUITS = ["02468/1357/3", "345/2/4", "WireWorld", "02468/1357/7", "1357/1357/256"]


def table_text(states, neighbourhood="Moore", seed=0, name="Mixer"):
    """Transitions on sets of states, with a last line that changes every other live cell."""
    chance, count = random.Random(seed), {"Moore": 8, "vonNeumann": 4, "hexagonal": 6}[neighbourhood]
    lines = [
        f"@RULE {name}",
        "@TABLE",
        f"n_states:{states}",
        f"neighborhood:{neighbourhood}",
        "symmetries:none",
    ]

    def declared(size, lowest=0):
        lines.append(
            f"var v{len(lines)}={{{','.join(map(str, chance.sample(range(lowest, states), size)))}}}"
        )
        return f"v{len(lines) - 1}"

    for _ in range(6):
        must_live = chance.randrange(count + 1)
        cells = [
            declared(max(1, states // 2), 1)
            if place == must_live
            else declared(states - chance.randrange(1 + states // 3))
            for place in range(count + 1)
        ]
        lines.append(",".join([*cells, str(chance.randrange(states))]))
    anything = [declared(states) for _ in range(count)]
    lines += [",".join([str(state), *anything, str(state * 5 // 7)]) for state in range(1, states, 2)]
    return "\n".join(lines) + "\n"


@cache
def _folder():
    return Path(mkdtemp(prefix="gpulife-rules-"))


@cache
def table(states, neighbourhood="Moore", seed=0):
    path = _folder() / f"Mixer-{states}-{neighbourhood}-{seed}.rule"
    path.write_text(table_text(states, neighbourhood, seed, path.stem))
    return str(path)


def random_generations(family, seed, states):
    base = parse_rule(random_rule(family, seed))
    text = str(type(base)(base.table & ~1 if family in ("isotropic", "MAP") else base.by_parity[0].table))
    return f"{text[:-1]}/{states}{text[-1]}" if text[-1] in "HV" and text[0] == "B" else f"{text}/{states}"


state_counts = st.sampled_from([3, 4, 5, 6, 9, 10, 17, 18, 129, 130, 255, 256]) | st.integers(3, 256)
generations_rules = st.builds(
    random_generations, st.sampled_from(FAMILIES), st.integers(0, 2**32), state_counts
)


def states_soup(states, width, height, seed=1):
    """Every state is in it, but 0 and 1 are the commonest, so that any rule has something to do."""
    chance = np.random.default_rng(seed)
    kind = chance.integers(3, size=(height, width))
    return np.where(kind == 2, chance.integers(states, size=kind.shape), kind).astype(np.uint8)
