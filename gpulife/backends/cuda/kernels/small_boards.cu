// Packs, steps and unpacks boards that fit shared memory, BOARDS to a block. Consecutive threads load and
// store consecutive elements. A block reads all of its boards before it writes, so `target` may be `source`.

// Calls `visit(board, y, x)` for every CELLS cells of a whole block's boards.
template <int CELLS, class Visit> __device__ __forceinline__ void for_each(Visit visit) {
    constexpr u32 ACROSS = (WIDTH + CELLS - 1) / CELLS, ALL = BOARDS * HEIGHT * ACROSS;
#pragma unroll 8
    for (u32 turn = 0; turn < ALL / BLOCK; turn++) {
        const u32 index = turn * BLOCK + own_thread();
        visit(index / ACROSS / HEIGHT, index / ACROSS % HEIGHT, index % ACROSS * CELLS);
    }
    const u32 last = ALL / BLOCK * BLOCK + own_thread();
    if (last < ALL) visit(last / ACROSS / HEIGHT, last / ACROSS % HEIGHT, last % ACROSS * CELLS);
}

// With `history`, each generation is written `frame_stride` bytes after the one before.
extern "C" __global__ void __launch_bounds__(BLOCK) small_boards(
    STACK_ARGUMENTS(source), STACK_ARGUMENTS(target), u64 frame_stride, const int* rules, u64 boards,
    int generations, int history
) {
    __shared__ Generation both[2];
    const i64 first = (i64)blockIdx.x * BOARDS;
    const u32 count = min((i64)boards - first, (i64)BOARDS);
    const Stack from = STACK(source).starting_at(first);
    Stack to = STACK(target).starting_at(first);
    const Phases phases = phases_of(rules, first + min(own_thread() / BOARD_THREADS, count - 1));

    // The last block fills up with copies of a board, because a branch would keep the loads apart.
    for_each<BITS_CELLS>([&](u32 board, u32 y, u32 x) {
        Bits* const word = (Bits*)&both[0].at(board, y, x / 32);
        word[x % 32 / BITS_CELLS] = load_bits(from, min(board, count - 1), y, x, WIDTH);
    });
    __syncthreads();

    int age = 0;
#pragma unroll 1
    for (int wanted = history ? 0 : generations; wanted <= generations; wanted++) {
#pragma unroll 1
        for (; age < wanted; age++) step(age, phases, both, [](int) { return ~0u; });
        for_each<VECTOR_CELLS>([&](u32 board, u32 y, u32 x) {
            const u32 word = both[age & 1].at(board, y, x / 32);
            if (board < count) *to.at(board, y, x) = vector_of(word >> x % 32);
        });
        to.cells += (i64)frame_stride;
    }
}
