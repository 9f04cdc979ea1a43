/* Ordinary work, spread over queues, threads and devices in different ways. */
#include "common.h"

/* FIRST kernels on one queue. */
static void kernels(void) {
    setup();
    run_kernels(first);
}

static pthread_barrier_t gate;

/* Seven commands on a queue of its own: write, kernel, map, unmap, marker, barrier, read. Only the write has an event.
 */
static void *seven_commands(void *unused) {
    Lane lane = new_lane("spin", second, 0);
    char host[BUFFER_BYTES] = {0};
    cl_event written;
    pthread_barrier_wait(&gate);
    OK(clEnqueueWriteBuffer(lane.queue, lane.buffer, CL_FALSE, 0, sizeof host, host, 0, NULL, &written));
    launch_after(lane, written, NULL);
    void *mapped =
        clEnqueueMapBuffer(lane.queue, lane.buffer, CL_TRUE, CL_MAP_READ, 0, sizeof host, 0, NULL, NULL, NULL);
    OK(clEnqueueUnmapMemObject(lane.queue, lane.buffer, mapped, 0, NULL, NULL));
    OK(clEnqueueMarkerWithWaitList(lane.queue, 0, NULL, NULL));
    OK(clEnqueueBarrierWithWaitList(lane.queue, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));
    OK(clReleaseEvent(written));
    drop_lane(lane);
    return unused;
}

static void waves_of(int threads) {
    setup();
    pthread_barrier_init(&gate, NULL, threads);
    for (long done = 0; done < first; done += threads) in_threads(threads, seven_commands);
}

/* FIRST threads, four at a time, each with seven commands; the kernel takes SECOND steps. */
static void mixed(void) { waves_of(4); }

/* The same, one thread at a time. */
static void one_by_one(void) { waves_of(1); }

static cl_command_queue shared_queue;

static void *share(void *unused) {
    OK(clRetainCommandQueue(shared_queue));
    Lane lane = lane_on(shared_queue, "tiny", 0);
    pthread_barrier_wait(&gate);
    for (long i = 1; i <= first; i++) {
        launch(lane, NULL);
        if (i % 10 == 0 || i == first) OK(clFinish(lane.queue));
    }
    drop_lane(lane);
    return unused;
}

/* Four threads launch FIRST kernels each on one in-order queue. */
static void shared(void) {
    setup();
    shared_queue = MAKE(clCreateCommandQueue, context, device, 0);
    pthread_barrier_init(&gate, NULL, 4);
    in_threads(4, share);
}

/* Three kernels and a wait, FIRST times, with a pause of SECOND microseconds between. */
static void paced(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    for (long i = 0; i < first; i++) {
        for (int k = 0; k < 3; k++) launch(lane, NULL);
        OK(clFinish(lane.queue));
        usleep(second);
    }
}

/* Ten rounds of markers and barriers on two queues with the properties FIRST, after kernels of SECOND steps. */
static void syncs(void) {
    setup();
    Lane own = new_lane("spin", second, first), other = new_lane("spin", second, first);
    for (int round = 0; round < 10; round++) {
        cl_event events[2];
        launch(own, NULL);
        OK(clEnqueueMarkerWithWaitList(own.queue, 0, NULL, NULL));
        launch(own, NULL);
        OK(clEnqueueBarrierWithWaitList(own.queue, 0, NULL, NULL));
        for (int i = 0; i < 2; i++) launch(other, &events[i]);
        OK(clFlush(other.queue));
        OK(clEnqueueMarkerWithWaitList(own.queue, 1, &events[0], NULL));
        OK(clEnqueueBarrierWithWaitList(own.queue, 2, events, NULL));
        OK(clFinish(own.queue));
        for (int i = 0; i < 2; i++) OK(clReleaseEvent(events[i]));
    }
}

/* FIRST kernels of SECOND steps at once, on an out-of-order queue. */
static void out_of_order(void) {
    setup();
    Lane lane = new_lane("spin", second, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (long i = 0; i < first; i++) launch(lane, NULL);
    OK(clFinish(lane.queue));
}

/* Device number n, from 1, runs n kernels on each of three queues. */
static void run_on_each(const cl_device_id *devices, cl_uint count) {
    for (cl_uint i = 0; i < count; i++) {
        build_on(devices[i], KERNELS);
        for (int queue = 0; queue < 3; queue++) run_kernels(i + 1);
    }
}

static void every_device(void) {
    cl_device_id devices[16];
    run_on_each(devices, all_devices(devices));
}

/* A device, and two parts of it. */
static void sub_devices(void) {
    cl_device_id devices[3] = {first_device()};
    cl_device_partition_property halves[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, 0, 0};
    OK(clCreateSubDevices(devices[0], halves, 2, devices + 1, NULL));
    run_on_each(devices, 3);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(kernels), MODE(mixed), MODE(one_by_one), MODE(shared), MODE(paced), MODE(syncs),
                    MODE(out_of_order), MODE(every_device), MODE(sub_devices));
}
