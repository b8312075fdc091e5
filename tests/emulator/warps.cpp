// Runs a kernel block by block. Each lane is a fiber, and a shuffle lets the other 31 of its warp catch up.
// A warp runs alone as far as the next barrier, so it gets as far ahead of the others as it ever could.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include "cuda_on_host.h"

Dimension threadIdx, blockIdx, blockDim, gridDim;

enum Outcome { FINE, STRAY_ACCESS, UNDEFINED_BEHAVIOUR, DIVERGED_AT_SHUFFLE, DIVERGED_AT_BARRIER, COPY_LEFT };
constexpr int THREADS = 128, WARPS = THREADS / 32;
typedef void (*Entry)(const unsigned long long*);

static Entry entry;
static const unsigned long long* slots;
typedef void* Place[5];  // for the compiler's own setjmp, which is several times quicker than the library's
static Place scheduler, lanes[THREADS];
static sigjmp_buf launcher;
static unsigned offered[2][32];
static long shuffles[THREADS];
static int finished, waiting;

// It must not be in the function that saved the place.
__attribute__((noinline, noreturn)) static void go_to(Place place) { __builtin_longjmp(place, 1); }

// Each lane hands on to the next, and the last one to the scheduler.
static void pause_lane() {
    if (!__builtin_setjmp(lanes[threadIdx.x])) go_to(++threadIdx.x % 32 ? lanes[threadIdx.x] : scheduler);
}

__attribute__((noinline)) static void give_each_lane_a_turn(unsigned warp) {
    threadIdx.x = 32 * warp;
    if (!__builtin_setjmp(scheduler)) go_to(lanes[threadIdx.x]);
}

unsigned shuffle(unsigned mask, unsigned value, int from_lane) {
    if (mask != ~0u) siglongjmp(launcher, DIVERGED_AT_SHUFFLE);
    const int turn = shuffles[threadIdx.x]++ & 1;
    offered[turn][this_lane()] = value;
    pause_lane();
    return from_lane < 0 || from_lane > 31 ? value : offered[turn][from_lane];
}

unsigned __ballot_sync(unsigned mask, bool predicate) {
    const unsigned* const votes = offered[shuffles[threadIdx.x] & 1];
    shuffle(mask, predicate, 0);
    unsigned bits = 0;
    for (int lane = 0; lane < 32; lane++) bits |= votes[lane] << lane;
    return bits;
}

void __syncthreads() {
    waiting++;
    pause_lane();
}

// An asynchronous copy spoils its target at once, and lands as late as it may.
struct Copy { void* target; char bytes[16]; unsigned size; long commit; };
static std::vector<Copy> copies[THREADS];
static long commits[THREADS];

void host_cp_async(void* shared, const void* global, unsigned size) {
    Copy copy = {shared, {}, size, commits[threadIdx.x]};
    memcpy(copy.bytes, global, size);
    memset(shared, 0xA7, size);
    copies[threadIdx.x].push_back(copy);
}

void host_cp_async_commit() { commits[threadIdx.x]++; }

void host_cp_async_wait(unsigned pending) {
    std::vector<Copy>& own = copies[threadIdx.x];
    for (; !own.empty() && own[0].commit + pending < commits[threadIdx.x]; own.erase(own.begin())) {
        memcpy(own[0].target, own[0].bytes, own[0].size);
    }
}

static void lane_main() {
    if (!__builtin_setjmp(lanes[threadIdx.x])) go_to(scheduler);
    for (;;) {
        copies[threadIdx.x].clear();
        entry(slots);
        if (!copies[threadIdx.x].empty()) siglongjmp(launcher, COPY_LEFT);
        finished++;
        pause_lane();
    }
}

__attribute__((noinline)) static void start_lane() {
    // The odd size keeps the tops of the stacks from competing for one set of the cache.
    alignas(64) static char stacks[THREADS][(1 << 16) + 320];
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[threadIdx.x];
    context.uc_stack.ss_size = sizeof stacks[0];
    makecontext(&context, lane_main, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// Returns whether the warp has finished, rather than reached a barrier.
static bool run_warp(unsigned warp) {
    for (finished = waiting = 0; !finished && !waiting;) give_each_lane_a_turn(warp);
    if (finished < 32 && waiting < 32) siglongjmp(launcher, waiting ? DIVERGED_AT_BARRIER : DIVERGED_AT_SHUFFLE);
    return finished;
}

static void run_block() {
    static std::minstd_rand random;
    for (long& count : shuffles) count = 0;
    unsigned order[WARPS] = {0, 1, 2, 3};
    for (int done = 0; !done;) {
        std::shuffle(order, order + WARPS, random);
        for (unsigned warp : order) done += run_warp(warp);
        if (done % WARPS) siglongjmp(launcher, DIVERGED_AT_BARRIER);
    }
}

static void on_fault(int signal) {
    siglongjmp(launcher, signal == SIGSEGV || signal == SIGBUS ? STRAY_ACCESS : UNDEFINED_BEHAVIOUR);
}

extern "C" int launch(
    Entry kernel, const unsigned long long* arguments, unsigned blocks, const unsigned* order, unsigned count
) {
    entry = kernel, slots = arguments, gridDim.x = blocks, blockDim.x = THREADS;
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
    static struct sigaction catching, before[5];
    catching.sa_handler = on_fault;
    for (int i = 0; i < 5; i++) sigaction(faults[i], &catching, &before[i]);
    static bool lanes_are_idle;  // a fault leaves them in the middle of its kernel
    const int outcome = sigsetjmp(launcher, 1);
    if (outcome == FINE) {
        for (threadIdx.x = 0; !lanes_are_idle && threadIdx.x < THREADS; threadIdx.x++) start_lane();
        for (unsigned i = 0; i < count; i++) blockIdx.x = order[i], run_block();
    }
    for (int i = 0; i < 5; i++) sigaction(faults[i], &before[i], nullptr);
    lanes_are_idle = outcome == FINE;
    return outcome;
}
