"""Compile the stepping kernel with NVRTC and count its hot loop's instructions. Needs no card.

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

from gpulife.engines.cuda.device import BLOCK_THREADS, Card
from gpulife.engines.cuda.planner import SHAPES, Planner, Shape
from gpulife.engines.cuda.sources import march_source
from gpulife.geometry import Grid
from gpulife.rules.circuit import circuit_for
from gpulife.rules.rule import LIFE, Rule

# What CuPy passes for a RawKernel, less the include paths, which these kernels do not use.
CUPY_OPTIONS = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")

# Memory, control, the FMA pipe (IMAD) and the uniform datapath (U...). Anything else is charged to the ALU.
_NOT_ALU = re.compile(r"SHFL|LD[GCL]?|LDCU|ST[GL]?|BRA|BSSY|BSYNC|WARPSYNC|NOP|IMAD|U[A-Z0-9]+")
_USEFUL_LANES = 31 / 32

H100 = Card(
    "H100 SXM", multiprocessors=132, clock_hz=1.98e9, memory_bytes_per_second=3.35e12, cache_bytes=50 << 20
)
LARGE_GRIDS = {
    "torus": Grid(65536, 65536, "torus"),
    "ragged torus": Grid(65537, 65536, "torus"),
    "dead edges": Grid(65536, 65536, "dead"),
}


class MissingToolError(Exception):
    pass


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
    raise MissingToolError(f"{package} is not installed")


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


def disassemble(compiled: Compiled) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.cubin"
        path.write_bytes(compiled.cubin)
        return subprocess.run([nvdisasm(), "-c", path], check=True, capture_output=True, text=True).stdout


def hot_loop(compiled: Compiled, shape: Shape) -> HotLoop:
    """The interior loop, known by its shuffles: two a row, for four rows at each of `depth` generations."""
    listing = disassemble(compiled)
    loops = []
    for jump in re.finditer(r"BRA(?:\.\w+)*\s[^`;]*`\((\.L\w+)\)", listing):
        body = listing[listing.index(jump[1] + ":") : jump.end()]
        instructions = Counter(re.findall(r"\*/\s+(?:@!?U?P\w+\s+)?([A-Z][A-Z0-9]*)", body))
        if instructions["SHFL"] == 8 * shape.depth:
            loops.append(instructions)
    (instructions,) = loops
    return HotLoop(instructions, 4 * shape.depth * shape.words * _USEFUL_LANES)


def measure(shape: Shape, grid: Grid, rule: Rule = LIFE, architecture: int = 90) -> tuple[Compiled, HotLoop]:
    compiled = compile_for(march_source(circuit_for(rule), shape, grid), architecture)
    return compiled, hot_loop(compiled, shape)


def alu_per_word_of_grid(grid: Grid, card: Card) -> float:
    """For the planner's first choice, with all its waste: padding, spare lanes, and each band's extra rows.

    The rim's loop, which does about one row in a thousand, is charged as if it were the hot loop.
    """
    planner = Planner(grid, card, circuit_for(LIFE).gates_per_word)
    plan = planner.plan(planner.ranked()[0])
    words, depth = plan.shape
    block_rows = plan.interior_blocks * (plan.band_rows + 2 * depth) + plan.rim_blocks * (
        plan.rim_rows + 2 * depth
    )
    words_stepped = block_rows * BLOCK_THREADS * words * _USEFUL_LANES
    return measure(plan.shape, grid)[1].alu_per_word * words_stepped / (grid.width * grid.height / 32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", nargs="?", type=int, default=90)
    architecture = parser.parse_args().architecture
    print(f"Life on sm_{architecture}. Instructions per useful word and generation, halo lanes counted.")
    print("words  depth  edges  registers  spilled    ALU    all")
    for shape in SHAPES:
        for grid in (LARGE_GRIDS["torus"], LARGE_GRIDS["dead edges"]):
            compiled, loop = measure(shape, grid, architecture=architecture)
            print(
                f"{shape.words:5}  {shape.depth:5}  {grid.edges:5}  {compiled.registers:9}  "
                f"{compiled.local_bytes:7}  {loop.alu_per_word:5.2f}  {loop.all_per_word:5.2f}"
            )
    print(
        f"\nA whole pass as planned for an {H100.name}, and the rate if its ALUs never wait (a prediction):"
    )
    cells_per_second = H100.multiprocessors * 64 * H100.clock_hz * 32
    for name, grid in LARGE_GRIDS.items():
        alu = alu_per_word_of_grid(grid, H100)
        print(f"{grid} {name:12}  {alu:5.2f} ALU  {cells_per_second / alu / 1e12:.1f}e12 cell updates/s")


if __name__ == "__main__":
    main()
