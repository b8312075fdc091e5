// The live cells in each block of a rectangle, from its corner. A team of `lanes` threads counts one.
extern "C" __global__ void count_blocks(
    const Group* cells, int groups, int x, int y, int width, int height, int side, int lanes, int across, i64* counts
) {
    const int columns = (width - 1) / side + 1, rows = (height - 1) / side + 1;
    const int block = (int)(thread_index() / lanes);
    if (block >= columns * rows) return;  // whole teams leave together

    const int left = x + block % columns * side, top = y + block / columns * side;
    const int right = left + min(side, x + width - left), bottom = top + min(side, y + height - top);
    const i64 alive = count_block(cells, groups, left, top, right, bottom, lanes, across);
    if (threadIdx.x % lanes == 0) counts[block] = alive;
}
