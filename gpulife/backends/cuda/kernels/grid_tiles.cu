// A pass over the tiles of a grid that are awake, as backends/sleeping.py describes it. It also lists the tiles
// for the next pass, so that several can be queued. The engine defines REACH, the edges and the rule's circuit.
//
// Eight lanes hold a tile's window, eight rows each. Lanes 0 and 7 have the halo to the north and south.
// A row of the window is a group's worth of cells, still interleaved, shifted out of two groups of the grid:
//
//     bit of each word |  0 ... 3  |  4 ... 27  |  28 ... 31
//     cells            | west halo |  the tile  |  east halo
//
// So a tile is three whole bytes of each word, and no two tiles write the same byte.
constexpr int ROWS = 8, HALO_BITS = 4, TILE_BITS = 24, REACH_BITS = REACH / WORDS;
constexpr u32 TILE = ((1u << TILE_BITS) - 1) << HALO_BITS;
constexpr u32 WEST_EDGE = TILE & ~(TILE << REACH_BITS), EAST_EDGE = TILE & ~(TILE >> REACH_BITS);
static_assert(TILE_WIDTH == TILE_BITS * WORDS && REACH_BITS <= HALO_BITS, "a window is one group wide");
static_assert(TILE_HEIGHT == 6 * ROWS && REACH == ROWS, "a window is eight lanes of eight rows");

typedef Group Rows[ROWS];
typedef Group SharedRows[ROWS][BLOCK];  // each thread has a column of its own
struct RowTerms { u32 of_word[WORDS][TERMS]; };

// A lane's part of a window.
struct Window {
    int left;             // the x of its first cell, which is a multiple of WORDS and may be negative
    int y[ROWS];          // the grid's rows that it shows. Past a dead edge, any row will do
    u32 columns[WORDS];   // the cells that are not past the grid's west or east edge
    u32 rows;             // a bit for each row that is not past the grid's north or south edge
};

// The bits of word k for the window's cells from `first` up to `end`.
__device__ __forceinline__ u32 cells_between(int first, int end, int k) {
    return low_bits((end - k + WORDS - 1) / WORDS) & ~low_bits((first - k + WORDS - 1) / WORDS);
}

__device__ __forceinline__ Window window_at(int left, int top, int width, int height) {
    Window window;
    window.left = left;
    window.rows = low_bits(min(height - top, ROWS)) & ~low_bits(-top);
#pragma unroll
    for (int k = 0; k < WORDS; k++) window.columns[k] = cells_between(-left, width - left, k);
    int y = EDGE_Y == PERIODIC && (top < 0 || top >= height) ? (top % height + height) % height : top;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        window.y[i] = EDGE_Y == PERIODIC ? y : min(max(y, 0), height - 1);
        y = EDGE_Y == PERIODIC && y + 1 == height ? 0 : y + 1;
    }
    return window;
}

__device__ __forceinline__ int nearest_group(int group, int groups) { return min(max(group, 0), groups - 1); }

// The same place in row y as in row 0. Counted in bytes, it is one instruction, which does not load the ALU.
template <class T> __device__ __forceinline__ T* in_row(T* in_first_row, int y, int groups) {
    return (T*)((u8*)in_first_row + (i64)y * (int)(groups * sizeof(Group)));
}

// The cells past the grid's west and east edges come out dead.
__device__ __forceinline__ void load(Rows& rows, const Window& window, const Group* cells, int groups) {
    const int bit = window.left / WORDS;
    const int west = nearest_group(bit >> 5, groups), east = nearest_group((bit >> 5) + 1, groups);
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const Group low = *in_row(cells + west, window.y[i], groups), high = *in_row(cells + east, window.y[i], groups);
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            rows[i].word[k] = __funnelshift_r(low.word[k], high.word[k], bit & 31) & window.columns[k];
        }
    }
}

// Fills in the cells past a torus's seam, from each other copy of the grid that the window meets. A copy may
// start at any cell of the window, so that its cells move from one word to another.
__device__ __forceinline__ void wrap(Rows& rows, const Window& window, const Group* cells, int groups, int width) {
    int start = -window.left;
    while (start > 0) start -= width;
#pragma unroll 1
    for (; start < GROUP_CELLS; start += width) {
        if (start == -window.left) continue;
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const int word = (k - start) & (WORDS - 1), bit = (k - start - word) / WORDS;
            const int west = nearest_group(bit >> 5, groups), east = nearest_group((bit >> 5) + 1, groups);
            const u32 wanted = cells_between(start, start + width, k);
#pragma unroll
            for (int i = 0; i < ROWS; i++) {
                const u32 low = *in_row(cells[west].word + word, window.y[i], groups);
                const u32 high = *in_row(cells[east].word + word, window.y[i], groups);
                rows[i].word[k] |= __funnelshift_r(low, high, bit & 31) & wanted;
            }
        }
    }
}

