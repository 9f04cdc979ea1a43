/* Runs 100 kernels, waits for them, and comes to a bad end. */
#include "common.h"
#include <signal.h>
#include <sys/resource.h>

/* SECOND picks the wait: 1 is clFinish, 2 clWaitForEvents, 3 a blocking read. */
static void work(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_event last;
    int result;
    for (int i = 1; i <= 100; i++) launch(lane, i == 100 ? &last : NULL);
    if (second == 1) OK(clFinish(lane.queue));
    if (second == 2) OK(clWaitForEvents(1, &last));
    if (second == 3) OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, 4, &result, 0, NULL, NULL));
}

static void by_signal(void) {
    work();
    signal(first, SIG_DFL);
    raise(first);
}

static void by_abort(void) {
    work();
    abort();
}

static void by_exit(void) {
    work();
    _exit(first);
}

static void on_complete(cl_event event, cl_int status, void *told) {
    OK(!event || status);
    *(_Atomic bool *)told = true;
}

/* Learns of the end of 100 more kernels from a callback alone. FIRST then picks its end: 0 is abort,
 * 1 exit, 2 _exit, 3 quick_exit and 4 exec. */
static void after_callback(void) {
    work();
    Lane lane = new_lane("tiny", 0, 0);
    cl_event last;
    _Atomic bool told = false;
    OK(clFinish(lane.queue));
    for (int i = 1; i <= 100; i++) launch(lane, i == 100 ? &last : NULL);
    OK(clSetEventCallback(last, CL_COMPLETE, on_complete, &told));
    OK(clFlush(lane.queue));
    while (!told) continue;
    if (first == 1) exit(0);
    if (first == 2) _exit(0);
    if (first == 3) quick_exit(0);
    if (first == 4) execlp("true", "true", NULL);
    abort();
}

/* Waits for 100 more kernels through another queue, in the way of OpenCL 1.0. */
static void after_other_queue(void) {
    work();
    Lane lane = new_lane("tiny", 0, 0), other = new_lane("tiny", 0, 0);
    cl_event last;
    for (int i = 1; i <= 99; i++) launch(lane, i == 99 ? &last : NULL);
    OK(clFlush(lane.queue));
    OK(clEnqueueWaitForEvents(other.queue, 1, &last));
    launch(other, NULL);
    OK(clFinish(other.queue));
    abort();
}

static void *wait_for_ever(void *number) {
    Lane lane = new_lane("spin", 1, 0);
    cl_event event;
    launch_after(lane, MAKE(clCreateUserEvent, context), &event);
    printf("waiting %d\n", getpid());
    OK(number ? clWaitForEvents(1, &event) : clFinish(lane.queue));
    return NULL;
}

/* Two threads each wait for a `spin` that never ends, in clFinish and in clWaitForEvents. */
static void hangs(void) {
    work();
    in_threads(2, wait_for_ever);
}

/* Waits for a line on stdin, runs 100 more kernels, and says so. */
static void survives(void) {
    work();
    puts("ready");
    getchar();
    run_kernels(100);
    puts("done");
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(by_signal), MODE(by_abort), MODE(by_exit), MODE(after_callback), MODE(after_other_queue),
                    MODE(hangs), MODE(survives));
}
