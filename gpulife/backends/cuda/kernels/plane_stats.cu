// Counts and bounds the plane's cells into `total`. One thread takes one tile.
//
// With `compares`, it finds births and deaths against the tile's other generation. With `hashes`, it sums
// 2^x * ROW_FACTOR^y over the live cells, as `remainder` in cells/tiles.py does but counted from the origin.
// Each tile adds less than PRIME, so the sum fits, and the host reduces it.
struct Totals { u64 population, births, deaths, remainder; i64 left, top, right, bottom; };  // inclusive bounds

constexpr i64 FAR = 0x7FFFFFFFFFFFFFFF;

// base^exponent modulo PRIME. By Fermat's little theorem, exponents repeat after PRIME - 1.
__device__ __forceinline__ u64 power(u64 base, i64 exponent) {
    constexpr i64 ORDER = PRIME - 1;
    u64 result = 1;
    for (u32 bits = (u32)(exponent % ORDER + (exponent % ORDER < 0 ? ORDER : 0)); bits; bits >>= 1) {
        if (bits & 1) result = result * base % PRIME;
        base = base * base % PRIME;
    }
    return result;
}

__device__ __forceinline__ int count_bits(u64 bits) { return __popc((u32)bits) + __popc((u32)(bits >> 32)); }

__device__ __forceinline__ int lowest_bit(u64 bits) { return count_bits(~bits & (bits - 1)); }

__device__ __forceinline__ int highest_bit(u64 bits) {
    return bits >> 32 ? 63 - __clz((u32)(bits >> 32)) : 31 - __clz((u32)bits);
}

__device__ __forceinline__ u64 from_lane(u64 value, int distance) {
    const u64 high = __shfl_xor_sync(~0u, (u32)(value >> 32), distance);
    return high << 32 | __shfl_xor_sync(~0u, (u32)value, distance);
}

extern "C" __global__ void plane_stats(
    const Rows* buffers, const int* status, const Place* places, int tiles, int parity, int compares, int hashes,
    Totals* total
) {
    const i64 tile = thread_index();
    u32 population = 0, births = 0, deaths = 0;
    u64 remainder = 0;
    i64 left = FAR, top = FAR, right = -FAR, bottom = -FAR;
    if (tile < tiles && status[tile] & OCCUPIED) {
        const Rows& now = rows_of(buffers, tile, status[tile], parity);
        const Rows& before = rows_of(buffers, tile, status[tile], parity ^ compares);
        u64 columns = 0, rows = 0;
#pragma unroll 8
        for (int i = SIDE - 1; i >= 0; i--) {
            const u64 cells = now.row[i], earlier = before.row[i];
            columns |= cells, rows = 2 * rows + (cells != 0);
            population += count_bits(cells);
            births += count_bits(cells & ~earlier), deaths += count_bits(earlier & ~cells);
        }
        if (population) {
            const i64 x = SIDE * places[tile].x, y = SIDE * places[tile].y;
            left = x + lowest_bit(columns), right = x + highest_bit(columns);
            top = y + lowest_bit(rows), bottom = y + highest_bit(rows);
            if (hashes) {
                // ROW_FACTOR is far enough below 2^32 to leave room for a row.
#pragma unroll 4
                for (int i = SIDE - 1; i >= 0; i--) remainder = (remainder * ROW_FACTOR + now.row[i]) % PRIME;
                remainder = remainder * power(2, x) % PRIME * power(ROW_FACTOR, y) % PRIME;
            }
        }
    }
    if (!__any_sync(~0u, population | deaths)) return;
    for (int distance = 16; distance; distance /= 2) {
        population += __shfl_xor_sync(~0u, population, distance);
        births += __shfl_xor_sync(~0u, births, distance);
        deaths += __shfl_xor_sync(~0u, deaths, distance);
        remainder += from_lane(remainder, distance);
        left = min(left, (i64)from_lane(left, distance)), right = max(right, (i64)from_lane(right, distance));
        top = min(top, (i64)from_lane(top, distance)), bottom = max(bottom, (i64)from_lane(bottom, distance));
    }
    if (threadIdx.x % 32) return;
    atomicAdd(&total->population, (u64)population);
    if (compares) atomicAdd(&total->births, (u64)births), atomicAdd(&total->deaths, (u64)deaths);
    if (hashes) atomicAdd(&total->remainder, remainder);
    atomicMin(&total->left, left), atomicMax(&total->right, right);
    atomicMin(&total->top, top), atomicMax(&total->bottom, bottom);
}
