"""A thin layer over llvmlite's builder, so that generated code reads like the loops that it makes.

Scalars and addresses are signed 64-bit integers, and vectors' lanes are too by default. `>>` is logical.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

I1, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
POINTER = ir.PointerType()


def vector_type(lane_bytes: int, lanes: int) -> Any:
    return ir.VectorType(ir.IntType(8 * lane_bytes), lanes)


def _binary(name: str, *, swapped: bool = False) -> Callable[["Value", "Operand"], "Value"]:
    def operate(self: "Value", other: "Operand") -> "Value":
        operands = self.raw, self.like(other).raw
        return Value(self.builder, getattr(self.builder, name)(*(operands[::-1] if swapped else operands)))

    return operate


def _comparison(symbol: str) -> Callable[["Value", "Operand"], "Value"]:
    def compare(self: "Value", other: "Operand") -> "Value":
        return Value(self.builder, self.builder.icmp_signed(symbol, self.raw, self.like(other).raw))

    return compare


class Value:
    def __init__(self, builder: Any, raw: Any) -> None:
        self.builder, self.raw = builder, raw

    def like(self, other: "Operand") -> "Value":
        """Return `other`, as a constant of this value's type if it is a plain int."""
        return other if isinstance(other, Value) else Value(self.builder, ir.Constant(self.raw.type, other))

    __add__ = __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swapped=True)
    __mul__ = __rmul__ = _binary("mul")
    __floordiv__, __mod__ = _binary("udiv"), _binary("urem")  # for values that are not negative
    __and__, __or__, __xor__ = _binary("and_"), _binary("or_"), _binary("xor")
    __lshift__, __rlshift__ = _binary("shl"), _binary("shl", swapped=True)
    __rshift__ = _binary("lshr")
    __lt__, __le__, __gt__, __ge__ = (_comparison(symbol) for symbol in ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __invert__(self) -> "Value":
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("This value exists only at run time: use Function.when.")


Operand = Value | int


class Variable:
    def __init__(self, builder: Any, initial: Value) -> None:
        self._builder = builder
        with builder.goto_entry_block():  # only there does LLVM turn the slot into a register
            self._slot = builder.alloca(initial.raw.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.raw, self._slot)


class Function:
    """A function of 64-bit integers that returns one, alone in its module."""

    has_deep_loops = False

    def __init__(self, name: str, arguments: int, vector_bytes: int, lane_bytes: int = 8) -> None:
        self.module = ir.Module(name)
        self.vector_bytes = vector_bytes
        self.vector = vector_type(lane_bytes, vector_bytes // lane_bytes)
        function = ir.Function(self.module, ir.FunctionType(I64, [I64] * arguments), name)
        function.attributes.add("nounwind")
        function.attributes.alignstack = 64  # or spilled vectors would straddle cache lines
        self.builder = ir.IRBuilder(function.append_basic_block("entry"))
        body = function.append_basic_block("body")
        self.builder.branch(body)
        self.builder.position_at_end(body)
        self.arguments = [self.wrap(argument) for argument in function.args]

    def wrap(self, raw: Any) -> Value:
        return Value(self.builder, raw)

    def scalar(self, value: Operand) -> Value:
        return value if isinstance(value, Value) else self.constant(value, I64)

    def truth(self, value: bool) -> Value:
        return self.constant(value, I1)

    def constant(self, value: Any, kind: Any) -> Value:
        return self.wrap(ir.Constant(kind, value))

    def variable(self, initial: Operand) -> Variable:
        return Variable(self.builder, self.scalar(initial))

    def splat(self, value: Operand, kind: Any = None) -> Value:
        kind = kind or self.vector
        lane = self.builder.trunc(self.scalar(value).raw, kind.element)
        first = self.builder.insert_element(ir.Constant(kind, None), lane, I32(0))
        lanes = ir.Constant(ir.VectorType(I32, kind.count), 0)
        return self.wrap(self.builder.shuffle_vector(first, first, lanes))

    def vector_of(self, words: list[Value]) -> Value:
        vector = ir.Constant(self.vector, None)
        for lane, word in enumerate(words):
            vector = self.builder.insert_element(vector, word.raw, I32(lane))
        return self.wrap(vector)

    def shuffle(self, a: Value, b: Value, lanes: list[int]) -> Value:
        """Pick lanes from two vectors. The lanes of b are numbered after those of a."""
        picks = ir.Constant(ir.VectorType(I32, len(lanes)), lanes)
        return self.wrap(self.builder.shuffle_vector(a.raw, b.raw, picks))

    def cast(self, vector: Value, kind: Any) -> Value:
        """See the same bits as lanes of another width."""
        return self.wrap(self.builder.bitcast(vector.raw, kind))

    def widened(self, vector: Value, kind: Any) -> Value:
        return self.wrap(self.builder.zext(vector.raw, kind))

    def lanes_with_a_bit(self, vector: Value) -> Value:
        return self.bits_of(vector.differs(0))

    def bits_of(self, conditions: Value) -> Value:
        """Turn a vector of conditions into the low bits of a word."""
        bits = self.builder.bitcast(conditions.raw, ir.IntType(conditions.raw.type.count))
        return self.wrap(self.builder.zext(bits, I64))

    def conditions_of(self, bits: Value, count: int) -> Value:
        return self.wrap(
            self.builder.bitcast(self.builder.trunc(bits.raw, ir.IntType(count)), ir.VectorType(I1, count))
        )

    def bytes_with_a_bit(self, vector: Value) -> Value:
        return self.lanes_with_a_bit(self.cast(vector, vector_type(1, self.vector_bytes)))

    def any_bit(self, vector: Value) -> Value:
        return self.lanes_with_a_bit(vector).differs(0)

    def lowest_bit(self, value: Value) -> Value:
        """Return the position of the lowest set bit, of which there must be one."""
        return self.wrap(self.builder.cttz(value.raw, I1(1)))

    def highest_bit(self, value: Value) -> Value:
        return 63 - self.wrap(self.builder.ctlz(value.raw, I1(1)))

    def count_bits(self, value: Value) -> Value:
        """Count the set bits in a word, or in each lane."""
        name = "i64" if value.raw.type == I64 else f"v{self.vector.count}i64"
        return self.intrinsic(f"llvm.ctpop.{name}", value, returns=value.raw.type)

    def any_lane(self, vector: Value) -> Value:
        """Return the bits that are set in any lane."""
        lane = self.vector.element
        bits = self.intrinsic(f"llvm.vector.reduce.or.v{self.vector.count}{lane}", vector, returns=lane)
        return self.wrap(self.builder.zext(bits.raw, I64))

    def sum_lanes(self, vector: Value) -> Value:
        return self.intrinsic(f"llvm.vector.reduce.add.v{vector.raw.type.count}i64", vector, returns=I64)

    def stack_memory(self, size: int) -> Value:
        with self.builder.goto_entry_block():
            memory = self.builder.alloca(ir.ArrayType(I8, size))
            memory.align = 64
        return self.wrap(self.builder.ptrtoint(memory, I64))

    def select(self, condition: Value, if_true: Operand, if_false: Operand) -> Value:
        choices = self.scalar(if_true).raw, self.scalar(if_false).raw
        return self.wrap(self.builder.select(condition.raw, *choices))

    def min(self, a: Value, b: Operand) -> Value:
        return self.select(a < b, a, b)

    def max(self, a: Value, b: Operand) -> Value:
        return self.select(a > b, a, b)

    def pointer(self, address: Value) -> Value:
        return self.wrap(self.builder.inttoptr(address.raw, POINTER))

    def load(self, address: Value, kind: Any = I64) -> Value:
        """Load from any alignment. A narrow integer is widened with zeros."""
        raw = self.builder.load(self.pointer(address).raw, typ=kind, align=1)
        return self.wrap(raw if isinstance(kind, ir.VectorType) else self.builder.zext(raw, I64))

    def store(self, address: Value, value: Value, narrow_to: Any = None) -> None:
        raw = self.builder.trunc(value.raw, narrow_to) if narrow_to else value.raw
        self.builder.store(raw, self.pointer(address).raw, align=1)

    def store_past_the_cache(self, address: Value, vector: Value) -> None:
        """Store an aligned vector without reading its line. An atomic operation makes it visible."""
        store = self.builder.store(vector.raw, self.pointer(address).raw, align=self.vector_bytes)
        store.set_metadata("nontemporal", self.module.add_metadata([I32(1)]))

    def store_bytes(self, address: Value, vector: Value, which: Value) -> None:
        """Store those bytes of a 64-byte vector whose bits are set in `which`."""
        self.intrinsic(
            "llvm.masked.store.v64i8.p0",
            self.wrap(self.builder.bitcast(vector.raw, ir.VectorType(I8, 64))),
            self.pointer(address),
            self.constant(1, I32),
            self.conditions_of(which, 64),
        )

    def load_acquire(self, address: Value) -> Value:
        return self.wrap(self.builder.load_atomic(self.pointer(address).raw, "acquire", 8, typ=I64))

    def add_atomically(self, address: Value, amount: Operand) -> Value:
        """Add to a word, and return the value that it had before."""
        operands = self.pointer(address).raw, self.scalar(amount).raw
        return self.wrap(self.builder.atomic_rmw("add", *operands, "acq_rel"))

    def raise_atomically(self, address: Value, value: Value) -> None:
        """Make a word at least that value."""
        self.builder.atomic_rmw("max", self.pointer(address).raw, value.raw, "acq_rel")

    def exchange_atomically(self, address: Value, value: Value) -> Value:
        return self.wrap(self.builder.atomic_rmw("xchg", self.pointer(address).raw, value.raw, "acq_rel"))

    def intrinsic(self, name: str, *arguments: Value, returns: Any = None) -> Value:
        signature = ir.FunctionType(returns or ir.VoidType(), [argument.raw.type for argument in arguments])
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return self.wrap(self.builder.call(function, [argument.raw for argument in arguments]))

    def assembly(self, text: str, constraints: str, *vectors: Value) -> Value:
        signature = ir.FunctionType(vectors[0].raw.type, [each.raw.type for each in vectors])
        operands = [each.raw for each in vectors]
        return self.wrap(self.builder.asm(signature, text, constraints, operands, False))

    def prefetch(self, address: Value) -> None:
        """Ask for a line in the second-level cache. The address need not be valid."""
        self.intrinsic("llvm.prefetch.p0", self.pointer(address), *(self.constant(n, I32) for n in (0, 2, 1)))

    def call_address(self, address: Value) -> None:
        """Call a C function of no arguments."""
        self.builder.call(self.builder.inttoptr(address.raw, ir.FunctionType(I32, []).as_pointer()), [])

    def give_back(self, value: Operand) -> None:
        self.builder.ret(self.scalar(value).raw)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self.builder.if_then(condition.raw):
            yield

    def either(self, condition: Value) -> Any:
        """Give two blocks to enter in turn: for when the condition is true, and for when it is not."""
        return self.builder.if_else(condition.raw)

    @contextmanager
    def block(self) -> Iterator[Callable[[Value], None]]:
        """Give a function that jumps to the end of the block if a condition is true."""
        after = self.builder.append_basic_block()

        def leave(condition: Value) -> None:
            self.builder.cbranch(condition.raw, after, rest := self.builder.append_basic_block())
            self.builder.position_at_end(rest)

        yield leave
        self.builder.branch(after)
        self.builder.position_at_end(after)

    @contextmanager
    def repeat_while(self, condition: Callable[[], Value]) -> Iterator[None]:
        test, body, after = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().raw, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    @contextmanager
    def repeat(self) -> Iterator[Variable]:
        """Run a block, and again for as long as it sets the variable to true."""
        again, body, after = (
            self.variable(self.truth(False)),
            *(self.builder.append_basic_block() for _ in range(2)),
        )
        self.builder.branch(body)
        self.builder.position_at_end(body)
        yield again
        self.builder.cbranch(again.value.raw, body, after)
        self.builder.position_at_end(after)

    @contextmanager
    def each_bit(self, bits: Value) -> Iterator[Value]:
        """Loop over the positions of the set bits, from the lowest."""
        rest = self.variable(bits)
        with self.repeat_while(lambda: rest.value.differs(0)):
            yield self.lowest_bit(rest.value)
            rest.value &= rest.value - 1

    @contextmanager
    def loop(
        self, start: Operand, stop: Operand, step: int = 1, *, at_least_once: bool = False
    ) -> Iterator[Value]:
        counter = self.variable(start)
        body, after = (self.builder.append_basic_block() for _ in range(2))
        self.builder.cbranch(I1(1) if at_least_once else (counter.value < stop).raw, body, after)
        self.builder.position_at_end(body)
        yield counter.value
        counter.value += step
        self.builder.cbranch((counter.value < stop).raw, body, after)
        self.builder.position_at_end(after)
