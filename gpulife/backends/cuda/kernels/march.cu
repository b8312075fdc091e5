// DEPTH generations in one pass over memory. The engine defines DEPTH.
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

// Takes rows y and y + 1 of one generation, and gives back rows y - 1 and y of the next. A stage
// holds the last two rows that its generation has seen.
__device__ __forceinline__ void advance(int age, Pair& stage, Group& upper, Group& lower, const Lane& self) {
    const Pair below = {terms_of(upper, self), terms_of(lower, self)};
    step_between(age % RULES, stage, below, upper, lower);
    stage = below;
}

// The hot loop. It reads rows top - DEPTH to top + rows + DEPTH + 1, which must all be inside the grid.
// rows + 2 * DEPTH is a multiple of 4.
__device__ __forceinline__ void march_interior(
    const Group* __restrict__ now, Group* __restrict__ next, int groups, int top, int rows, const Lane& self
) {
    const Group* source = now + (i64)(top - DEPTH) * groups + self.column;
    Group* target = next + (i64)(top - 2 * DEPTH) * groups + self.column;  // unused until the pipeline is full
    Pair stages[DEPTH] = {};
    Group coming_upper = source[0], coming_lower = source[groups];
#pragma unroll 1
    for (int row = -2 * DEPTH; row < rows; row += 4) {
        // With one copy of the body, the compiler would rotate the pipeline by moving registers.
#pragma unroll
        for (int copy = 0; copy < 4; copy += 2) {
            Group upper = coming_upper, lower = coming_lower;
            // Load a turn ahead, since a scheduler has few other warps to hide the wait. The assembler
            // is free to move these loads later, and does move some.
            source += 2 * (i64)groups;
            coming_upper = source[0], coming_lower = source[groups];
#pragma unroll
            for (int t = 0; t < DEPTH; t++) advance(t, stages[t], upper, lower, self);
            const bool filled = row + (DEPTH % 2 ? copy : 0) >= 0;  // an even depth needs one test, not two
            store(target, upper, self, filled);
            store(target + groups, lower, self, filled);
            target += 2 * (i64)groups;
        }
    }
}

// The same for a band at or near the top or bottom, whose rows wrap round or are dead. `rows` is even.
__device__ __forceinline__ void march_rim(
    const Group* __restrict__ now, Group* __restrict__ next, int groups, int height, int top, int rows,
    const Lane& self
) {
    int source = ((top - DEPTH) % height + height) % height;
    const auto load = [&]() {
        const Group row = now[(i64)source * groups + self.column];
        source = source + 1 == height ? 0 : source + 1;
        return row;
    };
    Pair stages[DEPTH] = {};
#pragma unroll 1
    for (int row = -2 * DEPTH; row < rows; row += 2) {
        const int y = top + row;
        Group upper = load(), lower = load();
#pragma unroll
        for (int t = 0; t < DEPTH; t++) {
            if (EDGE_Y == DEAD && (u32)(y + DEPTH - t) >= (u32)height) upper = Group{};
            if (EDGE_Y == DEAD && (u32)(y + DEPTH - t + 1) >= (u32)height) lower = Group{};
            advance(t, stages[t], upper, lower, self);
        }
        const i64 target = (i64)y * groups + self.column;
        store(next + target, upper, self, row >= 0 && y < height);
        store(next + target + groups, lower, self, row >= 0 && y + 1 < height);
    }
}

// The first `interior_blocks` blocks step `interior_rows` rows from `interior_top` on, in bands of
// `band_rows`. The others step the rows above and below those, in bands of `rim_rows`.
// A long pass is several launches, each from its own `first_block`.
extern "C" __global__ void __launch_bounds__(BLOCK, 2) march(
    const Group* __restrict__ now, Group* __restrict__ next, int groups, int width, int height,
    int interior_top, int interior_rows, int band_rows, int interior_bands, int interior_blocks,
    int rim_rows, int rim_bands, int first_block
) {
    const int block = first_block + blockIdx.x;
    int band;
    if (block < interior_blocks) {
        const Lane self = place_lane(block, interior_bands, groups, width, band);
        // The last band moves up to stay inside. Where it overlaps the one before, both write the same cells.
        const int top = interior_top + min(band * band_rows, interior_rows - band_rows);
        march_interior(now, next, groups, top, band_rows, self);
    } else {
        const Lane self = place_lane(block - interior_blocks, rim_bands, groups, width, band);
        const int top = band * rim_rows;
        march_rim(now, next, groups, height, top < interior_top ? top : top + interior_rows, rim_rows, self);
    }
}
