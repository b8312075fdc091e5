// One generation of Larger than Life. The engine defines RADIUS, IS_SQUARE, the HALF_WIDTHS of the
// neighbourhood from its middle row on, its SIZE, STATES, LAYERS, the edges, IS_RAGGED, and BIRTHS and SURVIVALS:
// the counts at which a cell's fate changes, in order.
//
// A lane holds the counts of one group, a word for each binary digit, and marches down a band. Moving down a
// row adds the cells along the neighbourhood's south side, and takes away those along its north side:
//
//         - - - - -              -
//         . . . . .            - . -
//         . . . . .          - . . . -      A square's two sides are straight, so they are added up by
//         . . . . .          + . . . +      doubling. Any other shape takes a step for each column.
//         . . . . .            + . +
//         + + + + +              +
//
// A band starts 2 * RADIUS rows early, from counts of 0. Lanes see one another's cells through shuffles, so
// HALO_LANES at each end of a warp write nothing.
//
// `now` and `next` must not overlap: other warps are still reading the old rows.
constexpr int WARP = 32, ACROSS = 2 * RADIUS + 1, HALO_LANES = (RADIUS + GROUP_CELLS - 1) / GROUP_CELLS;
constexpr u32 ALL_LANES = 0xFFFFFFFFu;

__device__ constexpr int digits_of(int number) { return number ? 1 + digits_of(number / 2) : 0; }

// A number for each cell of a group. The gates are plain C, so that the compiler drops those of known digits.
template <int DIGITS> struct Numbers { Group digit[DIGITS]; };
typedef Numbers<digits_of(SIZE)> Counts;

// Adds two bits and a carry, which it replaces.
__device__ __forceinline__ u32 add_bits(u32 a, u32 b, u32& carry) {
    const u32 sum = a ^ b ^ carry;
    carry = (a & b) | (carry & (a | b));
    return sum;
}

template <int DIGITS, int A, int B>
__device__ __forceinline__ Numbers<DIGITS> add(const Numbers<A>& a, const Numbers<B>& b) {
    Numbers<DIGITS> sum;
    Group carry = {};
#pragma unroll
    for (int n = 0; n < DIGITS; n++) {
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const u32 first = n < A ? a.digit[n % A].word[k] : 0, second = n < B ? b.digit[n % B].word[k] : 0;
            sum.digit[n].word[k] = add_bits(first, second, carry.word[k]);
        }
    }
    return sum;
}

template <int DIGITS> __device__ __forceinline__ Numbers<DIGITS> everywhere(int number) {
    Numbers<DIGITS> numbers;
#pragma unroll
    for (int n = 0; n < DIGITS * WORDS; n++) numbers.digit[n / WORDS].word[n % WORDS] = number >> n / WORDS & 1 ? ~0u : 0;
    return numbers;
}

__device__ __forceinline__ u32 from_lane(u32 word, int east) {
    return east ? __shfl_sync(ALL_LANES, word, (int)threadIdx.x + east) : word;
}

// The cells that lie WORDS * `bits` + `words` to the east. The compiler must know `words`.
__device__ __forceinline__ Group shifted(const Group& row, int bits, int words) {
    Group moved;
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        const int from = (k + words) & (WORDS - 1), by = bits + (k + words - from) / WORDS;
        const u32 low = from_lane(row.word[from], by >> 5);
        moved.word[k] = by & 31 ? __funnelshift_r(low, from_lane(row.word[from], (by >> 5) + 1), by) : low;
    }
    return moved;
}

template <int DIGITS> __device__ __forceinline__ Numbers<DIGITS> shifted(Numbers<DIGITS> numbers, int east) {
#pragma unroll
    for (int n = 0; n < DIGITS; n++) numbers.digit[n] = shifted(numbers.digit[n], 0, east);
    return numbers;
}

// Adds up LENGTH numbers of at most 2, from FIRST cells to the east on. Every part includes the cell itself, so
// none comes from a lane beyond those that the whole reaches.
template <int FIRST, int LENGTH> __device__ __forceinline__ auto along_row(const Numbers<2>& cells) {
    constexpr int DIGITS = digits_of(2 * LENGTH), HALF = LENGTH / 2, LAST = FIRST + LENGTH - 1;
    if constexpr (LENGTH == 1) {
        return cells;
    } else if constexpr (LENGTH % 2) {
        return add<DIGITS>(along_row<FIRST + !LAST, LENGTH - 1>(cells), shifted(cells, LAST ? LAST : FIRST));
    } else {
        constexpr bool IS_WEST = FIRST + HALF > 0;
        const auto half = along_row<IS_WEST ? FIRST : FIRST + HALF, HALF>(cells);
        return add<DIGITS>(half, shifted(half, IS_WEST ? HALF : -HALF));
    }
}

