// Runs Catagolue's soups, a warp to a soup, and counts the shapes that they leave. It finishes only those whose
// arena falls asleep with every shape known. The CPU runs the rest again, and so no pieces are handed back.
struct Slot { u64 key; int shape, phase; };
struct Phase {
    i64 period, number, shape, population, height, displacement[2], corner[2], speed[2];
    i64 envelope[4], reach[4], rows[TILE];
};
struct Outcome { int fate, period, stable_at, population; };

struct Cluster {
    int left, top;  // of its window
    u32 row;
    Sides sides;
    bool is_whole, is_known;
    Slot slot;
};

// The cells that the seeds reach in steps of up to STEP cells.
template <int STEP> __device__ __forceinline__ u32 flooded(u32 window, u32 seeds) {
    for (u32 before = 0; vote(seeds != before);) {
        before = seeds;
        for (int step = 0; step < STEP; step++) seeds = widened(seeds);
        seeds &= window;
    }
    return seeds;
}

__device__ __forceinline__ Cluster looked_up(int left, int top, u32 row, const Slot* slots) {
    const u32 across = any_lane(row), down = vote(row != 0), rim = 3u << 30 | 3;
    const int first = lowest(down), last = highest(down);
    u64 key = lane() < first || lane() > last ? 0 : mix(row >> lowest(across) | (u64)(lane() - first) << 32);
    for (int distance = 16; distance; distance /= 2) {
        const u32 low = __shfl_xor_sync(ALL_LANES, (u32)key, distance);
        key += (u64)__shfl_xor_sync(ALL_LANES, (u32)(key >> 32), distance) << 32 | low;
    }
    key |= 1;
    u32 index = key >> (64 - SLOT_BITS);
    while (slots[index].key && slots[index].key != key) index = (index + 1) % (1 << SLOT_BITS);
    const Sides sides = {left + lowest(across), top + first, left + highest(across), top + last};
    const bool is_whole = !((across | down) & rim);
    return {left, top, row, sides, is_whole, is_whole && slots[index].key, slots[index]};
}

// Visits clusters that have a cell in the tile until none is left, or `take` refuses one. Tells which it was.
template <class Take>
__device__ __forceinline__ bool take_clusters(Arena& arena, int column, int row, const Slot* slots, Take take) {
    for (;;) {
        const u32 cells = arena.tile(column, row), rows = vote(cells != 0);
        if (!rows) return true;
        const int x = column * TILE - HALO + lowest(__shfl_sync(ALL_LANES, cells, lowest(rows)));
        const int y = row * TILE - HALO + lowest(rows);
        Cluster cluster = {};
        cluster.sides = {x, y, x, y};
        // One that runs out of the window gets a second, centred on what was seen.
#pragma unroll 1
        for (int tries = 0; tries < 2 && !cluster.is_whole; tries++) {
            const Sides seen = cluster.sides;
            const int left = (seen.left + seen.right) / 2 - 16, top = (seen.top + seen.bottom) / 2 - 16;
            const u32 seed = lane() == y - top ? 1u << (x - left) : 0;
            cluster = looked_up(left, top, flooded<APART - 1>(arena.window_at(left, top), seed), slots);
        }
        if (!take(cluster)) return false;
        arena.toggle(cluster.left, cluster.top, cluster.row);
    }
}

// Notes the shapes of a cluster's islands, and tells whether all are known and do together what they do alone.
template <class Note> __device__ __forceinline__ bool take_apart(const Cluster& cluster, const Slot* slots, Note note) {
    const u32 after = next_window(0, cluster.row);
    if (!cluster.is_whole || vote(next_window(RULES - 1, after) != cluster.row)) return false;
    for (u32 rest = cluster.row, rows; (rows = vote(rest != 0));) {
        const u32 island = flooded<1>(cluster.row | after, lane() == lowest(rows) ? rest & -rest : 0);
        const Cluster part = looked_up(0, 0, rest & island, slots);
        if (!part.is_known || part.slot.phase >= 0 || vote(next_window(0, part.row) != (after & island))) return false;
        note(part.slot.shape);
        rest ^= part.row;
    }
    return true;
}

// Each lane keeps one lifted ship, or none.
struct Ship {
    const Phase* phase = nullptr;
    int x = 0, y = 0;

    __device__ __forceinline__ Sides box(const i64 (&sides)[4]) const {
        return {x + (int)sides[0], y + (int)sides[1], x + (int)sides[2], y + (int)sides[3]};
    }

