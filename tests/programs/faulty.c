/* Makes the mistakes, and has the details, that the debugging plugins are there to show. */
#include "common.h"
#include <sys/resource.h>

static void *const wild = (void *)8;

static cl_program from_source(const char *source) { return MAKE(clCreateProgramWithSource, context, 1, &source, NULL); }

static void transfers(void) {
    setup();
    Lane lane = new_lane("tiny", 42, 0);
    size_t global[] = {6, 4}, local[] = {3, 1};
    cl_event event;
    int result;
    OK(clEnqueueNDRangeKernel(lane.queue, lane.kernel, 2, NULL, global, local, 0, NULL, &event));
    OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, sizeof result, &result, 1, &event, NULL));
    char name[256];
    OK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    printf("%p\n%p\n%s\n", (void *)lane.buffer, (void *)event, name);
}

/* Four calls fail. The driver refuses the third before it looks at its pointers. */
static void fails(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    size_t global = 7, local = 2;
    clCreateBuffer(context, CL_MEM_READ_ONLY, 0, NULL, NULL);
    clEnqueueNDRangeKernel(lane.queue, lane.kernel, 1, NULL, &global, &local, 0, NULL, NULL);
    clEnqueueNDRangeKernel(NULL, lane.kernel, 1, NULL, wild, wild, 0, NULL, NULL);
    clBuildProgram(from_source("kernel void broken() { no_such_name = 1; }"), 0, NULL, "-DWHY=1", NULL, NULL);
}

static void crashes(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    size_t global = 123;
    for (int i = 0; i < first; i++) OK(clSetKernelArg(lane.kernel, 1, sizeof i, &i));
    clCreateKernel(program, "missing", NULL);
    clEnqueueNDRangeKernel(wild, lane.kernel, 1, NULL, &global, NULL, 0, NULL, NULL);
}

static cl_mem buffer(size_t size) { return MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, size, NULL); }

static void *tidy_work(void *unused) {
    Lane lane = new_lane("tiny", 0, 0);
    for (int i = 0; i < 50; i++) {
        cl_event event;
        launch(lane, &event);
        OK(clWaitForEvents(1, &event));
        OK(clReleaseEvent(event));
        OK(clReleaseMemObject(buffer(64)));
    }
    drop_lane(lane);
    return unused;
}

static void tidy(void) {
    setup();
    in_threads(first, tidy_work);
    OK(clReleaseProgram(program));
    OK(clReleaseContext(context));
}

/* Leaves a buffer, a sub-buffer, an event and two kernels. At most 3,000 + 20,480 + 7,000 bytes are in use. */
static void leaks(void) {
    setup();
    cl_mem kept = buffer(3000), parent = buffer(20480);
    OK(clRetainMemObject(kept));
    OK(clReleaseMemObject(kept));
    cl_buffer_region region = {0, 512};
    cl_mem part = MAKE(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    OK(clReleaseMemObject(parent));
    OK(clReleaseMemObject(buffer(7000)));
    cl_kernel kernels[8];
    OK(clCreateKernelsInProgram(program, LENGTH(kernels), kernels, NULL));
    Lane lane = new_lane("tiny", 0, 0);
    cl_event event;
    launch(lane, &event);
    launch(lane, NULL);
    OK(clFinish(lane.queue));
    drop_lane(lane);
    OK(clReleaseProgram(program));
    OK(clReleaseContext(context));
    printf("%p %p\n", (void *)kept, (void *)part);
}

/* Of three allocations, the one of 300 bytes is left. */
static void leaks_svm(void) {
    setup();
    cl_command_queue queue = MAKE(clCreateCommandQueue, context, device, 0);
    void *shared[3];
    for (int i = 0; i < 3; i++) shared[i] = clSVMAlloc(context, CL_MEM_READ_WRITE, 100 * (i + 1), 0);
    clSVMFree(context, shared[0]);
    OK(clEnqueueSVMFree(queue, 1, &shared[1], NULL, NULL, 0, NULL, NULL));
    OK(clFinish(queue));
}

/* Builds one source twice, fails to build another, and loads the binary of the first. */
static void builds(void) {
    device = first_device();
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    const char *pieces[] = {"kernel void k(global int *p)", " { *p = N; } not a part of it"};
    size_t lengths[] = {0, 12}, size;
    program = MAKE(clCreateProgramWithSource, context, 2, pieces, lengths);
    OK(clBuildProgram(program, 0, NULL, "-DN=1", NULL, NULL));
    program = from_source("kernel void k(global int *p) { *p = N; }");
    OK(clBuildProgram(program, 0, NULL, "-DN=2", NULL, NULL));
    clBuildProgram(from_source("kernel void broken() { no_such_name = 1; }"), 0, NULL, NULL, NULL, NULL);

    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    MAKE(clCreateProgramWithBinary, context, 1, &device, &size, (const unsigned char **)&binary, NULL);
    free(binary);
}

/* The header of a SPIR-V module, which is enough for the mock driver. */
static void loads_il(void) {
    setup();
    const cl_uint module[] = {0x07230203, 0x00010000, 0, 1, 0};
    OK(clBuildProgram(MAKE(clCreateProgramWithIL, context, module, sizeof module), 0, NULL, "-w", NULL, NULL));
}

/* Launches twice, and changes an argument in between. With FIRST as 0, the driver need not know their types. */
static void arguments(void) {
    setup();
    program = from_source("kernel void blend(global float *out, int n, float scale, int2 pair, local float *tile) {\n"
                          "    tile[0] = scale * n + pair.x;\n"
                          "    out[0] = tile[0];\n"
                          "}");
    OK(clBuildProgram(program, 0, NULL, first ? "-cl-kernel-arg-info" : "-w", NULL, NULL));
    Lane lane = new_lane("blend", -5, 0);
    cl_float scale = 1.5f;
    cl_int2 pair = {{3, 4}};
    OK(clSetKernelArg(lane.kernel, 2, sizeof scale, &scale));
    OK(clSetKernelArg(lane.kernel, 3, sizeof pair, &pair));
    OK(clSetKernelArg(lane.kernel, 4, 256, NULL));
    launch(lane, NULL);
    OK(clSetKernelArg(lane.kernel, 1, sizeof(int), &(int){6}));
    launch(lane, NULL);
    OK(clFinish(lane.queue));
    cl_kernel_work_group_info names[] = {CL_KERNEL_WORK_GROUP_SIZE, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
                                         CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_PRIVATE_MEM_SIZE};
    printf("%p", (void *)lane.buffer);
    for (size_t i = 0; i < LENGTH(names); i++) {
        cl_ulong value;
        OK(clGetKernelWorkGroupInfo(lane.kernel, device, names[i], sizeof value, &value, NULL));
        printf(" %lu", value);
    }
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(transfers), MODE(fails), MODE(crashes), MODE(tidy), MODE(leaks), MODE(leaks_svm), MODE(builds),
                    MODE(loads_il), MODE(arguments));
}
