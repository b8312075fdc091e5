// Runs small soups until they settle, a warp to a soup, as backends/batches.py describes it. The engine defines
// WIDTH, HEIGHT, EDGE_X, EDGE_Y, SHORTEST_INTERVAL, UNSETTLED, TAKES_BOARDS and the rule's circuit.
//
// Lane n holds ROWS rows from n * ROWS on, in registers, as plain words. Every branch is the same for a warp.
constexpr int ROWS = (HEIGHT + 63) / 64 * 2, COLUMNS = (WIDTH + 31) / 32, LAST_BIT = (WIDTH - 1) % 32;
constexpr int ASH_PITCH = (WIDTH + 63) / 64 * 2;
constexpr u32 ALL_LANES = ~0u;

struct Row { u32 word[COLUMNS]; };
struct Cells { Row row[ROWS]; };
struct RowTerms { u32 of_word[COLUMNS][TERMS]; };

__device__ __forceinline__ int y_of(int row) { return threadIdx.x % 32 * ROWS + row; }

__device__ __forceinline__ u32 clipped(u32 cells, int row, int column) {
    if (EDGE_Y == DEAD && HEIGHT < 32 * ROWS && y_of(row) >= HEIGHT) return 0;
    return cells & low_bits(WIDTH - 32 * column);
}

// `starts` has each soup's key, or its plain packed rows. A kernel that took both would run out of registers.
__device__ __forceinline__ void fill(Cells& cells, const u64* starts, int soup, u64 threshold) {
#if TAKES_BOARDS
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const u32* const row = (const u32*)starts + ((i64)soup * HEIGHT + y_of(i) % HEIGHT) * ASH_PITCH;
#pragma unroll
        for (int k = 0; k < COLUMNS; k++) cells.row[i].word[k] = clipped(row[k], i, k);
    }
#else
    const u64 key = starts[soup];
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        const u64 row_key = key_of_row(key, y_of(i) % HEIGHT);
        u64 word = 0;
#pragma unroll
        for (int k = 0; k < COLUMNS; k++) {
            word = k % 2 ? word >> 32 : soup_word(row_key, k / 2, threshold);
            cells.row[i].word[k] = clipped((u32)word, i, k);
        }
    }
#endif
}

__device__ __forceinline__ RowTerms terms_of(const Row& row) {
    const u32 first = EDGE_X == DEAD ? 0 : row.word[0], last = EDGE_X == DEAD ? 0 : row.word[COLUMNS - 1];
    RowTerms terms;
#pragma unroll
    for (int k = 0; k < COLUMNS; k++) {
        const u32 cell = row.word[k], after = k < COLUMNS - 1 ? row.word[(k + 1) % COLUMNS] : first;
        const u32 before = k ? row.word[(k + COLUMNS - 1) % COLUMNS] : last << (31 - LAST_BIT);
        const bool is_whole = k < COLUMNS - 1 || LAST_BIT == 31;
        const u32 east = is_whole ? __funnelshift_r(cell, after, 1) : cell >> 1 | after << LAST_BIT;
        row_terms(__funnelshift_l(before, cell, 1), cell, east, terms.of_word[k]);
    }
    return terms;
}

// The row above a lane's first (SIDE = -1), or below its last (1).
template <int SIDE> __device__ __forceinline__ Row row_beside(const Cells& cells) {
    constexpr int NEAREST = SIDE < 0 ? ROWS - 1 : 0, WRAPPED = SIDE < 0 ? HEIGHT - 1 : 32 * ROWS % HEIGHT;
    const int lane = threadIdx.x % 32;
    const bool is_outermost = lane == (SIDE < 0 ? 0 : 31);
    Row row;
#pragma unroll
    for (int k = 0; k < COLUMNS; k++) {
        row.word[k] = __shfl_sync(ALL_LANES, cells.row[NEAREST].word[k], is_outermost ? WRAPPED / ROWS : lane + SIDE);
        if (EDGE_Y == DEAD || WRAPPED % ROWS != NEAREST) {
            const u32 outer =
                EDGE_Y == DEAD ? 0 : __shfl_sync(ALL_LANES, cells.row[WRAPPED % ROWS].word[k], WRAPPED / ROWS);
            if (is_outermost) row.word[k] = outer;
        }
    }
    return row;
}

// Returns whether the new generation differs from what it replaces. `next` may be `now`.
__device__ __forceinline__ bool step_phase(int phase, const Cells& now, Cells& next) {
    const Row above = row_beside<-1>(now), below = row_beside<1>(now);
    RowTerms a = terms_of(above), b = terms_of(now.row[0]);
    u32 changes = 0;
#pragma unroll
    for (int i = 0; i < ROWS; i += 2) {
        const RowTerms c = terms_of(now.row[i + 1]), d = terms_of(i + 2 < ROWS ? now.row[(i + 2) % ROWS] : below);
#pragma unroll
        for (int k = 0; k < COLUMNS; k++) {
            u32 pair[2];
            next_rows(phase, a.of_word[k], b.of_word[k], c.of_word[k], d.of_word[k], pair[0], pair[1]);
#pragma unroll
            for (int n = 0; n < 2; n++) {
                const u32 cells = clipped(pair[n], i + n, k);
                changes |= cells ^ next.row[i + n].word[k];
                next.row[i + n].word[k] = cells;
            }
        }
        a = c, b = d;
    }
    return changes;
}

