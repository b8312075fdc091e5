// Counts the live cells of one block.
//
// A team of `lanes` threads does it: one thread for small blocks, whose neighbours share its loads, and a
// warp for large ones. `across` of them take the block's groups in turn, and the rest its rows.
__device__ __forceinline__ i64 count_block(
    const Group* cells, int groups, int left, int top, int right, int bottom, int lanes, int across
) {
    const int member = threadIdx.x % lanes, down = lanes / across;
    i64 alive = 0;
    for (int column = left / GROUP_CELLS + member % across; column * GROUP_CELLS < right; column += across) {
        u32 inside[WORDS];
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const int x = column * GROUP_CELLS + k;  // of bit 0
            inside[k] = low_bits((right - x + WORDS - 1) / WORDS) & ~low_bits((left - x + WORDS - 1) / WORDS);
        }
#pragma unroll 4
        for (int y = top + member / across; y < bottom; y += down) {
            const Group group = cells[(i64)y * groups + column];
            int in_group = 0;
#pragma unroll
            for (int k = 0; k < WORDS; k++) in_group += __popc(group.word[k] & inside[k]);
            alive += in_group;
        }
    }
    for (int distance = lanes / 2; distance; distance /= 2) {
        const u32 low = __shfl_xor_sync(~0u, (u32)alive, distance);
        alive += (i64)__shfl_xor_sync(~0u, (u32)(alive >> 32), distance) << 32 | low;
    }
    return alive;
}
