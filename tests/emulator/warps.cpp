// Runs a kernel warp by warp. Each lane is a fiber, and a shuffle lets the other 31 catch up.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "cuda_on_host.h"

Dimension threadIdx, blockIdx, blockDim, gridDim;

enum Outcome { FINE, STRAY_ACCESS, UNDEFINED_BEHAVIOUR, DIVERGED_AT_SHUFFLE };
typedef void (*Entry)(const unsigned long long*);

static Entry entry;
static const unsigned long long* slots;
static jmp_buf scheduler, lanes[32];
static sigjmp_buf launcher;
static unsigned offered[2][32];
static long shuffles[32];
static int finished;

static void pause_lane() {
    if (!_setjmp(lanes[this_lane()])) _longjmp(scheduler, 1);
}

__attribute__((noinline)) static void resume_lane() {
    if (!_setjmp(scheduler)) _longjmp(lanes[this_lane()], 1);
}

unsigned shuffle(unsigned mask, unsigned value, int from_lane) {
    if (mask != ~0u) siglongjmp(launcher, DIVERGED_AT_SHUFFLE);
    const int turn = shuffles[this_lane()]++ & 1;
    offered[turn][this_lane()] = value;
    pause_lane();
    return from_lane < 0 || from_lane > 31 ? value : offered[turn][from_lane];
}

static void lane_main() {
    for (;;) {
        pause_lane();
        entry(slots);
        finished++;
    }
}

__attribute__((noinline)) static void start_lane() {
    static char stacks[32][1 << 16];
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[this_lane()];
    context.uc_stack.ss_size = sizeof stacks[0];
    makecontext(&context, lane_main, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

static void run_warp(unsigned warp) {
    blockIdx.x = warp / (blockDim.x / 32);
    const unsigned first = warp % (blockDim.x / 32) * 32;
    for (long& count : shuffles) count = 0;
    for (finished = 0; !finished;) {
        for (threadIdx.x = first; threadIdx.x < first + 32; threadIdx.x++) resume_lane();
    }
    if (finished < 32) siglongjmp(launcher, DIVERGED_AT_SHUFFLE);
}

static void on_fault(int signal) {
    siglongjmp(launcher, signal == SIGSEGV || signal == SIGBUS ? STRAY_ACCESS : UNDEFINED_BEHAVIOUR);
}

extern "C" int launch(
    Entry kernel, const unsigned long long* arguments, unsigned blocks, unsigned threads, const unsigned* warps,
    unsigned warp_count
) {
    entry = kernel, slots = arguments, gridDim.x = blocks, blockDim.x = threads;
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
    static struct sigaction catching, before[5];
    catching.sa_handler = on_fault;
    for (int i = 0; i < 5; i++) sigaction(faults[i], &catching, &before[i]);
    const int outcome = sigsetjmp(launcher, 1);
    if (outcome == FINE) {
        for (threadIdx.x = 0; threadIdx.x < 32; threadIdx.x++) start_lane();
        for (unsigned i = 0; i < warp_count; i++) run_warp(warps[i]);
    }
    for (int i = 0; i < 5; i++) sigaction(faults[i], &before[i], nullptr);
    return outcome;
}
