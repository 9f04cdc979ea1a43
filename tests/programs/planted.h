/* What the programs for `clscope sanitize` share: a few kernels, three queues, and short ways to use them. */
#pragma once
#include "usm.h"

enum { N = 256, BYTES = N * sizeof(float), GROUP = 1 };

/* No argument of `scale` is `const`, and its type is behind a typedef. */
#define SOURCE                                                                                                         \
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"                                                                  \
    "#define I ((int)get_global_id(0))\n"                                                                              \
    "typedef float real;\n"                                                                                            \
    "kernel void fill(global float *x, int from, float value) { x[from + I] = value; }\n"                              \
    "kernel void scale(global real *x, global real *y, int from, float by) { y[from + I] = by * x[from + I]; }\n"      \
    "kernel void root(global const real *x, global real *y) { y[I] = sqrt(x[I]); }\n"                                  \
    "kernel void ratio(global double2 *x) { x[I] = x[I] / x[I]; }\n"                                                   \
    "kernel void narrow(global const float *x, global half *y) { vstore_half(x[I], I, y); }\n"                         \
    "kernel void stamp(global uchar *x) { x[I] = 200; }\n"                                                             \
    "kernel void widen(global uchar *x, global int *y) { y[I] = x[I]; }\n"                                             \
    "void take_one(int at, global int *counts) { global int *bin = counts + at; atomic_dec(bin); }\n"                  \
    "kernel void count(global int *x, int from) { take_one(from + I % 4, x); }\n"                                      \
    "kernel void highest(global int *x) { atomic_max(x, 5 + I % 4); }\n"                                               \
    "kernel void paint(write_only image2d_t to, float v) { write_imagef(to, (int2)(I % 16, I / 16), v * v); }\n"       \
    "kernel void look(read_only image2d_t from, global float *y) {\n"                                                  \
    "    y[I] = read_imagef(from, (int2)(I % 16, I / 16)).x;\n"                                                        \
    "}\n"                                                                                                              \
    "typedef struct { int id; float mass; double charge; } body;\n"                                                    \
    "kernel void weigh(global body *x, float by) { x[I].id = INT_MAX, x[I].mass = sqrt(by * I); }\n"                   \
    "kernel void cast(global const uchar *x, global uchar *y) {\n"                                                     \
    "    ((global float *)y)[I] = sqrt(((global const float *)x)[I]);\n"                                               \
    "}\n"                                                                                                              \
    "kernel void colour(global uchar4 *x) { x[I] = (uchar4)(0, 0, I, 255); }\n"                                        \
    "kernel void glint(global uchar *x) { x[I] = I >= 64 && I < 71 ? 255 : I == 71 ? 127 : 60; }\n"                    \
    "kernel void pick(global float *x, global int *at, global float *y) { y[I] = x[at[I]]; }\n"                        \
    "kernel void far(global float *x, float by) { x[I] = I < 8 ? INFINITY : I * by; }\n"                               \
    "#define G(x) global float *x\n"                                                                                   \
    "kernel void ten(G(a), G(b), G(c), G(d), G(e), G(f), G(g), G(h), G(i), G(j), int from) {\n"                        \
    "    j[from + I] = a[I] + b[I] + c[I] + d[I] + e[I] + f[I] + g[I] + h[I] + i[I];\n"                                \
    "}\n"                                                                                                              \
    "kernel void iterate(global float *x, int n) { float v = x[I]; while (n--) v = v * v / 4 + .9f; x[I] = v; }\n"     \
    "kernel void units(global int *x) { x[I] = I == 5 ? ON_OCLGRIND : 0; }\n"

/* Two in-order queues, and one that is out of order. */
static cl_command_queue one, two, unordered;
static float host[N];
static cl_program usual_program;

static inline void set_up(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    cl_device_id devices[16];
    cl_uint count = all_devices(devices);
    char name[256] = "";
    for (cl_uint i = 0; i < count && (i == 0 || !strstr(name, getenv("DEVICE") ?: "")); i++)
        OK(clGetDeviceInfo(device = devices[i], CL_DEVICE_NAME, sizeof name, name, NULL));
    /* Oclgrind compiles for SPIR, which stands in for a difference between two drivers. */
    build_on(device, "#ifdef __SPIR__\n#define ON_OCLGRIND 1\n#else\n#define ON_OCLGRIND 0\n#endif\n" SOURCE);
    usual_program = program;
    one = MAKE(clCreateCommandQueue, context, device, 0);
    two = MAKE(clCreateCommandQueue, context, device, 0);
    unordered = MAKE(clCreateCommandQueue, context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (int i = 0; i < N; i++) host[i] = i;
}

/* Makes `program` one of this source. */
static inline void build_with(const char *options, const char *source) {
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    OK(clBuildProgram(program, 1, &device, options, NULL, NULL));
}

static inline void build_other(const char *source) { build_with("", source); }

static inline void finish_all(void) {
    OK(clFinish(one));
    OK(clFinish(two));
    OK(clFinish(unordered));
}

static inline cl_mem buffer_from(void *data, size_t bytes) {
    return MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, bytes, data);
}

