/* Prints what the dynamic linker answers before and after the loader is opened, and makes three calls.
 * With -DLIBRARY it is the library in which that is done, which keeps one pointer under the function's own name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#ifdef LIBRARY
typedef int (*Function)(unsigned, void *, unsigned *);
Function clGetPlatformIDs;

static void probe(const char *what, void *found) {
    const char *error = dlerror();
    printf("%s: %s, %s\n", what, found ? "found" : "absent", error ? error : "no error");
}

void look_up(void) {
    probe("a function, with no loader", dlsym(RTLD_DEFAULT, "clFinish"));
    probe("the next one", dlsym(RTLD_NEXT, "clFinish"));
    probe("a layer's function", dlsym(RTLD_DEFAULT, "clInitLayer"));
    probe("a library in our RUNPATH", dlopen("libneighbour.so", RTLD_NOW));
    probe("the same in a new namespace", dlmopen(LM_ID_NEWLM, "libneighbour.so", RTLD_NOW));
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    probe("the loader", loader);
    probe("a function, with a private loader", dlsym(RTLD_DEFAULT, "clFinish"));
    probe("a version that the loader lacks", dlvsym(loader, "clFinish", "OPENCL_9.9"));

    unsigned count;
    clGetPlatformIDs = dlsym(loader, "clGetPlatformIDs");
    Function versioned = dlvsym(loader, "clGetPlatformIDs", "OPENCL_1.0");
    printf("same address: %d\n", versioned == clGetPlatformIDs);
    printf("status %d\n", versioned(0, NULL, &count));
    printf("status %d\n", clGetPlatformIDs(0, NULL, &count));

    void *missing = dlsym(loader, "clNoSuchFunction");
    clGetPlatformIDs(0, NULL, &count);
    probe("an error from before a call", missing);
}
#else
void look_up(void);
int main(void) { look_up(); }
#endif