    __device__ __forceinline__ void advance(int generations) {
        if (!phase) return;
        const int period = phase->period, number = phase->number, laps = (number + generations) / period;
        const Phase* const later = phase + generations - laps * period;
        x += later->corner[0] - phase->corner[0] + laps * phase->displacement[0];
        y += later->corner[1] - phase->corner[1] + laps * phase->displacement[1];
        phase = later;
    }

    // Whether it is apart from a moving box on some side, and can never close the gap.
    __device__ __forceinline__ bool keeps_away_from(const Sides& other, i64 speed_x, i64 speed_y) const {
        if (!phase) return true;
        const Sides own = box(phase->envelope);
        const int gain_x = phase->speed[0] - speed_x, gain_y = phase->speed[1] - speed_y;
        return (own.left - other.right >= APART && gain_x >= 0) || (other.left - own.right >= APART && gain_x <= 0) ||
               (own.top - other.bottom >= APART && gain_y >= 0) || (other.top - own.bottom >= APART && gain_y <= 0);
    }

    // Where ships of one heading and period are too close for their boxes to tell, their cells do.
    __device__ __forceinline__ bool never_meets(Ship other) const {
        const Phase& its = *other.phase;
        if (keeps_away_from(other.box(its.envelope), its.speed[0], its.speed[1])) return true;
        const bool keeps_pace = phase->speed[0] == its.speed[0] && phase->speed[1] == its.speed[1];
        if (!keeps_pace || phase->period != its.period) return false;
        Ship own = *this;
#pragma unroll 1
        for (int age = 0; age < its.period; age++, own.advance(1), other.advance(1)) {
#pragma unroll 1
            for (int i = 0; i < own.phase->height; i++) {
                const int level = own.y + i - other.y;
                u64 near = 0;
#pragma unroll 1
                for (int j = max(level - APART + 1, 0); j < min(level + APART, TILE); j++) {
                    near |= other.phase->rows[j] << 32;
                }
                for (int step = 1; step < APART; step++) near |= near << 1 | near >> 1;
                if (near & (u64)own.phase->rows[i] << (32 + own.x - other.x)) return false;
            }
        }
        return true;
    }

    __device__ __forceinline__ bool is_threatened(u32 occupied) const {
        Sides reach = phase ? box(phase->reach) : Sides{0, 0, -1, -1};
        reach = {max(reach.left, 0), max(reach.top, 0), min(reach.right, PITCH - 1), min(reach.bottom, PITCH - 1)};
        const bool meets = reach.left <= reach.right && reach.top <= reach.bottom;
        u32 near = 0;
        for (int row = reach.top / TILE; vote(meets && row <= reach.bottom / TILE); row++) {
            const u32 columns = __shfl_sync(ALL_LANES, occupied, row);
            if (row <= reach.bottom / TILE) near |= columns;
        }
        return meets && near & between(reach.left / TILE, reach.right / TILE);
    }
};

// Lifts and drops ships. Returns false if one had to be dropped outside the arena.
__device__ __forceinline__ bool look(Arena& arena, Ship& ship, const Slot* slots, const Phase* phases) {
    ship.advance(LOOK);
    const u32 sparse = arena.survey();
    each_tile(sparse & ~widened(arena.occupied & ~sparse), [&](int column, int row) {
        take_clusters(arena, column, row, slots, [&](const Cluster& cluster) {
            const u32 free = vote(!ship.phase);
            if (!cluster.is_known || cluster.slot.phase < 0 || !free || !is_inside(cluster.sides)) return false;
            const Ship found = {phases + cluster.slot.phase, cluster.sides.left, cluster.sides.top};
            if (vote(!ship.never_meets(found))) return false;
            if (lane() == lowest(free)) ship = found;
            arena.wake(cluster.sides);
            return true;
        });
    });
    for (;;) {
        arena.survey();
        const u32 threatened = vote(ship.is_threatened(arena.occupied));
        if (!threatened) return true;
        const int keeper = lowest(threatened);
        const auto kept = [&](int value) { return __shfl_sync(ALL_LANES, value, keeper); };
        const Ship dropped = {phases + kept(ship.phase ? ship.phase - phases : 0), kept(ship.x), kept(ship.y)};
        const Sides envelope = dropped.box(dropped.phase->envelope);
        if (!is_inside(envelope)) return false;
        arena.toggle(dropped.x, dropped.y, lane() < TILE ? dropped.phase->rows[lane()] : 0);
        arena.wake(envelope);
        if (lane() == keeper) ship = Ship();
    }
}

