// Up to GROUP_CELLS / 2 generations in one pass, for a grid too small to give march.cu long bands. The engine
// defines ROWS, which is even.
//
// A block holds a whole tile in registers. Its threads lie in strips of `lanes`, a power of two, and each
// holds ROWS rows of one group:
//
//     thread    0   1  ... lanes-1
//     writes    E  W+E ...    W        strip 0: rows 0 to ROWS - 1
//               E  W+E ...    W        strip 1: the next ROWS rows, and so on
//
// Junk eats in from a tile's sides, so tiles overlap by a group there. A generation moves the tile one row
// up the grid: a thread's row i becomes the successor of row i - 1. So a thread needs only the two rows above
// its own, which come through shared memory, and junk eats two rows from the top and none from the bottom.
//
// `now` and `next` must not overlap: other blocks are still reading the old rows.
constexpr int PAIR_WORDS = 2 * WORDS * TERMS, HANDED_WORDS = PAIR_WORDS + WORDS * (LAYERS - 1);

// What a thread hands down: the terms of two rows, and then the higher layers of the last.
__device__ __forceinline__ u32& word_of(Pair& pair, Cells& last, int index) {
    if (index >= PAIR_WORDS) return last.layer[1 + (index - PAIR_WORDS) / WORDS].word[index % WORDS];
    return (index % 2 ? pair.lower : pair.upper).of_word[index / 2 % WORDS][index / 2 / WORDS];
}

// Bit i is set if row `top` + i is `y`.
__device__ __forceinline__ u32 row_bit(int y, int top) { return (u32)(y - top) < ROWS ? 1u << (y - top) : 0; }

extern "C" __global__ void __launch_bounds__(BLOCK, 2) tile(
    const Group* __restrict__ now, Group* __restrict__ next, int groups, int width, int height,
    int depth, int lanes, int columns AND_TOTALS, u64 layer_pitch
) {
    // Two copies, so that one barrier a generation is enough.
    __shared__ u32 handed_down[2][HANDED_WORDS][BLOCK];
    __shared__ Group last_rows[COUNTS ? BLOCK : 1];  // what the next strip's first row is counted against
    const int place = threadIdx.x % lanes, first_row = threadIdx.x / lanes * ROWS;
    const int above_thread = (threadIdx.x - lanes) % BLOCK;
    const u32 unwrapped = blockIdx.x % columns * (lanes - 1) + place;
    const int column = unwrapped % groups;
    const Lane self = lane_at(column, place > 0, place < lanes - 1, width);
    int top = (int)(blockIdx.x / columns) * (BLOCK / lanes * ROWS - 2 * depth) - depth + first_row;

    Cells rows[ROWS];
    int y = (top % height + height) % height;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        rows[i] = for_registers(load(&now[(i64)y * groups + column], layer_pitch));
        y = y + 1 == height ? 0 : y + 1;
    }

    // Whether row i is right after the last generation, and inside the grid.
    const auto is_written = [&](int i) { return first_row + i >= 2 * depth && top + i < height; };
    // The last tile of a row may go round to groups that the first has counted, all but the west half of one.
    Tally tally = start_tally(
        self, writes_west(self) && unwrapped <= (u32)groups, writes_east(self) && unwrapped < (u32)groups, width);

    const auto terms_at = [&](int i) {
        return Pair{terms_of(rows[i].layer[0], self), terms_of(rows[i + 1].layer[0], self)};
    };
    const auto step = [&](int age, int phase, bool counts) {
        if (const u32 walls = EDGE_Y == DEAD ? row_bit(-1, top) | row_bit(height, top) : 0) {
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                if (walls >> i & 1) rows[i].layer[0] = Group{};
            }
        }
        top--;
        if (counts) last_rows[threadIdx.x] = rows[ROWS - 1].layer[0];
        Pair received, below = terms_at(ROWS - 2);
        Cells row_above;
#pragma unroll
        for (int k = 0; k < HANDED_WORDS; k++) handed_down[age & 1][k][threadIdx.x] = word_of(below, rows[ROWS - 1], k);
#pragma unroll
        for (int i = ROWS - 2; i >= 0; i -= 2) {
            if (i == ROWS / 4 * 2) {  // half way, so that neither the stores nor the loads are waited for
                __syncthreads();
#pragma unroll
                for (int k = 0; k < HANDED_WORDS; k++) {
                    word_of(received, row_above, k) = handed_down[age & 1][k][above_thread];
                }
            }
            const Pair above = i ? terms_at(i - 2) : received;
            const Group before = rows[i].layer[0];
            step_between(phase, above, below, i ? rows[i - 1] : row_above, rows[i], rows[i], rows[i + 1]);
            below = above;
            if (counts) {
                count_row(tally, before, rows[i + 1].layer[0], top + i + 1, is_written(i + 1));
                count_row(
                    tally, i ? rows[i - 1].layer[0] : last_rows[above_thread], rows[i].layer[0], top + i, is_written(i));
            }
        }
    };
    const int uncounted = depth - COUNTS;
#pragma unroll 1
    for (int age = 0; age < uncounted; age += RULES) {
#pragma unroll
        for (int phase = 0; phase < RULES; phase++) {
            if (phase == 0 || age + phase < uncounted) step(age + phase, phase, false);
        }
    }
#pragma unroll
    for (int phase = 0; phase < RULES; phase++) {
        if (COUNTS && uncounted % RULES == phase) step(uncounted, phase, true);
    }

#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        store(next + (i64)(top + i) * groups + column, layer_pitch, rows[i], self, is_written(i));
    }
    finish_tally(tally, self, totals);
}
