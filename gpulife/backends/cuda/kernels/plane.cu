// A pass over the infinite plane's tiles, as backends/tiled/store.py describes it: `step_tiles`, then `settle`.
// The engine defines SIDE, REACH, the constants of store.py and the rule's circuit.
//
// Eight lanes hold a tile's window of 64 rows of 64 cells, eight rows each. Lane 0 has the last rows of the
// tile to the north, and lane 7 the first of the one to the south. A row is two words, west and east.
//
// Several passes are queued at once. Each has a Turn, which the one before fills in.
constexpr int ROWS = 8;
constexpr u64 ROW_MASK = (1ull << SIDE) - 1, EDGE = (1ull << REACH) - 1;
static_assert(SIDE + 2 * REACH == 64 && REACH == ROWS, "a window is eight lanes of eight rows");

struct Turn { int awake, is_blocked, rim; };
struct Row { u32 west, east; };
struct RowTerms { u32 west[TERMS], east[TERMS]; };

__device__ __forceinline__ i64 buffer_at(int tile, int side, int parity) {
    return (4 * (i64)tile + 2 * side + (parity & 1)) * SIDE;
}

__device__ __forceinline__ u64 own_cells(Row row) { return ((u64)row.east << 32 | row.west) >> REACH & ROW_MASK; }

__device__ __forceinline__ RowTerms terms_of(Row row) {
    RowTerms terms;
    row_terms(row.west << 1, row.west, __funnelshift_r(row.west, row.east, 1), terms.west);
    row_terms(__funnelshift_l(row.west, row.east, 1), row.east, row.east >> 1, terms.east);
    return terms;
}

// Junk comes in from the window's edges by a cell. `phase` must be known to the compiler.
__device__ __forceinline__ void advance(int phase, Row (&rows)[ROWS]) {
    const Row above = {__shfl_up_sync(~0u, rows[ROWS - 1].west, 1), __shfl_up_sync(~0u, rows[ROWS - 1].east, 1)};
    const Row below = {__shfl_down_sync(~0u, rows[0].west, 1), __shfl_down_sync(~0u, rows[0].east, 1)};
    RowTerms a = terms_of(above), b = terms_of(rows[0]);
#pragma unroll
    for (int i = 0; i < ROWS; i += 2) {
        const RowTerms c = terms_of(rows[i + 1]), d = terms_of(i + 2 < ROWS ? rows[i + 2] : below);
        next_rows(phase, a.west, b.west, c.west, d.west, rows[i].west, rows[i + 1].west);
        next_rows(phase, a.east, b.east, c.east, d.east, rows[i].east, rows[i + 1].east);
        a = c, b = d;
    }
}

// A tile's result is the directions that it wakes, and above them its new status.
extern "C" __global__ void __launch_bounds__(BLOCK, 2) step_tiles(
    u64* buffers, const int* links, const int* status, int* is_queued, const int* awake, int* results,
    const Turn* turns, int turn, int depth, int parity
) {
    if (turns[turn].is_blocked) return;
    const int count = turns[turn].awake, lane = threadIdx.x % 8;
    const int band = lane == 0 ? 0 : lane == 7 ? 6 : 3, first_row = (lane + 5) % 6 * ROWS;
    // Whole warps go round together, since all their lanes must shuffle.
    for (int first = (int)(thread_index() / 32) * 4; first < count; first += gridDim.x * blockDim.x / 8) {
        const int place = first + threadIdx.x % 32 / 8, tile = place < count ? awake[place] : 0;
        const bool writes = tile && band == 3;
        const int side = status[tile] & SECOND_SIDE;

        const u64* from[3];
#pragma unroll
        for (int k = 0; k < 3; k++) {
            const int other = links[(i64)DIRECTIONS * tile + band + k];
            from[k] = buffers + buffer_at(other, status[other] & SECOND_SIDE, parity) + first_row;
        }
        Row rows[ROWS];
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            const u64 cells = from[0][i] >> (SIDE - REACH) | from[1][i] << REACH | from[2][i] << (SIDE + REACH);
            rows[i] = {(u32)cells, (u32)(cells >> 32)};
        }

        // The two generations before the last go straight to memory, the earlier where the last will go.
        u64* const last = buffers + buffer_at(tile, 1 - side, parity + depth) + first_row;
        u64* const previous = buffers + buffer_at(tile, 1 - side, parity + depth - 1) + first_row;
        u64 occupied = 0;
#pragma unroll 1
        for (int age = 0; age < depth;) {
            if (writes && age >= depth - 2) {
                u64* const buffer = age == depth - 1 ? previous : last;
                occupied = 0;
#pragma unroll
                for (int i = 0; i < ROWS; i++) occupied |= buffer[i] = own_cells(rows[i]);
            }
#pragma unroll 1
            for (const int stop = max(age + 1, depth - 2); age < stop; age++) {
                if (RULES == 2 && (parity + age) % 2) advance(RULES - 1, rows);
                else advance(0, rows);
            }
        }

        u64 changes = 0;
        if (writes) {
            const u64* const earlier = depth > 1 ? last : buffers + buffer_at(tile, side, parity + 1) + first_row;
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                const u64 cells = own_cells(rows[i]);
                changes |= cells ^ earlier[i];
                occupied |= last[i] = cells;
            }
        }
        const u32 columns = (changes & EDGE ? 1 : 0) | (changes ? 2 : 0) | (changes >> (SIDE - REACH) ? 4 : 0);
        u32 result = columns * (lane == 1 ? 0011 : lane == 6 ? 0110 : 0010) | (occupied ? OCCUPIED << DIRECTIONS : 0);
        for (int distance = 1; distance < 8; distance *= 2) result |= __shfl_xor_sync(~0u, result, distance);
        if (tile && lane == 0) results[place] = result | (1 - side) << DIRECTIONS, is_queued[tile] = 0;
    }
}

// Turns over the tiles that have been stepped, and lists those that they wake. `rim` gets a tile and its
// directions for each that changed and lacks a neighbour.
extern "C" __global__ void settle(
    const int* links, int* status, int* is_queued, const int* stepped, const int* results, int* woken, int* rim,
    Turn* turns, int turn, int keeps_awake
) {
    Turn* const next = turns + turn + 1;
    if (turns[turn].is_blocked) {
        if (thread_index() == 0) next->is_blocked = 1;
        return;
    }
    for (int place = (int)thread_index(); place < turns[turn].awake; place += gridDim.x * blockDim.x) {
        const int tile = stepped[place], wakes = results[place] % (1 << DIRECTIONS) | keeps_awake << ITSELF;
        status[tile] = results[place] >> DIRECTIONS;
        bool lacks_any = false;
        for (int direction = 0; wakes && direction < DIRECTIONS; direction++) {
            const int other = links[(i64)DIRECTIONS * tile + direction];
            lacks_any |= !other;
            if (!(wakes >> direction & 1)) continue;
            if (!other) atomicMax(&next->is_blocked, 1);
            else if (!atomicExch(is_queued + other, 1)) woken[atomicAdd(&next->awake, 1)] = other;
        }
        if (lacks_any) {
            int* const entry = rim + 2 * (i64)atomicAdd(&next->rim, 1);
            entry[0] = tile, entry[1] = wakes;
        }
    }
}
