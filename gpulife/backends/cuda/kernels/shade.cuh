// A block's shade, as viewport.py defines it. The engine defines FULL.
__device__ __forceinline__ u8 shade(i64 alive, float cells) {
    return (int)(__fsqrt_rn(__fdiv_rn((float)alive, cells)) * (FULL - 1)) + (alive > 0);
}