// Cells x, x + WORDS and so on, going round the torus as often as it takes. Ghost cells do not reach so far.
__device__ __forceinline__ u32 word_round(const Group* row, int x, int width) {
    u32 cells = 0;
    for (int got = 0; got < 32;) {
        const int count = min(32 - got, (width - x + WORDS - 1) / WORDS), last = x + (count - 1) * WORDS;
        const u32 low = row[x / GROUP_CELLS].word[x % WORDS], high = row[last / GROUP_CELLS].word[x % WORDS];
        cells |= (__funnelshift_r(low, high, x % GROUP_CELLS / WORDS) & low_bits(count)) << got;
        got += count, x = last + WORDS;
        while (x >= width) x -= width;
    }
    return cells;
}

__device__ __noinline__ Group ones_round(const Group* row, i64 layer_pitch, int x, int width) {
    Group ones;
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        ones.word[k] = word_round(row, x, width);
        for (int n = 1; n < LAYERS; n++) ones.word[k] &= ~word_round(row + n * layer_pitch, x, width);
        x = x + 1 == width ? 0 : x + 1;
    }
    return ones;
}

// A lane's view of the cells in state 1. Rows above `first_row` count as dead.
struct Column {
    const Group* __restrict__ now;
    i64 layer_pitch;
    int groups, width, height, first_row;
    u32 turns;       // rows, in whole turns round a torus, that make any row's number positive
    u32 reciprocal;  // of the height, in 32 bits
    int x;           // of its first cell, inside the grid
    bool is_round;   // whether it is no whole group of a ragged torus
    Group inside;    // of dead edges

    // The compiler would divide afresh for every load. This quotient is right, or 1 too small.
    __device__ __forceinline__ u32 wrapped(int y) const {
        const u32 positive = y + turns, rest = positive - __umulhi(positive, reciprocal) * height;
        return min(rest, rest - height);
    }

    __device__ __forceinline__ Group ones(int y) const {
        Group cells = {};
        if (y < first_row || (EDGE_Y == DEAD && y >= height)) return cells;
        const Group* const row = now + (u64)(EDGE_Y == DEAD ? y : wrapped(y)) * (u32)groups;
        if (IS_RAGGED && is_round) return ones_round(row, layer_pitch, x, width);
#pragma unroll
        for (int n = 0; n < LAYERS; n++) {
            const Group layer = row[n * layer_pitch + (u32)x / GROUP_CELLS];
#pragma unroll
            for (int k = 0; k < WORDS; k++) {
                cells.word[k] = n ? cells.word[k] & ~layer.word[k] : layer.word[k] & (EDGE_X == DEAD ? inside.word[k] : ~0u);
            }
        }
        return cells;
    }

    // In a column that reaches `half` rows each way: 1, plus the cell that enters at row y, less the one that leaves.
    __device__ __forceinline__ Numbers<2> change(int y, int half) const {
        const Group enters = ones(y + half), leaves = ones(y - half - 1);
        Numbers<2> sum;
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            sum.digit[0].word[k] = ~(enters.word[k] ^ leaves.word[k]), sum.digit[1].word[k] = enters.word[k] & ~leaves.word[k];
        }
        return sum;
    }
};

__device__ constexpr short half_widths[] = {HALF_WIDTHS};
constexpr int TURNS_UNROLLED = RADIUS <= 20 ? RADIUS : 1;

typedef Numbers<digits_of(2 * ACROSS)> Growth;

// Adds 2 << LEVEL bits to the sum's digits up to LEVEL, and returns the carry out of them. As in Harley and Seal's
// count, each bit takes one full adder. A load gives two bits, one for each side, and a column takes two loads: the
// cell that enters and the one that leaves, which counts if it is dead. `FIRST` is a load of this turn.
template <int LEVEL, int FIRST> __device__ __forceinline__ Group add_columns(Growth& sum, const Column& column, int y, int turn) {
    Group first = {}, carry = {};
    if constexpr (LEVEL) {
        first = add_columns<LEVEL - 1, FIRST>(sum, column, y, turn);
        carry = add_columns<LEVEL - 1, FIRST + (1 << (LEVEL - 1))>(sum, column, y, turn);
    } else if (const int k = FIRST / 2 + 1; turn * WORDS + k <= RADIUS) {
        const int half = half_widths[turn * WORDS + k];
        const Group cells = column.ones(FIRST % 2 ? y - half - 1 : y + half);
        first = shifted(cells, -turn, -k), carry = shifted(cells, turn, k);
#pragma unroll
        for (int n = 0; n < WORDS * (FIRST % 2); n++) first.word[n] = ~first.word[n], carry.word[n] = ~carry.word[n];
    }
    if constexpr (LEVEL < digits_of(2 * ACROSS)) {
#pragma unroll
        for (int n = 0; n < WORDS; n++) sum.digit[LEVEL].word[n] = add_bits(sum.digit[LEVEL].word[n], first.word[n], carry.word[n]);
    }
    return carry;
}

