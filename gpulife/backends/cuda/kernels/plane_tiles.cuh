// The plane's tiles as the kernels that count and draw see them. The engine defines SIDE and the constants of
// backends/tiled/store.py. A row is a word, with its westmost cell in bit 0.
//
// Each kernel starts with the same arguments: the store's buffers and statuses, the tiles' places, the number
// of tiles, and the parity of the present generation.
struct alignas(16) Rows { u64 row[SIDE]; };
struct alignas(16) Place { i64 x, y; };  // in tiles

__device__ __forceinline__ const Rows& rows_of(const Rows* buffers, i64 tile, int status, int parity) {
    return buffers[4 * tile + 2 * (status & SECOND_SIDE) + parity];
}
