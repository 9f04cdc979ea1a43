/* A layer that gives a CPU runtime the habits of a discrete GPU and its driver. It is for one thread. */
#include "layer.h"
#include <stdatomic.h>

static cl_int device_info(cl_device_id asked, cl_device_info name, size_t size, void *value, size_t *used) {
    cl_int status = next->clGetDeviceInfo(asked, name, size, value, used);
    if (!status && value && name == CL_DEVICE_TYPE) *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    return status;
}

/* A queue that may run out of order does not, as on Intel's driver behind a user event. */
static cl_command_queue said_to_be_unordered;

static cl_command_queue create_queue(cl_context in, cl_device_id on, cl_command_queue_properties wanted,
                                     cl_int *error) {
    cl_command_queue made = next->clCreateCommandQueue(in, on, wanted & ~CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, error);
    if (wanted & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) said_to_be_unordered = made;
    return made;
}

static cl_int queue_info(cl_command_queue asked, cl_command_queue_info name, size_t size, void *value, size_t *used) {
    cl_int status = next->clGetCommandQueueInfo(asked, name, size, value, used);
    if (!status && value && name == CL_QUEUE_PROPERTIES && asked == said_to_be_unordered)
        *(cl_command_queue_properties *)value |= CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    return status;
}

/* With $LAZY a fill does not start until its queue is flushed. */
static cl_command_queue unflushed;
static cl_event submission;

static cl_int lazy_fill(cl_command_queue target, cl_mem x, const void *pattern, size_t pattern_size, size_t offset,
                        size_t size, cl_uint count, const cl_event *list, cl_event *event) {
    cl_context in;
    next->clGetMemObjectInfo(x, CL_MEM_CONTEXT, sizeof in, &in, NULL);
    unflushed = target, submission = next->clCreateUserEvent(in, NULL);
    next->clEnqueueBarrierWithWaitList(target, 1, &submission, NULL);
    return next->clEnqueueFillBuffer(target, x, pattern, pattern_size, offset, size, count, list, event);
}

static cl_int flush(cl_command_queue target) {
    if (target == unflushed) unflushed = NULL, next->clSetUserEventStatus(submission, CL_COMPLETE);
    return next->clFlush(target);
}

/* With $BUSY it starts only after the next write, as if the device had other work until then. */
static cl_int write_before_fill(cl_command_queue target, cl_mem x, cl_bool blocks, size_t offset, size_t size,
                                const void *from, cl_uint count, const cl_event *list, cl_event *event) {
    cl_int status = next->clEnqueueWriteBuffer(target, x, blocks, offset, size, from, count, list, event);
    next->clSetUserEventStatus(submission, CL_COMPLETE);
    next->clFinish(unflushed);
    return status;
}

/* With $ROOM any buffer can be made, but copies and SVM fail while all buffers together have more bytes than that. */
static atomic_size_t taken;

static void give_back(cl_mem x, void *size) {
    (void)x;
    taken -= (size_t)size;
}

static cl_mem create_buffer(cl_context in, cl_mem_flags flags, size_t size, void *data, cl_int *error) {
    cl_mem made = next->clCreateBuffer(in, flags, size, data, error);
    if (!made) return NULL;
    taken += size;
    next->clSetMemObjectDestructorCallback(made, give_back, (void *)size);
    return made;
}

/* The runtime's threads may hold a released buffer for a moment. */
static bool is_full(void) {
    size_t room = atol(getenv("ROOM") ?: "0");
    for (int try = 0; try < 500 && taken > room; try++) usleep(1000);
    return taken > room;
}

static cl_int copy(cl_command_queue target, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size,
                   cl_uint count, const cl_event *list, cl_event *event) {
    if (is_full()) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return next->clEnqueueCopyBuffer(target, from, to, from_offset, to_offset, size, count, list, event);
}

static void *allocate(cl_context in, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    return is_full() ? NULL : next->clSVMAlloc(in, flags, size, alignment);
}

/* A kernel called `lucky` gets 0 or 1 as its second argument, as if by the order of its work-groups. */
static cl_int with_luck(cl_command_queue target, cl_kernel launched, cl_uint dimensions, const size_t *offset,
                        const size_t *global, const size_t *local, cl_uint count, const cl_event *list,
                        cl_event *event) {
    static unsigned seed = 1;
    char name[64] = "";
    next->clGetKernelInfo(launched, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    if (!strcmp(name, "lucky")) next->clSetKernelArg(launched, 1, sizeof(int), &(int){rand_r(&seed) >> 16 & 1});
    return next->clEnqueueNDRangeKernel(target, launched, dimensions, offset, global, local, count, list, event);
}

static void install(void) {
    own.clGetDeviceInfo = device_info, own.clEnqueueNDRangeKernel = with_luck;
    own.clCreateCommandQueue = create_queue, own.clGetCommandQueueInfo = queue_info;
    if (getenv("LAZY")) own.clEnqueueFillBuffer = lazy_fill, own.clFlush = flush;
    if (getenv("BUSY")) own.clEnqueueFillBuffer = lazy_fill, own.clEnqueueWriteBuffer = write_before_fill;
    if (getenv("ROOM")) own.clCreateBuffer = create_buffer, own.clEnqueueCopyBuffer = copy, own.clSVMAlloc = allocate;
}
