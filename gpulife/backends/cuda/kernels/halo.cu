// Fills the halo round a glued surface, `reach` cells deep, as backends/surfaces.py lays it out. One thread
// rewrites one plain word of one layer:
//
//                  0             width / 32        the torus's width
//     0            +-------------+-----------------+
//                  |    grid     |  the side words |   threads from 2 * reach * row_words on
//     height       +-------------+-----------------+
//                  |  reach rows                   |   the first threads
//                  |  ...                          |
//                  |  reach rows                   |   the next
//     torus_height +-------------------------------+
//
// Only the grid's cells are read. Its last word may be read while its own thread rewrites it, but that thread
// stores the grid's bits as they were.

// A box of the halo, and the isometry that takes each of its cells to the one that is seen there.
struct Copy { i64 left, top, width, height, xx, xy, dx, yx, yy, dy; };

// 32 cells from x on, which may start up to 31 cells before the row. The torus is wider than the grid, but
// perhaps not by a word.
__device__ __forceinline__ u32 along_row(const Group* row, int x, int row_words) {
    const int index = (x + 32) / 32 - 1;
    const u32 low = index >= 0 ? get_plain(row, index) : 0, high = index + 1 < row_words ? get_plain(row, index + 1) : 0;
    return __funnelshift_r(low, high, x + 32);
}

// Bits `first` to `end` - 1 of a word whose bit i is cell x of row y + i * direction.
__device__ __forceinline__ u32 along_column(
    const Group* cells, int groups, int x, int y, int direction, int first, int end
) {
    u32 word = 0;
#pragma unroll 8
    for (int i = first; i < end; i++) {
        const Group* const group = cells + (i64)(y + i * direction) * groups + x / GROUP_CELLS;
        word |= (group->word[x % WORDS] >> x % GROUP_CELLS / WORDS & 1u) << i;
    }
    return word;
}

extern "C" __global__ void fill_halo(
    Group* layers, u64 layer_pitch, int layer_blocks, int groups, int width, int height, int torus_height,
    int reach, const Copy* __restrict__ copies, int count
) {
    Group* const cells = layers + blockIdx.x / layer_blocks * layer_pitch;
    const int row_words = groups * WORDS, side_words = row_words - width / 32;
    const i64 thread = (i64)(blockIdx.x % layer_blocks) * blockDim.x + threadIdx.x;
    const i64 beside = thread - (i64)2 * reach * row_words;
    if (beside >= (i64)height * side_words) return;
    const int row = (int)(beside < 0 ? thread / row_words : beside / side_words);
    const int index = (int)(beside < 0 ? thread - (i64)row * row_words : beside - (i64)row * side_words + width / 32);
    const int x = 32 * index, y = beside >= 0 ? row : row < reach ? height + row : torus_height - 2 * reach + row;

    u32 word = 0, written = 0;
    for (const Copy* copy = copies; copy < copies + count; copy++) {
        if ((u32)(y - (int)copy->top) >= (u32)copy->height) continue;
        const int first = max((int)copy->left - x, 0), end = min((int)(copy->left + copy->width) - x, 32);
        if (first >= end) continue;
        const int from_x = (int)(copy->xx * x + copy->xy * y + copy->dx);
        const int from_y = (int)(copy->yx * x + copy->yy * y + copy->dy);
        u32 found;
        if (copy->xx == 0) {
            found = along_column(cells, groups, from_x, from_y, (int)copy->yx, first, end);
        } else {
            found = along_row(cells + (i64)from_y * groups, copy->xx > 0 ? from_x : from_x - 31, row_words);
            if (copy->xx < 0) found = __brev(found);
        }
        const u32 covered = low_bits(end) & ~low_bits(first);
        word |= found & covered, written |= covered;
    }
    if (!written) return;
    Group* const target = cells + (i64)y * groups;
    put_plain(target, index, written == ~0u ? word : (get_plain(target, index) & ~written) | word);
}