__device__ __forceinline__ void clear_past_dead_edges(Rows& rows, const Window& window) {
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const u32 row = EDGE_Y == DEAD ? -(window.rows >> i & 1) : ~0u;
#pragma unroll
        for (int k = 0; k < WORDS; k++) rows[i].word[k] &= row & (EDGE_X == DEAD ? window.columns[k] : ~0u);
    }
}

// Two of the tile's three bytes are an aligned pair. The last tile may write to the padding, but not past it.
__device__ __forceinline__ void store(const Rows& rows, const Window& window, Group* cells, int groups) {
    const u32 first = (window.left / WORDS + HALO_BITS) / 8, odd = first % 2;
    const u32 pair = first + odd, single = odd ? first : first + 2;
    u16* const pairs = (u16*)(cells + pair / 4) + pair % 4 / 2;
    u8* const singles = (u8*)(cells + single / 4) + single % 4;
    const u32 pair_rows = pair < 4u * groups ? window.rows : 0, single_rows = single < 4u * groups ? window.rows : 0;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        u16* const pairs_of_row = in_row(pairs, window.y[i], groups);
        u8* const singles_of_row = in_row(singles, window.y[i], groups);
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const u32 word = rows[i].word[k];
            if (pair_rows >> i & 1) pairs_of_row[2 * k] = (u16)(word >> (HALO_BITS + 8 * (pair - first)));
            if (single_rows >> i & 1) singles_of_row[4 * k] = (u8)(word >> (HALO_BITS + 8 * (single - first)));
        }
    }
}

// Sets each bit at which any word of the tile's own cells differs.
__device__ __forceinline__ u32 differences(const Rows& rows, const SharedRows& others, const Window& window) {
    u32 bits = 0;
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const Group other = others[i][threadIdx.x];
        u32 of_row = 0;
#pragma unroll
        for (int k = 0; k < WORDS; k++) of_row |= (rows[i].word[k] ^ other.word[k]) & window.columns[k];
        if (window.rows >> i & 1) bits |= of_row;
    }
    return bits & TILE;
}

__device__ __forceinline__ void copy(const Rows& source, SharedRows& target) {
#pragma unroll
    for (int i = 0; i < ROWS; i++) target[i][threadIdx.x] = source[i];
}

__device__ __forceinline__ RowTerms terms_of(const Group& row) {
    RowTerms terms;
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        const u32 west = k > 0 ? row.word[k - 1] : row.word[WORDS - 1] << 1;
        const u32 east = k < WORDS - 1 ? row.word[k + 1] : row.word[0] >> 1;
        row_terms(west, row.word[k], east, terms.of_word[k]);
    }
    return terms;
}

// Junk comes in from the window's edges by a cell. `phase` must be known to the compiler.
__device__ __forceinline__ void advance(int phase, Rows& rows) {
    Group above, below;
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        above.word[k] = __shfl_up_sync(~0u, rows[ROWS - 1].word[k], 1);
        below.word[k] = __shfl_down_sync(~0u, rows[0].word[k], 1);
    }
    RowTerms a = terms_of(above), b = terms_of(rows[0]);
#pragma unroll
    for (int i = 0; i < ROWS; i += 2) {
        const RowTerms c = terms_of(rows[i + 1]), d = terms_of(i + 2 < ROWS ? rows[i + 2] : below);
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            next_rows(phase, a.of_word[k], b.of_word[k], c.of_word[k], d.of_word[k], rows[i].word[k],
                      rows[i + 1].word[k]);
        }
        a = c, b = d;
    }
}

// The columns or rows of tiles that a change reaches, going a step of -1, 0 or 1. Past a dead edge there are
// none. There are two where it can cross all of a torus's last tile, which may be narrower than REACH.
struct Reached { int count, first, second; };

