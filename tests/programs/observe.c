/* Prints what a program can see of its surroundings. Tracing must not change a line. */
#include "idle.h"
#include <CL/cl_ext.h>
#include <errno.h>
#include <signal.h>

#define SHOW(call) printf("%s = %d\n", #call, call)

/* Shows both query forms, and whether an event's times can be read. Runs one kernel if there is a queue. */
static void show_queue(cl_command_queue queue, cl_int error) {
    printf("queue: error %d\n", error);
    if (!queue) return;
    cl_command_queue_properties bits = 99;
    cl_queue_properties list[16] = {0};
    size_t size = 99;
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, 0, NULL, &size));
    printf("bits %lu in %zu bytes\n", bits, size);
    size = 0;
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size));
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, size, list, NULL));
    printf("list of %zu bytes:", size);
    for (size_t i = 0; i < LENGTH(list); i++) printf(" %lx", list[i]);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 1, list, NULL));

    Lane lane = lane_on(queue, "tiny", 0);
    cl_event event;
    cl_ulong time = 0;
    launch(lane, &event);
    OK(clFinish(queue));
    drop_lane(lane);
    SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    printf("has a time: %d\n", time != 0);
    OK(clReleaseEvent(event));
}

static void queue_bits(void) {
    setup();
    const cl_command_queue_properties choices[] = {0, CL_QUEUE_PROFILING_ENABLE, 0,
                                                   CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1ul << 20};
    for (size_t i = 0; i < LENGTH(choices); i++) {
        cl_int error;
        cl_command_queue queue = clCreateCommandQueue(context, device, choices[i], &error);
        show_queue(queue, error);
    }
}

static void queue_lists(void) {
    setup();
    const cl_queue_properties *lists[] = {
        NULL,
        (cl_queue_properties[]){0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, 0, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        (cl_queue_properties[]){CL_QUEUE_PRIORITY_KHR, CL_QUEUE_PRIORITY_LOW_KHR, 0},
        (cl_queue_properties[]){CL_QUEUE_INDEX_INTEL, 0, CL_QUEUE_PROPERTIES, 0, CL_QUEUE_FAMILY_INTEL, 0, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, 0, CL_QUEUE_KERNEL_BATCHING_ARM, CL_TRUE, 0},
    };
    for (size_t i = 0; i < LENGTH(lists); i++) {
        cl_int error;
        cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, lists[i], &error);
        show_queue(queue, error);
    }
}

/* With FIRST = 2 also a missing wait list, which some real drivers do not survive. */
static void bad_arguments(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_command_queue queue = lane.queue;
    cl_event untouched = (cl_event)0x1234;
    size_t sizes[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    cl_int error = 0;
    SHOW(clEnqueueNDRangeKernel(queue, lane.kernel, 7, NULL, sizes, NULL, 0, NULL, &untouched));
    SHOW(clEnqueueNDRangeKernel(queue, lane.kernel, -1u, NULL, sizes, sizes, 0, NULL, NULL));
    if (first == 2) SHOW(clEnqueueMarkerWithWaitList(queue, 3, NULL, NULL));
    SHOW(clEnqueueReadBuffer(queue, lane.buffer, CL_TRUE, BUFFER_BYTES, 8, sizes, 0, NULL, NULL));
    SHOW(clEnqueueMarker(queue, NULL));
    SHOW(clSetKernelArg(lane.kernel, 99, 4, sizes));
    SHOW(!clEnqueueMapBuffer(queue, lane.buffer, CL_TRUE, CL_MAP_READ, BUFFER_BYTES, 8, 0, NULL, NULL, NULL));
    SHOW((clCreateBuffer(context, CL_MEM_READ_WRITE, 0, NULL, &error), error));
    SHOW(untouched == (cl_event)0x1234);
}

static void show_counts(Lane lane, cl_event event) {
    cl_uint counts[5];
    OK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof *counts, &counts[0], NULL));
    OK(clGetCommandQueueInfo(lane.queue, CL_QUEUE_REFERENCE_COUNT, sizeof *counts, &counts[1], NULL));
    OK(clGetKernelInfo(lane.kernel, CL_KERNEL_REFERENCE_COUNT, sizeof *counts, &counts[2], NULL));
    OK(clGetMemObjectInfo(lane.buffer, CL_MEM_REFERENCE_COUNT, sizeof *counts, &counts[3], NULL));
    OK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof *counts, &counts[4], NULL));
    printf("event %u queue %u kernel %u buffer %u context %u\n", counts[0], counts[1], counts[2], counts[3], counts[4]);
}

/* After each way of learning that commands are done. With FIRST = 1, once the driver has let go of them too. */
static void reference_counts(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    for (int way = 0; way < 4; way++) {
        cl_event event;
        int result;
        for (int i = 0; i < 5; i++) launch(lane, NULL);
        launch(lane, &event);
        OK(clFlush(lane.queue));
        if (way == 0) OK(clFinish(lane.queue));
        if (way == 1) OK(clWaitForEvents(1, &event));
        if (way == 2) OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, 4, &result, 0, NULL, NULL));
        OK(clFlush(lane.queue)); /* Until then, Clover counts the read as in flight. */
        while (way == 3 && status_of(event) != CL_COMPLETE) {
        }
        if (first) wait_until_idle();
        show_counts(lane, event);
        OK(clReleaseEvent(event));
    }
}

static _Atomic int callbacks_run;

static void on_build(cl_program built, void *text) { printf("%s %d\n", (char *)text, built == program); }

static void on_event(cl_event event, cl_int status, void *expected) {
    printf("event callback %d %d\n", event == *(cl_event *)expected, status);
    callbacks_run++;
}

static void on_destroy(cl_mem buffer, void *expected) {
    printf("destructor callback %d\n", buffer == expected);
    callbacks_run++;
}

static void callbacks(void) {
    setup();
    OK(clBuildProgram(program, 1, &device, "", on_build, "build callback"));
    Lane lane = new_lane("tiny", 0, 0);
    cl_event event;
    launch(lane, &event);
    OK(clSetEventCallback(event, CL_COMPLETE, on_event, &event));
    OK(clSetMemObjectDestructorCallback(lane.buffer, on_destroy, lane.buffer));
    OK(clFinish(lane.queue));
    while (callbacks_run < 1) usleep(1000);
    OK(clReleaseEvent(event));
    drop_lane(lane);
    while (callbacks_run < 2) usleep(1000);
}

static void show_signals(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        putchar(action.sa_handler == SIG_DFL ? '.' : action.sa_handler == SIG_IGN ? 'i' : 'h');
        putchar(sigismember(&blocked, number) ? 'b' : ' ');
    }
    putchar('\n');
}

/* A signal that every thread of the program blocks must stay pending, and not reach a thread of the tracer. */
static void signals(void) {
    show_signals();
    setup();
    run_kernels(3);
    show_signals();
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &user, NULL);
    kill(getpid(), SIGUSR1);
    usleep(50000);
    SHOW(sigwaitinfo(&user, NULL));
}

/* Enough calls to make the tracer write to its files. */
static void error_number(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    errno = EDOM;
    for (int i = 0; i < 100000; i++) clSetKernelArg(lane.kernel, 1, sizeof i, &i);
    SHOW(errno);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(queue_bits), MODE(queue_lists), MODE(bad_arguments), MODE(reference_counts), MODE(callbacks),
                    MODE(signals), MODE(error_number));
}