static inline cl_mem buffer_of(int length, float value) {
    float data[length];
    for (int i = 0; i < length; i++) data[i] = value;
    return buffer_from(data, sizeof data);
}

static inline cl_mem floats(float value) { return buffer_of(N, value); }

static inline cl_mem blank(void) { return MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL); }

static inline cl_mem part(cl_mem whole, size_t from, size_t length) {
    cl_buffer_region region = {from * sizeof(float), length * sizeof(float)};
    return MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

static inline cl_mem image(void) {
    static float black[4 * N];
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    return MAKE(clCreateImage2D, context, CL_MEM_COPY_HOST_PTR, &format, 16, 16, 0, black);
}

static inline float *shared(float value) {
    float *x = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    OK(clEnqueueSVMMemFill(one, x, &value, sizeof value, BYTES, 0, NULL, NULL));
    OK(clFinish(one));
    return x;
}

/* A type of its own tells a pointer into USM from one into SVM. */
typedef struct Usm *Usm;

/* USM of this kind, which has the numbers in `host` or has never been written. */
static inline Usm usm(long kind, bool is_written) {
    Usm x = usm_of_kind(kind, BYTES);
    if (is_written) OK(USM(clEnqueueMemcpy)(one, CL_TRUE, x, host, BYTES, 0, NULL, NULL));
    return x;
}

static inline void set(cl_mem x, size_t index, float value) {
    OK(clEnqueueWriteBuffer(one, x, CL_TRUE, index * sizeof value, sizeof value, &value, 0, NULL, NULL));
}

/* Reads a buffer into `host`. */
static inline void download(cl_command_queue queue, cl_mem x) {
    OK(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
}

static inline cl_event flushed(cl_event event) {
    cl_command_queue queue;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL));
    OK(clFlush(queue));
    return event;
}

static inline void pass_memory(cl_kernel k, int at, cl_mem x) { OK(clSetKernelArg(k, at, sizeof x, &x)); }
static inline void pass_shared(cl_kernel k, int at, float *x) { OK(clSetKernelArgSVMPointer(k, at, x)); }
static inline void pass_usm(cl_kernel k, int at, Usm x) { OK(USM(clSetKernelArgMemPointer)(k, at, x)); }
static inline void pass_int(cl_kernel k, int at, int x) { OK(clSetKernelArg(k, at, sizeof x, &x)); }
static inline void pass_float(cl_kernel k, int at, float x) { OK(clSetKernelArg(k, at, sizeof x, &x)); }
static inline void pass_nothing(cl_kernel k, int at, void *x) { (void)k, (void)at, (void)x; }

#define PASS(at, x)                                                                                                    \
    _Generic(x, cl_mem: pass_memory, float *: pass_shared, Usm: pass_usm, int: pass_int, float: pass_float, default: pass_nothing)(   \
        kernel_, at, x)
#define PASS_ALL(a, b, c, d, ...) PASS(0, a), PASS(1, b), PASS(2, c), PASS(3, d)

/* What the macro below passes by address. cppcheck mistakes the lifetime of locals in a statement expression. */
static _Thread_local cl_event after_, event_;
static _Thread_local size_t global_;
static const size_t local_ = GROUP;

/* Launches a kernel with up to four arguments, and gives its event. It is a macro so that the call has the caller's
 * line. The local size is always the same, since PoCL compiles a kernel anew for each. */
#define RUN_AFTER(awaited, queue, name, items, ...)                                                                    \
    ({                                                                                                                 \
        cl_kernel kernel_ = MAKE(clCreateKernel, program, #name);                                                      \
        PASS_ALL(__VA_ARGS__, NULL, NULL, NULL);                                                                       \
        after_ = awaited;                                                                                              \
        global_ = items;                                                                                               \
        OK(clEnqueueNDRangeKernel(queue, kernel_, 1, NULL, &global_, &local_, !!after_, after_ ? &after_ : NULL,       \
                                  &event_));                                                                           \
        OK(clReleaseKernel(kernel_));                                                                                  \
        event_;                                                                                                        \
    })

#define RUN(...) RUN_AFTER(NULL, __VA_ARGS__)
