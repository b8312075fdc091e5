"""Compile the stepping kernels with NVRTC and count their hot loops' instructions. It needs no GPU.

python -m bench.sass [ARCHITECTURE]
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
from gpulife.backends.cuda.planning.march_plan import SHAPES, March
from gpulife.backends.cuda.planning.planner import Choice, ranked, seconds_per_generation
from gpulife.backends.cuda.planning.problem import Problem
from gpulife.backends.cuda.planning.tile_plan import Tiling
from gpulife.backends.cuda.sources import batch_source, plane_source, stepping_source
from gpulife.cells.tiles import SIDE
from gpulife.cells.topology import Grid
from gpulife.rules.rule import LIFE, Rule

# CuPy passes these for a RawKernel, and also include paths, which these kernels do not use.
CUPY_OPTIONS = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")

# These are memory, control, the FMA pipe (IMAD) and the uniform datapath (U...). The rest count as ALU.
_NOT_ALU = re.compile(r"SHFL|LD[GCLS]?|LDCU|ST[GLS]?|BAR|BRA|BSSY|BSYNC|WARPSYNC|NOP|IMAD|U[A-Z0-9]+")
_USEFUL_LANES = 31 / 32

H100 = GpuProperties(
    "H100 SXM", multiprocessors=132, clock_hz=1.98e9, memory_bytes_per_second=3.35e12, cache_bytes=50 << 20
)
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
        alu = sum(count for name, count in self.instructions.items() if not _NOT_ALU.fullmatch(name))
        return alu / self.useful_words

    @property
    def all_per_word(self) -> float:
        return self.instructions.total() / self.useful_words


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
    """Find the loop by its shuffles, two a row. A turn of march's takes four rows through a whole pass."""
    rows, useful = (choice.rows, 1.0) if isinstance(choice, Tiling) else (4 * choice.depth, _USEFUL_LANES)
    return HotLoop(_loop_with(compiled, shuffles=2 * rows), rows * choice.words * useful)


def _instructions(listing: str) -> Counter[str]:
    return Counter(re.findall(r"\*/\s+(?:@!?U?P\w+\s+)?([A-Z][A-Z0-9]*)", listing))


def _loop_with(compiled: Compiled, shuffles: int) -> Counter[str]:
    listing = disassemble(compiled)
    loops = []
    for jump in re.finditer(r"BRA(?:\.\w+)*\s[^`;]*`\((\.L\w+)\)", listing):
        body = listing[listing.index(jump[1] + ":") : jump.end()]
        instructions = _instructions(body)
        if instructions["SHFL"] == shuffles:
            loops.append(instructions)
    return min(loops, key=Counter.total)  # the innermost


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


def alu_per_word_of_grid(grid: Grid, gpu: GpuProperties) -> float:
    """Count the planner's first choice with all its waste: padding, spare lanes, and halo rows.

    march's rim loop, which does about one row in a thousand, is charged as if it were the hot loop.
    """
    problem = Problem.of(grid, gpu, LIFE)
    choice = ranked(problem)[0]
    if isinstance(choice, Tiling):
        block_rows: float = choice.blocks(grid) * choice.rows
    else:
        bands, halo = choice.bands(problem), 2 * choice.depth
        block_rows = bands.interior_blocks * (bands.band_rows + halo) + bands.rim_blocks * (
            bands.rim_rows + halo
        )
        block_rows *= _USEFUL_LANES
    words_stepped = block_rows * BLOCK_THREADS * choice.words
    return measure(choice, grid)[1].alu_per_word * words_stepped / (grid.width * grid.height / 32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", nargs="?", type=int, default=90)
    architecture = parser.parse_args().architecture
    print(f"Life on sm_{architecture}. Instructions per word and generation, march's halo lanes counted.")
    print("kernel  words  depth  edges  registers  spilled    ALU    all")
    choices: list[Choice] = [*(March(*shape) for shape in SHAPES), Tiling(24, 8, 32)]
    for choice in choices:
        for grid in (LARGE_GRIDS["torus"], LARGE_GRIDS["dead edges"]):
            compiled, loop = measure(choice, grid, architecture=architecture)
            print(
                f"{choice.kernel:6}  {choice.words:5}  {choice.depth:5}  {grid.edges:5}  "
                f"{compiled.registers:9}  {compiled.local_bytes:7}  {loop.alu_per_word:5.2f}  "
                f"{loop.all_per_word:5.2f}"
            )
    for name, how in (("The infinite plane, halos counted", measure_plane), ("A 64x64 soup", measure_batch)):
        compiled, loop = how(architecture)
        print(
            f"{name}: {compiled.registers} registers, {compiled.local_bytes} spilled, "
            f"{loop.alu_per_word:.2f} ALU, {loop.all_per_word:.2f} in all"
        )
    print(f"\nWhole passes as planned for an {H100.name}. Predictions, in 1e12 cell updates/s:")
    print(f"{'grid':18}  kernel    ALU  if the ALUs never wait  by the planner's model")
    cells_per_second = H100.multiprocessors * 64 * H100.clock_hz * 32
    for grid in (*(Grid(side, side, "torus") for side in (4096, 8192, 16384)), *LARGE_GRIDS.values()):
        problem, alu = Problem.of(grid, H100, LIFE), alu_per_word_of_grid(grid, H100)
        choice = ranked(problem)[0]
        modelled = grid.width * grid.height / seconds_per_generation(problem, choice)
        print(
            f"{grid!s:11}  {grid.edges:5}  {choice.kernel:6}  {alu:5.2f}  "
            f"{cells_per_second / alu / 1e12:22.1f}  {modelled / 1e12:22.1f}"
        )


if __name__ == "__main__":
    main()
