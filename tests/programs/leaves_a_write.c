/* Its signal handler exits or jumps while the tracer writes this thread's records out. Link it with -rdynamic. */
#include "common.h"

#include "../../interceptor/include/clscope.h"
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/prctl.h>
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

/* While this is set, the tracer's own thread stops as it takes its name, which is the first thing that it does. */
static atomic_bool is_collector_held;

int prctl(int option, ...) {
    va_list list;
    va_start(list, option);
    long argument = va_arg(list, long);
    va_end(list);
    while (option == PR_SET_NAME && is_collector_held) usleep(1000);
    return (int)syscall(SYS_prctl, option, argument, 0L, 0L, 0L);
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

static void make_calls(void) {
    for (cl_uint i = 0, count; i < 10000; i++) OK(clGetPlatformIDs(0, NULL, &count));
}

static void calls_in_a_callback(cl_event event, cl_int status, void *unused) {
    OK(!event || status || unused);
    make_calls();
}

static void then_calls_back(void) {
    static cl_event event;
    if (!sigsetjmp(before_the_calls, 1)) {
        setup();
        event = MAKE(clCreateUserEvent, context);
        OK(clSetEventCallback(event, CL_COMPLETE, calls_in_a_callback, NULL));
        fill_slabs(jump_back);
    }
    OK(clSetUserEventStatus(event, CL_COMPLETE));
}

static void then_annotates(void) {
    by_jump();
    for (int i = 0; i < 10000; i++) {
        clscope_range_begin("later");
        clscope_range_end();
    }
}

static void then_jumps_and_exits(void) {
    by_jump();
    if (!sigsetjmp(before_the_calls, 1)) jump_back(1);
    exit(0);
}

static void *calls_on_a_thread(void *unused) {
    make_calls();
    return unused;
}

static void then_starts_a_thread(void) {
    by_jump();
    in_threads(1, calls_on_a_thread);
}

static void then_collects(void) {
    is_collector_held = true;
    by_jump();
    is_collector_held = false;
    sleep(2); /* It waits a second for the lock. */
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(by_exit), MODE(by_jump), MODE(then_calls_back), MODE(then_annotates),
                    MODE(then_jumps_and_exits), MODE(then_starts_a_thread), MODE(then_collects));
}
