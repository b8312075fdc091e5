"""Generate the code that finds nodes by their contents, and adds those that are new.

A table is rows, in the order in which they were made, and buckets of 16 slots, each one line of the cache.
A slot is 0, or a row's number with some bits of its hash above it. So a search compares a whole bucket at
once, and seldom reads a row that is not the one wanted. A full bucket overflows into the next.

    a leaf   32 rows of cells, for each layer
    a node   nw, ne, sw, se, its latest result, and its label: 32 bits each

A label's lowest bit says whether the quarters are leaves. The rest names the job that gave the result,
or is 0 if there is none.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

from gpulife.backends.cpu.ir import I32, Function, Operand, Value, vector_type
from gpulife.backends.cpu.target import InstructionSet

RESULT, LABEL = 4, 5
NODE_WORDS, LEAF_WORDS = 6, 32
UNKNOWN = (1 << 32) - 1  # in place of a result
SLOTS = 16

# The words that describe a table to this code.
ROWS, BUCKETS, BUCKET_COUNT, NUMBER_MASK, COUNT, CAPACITY = range(6)

_LEAF, _BUCKET = vector_type(8, LEAF_WORDS // 2), vector_type(4, SLOTS)
_LEAF_BYTES = 4 * LEAF_WORDS  # of one layer
_FACTORS = [pow(0x9E3779B97F4A7C15, power, 1 << 64) for power in range(1, 20)]
_LOOK_AHEAD = 16  # keys


class _Key(NamedTuple):
    """A leaf's cells as a vector for each layer, or a node's quarters as two words."""

    parts: list[Value]
    hash: Value
    is_live: Value


class TableCode:
    """One table, inside a function."""

    def __init__(self, code: Function, header: Value, row_words: int) -> None:
        self._code, self._header, self._row_bytes = code, header, 4 * row_words
        self._has_leaves = row_words != NODE_WORDS
        self._rows, self._buckets, self._bucket_count, self._mask = (
            code.load(header + 8 * field) for field in range(COUNT)
        )

    def room(self) -> Value:
        return self._code.load(self._header + 8 * CAPACITY) - self._code.load(self._header + 8 * COUNT)

    def row(self, number: Operand) -> Value:
        return self._rows + number * self._row_bytes

    def prefetch_row(self, number: Value) -> None:
        for end in (0, *range(64, self._row_bytes - 64, 64), self._row_bytes - 1):  # each line of the cache
            self._code.prefetch(self.row(number) + end)

    def _key_at(self, address: Value) -> _Key:
        code = self._code
        if self._has_leaves:
            parts = cells, *higher = [
                code.load(address + at, _LEAF) for at in range(0, self._row_bytes, _LEAF_BYTES)
            ]
            mixed = cells
            for layer in higher:
                mixed = (mixed ^ mixed >> 29) * _FACTORS[1] + layer
            total = code.sum_lanes((mixed ^ mixed >> 29) * code.constant(_FACTORS[3:], _LEAF))
        else:
            parts = north, south = [code.load(address), code.load(address + 8)]
            total = north * _FACTORS[1] + south * _FACTORS[2]
        is_live = code.any_bit(reduce(or_, parts)) if self._has_leaves else (north | south).differs(0)
        return _Key(list(parts), (total ^ total >> 32) * _FACTORS[0], is_live)

    def _is_in(self, row: Value, key: _Key, label: Value) -> Value:
        code = self._code
        if self._has_leaves:
            layers = (code.load(row + _LEAF_BYTES * k, _LEAF) ^ part for k, part in enumerate(key.parts))
            return code.lanes_with_a_bit(reduce(or_, layers)).equals(0)
        north, south = (code.load(row + 8 * k) ^ part for k, part in enumerate(key.parts))
        return (north | south | code.load(row + 4 * LABEL, I32) & 1 ^ label).equals(0)

    def _write(self, row: Value, key: _Key, label: Value) -> None:
        rest = [] if self._has_leaves else [label << 32 | UNKNOWN]
        for k, part in enumerate(key.parts + rest):
            self._code.store(row + (_LEAF_BYTES if self._has_leaves else 8) * k, part)

    def _bucket(self, key: _Key) -> Value:
        return self._buckets + ((key.hash >> 32) * self._bucket_count >> 32) * (4 * SLOTS)

    def _after(self, bucket: Value) -> Value:
        is_last = (bucket + 4 * SLOTS).equals(self._buckets + self._bucket_count * (4 * SLOTS))
        return self._code.select(is_last, self._buckets, bucket + 4 * SLOTS)

    def _tag(self, key: _Key) -> Value:
        return key.hash & (self._mask ^ UNKNOWN)

    def _candidates(self, key: _Key, slots: Value) -> Value:
        tag, others = (self._code.splat(each, _BUCKET) for each in (self._tag(key), ~self._mask))
        return self._code.bits_of((slots & others).equals(tag))

    def add(self, keys: Value, count: Value, label: Value, numbers: Value) -> None:
        """Find or add the rows that have these keys. There must be room for all.

        Nearly every bucket and row is a miss of the cache, so both are asked for some keys ahead.
        """
        code, key_bytes = self._code, self._row_bytes if self._has_leaves else 16
        ahead = code.min(count, _LOOK_AHEAD)
        with code.loop(0, count + 2 * ahead) as first:
            with code.when(first < count):
                code.prefetch(self._bucket(self._key_at(keys + first * key_bytes)))
            with code.when(((second := first - ahead) >= 0) & (second < count)):
                bucket = self._bucket(key := self._key_at(keys + second * key_bytes))
                slot = code.lowest_bit(self._candidates(key, code.load(bucket, _BUCKET)) | 1 << SLOTS - 1)
                self.prefetch_row(code.load(bucket + 4 * slot, I32) & self._mask)
            with code.when((third := second - ahead) >= 0):
                code.store(
                    numbers + 4 * third, self._number_of(self._key_at(keys + third * key_bytes), label), I32
                )

    def _number_of(self, key: _Key, label: Value) -> Value:
        code = self._code
        number, bucket = code.variable(0), code.variable(self._bucket(key))
        with code.block() as leave, code.repeat_while(lambda: key.is_live):
            slots = code.load(bucket.value, _BUCKET)
            with code.each_bit(self._candidates(key, slots)) as slot:
                number.value = code.load(bucket.value + 4 * slot, I32) & self._mask
                leave(self._is_in(self.row(number.value), key, label))
            with code.when((free := code.bits_of(slots.equals(0))).differs(0)):
                number.value = code.load(self._header + 8 * COUNT)
                code.store(self._header + 8 * COUNT, number.value + 1)
                code.store(bucket.value + 4 * code.lowest_bit(free), self._tag(key) | number.value, I32)
                self._write(self.row(number.value), key, label)
                leave(code.truth(True))
            bucket.value = self._after(bucket.value)
        return number.value

    def index(self, first: Value, end: Value) -> None:
        """Give slots to those rows, which have none."""
        code = self._code
        with code.loop(first, end) as number:
            ahead = self._key_at(self.row(code.min(number + 2 * _LOOK_AHEAD, end - 1)))
            code.prefetch(self._bucket(ahead))
            bucket = code.variable(self._bucket(key := self._key_at(self.row(number))))
            with code.repeat_while(lambda: code.load(bucket.value + 4 * (SLOTS - 1), I32).differs(0)):
                bucket.value = self._after(bucket.value)
            free = code.bits_of(code.load(bucket.value, _BUCKET).equals(0))
            code.store(bucket.value + 4 * code.lowest_bit(free), self._tag(key) | number, I32)


def generate_adding(isa: InstructionSet, row_words: int) -> Function:
    """Generate `add(table, keys, count, label, numbers)`."""
    code = Function("add", 5, isa.vector_bytes)
    header, *arguments = code.arguments
    TableCode(code, header, row_words).add(*arguments)
    code.give_back(0)
    return code


def generate_indexing(isa: InstructionSet, row_words: int) -> Function:
    """Generate `index(table, first, end)`."""
    code = Function("index", 3, isa.vector_bytes)
    header, *arguments = code.arguments
    TableCode(code, header, row_words).index(*arguments)
    code.give_back(0)
    return code
