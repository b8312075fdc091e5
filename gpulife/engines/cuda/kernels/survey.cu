// The population and the bounding box of some rows, accumulated into `total`.
struct Survey { u64 population; int left, top, right, bottom; };  // the bounds are inclusive

extern "C" __global__ void survey(const Group* cells, int groups, int width, int top, int rows, Survey* total) {
    u32 population = 0;
    int left = 0x7FFFFFFF, first_row = 0x7FFFFFFF, right = -1, last_row = -1;
    for (u32 index = (u32)thread_index(); index < (u32)rows * groups; index += gridDim.x * blockDim.x) {
        const int y = top + index / groups, column = index % groups;
        const Group group = cells[(i64)y * groups + column];
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const int x = column * GROUP_CELLS + k;  // of bit 0
            const u32 alive = group.word[k] & low_bits((width - x + WORDS - 1) / WORDS);
            if (!alive) continue;
            population += __popc(alive);
            left = min(left, x + WORDS * (__ffs(alive) - 1));
            right = max(right, x + WORDS * (31 - __clz(alive)));
            first_row = min(first_row, y);
            last_row = y;
        }
    }
    // A launch covers fewer than 2^32 cells, so a warp's count fits.
    for (int distance = 16; distance; distance /= 2) {
        population += __shfl_xor_sync(~0u, population, distance);
        left = min(left, __shfl_xor_sync(~0u, left, distance));
        right = max(right, __shfl_xor_sync(~0u, right, distance));
        first_row = min(first_row, __shfl_xor_sync(~0u, first_row, distance));
        last_row = max(last_row, __shfl_xor_sync(~0u, last_row, distance));
    }
    if (threadIdx.x % 32 || !population) return;
    atomicAdd(&total->population, (u64)population);
    atomicMin(&total->left, left);
    atomicMin(&total->top, first_row);
    atomicMax(&total->right, right);
    atomicMax(&total->bottom, last_row);
}
