"""Compile the stepping kernels with NVRTC and count their hot loops' instructions. It needs no GPU.

python -m bench.sass [ARCHITECTURE]

`bench.sass_states` does the same for rules of many states, and `bench.sass_larger` for Larger than Life.
"""

import argparse
import ctypes
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from bench.timing.requirements import MissingError
from gpulife.backends.cuda.device import BLOCK_THREADS, GpuProperties
from gpulife.backends.cuda.planning.larger_plan import Sums
from gpulife.backends.cuda.planning.march_plan import SHAPES, March, variants
from gpulife.backends.cuda.planning.planner import Choice, ranked, seconds_per_generation
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.backends.cuda.planning.walk_plan import OWN_CELLS, TURN_ROWS, Walk
from gpulife.backends.cuda.sources import arena_source, batch_source, plane_source, stepping_source
from gpulife.cells.tiles import SIDE
from gpulife.cells.topology import Grid
from gpulife.rules.rule import LIFE, CircuitRule, Rule

# CuPy passes these for a RawKernel, and also include paths, which these kernels do not use.
CUPY_OPTIONS = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")

# These are memory, control, the FMA pipe (IMAD) and the uniform datapath (U...). The rest count as ALU.
_NOT_ALU = re.compile(
    r"SHFL|LD[GCLS]?|LDCU|LDGSTS|(LDG)?DEPBAR|ST[GLS]?|BAR|BRA|BSSY|BSYNC|WARPSYNC|NOP|IMAD|U[A-Z0-9]+"
)
_USEFUL_LANES = 31 / 32
# These are assumed. The GPU idles from the end of a step until Python has launched the next one.
_SECONDS_TO_WAIT, _SECONDS_TO_FETCH_TOTALS = 20e-6, 20e-6

H100 = GpuProperties(
    "H100 SXM",
    multiprocessors=132,
    clock_hz=1.98e9,
    memory_bytes_per_second=3.35e12,
    cache_bytes=50 << 20,
    architecture=90,
)
H100_CELLS_PER_SECOND = H100.multiprocessors * 64 * H100.clock_hz * 32  # at one ALU instruction a word
LARGE_GRIDS = {
    "torus": Grid(65536, 65536, "torus"),
    "ragged torus": Grid(65537, 65536, "torus"),
    "dead edges": Grid(65536, 65536, "dead"),
}


@dataclass(frozen=True)
class Compiled:
    cubin: bytes
    registers: int
    local_bytes: int  # spills and stack


@dataclass(frozen=True)
class HotLoop:
    instructions: Counter[str]
    useful_words: float  # words stepped one generation in a turn of the loop, less the halo lane's share

    @property
    def alu_per_word(self) -> float:
        return _alu_count(self.instructions) / self.useful_words

    @property
    def size(self) -> int:
        """The bytes of code, which the instruction cache has to hold."""
        return 16 * self.instructions.total()

    @property
    def all_per_word(self) -> float:
        return self.instructions.total() / self.useful_words


def _alu_count(instructions: Counter[str]) -> int:
    return sum(count for name, count in instructions.items() if not _NOT_ALU.fullmatch(name))


def _wheel_file(package: str, name: str) -> str:
    try:
        paths = metadata.files(package) or []
    except metadata.PackageNotFoundError:
        paths = []
    for path in paths:
        if re.fullmatch(name, path.name):
            return str(path.locate())
    raise MissingError(f"{package} is not installed")


@cache
def nvrtc() -> ctypes.CDLL:
    ctypes.CDLL(_wheel_file("nvidia-cuda-nvrtc", r"libnvrtc-builtins\.so[.0-9]+"))
    return ctypes.CDLL(_wheel_file("nvidia-cuda-nvrtc", r"libnvrtc\.so[.0-9]+"))


@cache
def nvdisasm() -> str:
    return _wheel_file("nvidia-cuda-nvdisasm", "nvdisasm")


@cache
def compile_for(source: str, architecture: int) -> Compiled:
    library, program = nvrtc(), ctypes.c_void_p()
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    options = [option.encode() for option in (*CUPY_OPTIONS, f"-arch=sm_{architecture}", "-Xptxas=-v")]

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    try:
        failed = library.nvrtcCompileProgram(
            program, len(options), (ctypes.c_char_p * len(options))(*options)
        )
        log = fetch("ProgramLog").decode()
        if failed or "warning" in log:
            raise RuntimeError(log)
        registers = max(map(int, re.findall(r"Used (\d+) registers", log)))
        local_bytes = max(map(int, re.findall(r"(\d+) bytes (?:spill|stack)", log)))
        return Compiled(fetch("CUBIN"), registers, local_bytes)
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


