// The shades of a rectangle of blocks, as viewport.py defines them. A team of `lanes` threads makes one.
extern "C" __global__ void render(
    const Group* cells, int groups, int width, int height, int side,
    int first_column, int first_row, int columns, int rows, int lanes, int across, u8* shades
) {
    const i64 pixel = thread_index() / lanes;
    if (pixel >= (i64)columns * rows) return;  // whole teams leave together

    // The rectangle may run round the seams of a torus.
    const int left = (first_column + (int)pixel % columns) % ((width - 1) / side + 1) * side;
    const int top = (first_row + (int)pixel / columns) % ((height - 1) / side + 1) * side;
    const int right = left + min(side, width - left), bottom = top + min(side, height - top);

    const i64 alive = count_block(cells, groups, left, top, right, bottom, lanes, across);
    if (threadIdx.x % lanes == 0) shades[pixel] = shade(alive, (float)((i64)(right - left) * (bottom - top)));
}