__device__ __forceinline__ Reached reached(int from, int step, int length, int side, int edge) {
    const int last = tiles_along(length, side) - 1, next = from + step;
    if (edge == DEAD) return {next >= 0 && next <= last, next, next};
    const int first = next < 0 ? last : next > last ? 0 : next;
    const bool crosses = step && first == last && length - last * side < REACH;
    return {1 + crosses, first, step > 0 ? 0 : max(last - 1, 0)};
}

// Directions are numbered 0 to 8 in reading order, with the tile itself as 4.
__device__ __forceinline__ void wake_towards(
    int direction, const AwakeTiles& list, int column, int row, int width, int height
) {
    const Reached across = reached(column, direction % 3 - 1, width, TILE_WIDTH, EDGE_X);
    const Reached down = reached(row, direction / 3 - 1, height, TILE_HEIGHT, EDGE_Y);
#pragma unroll 1
    for (int n = 0; n < across.count * down.count; n++) {
        const bool is_second_row = n >= across.count, is_second_column = across.count == 2 && n % 2;
        wake(list, is_second_column ? across.second : across.first, is_second_row ? down.second : down.first,
             width, height);
    }
}

extern "C" __global__ void __launch_bounds__(BLOCK, 2) step_grid_tiles(
    const Group* now, Group* after, const int* awake, u32* is_awake, int* woken, u32* is_woken, Turn* turns,
    int groups, int width, int height, int turn, int depth, int parity, int keeps_awake
) {
    __shared__ SharedRows start, two_before;  // in registers, they would leave a long circuit no room
    const int count = turns[turn].awake, lane = threadIdx.x % 8, columns = tiles_along(width, TILE_WIDTH);
    // Whole warps go round together, since all their lanes must shuffle.
    for (i64 first = thread_index() / 32 * 4; first < count; first += gridDim.x * blockDim.x / 8) {
        const i64 place = first + threadIdx.x % 32 / 8;
        const int tile = place < count ? awake[place] : 0, column = tile % columns, row = tile / columns;
        const int x = column * TILE_WIDTH, y = row * TILE_HEIGHT;
        const bool writes = place < count && lane > 0 && lane < 7;
        const Window window = window_at(x - HALO_BITS * WORDS, y + ROWS * (lane - 1), width, height);
        const bool meets_side = x == 0 || window.left + GROUP_CELLS > width;
        const bool meets_dead_edge = (EDGE_X == DEAD && meets_side) || (EDGE_Y == DEAD && window.rows != 0xFF);

        Rows rows;
        if (depth == 1) load(rows, window, after, groups), copy(rows, two_before);
        load(rows, window, now, groups);
        if (EDGE_X == PERIODIC && meets_side) wrap(rows, window, now, groups, width);
        if (meets_dead_edge) clear_past_dead_edges(rows, window);
        copy(rows, start);

        bool stays_awake = keeps_awake;
#pragma unroll 1
        for (int age = 0; age < depth;) {
            if (age == depth - 2) copy(rows, two_before);
            if (age > 0 && age == depth - 1 && differences(rows, start, window)) stays_awake = true;
#pragma unroll 1
            for (const int stop = max(age + 1, depth - 2); age < stop; age++) {
                if (RULES == 2 && (parity + age) % 2) advance(RULES - 1, rows);
                else advance(0, rows);
                if (meets_dead_edge) clear_past_dead_edges(rows, window);
            }
        }

        u32 directions = 0;
        if (writes) {
            store(rows, window, after, groups);
            // Where a tile is cut short, any of its cells may be near the seam.
            const u32 changes = differences(rows, two_before, window);
            const u32 east_edge = x + TILE_WIDTH > width ? TILE : EAST_EDGE;
            const u32 across = (changes & WEST_EDGE ? 1 : 0) | (changes ? 2 : 0) | (changes & east_edge ? 4 : 0);
            const u32 down = (lane == 1 ? 0001 : 0) | 0010 | (lane == 6 || y + TILE_HEIGHT > height ? 0100 : 0);
            directions = across * down | stays_awake << 4;
            // All of this word's tiles are in this pass, and nothing reads it before the next.
            if (lane == 1) is_awake[tile / 32] = 0;
        }
        for (int distance = 1; distance < 8; distance *= 2) directions |= __shfl_xor_sync(~0u, directions, distance);
#pragma unroll 1
        for (int direction = lane; direction < 9; direction += 8) {
            if (!(directions >> direction & 1)) continue;
            wake_towards(direction, {woken, is_woken, turns + turn + 1}, column, row, width, height);
        }
    }
}
