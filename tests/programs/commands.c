/* Every kind of command in core OpenCL, once each. With FIRST = 1 the program asks for their events. */
#include "common.h"

static cl_event latest;
#define WAITS 0, NULL, first ? &latest : NULL

static char host[BUFFER_BYTES];
static const size_t ORIGIN[3] = {0, 0, 0};

static void buffers(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_command_queue queue = lane.queue;
    cl_mem a = lane.buffer, b = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, BUFFER_BYTES, NULL);
    OK(clEnqueueWriteBuffer(queue, a, CL_FALSE, 16, 100, host, WAITS));
    OK(clEnqueueReadBuffer(queue, a, CL_TRUE, 16, 200, host, WAITS));
    OK(clEnqueueCopyBuffer(queue, a, b, 16, 32, 300, WAITS));
    OK(clEnqueueFillBuffer(queue, a, host, 4, 16, 400, WAITS));
    OK(clEnqueueWriteBufferRect(queue, a, CL_FALSE, ORIGIN, ORIGIN, (size_t[]){8, 3, 2}, 16, 64, 16, 64, host, WAITS));
    OK(clEnqueueReadBufferRect(queue, a, CL_TRUE, ORIGIN, ORIGIN, (size_t[]){8, 4, 2}, 16, 64, 16, 64, host, WAITS));
    OK(clEnqueueCopyBufferRect(queue, a, b, ORIGIN, ORIGIN, (size_t[]){8, 2, 2}, 16, 64, 16, 64, WAITS));
    void *mapped = clEnqueueMapBuffer(queue, a, CL_TRUE, CL_MAP_READ, 128, 512, WAITS, NULL);
    OK(clEnqueueUnmapMemObject(queue, a, mapped, WAITS));
    OK(clEnqueueNDRangeKernel(queue, lane.kernel, 3, NULL, (size_t[]){8, 6, 2}, (size_t[]){4, 3, 1}, WAITS));
    OK(clEnqueueTask(queue, lane.kernel, WAITS));
    OK(clEnqueueMarkerWithWaitList(queue, WAITS));
    OK(clEnqueueBarrierWithWaitList(queue, WAITS));
    OK(clEnqueueMarker(queue, &latest));
    OK(clEnqueueMigrateMemObjects(queue, 2, (cl_mem[]){a, b}, 0, WAITS));
    OK(clFinish(queue));
}

static void images(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_command_queue queue = lane.queue;
    cl_image_format four_bytes = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
    cl_mem a = MAKE(clCreateImage, context, CL_MEM_READ_WRITE, &four_bytes, &shape, NULL);
    cl_mem b = MAKE(clCreateImage2D, context, CL_MEM_READ_WRITE, &four_bytes, 16, 16, 0, NULL);
    size_t pitch;
    OK(clEnqueueWriteImage(queue, a, CL_FALSE, ORIGIN, (size_t[]){10, 1, 1}, 0, 0, host, WAITS));
    OK(clEnqueueReadImage(queue, a, CL_TRUE, ORIGIN, (size_t[]){10, 2, 1}, 0, 0, host, WAITS));
    OK(clEnqueueCopyImage(queue, a, b, ORIGIN, ORIGIN, (size_t[]){10, 3, 1}, WAITS));
    OK(clEnqueueFillImage(queue, b, (cl_uint[4]){0}, ORIGIN, (size_t[]){10, 4, 1}, WAITS));
    OK(clEnqueueCopyImageToBuffer(queue, a, lane.buffer, ORIGIN, (size_t[]){10, 5, 1}, 0, WAITS));
    OK(clEnqueueCopyBufferToImage(queue, lane.buffer, b, 0, ORIGIN, (size_t[]){10, 6, 1}, WAITS));
    void *mapped =
        clEnqueueMapImage(queue, a, CL_TRUE, CL_MAP_READ, ORIGIN, (size_t[]){10, 7, 1}, &pitch, NULL, WAITS, NULL);
    OK(clEnqueueUnmapMemObject(queue, a, mapped, WAITS));
    OK(clFinish(queue));
}

static void svm(void) {
    setup();
    cl_command_queue queue = MAKE(clCreateCommandQueue, context, device, 0);
    void *a = clSVMAlloc(context, CL_MEM_READ_WRITE, 1024, 0), *b = clSVMAlloc(context, CL_MEM_READ_WRITE, 1024, 0);
    OK(clEnqueueSVMMemFill(queue, a, host, 4, 100, WAITS));
    OK(clEnqueueSVMMemcpy(queue, CL_FALSE, b, a, 200, WAITS));
    OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, b, 300, WAITS));
    OK(clEnqueueSVMUnmap(queue, b, WAITS));
    OK(clEnqueueSVMMigrateMem(queue, 2, (const void *[]){a, b}, (size_t[]){128, 256}, 0, WAITS));
    OK(clEnqueueSVMFree(queue, 1, &a, NULL, NULL, WAITS));
    OK(clFinish(queue));
    clSVMFree(context, b);
}

static void greet(void *unused) {
    (void)unused;
    puts("native kernel ran");
}

static void native(void) {
    setup();
    cl_command_queue queue = MAKE(clCreateCommandQueue, context, device, 0);
    OK(clEnqueueNativeKernel(queue, greet, host, 8, 0, NULL, NULL, WAITS));
    OK(clFinish(queue));
}

/* Kernels that did not come from clCreateKernel. */
static void other_kernels(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_kernel kernels[3] = {MAKE(clCloneKernel, lane.kernel)};
    OK(clCreateKernelsInProgram(program, 2, kernels + 1, NULL));
    for (int i = 0; i < 3; i++) {
        lane.kernel = kernels[i];
        OK(clSetKernelArg(lane.kernel, 0, sizeof lane.buffer, &lane.buffer));
        OK(clSetKernelArg(lane.kernel, 1, sizeof i, &i));
        launch(lane, NULL);
    }
    OK(clFinish(lane.queue));
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(buffers), MODE(images), MODE(svm), MODE(native), MODE(other_kernels));
}