// How much the counts grow at row y, plus ACROSS. Every shape is as wide as it is high.
__device__ __forceinline__ Growth growth(const Column& column, int y) {
    const Numbers<2> middle = column.change(y, RADIUS);
    if (IS_SQUARE) return along_row<-RADIUS, ACROSS>(middle);
    constexpr int DIGITS = digits_of(2 * ACROSS), TURN_LEVEL = digits_of(WORDS);
    Growth sum = add<DIGITS>(middle, Numbers<1>{});
#pragma unroll TURNS_UNROLLED
    for (int turn = 0; turn * WORDS < RADIUS; turn++) {
        Group carry = add_columns<TURN_LEVEL, 0>(sum, column, y, turn);
#pragma unroll
        for (int n = (TURN_LEVEL + 1) * WORDS; n < DIGITS * WORDS; n++) {
            u32& digit = sum.digit[n / WORDS].word[n % WORDS];
            digit = add_bits(digit, 0, carry.word[n % WORDS]);
        }
    }
    return sum;
}

__device__ __forceinline__ u32 at_least(const Counts& counts, int k, int least) {
    u32 is_enough = ~0u;
#pragma unroll
    for (int n = 0; n < digits_of(SIZE); n++) {
        is_enough = least >> n & 1 ? is_enough & counts.digit[n].word[k] : is_enough | counts.digit[n].word[k];
    }
    return least <= SIZE ? is_enough : 0;
}

template <int... CHANGES> __device__ __forceinline__ u32 lives(const Counts& counts, int k) {
    return (0u ^ ... ^ at_least(counts, k, CHANGES));
}

// The higher layers have the digits of the state less 1, and a cell that does not live counts them up.
__device__ __forceinline__ void step_group(const Group* source, Group* target, i64 layer_pitch, const Counts& counts) {
    Group layers[LAYERS];
#pragma unroll
    for (int n = 0; n < LAYERS; n++) layers[n] = source[n * layer_pitch];
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        const u32 live = layers[0].word[k];
        u32 is_one = live, is_last = ~0u;
#pragma unroll
        for (int n = 1; n < LAYERS; n++) {
            is_one &= ~layers[n].word[k];
            is_last &= (STATES - 2) >> (n - 1) & 1 ? layers[n].word[k] : ~layers[n].word[k];
        }
        const u32 will_be_one = (~live & lives<BIRTHS>(counts, k)) | (is_one & lives<SURVIVALS>(counts, k));
        const u32 ages = live & ~will_be_one & ~is_last;
        layers[0].word[k] = will_be_one | ages;
        u32 carry = ~0u;
#pragma unroll
        for (int n = 1; n < LAYERS; n++) layers[n].word[k] = add_bits(layers[n].word[k], 0, carry) & ages;
    }
#pragma unroll
    for (int n = 0; n < LAYERS; n++) target[n * layer_pitch] = layers[n];
}

// A warp has one of the `columns` of a band. A long pass is several launches, each of the bands from `first_row`
// to `end_row`.
extern "C" __global__ void __launch_bounds__(BLOCK, 2) larger(
    const Group* __restrict__ now, Group* __restrict__ next, int groups, int width, int height,
    int columns, int band_rows, int first_row, int end_row, u64 layer_pitch
) {
    // The shuffle tells the compiler that a warp's rows are the same in every lane.
    const int lane = threadIdx.x % WARP, warp = blockIdx.x * (BLOCK / WARP) + __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
    const int group = warp % columns * (WARP - 2 * HALO_LANES) + lane - HALO_LANES, x = group * GROUP_CELLS;
    const int top = first_row + warp / columns * band_rows, bottom = min(top + band_rows, end_row);
    if (top >= bottom) return;

    Column column = {now, (i64)layer_pitch, groups, width, height, EDGE_Y == DEAD ? max(top - RADIUS, 0) : top - RADIUS};
    column.turns = (RADIUS / height + 1) * height, column.reciprocal = ~0u / height;
    column.x = (x % width + width) % width;
    column.is_round = x < 0 || x + GROUP_CELLS > width;
#pragma unroll
    for (int k = 0; k < WORDS; k++) column.inside.word[k] = x < 0 ? 0 : low_bits((width - x - k + WORDS - 1) / WORDS);
    const bool writes = lane >= HALO_LANES && lane < WARP - HALO_LANES && x < width;

    constexpr int DIGITS = digits_of(SIZE);
    Counts counts = {};
#pragma unroll 1
    for (int y = top - 2 * RADIUS; y < bottom; y++) {
        counts = add<DIGITS>(counts, add<DIGITS>(growth(column, y), everywhere<DIGITS>(-ACROSS)));
        const i64 place = (i64)y * groups + group;
        if (writes && y >= top) step_group(now + place, next + place, layer_pitch, counts);
    }
}
