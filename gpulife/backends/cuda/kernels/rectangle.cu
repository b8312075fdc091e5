// Copies between a rectangle of the grid and a bitmap: rows of `pitch` plain words, zero past `width`.

enum Mode { REPLACE, OR, XOR, ERASE };  // in the order of MODES, in cells/bitmap.py

__device__ __forceinline__ u32 blend(u32 cells, u32 alive, u32 covered, int mode) {
    if (mode == REPLACE) cells &= ~covered;
    return mode == XOR ? cells ^ alive : mode == ERASE ? cells & ~alive : cells | alive;
}

// One thread makes one word of the bitmap.
extern "C" __global__ void read_rectangle(
    const Group* cells, int groups, int x, int y, int width, int height, u32* bitmap, int pitch
) {
    const int thread = (int)thread_index(), row = thread / pitch, word = thread % pitch;
    if (row >= height) return;
    const Group* const source = cells + (i64)(y + row) * groups;
    const int index = x / 32 + word, shift = x % 32, wanted = width - 32 * word;
    const u32 low = wanted > 0 ? get_plain(source, index) : 0;
    const u32 high = wanted > 32 - shift ? get_plain(source, index + 1) : 0;
    bitmap[thread] = __funnelshift_r(low, high, shift) & low_bits(wanted);
}

// One thread rewrites one plain word of the grid. A row of the rectangle touches at most pitch + 1.
extern "C" __global__ void write_rectangle(
    Group* cells, int groups, int x, int y, int width, int height, const u32* bitmap, int pitch, int mode
) {
    const int thread = (int)thread_index(), row = thread / (pitch + 1), word = thread % (pitch + 1);
    const int index = x / 32 + word, shift = x % 32;
    const u32 covered = low_bits(width + shift - 32 * word) & ~low_bits(shift - 32 * word);
    if (row >= height || !covered) return;
    const u32* const source = bitmap + row * pitch;
    const u32 alive = __funnelshift_l(word > 0 ? source[word - 1] : 0, word < pitch ? source[word] : 0, shift);
    Group* const target = cells + (i64)(y + row) * groups;
    put_plain(target, index, blend(get_plain(target, index), alive, covered, mode));
}
