// The list of a grid's tiles that a pass will step. The engine defines TILE_WIDTH and TILE_HEIGHT.
//
// Tiles are numbered in reading order, and the grid's edges may cut the last column and row short. Beside the
// list is a bit for each tile, so that none is listed twice.
struct Turn { u64 cut_off; int awake; };  // the listed tiles' cells past the grid's edges, and their number

struct AwakeTiles {
    int* tiles;
    u32* is_listed;
    Turn* turn;
};

__device__ __forceinline__ int tiles_along(int length, int side) { return (length + side - 1) / side; }

__device__ __forceinline__ void wake(const AwakeTiles& list, int column, int row, int width, int height) {
    const int tile = row * tiles_along(width, TILE_WIDTH) + column;
    const u32 bit = 1u << tile % 32;
    if (atomicOr(list.is_listed + tile / 32, bit) & bit) return;
    list.tiles[atomicAdd(&list.turn->awake, 1)] = tile;
    const int cells = min(TILE_WIDTH, width - column * TILE_WIDTH) * min(TILE_HEIGHT, height - row * TILE_HEIGHT);
    if (cells < TILE_WIDTH * TILE_HEIGHT) atomicAdd(&list.turn->cut_off, (u64)(TILE_WIDTH * TILE_HEIGHT - cells));
}
