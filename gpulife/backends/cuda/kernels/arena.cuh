// A warp's arena, as backends/arenas.py describes it. The engine defines that file's constants, ACROSS and the
// rule's circuit.
//
// Lane n holds row n of a window. It also holds row n of a set of tiles, as a bit for each column. In memory, a
// column of tiles is a word for each row, with its 24 cells in the middle. Every branch is the same for a warp.
constexpr u32 ALL_LANES = ~0u, OWN = ((1u << TILE) - 1) << HALO, EDGE = 1u << (ACROSS - 1) | 1;
constexpr int PITCH = ACROSS * TILE;

struct Sides { int left, top, right, bottom; };

__device__ __forceinline__ int lane() { return threadIdx.x % 32; }
__device__ __forceinline__ u32 vote(bool yes) { return __ballot_sync(ALL_LANES, yes); }
__device__ __forceinline__ int lowest(u32 bits) { return __ffs(bits) - 1; }
__device__ __forceinline__ int highest(u32 bits) { return 31 - __clz(bits); }
__device__ __forceinline__ u32 between(int first, int last) { return (2u << last) - (1u << first); }
__device__ __forceinline__ bool has_own_row() { return OWN >> lane() & 1; }

// These go round, which brings in only junk or zeros.
__device__ __forceinline__ u32 above(u32 row) { return __shfl_sync(ALL_LANES, row, lane() + 31); }
__device__ __forceinline__ u32 below(u32 row) { return __shfl_sync(ALL_LANES, row, lane() + 1); }

__device__ __forceinline__ u32 widened(u32 row) {
    row |= row << 1 | row >> 1;
    const u32 upper = above(row);
    return upper | row | below(row);
}

__device__ __forceinline__ u32 any_lane(u32 bits) {
    for (int distance = 16; distance; distance /= 2) bits |= __shfl_xor_sync(ALL_LANES, bits, distance);
    return bits;
}

__device__ __forceinline__ int sum_of_lanes(int number) {
    for (int distance = 16; distance; distance /= 2) number += __shfl_xor_sync(ALL_LANES, number, distance);
    return number;
}

template <class Visit> __device__ __forceinline__ void each_tile(u32 tiles, Visit visit) {
#pragma unroll 1
    for (u32 rows = vote(tiles != 0); rows; rows &= rows - 1) {
        const int row = lowest(rows);
#pragma unroll 1
        for (u32 columns = __shfl_sync(ALL_LANES, tiles, row); columns; columns &= columns - 1) {
            visit(lowest(columns), row);
        }
    }
}

__device__ __forceinline__ u32 next_window(int phase, u32 row) {
    u32 own[TERMS], upper[TERMS], lower[TERMS], next, unused;
    row_terms(row << 1, row, row >> 1, own);
#pragma unroll
    for (int term = 0; term < TERMS; term++) upper[term] = above(own[term]), lower[term] = below(own[term]);
    next_rows(phase, upper, own, lower, lower, next, unused);
    return next;
}

__device__ __forceinline__ bool is_inside(const Sides& box) {
    return min(box.left, box.top) >= TILE + HALO && max(box.right, box.bottom) < PITCH - TILE - HALO;
}

struct Arena {
    u32 *cells, *spare;
    u32 awake = 0, changed = 0, occupied = 0, ever_awake = 0;
    int work = 0;  // tiles stepped

    __device__ __forceinline__ static int place_of(int column, int row) {
        return column * PITCH + row * TILE - HALO + lane();
    }

    __device__ __forceinline__ u32 tile(int column, int row) const {
        return has_own_row() ? cells[place_of(column, row)] : 0;
    }

    __device__ __forceinline__ u32 window(int place) const {
        return cells[place - PITCH] >> TILE | cells[place] | cells[place + PITCH] << TILE;
    }

    __device__ __forceinline__ u32 window_at(int x, int y) const {
        const u32* const words = cells + x / TILE * PITCH + y + lane();
        const u64 later = words[PITCH] | (u64)words[2 * PITCH] << TILE;
        return (words[0] >> HALO | later << (TILE - HALO)) >> x % TILE;
    }

