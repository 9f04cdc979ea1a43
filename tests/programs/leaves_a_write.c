/* Its signal handler exits or jumps while the tracer writes this thread's records out. Link it with -rdynamic. */
#include "common.h"
#include <dlfcn.h>
#include <setjmp.h>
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

static sigjmp_buf before_the_calls;

static void exit_at_once(int number) {
    is_armed = false;
    exit(number - SIGTERM);
}

static void jump_back(int number) {
    is_armed = false;
    siglongjmp(before_the_calls, number);
}

static void fill_slabs(void (*handler)(int)) {
    setup();
    run_kernels(10);
    signal(SIGTERM, handler);
    is_armed = true;
    for (cl_uint i = 0, count; i < 1000000; i++) OK(clGetPlatformIDs(0, NULL, &count));
    exit(1);
}

static void by_exit(void) { fill_slabs(exit_at_once); }

static void by_jump(void) {
    if (!sigsetjmp(before_the_calls, 1)) fill_slabs(jump_back);
    run_kernels(10);
}

int main(int argc, char **argv) { return RUN_MODE(MODE(by_exit), MODE(by_jump)); }
