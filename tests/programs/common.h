/* What the test programs share: a device with two kernels built for it, and small helpers. */
#pragma once
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Ends the program with status 3 unless a call returns CL_SUCCESS. */
#define OK(call) check(call, #call)

/* Calls a function whose last parameter is `errcode_ret`, and checks that. */
#define MAKE(function, ...)                                                                                            \
    ({                                                                                                                 \
        cl_int error_;                                                                                                 \
        void *made_ = function(__VA_ARGS__, &error_);                                                                  \
        check(error_, #function);                                                                                      \
        made_;                                                                                                         \
    })

static inline void check(cl_int error, const char *call) {
    if (error == CL_SUCCESS) return;
    fprintf(stderr, "%s: %d\n", call, error);
    exit(3);
}

static inline double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* The cycle counter, where clscope uses that. */
static inline uint64_t tick(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)now_ns();
#endif
}

/* Fills `found` with the devices of every platform, and returns their number. */
static inline cl_uint all_devices(cl_device_id found[16]) {
    cl_platform_id platforms[8];
    cl_uint platform_count, total = 0;
    OK(clGetPlatformIDs(LENGTH(platforms), platforms, &platform_count));
    for (cl_uint i = 0; i < platform_count && i < LENGTH(platforms) && total < 16; i++) {
        cl_uint count;
        if (!clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 16 - total, found + total, &count)) total += count;
    }
    check(total ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "looking for a device");
    return total < 16 ? total : 16;
}

static cl_device_id device;
static cl_context context;
static cl_program program;

/* Sets the three globals. */
static inline void build_on(cl_device_id chosen, const char *source) {
    device = chosen;
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
}

/* `tiny` stores n. `spin` takes n steps, of about a nanosecond each. */
#define KERNELS                                                                                                        \
    "kernel void tiny(global int *p, int n) { p[0] = n; }\n"                                                           \
    "kernel void spin(global int *p, int n) {\n"                                                                       \
    "    uint x = p[0];\n"                                                                                             \
    "    for (int i = 0; i < n; i++) x = x * 1664525u + (x >> 7) + i;\n"                                               \
    "    p[0] = x;\n"                                                                                                  \
    "}\n"

static inline cl_device_id first_device(void) {
    cl_device_id devices[16];
    all_devices(devices);
    return devices[0];
}

static inline void setup(void) { build_on(first_device(), KERNELS); }

enum { BUFFER_BYTES = 4096 };

/* A queue, with a kernel that is ready to launch and the buffer it writes. */
typedef struct {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem buffer;
} Lane;

static inline Lane lane_on(cl_command_queue queue, const char *kernel, int n) {
    Lane lane = {queue, MAKE(clCreateKernel, program, kernel),
                 MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, BUFFER_BYTES, NULL)};
    OK(clSetKernelArg(lane.kernel, 0, sizeof lane.buffer, &lane.buffer));
    OK(clSetKernelArg(lane.kernel, 1, sizeof n, &n));
    return lane;
}

static inline Lane new_lane(const char *kernel, int n, cl_command_queue_properties properties) {
    return lane_on(MAKE(clCreateCommandQueue, context, device, properties), kernel, n);
}

static inline void drop_lane(Lane lane) {
    OK(clReleaseKernel(lane.kernel));
    OK(clReleaseMemObject(lane.buffer));
    OK(clReleaseCommandQueue(lane.queue));
}

/* Launches one work item, after `gate` unless that is NULL. */
static inline void launch_after(Lane lane, cl_event gate, cl_event *event) {
    size_t one = 1;
    OK(clEnqueueNDRangeKernel(lane.queue, lane.kernel, 1, NULL, &one, NULL, !!gate, gate ? &gate : NULL, event));
}

static inline void launch(Lane lane, cl_event *event) { launch_after(lane, NULL, event); }

/* Launches `tiny` on a queue of its own, and waits. */
static inline void run_kernels(long count) {
    Lane lane = new_lane("tiny", 0, 0);
    for (long i = 0; i < count; i++) launch(lane, NULL);
    OK(clFinish(lane.queue));
    drop_lane(lane);
}

static inline cl_int status_of(cl_event event) {
    cl_int status;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

/* Makes `program` one that is loaded from its own binary. */
static inline void reload_as_binary(void) {
    size_t size;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = MAKE(clCreateProgramWithBinary, context, 1, &device, &size, &binary, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
}

/* Runs `work` on several threads at once, each with its number, and joins them. */
static inline void in_threads(long count, void *(*work)(void *)) {
    pthread_t threads[count];
    for (long i = 0; i < count; i++) OK(pthread_create(&threads[i], NULL, work, (void *)i));
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

/* A program is run as `PROGRAM MODE [FIRST [SECOND]]`, where MODE names one of its functions. */
typedef struct {
    const char *name;
    void (*run)(void);
} Mode;

#define MODE(function) ((Mode){#function, function})

static long first = 1, second = 1;

static inline int run_mode(int argc, char **argv, const Mode *modes, size_t count) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 2) first = atol(argv[2]);
    if (argc > 3) second = atol(argv[3]);
    for (size_t i = 0; argc > 1 && i < count; i++) {
        if (strcmp(argv[1], modes[i].name)) continue;
        modes[i].run();
        return 0;
    }
    fprintf(stderr, "usage: %s MODE [NUMBER [NUMBER]], with one of these modes:\n", argv[0]);
    for (size_t i = 0; i < count; i++) fprintf(stderr, "  %s\n", modes[i].name);
    return 2;
}

#define RUN_MODE(...) run_mode(argc, argv, (Mode[]){__VA_ARGS__}, LENGTH(((Mode[]){__VA_ARGS__})))
