// What needs all the layers of a grid at once, apart from stepping. The engine defines LAYERS, which is at least
// 2. They lie `layer_pitch` groups apart, and hold the states as cells/layers.py draws them.
constexpr int MOST_STATES = 256;

// Gives the live cells of layer 0 their states in a soup, as cells/soup.py defines them. One thread makes one group.
extern "C" __global__ void fill_states(
    Group* cells, u64 layer_pitch, int groups, int top, int rows, u64 key, int states
) {
    const u32 index = (u32)thread_index(), row = index / groups, column = index % groups;
    if (row >= (u32)rows) return;
    const i64 y = top + row;
    u64 state = mix(key_of_row(key, y)) + GAMMA * (GROUP_CELLS / 4) * column;
    Group digits[LAYERS - 1] = {};
#pragma unroll 1
    for (int bit = 0; bit < 32; bit += 4 / WORDS) {
        const u64 draw = mix(state += GAMMA);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const u32 number = (u32)(draw >> 16 * i & 0xFFFF) * (states - 1) >> 16;
#pragma unroll
            for (int n = 0; n < LAYERS - 1; n++) digits[n].word[i % WORDS] |= (number >> n & 1) << (bit + i / WORDS);
        }
    }
    Group* const place = cells + y * groups + column;
    const Group live = *place;
#pragma unroll
    for (int n = 0; n < LAYERS - 1; n++) {
#pragma unroll
        for (int k = 0; k < WORDS; k++) digits[n].word[k] &= live.word[k];
        place[(n + 1) * layer_pitch] = digits[n];
    }
}

// Adds the cells of some rows to `counts`, which starts at state 1. A word takes a turn for each state in it.
extern "C" __global__ void count_states(
    const Group* cells, u64 layer_pitch, int groups, int top, int rows, int width, u64* counts
) {
    __shared__ u32 in_block[MOST_STATES];
    for (int n = threadIdx.x; n < MOST_STATES; n += blockDim.x) in_block[n] = 0;
    __syncthreads();
    for (u32 index = (u32)thread_index(); index < (u32)rows * groups * WORDS; index += gridDim.x * blockDim.x) {
        const int k = index % WORDS;
        u32 layers[LAYERS];
#pragma unroll
        for (int n = 0; n < LAYERS; n++) layers[n] = cells[n * layer_pitch + (i64)top * groups + index / WORDS].word[k];
        for (u32 left = layers[0] & cells_inside(index / WORDS % groups * GROUP_CELLS, k, width); left;) {
            const u32 first = left & (0 - left);
            u32 alike = left, number = 0;
#pragma unroll
            for (int n = 1; n < LAYERS; n++) {
                const bool is_set = layers[n] & first;
                alike &= is_set ? layers[n] : ~layers[n];
                number |= is_set << (n - 1);
            }
            atomicAdd(&in_block[number], (u32)__popc(alike));
            left ^= alike;
        }
    }
    __syncthreads();
    for (int n = threadIdx.x; n < MOST_STATES; n += blockDim.x) {
        if (in_block[n]) atomicAdd(&counts[n], (u64)in_block[n]);
    }
}

// The states of a rectangle that may run round a torus, kept to at most `highest`. One thread makes one byte.
extern "C" __global__ void read_states(
    const Group* cells, u64 layer_pitch, int groups, int width, int height,
    int left, int top, int columns, int rows, int highest, u8* states
) {
    if (thread_index() >= (i64)columns * rows) return;
    const int cell = (int)thread_index();
    const u32 x = (left + cell % columns) % width, y = (top + cell / columns) % height;
    int state = 0;
#pragma unroll
    for (int n = 0; n < LAYERS; n++) {
        const u32 word = cells[n * layer_pitch + (i64)y * groups + x / GROUP_CELLS].word[x % WORDS];
        state += (word >> x % GROUP_CELLS / WORDS & 1) << max(n - 1, 0);
    }
    states[cell] = min(state, highest);
}
