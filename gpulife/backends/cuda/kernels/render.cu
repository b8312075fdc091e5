// The shades of a rectangle of blocks, as viewport.py defines them.
//
// A group of `lanes` threads makes one shade: one thread for small blocks, whose neighbours share its loads,
// and a warp for large ones. `across` of them take the block's groups in turn, and the rest its rows.
extern "C" __global__ void render(
    const Group* cells, int groups, int width, int height, int side,
    int first_column, int first_row, int columns, int rows, int lanes, int across, u8* shades
) {
    const int member = threadIdx.x % lanes, down = lanes / across;
    const i64 pixel = thread_index() / lanes;
    if (pixel >= (i64)columns * rows) return;  // whole teams leave together

    // The rectangle may run round the seams of a torus.
    const int left = (first_column + (int)pixel % columns) % ((width - 1) / side + 1) * side;
    const int top = (first_row + (int)pixel / columns) % ((height - 1) / side + 1) * side;
    const int right = left + min(side, width - left), bottom = top + min(side, height - top);

    i64 alive = 0;
    for (int column = left / GROUP_CELLS + member % across; column * GROUP_CELLS < right; column += across) {
        u32 inside[WORDS];
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const int x = column * GROUP_CELLS + k;  // of bit 0
            inside[k] = low_bits((right - x + WORDS - 1) / WORDS) & ~low_bits((left - x + WORDS - 1) / WORDS);
        }
#pragma unroll 4
        for (int y = top + member / across; y < bottom; y += down) {
            const Group group = cells[(i64)y * groups + column];
            int in_group = 0;
#pragma unroll
            for (int k = 0; k < WORDS; k++) in_group += __popc(group.word[k] & inside[k]);
            alive += in_group;
        }
    }
    for (int distance = lanes / 2; distance; distance /= 2) {
        const u32 low = __shfl_xor_sync(~0u, (u32)alive, distance);
        alive += (i64)__shfl_xor_sync(~0u, (u32)(alive >> 32), distance) << 32 | low;
    }
    if (!member) shades[pixel] = shade(alive, (float)((i64)(right - left) * (bottom - top)));
}
