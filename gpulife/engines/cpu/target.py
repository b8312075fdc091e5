"""The vector instruction sets, and compiling for them."""

import ctypes
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import llvmlite.binding as llvm

from gpulife.engines.cpu.ir import Function
from gpulife.errors import UnavailableError

_LLVM_LOCK = threading.Lock()  # modules share one LLVM context


@dataclass(frozen=True)
class InstructionSet:
    name: str
    architecture: str
    features: tuple[str, ...]
    vector_bytes: int
    planes_per_sweep: int  # as many as the registers hold
    prefers_two_inputs: bool = True  # whether three gates of two inputs take less time than two of three

    @property
    def has_ternary_logic(self) -> bool:
        return "avx512f" in self.features

    def describe(self, threads: int) -> str:
        return f"CPU, {self.name}, {threads} thread{'s' * (threads > 1)}"


_SCALAR_BITS = ("popcnt", "bmi2")
_AVX_512 = ("avx512f", "avx512bw", "avx512dq", "avx512vl", *_SCALAR_BITS)
INSTRUCTION_SETS = (
    # Only AMD has SSE4a.
    InstructionSet("AVX-512 for Zen", "x86_64", (*_AVX_512, "avx512vpopcntdq", "sse4a"), 64, 2),
    InstructionSet("AVX-512", "x86_64", _AVX_512, 64, 2, prefers_two_inputs=False),
    InstructionSet("AVX2", "x86_64", ("avx2", *_SCALAR_BITS), 32, 1),
    InstructionSet("SSE2", "x86_64", (), 16, 1),
    InstructionSet("NEON", "aarch64", (), 16, 2),
)


@cache
def runnable_here() -> list[InstructionSet]:
    """The instruction sets of this machine, widest first."""
    architecture = llvm.get_process_triple().split("-")[0].replace("arm64", "aarch64")
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot read them on every system
        features = {}
    return [
        isa
        for isa in INSTRUCTION_SETS
        if isa.architecture == architecture and all(features.get(name) for name in isa.features)
    ]


def best_here() -> InstructionSet:
    if not runnable_here():
        raise UnavailableError("The cpu engine needs an x86-64 or 64-bit Arm processor.")
    return runnable_here()[0]


def optimise(function: Function, isa: InstructionSet, triple: str) -> tuple[Any, Any]:
    """The optimised module and its target machine. LLVM's target must have been initialised."""
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu="x86-64" if isa.architecture == "x86_64" else "generic",
        features=",".join(f"+{name}" for name in isa.features),
        opt=2,
        jit=True,
    )
    module = llvm.parse_assembly(str(function.module))
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    # The code is already vectorised and unrolled, so a full pipeline would only take longer.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.add_new_gvn_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module, machine


def compile_here(function: Function, isa: InstructionSet) -> Any:
    """A callable that runs without the GIL."""
    with _LLVM_LOCK:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.initialize_native_asmparser()
        jit = llvm.create_mcjit_compiler(*optimise(function, isa, llvm.get_process_triple()))
        jit.finalize_object()
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * len(function.arguments))
        native: Any = signature(jit.get_function_address(function.module.name))
    native.jit = jit  # it owns the code
    return native


@lru_cache(maxsize=512)
def compiled(generate: Callable[..., Function], isa: InstructionSet, *details: Hashable) -> Any:
    return compile_here(generate(isa, *details), isa)
