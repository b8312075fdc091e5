// Draws the plane's tiles. Only the host can find a tile by its place, so these kernels look at the place of
// every tile, and read the cells of those in view. Signed 64-bit arguments come as u64, in two's complement.

// At a scale of 1, the tiles in view are copied into an empty grid, which render.cu or glow.cu then draws.
// The grid starts at a tile's corner, so that a tile's row is three whole bytes of each word:
//
//     byte of word 0 or 1 |  0  1  2  3 |  0  1  2  3 |  0  1  2  3 |     16 cells to a pair of bytes
//     tile                |  0  0  0  1 |  1  1  2  2 |  2  3  3  3 |
//
// One thread copies one of those three columns of one tile.
constexpr int PARTS = SIDE / 16;
static_assert(WORDS == 2 && SIDE % 16 == 0, "a byte of each word holds 16 cells");

extern "C" __global__ void copy_to_grid(
    const Rows* buffers, const int* status, const Place* places, int tiles, int parity,
    u64 left, u64 top, int columns, int rows, Group* grid, int groups
) {
    const i64 tile = thread_index() / PARTS;
    if (tile >= tiles || !(status[tile] & OCCUPIED)) return;
    const u64 column = places[tile].x - left, row = places[tile].y - top;
    if (column >= (u64)columns || row >= (u64)rows) return;
    const Rows& cells = rows_of(buffers, tile, status[tile], parity);
    const int part = thread_index() % PARTS, byte = PARTS * (int)column + part;
    u8* target = (u8*)(grid + SIDE * row * groups + byte / 4) + byte % 4;
#pragma unroll 4
    for (int i = 0; i < SIDE; i++, target += groups * sizeof(Group)) {
        const u32 sixteen = (u16)(cells.row[i] >> 16 * part);
        const u32 both = gather(sixteen | sixteen >> 1 << 16);
        target[0] = (u8)both, target[4] = (u8)(both >> 8);
    }
}

// At any other scale, each tile adds its cells to the counts of the blocks that it meets, which start at 0.
// A tile has `across` threads, one for each column of blocks that it can meet.
struct Split { i64 block, before; };  // a cell's block, and how many cells of that block come before it

__device__ __forceinline__ Split split(i64 position, i64 side) {
    const i64 block = position / side, rest = position - block * side;
    return rest < 0 ? Split{block - 1, rest + side} : Split{block, rest};
}

extern "C" __global__ void count_blocks(
    const Rows* buffers, const int* status, const Place* places, int tiles, int parity,
    u64 side, u64 first_column, u64 first_row, int columns, int rows, int across, u64* counts
) {
    const i64 tile = thread_index() / across;
    if (tile >= tiles || !(status[tile] & OCCUPIED)) return;
    const int member = (int)(thread_index() - tile * across);
    const Split x = split(SIDE * places[tile].x, side);
    const u64 column = x.block - first_column + member;
    // Beyond the tile, a block's size makes no difference.
    const int step = (int)min(side, (u64)SIDE), first_end = (int)min(side - x.before, (u64)SIDE);
    const int end = first_end + member * step, start = member ? end - step : 0;
    if (column >= (u64)columns || start >= SIDE) return;
    const Split y = split(SIDE * places[tile].y, side);
    u64 row = y.block - first_row;
    if (row + SIDE >= (u64)rows + SIDE) return;

    const Rows& cells = rows_of(buffers, tile, status[tile], parity);
    const u64 inside = (1ull << min(end, SIDE)) - (1ull << start);
    for (int i = 0, stop = (int)min(side - y.before, (u64)SIDE); i < SIDE; stop = min(stop + step, SIDE), row++) {
        u32 alive = 0;
#pragma unroll 1
        for (; i < stop; i++) {
            const u64 bits = cells.row[i] & inside;
            alive += __popc((u32)bits) + __popc((u32)(bits >> 32));
        }
        if (alive && row < (u64)rows) atomicAdd(counts + row * columns + column, (u64)alive);
    }
}

extern "C" __global__ void shade_blocks(const u64* counts, int blocks, u64 side, u8* shades) {
    const i64 block = thread_index();
    if (block < blocks) shades[block] = shade(counts[block], (float)((double)side * (double)side));
}
