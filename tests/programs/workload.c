/* The benchmark's workloads. FIRST is the number of operations per thread, SECOND the number of threads.
 * Each prints JSON: the nanoseconds per operation and thread, and the process's peak memory.
 * With $TURNS set, the work is done again for each line of input. That names the processor for a single thread. */
#include "common.h"

#include <CL/cl_icd.h>
#include <sched.h>

enum { BATCH = 500 };

static pthread_barrier_t gate;
static _Atomic long busy_ns;
static int processor = -1;

static void report(double ns) {
    char line[256];
    long peak_kb = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak_kb);
    fclose(status);
    printf("{\"ns\": %.2f, \"peak_mb\": %.2f}\n", ns, peak_kb * 1024 / 1e6);
}

/* Where the driver's memory lies moves its speed by about a percent. Each variant would always get the same places. */
static void shift_heap(void) {
    static void *volatile kept;
    for (int i = 0; getenv("TURNS") && i < 8; i++) kept = malloc(1 + (size_t)now_ns() * 2654435761u % 2039);
    (void)kept;
}

static void measure(void *(*work)(void *)) {
    shift_heap();
    setup();
    pthread_barrier_init(&gate, NULL, second);
    do {
        busy_ns = 0;
        in_threads(second, work);
        report((double)busy_ns / second / first);
        fflush(stdout);
    } while (getenv("TURNS") && scanf("%d", &processor) == 1);
}

static double start_together(void) {
    if (second == 1 && processor >= 0) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(processor, &only);
        OK(sched_setaffinity(0, sizeof only, &only));
    }
    pthread_barrier_wait(&gate);
    return now_ns();
}

/* The program times its own calls with the cycle counter, and keeps nothing. No tracer can add less. */
static void *time_arguments(void *unused) {
    Lane lane = new_lane("tiny", 0, 0);
    double start = start_together();
    for (int i = 0; i < first; i++) {
        tick();
        clSetKernelArg(lane.kernel, 1, sizeof i, &i);
        tick();
    }
    busy_ns += (long)(now_ns() - start);
    drop_lane(lane);
    return unused;
}

static void *set_arguments(void *unused) {
    Lane lane = new_lane("tiny", 0, 0);
    double start = start_together();
    for (int i = 0; i < first; i++) clSetKernelArg(lane.kernel, 1, sizeof i, &i);
    busy_ns += (long)(now_ns() - start);
    drop_lane(lane);
    return unused;
}

/* With `profile`, the program times its own kernels: what the driver alone charges for that is the floor. */
static void *launch_batches(void *unused, bool profile, bool with_events) {
    shift_heap();
    Lane lane = new_lane("tiny", 0, profile ? CL_QUEUE_PROFILING_ENABLE : 0);
    cl_event events[BATCH];
    launch(lane, NULL);
    OK(clFinish(lane.queue));
    double start = start_together();
    for (long left = first; left > 0; left -= BATCH) {
        long count = left < BATCH ? left : BATCH;
        for (long i = 0; i < count; i++) launch(lane, with_events ? &events[i] : NULL);
        OK(clFinish(lane.queue));
        for (long i = 0; with_events && i < count; i++) {
            cl_ulong time;
            for (cl_profiling_info point = CL_PROFILING_COMMAND_QUEUED; profile && point <= CL_PROFILING_COMMAND_END;
                 point++)
                OK(clGetEventProfilingInfo(events[i], point, sizeof time, &time, NULL));
            OK(clReleaseEvent(events[i]));
        }
    }
    busy_ns += (long)(now_ns() - start);
    drop_lane(lane);
    return unused;
}

static void *launch_plainly(void *unused) { return launch_batches(unused, false, false); }
static void *launch_with_events(void *unused) { return launch_batches(unused, false, true); }
static void *launch_profiled(void *unused) { return launch_batches(unused, true, true); }

static void calls(void) { measure(set_arguments); }
static void timed_calls(void) { measure(time_arguments); }
static void launches(void) { measure(launch_plainly); }
static void launches_with_events(void) { measure(launch_with_events); }
static void profiled_launches(void) { measure(launch_profiled); }

/* The nanoseconds that a launch takes longer through the loader, and so through any tracer, than straight into the
 * driver. Both ways take turns in one process, which leaves out what differs between processes. If SECOND is 2,
 * each launch has an event. */
static void added_to_launches(void) {
    enum { TURN = 100 };
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_icd_dispatch *driver = *(cl_icd_dispatch **)lane.queue;
    cl_event event = NULL, *wanted = second == 2 ? &event : NULL;
    size_t one = 1;
    double added_ns = 0;
    /* The first four turns warm up. Each way comes first in every other pair of turns. */
    for (long turn = 0; turn < 4 + 2 * first / TURN; turn++) {
        bool is_direct = (turn + 1) / 2 % 2;
        __auto_type enqueue = is_direct ? driver->clEnqueueNDRangeKernel : clEnqueueNDRangeKernel;
        double start = now_ns();
        for (int i = 0; i < TURN; i++) {
            OK(enqueue(lane.queue, lane.kernel, 1, NULL, &one, NULL, 0, NULL, wanted));
            if (wanted) OK(driver->clReleaseEvent(event));
        }
        OK(clFinish(lane.queue));
        if (turn >= 4) added_ns += (is_direct ? -1 : 1) * (now_ns() - start);
    }
    report(added_ns / first);
    drop_lane(lane);
}

static void *one_kernel(void *unused) {
    run_kernels(1);
    return unused;
}

/* FIRST threads in all, SECOND at a time, each with a queue of its own. */
static void in_short_threads(void *(*work)(void *)) {
    setup();
    double start = now_ns();
    for (long done = 0; done < first; done += second) in_threads(second, work);
    report((now_ns() - start) / first);
}

static void short_threads(void) { in_short_threads(one_kernel); }

/* A request is 200 events: 183 arguments set, 8 launches with their kernels, and a wait. */
static void serve_request(Lane lane) {
    for (int i = 0; i < 183; i++) {
        OK(clSetKernelArg(lane.kernel, 1, sizeof i, &i));
        if (i % 23 == 0) launch(lane, NULL);
    }
    OK(clFinish(lane.queue));
}

static void *serve_requests(void *unused) {
    Lane lane = new_lane("tiny", 0, 0);
    double start = start_together();
    for (long i = 0; i < first; i++) serve_request(lane);
    busy_ns += (long)(now_ns() - start);
    drop_lane(lane);
    return unused;
}

static void requests(void) { measure(serve_requests); }

static void *one_request(void *unused) {
    Lane lane = new_lane("tiny", 0, 0);
    serve_request(lane);
    drop_lane(lane);
    return unused;
}

static void requests_in_threads(void) { in_short_threads(one_request); }

/* The least that a program can do with a device. */
static void start_up(void) {
    double start = now_ns();
    first_device();
    report(now_ns() - start);
}

/* What one read of the cycle counter costs here. */
static void counter_reads(void) {
    double start = now_ns();
    for (long i = 0; i < first; i++) tick();
    report((now_ns() - start) / first);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(calls), MODE(timed_calls), MODE(launches), MODE(profiled_launches), MODE(short_threads),
                    MODE(requests), MODE(requests_in_threads), MODE(launches_with_events), MODE(start_up),
                    MODE(counter_reads), MODE(added_to_launches));
}
