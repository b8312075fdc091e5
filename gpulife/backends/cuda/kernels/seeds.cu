// The SHA-256 of a root followed by a number in decimal, a thread to a seed. The engine defines FIRST_STATE and
// ROUND_CONSTANTS.
__device__ const u32 round_constants[64] = {ROUND_CONSTANTS};

__device__ __forceinline__ u32 turned(u32 word, int bits) { return __funnelshift_r(word, word, bits); }

__device__ __forceinline__ void compress(u32 (&state)[8], u32 (&words)[16]) {
    u32 v[8];
#pragma unroll
    for (int i = 0; i < 8; i++) v[i] = state[i];
#pragma unroll
    for (int round = 0; round < 64; round++) {
        u32& word = words[round % 16];
        if (round >= 16) {
            const u32 far = words[(round + 1) % 16], near = words[(round + 14) % 16];
            word += (turned(far, 7) ^ turned(far, 18) ^ far >> 3) + words[(round + 9) % 16] +
                    (turned(near, 17) ^ turned(near, 19) ^ near >> 10);
        }
        const u32 a = v[0], e = v[4];
        const u32 first = v[7] + (turned(e, 6) ^ turned(e, 11) ^ turned(e, 25)) + ((e & v[5]) | (~e & v[6])) +
                          round_constants[round] + word;
        const u32 second = (turned(a, 2) ^ turned(a, 13) ^ turned(a, 22)) + ((a & v[1]) | (v[2] & (a | v[1])));
#pragma unroll
        for (int i = 7; i > 0; i--) v[i] = v[i - 1];
        v[4] += first, v[0] = first + second;
    }
#pragma unroll
    for (int i = 0; i < 8; i++) state[i] += v[i];
}

extern "C" __global__ void __launch_bounds__(BLOCK) seeds(
    const u8* root, int root_length, const u64* numbers, int count, u32* hashes
) {
    const int seed = blockIdx.x * BLOCK + threadIdx.x;
    if (seed >= count) return;
    const u64 number = numbers[seed];
    u64 power = 1;
    int length = root_length + 1;
    for (; number / power >= 10; power *= 10) length++;
    const int end = (length + 72) / 64 * 64;  // after the seed come a 1 bit, and its length in eight bytes
    const auto byte_at = [&](int place) -> u32 {
        if (place < root_length) return root[place];
        if (place >= length) return place == length ? 0x80 : 0;
        const u32 digit = number / power % 10;
        power /= 10;
        return '0' + digit;
    };
    u32 state[8] = {FIRST_STATE};
    for (int start = 0; start < end; start += 64) {
        u32 words[16];
#pragma unroll
        for (int i = 0; i < 16; i++) {
            words[i] = 0;
#pragma unroll 1
            for (int n = 0; n < 4; n++) words[i] = words[i] << 8 | byte_at(start + 4 * i + n);
        }
        if (start + 64 == end) words[15] = 8 * length;
        compress(state, words);
    }
#pragma unroll
    for (int i = 0; i < 8; i++) hashes[8 * (i64)seed + i] = state[i];
}
