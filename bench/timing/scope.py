"""A scope says how much a run of the benchmark does: its sizes, rules and rounds."""

from dataclasses import dataclass

# Of the rules that count their neighbours, this has the longest circuit: 15 gates a word.
DEAREST_RULE = "B1368/S013568"
# These are Just Friends, tlife, and one with more letters.
ISOTROPIC_RULES = ("B2-a/S12", "B3/S2-i34q", "B3-ej6e/S234i")
RANDOM_MAP_RULE = "MAPOLTmUuRNp/I3DZ4mDicTZVCko6bQf1wMMy+LEiQIP9IrkC+JEegYGPjJnV1dmDGVdQTZDpRd4uj1TueBzHX2Ng"


@dataclass(frozen=True)
class Scope:
    rounds: int
    seconds: float  # of one timing, where a contender can be that quick
    copied_bytes: int
    peer_side: int  # where every CPU peer runs
    sides: dict[str, tuple[int, ...]]  # by hardware, like the next
    variant_side: dict[str, int]  # for the sweeps of threads, rules and edges
    single_sides: tuple[int, ...]
    rules: tuple[str, ...]
    ragged_by: tuple[int, ...]
    golly_generations: int
    viewed_side: dict[str, int]
    close_up_sides: tuple[int, int]
    plane_generations: dict[str, int]  # by pattern
    soups: dict[str, int]  # by hardware, like the next
    searched_soups: dict[str, int]
    settling_side: dict[str, int]
    in_place_side: dict[str, int]
    hashlife_patterns: tuple[str, ...] = ("galaxy", "catacryst", "metacatacryst", "Turing machine")
    hashlife_halvings: int = 0  # of each run's generations
    tables: tuple[str, ...] = ("Codd",)  # Golly's rule files
    surface_side: int = 16384
    checkpoint_side: int = 32768
    rank_sides: tuple[int, ...] = (65536,)
    boards: int = 1_000_000
    swept_rules: tuple[int, int] = (1000, 500)  # how many, and for how many generations
    ash_side: int = 16384
    ash_generations: int = 50_000
    gun_side: int = 65536
    watched_generations: int = 2000
    analysis_rounds: int = 3
    file_side: int = 12800  # a soup of this side is 100 MB of RLE
    process_rounds: int = 1  # of each comparison with a whole run of bgolly
    window: tuple[int, int] = (1920, 1080)
    small_window: tuple[int, int] = (1280, 720)  # for a notebook, and a huge grid on the CPU
    huge_viewed_side: int = 65536
    fills_memory: bool = False


SHORT = Scope(
    rounds=11,
    seconds=0.03,
    copied_bytes=1 << 28,
    peer_side=4096,
    sides={"cpu": (64, 256, 1024, 4096, 16384, 32768), "gpu": (64, 1024, 4096, 8192, 16384, 65536)},
    variant_side={"cpu": 16384, "gpu": 65536},
    single_sides=(64, 1024, 16384),
    rules=("B36/S23", DEAREST_RULE, ISOTROPIC_RULES[1], RANDOM_MAP_RULE),
    ragged_by=(1,),
    golly_generations=192,
    viewed_side={"cpu": 8192, "gpu": 65536},
    close_up_sides=(1024, 32768),
    plane_generations={"soup": 1000, "Turing machine": 10_000, "breeder": 5000, "gosper-gun": 100_000},
    soups={"cpu": 100_000, "gpu": 2_000_000},
    searched_soups={"cpu": 300_000, "gpu": 2_000_000},
    settling_side={"cpu": 4096, "gpu": 16384},
    in_place_side={"cpu": 131072, "gpu": 262144},
)
LONG = Scope(
    rounds=21,
    seconds=0.05,
    copied_bytes=1 << 30,
    peer_side=4096,
    sides=dict.fromkeys(("cpu", "gpu"), tuple(1 << power for power in range(6, 17))),
    variant_side={"cpu": 16384, "gpu": 65536},
    single_sides=(64, 256, 1024, 4096, 16384),
    rules=(
        *("B36/S23", "B2/S", "B3678/S34678", DEAREST_RULE, "B2/S34H", "B013568/S01"),
        *ISOTROPIC_RULES,
        RANDOM_MAP_RULE,
    ),
    ragged_by=(1, 63, -1),
    golly_generations=960,
    viewed_side=SHORT.viewed_side,
    close_up_sides=(1024, 65536),
    process_rounds=7,
    plane_generations={"soup": 1000, "Turing machine": 30_000, "breeder": 10_000, "gosper-gun": 100_000},
    soups=SHORT.soups,
    searched_soups={"cpu": 1_000_000, "gpu": 20_000_000},
    settling_side=SHORT.settling_side,
    in_place_side=SHORT.in_place_side,
    rank_sides=(16384, 65536),
    analysis_rounds=9,
    hashlife_patterns=(
        *SHORT.hashlife_patterns,
        "gotts-dots",
        "hexadecimal",
        "linear-propagator",
        "demonoid",
    ),
    tables=(
        "Codd",
        "WireWorld",
        "Worm-1040512",
        "Perrier",
        "Tempesti",
    ),  # the last two have the largest trees
    fills_memory=True,
)
