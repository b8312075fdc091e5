"""gpulife as a contender, through the calls that a user makes."""

from bench import checks
from bench.case import DENSITY, SEED, Case, Stepper
from gpulife.api.world import universe_of
from gpulife.backends.cpu.planner import best_depth
from gpulife.system.resources import usable_cores

_LARGEST_COPY = 1 << 32  # in cells: past this there may be no room for a second grid to compare with


class Gpulife(Stepper):
    def __init__(self, case: Case, engine: str, threads: int | None = None) -> None:
        super().__init__(case)
        self.world = case.soup_on(engine, threads)
        chosen = self.world.engine
        self.name = f"gpulife auto={chosen}" if engine == "auto" else f"gpulife {engine}"
        self.hardware = "gpu" if chosen == "cuda" else "cpu"
        self.threads = (threads or usable_cores()) if chosen == "cpu" else 1
        # Whole passes. A GPU's depth is its own affair, but nearly every one divides 96.
        self.unit = 1 if case.singly else best_depth(case.grid, self.threads) if chosen == "cpu" else 96
        if case.cells > _LARGEST_COPY:
            self.most = checks.YOUNG
        universe_of(self.world).prepare(self.unit)

    def reset(self) -> None:
        self.world.randomize(DENSITY, SEED)

    def step(self, generations: int) -> None:
        self.world.step(generations)

    def check(self, generations: int) -> str:
        case, world, judges = self.case, self.world, []
        checks.require(world.generation == generations, f"generation {generations}")
        if case.cells <= _LARGEST_COPY:
            singly = world.engine == "cpu" and not case.singly
            judges.append(
                checks.against_cpu_engine(case, generations, universe_of(world).bitmap, singly=singly)
            )
        if generations <= checks.YOUNG and world.engine != "numpy":
            judges.append(checks.against_numpy(case, generations, world))
        return "; ".join(judges)
