import base64
import random

from hypothesis import strategies as st

# Bytes and words; CUDA groups and their padding; CPU tiles and tasks; a warp and a block of either layout.
WIDTH_BOUNDARIES = (8, 16, 32, 64, 128, 192, 256, 480, 512, 960, 1920, 1984, 3840, 3968, 4096, 7936)
# A pass's depth, the CUDA rims that follow from it, and the CPU's chunks, bands and rings.
HEIGHT_BOUNDARIES = (8, 16, 24, 32, 40, 64, 128)


def around(boundaries):
    return st.builds(int.__add__, st.sampled_from(boundaries), st.integers(-2, 2))


def spelled(births, survivals, neighbourhood=""):
    return f"B{''.join(map(str, sorted(births)))}/S{''.join(map(str, sorted(survivals)))}{neighbourhood}"


def random_rule(family, seed):
    """Half of those that can have B0 do."""
    chance = random.Random(seed)

    def half(choices):
        return [choice for choice in choices if chance.random() < 0.5]

    def lettered():
        letters = ["", "ce", "aceikn", "aceijknqry", "aceijknqrtwyz"]
        terms = (
            f"{count}{chance.choice(['', '-']) + some if some else ''}"
            for count in half(range(9))
            for some in ["".join(half(letters[min(count, 8 - count)]))]
        )
        return "".join(terms)

    if family == "isotropic":
        return f"B{lettered()}/S{lettered()}"
    if family == "one-dimensional":
        return f"W{2 * chance.randrange(128)}"
    if family.endswith("MAP"):
        size = {"von Neumann MAP": 4, "hexagonal MAP": 16, "MAP": 64}[family]
        return "MAP" + base64.b64encode(chance.randbytes(size)).decode()
    most, letter = {"Moore": (8, ""), "von Neumann": (4, "V"), "hexagonal": (6, "H")}[family]
    return spelled(half(range(most + 1)), half(range(most + 1)), letter)


FAMILIES = (
    *("Moore", "von Neumann", "hexagonal", "isotropic", "one-dimensional"),
    *("von Neumann MAP", "hexagonal MAP", "MAP"),
)
rules_of_any_family = st.builds(random_rule, st.sampled_from(FAMILIES), st.integers(0, 2**32))


widths = around(WIDTH_BOUNDARIES) | st.integers(1, 20) | st.integers(1, 1100)
heights = around(HEIGHT_BOUNDARIES) | st.integers(1, 6) | st.integers(1, 150)
edges = st.sampled_from(["torus", "dead"])
densities = st.sampled_from([0.02, 0.3, 0.5]) | st.floats(0, 1)
seeds = st.integers(0, 2**64 - 1)
step_counts = st.integers(0, 50)
counting_rules = st.builds(spelled, st.sets(st.integers(1, 8)), st.sets(st.integers(0, 8)))
# Each rule is compiled many ways, so most tests keep to two. In the second, a single wrong cell always
# changes its neighbours, and so spreads at the speed of light instead of dying out unseen.
PARITY = "B1357/S02468"
telling_rules = st.sampled_from([PARITY, "B3/S23"])
