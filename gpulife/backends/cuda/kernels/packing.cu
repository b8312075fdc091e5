// Copies between boards of elements and packed boards, whose rows are `pitch` plain words.
struct Place { i64 board; int y, x; };

// A thread has `cells` cells, and a row has `across` threads.
__device__ __forceinline__ Place own_place(int cells, int across, int height) {
    const u64 thread = thread_index(), row = thread / across, board = row / height;
    return {(i64)board, (int)(row - board * height), (int)(thread - row * across) * cells};
}

// The bits past a row's end are zero.
extern "C" __global__ void pack(STACK_ARGUMENTS(source), u64 boards, int width, int height, Bits* packed, int pitch) {
    const Place at = own_place(BITS_CELLS, 32 / BITS_CELLS * pitch, height);
    if (at.board >= (i64)boards) return;
    packed[thread_index()] = at.x < width ? load_bits(STACK(source), at.board, at.y, at.x, width) : 0;
}

extern "C" __global__ void unpack(
    STACK_ARGUMENTS(target), u64 boards, int width, int height, const u32* packed, int pitch
) {
    const Place at = own_place(VECTOR_CELLS, width / VECTOR_CELLS, height);
    if (at.board >= (i64)boards) return;
    const u32 word = packed[(at.board * height + at.y) * pitch + at.x / 32];
    *STACK(target).at(at.board, at.y, at.x) = vector_of(word >> at.x % 32);
}

// Sets `found` if a cell is neither 0 nor 1.
extern "C" __global__ void find_others(STACK_ARGUMENTS(source), u64 boards, int width, int height, int* found) {
    const Place at = own_place(VECTOR_CELLS, width / VECTOR_CELLS, height);
    if (at.board >= (i64)boards) return;
    const Vector vector = *STACK(source).at(at.board, at.y, at.x);
    bool has_other = false;
#pragma unroll
    for (int k = 0; k < PARTS; k++) {
        const Part part = vector.part[k];
        has_other |= ARE_FOURS ? (part & 0xFEFEFEFEu) != 0 : is_alive(part) && part != (Part)ONE;
    }
    if (has_other) atomicOr(found, 1);
}
