/* Programs to report on. Each habit does one job, with its fault if FIRST is 1 and without it if FIRST is 0. */
#include "common.h"

enum { ROUNDS = 40, LONG = 200000, PIECES = 512 };

static void waits(void) {
    setup();
    Lane lane = new_lane("spin", LONG / 2, 0);
    for (int i = 0; i < 4 * ROUNDS; i++) {
        launch(lane, NULL);
        if (first) OK(clFinish(lane.queue));
    }
    OK(clFinish(lane.queue));
}

static void tiny_kernels(void) {
    setup();
    Lane lane = new_lane("spin", first ? 10 : LONG, 0);
    for (int i = 0; i < 2 * PIECES; i++) launch(lane, NULL);
    OK(clFinish(lane.queue));
}

static void tiny_transfers(void) {
    static char data[BUFFER_BYTES];
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    size_t piece = first ? sizeof data / PIECES : sizeof data;
    for (size_t at = 0; at < sizeof data; at += piece)
        OK(clEnqueueWriteBuffer(lane.queue, lane.buffer, CL_FALSE, at, piece, data + at, 0, NULL, NULL));
    OK(clFinish(lane.queue));
}

/* Without the fault, each build has other options. */
static void builds(void) {
    const char *source = KERNELS, *options[] = {"-DA", "-DB", "-DC"};
    setup();
    for (size_t i = 0; i < LENGTH(options); i++) {
        program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
        OK(clBuildProgram(program, 1, &device, options[first ? 0 : i], NULL, NULL));
    }
    run_kernels(1);
}

/* Launches and reads back, round after round. The fault has `renew` run before each. */
static void rounds(void (*renew)(Lane *)) {
    setup();
    Lane lane = new_lane("spin", LONG, 0);
    for (int i = 0; i < ROUNDS; i++) MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, BUFFER_BYTES, NULL);
    for (int i = 0, steps = LONG, result; i < ROUNDS; i++) {
        if (first) renew(&lane);
        OK(clSetKernelArg(lane.kernel, 0, sizeof lane.buffer, &lane.buffer));
        OK(clSetKernelArg(lane.kernel, 1, sizeof steps, &steps));
        launch(lane, NULL);
        OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    }
    OK(clFinish(lane.queue));
}

static void renew_buffer(Lane *lane) {
    OK(clReleaseMemObject(lane->buffer));
    lane->buffer = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, BUFFER_BYTES, NULL);
}

static void renew_queue(Lane *lane) {
    OK(clReleaseCommandQueue(lane->queue));
    lane->queue = MAKE(clCreateCommandQueue, context, device, 0);
}

static void renew_kernel(Lane *lane) {
    OK(clReleaseKernel(lane->kernel));
    lane->kernel = MAKE(clCreateKernel, program, "spin");
}

static void buffers(void) { rounds(renew_buffer); }
static void queues(void) { rounds(renew_queue); }
static void kernels(void) { rounds(renew_kernel); }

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
    return RUN_MODE(MODE(waits), MODE(tiny_kernels), MODE(tiny_transfers), MODE(builds), MODE(buffers), MODE(queues),
                    MODE(kernels), MODE(timed), MODE(idles), MODE(chain), MODE(fed));
}
