// Up to 8 generations of any rule in one pass, by walking its decision tree for each cell. The engine defines
// ROWS, which is a multiple of 3, LAYERS, the edges, and the tree's shape: STATES, LOOKUPS, the table's Entry
// and lookup_numbers().
//
// A block unpacks a window of 256 cells by 4 * ROWS into shared memory, at a byte a cell. A warp has ROWS rows,
// and a lane 8 cells of each. They are 4 bits of both words of a group, and stay interleaved as bytes:
//
//     byte     0   1   2   3                  half     0   1
//     even     0   2   4   6                  column 0    -1   3     from the lane to the west
//     odd      1   3   5   7                  column 1     0   4
//                                             ...
// A lookup's number fits 16 bits, so          column 4     3   7
// one multiplication serves two cells:        column 5     4   8     from the lane to the east
//
// Junk eats into the two end lanes, which write nothing. As in tile.cu, a generation moves the window one row
// up the grid, so a warp needs only the two rows above its own, and junk eats two rows from the top.
// Every byte is always a state of the rule, even in junk, or it would lead out of the table.
//
// `now` and `next` must not overlap: other blocks are still reading the old rows.
static_assert(WORDS == 2 && ROWS % 3 == 0, "a lane's cells are even and odd, and the loop takes three rows");
constexpr int WARP = 32, LANE_CELLS = 8, OWN_CELLS = (WARP - 2) * LANE_CELLS, WINDOW_ROWS = BLOCK / WARP * ROWS;
constexpr u32 ALL_LANES = 0xFFFFFFFFu, EACH_BYTE = 0x01010101u, EVEN_BYTES = 0x00FF00FFu;

struct alignas(8) States { u32 even, odd; };
struct Columns { u32 column[6]; };

// Moves bit i of the lowest four to byte i.
__device__ __forceinline__ u32 bytes_of(u32 bits) { return (bits & 15) * 0x00204081u & EACH_BYTE; }

// Joins the lowest bits of eight bytes.
__device__ __forceinline__ u8 bits_of(u32 low, u32 high) {
    return ((low & EACH_BYTE) + (high & EACH_BYTE) * 16) * 0x01020408u >> 24;
}

__device__ __forceinline__ u32 unpacked(const Group* layers, int word, int shift) {
    u32 digits = 0;
#pragma unroll
    for (int n = 1; n < LAYERS; n++) digits += bytes_of(layers[n].word[word] >> shift) << (n - 1);
    if ((1 << (LAYERS - 1)) > STATES - 1) digits = __vminu4(digits, (STATES - 2) * EACH_BYTE);  // padding holds anything
    return digits + bytes_of(layers[0].word[word] >> shift);
}

// 1 in each byte that is not 0.
__device__ __forceinline__ u32 live_bytes(u32 states) {
    return (((states & 0x7F7F7F7Fu) + 0x7F7F7F7Fu) | states) >> 7 & EACH_BYTE;
}

__device__ __forceinline__ Columns columns_of(States row) {
    const u32 first = row.even & EVEN_BYTES, last = row.odd >> 8 & EVEN_BYTES;
    const u32 west = __funnelshift_l(__shfl_up_sync(ALL_LANES, last, 1), last, 16);
    const u32 east = __funnelshift_r(first, __shfl_down_sync(ALL_LANES, first, 1), 16);
    return {{west, first, row.odd & EVEN_BYTES, row.even >> 8 & EVEN_BYTES, last, east}};
}

// The next generation of the middle row, as decision_tree.py defines it.
__device__ __forceinline__ States next_states(
    const Entry* __restrict__ table, const Columns& above, const Columns& middle, const Columns& below
) {
    u32 found[4];
#pragma unroll
    for (int k = 0; k < 4; k++) {
        const u32* const rows[] = {above.column + 1 + k, middle.column + 1 + k, below.column + 1 + k};
        u32 numbers[LOOKUPS], low = 0, high = 0;
        lookup_numbers(rows, numbers);
#pragma unroll
        for (int n = 0; n < LOOKUPS; n++) low = table[low + (numbers[n] & 0xFFFF)], high = table[high + (numbers[n] >> 16)];
        found[k] = low + (high << 16);
    }
    return {found[0] + (found[2] << 8), found[1] + (found[3] << 8)};
}

