// Counts, bounds and hashes some rows, and compares them with the same rows of `others`, into `total`.
struct Stats { u64 population, births, deaths, fingerprint; int left, top, right, bottom; };  // inclusive bounds

extern "C" __global__ void stats(
    const Group* cells, int groups, int width, int top, int rows, const Group* others, Stats* total
) {
    u32 population = 0, births = 0, deaths = 0;
    u64 fingerprint = 0;
    int left = 0x7FFFFFFF, first_row = 0x7FFFFFFF, right = -1, last_row = -1;
    for (u32 index = (u32)thread_index(); index < (u32)rows * groups; index += gridDim.x * blockDim.x) {
        const int y = top + index / groups, column = index % groups, x = column * GROUP_CELLS;
        const i64 place = (i64)top * groups + index;
        Group group = cells[place], other = others[place];
        if (x + GROUP_CELLS > width) {
#pragma unroll
            for (int k = 0; k < WORDS; k++) {
                const u32 inside = low_bits((width - x - k + WORDS - 1) / WORDS);
                group.word[k] &= inside, other.word[k] &= inside;
            }
        }
        u32 seen = 0;
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const u32 alive = group.word[k];
            seen |= alive;
            population += __popc(alive);
            births += __popc(alive & ~other.word[k]);
            deaths += __popc(other.word[k] & ~alive);
            if (k % 2) fingerprint += mix(((u64)alive << 32 | group.word[k - 1]) + GAMMA * (place * WORDS + k));
        }
        if (!seen) continue;
        first_row = min(first_row, y);
        last_row = y;
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            if (!group.word[k]) continue;
            left = min(left, x + k + WORDS * (__ffs(group.word[k]) - 1));
            right = max(right, x + k + WORDS * (31 - __clz(group.word[k])));
        }
    }
    // A launch covers fewer than 2^32 cells, so a warp's counts fit.
    for (int distance = 16; distance; distance /= 2) {
        population += __shfl_xor_sync(~0u, population, distance);
        births += __shfl_xor_sync(~0u, births, distance);
        deaths += __shfl_xor_sync(~0u, deaths, distance);
        const u64 high = __shfl_xor_sync(~0u, (u32)(fingerprint >> 32), distance);
        fingerprint += high << 32 | __shfl_xor_sync(~0u, (u32)fingerprint, distance);
        left = min(left, __shfl_xor_sync(~0u, left, distance));
        right = max(right, __shfl_xor_sync(~0u, right, distance));
        first_row = min(first_row, __shfl_xor_sync(~0u, first_row, distance));
        last_row = max(last_row, __shfl_xor_sync(~0u, last_row, distance));
    }
    if (threadIdx.x % 32) return;
    atomicAdd(&total->fingerprint, fingerprint);
    if (deaths) atomicAdd(&total->deaths, (u64)deaths);
    if (births) atomicAdd(&total->births, (u64)births);
    if (!population) return;
    atomicAdd(&total->population, (u64)population);
    atomicMin(&total->left, left);
    atomicMin(&total->top, first_row);
    atomicMax(&total->right, right);
    atomicMax(&total->bottom, last_row);
}
