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

/* An argument that has been a pointer cannot become anything else, as on NVIDIA's driver. A bit stands for each. */
static struct {
    cl_kernel kernel;
    uint64_t pointers;
} pointed[256];

static uint64_t *pointers_of(cl_kernel target) {
    size_t at = 0;
    while (at + 1 < LENGTH(pointed) && pointed[at].kernel && pointed[at].kernel != target) at++;
    if (pointed[at].kernel != target) pointed[at].kernel = target, pointed[at].pointers = 0;
    return &pointed[at].pointers;
}

static cl_kernel create_kernel(cl_program of, const char *name, cl_int *error) {
    cl_kernel made = next->clCreateKernel(of, name, error);
    if (made) *pointers_of(made) = 0;
    return made;
}

static cl_int set_pointer(cl_kernel target, cl_uint position, const void *pointer) {
    *pointers_of(target) |= (uint64_t)1 << position;
    return next->clSetKernelArgSVMPointer(target, position, pointer);
}

static cl_int set_argument(cl_kernel target, cl_uint position, size_t size, const void *value) {
    if (*pointers_of(target) >> position & 1) abort();
    return next->clSetKernelArg(target, position, size, value);
}

/* With $APART, a sub-buffer must not overlap another of the same buffer, which NVIDIA's driver may not survive. */
static cl_mem create_part(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type, const void *where,
                          cl_int *error) {
    static struct {
        cl_mem whole;
        cl_buffer_region region;
    } parts[1024];
    static size_t count;
    const cl_buffer_region *new = where;
    for (size_t i = 0; i < count; i++) {
        cl_buffer_region old = parts[i].region;
        if (parts[i].whole == whole && old.origin < new->origin + new->size &&new->origin < old.origin + old.size)
            abort();
    }
    /* The handle must not go to another buffer. */
    next->clRetainMemObject(whole);
    if (count < LENGTH(parts)) parts[count].whole = whole, parts[count++].region = *new;
    return next->clCreateSubBuffer(whole, flags, type, where, error);
}

static void install(void) {
    own.clCreateKernel = create_kernel, own.clSetKernelArgSVMPointer = set_pointer, own.clSetKernelArg = set_argument;
    if (getenv("APART")) own.clCreateSubBuffer = create_part;
    own.clGetDeviceInfo = device_info;
    own.clCreateCommandQueue = create_queue, own.clGetCommandQueueInfo = queue_info;
    if (getenv("LAZY")) own.clEnqueueFillBuffer = lazy_fill, own.clFlush = flush;
    if (getenv("BUSY")) own.clEnqueueFillBuffer = lazy_fill, own.clEnqueueWriteBuffer = write_before_fill;
    if (getenv("ROOM")) own.clCreateBuffer = create_buffer, own.clEnqueueCopyBuffer = copy, own.clSVMAlloc = allocate;
}
