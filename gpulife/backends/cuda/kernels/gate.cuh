// A three-input gate on 32 cells at once. Its output is bit 4a + 2b + c of TABLE.
template <int TABLE> __device__ __forceinline__ u32 gate(u32 a, u32 b, u32 c) {
#ifdef __CUDA_ARCH__
    u32 out;
    asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(out) : "r"(a), "r"(b), "r"(c), "n"(TABLE));
    return out;
#else
    return host_lop3(TABLE, a, b, c);
#endif
}
