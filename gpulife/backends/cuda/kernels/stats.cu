// Counts, bounds and hashes some rows, and compares them with the same rows of `others`, into `totals`.
extern "C" __global__ void stats(
    const Group* cells, int groups, int width, int top, int rows, const Group* others, Totals* totals
) {
    Counts counts;
    u64 fingerprint = 0;
    for (u32 index = (u32)thread_index(); index < (u32)rows * groups; index += gridDim.x * blockDim.x) {
        const int y = top + index / groups, column = index % groups, x = column * GROUP_CELLS;
        const i64 place = (i64)top * groups + index;
        Group group = cells[place], other = others[place];
        if (x + GROUP_CELLS > width) {
#pragma unroll
            for (int k = 0; k < WORDS; k++) {
                const u32 inside = cells_inside(x, k, width);
                group.word[k] &= inside, other.word[k] &= inside;
            }
        }
        u32 seen = 0;
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const u32 alive = group.word[k];
            seen |= alive;
            counts.population += __popc(alive);
            counts.births += __popc(alive & ~other.word[k]);
            counts.deaths += __popc(other.word[k] & ~alive);
            if (k % 2) fingerprint += mix(((u64)alive << 32 | group.word[k - 1]) + GAMMA * (place * WORDS + k));
        }
        if (!seen) continue;
        counts.top = min(counts.top, y);
        counts.bottom = y;
        bound_columns(counts, group, x);
    }
    for (int distance = 16; distance; distance /= 2) {
        const u64 high = __shfl_xor_sync(~0u, (u32)(fingerprint >> 32), distance);
        fingerprint += high << 32 | __shfl_xor_sync(~0u, (u32)fingerprint, distance);
    }
    if (threadIdx.x % 32 == 0) atomicAdd(&totals->fingerprint, fingerprint);
    add_to_totals(counts, totals);
}
