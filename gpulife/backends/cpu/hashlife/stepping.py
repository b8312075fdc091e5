"""Generate HashLife's recursion, as a loop over a stack of frames, so that it can stop and go on anywhere.

A node's result is its middle half, some generations later. It takes two stages, each on squares of half the
node's side: nine that overlap, and then four that are made of the results of those.

A job says how far a node is to go. FULL is a quarter of its side, and takes two FULL stages. CENTRE is no
generations at all. A partial job goes the step's count modulo a quarter of the side. The highest bit of that
makes the first stage FULL or CENTRE, and the second stage does the rest. So a step of any length is one
descent. A node of four leaves is stepped directly, by `leaves`.

One node at a time, nearly all the time would go in waiting for memory. So a frame takes a whole batch of its
level's nodes through each stage together, and their hundreds of lookups overlap.
"""

from gpulife.backends.cpu.hashlife.hashing import LABEL, LEAF_WORDS, NODE_WORDS, RESULT, UNKNOWN, TableCode
from gpulife.backends.cpu.hashlife.leaves import square_stepper
from gpulife.backends.cpu.ir import I32, Function, Operand, Value, vector_type
from gpulife.backends.cpu.square import VECTOR
from gpulife.backends.cpu.target import InstructionSet
from gpulife.cells.forest import LEAF_LEVEL, LEAF_SIDE
from gpulife.cells.layers import layer_count
from gpulife.rules.decision_tree import TreeShape
from gpulife.rules.rule import CircuitRule

CENTRE, FULL = 1, 2  # and any higher number is a partial job
BASE_LEVEL, BASE_GENERATIONS = LEAF_LEVEL + 1, LEAF_SIDE // 2
BATCH = 512
MOST_NEW_ROWS = 5 * BATCH  # in one turn of the loop

# A frame, in words of 32 bits. There is one for each level, and one above whose only square is the root.
# The frame below has the squares from TAKEN up to CURSOR. The plan is the two stages' jobs in a partial job.
JOB, STAGE, SQUARE_JOB, NODE_COUNT, SQUARE_COUNT, TAKEN, CURSOR, PLAN = range(8)
NODES = 16
SQUARES = NODES + BATCH
FRAME_WORDS = SQUARES + 9 * BATCH
# The state of a step, in words of 64 bits.
LEVEL, TOP, PARITY, BASE_COUNT, GENERATIONS_STEPPED, TABLE = STATE = range(6)

_BETWEEN = (1, 3, 4, 5, 7)  # of the nine squares in reading order, those that are not quarters
_WORK_OF_STEPPING = 4  # of a node of leaves, in lookups


def scratch_words(layers: int) -> int:
    return (LEAF_WORDS * layers + 1) * BATCH


class _Frame:
    def __init__(self, code: Function, address: Value) -> None:
        self._code, self.address = code, address

    def __getitem__(self, word: Operand) -> Value:
        return self._code.load(self.address + 4 * word, I32)

    def __setitem__(self, word: Operand, value: Operand) -> None:
        self._code.store(self.address + 4 * word, self._code.scalar(value), I32)


