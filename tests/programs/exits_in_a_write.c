/* Its signal handler exits while the tracer writes this thread's records out. Link it with -rdynamic. */
#include "common.h"
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/syscall.h>

static _Thread_local bool is_armed;

long syscall(long number, ...) {
    long a[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < LENGTH(a); i++) a[i] = va_arg(list, long);
    va_end(list);
    if (is_armed && number == SYS_pwrite64) raise(SIGTERM);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static void exit_at_once(int number) {
    is_armed = false;
    exit(number - SIGTERM);
}

int main(void) {
    setup();
    run_kernels(10);
    signal(SIGTERM, exit_at_once);
    is_armed = true;
    for (cl_uint i = 0, count; i < 1000000; i++) OK(clGetPlatformIDs(0, NULL, &count));
    return 1;
}
