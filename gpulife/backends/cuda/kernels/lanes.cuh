// What march.cu and tile.cu do in a lane, which holds one group of a row. The engine defines EDGE_X, EDGE_Y,
// WALL_WORD and LAYERS, and the rule's circuit: TERMS, of which CELL_TERM is the cell itself, row_terms(),
// next_rows() for each of its RULES, and enter_pass(), decay() and leave_pass().
//
// A kernel sees every row as a ring of whole groups. A torus of any other width has ghost cells in its
// padding (ghosts.cu). Dead edges are two walls, at x = -1 and x = width, cleared before every generation.
//
// A grid of many states is LAYERS such grids, `layer_pitch` groups apart. Neighbours see only state 1, so
// that is what layer 0 holds in registers. The higher layers need no shuffles and no walls. decay.py has
// their forms in memory and in registers.
constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xFFFFFFFFu;

struct Cells { Group layer[LAYERS]; };
struct RowTerms { u32 of_word[WORDS][TERMS]; };
struct Pair { RowTerms upper, lower; };

struct Lane {
    int column;
    bool writes_whole, writes_half;
    u32 half;       // which one: 0 west, 1 east
    u32 open_west;  // 0 if the cell west of this group is the wall, else 1
    u32 open_bits;  // all bits of word WALL_WORD but the wall's
};

// Hides where a value came from. Told that it is 0 or 1, the compiler turns arithmetic on it into selects,
// which load the ALU; a multiplication runs on the idle FMA pipe.
__device__ __forceinline__ u32 opaque(u32 value) {
#ifdef __CUDA_ARCH__
    asm("" : "+r"(value));
#endif
    return value;
}

// `west` and `east` say on which sides the next lane holds the next group. That half is this lane's to write.
__device__ __forceinline__ Lane lane_at(int column, bool west, bool east, int width) {
    Lane self;
    self.column = column;
    self.writes_whole = west && east;
    self.writes_half = west != east;
    self.half = opaque(east);
    self.open_west = opaque(column != 0);
    self.open_bits = column == width / GROUP_CELLS ? ~(1u << width % GROUP_CELLS / WORDS) : ~0u;
    return self;
}

__device__ __forceinline__ bool writes_west(const Lane& self) {
    return self.writes_whole || (self.writes_half && !self.half);
}

__device__ __forceinline__ bool writes_east(const Lane& self) { return self.half; }

__device__ __forceinline__ RowTerms terms_of(Group row, const Lane& self) {
    if (EDGE_X == DEAD) row.word[WALL_WORD] &= self.open_bits;
    const u32 first = row.word[0], last = row.word[WORDS - 1];
    u32 from_west = __shfl_up_sync(ALL_LANES, last, 1);
    if (EDGE_X == DEAD) from_west *= self.open_west;
    const u32 west = __funnelshift_l(from_west, last, 1);
    const u32 east = __funnelshift_r(first, __shfl_down_sync(ALL_LANES, first, 1), 1);
    RowTerms terms;
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        const u32 left = k > 0 ? row.word[k - 1] : west, right = k < WORDS - 1 ? row.word[k + 1] : east;
        row_terms(left, row.word[k], right, terms.of_word[k]);
    }
    return terms;
}

__device__ __forceinline__ Cells for_registers(const Cells& stored) {
    Cells cells;
#pragma unroll
    for (int k = 0; k < WORDS; k++) enter_pass(k, stored.layer, cells.layer);
    return cells;
}

// The cells are still in memory's form, so that nothing here waits for the loads.
__device__ __forceinline__ Cells load(const Group* source, i64 layer_pitch) {
    Cells cells;
#pragma unroll
    for (int n = 0; n < LAYERS; n++) cells.layer[n] = source[n * layer_pitch];
    return cells;
}

// The next generation of the middle two of four rows, whose higher layers are in `second` and `third`.
// `phase` must be known to the compiler.
__device__ __forceinline__ void step_between(
    int phase, const Pair& above, const Pair& below, Cells second, Cells third, Cells& upper, Cells& lower
) {
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        u32 upper_lives, lower_lives;
        next_rows(phase, above.upper.of_word[k], above.lower.of_word[k], below.upper.of_word[k],
                  below.lower.of_word[k], upper_lives, lower_lives);
        decay(k, upper_lives, above.lower.of_word[k][CELL_TERM], second.layer, upper.layer);
        decay(k, lower_lives, below.upper.of_word[k][CELL_TERM], third.layer, lower.layer);
    }
}

// The west half of a group is the low 16 bits of each word, and the east half the high 16.
__device__ __forceinline__ void store_layer(Group* target, const Group& row, const Lane& self, bool wanted) {
    if (wanted && self.writes_whole) *target = row;
    u16* const halves = (u16*)target + self.half;
#pragma unroll
    for (int k = 0; k < WORDS; k++) {
        const u16 cells = (u16)opaque(row.word[k] >> 16 * self.half);
        if (wanted && self.writes_half) halves[2 * k] = cells;
    }
}

__device__ __forceinline__ void store(Group* target, i64 layer_pitch, const Cells& row, const Lane& self, bool wanted) {
    Cells cells;
#pragma unroll
    for (int k = 0; k < WORDS; k++) leave_pass(k, row.layer, cells.layer);
#pragma unroll
    for (int n = 0; n < LAYERS; n++) store_layer(target + n * layer_pitch, cells.layer[n], self, wanted);
}
