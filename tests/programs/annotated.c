/* Uses clscope.h, and gives capture windows something to count. */
#include "common.h"

#include "../../interceptor/include/clscope.h"
#include <sys/wait.h>

/* The launch's global size is its number, which shows in the trace. */
static void launch_numbered(Lane lane, size_t number) {
    OK(clEnqueueNDRangeKernel(lane.queue, lane.kernel, 1, NULL, &number, NULL, 0, NULL, NULL));
}

static void ranges(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    clscope_name_queue(lane.queue, "physics \"é\"");
    for (int frame = 0; frame < 3; frame++) {
        clscope_range_begin("frame");
        launch(lane, NULL);
        clscope_range_begin("solve");
        launch(lane, NULL);
        launch(lane, NULL);
        OK(clFinish(lane.queue));
        clscope_range_end();
        clscope_range_end();
    }
    puts("done");
}

/* Three rounds of FIRST launches each, in a range around them all. */
static void long_ranges(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    clscope_range_begin("all");
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 1000; i++) launch(lane, NULL);
        clscope_range_begin("round");
        for (long i = 0; i < first; i++) launch(lane, NULL);
        OK(clFinish(lane.queue));
        clscope_range_end();
    }
    clscope_range_end();
}

static void misuses(void) {
    setup();
    clscope_range_end();
    clscope_name_queue(NULL, "nothing");
    clscope_range_begin(NULL);
    clscope_range_end();
    clscope_resume();
    clscope_range_begin("left open");
    run_kernels(1);
}

/* Launches 1 and 4 are captured. The queue and the kernel of the last are made during the pause. */
static void pauses(void) {
    setup();
    Lane early = new_lane("tiny", 0, 0);
    launch_numbered(early, 1);
    clscope_pause();
    clscope_pause();
    launch_numbered(early, 2);
    OK(clFinish(early.queue));
    drop_lane(early);
    Lane late = new_lane("spin", 77, 0);
    clscope_range_begin("unseen");
    for (long i = 0; i < first; i++) launch_numbered(late, 3);
    OK(clFinish(late.queue));
    clscope_range_end();
    clscope_resume();
    launch_numbered(late, 4);
    OK(clFinish(late.queue));
}

static void forks_paused(void) {
    clscope_pause();
    if (fork()) {
        wait(NULL);
        return;
    }
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    launch_numbered(lane, 1);
    clscope_resume();
    launch_numbered(lane, 2);
    OK(clFinish(lane.queue));
}

static void *count_launches(void *unused) {
    Lane lane = new_lane("tiny", 0, 0);
    for (long number = 1; number <= first; number++) launch_numbered(lane, number);
    OK(clFinish(lane.queue));
    return unused;
}

/* Each of SECOND threads makes FIRST launches, and no other enqueue. */
static void counts(void) {
    setup();
    in_threads(second, count_launches);
}

/* Launches every 10 ms for FIRST milliseconds. */
static void ticks(void) {
    double start = now_ns();
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    while (now_ns() - start < first * 1e6) {
        launch(lane, NULL);
        OK(clFinish(lane.queue));
        usleep(10000);
    }
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(ranges), MODE(long_ranges), MODE(misuses), MODE(pauses), MODE(forks_paused), MODE(counts),
                    MODE(ticks));
}
