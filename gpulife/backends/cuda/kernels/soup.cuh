// A seeded soup, as cells/soup.py defines it.
constexpr u64 GAMMA = 0x9E3779B97F4A7C15ull;

__device__ __forceinline__ u64 mix(u64 state) {
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9ull;
    state = (state ^ state >> 27) * 0x94D049BB133111EBull;
    return state ^ state >> 31;
}

__device__ __forceinline__ u64 key_of_row(u64 key, i64 y) { return mix(key + GAMMA * (y + 1)); }

__device__ __forceinline__ u64 soup_word(u64 row_key, u64 word, u64 threshold) {
    u64 state = row_key + GAMMA * 32 * word, undecided = ~0ull, alive = threshold >> 32 ? ~0ull : 0;
    for (u32 digits = (u32)threshold; digits && undecided; digits <<= 1) {
        const u64 draw = mix(state += GAMMA), digit = digits >> 31 ? ~0ull : 0;
        alive |= undecided & digit & ~draw;
        undecided &= ~(digit ^ draw);
    }
    return alive;
}
