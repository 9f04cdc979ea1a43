/* Loops of short launches, of the shapes that sampling could get wrong. FIRST is the number of launches. */
#include "common.h"

#include "../../interceptor/include/clscope.h"

enum { BATCH = 500 };

static void launch_sized(Lane lane, int steps, size_t items) {
    OK(clSetKernelArg(lane.kernel, 1, sizeof steps, &steps));
    OK(clEnqueueNDRangeKernel(lane.queue, lane.kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

static void loop(int (*steps)(long), size_t (*items)(long)) {
    setup();
    Lane lane = new_lane("spin", 0, 0);
    for (long i = 0; i < first; i++) {
        launch_sized(lane, steps(i), items(i));
        if (i % BATCH == BATCH - 1) OK(clFinish(lane.queue));
    }
    OK(clFinish(lane.queue));
    drop_lane(lane);
}

static int even_steps(__attribute__((unused)) long i) { return 5000; }
static int beat_steps(long i) { return i % 8 ? 5000 : 30000; }
static int long_beat_steps(long i) { return i % (second > 1 ? second : 20) ? 2000 : 150000; }
static int late_steps(long i) { return i < first * 7 / 10 ? 5000 : 15000; }
static int spike_steps(long i) { return i % 1000 == 999 ? 200000000 : 5000; }
static size_t one_item(__attribute__((unused)) long i) { return 1; }
static size_t three_sizes(long i) { return i % 40 == 0 ? 300 : i % 3 ? 1 : 20; }
static size_t all_sizes(long i) { return 1 + i * 7919 % 1000; }

static void even(void) { loop(even_steps, one_item); }
static void beat(void) { loop(beat_steps, one_item); }
/* One launch in 20, or in SECOND, is long. */
static void long_beat(void) { loop(long_beat_steps, one_item); }
static void late(void) { loop(late_steps, one_item); }
static void spikes(void) { loop(spike_steps, one_item); }
static void sizes(void) { loop(even_steps, three_sizes); }
static void many_sizes(void) { loop(even_steps, all_sizes); }

/* Prints the nanoseconds of all its enqueue calls. Half-way through it sleeps for SECOND milliseconds. */
static void own_clock(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    double enqueue_ns = 0;
    for (long i = 0; i < first; i++) {
        double start = now_ns();
        launch(lane, NULL);
        enqueue_ns += now_ns() - start;
        if (i % BATCH == BATCH - 1) OK(clFinish(lane.queue));
        if (i == (first + BATCH) / 2) usleep(second * 1000);
    }
    printf("%.0f\n", enqueue_ns);
}

/* SECOND launches of the first burst take 7 ms. That follows the first 32, since each launch is waited for. */
static void interrupted(void) {
    setup();
    Lane lane = new_lane("spin", 0, 0);
    for (long i = 0; i < first; i++) {
        launch_sized(lane, i >= 36 && i < 36 + second ? 7000000 : 0, 1);
        OK(clFinish(lane.queue));
    }
    drop_lane(lane);
}

/* Each launch is waited for, by a blocking write if SECOND is 2, and the last 60 take 8 ms. */
static void turns_long(void) {
    setup();
    Lane lane = new_lane("spin", 0, 0);
    for (long i = 0; i < first; i++) {
        launch_sized(lane, i < first - 60 ? 0 : 8000000, 1);
        if (second == 2) OK(clEnqueueWriteBuffer(lane.queue, lane.buffer, CL_TRUE, 0, 4, &(int){0}, 0, NULL, NULL));
        if (second != 2) OK(clFinish(lane.queue));
    }
    drop_lane(lane);
}

/* Uploads through mappings of 64 bytes, and one in 500 of 8 MB. */
static void mappings(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_mem x = MAKE(clCreateBuffer, context, 0, 8000000, NULL);
    for (long i = 1; i <= first; i++) {
        size_t size = i % 500 ? 64 : 8000000;
        void *mapped = MAKE(clEnqueueMapBuffer, lane.queue, x, CL_TRUE, CL_MAP_WRITE, 0, size, 0, NULL, NULL);
        OK(clEnqueueUnmapMemObject(lane.queue, x, mapped, 0, NULL, NULL));
    }
    OK(clFinish(lane.queue));
    drop_lane(lane);
}

/* Many `tiny`, with a rare copy and a frequent, long `spin` between them. Each `tiny` is a new kernel object. */
static void mixed(void) {
    setup();
    Lane lane = new_lane("spin", 150000, 0);
    for (long i = 0; i < first; i++) {
        Lane tiny = lane_on(lane.queue, "tiny", 0);
        launch(tiny, NULL);
        OK(clReleaseKernel(tiny.kernel));
        OK(clReleaseMemObject(tiny.buffer));
        if (i % 20 == 0) launch(lane, NULL);
        if (i % 250 == 0) OK(clEnqueueCopyBuffer(lane.queue, lane.buffer, lane.buffer, 0, 64, 8, 0, NULL, NULL));
        if (i % 10 == 9) OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, 4, &(int){0}, 0, NULL, NULL));
    }
    drop_lane(lane);
}

static void *make_spin(void *lane) {
    *(Lane *)lane = lane_on(((Lane *)lane)->queue, "spin", 0);
    return NULL;
}

/* Runs a lane's kernel once, and releases all but its queue. */
static void launch_and_release(Lane lane) {
    launch(lane, NULL);
    OK(clFinish(lane.queue));
    OK(clReleaseKernel(lane.kernel));
    OK(clReleaseMemObject(lane.buffer));
}

/* Each launch has a new kernel object, which may get the last one's handle. One in three is `spin`, made by another
 * thread, and the others are `tiny`. At the end, an argument of a new `spin` is wrong. */
static void new_kernels(void) {
    setup();
    Lane lane = {.queue = MAKE(clCreateCommandQueue, context, device, 0)};
    for (long i = 0; i < first; i++) {
        pthread_t thread;
        if (i % 3) lane = lane_on(lane.queue, "tiny", 0);
        if (i % 3 == 0 && !pthread_create(&thread, NULL, make_spin, &lane)) pthread_join(thread, NULL);
        launch_and_release(lane);
    }
    make_spin(&lane);
    clSetKernelArg(lane.kernel, 99, sizeof first, &first);
}

/* The program is built again with other options after each third of the launches, each of which has a new kernel. */
static void rebuilt(void) {
    setup();
    cl_command_queue queue = MAKE(clCreateCommandQueue, context, device, 0);
    for (long i = 0; i < first; i++) {
        if (i && i % (first / 3) == 0) OK(clBuildProgram(program, 0, NULL, i > first / 2 ? "-DB" : "-DA", NULL, NULL));
        launch_and_release(lane_on(queue, "tiny", 0));
    }
}

/* One kernel, launched once from one line for each three times from another. */
static void two_lines(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    size_t one = 1;
    for (long i = 0; i < first; i++) {
        if (i % 4 == 0) OK(clEnqueueNDRangeKernel(lane.queue, lane.kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
        if (i % 4 != 0) launch_sized(lane, 0, 1);
        if (i % BATCH == BATCH - 1) OK(clFinish(lane.queue));
    }
    drop_lane(lane);
}

/* Each of FIRST frames launches one kernel of 20 sizes. */
static void many_kinds(void) {
    setup();
    Lane lane = new_lane("spin", 0, 0);
    for (long i = 0; i < first; i++) {
        for (size_t items = 1; items <= 20; items++) launch_sized(lane, 5000, items);
        OK(clFinish(lane.queue));
    }
    drop_lane(lane);
}

/* After 40 kinds that come once and many short launches, one in 5 of FIRST launches of a new kind takes 2 ms.
 * SECOND short launches come before each. */
static void late_kind(void) {
    setup();
    Lane tiny = new_lane("tiny", 0, 0), lane = lane_on(tiny.queue, "spin", 0);
    for (size_t items = 2; items < 42; items++) launch_sized(tiny, 0, items);
    for (int i = 0; i < 300; i++) launch_sized(tiny, 0, 1);
    for (long i = 0; i < first; i++) {
        for (long other = 0; other < second; other++) launch_sized(tiny, 0, 1);
        launch_sized(lane, i % 5 == 4 ? 2000000 : 5000, 1);
        OK(clFinish(lane.queue));
    }
}

/* Ends without exit handlers, after FIRST launches that are each followed by a blocking write. */
static void cut_short(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    for (long i = 0; i < first; i++) {
        launch(lane, NULL);
        OK(clEnqueueWriteBuffer(lane.queue, lane.buffer, CL_TRUE, 0, 4, &(int){0}, 0, NULL, NULL));
    }
    _exit(0);
}

/* The same kernel and size take 5 µs outside any range, 10 µs in `frame`, and twice 30 µs in its `solve`. */
static void ranges(void) {
    setup();
    Lane lane = new_lane("spin", 0, 0);
    for (long i = 0; i < first; i++) {
        launch_sized(lane, 5000, 1);
        clscope_range_begin("frame");
        clscope_range_begin("solve");
        for (int step = 0; step < 2; step++) launch_sized(lane, 30000, 1);
        clscope_range_end();
        launch_sized(lane, 10000, 1);
        clscope_range_end();
        OK(clFinish(lane.queue));
    }
    drop_lane(lane);
}

/* An event that ends as `gate` does. A command that waits for a user event itself is always timed. */
static cl_event behind(cl_event gate) {
    cl_event marker;
    OK(clEnqueueMarkerWithWaitList(MAKE(clCreateCommandQueue, context, device, 0), 1, &gate, &marker));
    return marker;
}

/* One launch after the first FIRST fails, for a user event's sake. With SECOND it is polled, and else awaited. */
static void fail(bool is_direct) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    for (long i = 0; i < first; i++) launch(lane, NULL);
    cl_event gate = MAKE(clCreateUserEvent, context), event;
    launch_after(lane, is_direct ? gate : behind(gate), &event);
    OK(clSetUserEventStatus(gate, -1));
    while (second && status_of(event) > CL_COMPLETE) usleep(100);
    if (!second) clWaitForEvents(1, &event);
    OK(clFinish(lane.queue));
}

static void failure(void) { fail(true); }
static void indirect_failure(void) { fail(false); }

static Lane shared_lane;
static cl_event shared_gate;

static void *intrude(void *unused) {
    usleep(100000);
    launch(shared_lane, NULL);
    OK(clSetUserEventStatus(shared_gate, CL_COMPLETE));
    return unused;
}

/* A second thread launches while the first is inside the last of FIRST blocking reads. Then come ten more launches. */
static void second_thread(void) {
    setup();
    Lane lane = shared_lane = new_lane("tiny", 0, 0);
    shared_gate = MAKE(clCreateUserEvent, context);
    pthread_t thread = 0;
    for (long i = 1; i <= first; i++) {
        cl_event event, gate = i == first ? behind(shared_gate) : NULL;
        const cl_event *waits = gate ? &gate : NULL;
        if (gate) pthread_create(&thread, NULL, intrude, NULL);
        OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, 4, &(int){0}, gate != NULL, waits, &event));
        OK(clReleaseEvent(event));
    }
    pthread_join(thread, NULL);
    for (int i = 0; i < 10; i++) launch(lane, NULL);
    OK(clFinish(lane.queue));
}

