// DEPTH generations in one pass over memory. The engine defines DEPTH, ASYNC_LOADS, and TURN_ROWS, which is
// 2 or 4.
//
// A lane holds one group and marches it down a band of rows, two at a time, through a pipeline of DEPTH
// stages held in registers. Lanes trade their end cells by shuffles.
//
// The bands are laid end to end, each followed by its first group again, and a warp takes any 32
// consecutive entries of that list. So no lane idles at the end of a row, whatever the width:
//
//     band      0   0   0  ...   0   0   1   1  ...
//     group     0   1   2  ...  n-1  0   0   1  ...
//     writes    E  W+E W+E      W+E  W   E  W+E
//
// An entry at the end of a band or of a warp has junk on one side, which eats DEPTH cells inward. It writes
// only the other half of its group. Warps overlap by one entry, so 31 of 32 lanes do useful work.
//
// `now` and `next` must not overlap: other warps are still reading the old rows.
static_assert(DEPTH <= GROUP_CELLS / 2, "junk would reach the half of a group that is written");

__device__ __forceinline__ Lane place_lane(u32 block, int bands, int groups, int width, int& band_out) {
    const u32 lane = threadIdx.x % WARP, warp = block * (BLOCK / WARP) + threadIdx.x / WARP;
    const u32 entry = warp * (WARP - 1) + lane, band = entry / (groups + 1), place = entry % (groups + 1);
    const bool used = band < (u32)bands;
    band_out = used ? band : 0;  // a spare lane must still shuffle, so it reads somewhere harmless
    const bool west = used && lane > 0 && place > 0, east = used && lane < WARP - 1 && place < (u32)groups;
    return lane_at(place == (u32)groups ? 0 : place, west, east, width);
}

// The last two rows that a generation has seen. Only the second is still to be stepped, so only its higher
// layers are kept.
struct Stage { Pair terms; Cells last; };

// Takes rows y and y + 1 of one generation, and gives back rows y - 1 and y of the next.
__device__ __forceinline__ void advance(int age, Stage& stage, Cells& upper, Cells& lower, const Lane& self) {
    const Stage below = {{terms_of(upper.layer[0], self), terms_of(lower.layer[0], self)}, lower};
    step_between(age % RULES, stage.terms, below.terms, stage.last, upper, upper, lower);
    stage = below;
}

// Takes rows y + DEPTH and y + DEPTH + 1 through every stage, and gives back rows y and y + 1. It calls
// `prepare` before each stage. For counting, `before` gets rows y and y + 1 of the last generation but one, the
// first of which is `held` from the call before.
template <class Prepare> __device__ __forceinline__ void through_pipeline(
    Stage* stages, Group& held, Cells& upper, Cells& lower, Group* before, const Lane& self, Prepare prepare
) {
    upper = for_registers(upper), lower = for_registers(lower);
#pragma unroll
    for (int t = 0; t < DEPTH; t++) {
        prepare(t);
        if (t == DEPTH - 1) before[0] = held, before[1] = upper.layer[0], held = lower.layer[0];
        advance(t, stages[t], upper, lower, self);
    }
}

// The hot loop. It reads rows top - DEPTH to top + rows + DEPTH + 1, and two more with ASYNC_LOADS, which must
// all be inside the grid. rows + 2 * DEPTH is a multiple of 4. It counts from row `first_counted` on.
__device__ __forceinline__ void march_interior(
    const Group* __restrict__ now, Group* __restrict__ next, i64 layer_pitch, int groups, int top, int rows,
    int first_counted, const Lane& self, Tally& tally
) {
    const Group* source = now + (i64)(top - DEPTH) * groups + self.column;
    Group* target = next + (i64)(top - 2 * DEPTH) * groups + self.column;  // unused until the pipeline is full
    Stage stages[DEPTH] = {};
    Group held = {};
#if ASYNC_LOADS
    Ring ring(source, groups, layer_pitch);
#else
    Cells coming_upper = load(source, layer_pitch), coming_lower = load(source + groups, layer_pitch);
#endif
#pragma unroll 1
    for (int row = -2 * DEPTH; row < rows; row += TURN_ROWS) {
        // With one copy of the body, the loop is half as long, but the pipeline rotates by moving registers.
#pragma unroll
        for (int copy = 0; copy < TURN_ROWS; copy += 2) {
            Cells upper, lower;
            Group before[2];
#if ASYNC_LOADS
            ring.take(upper, lower);
#else
            // Load a pair ahead, since a scheduler has few other warps to hide the wait. The assembler is
            // free to move these loads later, and does. Even a harmless change here can move them further.
            upper = coming_upper, lower = coming_lower;
            source += 2 * (i64)groups;
            coming_upper = load(source, layer_pitch), coming_lower = load(source + groups, layer_pitch);
#endif
            through_pipeline(stages, held, upper, lower, before, self, [](int) {});
            const bool filled = row + (DEPTH % 2 ? copy : 0) >= 0;  // an even depth needs one test, not two
            store(target, layer_pitch, upper, self, filled);
            store(target + groups, layer_pitch, lower, self, filled);
            target += 2 * (i64)groups;
            const int y = top + row + copy;
            count_row(tally, before[0], upper.layer[0], y, y >= first_counted);
            count_row(tally, before[1], lower.layer[0], y + 1, y + 1 >= first_counted);
        }
    }
#if ASYNC_LOADS
    ring.finish();
#endif
}