    // Lane n flips cells in row y + n.
    __device__ __forceinline__ void toggle(int x, int y, u32 row) {
        __syncwarp();
        u32* word = cells + x / TILE * PITCH + y + lane();
        for (u64 flips = (u64)row << x % TILE; flips; flips >>= TILE, word += PITCH) *word ^= (u32)flips << HALO & OWN;
        __syncwarp();
    }

    __device__ __forceinline__ void wake(const Sides& box) {
        if (lane() < (box.top - HALO) / TILE || lane() > (box.bottom + HALO) / TILE) return;
        const u32 columns = between((box.left - HALO) / TILE, (box.right + HALO) / TILE);
        awake |= columns, changed |= columns, ever_awake |= columns;
    }

    __device__ __forceinline__ bool is_asleep() const { return !vote(awake != 0); }

    __device__ __forceinline__ bool has_overflowed() const {
        return vote(ever_awake & (EDGE >> lane() & 1 ? ~0u : EDGE));
    }

    __device__ __forceinline__ Sides extent() const {
        const u32 columns = any_lane(ever_awake), rows = vote(ever_awake != 0);
        const int right = (highest(columns) + 1) * TILE - 1, bottom = (highest(rows) + 1) * TILE - 1;
        return {lowest(columns) * TILE, lowest(rows) * TILE, right, bottom};
    }

    __device__ __forceinline__ void step() {
        const u32 own = has_own_row() ? OWN : 0, tiles = awake;
        u32 moved = awake = 0;
        each_tile(tiles, [&](int column, int row) {
            const int place = place_of(column, row);
            const u32 before = window(place);
            u32 after = before;
#pragma unroll
            for (int generation = 0; generation < HALO; generation++) after = next_window(generation % RULES, after);
            const u32 changes = (after ^ before) & own, anywhere = vote(changes != 0);
            work++;
            if (!anywhere) return;
            if (own) spare[place] = after & OWN;
            const u32 west = vote(changes & 0xFu << HALO), east = vote(changes & 0xFu << TILE);
            // The lanes whose changes this lane's row of tiles can see.
            const int step = lane() - row;
            const u32 seen = step == 0 ? OWN : step == -1 ? 0xFu << HALO : step == 1 ? 0xFu << TILE : 0;
            awake |= ((west & seen ? 1u : 0) | (anywhere & seen ? 2u : 0) | (east & seen ? 4u : 0)) << (column - 1);
            if (lane() == row) moved |= 1u << column;
        });
        __syncwarp();
        each_tile(moved, [&](int column, int row) {
            if (own) cells[place_of(column, row)] = spare[place_of(column, row)];
        });
        __syncwarp();
        changed |= moved, ever_awake |= awake;
    }

    // In two generations, junk comes two cells into a window, and no cell goes further than that from its tile.
    __device__ __forceinline__ bool repeats_in_two() const {
        u32 changes = 0;
        each_tile(occupied, [&](int column, int row) {
            const u32 before = window(place_of(column, row));
            changes |= before ^ next_window(RULES - 1, next_window(0, before));
        });
        const u32 sound = ~0u << 4 >> 2;
        return !vote(sound >> lane() & 1 && changes & sound);
    }

    // Brings `occupied` up to date, and returns the changed tiles that have only a few cells.
    __device__ __forceinline__ u32 survey() {
        u32 sparse = 0;
        occupied &= ~changed;
        each_tile(changed, [&](int column, int row) {
            const int population = sum_of_lanes(__popc(tile(column, row)));
            if (lane() == row && population) occupied |= 1u << column;
            if (lane() == row && population && population <= MOST_CELLS_BESIDE_A_SHIP) sparse |= 1u << column;
        });
        changed = 0;
        return sparse;
    }

    __device__ __forceinline__ void clear() {
        __syncwarp();
        each_tile(occupied | changed, [&](int column, int row) {
            if (has_own_row()) cells[place_of(column, row)] = 0;
        });
        awake = changed = occupied = ever_awake = 0;
    }
};