@cache
def disassemble(compiled: Compiled) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.cubin"
        path.write_bytes(compiled.cubin)
        command = [nvdisasm(), "--print-code", "--no-dataflow", str(path)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def hot_loop(compiled: Compiled, choice: Choice) -> HotLoop:
    """Find the loop by its shuffles, two a row. A turn of march's takes its rows through a whole pass."""
    if isinstance(choice, Walk):  # a lane has a quarter of a word, and two lanes are halo
        return HotLoop(_loop_with(compiled, shuffles=2 * TURN_ROWS), TURN_ROWS * OWN_CELLS / 32 / 32)
    assert not isinstance(choice, Sums)
    useful = 1.0 if isinstance(choice, Tiling) else _USEFUL_LANES
    rows = _rows_a_turn(choice)
    return HotLoop(_loop_with(compiled, shuffles=2 * rows), rows * choice.words * useful)


def _rows_a_turn(choice: March | Tiling) -> int:
    return choice.rows if isinstance(choice, Tiling) else choice.turn_rows * choice.depth


def whole_kernel(compiled: Compiled) -> Counter[str]:
    return _instructions(disassemble(compiled))


def _instructions(listing: str) -> Counter[str]:
    return Counter(re.findall(r"\*/\s+(?:@!?U?P\w+\s+)?([A-Z][A-Z0-9]*)", listing))


def _loop_with(compiled: Compiled, shuffles: int) -> Counter[str]:
    return _instructions(_loop_listing(compiled, shuffles))


def _loop_listing(compiled: Compiled, shuffles: int) -> str:
    listing = disassemble(compiled)
    loops = []
    for jump in re.finditer(r"BRA(?:\.\w+)*\s[^`;]*`\((\.L\w+)\)", listing):
        body = listing[listing.index(jump[1] + ":") : jump.end()]
        if _instructions(body)["SHFL"] == shuffles:
            loops.append(body)
    return min(loops, key=lambda body: _alu_count(_instructions(body)))  # the innermost, and not march's rim


def load_distance(compiled: Compiled, march: March, layers: int = 1) -> float:
    """Return how far ahead of its use a pair of rows is loaded, as a share of the ALU work on a pair.

    A pair is as late as the last of its loads. If a turn of the loop has two pairs, this is their mean.
    """
    listing = _loop_listing(compiled, shuffles=2 * _rows_a_turn(march))
    lines, distances = listing.splitlines(), []
    for index, line in enumerate(lines):
        if load := re.search(r"LDG\.\S+ R(\d+)", line):
            registers = "|".join(str(int(load[1]) + word) for word in range(march.words))
            until_use = rf".*?(?=^[^\n]*\bR({registers})\b)"
        elif "LDGSTS" in line:  # a wait passes over the last commit, so it takes two
            until_use = r".*?LDGDEPBAR.*?LDGDEPBAR.*?\bDEPBAR"
        else:
            continue
        stretch = re.match(until_use, "\n".join(lines[index + 1 :] + 2 * lines), re.MULTILINE | re.DOTALL)
        assert stretch
        distances.append(_alu_count(_instructions(stretch[0])))
    pairs = (distances[first : first + 2 * layers] for first in range(0, len(distances), 2 * layers))
    return sum(map(min, pairs)) / _alu_count(_instructions(listing))


def measure(
    choice: Choice, grid: Grid, rule: Rule = LIFE, architecture: int = 90
) -> tuple[Compiled, HotLoop]:
    compiled = compile_for(stepping_source(rule.by_parity, choice, grid), architecture)
    return compiled, hot_loop(compiled, choice)


def measure_plane(architecture: int = 90) -> tuple[Compiled, HotLoop]:
    """Count the loop of the plane's kernel, in which a lane has 16 words of a tile's window."""
    compiled = compile_for(plane_source(LIFE.by_parity), architecture)
    return compiled, HotLoop(_loop_with(compiled, shuffles=4), 16 * (SIDE / 64) ** 2)


def measure_batch(architecture: int = 90) -> tuple[Compiled, HotLoop]:
    """Count one generation of a 64x64 soup, at four words a lane. It is the stretch that ends in votes."""
    compiled = compile_for(batch_source(LIFE.by_parity, Grid(64, 64, "torus")), architecture)
    stretches = map(_instructions, re.split(r"BRA", disassemble(compiled)))
    return compiled, HotLoop(next(each for each in stretches if (each["SHFL"], each["VOTE"]) == (4, 2)), 4)


def measure_arena(architecture: int = 90) -> tuple[Compiled, HotLoop]:
    """Count a pass over one tile of a search. Each of its four generations has four shuffles."""
    compiled = compile_for(arena_source(LIFE.by_parity), architecture)
    return compiled, HotLoop(_loop_with(compiled, shuffles=16), 4 * (24 / 32) ** 2)


def alu_per_word_of_grid(grid: Grid, gpu: GpuProperties, rule: CircuitRule = LIFE) -> float:
    """Count the planner's first choice with all its waste: padding, spare lanes, and halo rows.

    march's rim loop, which does about one row in a thousand, is charged as if it were the hot loop.
    """
    problem = Problem.of(grid, gpu, rule)
    choice = ranked(problem)[0]
    assert isinstance(choice, March | Tiling)
    if isinstance(choice, Tiling):
        block_rows: float = choice.blocks(grid) * choice.rows
    else:
        bands, halo = choice.bands(problem), 2 * choice.depth
        block_rows = bands.interior_blocks * (bands.band_rows + halo) + bands.rim_blocks * (
            bands.rim_rows + halo
        )
        block_rows *= _USEFUL_LANES
    words_stepped = block_rows * BLOCK_THREADS * choice.words
    return measure(choice, grid, rule)[1].alu_per_word * words_stepped / (grid.width * grid.height / 32)


def share_kept_by_counting(problem: Problem, every: int) -> float:
    """Predict the rate of counted steps of so many generations beside one long step, or single bare ones."""
    choice = ranked(problem)[0]
    assert isinstance(choice, March | Tiling)
    passes, rest = divmod(every - 1, choice.depth)
    ending = sum(each.seconds(problem) for each in choice.counting(problem, rest + 1))
    counted = passes * choice.seconds(problem) + ending + _SECONDS_TO_WAIT + _SECONDS_TO_FETCH_TOTALS
    if every == 1:
        return (choice.remainder(problem, 1)[0].seconds(problem) + _SECONDS_TO_WAIT) / counted
    return every * seconds_per_generation(problem, choice) / counted


def describe(choice: Choice) -> str:
    """Name a choice's compiled code."""
    if isinstance(choice, Sums):
        return f"{choice.kernel}, {choice.words} words"
    if not isinstance(choice, March):
        return f"{choice.kernel}, {choice.rows} rows"
    switches = {"cp.async": choice.async_loads, "short loop": choice.short_loop, "counting": choice.counts}
    return ", ".join([f"march {choice.words}x{choice.depth}", *filter(switches.__getitem__, switches)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", nargs="?", type=int, default=90)
    architecture = parser.parse_args().architecture
    print(f"Life on sm_{architecture}. Instructions per word and generation, march's halo lanes counted.")
    print(f"{'kernel':31}  edges  registers  spilled    ALU    all  loop, kB  load distance")
    large = Problem.of(LARGE_GRIDS["torus"], H100, LIFE)
    choices: list[Choice] = [*(March(*shape) for shape in SHAPES), *variants(large)]
    for choice in (*choices, March(4, 4, counts=True), March(4, 1, counts=True), Tiling(24, 8, 32)):
        for grid in (LARGE_GRIDS["torus"], LARGE_GRIDS["dead edges"]):
            compiled, loop = measure(choice, grid, architecture=architecture)
            distance = f"{load_distance(compiled, choice):15.2f}" if isinstance(choice, March) else ""
            print(
                f"{describe(choice):31}  {grid.edges:5}  {compiled.registers:9}  {compiled.local_bytes:7}  "
                f"{loop.alu_per_word:5.2f}  {loop.all_per_word:5.2f}  {loop.size / 1e3:8.1f}{distance}"
            )
    for name, how in (("The infinite plane, halos counted", measure_plane), ("A 64x64 soup", measure_batch)):
        compiled, loop = how(architecture)
        print(
            f"{name}: {compiled.registers} registers, {compiled.local_bytes} spilled, "
            f"{loop.alu_per_word:.2f} ALU, {loop.all_per_word:.2f} in all"
        )
    print(f"\nWhole passes as planned for an {H100.name}. Predictions, in 1e12 cell updates/s:")
    print(f"{'grid':18}  kernel    ALU  if the ALUs never wait  by the planner's model  with cp.async")
    for grid in (*(Grid(side, side, "torus") for side in (4096, 8192, 16384)), *LARGE_GRIDS.values()):
        problem, alu = Problem.of(grid, H100, LIFE), alu_per_word_of_grid(grid, H100)
        choice = ranked(problem)[0]
        modelled, asynchronous = (
            grid.width * grid.height / seconds_per_generation(problem, each)
            for each in (choice, variants(problem)[0])
        )
        print(
            f"{grid!s:11}  {grid.edges:5}  {choice.kernel:6}  {alu:5.2f}  "
            f"{H100_CELLS_PER_SECOND / alu / 1e12:22.1f}  {modelled / 1e12:22.1f}  "
            f"{asynchronous / 1e12:13.1f}"
        )
    print("\nThe predicted share of bare stepping that a count keeps, with the host's part of it:")
    for side in (4096, 16384, 32768, 65536):
        problem = Problem.of(Grid(side, side, "torus"), H100, LIFE)
        shares = (f"{share_kept_by_counting(problem, every):.1%} every {every}" for every in (100, 1))
        print(f"{problem.grid!s:11}  {', '.join(shares)}")


if __name__ == "__main__":
    main()
