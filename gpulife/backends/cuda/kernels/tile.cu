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
constexpr int PAIR_WORDS = 2 * WORDS * TERMS;

__device__ __forceinline__ u32& word_of(Pair& pair, int index) {
    return (index % 2 ? pair.lower : pair.upper).of_word[index / 2 % WORDS][index / 2 / WORDS];
}

// Bit i is set if row `top` + i is `y`.
__device__ __forceinline__ u32 row_bit(int y, int top) { return (u32)(y - top) < ROWS ? 1u << (y - top) : 0; }

extern "C" __global__ void __launch_bounds__(BLOCK, 2) tile(
    const Group* __restrict__ now, Group* __restrict__ next, int groups, int width, int height,
    int depth, int lanes, int columns
) {
    // Two copies, so that one barrier a generation is enough.
    __shared__ u32 handed_down[2][PAIR_WORDS][BLOCK];
    const int place = threadIdx.x % lanes, first_row = threadIdx.x / lanes * ROWS;
    const int above_thread = (threadIdx.x - lanes) % BLOCK;
    const int column = (blockIdx.x % columns * (lanes - 1) + place) % groups;
    const Lane self = lane_at(column, place > 0, place < lanes - 1, width);
    int top = (int)(blockIdx.x / columns) * (BLOCK / lanes * ROWS - 2 * depth) - depth + first_row;

    Group rows[ROWS];
    int y = (top % height + height) % height;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        rows[i] = now[(i64)y * groups + column];
        y = y + 1 == height ? 0 : y + 1;
    }

    const auto step = [&](int age, int phase) {
        if (const u32 walls = EDGE_Y == DEAD ? row_bit(-1, top) | row_bit(height, top) : 0) {
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                if (walls >> i & 1) rows[i] = Group{};
            }
        }
        Pair received, below = {terms_of(rows[ROWS - 2], self), terms_of(rows[ROWS - 1], self)};
#pragma unroll
        for (int k = 0; k < PAIR_WORDS; k++) handed_down[age & 1][k][threadIdx.x] = word_of(below, k);
#pragma unroll
        for (int i = ROWS - 2; i >= 0; i -= 2) {
            if (i == ROWS / 4 * 2) {  // half way, so that neither the stores nor the loads are waited for
                __syncthreads();
#pragma unroll
                for (int k = 0; k < PAIR_WORDS; k++) word_of(received, k) = handed_down[age & 1][k][above_thread];
            }
            const Pair above = i ? Pair{terms_of(rows[i - 2], self), terms_of(rows[i - 1], self)} : received;
            step_between(phase, above, below, rows[i], rows[i + 1]);
            below = above;
        }
        top--;
    };
#pragma unroll 1
    for (int age = 0; age < depth; age += RULES) {
#pragma unroll
        for (int phase = 0; phase < RULES; phase++) {
            if (phase == 0 || age + phase < depth) step(age + phase, phase);
        }
    }

#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        store(next + (i64)(top + i) * groups + column, rows[i], self, first_row + i >= 2 * depth && top + i < height);
    }
}
