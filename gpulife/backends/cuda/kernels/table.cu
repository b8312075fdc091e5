// Copies some of a table's entries, each `width` words long, to or from a packed list.
extern "C" __global__ void copy_entries(
    u32* table, const i64* indices, u32* packed, int count, int width, int into_table
) {
    const i64 word = thread_index();
    if (word >= (i64)count * width) return;
    u32* const in_table = table + indices[word / width] * width + word % width;
    if (into_table) *in_table = packed[word];
    else packed[word] = *in_table;
}
