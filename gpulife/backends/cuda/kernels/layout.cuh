// How cells lie in device memory. The engine defines WORDS and puts this file before every kernel.
//
// A row is a whole number of groups. A group is WORDS 32-bit words whose cells are interleaved, here for
// WORDS = 4:
//
//     bit      0   1   2  ...   31
//     word 0   0   4   8  ...  124
//     word 1   1   5   9  ...  125      a cell's west and east neighbours are the same bit of the
//     word 2   2   6  10  ...  126      adjacent words, so only words 0 and 3 need a shift
//     word 3   3   7  11  ...  127
//
// The cells of a row from x = width on are padding, and hold anything. Readers must mask them.
//
// Everything but stepping sees a row as plain words: 32 consecutive cells, bit 0 westmost. A plain word
// owns whole bytes of its group, so threads that write different plain words never collide.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

struct alignas(4 * WORDS) Group { u32 word[WORDS]; };
constexpr int GROUP_CELLS = 32 * WORDS;

// A plain word has 32 / WORDS bits in each word of its group: its piece of that word.
#if WORDS == 4
typedef u8 Piece;
#elif WORDS == 2
typedef u16 Piece;
#endif

// Moves bit i of a piece to bit i * WORDS.
__device__ __forceinline__ u32 spread(u32 bits) {
#if WORDS == 4
    bits = (bits | bits << 12) & 0x000F000Fu;
    bits = (bits | bits << 6) & 0x03030303u;
    return (bits | bits << 3) & 0x11111111u;
#else
    bits = (bits | bits << 8) & 0x00FF00FFu;
    bits = (bits | bits << 4) & 0x0F0F0F0Fu;
    bits = (bits | bits << 2) & 0x33333333u;
    return (bits | bits << 1) & 0x55555555u;
#endif
}

// The inverse of spread. It ignores the bits in between.
__device__ __forceinline__ Piece gather(u32 bits) {
#if WORDS == 4
    bits &= 0x11111111u;
    bits = (bits | bits >> 3) & 0x03030303u;
    bits = (bits | bits >> 6) & 0x000F000Fu;
    return (Piece)(bits | bits >> 12);
#else
    bits &= 0x55555555u;
    bits = (bits | bits >> 1) & 0x33333333u;
    bits = (bits | bits >> 2) & 0x0F0F0F0Fu;
    bits = (bits | bits >> 4) & 0x00FF00FFu;
    return (Piece)(bits | bits >> 8);
#endif
}

// Where, counted in pieces from the row's start, plain word `index` has its share of word k.
__device__ __forceinline__ int piece_at(int index, int k) {
    return (index / WORDS * WORDS + k) * WORDS + index % WORDS;
}

__device__ __forceinline__ u32 get_plain(const Group* row, int index) {
    u32 cells = 0;
#pragma unroll
    for (int k = 0; k < WORDS; k++) cells |= spread(((const Piece*)row)[piece_at(index, k)]) << k;
    return cells;
}

__device__ __forceinline__ void put_plain(Group* row, int index, u32 cells) {
#pragma unroll
    for (int k = 0; k < WORDS; k++) ((Piece*)row)[piece_at(index, k)] = gather(cells >> k);
}

// The lowest `count` bits. The count may lie outside 0 to 32.
__device__ __forceinline__ u32 low_bits(int count) {
    return count <= 0 ? 0u : count >= 32 ? ~0u : (1u << count) - 1;
}

__device__ __forceinline__ i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
