// Brings the march's rows through a ring in shared memory with cp.async, which takes no registers. A thread
// reads only what it copied itself, so it needs no barrier.
//
//     slot 0   pair 0   pair 2  ...     taking a pair of rows frees its slot for the next but one
//     slot 1   pair 1   pair 3  ...

// cp.async came with sm_80. An older GPU is never offered this kernel, but compiles it with plain copies.
__device__ __forceinline__ void start_copy(Group* shared, const Group* global) {
#if __CUDA_ARCH__ >= 800
    // The .cg form leaves L1 alone, but copies only 16 bytes.
    asm volatile(
#if WORDS == 4
        "cp.async.cg.shared.global [%0], [%1], 16;"
#else
        "cp.async.ca.shared.global [%0], [%1], 8;"
#endif
        :: "r"((u32)__cvta_generic_to_shared(shared)), "l"(__cvta_generic_to_global(global)) : "memory");
#elif defined(__CUDA_ARCH__)
    *shared = *global;
#else
    host_cp_async(shared, global, sizeof(Group));
#endif
}

__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#elif !defined(__CUDA_ARCH__)
    host_cp_async_commit();
#endif
}

// Waits for all but the last PENDING commits.
template <int PENDING> __device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
#elif !defined(__CUDA_ARCH__)
    host_cp_async_wait(PENDING);
#endif
}

struct Ring {
    const Group* source;
    int groups;
    i64 layer_pitch;
    int slot = 0;

    __device__ __forceinline__ Ring(const Group* first, int groups, i64 layer_pitch)
        : source(first), groups(groups), layer_pitch(layer_pitch) {
        refill();
        refill();
    }

    __device__ __forceinline__ Group* in_ring(int row, int layer) const {
        __shared__ Group ring[2][2][LAYERS][BLOCK];
        return &ring[slot][row][layer][threadIdx.x];
    }

    __device__ __forceinline__ void refill() {
#pragma unroll
        for (int n = 0; n < LAYERS; n++) {
            start_copy(in_ring(0, n), source + n * layer_pitch);
            start_copy(in_ring(1, n), source + n * layer_pitch + groups);
        }
        commit_copies();
        source += 2 * (i64)groups, slot ^= 1;
    }

    __device__ __forceinline__ void take(Cells& upper, Cells& lower) {
        wait_for_copies<1>();
#pragma unroll
        for (int n = 0; n < LAYERS; n++) upper.layer[n] = *in_ring(0, n), lower.layer[n] = *in_ring(1, n);
        refill();
    }

    // Another block may get this shared memory next.
    __device__ __forceinline__ void finish() { wait_for_copies<0>(); }
};