// `sources` has the bits of the hash whose OR each cell is, indexed [row, column, k].
__device__ __forceinline__ void start(
    Arena& arena, const u32* hash, const short* sources, int width, int height, int depth
) {
    const int left = (PITCH + TILE - width) / 2, top = (PITCH + TILE - height) / 2;
    for (int y = 0; y < height; y += 32) {
        for (int x = 0; x < width; x += 32) {
            u32 row = 0;
            const short* source = sources + ((y + lane()) * width + x) * depth;
            for (int cell = 0; y + lane() < height && cell < min(32, width - x); cell++) {
                for (int k = 0; k < depth; k++, source++) {
                    if (*source >= 0) row |= (hash[*source / 32] >> (31 - *source % 32) & 1) << cell;
                }
            }
            arena.toggle(left + x, top + y, row);
        }
    }
    arena.wake({left, top, left + width - 1, top + height - 1});
}

// Returns the generation at which the soup had settled, or 0.
__device__ __forceinline__ int settle(
    Arena& arena, Ship& ship, const Slot* slots, const Phase* phases, int generations
) {
    const int most_work = arena.work + MOST_WORK_FOR_A_SOUP, margin = HALO + APART;
    for (int age = LOOK; age <= generations && arena.work < most_work; age += LOOK) {
#pragma unroll 1
        for (int pass = 0; pass < LOOK / HALO && !arena.is_asleep(); pass++) {
            arena.step();
            if (arena.has_overflowed()) return 0;
        }
        if (!look(arena, ship, slots, phases)) return 0;
        if (!arena.is_asleep()) continue;
        const Sides ash = arena.extent();
        const Sides near = {ash.left - margin, ash.top - margin, ash.right + margin, ash.bottom + margin};
        if (!vote(!ship.keeps_away_from(near, 0, 0))) return age;
    }
    return 0;
}

// Takes the clusters out of the arena, and counts them and the ships if all are known.
__device__ __forceinline__ bool count_shapes(Arena& arena, const Ship& ship, const Slot* slots, u64* counts) {
    int listed = 0;
    bool are_known = arena.repeats_in_two();  // the parts of an object of period 4 may all be known
    const auto note = [&](int shape) {
        if (lane() == listed % 32) arena.spare[listed] = shape;
        listed++;
    };
    each_tile(arena.occupied, [&](int column, int row) {
        are_known = are_known && take_clusters(arena, column, row, slots, [&](const Cluster& cluster) {
            if (cluster.is_known) note(cluster.slot.shape);
            return (cluster.is_known || take_apart(cluster, slots, note)) && listed < PITCH * ACROSS / 2;
        });
    });
    if (!are_known) return false;
    for (int index = lane(); index < listed; index += 32) atomicAdd(counts + arena.spare[index], 1ull);
    if (ship.phase) atomicAdd(counts + ship.phase->shape, 1ull);
    return true;
}

// The arenas must start as zeros, and are left so. A soup that no warp gets to keeps the outcome that it had.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_PER_SM) arena_soups(
    const u32* hashes, int count, const short* sources, int width, int height, int depth, const Slot* slots,
    const Phase* phases, int generations, int cells, int dying, u32* arenas, int* drawn, Outcome* outcomes, u64* counts
) {
    u32* const memory = arenas + (i64)(blockIdx.x * BLOCK + threadIdx.x) / 32 * 2 * ARENA_WORDS;
    Arena arena = {memory, memory + ARENA_WORDS};
    while (arena.work < MOST_WORK_FOR_A_WARP) {
        const int soup = __shfl_sync(ALL_LANES, lane() ? 0 : atomicAdd(drawn, 1), 0);
        if (soup >= count) return;
        Ship ship;
        start(arena, hashes + 8 * (i64)soup, sources, width, height, depth);
        const int age = settle(arena, ship, slots, phases, generations);
        int population = ship.phase ? ship.phase->population : 0;
        each_tile(arena.occupied, [&](int column, int row) { population += __popc(arena.tile(column, row)); });
        population = sum_of_lanes(population);
        const bool is_ordinary = age && population <= cells && (population || age <= dying);
        const int fate = is_ordinary && count_shapes(arena, ship, slots, counts) ? COUNTED : UNFINISHED;
        if (!lane()) outcomes[soup] = {fate, HALO, 0, population};
        arena.clear();
    }
}