// The same for a band at or near the top or bottom, whose rows wrap round or are dead. `rows` is even.
__device__ __forceinline__ void march_rim(
    const Group* __restrict__ now, Group* __restrict__ next, i64 layer_pitch, int groups, int height, int top,
    int rows, const Lane& self, Tally& tally
) {
    int source = ((top - DEPTH) % height + height) % height;
    const auto next_row = [&]() {
        const Cells row = load(&now[(i64)source * groups + self.column], layer_pitch);
        source = source + 1 == height ? 0 : source + 1;
        return row;
    };
    Stage stages[DEPTH] = {};
    Group held = {};
#pragma unroll 1
    for (int row = -2 * DEPTH; row < rows; row += 2) {
        const int y = top + row;
        Cells upper = next_row(), lower = next_row();
        Group before[2];
        through_pipeline(stages, held, upper, lower, before, self, [&](int t) {
            if (EDGE_Y == DEAD && (u32)(y + DEPTH - t) >= (u32)height) upper.layer[0] = Group{};
            if (EDGE_Y == DEAD && (u32)(y + DEPTH - t + 1) >= (u32)height) lower.layer[0] = Group{};
        });
        const i64 target = (i64)y * groups + self.column;
        store(next + target, layer_pitch, upper, self, row >= 0 && y < height);
        store(next + target + groups, layer_pitch, lower, self, row >= 0 && y + 1 < height);
        count_row(tally, before[0], upper.layer[0], y, row >= 0 && y < height);
        count_row(tally, before[1], lower.layer[0], y + 1, row >= 0 && y + 1 < height);
    }
}

// The first `interior_blocks` blocks step `interior_rows` rows from `interior_top` on, in bands of
// `band_rows`. The others step the rows above and below those, in bands of `rim_rows`.
// A long pass is several launches, each from its own `first_block`.
extern "C" __global__ void __launch_bounds__(BLOCK, 2) march(
    const Group* __restrict__ now, Group* __restrict__ next, int groups, int width, int height,
    int interior_top, int interior_rows, int band_rows, int interior_bands, int interior_blocks,
    int rim_rows, int rim_bands, int first_block AND_TOTALS, u64 layer_pitch
) {
    const int block = first_block + blockIdx.x;
    int band;
    if (block < interior_blocks) {
        const Lane self = place_lane(block, interior_bands, groups, width, band);
        // The last band moves up to stay inside. Where it overlaps the one before, both write the same cells.
        const int top = interior_top + min(band * band_rows, interior_rows - band_rows);
        Tally tally = start_tally(self, writes_west(self), writes_east(self), width);
        march_interior(now, next, layer_pitch, groups, top, band_rows, interior_top + band * band_rows, self, tally);
        finish_tally(tally, self, totals);
    } else {
        const Lane self = place_lane(block - interior_blocks, rim_bands, groups, width, band);
        const int top = band * rim_rows;
        Tally tally = start_tally(self, writes_west(self), writes_east(self), width);
        march_rim(
            now, next, layer_pitch, groups, height, top < interior_top ? top : top + interior_rows, rim_rows, self,
            tally);
        finish_tally(tally, self, totals);
    }
}
