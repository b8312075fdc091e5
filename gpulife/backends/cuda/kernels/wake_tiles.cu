// Wakes a rectangle of a grid's tiles. One thread wakes one.
extern "C" __global__ void wake_tiles(
    int* tiles, u32* is_listed, Turn* turn, int width, int height, int left, int top, int columns, int rows
) {
    if (thread_index() >= (i64)columns * rows) return;
    const int index = (int)thread_index();
    wake({tiles, is_listed, turn}, left + index % columns, top + index / columns, width, height);
}