extern "C" __global__ void __launch_bounds__(BLOCK, 4) walk(
    const Group* __restrict__ now, Group* __restrict__ next, int groups, int width, int height,
    int depth, int columns, int first_band, u64 layer_pitch, const Entry* __restrict__ table
) {
    __shared__ States window[WINDOW_ROWS][WARP];
    const int lane = threadIdx.x % WARP, first_row = threadIdx.x / WARP * ROWS, ring = groups * GROUP_CELLS;
    const int x = (int)(blockIdx.x % columns) * OWN_CELLS + (lane - 1) * LANE_CELLS, on_ring = x < 0 ? x + ring : x % ring;
    const int column = on_ring / GROUP_CELLS, shift = on_ring % GROUP_CELLS / WORDS;
    int top = (first_band + (int)(blockIdx.x / columns)) * (WINDOW_ROWS - 2 * depth) - depth + first_row;

    const int cells_inside = x < 0 ? 0 : min(max(width - x, 0), LANE_CELLS);
    const States inside = {low_bits((cells_inside + 1) / 2 * 8), low_bits(cells_inside / 2 * 8)};
    const auto put = [&](int i, States row) {
        if (EDGE_X == DEAD) row.even &= inside.even, row.odd &= inside.odd;
        window[first_row + i][lane] = EDGE_Y == DEAD && (u32)(top + i) >= (u32)height ? States{} : row;
    };

    int y = (top % height + height) % height;
#pragma unroll 3
    for (int i = 0; i < ROWS; i++) {
        Group layers[LAYERS];
#pragma unroll
        for (int n = 0; n < LAYERS; n++) layers[n] = now[n * layer_pitch + (i64)y * groups + column];
        put(i, {unpacked(layers, 0, shift), unpacked(layers, 1, shift)});
        y = y + 1 == height ? 0 : y + 1;
    }

    const int rows_above = (first_row + WINDOW_ROWS - 2) % WINDOW_ROWS;
#pragma unroll 1
    for (int age = 0; age < depth; age++) {
        __syncthreads();
        Columns above = columns_of(window[rows_above][lane]), middle = columns_of(window[rows_above + 1][lane]);
        __syncthreads();
        top--;
#pragma unroll 1
        for (int turn = 0; turn < ROWS; turn += 3) {
#pragma unroll
            for (int i = 0; i < 3; i++) {  // after three rows, each is back in the registers that it began in
                const Columns below = columns_of(window[first_row + turn + i][lane]);
                put(turn + i, next_states(table, above, middle, below));
                above = middle, middle = below;
            }
        }
    }

    // Lanes 1 and 2, 3 and 4 and so on share a byte of each word. The first writes word 0, and the second word 1.
    const bool is_first = lane % 2, writes = lane > 0 && lane < WARP - 1 && x < ring;
    u8* const target = (u8*)&next[column].word[!is_first] + shift / 8;
#pragma unroll 1
    for (int i = 0; i < ROWS; i++) {
        const States row = window[first_row + i][lane];
        const u32 theirs = __shfl_sync(ALL_LANES, is_first ? row.odd : row.even, is_first ? lane + 1 : lane - 1);
        const u32 low = is_first ? row.even : theirs, high = is_first ? theirs : row.odd;
        const u32 low_live = live_bytes(low), high_live = live_bytes(high);
        if (!writes || first_row + i < 2 * depth || top + i >= height) continue;
#pragma unroll
        for (int n = 0; n < LAYERS; n++) {
            target[(n * layer_pitch + (i64)(top + i) * groups) * sizeof(Group)] =
                n ? bits_of((low - low_live) >> (n - 1), (high - high_live) >> (n - 1)) : bits_of(low_live, high_live);
        }
    }
}
