/* Leaves an OpenCL call without returning from it, and then runs 10 kernels. */
#include "common.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

static sigjmp_buf before_the_call;
static void *page;

static void jump_back(int number) { siglongjmp(before_the_call, number); }

/* Its calls are further down the stack than the one that was left, whose frame it does not overwrite. */
static __attribute__((noinline)) void later_work(void) {
    volatile char room[1 << 16];
    room[0] = 10;
    run_kernels(room[0]);
}

static void on_fault(void (*handler)(int)) {
    page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
}

/* The driver writes its answer to the read-only page. */
static void faulting_call(void) { OK(clGetDeviceInfo(device, CL_DEVICE_VENDOR, 4096, page, NULL)); }

static void try_faulting_call(void) {
    if (!sigsetjmp(before_the_call, 1)) faulting_call();
}

/* Jumps out of FIRST calls, from its handler of SIGSEGV. */
static void by_jump(void) {
    setup();
    on_fault(jump_back);
    for (long i = 0; i < first; i++) try_faulting_call();
    later_work();
}

static void *with_handler_stack(void *memory) {
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = 1 << 18}, NULL);
    try_faulting_call();
    later_work();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    return NULL;
}

/* The handler's stack is a part of the main thread's, and so above that of the thread which makes the call. */
static void on_second_thread(void (*handler)(int)) {
    setup();
    on_fault(handler);
    char handler_stack[1 << 18];
    pthread_t thread;
    OK(pthread_create(&thread, NULL, with_handler_stack, handler_stack));
    pthread_join(thread, NULL);
}

static void from_another_stack(void) { on_second_thread(jump_back); }

/* Makes a jump of its own, and lets the call go on. */
static void mend_page(int number) {
    jmp_buf here;
    if (!setjmp(here)) longjmp(here, number);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void stays(void) {
    setup();
    on_fault(mend_page);
    faulting_call();
    later_work();
}

static void stays_on_another_stack(void) { on_second_thread(mend_page); }

static void (*in_callback)(void);

static void on_deleted(cl_mem buffer, void *unused) {
    OK(!buffer || unused);
    in_callback();
}

/* Has the driver run `work` in a callback, inside clReleaseMemObject. */
static void with_callback(void (*work)(void)) {
    setup();
    on_fault(jump_back);
    in_callback = work;
    cl_mem buffer = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, 4, NULL);
    OK(clSetMemObjectDestructorCallback(buffer, on_deleted, NULL));
    if (!sigsetjmp(before_the_call, 1)) OK(clReleaseMemObject(buffer));
    later_work();
}

/* As the error of an interpreter's function does. */
static void raise_error(void) { jump_back(1); }

static void from_a_callback(void) { with_callback(raise_error); }

static void from_a_call_in_a_callback(void) { with_callback(faulting_call); }

static void catch_and_go_on(void) {
    try_faulting_call();
    OK(clRetainProgram(program));
}

static void into_a_callback(void) { with_callback(catch_and_go_on); }

/* Says so, and waits for an event that nobody sets. */
static void wait_for_ever(void) {
    cl_event never = MAKE(clCreateUserEvent, context);
    printf("waiting %d\n", getpid());
    clWaitForEvents(1, &never);
}

/* Gives up a wait at SIGTERM. */
static void jumps_in_a_wait(void) {
    setup();
    signal(SIGTERM, jump_back);
    if (!sigsetjmp(before_the_call, 1)) wait_for_ever();
    later_work();
}

static void exit_at_once(int number) { exit(number == 0); }

/* Exits from a wait at SIGTERM. The later work is an exit handler's. */
static void exits_in_a_wait(void) {
    setup();
    run_kernels(1);
    atexit(later_work);
    signal(SIGTERM, exit_at_once);
    wait_for_ever();
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(by_jump), MODE(from_another_stack), MODE(stays), MODE(stays_on_another_stack),
                    MODE(from_a_callback), MODE(from_a_call_in_a_callback), MODE(into_a_callback),
                    MODE(jumps_in_a_wait), MODE(exits_in_a_wait));
}
