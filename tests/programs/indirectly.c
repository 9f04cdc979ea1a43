/* Programs for `clscope sanitize` that learn of a command's end, or move unwritten bytes, indirectly. */
#include <semaphore.h>

#include "planted.h"

static sem_t over;

static void await(void) {
    while (sem_wait(&over)) {
    }
}

static void on_event(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    sem_post(&over);
}

static void on_destruction(cl_mem x, void *data) {
    (void)x, (void)data;
    sem_post(&over);
}

static void on_free(cl_command_queue queue, cl_uint count, void **pointers, void *data) {
    (void)queue, (void)count, (void)data;
    clSVMFree(context, *pointers);
    sem_post(&over);
}

/* Uploads `host`, and launches a kernel that writes `y`. */
static cl_event work(cl_mem x, cl_mem y) {
    OK(clEnqueueWriteBuffer(one, x, CL_FALSE, 0, BYTES, host, 0, NULL, NULL));
    return RUN(one, root, N, x, y);
}

/* Does what is right only after that work. */
static void go_on(cl_mem y) {
    host[0] = 7;
    download(two, y);
    finish_all();
}

static void destroyed(void) {
    cl_mem x = floats(0), y = floats(0);
    OK(clSetMemObjectDestructorCallback(x, on_destruction, NULL));
    OK(clReleaseEvent(flushed(work(x, y))));
    OK(clReleaseMemObject(x));
    await();
    go_on(y);
}

static void freed(void) {
    void *shared_memory = shared(1);
    cl_mem y = floats(0);
    work(floats(0), y);
    OK(clEnqueueSVMFree(one, 1, &shared_memory, on_free, NULL, 0, NULL, NULL));
    OK(clFlush(one));
    await();
    go_on(y);
}

typedef struct {
    int index;
    void *memory;
} Arguments;

static void native_kernel(void *block) {
    const Arguments *arguments = block;
    printf("%g\n", arguments ? ((float *)arguments->memory)[arguments->index] : -1);
    sem_post(&over);
}

/* The native kernel has arguments if FIRST is 1. */
static void native(void) {
    cl_mem x = buffer_from(host, BYTES), y = floats(0);
    Arguments arguments = {9, x};
    const void *place = &arguments.memory;
    work(floats(0), y);
    if (first)
        OK(clEnqueueNativeKernel(one, native_kernel, &arguments, sizeof arguments, 1, &x, &place, 0, NULL, NULL));
    else OK(clEnqueueNativeKernel(one, native_kernel, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    OK(clFlush(one));
    await();
    go_on(y);
}

/* Waits until a later launch has begun. If FIRST is 1, it is the one that writes `y`, which is a fault. */
static void begun(void) {
    cl_mem y = floats(0);
    cl_event writer = work(floats(0), y), later = RUN(one, fill, N, floats(0), 0, 1.f);
    OK(clSetEventCallback(flushed(first ? writer : later), CL_RUNNING, on_event, NULL));
    await();
    go_on(y);
}

static cl_event gate;

static void open_gate(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
}

static void continued(void) {
    cl_mem y = floats(0);
    gate = MAKE(clCreateUserEvent, context);
    RUN_AFTER(gate, two, root, N, y, floats(0));
    OK(clSetEventCallback(flushed(RUN(one, fill, N, y, 0, 2.f)), CL_COMPLETE, open_gate, NULL));
    OK(clFinish(two));
    finish_all();
}

/* Copies pixels whose fourth byte is unwritten. FIRST chooses the kernel. */
static void copied(void) {
    build_other("#define I get_global_id(0)\n"
                "kernel void tint(global uchar *x) { vstore3((uchar3)9, 0, x + 4 * I); }"
                "kernel void pack(global uchar4 *x, global uint *y) { y[I] = as_uint(x[I]); }"
                "kernel void group(global uchar *x, global uchar4 *y) { y[I] = vload4(I, x); }"
                "kernel void split(global uint *x, global uchar *y) { vstore4(as_uchar4(x[I]), I, y); }"
                "\n#ifdef __x86_64__\n#define NOW __builtin_readcyclecounter()\n#else\n#define NOW 0\n#endif\n"
                "kernel void timed(global uchar4 *x, global uchar4 *y, global uint *t) { y[I] = x[I], t[I] = NOW; }");
    cl_mem x = blank(), y = blank();
    RUN(one, tint, N, x);
    if (first == 0) RUN(one, pack, N, x, y);
    if (first == 1) RUN(one, group, N, x, y);
    if (first == 2) RUN(one, split, N, x, y);
    if (first == 3) RUN(one, timed, N, x, y, floats(0));
    download(one, y);
}

int main(int argc, char **argv) {
    set_up();
    sem_init(&over, 0, 0);
    return RUN_MODE(MODE(destroyed), MODE(freed), MODE(native), MODE(begun), MODE(continued), MODE(copied));
}
