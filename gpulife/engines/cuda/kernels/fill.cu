// A seeded soup, as engines/soup.py defines it. One thread makes one group, padding included.
constexpr u64 GAMMA = 0x9E3779B97F4A7C15ull;

__device__ __forceinline__ u64 mix(u64 state) {
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9ull;
    state = (state ^ state >> 27) * 0x94D049BB133111EBull;
    return state ^ state >> 31;
}

__device__ __forceinline__ u64 soup_word(u64 row_key, u64 word, u64 threshold) {
    u64 state = row_key + GAMMA * 32 * word, undecided = ~0ull, alive = threshold >> 32 ? ~0ull : 0;
    for (u32 digits = (u32)threshold; digits && undecided; digits <<= 1) {
        const u64 draw = mix(state += GAMMA), digit = digits >> 31 ? ~0ull : 0;
        alive |= undecided & digit & ~draw;
        undecided &= ~(digit ^ draw);
    }
    return alive;
}

extern "C" __global__ void fill(Group* cells, int groups, int top, int rows, u64 key, u64 threshold) {
    const u32 index = (u32)thread_index(), row = index / groups, column = index % groups;
    if (row >= (u32)rows) return;
    const i64 y = top + row;
    const u64 row_key = mix(key + GAMMA * (y + 1));
    Group group = {};
#pragma unroll
    for (int plain = 0; plain < WORDS; plain += 2) {
        const u64 alive = soup_word(row_key, (column * WORDS + plain) / 2, threshold);
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const u32 pieces = gather((u32)alive >> k) | (u32)gather((u32)(alive >> 32) >> k) << 32 / WORDS;
            group.word[k] |= pieces << 32 / WORDS * plain;
        }
    }
    cells[y * groups + column] = group;
}
