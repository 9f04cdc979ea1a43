/* Two threads use OpenCL side by side, for ThreadSanitizer to watch. */
#include "common.h"
#include <stdatomic.h>

static void *own_kernels(void *unused) {
    run_kernels(1000);
    return unused;
}

/* The second pair of threads takes over what the tracer kept for the first. */
static void apart(void) {
    setup();
    for (int pair = 0; pair < 2; pair++) in_threads(2, own_kernels);
}

static int deleted;
static _Atomic int callbacks;

/* The two callbacks overlap, so no lock of the driver's orders their stores. */
static void count_deletion(cl_mem buffer, void *unused) {
    OK(!buffer || unused);
    int turn = atomic_fetch_add_explicit(&callbacks, 1, memory_order_relaxed);
    while (atomic_load_explicit(&callbacks, memory_order_relaxed) < 2 + turn) continue;
    deleted++;
    atomic_fetch_add_explicit(&callbacks, 1, memory_order_relaxed);
    while (atomic_load_explicit(&callbacks, memory_order_relaxed) < 4) continue;
}

static void *delete_buffer(void *unused) {
    cl_mem buffer = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, 4, NULL);
    OK(clSetMemObjectDestructorCallback(buffer, count_deletion, NULL));
    OK(clReleaseMemObject(buffer));
    return unused;
}

static void in_callbacks(void) {
    setup();
    in_threads(2, delete_buffer);
}

int main(int argc, char **argv) { return RUN_MODE(MODE(apart), MODE(in_callbacks)); }