class _Recursion:
    def __init__(self, isa: InstructionSet, rule: CircuitRule | TreeShape) -> None:
        self.code = code = Function("advance", 6, VECTOR)
        code.has_deep_loops = True
        nodes, leaves, self._state, self._frames, self._keys, work = code.arguments
        self._step_square = square_stepper(code, isa, rule, self._field(TABLE))
        self._leaf_bytes = 4 * LEAF_WORDS * layer_count(rule.states)
        self._nodes = TableCode(code, nodes, NODE_WORDS)
        self._leaves = TableCode(code, leaves, self._leaf_bytes // 4)
        self._answers = self._keys + self._leaf_bytes * BATCH
        self._level, self._work = code.variable(self._field(LEVEL)), code.variable(work)
        with code.block() as leave, code.repeat_while(lambda: self._work.value > 0):
            leave(code.min(self._nodes.room(), self._leaves.room()) < MOST_NEW_ROWS)
            frame = self._frame()
            with code.either(frame[CURSOR] < frame[SQUARE_COUNT]) as (then, otherwise):
                with then:
                    self._go_down(frame)
                with otherwise:
                    leave(self._level.value.equals(self._field(TOP)))
                    frame[STAGE] += 1
            with code.when(self._level.value < self._field(TOP)):
                self._take_turn(self._frame())
        code.store(self._state + 8 * LEVEL, self._level.value)
        code.give_back(self._work.value)

    def _field(self, name: int) -> Value:
        return self.code.load(self._state + 8 * name)

    def _frame(self) -> _Frame:
        return _Frame(self.code, self._frames + self._level.value * (4 * FRAME_WORDS))

    def _label(self, node: Value) -> Value:
        return self.code.load(self._nodes.row(node) + 4 * LABEL, I32)

    def _result(self, node: Value) -> Value:
        return self.code.load(self._nodes.row(node) + 4 * RESULT, I32)

    def _set_result(self, node: Value, result: Operand, job: Operand) -> None:
        self.code.store(self._nodes.row(node) + 4 * RESULT, (self._label(node) & 1 | job << 1) << 32 | result)

    def _quarters(self, node: Value) -> list[Value]:
        return [self.code.load(self._nodes.row(node) + 4 * k, I32) for k in range(4)]

    def _go_down(self, frame: _Frame) -> None:
        """Hand the frame below a batch of the squares that lack results, each of them once."""
        code, job, below = self.code, frame[SQUARE_JOB], _Frame(self.code, frame.address - 4 * FRAME_WORDS)
        cursor, count, end = code.variable(frame[CURSOR]), code.variable(0), frame[SQUARE_COUNT]
        frame[TAKEN] = cursor.value
        with code.repeat_while(lambda: (cursor.value < end) & (count.value < BATCH)):
            below[NODES + count.value] = square = frame[SQUARES + cursor.value]
            with code.when(square.differs(0) & (self._label(square) >> 1).differs(job)):
                self._set_result(square, UNKNOWN, job)  # for a moment, so that it is not taken twice
                count.value += 1
            cursor.value += 1
        with code.loop(0, count.value) as k:
            self._set_result(below[NODES + k], UNKNOWN, 0)
        frame[CURSOR], below[JOB], below[NODE_COUNT], below[STAGE] = cursor.value, job, count.value, 0
        self._level.value -= 1

    def _take_turn(self, frame: _Frame) -> None:
        """Make the squares of the batch's next stage or, after the last, its results."""
        code, level = self.code, self._level.value
        job, stage, count = frame[JOB], frame[STAGE], frame[NODE_COUNT]
        key_count, numbers = code.variable(count), code.variable(self._answers)
        with code.block() as stay:
            with code.block() as finish:
                finish(count.equals(0))
                with code.when(level.equals(BASE_LEVEL)):
                    self._step_leaves(frame, count, job)
                    finish(code.truth(True))
                with code.when(stage.equals(0)):
                    self._cut_up(frame, count, job)
                    with code.when(job.differs(CENTRE)):
                        key_count.value, numbers.value = 5 * count, frame.address + 4 * (SQUARES + 4 * count)
                        frame[SQUARE_COUNT] = 9 * count
                with code.when(stage.equals(1)):
                    self._join_results(frame, count, 3)
                    key_count.value, numbers.value = 4 * count, frame.address + 4 * SQUARES
                    frame[SQUARE_COUNT] = 4 * count
                with code.when(stage.equals(2)):
                    self._join_results(frame, count, 2)
                label = code.select(level.equals(BASE_LEVEL + 1), 1, 0)
                self._nodes.add(self._keys, key_count.value, label, numbers.value)
                self._work.value -= key_count.value
                finish(numbers.value.equals(self._answers))
                frame[SQUARE_JOB], frame[CURSOR] = code.select(job.equals(FULL), FULL, frame[PLAN + stage]), 0
                stay(code.truth(True))
            with code.loop(0, count) as k:
                self._set_result(frame[NODES + k], code.load(self._answers + 4 * k, I32), job)
            self._level.value += 1

    def _set_key(self, index: Value, north: Value, south: Value) -> None:
        self.code.store(self._keys + 16 * index, north)
        self.code.store(self._keys + 16 * index + 8, south)

    def _prefetch_quarters(self, frame: _Frame, count: Value, table: TableCode) -> None:
        with self.code.loop(0, count) as k:
            for quarter in self._quarters(frame[NODES + k]):
                table.prefetch_row(quarter)

    def _cut_up(self, frame: _Frame, count: Value, job: Value) -> None:
        """List the nodes' quarters as squares, and make keys of the five between, or of the middle one."""
        code = self.code
        self._prefetch_quarters(frame, count, self._nodes)
        with code.loop(0, count) as k:
            rows = [self._nodes.row(quarter) for quarter in self._quarters(frame[NODES + k])]
            sides = (
                [code.load(row + half) for row in two] for two in (rows[:2], rows[2:]) for half in (0, 8)
            )
            # For each of the four rows of grandchildren, its western, middle and eastern pair.
            pairs = [pair for west, east in sides for pair in (west, west >> 32 | east << 32, east)]
            with code.either(job.equals(CENTRE)) as (then, otherwise):
                with then:
                    self._set_key(k, pairs[4], pairs[7])
                with otherwise:
                    quarters = code.load(self._nodes.row(frame[NODES + k]), vector_type(4, 4))
                    code.store(frame.address + 4 * (SQUARES + 4 * k), quarters)
                    for place, square in enumerate(_BETWEEN):
                        self._set_key(5 * k + place, pairs[square], pairs[square + 3])

    def _join_results(self, frame: _Frame, count: Value, side: int) -> None:
        """Make a key of each block of 2x2 among the results of a node's 3x3 or 2x2 squares."""
        with self.code.loop(0, count) as k:
            places = [4 * k + quarter for quarter in range(4)]
            for place, square in enumerate(_BETWEEN if side == 3 else ()):
                places.insert(square, 4 * count + 5 * k + place)
            results = [self._result(frame[SQUARES + each]) for each in places]
            corners = (0, 1, 3, 4) if side == 3 else (0,)
            for place, corner in enumerate(corners):
                north, south = (results[at] | results[at + 1] << 32 for at in (corner, corner + side))
                self._set_key(len(corners) * k + place, north, south)

    def _step_leaves(self, frame: _Frame, count: Value, job: Value) -> None:
        code, first = self.code, self._field(PARITY)
        generations = code.select(job > FULL, self._field(BASE_COUNT), (job - CENTRE) * BASE_GENERATIONS)
        self._prefetch_quarters(frame, count, self._leaves)
        with code.loop(0, count) as k:
            leaves = [self._leaves.row(each) for each in self._quarters(frame[NODES + k])]
            self._step_square(leaves, first, generations, self._keys + self._leaf_bytes * k)
        self._leaves.add(self._keys, count, code.scalar(0), self._answers)
        self._work.value -= _WORK_OF_STEPPING * count
        code.store(
            self._state + 8 * GENERATIONS_STEPPED, self._field(GENERATIONS_STEPPED) + generations * count
        )


def generate_stepping(isa: InstructionSet, rule: CircuitRule | TreeShape) -> Function:
    """Generate `advance(nodes, leaves, state, frames, scratch, work)`, which returns the work that is left.

    It stops when the root is done, when a table is nearly full, or after about that many lookups.
    """
    return _Recursion(isa, rule).code
