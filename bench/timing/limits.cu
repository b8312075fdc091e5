// These kernels measure a GPU's gate limit and its bandwidth. The benchmark defines CHAINS and ROUNDS, and
// puts the engine's layout.cuh and gate.cuh before this file.

// Each turn runs CHAINS * ROUNDS gates, in chains that do not wait for one another.
extern "C" __global__ void gates(u32* out, int turns) {
    u32 chains[CHAINS];
    const u32 a = turns * 0x9E3779B9u + threadIdx.x, b = a * 0x85EBCA6Bu;
#pragma unroll
    for (int k = 0; k < CHAINS; k++) chains[k] = b * (2 * k + 3);
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
#pragma unroll
        for (int k = 0; k < CHAINS * ROUNDS; k++) {
            chains[k % CHAINS] = gate<0x96>(chains[k % CHAINS], chains[(k + CHAINS / 2) % CHAINS], k % 3 ? a : b);
        }
    }
    u32 all = 0;
#pragma unroll
    for (int k = 0; k < CHAINS; k++) all += chains[k];
    out[thread_index()] = all;
}

extern "C" __global__ void copy(const Group* __restrict__ source, Group* __restrict__ target) {
    target[thread_index()] = source[thread_index()];
}
