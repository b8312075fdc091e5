// Takes packed boards through `depth` generations, at most 32. A block holds a window of WIDTH x HEIGHT cells.
// Junk eats in from its sides, so it writes all but its outer columns of words and `depth` rows at each end.
//
// `now` and `next` must not overlap: other blocks are still reading the old rows.
static_assert(BOARD_THREADS == BLOCK && ROWS <= 32, "a block is one window, and a thread's rows are bits of a word");

extern "C" __global__ void __launch_bounds__(BLOCK) large_boards(
    const u32* __restrict__ now, u32* __restrict__ next, const int* rules, int width, int height, int pitch,
    int across, int down, int is_odd, int depth
) {
    __shared__ Generation both[2];
    const int self = own_thread(), column = self % COLUMNS, first_row = self / COLUMNS * ROWS;
    const i64 board = blockIdx.x / across / down;
    const int word = (int)(blockIdx.x % across) * (COLUMNS - 2) + column - 1;
    const int top = (int)(blockIdx.x / across % down) * (HEIGHT - 2 * depth) - depth + first_row;
    const Phases phases = phases_of(rules, board);
    now += board * height * pitch, next += board * height * pitch;

    const u32 inside = EDGE_X != DEAD ? ~0u : word < 0 ? 0 : low_bits(width - 32 * word);
    const u32 rows_inside = EDGE_Y != DEAD ? ~0u : low_bits(height - top) & ~low_bits(-top);
    const auto kept = [&](int i) { return rows_inside >> i & 1 ? inside : 0; };

    // Across the seam of a ragged torus, a word comes in several pieces.
    u32 rows[ROWS] = {};
    int x = (32 * word % width + width) % width;
#pragma unroll 1
    for (int filled = 0; filled < 32;) {
        const int length = min(32 - max(filled, x % 32), width - x);
        int y = (top % height + height) % height;
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            rows[i] |= (now[(i64)y * pitch + x / 32] >> x % 32 & low_bits(length)) << filled;
            y = y + 1 == height ? 0 : y + 1;
        }
        filled += length, x = x + length == width ? 0 : x + length;
    }
#pragma unroll
    for (int i = 0; i < ROWS; i++) both[is_odd].word[i][self] = rows[i] & kept(i);
    __syncthreads();

#pragma unroll 1
    for (int age = is_odd; age < is_odd + depth; age++) step(age, phases, both, kept);

    if (column == 0 || column == COLUMNS - 1 || word >= pitch) return;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        if (first_row + i >= depth && first_row + i < HEIGHT - depth && top + i < height) {
            next[(i64)(top + i) * pitch + word] = both[(is_odd + depth) & 1].word[i][self];
        }
    }
}
