// Makes a torus out of rows that are not a whole number of groups. The stepping kernel sees a ring, so the
// padding is given copies of the row's two ends, which stay good for 32 generations:
//
//     | 0 ... width-1 | the first 32 cells |  anything  | the last 32 cells |
//
// The padding is at least 64 cells. One thread serves a row.

// 32 cells from x on, going round the torus as often as it takes.
__device__ __forceinline__ u32 cells_round(const Group* row, int x, int width) {
    u32 cells = 0;
    for (int i = 0; i < 32; i++) {
        cells |= (row[x / GROUP_CELLS].word[x % WORDS] >> x % GROUP_CELLS / WORDS & 1u) << i;
        x = x + 1 == width ? 0 : x + 1;
    }
    return cells;
}

extern "C" __global__ void ghosts(Group* cells, int groups, int width, int top, int rows) {
    if (thread_index() >= rows) return;
    Group* const row = cells + (top + thread_index()) * groups;
    const u32 first = cells_round(row, 0, width), last = cells_round(row, (width - 32 % width) % width, width);
    const int index = width / 32, shift = width % 32;
    put_plain(row, index, (get_plain(row, index) & low_bits(shift)) | first << shift);
    if (shift) put_plain(row, index + 1, first >> (32 - shift));
    put_plain(row, groups * WORDS - 1, last);
}
