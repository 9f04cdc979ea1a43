/* Usage: opens_loader LOADER  Does not link the loader: opens it, and runs five kernels through dlsym. */
#include "common.h"
#include <dlfcn.h>

#define FIND(function) __typeof__(function) *function = dlsym(loader, #function)

int main(int argc, char **argv) {
    void *loader = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!loader) return 2;
    FIND(clGetPlatformIDs);
    FIND(clGetDeviceIDs);
    FIND(clCreateContext);
    FIND(clCreateProgramWithSource);
    FIND(clBuildProgram);
    FIND(clCreateKernel);
    FIND(clCreateCommandQueue);
    FIND(clEnqueueNDRangeKernel);
    FIND(clFinish);
    printf("error after a success: %d\n", dlerror() != NULL);
    printf("unknown name found: %d\n", dlsym(loader, "clNoSuchFunction") != NULL);
    printf("error after a failure: %d\n", dlerror() != NULL);
    printf("found in the wrong library: %d\n", dlsym(dlopen("libc.so.6", RTLD_NOW), "clFinish") != NULL);
    printf("next puts is libc's: %d\n", dlsym(RTLD_NEXT, "puts") == dlsym(dlopen("libc.so.6", RTLD_NOW), "puts"));

    const char *source = "kernel void empty(void) {}";
    cl_platform_id platform;
    size_t one = 1;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = MAKE(clCreateKernel, program, "empty");
    cl_command_queue queue = MAKE(clCreateCommandQueue, context, device, 0);
    for (int i = 0; i < 5; i++) OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    OK(clFinish(queue));
    return dlclose(loader);
}
