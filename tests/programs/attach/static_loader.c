/* Enough of a loader with layer support to link caller.c statically. It has one platform, and takes one layer.
 * With -DWITH_DRIVER it asks the driver in the variable DRIVER for its platforms, as any loader does, and starts no
 * layer if there are none. With -DPROBING it only asks how many there are. With -DBY_EXPORT it asks through the
 * driver's own symbol. */
#include "../common.h"
#include <CL/cl_layer.h>
#include <dlfcn.h>

static cl_int get_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) { return CL_SUCCESS; }

static cl_int get_info(cl_platform_id platform, cl_platform_info name, size_t size, void *value, size_t *used) {
    snprintf(value, size, "Static");
    return CL_SUCCESS;
}

static const cl_icd_dispatch *dispatch(void) {
    static const cl_icd_dispatch own = {.clGetPlatformIDs = get_platforms, .clGetPlatformInfo = get_info}, *chosen;
    if (chosen) return chosen;
    chosen = &own;
#ifdef WITH_DRIVER
    void *(*look_up)(const char *) = dlsym(dlopen(getenv("DRIVER"), RTLD_NOW), "clGetExtensionFunctionAddress");
#ifdef BY_EXPORT
    __typeof__(clGetPlatformIDs) *list = dlsym(dlopen(getenv("DRIVER"), RTLD_NOW), "clIcdGetPlatformIDsKHR");
    OK(!look_up || !list);
#else
    __typeof__(clGetPlatformIDs) *list = look_up("clIcdGetPlatformIDsKHR");
#endif
    cl_uint found;
    if (list(0, NULL, &found) || !found) return chosen;
#ifndef PROBING
    OK(list(1, &(cl_platform_id){0}, NULL));
#endif
#endif
#ifndef WITHOUT_LAYERS
    const char *path = getenv("OPENCL_LAYERS");
    if (path) {
        pfn_clInitLayer start = dlsym(dlopen(path, RTLD_NOW), "clInitLayer");
        cl_uint count;
        start(sizeof own / sizeof(void *), &own, &count, &chosen);
    }
#endif
    return chosen;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return dispatch()->clGetPlatformIDs(room, platforms, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t size, void *value, size_t *used) {
    return dispatch()->clGetPlatformInfo(platform, name, size, value, used);
}
