// Steps packed boards in a block's shared memory. The engine defines WIDTH, HEIGHT, EDGE_X, EDGE_Y and ROWS,
// which is even, and either the rule's circuit or RULE_IS_DATA.
//
// A board is cut into strips of ROWS rows, and a thread steps one column of words in one strip. Its words
// are word[i][threadIdx.x], so a warp's accesses fall in different banks. Bits and rows past the board's
// edges hold anything.
constexpr int COLUMNS = (WIDTH + 31) / 32, STRIPS = (HEIGHT + ROWS - 1) / ROWS, LAST_BIT = (WIDTH - 1) % 32;
constexpr int BOARD_THREADS = COLUMNS * STRIPS, BOARDS = BLOCK / BOARD_THREADS;

struct Generation {
    u32 word[ROWS][BLOCK];

    __device__ __forceinline__ u32& at(u32 board, u32 y, u32 column) {
        return word[y % ROWS][board * BOARD_THREADS + y / ROWS * COLUMNS + column];
    }
};

// The remainder tells the compiler its range.
__device__ __forceinline__ u32 own_thread() { return threadIdx.x % BLOCK; }

// What next_rows() takes on even and on odd generations: the rule's bits, or which of its circuits.
struct Phases { int even, odd; };

__device__ __forceinline__ Phases phases_of(const int* rules, i64 board) {
#if RULE_IS_DATA
    return {rules[2 * board], rules[2 * board + 1]};
#else
    return {0, RULES - 1};
#endif
}

struct Terms { u32 of[TERMS]; };

// `kept(i)` gives the cells of this thread's row i that may live.
template <class Kept>
__device__ __forceinline__ void step_phase(int phase, const Generation& now, Generation& next, Kept kept) {
    const int self = own_thread(), column = self % COLUMNS, strip = self / COLUMNS % STRIPS;
    const bool is_west = column == 0, is_east = column == COLUMNS - 1;
    const bool is_top = strip == 0, is_bottom = strip == STRIPS - 1;
    const int to_west = is_west ? COLUMNS - 1 : -1, to_east = is_east ? 1 - COLUMNS : 1;
    const int last_bit = is_east ? LAST_BIT : 31;
    constexpr int TOP_TO_BOTTOM = (STRIPS - 1) * COLUMNS, LAST_ROW = (HEIGHT - 1) % ROWS;

    const auto terms_of = [&](int i) {
        const bool is_over = i < 0 && is_top, is_under = i == LAST_ROW + 1 && is_bottom;
        const u32* const word = is_over      ? &now.word[LAST_ROW][self + TOP_TO_BOTTOM]
                                : is_under   ? &now.word[0][self - TOP_TO_BOTTOM]
                                : i < 0      ? &now.word[ROWS - 1][self - COLUMNS]
                                : i == ROWS  ? &now.word[0][is_bottom ? self : self + COLUMNS]
                                             : &now.word[i][self];
        const bool is_dead = EDGE_Y == DEAD && (is_over || is_under);
        const u32 cell = is_dead ? 0 : *word;
        u32 before = is_dead || (EDGE_X == DEAD && is_west) ? 0 : word[to_west];
        const u32 after = is_dead || (EDGE_X == DEAD && is_east) ? 0 : word[to_east];
        if (is_west) before <<= 31 - LAST_BIT;
        const u32 east = LAST_BIT == 31 ? __funnelshift_r(cell, after, 1)
                                        : gate<0xCA>(1u << last_bit, after << last_bit, cell >> 1);
        Terms terms;
        row_terms(__funnelshift_l(before, cell, 1), cell, east, terms.of);
        return terms;
    };
    Terms a = terms_of(-1), b = terms_of(0);
#pragma unroll
    for (int i = 0; i < ROWS; i += 2) {
        const Terms c = terms_of(i + 1), d = terms_of(i + 2);
        u32 upper, lower;
        next_rows(phase, a.of, b.of, c.of, d.of, upper, lower);
        next.word[i][self] = upper & kept(i), next.word[i + 1][self] = lower & kept(i + 1);
        a = c, b = d;
    }
}

// Takes generation `age`, which is in both[age % 2], to the next. The whole block must call it.
template <class Kept> __device__ __forceinline__ void step(u32 age, Phases phases, Generation* both, Kept kept) {
    const u32 is_odd = age % 2;
    if (own_thread() < BOARDS * BOARD_THREADS) {
#if RULE_IS_DATA || RULES == 1
        step_phase(is_odd ? phases.odd : phases.even, both[is_odd], both[1 - is_odd], kept);
#else
        if (is_odd) step_phase(phases.odd, both[1], both[0], kept);
        else step_phase(phases.even, both[0], both[1], kept);
#endif
    }
    __syncthreads();
}
