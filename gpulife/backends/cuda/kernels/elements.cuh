// Cells in the elements of someone's array. The engine defines SIZE, ONE and SIGN as cells/elements.py does,
// VECTOR, the bytes of one access, and LISTED. A VECTOR above SIZE promises contiguous rows that are aligned
// to it and a whole number of it long.
#if SIZE == 1
typedef u8 Element;
#elif SIZE == 2
typedef u16 Element;
#elif SIZE == 4
typedef u32 Element;
#else
typedef u64 Element;
#endif

// Bytes are held, packed and unpacked four at a time where they can be.
#if SIZE == 1 && VECTOR >= 4
typedef u32 Part;
#else
typedef Element Part;
#endif

// A thread packs whole bytes of bits, so that no two write the same one.
#if VECTOR / SIZE == 16
typedef u16 Bits;
#else
typedef u8 Bits;
#endif

constexpr int PARTS = VECTOR / sizeof(Part), VECTOR_CELLS = VECTOR / SIZE, BITS_CELLS = 8 * sizeof(Bits);
constexpr bool ARE_FOURS = sizeof(Part) > SIZE;
constexpr u32 SEVEN_APART = 0x00204081u;  // multiplying by it moves four bits between a nibble and four bytes

struct alignas(VECTOR) Vector { Part part[PARTS]; };

// Strides are in bytes. Boards that are not evenly spaced are LISTED, each with its offset.
struct Stack {
    u8* cells;
    const i64* offsets;
    i64 board_stride, row_stride, cell_stride;

    __device__ __forceinline__ Stack starting_at(i64 board) const {
        if (LISTED) return {cells, offsets + board, board_stride, row_stride, cell_stride};
        return {cells + board * board_stride, offsets, board_stride, row_stride, cell_stride};
    }

    __device__ __forceinline__ Vector* at(i64 board, int y, int x) const {
        const i64 start = LISTED ? offsets[board] : board * board_stride;
        return (Vector*)(cells + start + y * row_stride + x * (VECTOR > SIZE ? SIZE : cell_stride));
    }
};
#define STACK_ARGUMENTS(s) u8* s##_cells, const i64* s##_offsets, u64 s##_board, u64 s##_row, u64 s##_cell
#define STACK(s) Stack{s##_cells, s##_offsets, (i64)s##_board, (i64)s##_row, (i64)s##_cell}

__device__ __forceinline__ bool is_alive(Element value) { return value & (Element)~(u64)SIGN; }

// The cells from x on, which must be inside the row. Those past its end are dead.
__device__ __forceinline__ Bits load_bits(const Stack& stack, i64 board, int y, int x, int width) {
    u32 bits = 0;
#pragma unroll
    for (int n = BITS_CELLS - VECTOR_CELLS; n >= 0; n -= VECTOR_CELLS) {
        const Vector vector = n == 0 || x + n < width ? *stack.at(board, y, x + n) : Vector{};
#pragma unroll
        for (int k = PARTS - 1; k >= 0; k--) {
            if (ARE_FOURS) {
                const u32 four = vector.part[k], tops = (((four & 0x7F7F7F7Fu) + 0x7F7F7F7Fu) | four) & 0x80808080u;
                bits = __funnelshift_l(tops * SEVEN_APART, bits, 4);
            } else {
                bits = 2 * bits + is_alive(vector.part[k]);
            }
        }
    }
    return bits;
}

// The elements for the lowest VECTOR_CELLS bits.
__device__ __forceinline__ Vector vector_of(u32 bits) {
    Vector vector;
#pragma unroll
    for (int k = 0; k < PARTS; k++) {
        const Part ones = ARE_FOURS ? (bits >> 4 * k % 32 & 15) * SEVEN_APART & 0x01010101u : bits >> k & 1;
        vector.part[k] = ones * (Part)ONE;
    }
    return vector;
}