__device__ __forceinline__ bool step(int age, const Cells& now, Cells& next) {
    return RULES == 2 && age % 2 ? step_phase(RULES - 1, now, next) : step_phase(0, now, next);
}

__device__ __forceinline__ bool differ(const Cells& a, const Cells& b) {
    u32 changes = 0;
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        changes |= a.row[i / COLUMNS].word[i % COLUMNS] ^ b.row[i / COLUMNS].word[i % COLUMNS];
    }
    return __any_sync(ALL_LANES, changes != 0);
}

__device__ __forceinline__ int population_of(const Cells& cells) {
    int population = 0;
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        if (y_of(i / COLUMNS) < HEIGHT) population += __popc(cells.row[i / COLUMNS].word[i % COLUMNS]);
    }
    // Unrolled, all this would be predicated into the hot loop instead of branched round.
#pragma unroll 1
    for (int distance = 16; distance; distance /= 2) population += __shfl_xor_sync(ALL_LANES, population, distance);
    return population;
}

// As plain packed rows.
__device__ __forceinline__ void write_out(const Cells& cells, u32* rows) {
#pragma unroll
    for (int i = 0; i < ROWS * ASH_PITCH; i++) {
        const int row = i / ASH_PITCH, k = i % ASH_PITCH;
        if (y_of(row) < HEIGHT) rows[y_of(row) * ASH_PITCH + k] = k < COLUMNS ? cells.row[row].word[k % COLUMNS] : 0;
    }
}

struct Outcome { int stable_at, period, population; };

// Leaves the cells of `stable_at` in `even`, if that is known.
__device__ __forceinline__ Outcome find_period(Cells& even, int limit) {
    Outcome found = {UNSETTLED, 0, 0};
    Cells odd = even, saved;
    int age = 0, saved_at = 0, next_save = 0;
    const auto is_done_after = [&](int phase, const Cells& before, Cells& now) {
        if (age == next_save) {
            if (age > limit) return true;
            saved = before, saved_at = age;
            next_save = age < limit ? min(age + age / 4 + SHORTEST_INTERVAL, limit) : 2 * limit + 2;
            if (age == limit) found.population = population_of(before);
        }
        const bool has_changed = __any_sync(ALL_LANES, step_phase(phase, before, now)), is_new = differ(now, saved);
        age++;
        if (!has_changed && age >= 2) found.stable_at = age - 2, found.period = 2;
        else if (!is_new && (age - saved_at) % RULES == 0) found.period = age - saved_at;
        return found.period != 0;
    };
    while (!is_done_after(0, even, odd) && !is_done_after(RULES - 1, odd, even)) {}
    if (found.stable_at == UNSETTLED) return found;
    // Under a rule of two phases, only empty space has a period of 1.
    if (RULES == 1 ? !differ(even, odd) : !population_of(even)) found.period = 1;
    if (age % 2) even = odd;
    return found;
}

// Steps the soup to the generation at which that period begins, and returns it.
__device__ __forceinline__ int find_beginning(Cells& cells, int period) {
    Cells ahead = cells;
    int age = -period;
#pragma unroll 1
    for (; age < 0 || differ(cells, ahead); age++) {
        step(age + period, ahead, ahead);
        if (age >= 0) step(age, cells, cells);
    }
    return age;
}

extern "C" __global__ void __launch_bounds__(BLOCK) batch(
    const u64* starts, int count, u64 threshold, int limit, int* drawn, Outcome* outcomes, u32* ash, int keeps_ash
) {
    const bool is_first_lane = threadIdx.x % 32 == 0;
    for (;;) {
        const int soup = __shfl_sync(ALL_LANES, is_first_lane ? atomicAdd(drawn, 1) : 0, 0);
        if (soup >= count) return;
        Cells cells;
        fill(cells, starts, soup, threshold);
        Outcome found = find_period(cells, limit);
        if (found.period && found.stable_at == UNSETTLED) {
            fill(cells, starts, soup, threshold);
            found.stable_at = find_beginning(cells, found.period);
        }
        if (found.period && found.stable_at + found.period <= limit) found.population = population_of(cells);
        else found.stable_at = UNSETTLED, found.period = 0;
        if (is_first_lane) outcomes[soup] = found;
#pragma unroll 1
        for (int generation = 0; generation < 2 * keeps_ash; generation++) {
            if (generation) step(found.stable_at, cells, cells);
            write_out(cells, ash + (2 * (i64)soup + generation) * HEIGHT * ASH_PITCH);
        }
    }
}
