"""The vector instruction sets, and compiling for them."""

import contextlib
import ctypes
import weakref
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import llvmlite.binding as llvm

from gpulife.backends.cpu.ir import Function
from gpulife.errors import UnavailableError
from gpulife.system.forks import NO_FORK
from gpulife.system.signals import deferred_signals

# Each function with the engine that owns its code. llvmlite's finalisers would swallow a Ctrl-C and take its
# lock at any moment, so they run only inside `_using_llvm`.
_LOADED: list[tuple[weakref.ref[Any], Any]] = []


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
    InstructionSet(
        "AVX-512 for Zen", "x86_64", (*_AVX_512, "avx512vpopcntdq", "avx512vbmi2", "sse4a"), 64, 2
    ),
    InstructionSet("AVX-512", "x86_64", _AVX_512, 64, 2, prefers_two_inputs=False),
    InstructionSet("AVX2", "x86_64", ("avx2", *_SCALAR_BITS), 32, 1),
    InstructionSet("SSE2", "x86_64", (), 16, 1),
    InstructionSet("NEON", "aarch64", (), 16, 2),
)


@contextlib.contextmanager
def _using_llvm() -> Iterator[None]:
    with NO_FORK, deferred_signals():
        yield


@cache
def runnable_here() -> list[InstructionSet]:
    """Return the instruction sets of this machine, widest first."""
    with _using_llvm():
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


@cache
def best_here() -> InstructionSet:
    if not runnable_here():
        raise UnavailableError("The cpu engine needs an x86-64 or 64-bit Arm processor.")
    try:
        with _using_llvm():
            llvm.check_jit_execution()  # or the first call of a kernel would crash
    except OSError:
        raise UnavailableError(
            "The system does not let this process run generated code, as the cpu engine must. "
            "Look for SELinux's deny_execmem, or systemd's MemoryDenyWriteExecute."
        ) from None
    return runnable_here()[0]


def _machine(isa: InstructionSet, triple: str) -> Any:
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu="x86-64" if isa.architecture == "x86_64" else "generic",
        features=",".join(f"+{name}" for name in isa.features),
        opt=2,
        jit=True,
    )


def optimise(function: Function, isa: InstructionSet, triple: str) -> tuple[Any, Any]:
    """Return the optimised module and its target machine. LLVM's target must have been initialised."""
    machine = _machine(isa, triple)
    # A context keeps every constant that it has seen, so each module has its own.
    module = llvm.parse_assembly(str(function.module), llvm.create_context())
    module.triple, module.data_layout = triple, str(machine.target_data)
    module.verify()
    with llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()) as builder:
        _passes(function.has_deep_loops).run(module, builder)
    return module, machine


@cache
def _passes(has_deep_loops: bool) -> Any:
    """Return a pass manager that serves many modules, because llvmlite never frees one."""
    # The code is already vectorised and unrolled, so a full pipeline would only take longer.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    if not has_deep_loops:  # there it goes round so often that it aborts the process
        passes.add_new_gvn_pass()
    return passes


def compile_here(function: Function, isa: InstructionSet) -> Any:
    """Return a callable that runs without the GIL."""
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * len(function.arguments))
    with _using_llvm():
        _LOADED[:] = [entry for entry in _LOADED if entry[0]() is not None]
        jit = _load(function, isa)
        native: Any = signature(jit.get_function_address(function.module.name))
        _LOADED.append((weakref.ref(native), jit))
    return native


def _load(function: Function, isa: InstructionSet) -> Any:
    """Keep only the machine code. The module, and a machine that has compiled, take 50 times the memory."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    triple = llvm.get_process_triple()
    module, machine = optimise(function, isa, triple)
    with module, machine:
        code = machine.emit_object(module)
    empty = llvm.parse_assembly(f'target triple = "{triple}"')
    jit = llvm.create_mcjit_compiler(empty, _machine(isa, triple))
    jit.remove_module(empty)  # or it would be compiled
    jit.add_object_file(llvm.ObjectFileRef.from_data(code))
    jit.finalize_object()
    return jit


@lru_cache(maxsize=512)
def compiled(generate: Callable[..., Function], isa: InstructionSet, *details: Hashable) -> Any:
    return compile_here(generate(isa, *details), isa)
