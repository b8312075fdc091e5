// Packs, steps and unpacks boards that fit shared memory, BOARDS to a block. Consecutive threads load and
// store consecutive elements. A block reads all of its boards before it writes, so `target` may be `source`.

// Calls `visit(board, y, x, is_new)` for every CELLS cells of the block's boards. Past the last of `count`
// boards it visits that one's cells again, because a branch would keep the loads from being issued together.
template <int CELLS, class Visit> __device__ __forceinline__ void for_each(u32 count, Visit visit) {
    constexpr u32 ACROSS = (WIDTH + CELLS - 1) / CELLS, TURNS = (BOARDS * HEIGHT * ACROSS + BLOCK - 1) / BLOCK;
#pragma unroll 8
    for (u32 turn = 0; turn < TURNS; turn++) {
        const u32 index = turn * BLOCK + own_thread(), board = index / ACROSS / HEIGHT;
        visit(min(board, count - 1), index / ACROSS % HEIGHT, index % ACROSS * CELLS, board < count);
    }
}

// With `history`, each generation is written `frame_stride` bytes after the one before.
extern "C" __global__ void __launch_bounds__(BLOCK) small_boards(
    STACK_ARGUMENTS(source), STACK_ARGUMENTS(target), u64 frame_stride, const int* rules, u64 boards,
    int generations, int history
) {
    __shared__ Generation both[2];
    const i64 first = (i64)blockIdx.x * BOARDS;
    const u32 count = min((i64)boards - first, (i64)BOARDS);
    const Stack from = STACK(source);
    Stack to = STACK(target);
    const Phases phases = phases_of(rules, first + min(own_thread() / BOARD_THREADS, count - 1));

    for_each<BITS_CELLS>(count, [&](u32 board, u32 y, u32 x, bool is_new) {
        const Bits bits = load_bits(from, first + board, y, x, WIDTH);
        if (is_new) ((Bits*)&both[0].at(board, y, x / 32))[x % 32 / BITS_CELLS] = bits;
    });
    __syncthreads();

    int age = 0;
#pragma unroll 1
    for (int wanted = history ? 0 : generations; wanted <= generations; wanted++) {
#pragma unroll 1
        for (; age < wanted; age++) step(age, phases, both, [](int) { return ~0u; });
        for_each<VECTOR_CELLS>(count, [&](u32 board, u32 y, u32 x, bool is_new) {
            if (is_new) *to.at(first + board, y, x) = vector_of(both[age & 1].at(board, y, x / 32) >> x % 32);
        });
        to.cells += (i64)frame_stride;
    }
}
