// A seeded soup. One thread makes one group, padding included.
extern "C" __global__ void fill(Group* cells, int groups, int top, int rows, u64 key, u64 threshold) {
    const u32 index = (u32)thread_index(), row = index / groups, column = index % groups;
    if (row >= (u32)rows) return;
    const i64 y = top + row;
    const u64 row_key = key_of_row(key, y);
    Group group = {};
#pragma unroll
    for (int plain = 0; plain < WORDS; plain += 2) {
        const u64 alive = soup_word(row_key, (column * WORDS + plain) / 2, threshold);
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            const u32 pieces = gather((u32)alive >> k) | (u32)gather((u32)(alive >> 32) >> k) << 32 / WORDS;
            group.word[k] |= pieces << 32 / WORDS * plain;
        }
    }
    cells[y * groups + column] = group;
}
