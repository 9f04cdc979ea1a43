/* Runs FIRST launches of `spin`, each of SECOND steps, waits for them, and ends in one of several ways. */
#include "common.h"
#include <signal.h>

static Lane work(void) {
    setup();
    Lane lane = new_lane("spin", second, 0);
    for (long i = 0; i < first; i++) launch(lane, NULL);
    OK(clFinish(lane.queue));
    return lane;
}

/* Nothing that is enqueued after this ever runs. */
static void block(Lane lane) {
    cl_event never = MAKE(clCreateUserEvent, context);
    OK(clEnqueueMarkerWithWaitList(lane.queue, 1, &never, NULL));
}

static void nothing(void) { work(); }

static void marker(void) { block(work()); }

static void unmap(void) {
    Lane lane = work();
    void *mapped = MAKE(clEnqueueMapBuffer, lane.queue, lane.buffer, CL_TRUE, CL_MAP_READ, 0, 64, 0, NULL, NULL);
    block(lane);
    OK(clEnqueueUnmapMemObject(lane.queue, lane.buffer, mapped, 0, NULL, NULL));
}

static void same_kernel(void) {
    Lane lane = work();
    block(lane);
    launch(lane, NULL);
}

static void other_kernel(void) {
    Lane lane = work();
    block(lane);
    launch(lane_on(lane.queue, "tiny", 0), NULL);
}

static void killed(void) {
    work();
    raise(SIGKILL);
}

static void crashes(void) {
    unmap();
    raise(SIGKILL);
}

static void crashes_when_idle(void) {
    nothing();
    raise(SIGKILL);
}

static void fails(void) {
    work();
    exit(3);
}

static void is_refused(void) {
    Lane lane = work();
    OK(!clEnqueueNDRangeKernel(lane.queue, NULL, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
}

static void departs(void) {
    work();
    _exit(0);
}

static void departs_in_error(void) {
    work();
    _exit(3);
}

static void execs(void) {
    work();
    execlp("true", "true", NULL);
}

static void crashes_after_a_failed_exec(void) {
    work();
    execl("missing", "missing", NULL);
    raise(SIGKILL);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(nothing), MODE(marker), MODE(unmap), MODE(same_kernel), MODE(other_kernel), MODE(killed),
                    MODE(crashes), MODE(crashes_when_idle), MODE(fails), MODE(is_refused), MODE(departs),
                    MODE(departs_in_error), MODE(execs), MODE(crashes_after_a_failed_exec));
}
