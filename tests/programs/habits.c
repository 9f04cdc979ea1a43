/* Programs to report on. */
#include "common.h"

#include <limits.h>
#include <signal.h>

/* Launches and reads back, round after round. */
static void rounds(void) {
    setup();
    Lane lane = new_lane("spin", 200000, 0);
    for (int i = 0, result; i < 40; i++) {
        launch(lane, NULL);
        OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    }
}

static _Atomic bool is_done;

static void *watch(void *unused) {
    for (cl_bool is_up; !is_done;) {
        usleep(20000);
        OK(clGetDeviceInfo(device, CL_DEVICE_AVAILABLE, sizeof is_up, &is_up, NULL));
    }
    return unused;
}

/* Runs `spin` ten times with FIRST steps, beside a thread that holds up nothing and ends last. */
static void watched(void) {
    pthread_t watcher;
    setup();
    Lane lane = new_lane("spin", first, 0);
    OK(pthread_create(&watcher, NULL, watch, NULL));
    for (int i = 0; i < 10; i++) launch(lane, NULL);
    OK(clFinish(lane.queue));
    is_done = true;
    pthread_join(watcher, NULL);
}

static void *kill_later(void *unused) {
    usleep(1000 * first);
    raise(SIGKILL);
    return unused;
}

/* Waits for a launch behind a user event that is never set, until it is killed after FIRST ms. */
static void hangs(void) {
    pthread_t killer;
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    launch_after(lane, MAKE(clCreateUserEvent, context), NULL);
    OK(pthread_create(&killer, NULL, kill_later, NULL));
    clFinish(lane.queue);
}

/* Launches FIRST kernels. If SECOND is 1, a command on another queue is pending all along. */
static void service(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0), other = new_lane("tiny", 0, 0);
    cl_event gate = MAKE(clCreateUserEvent, context);
    if (second) launch_after(other, gate, NULL);
    for (long i = 1; i <= first; i++) {
        launch(lane, NULL);
        if (i % 20 == 0) OK(clFinish(lane.queue));
    }
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(other.queue));
}

static void launch_and_wait(Lane lane, long rounds) {
    for (long i = 0; i < rounds; i++) {
        launch(lane, NULL);
        OK(clFinish(lane.queue));
    }
}

/* Launches `spin`, and waits for each launch of `lane` until that ends. Returns how many calls and commands ran
 * meanwhile. Flushes make those many on a busy machine too, where waits are slow. */
static long launch_beside_spin(Lane lane, long steps) {
    cl_event event;
    Lane other = new_lane("spin", steps, 0);
    launch(other, &event);
    OK(clFlush(other.queue));
    long slices = 0;
    for (; status_of(event) > CL_COMPLETE; slices += 1000) {
        launch_and_wait(lane, 100);
        for (int i = 0; i < 700; i++) OK(clFlush(lane.queue));
    }
    return slices;
}

/* Waits for each launch of `tiny`: SECOND times, then beside `spin`, and SECOND times more. `spin` takes FIRST steps,
 * and then twice as many each time, until it has spanned more than a report holds back. */
static void persistent(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    launch_and_wait(lane, second);
    long steps = first;
    while (launch_beside_spin(lane, steps) < 90000) steps = steps > INT_MAX / 2 ? INT_MAX : 2 * steps;
    launch_and_wait(lane, second);
}

static void fails_to_build(void) {
    const char *source = "kernel void k() { misspelt(); }";
    setup();
    clBuildProgram(MAKE(clCreateProgramWithSource, context, 1, &source, NULL), 1, &device, "", NULL, NULL);
}

static void fails_after_a_wait(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    launch(lane, NULL);
    OK(clFinish(lane.queue));
    clSetKernelArg(lane.kernel, 99, sizeof lane.buffer, &lane.buffer);
    drop_lane(lane);
}

/* Runs `tiny` from two programs that differ in one build option. */
static void namesakes(void) {
    const char *source = KERNELS, *options[] = {"-DA -DRADIUS=3", "-DA -DRADIUS=5"};
    setup();
    for (size_t i = 0; i < LENGTH(options); i++) {
        program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
        OK(clBuildProgram(program, 1, &device, options[i], NULL, NULL));
        run_kernels(1);
    }
}

static cl_ulong time_of(cl_event event, cl_profiling_info what) {
    cl_ulong ns;
    OK(clGetEventProfilingInfo(event, what, sizeof ns, &ns, NULL));
    return ns;
}

/* Launches `spin` with FIRST steps and `tiny`, SECOND times each, and prints each one's own duration. */
static void timed(void) {
    setup();
    Lane lanes[] = {new_lane("spin", first, CL_QUEUE_PROFILING_ENABLE), new_lane("tiny", 0, CL_QUEUE_PROFILING_ENABLE)};
    for (long i = 0; i < 2 * second; i++) {
        cl_event event;
        launch(lanes[i % 2], &event);
        OK(clWaitForEvents(1, &event));
        cl_ulong ns = time_of(event, CL_PROFILING_COMMAND_END) - time_of(event, CL_PROFILING_COMMAND_START);
        printf("%s %lu\n", i % 2 ? "tiny" : "spin", (unsigned long)ns);
        OK(clReleaseEvent(event));
    }
}

/* Leaves the device idle: for a sleep of 200 ms, for a build, and for a user event that is set after 100 ms. */
static void idles(void) {
    const char *source = KERNELS;
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    launch(lane, NULL);
    OK(clFinish(lane.queue));
    usleep(200000);
    OK(clBuildProgram(MAKE(clCreateProgramWithSource, context, 1, &source, NULL), 1, &device, "-DA", NULL, NULL));
    launch(lane, NULL);
    OK(clFinish(lane.queue));
    cl_event gate = MAKE(clCreateUserEvent, context);
    launch_after(lane, gate, NULL);
    usleep(100000);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(lane.queue));
}

/* `tiny` on one device waits for a long `spin` on another. A shorter `spin` on a third bounds nothing. */
static void chain(void) {
    cl_device_id ids[16];
    const char *source = KERNELS;
    check(all_devices(ids) < 3, "looking for three devices");
    context = MAKE(clCreateContext, NULL, 3, ids, NULL, NULL);
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    OK(clBuildProgram(program, 3, ids, "", NULL, NULL));
    Lane lanes[3];
    for (int i = 0; i < 3; i++)
        lanes[i] = lane_on(MAKE(clCreateCommandQueue, context, ids[i], 0), i ? "spin" : "tiny", first / (i * i + 1));
    cl_event slow;
    launch(lanes[0], NULL);
    OK(clFinish(lanes[0].queue));
    launch(lanes[1], &slow);
    launch(lanes[2], NULL);
    launch_after(lanes[0], slow, NULL);
    for (int i = 0; i < 3; i++) OK(clFinish(lanes[i].queue));
}

/* Prints the nanoseconds from each of FIRST waits to its kernel's line in the named pipe `feed`. */
static void fed(void) {
    char line[4096];
    FILE *feed = fopen("feed", "r");
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    for (int i = 0; i < first; i++) {
        launch(lane, NULL);
        OK(clFinish(lane.queue));
        double waited = now_ns();
        check(!fgets(line, sizeof line, feed), "reading the feed");
        printf("%.0f\n", now_ns() - waited);
        usleep(1000 * (i % 23));
    }
    fclose(feed);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(rounds), MODE(watched), MODE(hangs), MODE(service), MODE(fails_to_build), MODE(namesakes),
                    MODE(timed), MODE(idles), MODE(chain), MODE(fed), MODE(persistent), MODE(fails_after_a_wait));
}
