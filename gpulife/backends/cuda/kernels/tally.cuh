// Counts the last generation of a pass while it is still in registers, if the engine defines COUNTS as 1.
//
// Lanes overlap, and some cells are written twice. Each cell must be counted once, so a kernel says which
// halves of its group a lane counts, and hands over each row once.
static_assert(!COUNTS || LAYERS == 1, "a kernel would count the cells in state 1 alone");

struct Tally {
    Counts counts;
    Group counted;  // the lane's own cells: neither junk nor padding
    Group seen;     // those that were alive in any row
};

__device__ __forceinline__ Tally start_tally(const Lane& self, bool west, bool east, int width) {
    Tally tally = {};
    const u32 halves = (west ? 0x0000FFFFu : 0) | (east ? 0xFFFF0000u : 0);
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        tally.counted.word[k] = halves & cells_inside(self.column * GROUP_CELLS, k, width);
    }
    return tally;
}

__device__ __forceinline__ void count_row(Tally& tally, const Group& before, const Group& after, int y, bool wanted) {
    if (!COUNTS || !wanted) return;
    Counts& counts = tally.counts;
    u32 any = 0;
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        const u32 alive = after.word[k] & tally.counted.word[k];
        counts.population += __popc(alive);
        counts.births += __popc(alive & ~before.word[k]);
        counts.deaths += __popc(before.word[k] & ~after.word[k] & tally.counted.word[k]);
        tally.seen.word[k] |= alive;
        any |= alive;
    }
    if (any) counts.top = min(counts.top, y), counts.bottom = max(counts.bottom, y);
}

__device__ __forceinline__ void finish_tally(Tally& tally, const Lane& self, Totals* totals) {
    if (!COUNTS) return;
    bound_columns(tally.counts, tally.seen, self.column * GROUP_CELLS);
    add_to_totals(tally.counts, totals);
}

// Only a kernel that counts takes the argument.
#if COUNTS
#define AND_TOTALS , Totals* totals
#else
#define AND_TOTALS
constexpr Totals* totals = nullptr;
#endif
