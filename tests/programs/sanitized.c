/* Programs that `clscope sanitize` must leave as they are, and a few that try its options. */
#include "planted.h"
#include <math.h>
#include <semaphore.h>
#include <signal.h>

static void print_sum(cl_mem x) {
    finish_all();
    download(one, x);
    double sum = 0;
    for (int i = 0; i < N; i++) sum += host[i];
    printf("sum %g\n", sum);
}

/* Two queues work on the halves of one buffer, in place, and read one input that is not `const`. */
static void halves(void) {
    cl_mem x = floats(1), y = floats(0), z = floats(0);
    RUN(one, scale, N, x, y, 0, 2.f);
    RUN(two, scale, N, x, z, 0, 3.f);
    finish_all();
    for (int step = 0; step < 3; step++) {
        RUN(one, scale, N / 2, x, x, 0, 2.f);
        RUN(two, scale, N / 2, x, x, N / 2, 3.f);
    }
    print_sum(x);
}

/* Only a part of each buffer is ever written, read or read back. */
static void parts(void) {
    cl_mem x = blank(), y = blank();
    RUN(one, fill, 10, x, 0, 2.f);
    RUN(one, scale, 10, x, y, 0, 2.f);
    OK(clEnqueueReadBuffer(one, y, CL_TRUE, 0, 10 * sizeof(float), host, 0, NULL, NULL));
    printf("%g\n", host[9]);
}

/* The integer -1 has the bits of a NaN, and so have many an opaque pixel and the edge of a highlight on grey. */
static void integers(void) {
    RUN(one, count, 4, floats(0), 0);
    RUN(one, colour, N, floats(0));
    RUN(one, glint, N, floats(0));
    finish_all();
}

/* Each line is printed once, though the launches are given poison. */
static void printing(void) {
    build_other("kernel void speak(global float *x) {"
                "    x[get_global_id(0)] = 1;"
                "    if (!get_global_id(0)) printf(\"from the kernel\\n\");"
                "}");
    for (int round = 0; round < 2; round++) {
        if (round == 1) reload_as_binary();
        cl_mem x = blank();
        RUN(one, speak, N, x);
        print_sum(x);
    }
    program = usual_program;
}

/* A program can be built again only if no kernel of it is left. */
static void rebuilding(void) {
    build_other("kernel void two(global float *x) { x[get_global_id(0)] = 2; }");
    cl_mem x = floats(0);
    RUN(one, two, N, x);
    print_sum(x);
    /* The driver may hold on to the kernel for a moment after its launch is over. */
    for (int try = 0; try < 5000 && clBuildProgram(program, 1, &device, "", NULL, NULL); try++) usleep(1000);
    printf("built again: %d\n", clBuildProgram(program, 1, &device, "", NULL, NULL));
    program = usual_program;
}

static void post(cl_mem x, void *semaphore) {
    (void)x;
    sem_post(semaphore);
}