/* Ends in a wait for a launch that never runs. */
static void stuck(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    for (long i = 0; i < first; i++) launch(lane, NULL);
    launch_after(lane, MAKE(clCreateUserEvent, context), NULL);
    alarm(1);
    clFinish(lane.queue);
}

/* Makes FIRST launches without waiting for them, pauses, and ends in a wait for something else. */
static void stuck_later(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    for (long i = 0; i < first; i++) launch(lane, NULL);
    usleep(200000);
    cl_event never = MAKE(clCreateUserEvent, context);
    alarm(1);
    clWaitForEvents(1, &never);
}

static void *one_thread(void *unused) {
    Lane lane = new_lane("tiny", 0, 0);
    for (int i = 0; i < first; i++) {
        launch_sized(lane, i, 1);
        if (i % 1000 == 999) clSetKernelArg(lane.kernel, 99, sizeof i, &i);
    }
    OK(clFinish(lane.queue));
    drop_lane(lane);
    return unused;
}

/* SECOND threads, each of which gets one argument in a thousand wrong. */
static void threads(void) {
    setup();
    in_threads(second, one_thread);
}

/* Asks for every event, on a queue with the properties SECOND, and prints all that it can tell from them. */
static void own_events(void) {
    setup();
    Lane lane = new_lane("tiny", 0, second);
    long with_times = 0, on_its_queue = 0, same_properties = 0;
    for (long i = 0; i < first; i++) {
        cl_event event;
        cl_command_queue queue;
        cl_ulong end, properties;
        launch(lane, &event);
        OK(clWaitForEvents(1, &event));
        with_times += !clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
        OK(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL));
        OK(clGetCommandQueueInfo(lane.queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
        on_its_queue += queue == lane.queue;
        same_properties += properties == (cl_ulong)second;
        OK(clReleaseEvent(event));
    }
    printf("%ld %ld %ld\n", with_times, on_its_queue, same_properties);
    drop_lane(lane);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(even), MODE(beat), MODE(long_beat), MODE(late), MODE(sizes), MODE(many_sizes), MODE(mixed),
                    MODE(spikes), MODE(stuck), MODE(two_lines), MODE(threads), MODE(own_events), MODE(many_kinds),
                    MODE(ranges), MODE(failure), MODE(second_thread), MODE(indirect_failure), MODE(stuck_later),
                    MODE(interrupted), MODE(turns_long), MODE(mappings), MODE(new_kernels), MODE(rebuilt),
                    MODE(late_kind), MODE(cut_short), MODE(own_clock));
}
