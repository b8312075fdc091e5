// How threads add up a generation's figures in device memory, where totals.py reads them.
constexpr int NOWHERE = 0x7FFFFFFF;

// A thread's share. The bounds are inclusive.
struct Counts {
    u32 population = 0, births = 0, deaths = 0;
    int left = NOWHERE, top = NOWHERE, right = -1, bottom = -1;
};

// Every field only grows from 0, so clearing the bytes starts a count. `left` and `top` are subtracted from
// NOWHERE for that.
struct Totals { u64 population, births, deaths, fingerprint; int left, top, right, bottom; };

// The bits of word k that are cells, not padding, in the group that starts at `x`.
__device__ __forceinline__ u32 cells_inside(int x, int k, int width) {
    return low_bits((width - x - k + WORDS - 1) / WORDS);
}

__device__ __forceinline__ void bound_columns(Counts& counts, const Group& alive, int x) {
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        if (!alive.word[k]) continue;
        counts.left = min(counts.left, x + k + WORDS * (__ffs(alive.word[k]) - 1));
        counts.right = max(counts.right, x + k + WORDS * (31 - __clz(alive.word[k])));
    }
}

// All of a warp's lanes must call this. Together they have seen fewer than 2^32 cells, so their counts fit.
__device__ __forceinline__ void add_to_totals(Counts counts, Totals* totals) {
    for (int distance = 16; distance; distance /= 2) {
        counts.population += __shfl_xor_sync(~0u, counts.population, distance);
        counts.births += __shfl_xor_sync(~0u, counts.births, distance);
        counts.deaths += __shfl_xor_sync(~0u, counts.deaths, distance);
        counts.left = min(counts.left, __shfl_xor_sync(~0u, counts.left, distance));
        counts.top = min(counts.top, __shfl_xor_sync(~0u, counts.top, distance));
        counts.right = max(counts.right, __shfl_xor_sync(~0u, counts.right, distance));
        counts.bottom = max(counts.bottom, __shfl_xor_sync(~0u, counts.bottom, distance));
    }
    if (threadIdx.x % 32) return;
    if (counts.deaths) atomicAdd(&totals->deaths, (u64)counts.deaths);
    if (counts.births) atomicAdd(&totals->births, (u64)counts.births);
    if (!counts.population) return;
    atomicAdd(&totals->population, (u64)counts.population);
    atomicMax(&totals->left, NOWHERE - counts.left);
    atomicMax(&totals->top, NOWHERE - counts.top);
    atomicMax(&totals->right, counts.right);
    atomicMax(&totals->bottom, counts.bottom);
}