static void appearances(void) {
    cl_mem x = blank(), half = part(x, 0, N / 2);
    RUN(one, fill, N, x, 0, 1.f);
    RUN(one, fill, N / 2, half, 0, 2.f);
    print_sum(x);
    cl_mem_info names[] = {CL_MEM_FLAGS, CL_MEM_SIZE, CL_MEM_OFFSET, CL_MEM_HOST_PTR};
    for (size_t i = 0; i < 2 * LENGTH(names); i++) {
        cl_ulong value = 0;
        OK(clGetMemObjectInfo(i % 2 ? half : x, names[i / 2], sizeof value, &value, NULL));
        printf("%lu\n", value);
    }
    cl_mem unused = blank();
    static sem_t destroyed;
    sem_init(&destroyed, 0, 0);
    OK(clSetMemObjectDestructorCallback(unused, post, &destroyed));
    OK(clReleaseMemObject(unused));
    printf("destroyed: %d\n", !sem_timedwait(&destroyed, &(struct timespec){.tv_sec = time(NULL) + 60}));
    cl_kernel kernel = MAKE(clCreateKernel, program, "stamp");
    pass_memory(kernel, 0, x);
    size_t global = 3, local = 2;
    printf("error %d\n", clEnqueueNDRangeKernel(one, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
}

/* Launches wait behind a user event, which is set only after more calls. */
static void gated(void) {
    cl_mem x = floats(1);
    cl_event gate = MAKE(clCreateUserEvent, context), last = RUN_AFTER(gate, one, scale, N, x, x, 0, 2.f);
    for (int step = 0; step < 3; step++) last = RUN(one, scale, N, x, x, 0, 2.f);
    last = RUN_AFTER(flushed(last), two, scale, N, x, x, 0, 3.f);
    cl_command_type type;
    OK(clGetEventInfo(last, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    printf("type %x, waiting %d\n", type, status_of(last) > CL_COMPLETE);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    print_sum(x);
}

static cl_mem common;
static cl_event chained;

static void launch_next(cl_event event, cl_int status, void *data) {
    (void)event, (void)data;
    flushed(RUN(two, scale, N, common, common, 0, 5.f));
    OK(clSetUserEventStatus(chained, status));
}

static void from_callback(void) {
    common = floats(0), chained = MAKE(clCreateUserEvent, context);
    cl_event gate = MAKE(clCreateUserEvent, context);
    OK(clSetEventCallback(flushed(RUN_AFTER(gate, one, fill, N, common, 0, 2.f)), CL_COMPLETE, launch_next, NULL));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clWaitForEvents(1, &chained));
    print_sum(common);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void take_mutex(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

/* The driver's thread is held up in a callback until this one has enqueued more. */
static void blocked_callback(void) {
    cl_mem x = floats(1), y = blank();
    cl_event gate = MAKE(clCreateUserEvent, context);
    pthread_mutex_lock(&mutex);
    OK(clSetEventCallback(RUN_AFTER(gate, one, scale, N, x, x, 0, 2.f), CL_COMPLETE, take_mutex, NULL));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    for (int step = 0; step < 10; step++) flushed(RUN(one, scale, N, x, y, 0, 2.f));
    pthread_mutex_unlock(&mutex);
    print_sum(y);
}

/* A launch fails with the user event that it waits for. */
static void cancelled(void) {
    cl_event gate = MAKE(clCreateUserEvent, context), launched = RUN_AFTER(gate, one, fill, N, blank(), 0, 1.f);
    OK(clSetUserEventStatus(gate, -1));
    printf("%d\n", clWaitForEvents(1, &launched) != CL_SUCCESS);
}

static void *count_down(void *unused) {
    for (int step = 0; step < first; step++) OK(clReleaseEvent(RUN(one, count, 4, common, 0)));
    return unused;
}

/* Threads share one in-order queue and one buffer, so none of their FIRST updates may be lost or made twice. */
static void threads(void) {
    common = floats(0);
    in_threads(4, count_down);
    int counter;
    OK(clEnqueueReadBuffer(one, common, CL_TRUE, 0, sizeof counter, &counter, 0, NULL, NULL));
    printf("%d\n", counter);
}

static sem_t may_join, has_joined;

static void *join_queue(void *unused) {
    while (sem_wait(&may_join)) {
    }
    RUN(one, tally, 1, common);
    sem_post(&has_joined);
    return unused;
}

/* Gives the other thread its turn, which it may not be able to finish before this one goes on. */
static void let_join(int number) {
    (void)number;
    sem_post(&may_join);
    for (int try = 0; try < 200 && sem_trywait(&has_joined); try++) usleep(1000);
}

/* A second thread first uses a queue as libawkward.c holds up a launch that counts its runs, and prints if FIRST
 * is 1. A third launch finds the queue shared. */
static void joined(void) {
    if (first) build_other("kernel void tally(global int *x) { printf(\"run\\n\"); ++*x; }");
    else build_with("-cl-std=CL2.0", "global int runs = 0; kernel void tally(global int *x) { *x = ++runs; }");
    common = floats(0);
    sem_init(&may_join, 0, 0), sem_init(&has_joined, 0, 0);
    signal(SIGUSR1, let_join);
    pthread_t other;
    pthread_create(&other, NULL, join_queue, NULL);
    RUN(one, tally, 1, common);
    pthread_join(other, NULL);
    RUN(one, tally, 1, common);
    int counter;
    OK(clEnqueueReadBuffer(one, common, CL_TRUE, 0, sizeof counter, &counter, 0, NULL, NULL));
    printf("%d\n", counter);
}

/* The source does not show that it prints. */
static void logging(void) {
    build_with("-DLOG=printf", "kernel void say(global float *x) { *x = 1; LOG(\"log %d\\n\", 7); }");
    RUN(one, say, 1, blank());
    finish_all();
}

static void correct(void) {
    void (*all[])(void) = {halves, parts, integers, printing, rebuilding, appearances, gated, from_callback};
    for (size_t i = 0; i < LENGTH(all); i++) all[i]();
}

/* A buffer of the largest size that the device allows has no room for guard zones. */
static void largest(void) {
    cl_ulong size;
    OK(clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof size, &size, NULL));
    cl_mem x = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, size, calloc(size, 1));
    RUN(one, fill, N, x, 0, 1.f);
    print_sum(x);
}

/* Five overflows from one kernel and a NaN from another, and then the exit status FIRST, or a crash if that is 9. */
static void faulty(void) {
    for (int step = 0; step < 5; step++) RUN(one, fill, N, floats(0), 1, 1.f);
    RUN(one, root, N, floats(-1), floats(0));
    if (first == 9) raise(SIGKILL);
    finish_all();
    exit(first);
}

/* Floats behind pointers to bytes, as OpenCV passes them. The second launch inherits the NaN. */
static void disguised(void) {
    cl_mem x = floats(2), y = floats(0);
    set(x, 9, -1);
    RUN(one, cast, N, x, y);
    RUN(one, cast, N, y, x);
    finish_all();
}

/* Each launch inherits one more NaN than the last, and the one with the number FIRST also makes one further on. */
static void masked(void) {
    for (int launch = 1; launch <= 20; launch++) {
        cl_mem x = floats(4);
        for (int at = 0; at < launch; at++) set(x, at, NAN);
        set(x, 90, launch == first ? -1 : 1);
        RUN(one, root, N, x, floats(0));
    }
    finish_all();
}

/* One sum inherits a NaN and another makes one, from inputs at other indices. Only the payload tells them apart. */
static void summing(void) {
    build_other("kernel void rows(global float *x, global float *y) {"
                "    int i = get_global_id(0);"
                "    y[i] = sqrt(x[2 * i] + x[2 * i + 1]);"
                "}");
    cl_mem x = floats(4);
    set(x, 2, NAN), set(x, 80, -9);
    RUN(one, rows, N / 2, x, floats(0));
}

/* Each kernel only inherits NaNs, but would also make them from nearly any finite value in their place. `lose` stands
 * for a device or a library function that drops a NaN's payload. Some also hand on a payload, or have a mask. */
static void narrow_domains(void) {
    build_other("#define KERNEL(name, value) kernel void name(global float *x, global float *y, global float *z) {"
                "    int i = get_global_id(0); z[i] = value; }\n"
                "float lose(float v) { return isnan(v) ? as_float(0x7fffffff) : v; }"
                "KERNEL(offset, lose(sqrt(x[255 - i] - 1000)))"
                "KERNEL(mirrored, sqrt(1 - fabs(x[255 - i] - y[255 - i])))"
                "KERNEL(aligned, lose(sqrt(1 - fabs(x[i] - y[i]))))"
                "KERNEL(gathered, lose(sqrt(1 - fabs(x[255 - i] - y[255 - i]))))"
                "KERNEL(both, lose(i < 128 ? x[i] : sqrt(1 - fabs(x[255 - i] - y[255 - i]))))"
                "KERNEL(paired, i % 2 ? x[i / 2] : lose(sqrt(1 - fabs(x[i / 2] - y[i / 2]))))"
                "KERNEL(weighted, z[i] > 0 ? 1 + lose(sqrt(1 - fabs(x[255 - i] - y[255 - i]))) : 0)"
                "KERNEL(upwind, z[i] > 0 ? lose(acos(x[i - 1] - y[i - 1])) : 0)"
                "KERNEL(in_place, i % 2 ? lose(sqrt(1 - fabs(z[i] - y[i]))) : 0)");
    for (int i = 0; i < N; i++) host[i] = 2000 + 10 * i;
    cl_mem x = buffer_from(host, BYTES), y = buffer_from(host, BYTES);
    set(x, 50, NAN);
    RUN(one, offset, N, x, y, floats(0));
    RUN(one, mirrored, N, x, y, floats(0));
    RUN(one, aligned, N, x, y, floats(0));
    RUN(one, gathered, N, x, y, floats(0));
    RUN(one, both, N, x, y, floats(0));
    RUN(one, paired, N, x, y, floats(0));
    cl_mem weights = floats(1), z = buffer_from(host, BYTES);
    set(weights, 204, 0), set(z, 10, NAN), set(z, 21, NAN);
    RUN(one, weighted, N, x, y, weights);
    cl_mem wind = floats(0);
    set(wind, 51, 1);
    RUN(one, upwind, N, x, y, wind);
    RUN(one, in_place, N, y, y, z);
    RUN(one, offset, N, x, y, floats(NAN));
    program = usual_program;
    RUN(one, fill, N, x, 0, NAN);
    finish_all();
}

/* Writes one byte of a word with the very value of its poison, and reads just that. The writer is a kernel, an upload,
 * a mapping or a kernel that may print, for FIRST from 0 to 3. For 4, an upload writes the whole word so. */
static void mimicking(void) {
    unsigned char poison = 0xb9;
    build_with(first == 3 ? "-DSAY=printf" : "-DSAY=(void)",
               "kernel void put(global uchar *x, int value) { if (!value) SAY(\"zero\"); x[8] = 1, x[64] = value; }"
               "kernel void get(global const uchar *x, global int *y) { *y = x[64]; }");
    cl_mem x = blank(), y = floats(0);
    if (first == 1) {
        OK(clEnqueueWriteBuffer(one, x, CL_TRUE, 64, 1, &poison, 0, NULL, NULL));
    } else if (first == 4) {
        OK(clEnqueueWriteBuffer(one, x, CL_TRUE, 64, 4, &(cl_uint){0xc7a5d3b9}, 0, NULL, NULL));
    } else if (first == 2) {
        void *mapped = MAKE(clEnqueueMapBuffer, one, x, CL_TRUE, CL_MAP_WRITE, 64, 1, 0, NULL, NULL);
        OK(clEnqueueUnmapMemObject(one, x, memcpy(mapped, &poison, 1), 0, NULL, NULL));
    } else {
        RUN(one, put, 1, x, (int)poison);
    }
    RUN(one, get, 1, x, y);
    finish_all();
}

/* A kernel, or an upload if FIRST is 1, writes the rest of a word with the values of its poison. */
static void completing(void) {
    build_other("kernel void rest(global uchar *x) { x[253] = 0xd3, x[254] = 0xa5, x[255] = 0xc7; }");
    cl_program other = program;
    cl_mem x = blank();
    program = usual_program;
    RUN(one, stamp, N - 3, x);
    program = other;
    if (first) OK(clEnqueueWriteBuffer(one, x, CL_TRUE, 253, 3, "\xd3\xa5\xc7", 0, NULL, NULL));
    else RUN(one, rest, 1, x);
    program = usual_program;
    RUN(one, widen, N, x, floats(0));
    finish_all();
}

/* Downloads a size that is rounded up to whole words. */
static void rounded_up(void) {
    cl_mem x = blank();
    RUN(one, stamp, N - 3, x);
    OK(clEnqueueReadBuffer(one, x, CL_TRUE, 0, N, host, 0, NULL, NULL));
}

/* Uploads the poison's own value to the first byte of FIRST words, and reads those bytes from a copy of the buffer and
 * from a copy of that column. */
static void columns(void) {
    build_other("kernel void get(global uchar *x, global int *y) { y[get_global_id(0)] = x[4 * get_global_id(0)]; }");
    size_t origin[3] = {0}, column[3] = {1, first, 1}, bytes = 4 * first;
    cl_mem x[4];
    for (int i = 0; i < 4; i++) x[i] = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, NULL);
    unsigned char values[first];
    memset(values, 0xb9, sizeof values);
    OK(clEnqueueWriteBufferRect(one, x[0], CL_TRUE, origin, origin, column, 4, 0, 1, 0, values, 0, NULL, NULL));
    OK(clEnqueueCopyBuffer(one, x[0], x[1], 0, 0, bytes, 0, NULL, NULL));
    OK(clEnqueueCopyBufferRect(one, x[0], x[2], origin, origin, column, 4, 0, 4, 0, 0, NULL, NULL));
    RUN(one, get, first, x[1], x[3]);
    RUN(one, get, first, x[2], x[3]);
    finish_all();
}

/* Each kernel means to write a NaN or an infinity for an outlier. If FIRST is 1, it also inherits one. */
static void rejecting(void) {
    build_other("#define X x[get_global_id(0)]\n"
                "#define Y y[get_global_id(0)]\n"
                "kernel void celsius(global float *x, global float *y) { Y = sqrt((X > 400 ? NAN : X) - 273); }"
                "kernel void cost(global float *x, global float *y) { Y = exp(X > 400 ? INFINITY : X / 100); }"
                "kernel void bits(global float *x, global float *y, int as) { Y = X > 400 ? as_float(as) : X; }");
    cl_mem x = floats(300);
    set(x, 7, 999), set(x, 50, first ? NAN : 300);
    RUN(one, celsius, N, x, floats(0));
    RUN(one, cost, N, x, floats(0));
    RUN(one, bits, N, x, floats(0), 0x7fc00000);
    finish_all();
}

/* Kernels take the unused fourth byte of each pixel along. Only if FIRST is 1 does one mix it into the others. */
static void carrying(void) {
    build_other("#define I get_global_id(0)\n"
                "kernel void tint(global uchar *x) { vstore3((uchar3)9, 0, x + 4 * I); }"
                "kernel void copy(global uchar *x, global uchar *y) { y[I] = x[I]; }"
                "kernel void dim(global uchar4 *x, global uchar4 *y) { y[I] = x[I] / (uchar)2; }"
                "kernel void blend(global uchar4 *x, global uchar4 *y) { y[I] = x[I] * x[I].w; }");
    cl_mem x = blank();
    RUN(one, tint, N, x);
    RUN(one, copy, BYTES, x, blank());
    RUN(one, dim, N, x, blank());
    if (first) RUN(one, blend, N, x, blank());
    finish_all();
}

/* The host writes the first byte of each word through a mapping. One of the values equals the poison, and is
 * all that is left of that for the second launch. */
static void mapped_column(void) {
    build_other("kernel void get(global uchar *x, global int *y) { y[get_global_id(0)] = x[4 * get_global_id(0)]; }");
    cl_mem x = blank();
    unsigned char *mapped = MAKE(clEnqueueMapBuffer, one, x, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL);
    for (int i = 0; i < N; i++) mapped[4 * i] = i;
    OK(clEnqueueUnmapMemObject(one, x, mapped, 0, NULL, NULL));
    RUN(one, get, N, x, floats(0));
    RUN(one, get, N, x, floats(0));
    finish_all();
}

/* Kernels search up to a NaN or an infinity, which experiments take away. */
static void searching(void) {
    build_other("#define KERNEL(name, step, is_end) kernel void name(global float *x, global float *y) {"
                "    long i = get_global_id(0), j = i; while (!(is_end)) j += step; y[i] = x[i] + (j - i); }\n"
                "KERNEL(forward, 1, x[j] == INFINITY) KERNEL(backward, -1, isnan(x[j]))");
    cl_mem x = floats(1), y = floats(1);
    set(x, N - 1, INFINITY), set(y, 0, NAN);
    RUN(one, forward, N, x, floats(0));
    RUN(one, backward, N, y, floats(0));
    finish_all();
}

/* A missing value has no valid index beside it. */
static void unreached(void) {
    build_other("kernel void hop(global float *x, global uint *from, global float *y) {"
                "    int i = get_global_id(0); y[i] = x[i] > 1e30f ? x[i] : x[i] - x[from[i]]; }");
    cl_mem x = floats(1), from = floats(0);
    /* As an integer, this float is over four billion. */
    set(x, 7, INFINITY), set(from, 7, -3e38f);
    RUN(one, hop, N, x, from, floats(0));
    finish_all();
}

/* The loop would not end for a 0 in the place of the first value, which is missing. */
static void doubling(void) {
    build_other("kernel void grow(global float *x, global float *y) {"
                "    int i = get_global_id(0); float v = x[i]; while (v < 1000) v *= 2; y[i] = v; }");
    cl_mem x = floats(1);
    set(x, 0, NAN);
    RUN(one, grow, N, x, floats(0));
    finish_all();
}

/* A kernel takes the roots of floats that come as integers. Unless FIRST is 1, a NaN comes first. Unless it is 0, a -1
 * follows. */
static void unpacking(void) {
    build_other("kernel void unpack(global uint *x, global float *y) {"
                "  y[get_global_id(0)] = sqrt(as_float(x[get_global_id(0)])); }");
    cl_mem x = floats(4);
    if (first != 1) set(x, 7, NAN);
    if (first != 0) set(x, 100, -1);
    RUN(one, unpack, N, x, floats(0));
    finish_all();
}

static void post_completion(cl_event event, cl_int status, void *semaphore) {
    (void)event, (void)status;
    sem_post(semaphore);
}

/* A launch follows the callback of one that has written its input. For FIRST from 0 to 5, it has no other order, is in
 * the same queue, has the event in its wait list, follows a wait, follows a command that has the event in its wait
 * list, or only shares an input. */
static void called_back(void) {
    static sem_t completed;
    sem_init(&completed, 0, 0);
    cl_mem x = floats(0), input = floats(1);
    cl_event made = flushed(RUN(one, scale, N, input, x, 0, 2.f));
    OK(clSetEventCallback(made, CL_COMPLETE, post_completion, &completed));
    while (sem_wait(&completed)) {
    }
    if (first == 3) OK(clFinish(one));
    if (first == 4) OK(clEnqueueMarkerWithWaitList(two, 1, &made, NULL));
    RUN_AFTER(first == 2 ? made : NULL, first == 1 ? one : two, root, N, first == 5 ? input : x, floats(0));
    finish_all();
}

/* The host works in USM of the kind FIRST. The second kernel could be waiting for it, by its `volatile`. */
static void hosted(void) {
    const char *sources[] = {"kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }",
                             "kernel void twice(volatile global float *x) { x[get_global_id(0)] *= 2; }"};
    float *x = usm_of_kind(first, BYTES);
    memcpy(x, host, BYTES);
    for (size_t i = 0; i < LENGTH(sources); i++) {
        build_other(sources[i]);
        RUN(one, twice, N, (Usm)x);
        finish_all();
    }
    printf("%g\n", x[N - 1]);
}

/* Uses a download before waiting for it, or after if FIRST is 0. */
static void impatient(void) {
    OK(clEnqueueReadBuffer(one, floats(3), CL_FALSE, 0, BYTES, host, 0, NULL, NULL));
    OK(clEnqueueWriteBuffer(one, floats(0), CL_FALSE, 4, 4, host + 1, 0, NULL, NULL));
    if (!first) finish_all();
    float sum = 0;
    for (int i = 0; i < N; i++) sum += host[i];
    printf("%g\n", sum);
    finish_all();
}

/* Measures strings on either side of a download of FIRST bytes that is still open. */
static void neighbourly(void) {
    static _Alignas(64) char job[2 * BYTES];
    char *before = strcpy(job, "job"), *after = strcpy(job + 8 + first, "next");
    OK(clEnqueueReadBuffer(one, floats(3), CL_FALSE, 0, first, job + 8, 0, NULL, NULL));
    size_t (*volatile measure)(const char *) = strlen;
    printf("%zu\n", measure(before) + measure(after));
    finish_all();
}

/* Borrows three new buffers by a download and an upload, as OpenCV does. It sets the first FIRST of them, and adds to
 * the others. */
static void borrowing(void) {
    for (int round = 0; round < 3; round++) {
        size_t bytes = BYTES - 4 * round;
        cl_mem x = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, NULL);
        OK(clEnqueueReadBuffer(one, x, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
        for (int i = 0; i < N; i++) host[i] = round < first ? 1 : host[i] + 1;
        OK(clEnqueueWriteBuffer(one, x, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
    }
}

static cl_event start;

static void *count_in(void *queue) {
    for (int step = 0; step < 100; step++) OK(clReleaseEvent(RUN_AFTER(start, queue, count, N, common, 0)));
    return NULL;
}

/* Two queues count in one buffer at once: from one thread, behind a user event if FIRST is 1, or from two if it is 2.
 */
static void side_by_side(void) {
    common = floats(0);
    if (first == 1) start = MAKE(clCreateUserEvent, context);
    pthread_t other;
    if (first == 2) pthread_create(&other, NULL, count_in, two);
    else count_in(two);
    count_in(one);
    if (first == 1) OK(clSetUserEventStatus(start, CL_COMPLETE));
    if (first == 2) pthread_join(other, NULL);
    finish_all();
    int counter;
    OK(clEnqueueReadBuffer(one, common, CL_TRUE, 0, sizeof counter, &counter, 0, NULL, NULL));
    printf("%d\n", counter);
}

/* Dies with launches that it has not waited for. */
static void abandoned(void) {
    cl_mem x = floats(0);
    for (int step = 0; step < 7; step++) RUN(one, fill, N, x, 0, 1.f);
    raise(SIGKILL);
}

/* FIRST launches, as a library makes them: each with a new kernel and an event, on buffers with room to spare. */
static void pipeline(void) {
    cl_mem x = blank(), at = floats(0), y = blank();
    RUN(one, fill, N / 2, x, 0, 1.f);
    for (long i = 0; i < first; i++) OK(clReleaseEvent(RUN(one, pick, N / 2, x, at, y)));
    finish_all();
}

static void differing(void) {
    cl_mem x = buffer_from(host, BYTES), y = floats(0);
    RUN(one, root, N, x, y);
    RUN(one, units, N, floats(0));
    RUN(one, units, N, floats(0));
    finish_all();
}

/* For the benchmark: times $LAUNCHES launches of FIRST work-items, each of which takes SECOND steps. */
static void busy(void) {
    cl_mem x = buffer_of(first, 1);
    long launches = atol(getenv("LAUNCHES") ?: "1");
    RUN(one, iterate, first, x, 1);
    finish_all();
    double start = now_ns();
    for (long i = 0; i < launches; i++) OK(clReleaseEvent(RUN(one, iterate, first, x, (int)second)));
    finish_all();
    printf("{\"ns\": %.0f}\n", (now_ns() - start) / launches);
}

int main(int argc, char **argv) {
    set_up();
    return RUN_MODE(MODE(correct), MODE(largest), MODE(faulty), MODE(differing), MODE(busy), MODE(threads),
                    MODE(blocked_callback), MODE(disguised), MODE(impatient), MODE(abandoned), MODE(pipeline),
                    MODE(cancelled), MODE(joined), MODE(logging), MODE(neighbourly), MODE(hosted), MODE(borrowing),
                    MODE(side_by_side), MODE(masked), MODE(summing), MODE(narrow_domains), MODE(mimicking),
                    MODE(completing), MODE(rounded_up), MODE(columns), MODE(rejecting), MODE(carrying),
                    MODE(mapped_column), MODE(searching), MODE(unreached), MODE(doubling), MODE(called_back),
                    MODE(unpacking));
}
