// A glowing viewport, as viewport.py defines it. The engine defines GLOW_REACH, GLOW_LEVELS and the edges.
// One thread makes the shade of one cell.
constexpr int TAPS = 2 * GLOW_REACH + 1;

__device__ __forceinline__ int weight_of(int tap) { return 1 + min(tap, TAPS - 1 - tap); }

// A position near the grid, brought onto it. Past a dead edge it is -1.
__device__ __forceinline__ int on_grid(int position, int side, int edge) {
    if (position >= 0 && position < side) return position;
    return edge == PERIODIC ? (position % side + side) % side : -1;
}

__device__ __forceinline__ int cell_at(const Group* row, u32 x) {
    return row[x / GROUP_CELLS].word[x % WORDS] >> x % GROUP_CELLS / WORDS & 1;
}

extern "C" __global__ void glow(
    const Group* cells, int groups, int width, int height, int edge_x, int edge_y,
    int left, int top, int columns, int rows, u8* shades
) {
    if (thread_index() >= (i64)columns * rows) return;
    const int pixel = (int)thread_index();
    const int x = (left + pixel % columns) % width, y = (top + pixel / columns) % height;

    int neighbours[TAPS], heat = 0;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) neighbours[tap] = on_grid(x + tap - GLOW_REACH, width, edge_x);
    for (int row_tap = 0; row_tap < TAPS; row_tap++) {
        const int row = on_grid(y + row_tap - GLOW_REACH, height, edge_y);
        if (row < 0) continue;
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            if (neighbours[tap] < 0) continue;
            heat += weight_of(row_tap) * weight_of(tap) * cell_at(cells + (i64)row * groups, neighbours[tap]);
        }
    }
    shades[pixel] = min(heat / 2, GLOW_LEVELS - 1) + GLOW_LEVELS * cell_at(cells + (i64)y * groups, x);
}
