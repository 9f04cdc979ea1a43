/* Correct programs that the habits of libdiscrete.c could make `clscope sanitize` harm or blame. */
#include "planted.h"
#include <sys/mman.h>

/* Commands that do not wait for a user event follow one that does. */
static void held_back(void) {
    cl_event gate = MAKE(clCreateUserEvent, context), last = RUN_AFTER(gate, unordered, fill, N, floats(0), 0, 1.f);
    cl_mem x = NULL;
    for (int step = 0; step < 20; step++) x = floats(0), last = RUN(unordered, fill, N, x, 0, 2.f);
    RUN_AFTER(flushed(last), one, scale, N, x, x, 0, 3.f);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    finish_all();
    download(one, x);
    printf("%g\n", host[0]);
}

/* Launches that count in one buffer, in no order, follow a command that waits for a user event. */
static void counting(void) {
    cl_event gate = MAKE(clCreateUserEvent, context);
    cl_mem x = floats(0);
    RUN_AFTER(gate, unordered, fill, N, floats(0), 0, 1.f);
    for (int step = 0; step < 200; step++) RUN(unordered, count, N, x, 0);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    finish_all();
    download(one, x);
    int counted;
    memcpy(&counted, host, sizeof counted);
    printf("%d\n", counted);
}

/* A queue is flushed only after a read in another has been made to wait for it. */
static void flushed_late(void) {
    cl_mem x = blank();
    cl_event filled;
    float five = 5;
    OK(clEnqueueFillBuffer(one, x, &five, sizeof five, 0, 16, 0, NULL, &filled));
    RUN_AFTER(filled, two, scale, 4, x, x, 0, 2.f);
    OK(clEnqueueReadBuffer(two, x, CL_FALSE, 0, 16, host, 0, NULL, NULL));
    OK(clFlush(one));
    finish_all();
    printf("%g\n", host[0]);
}

/* After a launch, it needs the room of the launch's copies: for a command, or for SVM if FIRST is 1. */
static void crowded(void) {
    cl_mem x = floats(0), y = floats(0);
    RUN(one, fill, N, x, 0, 4.f);
    finish_all();
    if (first) printf("%d\n", clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0) != NULL);
    else printf("%d\n", clEnqueueCopyBuffer(one, x, y, 0, 0, BYTES, 0, NULL, NULL) == CL_SUCCESS);
    finish_all();
}

/* Reads back a large buffer, of which it has written only the first word. */
static void large(void) {
    static int words[64 * N] = {7};
    cl_mem x = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, sizeof words, NULL);
    OK(clEnqueueWriteBuffer(one, x, CL_TRUE, 0, sizeof *words, words, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(one, x, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
    cl_mem_flags flags;
    OK(clGetMemObjectInfo(x, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
    printf("%d %d\n", *words, flags == CL_MEM_READ_WRITE);
}

/* Launches on buffers of nearly the same size. */
static void similar(void) {
    for (int length = N - 20; length < N; length++) RUN(one, fill, length, buffer_of(length, 0), 0, 1.f);
    finish_all();
}

/* Launches from this many stacks, each on memory that is partly unwritten. */
static __attribute__((noinline)) void gamble(int stacks) {
    if (stacks > 1) gamble(stacks - 1);
    RUN(one, lucky, 1, blank());
    finish_all();
}

/* The clock stands in for the order of work-groups. */
static void gambling(void) {
    build_other("kernel void lucky(global int *x) { x[0] = 5 + (popcount((uint)__builtin_readcyclecounter()) & 1); }");
    gamble(64);
}

/* The kernel will not read this memory for another process, as with what a driver maps from its device. */
static void unreadable(void) {
    void *window = mmap(NULL, BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(clEnqueueReadBuffer(one, blank(), CL_FALSE, 0, BYTES, window, 0, NULL, NULL));
    finish_all();
}

int main(int argc, char **argv) {
    set_up();
    return RUN_MODE(MODE(held_back), MODE(counting), MODE(flushed_late), MODE(crowded), MODE(gambling),
                    MODE(unreadable), MODE(large), MODE(similar));
}
