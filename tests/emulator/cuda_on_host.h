// The little of CUDA that the kernels use, for a host compiler. Standard headers would slow every compile.
#define __device__
#define __global__
#define __shared__ static
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)

struct Dimension { unsigned x; };
extern "C" {
extern Dimension threadIdx, blockIdx, blockDim, gridDim;
unsigned shuffle(unsigned mask, unsigned value, int from_lane);
unsigned __ballot_sync(unsigned mask, bool predicate);
void __syncthreads();
void host_cp_async(void* shared, const void* global, unsigned size);
void host_cp_async_commit();
void host_cp_async_wait(unsigned pending);
}

inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline void __syncwarp() { shuffle(~0u, 0, 0); }
inline int this_lane() { return threadIdx.x % 32; }
template <class T> T __shfl_sync(unsigned mask, T value, int lane) { return shuffle(mask, value, lane & 31); }
template <class T> T __shfl_up_sync(unsigned mask, T value, int n) { return shuffle(mask, value, this_lane() - n); }
template <class T> T __shfl_down_sync(unsigned mask, T value, int n) { return shuffle(mask, value, this_lane() + n); }
template <class T> T __shfl_xor_sync(unsigned mask, T value, int n) { return shuffle(mask, value, this_lane() ^ n); }

inline unsigned long long joined(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) { return joined(low, high) << n % 32 >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) { return joined(low, high) >> n % 32; }
inline unsigned __vminu4(unsigned a, unsigned b) {
    unsigned least = 0;
    for (unsigned byte = 0xFF; byte; byte <<= 8) least |= (a & byte) < (b & byte) ? a & byte : b & byte;
    return least;
}
inline unsigned __brev(unsigned bits) {
    unsigned reversed = 0;
    for (int i = 0; i < 32; i++) reversed |= (bits >> i & 1) << (31 - i);
    return reversed;
}
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fsqrt_rn(float a) { return __builtin_sqrtf(a); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
template <class T> T atomicAdd(T* address, T value) { return (*address += value) - value; }
template <class T> T atomicExch(T* address, T value) { const T old = *address; *address = value; return old; }
template <class T> T atomicOr(T* address, T value) { return atomicExch(address, *address | value); }
template <class T> void atomicMin(T* address, T value) { *address = min(*address, value); }
template <class T> void atomicMax(T* address, T value) { *address = max(*address, value); }

// PTX defines a table as the function applied to 0xF0, 0xCC and 0xAA.
__attribute__((always_inline)) constexpr unsigned host_lop3(int table, unsigned a, unsigned b, unsigned c) {
    return (table & 0x80 ? a & b & c : 0) | (table & 0x40 ? a & b & ~c : 0) | (table & 0x20 ? a & ~b & c : 0) |
           (table & 0x10 ? a & ~b & ~c : 0) | (table & 0x08 ? ~a & b & c : 0) | (table & 0x04 ? ~a & b & ~c : 0) |
           (table & 0x02 ? ~a & ~b & c : 0) | (table & 0x01 ? ~a & ~b & ~c : 0);
}
static_assert((host_lop3(0x4C, 0xF0, 0xCC, 0xAA) & 0xFF) == 0x4C && (host_lop3(0xB3, 0xF0, 0xCC, 0xAA) & 0xFF) == 0xB3);

// A kernel's signature as letters, and a call to it from an array of 64-bit slots.
template <class T> struct Letter;
template <class T> struct Letter<T*> { static constexpr char value = 'p'; };
template <> struct Letter<int> { static constexpr char value = 'i'; };
template <> struct Letter<unsigned long long> { static constexpr char value = 'u'; };

template <class... T> const char* letters_of(void (*)(T...)) {
    static const char letters[] = {Letter<T>::value..., 0};
    return letters;
}
template <class... T> void call_with(void (*kernel)(T...), const unsigned long long* slots) {
    struct InOrder { InOrder(void (*kernel)(T...), T... arguments) { kernel(arguments...); } };
    InOrder{kernel, (T)*slots++...};  // braces fix the order of evaluation
}
#define EXPORT_KERNEL(kernel) \
    extern "C" const char* signature() { return letters_of(kernel); } \
    extern "C" void entry(const unsigned long long* slots) { call_with(kernel, slots); }
