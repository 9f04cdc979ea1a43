/* A layer that offers cl_intel_unified_shared_memory on top of SVM, unless the driver has it.
 *
 * As on a graphics card, a pointer to device memory is of no use to the host, nor to the functions for SVM. */
#include "layer.h"
#include <stdint.h>

#define EXTENSION "cl_intel_unified_shared_memory"

static const uintptr_t ON_DEVICE = (uintptr_t)1 << 54;

/* The queues that have had a launch, for which a blocking free waits. */
static cl_command_queue queues[16];
static size_t queue_count;

static void *svm_of(const void *pointer) { return (void *)((uintptr_t)pointer & ~ON_DEVICE); }

static void *allocate(cl_context owner, cl_svm_mem_flags flags, size_t size, cl_uint alignment, cl_int *error) {
    void *made = next->clSVMAlloc(owner, CL_MEM_READ_WRITE | flags, size, alignment);
    if (error) *error = made ? CL_SUCCESS : CL_OUT_OF_RESOURCES;
    return made;
}

static void *host_alloc(cl_context owner, const void *properties, size_t size, cl_uint alignment, cl_int *error) {
    (void)properties;
    return allocate(owner, CL_MEM_SVM_FINE_GRAIN_BUFFER, size, alignment, error);
}

static void *shared_alloc(cl_context owner, cl_device_id where, const void *properties, size_t size, cl_uint alignment,
                          cl_int *error) {
    (void)where;
    return host_alloc(owner, properties, size, alignment, error);
}

static void *device_alloc(cl_context owner, cl_device_id where, const void *properties, size_t size, cl_uint alignment,
                          cl_int *error) {
    (void)where, (void)properties;
    return (void *)((uintptr_t)allocate(owner, 0, size, alignment, error) | ON_DEVICE);
}

static cl_int free_at_once(cl_context owner, void *pointer) {
    next->clSVMFree(owner, svm_of(pointer));
    return CL_SUCCESS;
}

static cl_int blocking_free(cl_context owner, void *pointer) {
    for (size_t i = 0; i < queue_count; i++) next->clFinish(queues[i]);
    return free_at_once(owner, pointer);
}

static cl_int set_pointer(cl_kernel target, cl_uint position, const void *pointer) {
    return next->clSetKernelArgSVMPointer(target, position, svm_of(pointer));
}

static cl_int copy(cl_command_queue target, cl_bool blocks, void *to, const void *from, size_t size, cl_uint count,
                   const cl_event *list, cl_event *event) {
    return next->clEnqueueSVMMemcpy(target, blocks, svm_of(to), svm_of(from), size, count, list, event);
}

static cl_int noting_queue(cl_command_queue target, cl_kernel launched, cl_uint dimensions, const size_t *offset,
                           const size_t *global, const size_t *local, cl_uint count, const cl_event *list,
                           cl_event *event) {
    size_t at = 0;
    while (at < queue_count && queues[at] != target) at++;
    if (at == queue_count && at < LENGTH(queues)) next->clRetainCommandQueue(queues[queue_count++] = target);
    return next->clEnqueueNDRangeKernel(target, launched, dimensions, offset, global, local, count, list, event);
}

static void *look_up(cl_platform_id platform, const char *name) {
    const struct {
        const char *name;
        void *function;
    } offered[] = {
        {"clHostMemAllocINTEL", host_alloc},
        {"clSharedMemAllocINTEL", shared_alloc},
        {"clDeviceMemAllocINTEL", device_alloc},
        {"clMemFreeINTEL", free_at_once},
        {"clMemBlockingFreeINTEL", blocking_free},
        {"clSetKernelArgMemPointerINTEL", set_pointer},
        {"clEnqueueMemcpyINTEL", copy},
    };
    void *found = next->clGetExtensionFunctionAddressForPlatform(platform, name);
    for (size_t i = 0; i < LENGTH(offered) && !found; i++)
        if (!strcmp(name, offered[i].name)) found = offered[i].function;
    return found;
}

static cl_int describe(cl_device_id asked, cl_device_info name, size_t size, void *value, size_t *used) {
    if (name != CL_DEVICE_EXTENSIONS) return next->clGetDeviceInfo(asked, name, size, value, used);
    char all[8192] = EXTENSION " ";
    cl_int status = next->clGetDeviceInfo(asked, name, sizeof all - sizeof EXTENSION, all + sizeof EXTENSION, NULL);
    if (used) *used = strlen(all) + 1;
    if (value && size <= strlen(all)) return CL_INVALID_VALUE;
    if (value) strcpy(value, all);
    return status;
}

static void install(void) {
    own.clEnqueueNDRangeKernel = noting_queue;
    own.clGetExtensionFunctionAddressForPlatform = look_up;
    own.clGetDeviceInfo = describe;
}
