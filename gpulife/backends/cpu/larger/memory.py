"""The memory of the generated code: a thread's scratch, and tables that are compiled in."""

from llvmlite import ir

from gpulife.backends.cpu.ir import I8, I64, Function, Operand, Value
from gpulife.cells.geometry import round_up

SCRATCH_BYTES = 14 << 20  # for the largest range. A small one touches only the first few pages
LINE_BYTES = 64


def pitch_for(size: int) -> int:
    """Return an odd number of cache lines that holds so many bytes, so that rows use all the cache's sets."""
    return round_up(size, LINE_BYTES) | LINE_BYTES


class Scratch:
    """It hands out a thread's scratch memory while the code is generated."""

    def __init__(self, code: Function, address: Value, used: int = 0) -> None:
        self._code, self._address, self.used = code, address, used

    def take(self, size: int) -> Value:
        start, self.used = self.used, self.used + round_up(size, LINE_BYTES)
        assert self.used <= SCRATCH_BYTES
        return self._address + start

    def zeroed(self, size: int) -> Value:
        address = self.take(size)
        clear(self._code, address, size)
        return address


def clear(code: Function, address: Value, size: Operand) -> None:
    with code.loop(0, size, code.vector_bytes) as at:
        code.store(address + at, code.splat(0))


def constant_table(code: Function, data: bytes) -> Value:
    kind = ir.ArrayType(I8, len(data))
    table = ir.GlobalVariable(code.module, kind, code.module.get_unique_name("table"))
    table.initializer, table.global_constant, table.linkage = kind(bytearray(data)), True, "internal"
    return code.wrap(code.builder.ptrtoint(table, I64))
