/* Callbacks that call OpenCL and release objects. Each calls clRetainDevice once, which nothing else here does. */
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include "idle.h"
#include <malloc.h>

static _Atomic long runs;

static void ran(void) {
    OK(clRetainDevice(device));
    runs++;
}

static void on_error(const char *message, const void *info, size_t size, void *data) {
    printf("%s %s %d\n", message, (char *)data, !info && !size);
    ran();
}

static void on_end(void *object, void *expected) {
    printf("end %d\n", object == expected);
    ran();
}

static void native(void *arguments) {
    printf("native %d\n", *(int *)arguments);
    ran();
}

static void free_shared(cl_command_queue queue, cl_uint count, void **pointers, void *expected) {
    printf("free %u %d\n", count, queue == expected);
    clSVMFree(context, pointers[0]);
    ran();
}

static void release_event(cl_event event, cl_int status, void *unused) {
    OK(status);
    (void)unused;
    ran();
    OK(clReleaseEvent(event));
}

/* Seven callbacks, one of each kind but the build's. */
static void every_kind(void) {
    setup();
    cl_context noisy = MAKE(clCreateContext, NULL, 1, &device, on_error, "data");
    clCreateBuffer(noisy, CL_MEM_READ_WRITE, 0, NULL, NULL);
    Lane lane = new_lane("tiny", 0, 0);
    int argument = 7;
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
    cl_event event;
    OK(clEnqueueNativeKernel(lane.queue, native, &argument, sizeof argument, 0, NULL, NULL, 0, NULL, NULL));
    OK(clEnqueueSVMFree(lane.queue, 1, &shared, free_shared, lane.queue, 0, NULL, &event));
    OK(clRetainEvent(event));
    OK(clSetEventCallback(event, CL_COMPLETE, release_event, NULL));
    OK(clFinish(lane.queue));
    while (runs < 4) status_of(event);
    OK(clSetMemObjectDestructorCallback(lane.buffer, (void *)on_end, lane.buffer));
    OK(clSetProgramReleaseCallback(program, (void *)on_end, program));
    OK(clSetContextDestructorCallback(noisy, (void *)on_end, noisy));
    drop_lane(lane);
    OK(clReleaseProgram(program));
    OK(clReleaseContext(noisy));
    printf("refused %d\n", clSetContextDestructorCallback(context, NULL, NULL));
}

static void release_program(cl_program built, void *unused) {
    (void)unused;
    ran();
    OK(clReleaseProgram(built));
}

/* A build that fails and, if FIRST is 2, a link. Their callbacks drop the last reference. */
static void builds(void) {
    device = first_device();
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    const char *source = "#error";
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    printf("built %d\n", clBuildProgram(program, 0, NULL, "-DONE=1", release_program, NULL));
    if (first != 2) return;
    setup();
    MAKE(clLinkProgram, context, 0, NULL, "", 1, &program, release_program, NULL);
}

static void ignore_build(__attribute__((unused)) cl_program built, __attribute__((unused)) void *data) {}

static cl_program broken_program(void) {
    const char *source = "#error";
    return MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
}

static cl_int link_one(cl_program part, const char *options) {
    cl_int error;
    clLinkProgram(context, 0, NULL, options, 1, &part, ignore_build, NULL, &error);
    return error;
}

/* A callback comes after its program's release, during the next build (FIRST = 1) or link (2) with that callback. */
static void late_callback(void) {
    setup();
    cl_program broken = broken_program();
    OK(clBuildProgram(program, 0, NULL, "-late", ignore_build, NULL));
    OK(clReleaseProgram(program));
    printf("built %d\n", first == 1 ? clBuildProgram(broken, 0, NULL, "", ignore_build, NULL) : link_one(broken, ""));
}

static void build_another(cl_program failed, void *data) {
    static bool has_run;
    if (has_run) return;
    has_run = true;
    OK(clReleaseProgram(failed));
    const char *source = KERNELS;
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    OK(clBuildProgram(program, 0, NULL, "", build_another, data));
}

/* The callback of a failed build releases the program and builds another, which may get its address. */
static void fallback(void) {
    setup();
    printf("built %d\n", clBuildProgram(broken_program(), 0, NULL, "", build_another, NULL));
}

static void *link_in_pair(void *index) {
    int error = link_one((long)index < first ? broken_program() : program, "-pair");
    if (error) printf("linked %d\n", error);
    return NULL;
}

/* Two links at once with the same callback, of which FIRST fail. */
static void paired_links(void) {
    setup();
    in_threads(2, link_in_pair);
}

/* A link that fails, with a callback. */
static void failed_link(void) {
    setup();
    const char *source = "void absent(void); kernel void caller() { absent(); }";
    cl_program part = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    OK(clCompileProgram(part, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    printf("linked %d\n", link_one(part, ""));
}

/* Prints the bytes by which the heap grows for each of FIRST builds and contexts, each with its own user_data. */
static void repeated(void) {
    setup();
    size_t before = mallinfo2().uordblks;
    for (long i = 0; i < first; i++) {
        OK(clBuildProgram(program, 0, NULL, "", ignore_build, (void *)i));
        OK(clReleaseContext(MAKE(clCreateContext, NULL, 1, &device, on_error, (void *)i)));
    }
    printf("%f\n", ((double)mallinfo2().uordblks - before) / first);
}

/* An event whose callback drops the last reference to it, during a wait (FIRST = 1) or a poll (2). A kernel's event
 * would be kept alive by a tracer, so it is a marker's. */
static void last_reference(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_event event;
    OK(clEnqueueMarkerWithWaitList(lane.queue, 0, NULL, &event));
    OK(clSetEventCallback(event, CL_COMPLETE, release_event, NULL));
    if (first == 1) OK(clWaitForEvents(1, &event));
    while (!runs) status_of(event);
    printf("released\n");
}

static void launch_next(cl_event event, cl_int status, void *lane) {
    OK(status);
    (void)event;
    launch(*(Lane *)lane, NULL);
    ran();
}

/* FIRST times, a kernel whose callback launches another. A tracer asks about the event before the program does. */
static void chained(void) {
    setup();
    Lane lead = new_lane("tiny", 0, 0), follow = lane_on(lead.queue, "spin", 1);
    for (long i = 0; i < first; i++) {
        cl_event event;
        launch(lead, &event);
        OK(clSetEventCallback(event, CL_COMPLETE, launch_next, &follow));
        OK(clFinish(lead.queue));
        while (runs <= i) status_of(event);
        OK(clReleaseEvent(event));
    }
    OK(clFinish(lead.queue));
    printf("%ld launched\n", runs);
}

/* A command outlasts the program's references, so whoever holds its event last ends the context. */
static void outlived(void) {
    setup();
    Lane lane = new_lane("spin", 20000000, 0);
    OK(clSetContextDestructorCallback(context, (void *)on_end, context));
    launch(lane, NULL);
    drop_lane(lane);
    OK(clReleaseProgram(program));
    OK(clReleaseContext(context));
    while (!runs) usleep(1000);
    wait_until_idle(); /* PoCL may still be freeing the context, which must not meet the exit. */
}

static void launch_many(cl_event event, cl_int status, void *lane) {
    OK(status);
    (void)event;
    for (int i = 0; i < 3000; i++) launch(*(Lane *)lane, NULL);
    ran();
}

/* A callback launches more than a tracer would leave uncollected. rusticl holds the event's lock meanwhile. */
static void flooding(void) {
    setup();
    Lane lane = new_lane("spin", 1, 0);
    cl_event event;
    launch(lane, &event);
    OK(clSetEventCallback(event, CL_COMPLETE, launch_many, &lane));
    OK(clFlush(lane.queue));
    while (!runs) usleep(1000);
    OK(clFinish(lane.queue));
    puts("done");
}

#define TWENTY(DO) FIVE(DO, 1) FIVE(DO, 2) FIVE(DO, 3) FIVE(DO, 4)
#define FIVE(DO, tens) DO(tens##0) DO(tens##1) DO(tens##2) DO(tens##3) DO(tens##4)
#define DEFINE(n)                                                                                                      \
    static void add_##n(cl_event event, cl_int status, void *sum) {                                                    \
        *(_Atomic long *)sum += event && status == CL_COMPLETE ? (n) : -1;                                             \
        ran();                                                                                                         \
    }                                                                                                                  \
    static void native_##n(void *sum) { **(long **)sum += (n); }                                                       \
    static void built_##n(cl_program built, void *text) { printf("%d %d %s\n", n, built == program, (char *)text); }   \
    static void erred_##n(const char *message, const void *info, size_t size, void *text) {                            \
        printf("%d ", n);                                                                                              \
        on_error(message, info, size, text);                                                                           \
    }
TWENTY(DEFINE)

static void build_and_err(void (*built)(cl_program, void *), void (*erred)(const char *, const void *, size_t, void *),
                          char *text) {
    OK(clBuildProgram(program, 0, NULL, "", built, text));
    clCreateBuffer(MAKE(clCreateContext, NULL, 1, &device, erred, text), CL_MEM_READ_WRITE, 0, NULL, NULL);
}

static void many_lasting_functions(void) {
    setup();
#define BUILD_AND_ERR(n) build_and_err(built_##n, erred_##n, "text " #n);
    for (int i = 0; i < 2; i++) {
        TWENTY(BUILD_AND_ERR)
    }
}

/* Runs twenty native kernels, FIRST times each. */
static void many_native_kernels(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    long sum = 0, *argument = &sum;
#define RUN_NATIVE(n)                                                                                                  \
    OK(clEnqueueNativeKernel(lane.queue, native_##n, &argument, sizeof argument, 0, NULL, NULL, 0, NULL, NULL));
    for (long i = 0; i < first; i++) {
        TWENTY(RUN_NATIVE)
    }
    OK(clFinish(lane.queue));
    printf("%ld\n", sum);
}

static uintptr_t expected_data;

static void check_data(uintptr_t data) { runs += data == expected_data; }
static void built_last(__attribute__((unused)) cl_program built, void *data) { check_data((uintptr_t)data); }

static void erred_last(const char *message, const void *info, size_t size, void *data) {
    if (message && !info && !size) check_data((uintptr_t)data);
}

/* After twenty other functions, FIRST builds and contexts each have their own user_data. With SECOND it fills 64 bits.
 * Ends by printing how many callbacks got the right one, and the bytes by which the heap grew for each round. */
static void repeated_last(void) {
    many_lasting_functions();
    runs = 0;
    size_t before = mallinfo2().uordblks;
    for (long i = 0; i < first; i++) {
        expected_data = second ? i * 0x9e3779b97f4a7c15 : (uintptr_t)-i;
        OK(clBuildProgram(program, 0, NULL, "", built_last, (void *)expected_data));
        cl_context noisy = MAKE(clCreateContext, NULL, 1, &device, erred_last, (void *)expected_data);
        clCreateBuffer(noisy, CL_MEM_READ_WRITE, 0, NULL, NULL);
        OK(clReleaseContext(noisy));
    }
    printf("%ld %f\n", runs, ((double)mallinfo2().uordblks - before) / first);
}

static void call_back(void (*function)(cl_event, cl_int, void *), void *data) {
    cl_event event = MAKE(clCreateUserEvent, context);
    long before = runs;
    OK(clSetEventCallback(event, CL_COMPLETE, function, data));
    OK(clSetUserEventStatus(event, CL_COMPLETE));
    while (runs == before) status_of(event);
}

/* Twenty functions are each called back twice, and add their own number to a sum of their own. */
static void many_functions(void) {
    setup();
    static _Atomic long sums[50];
#define CALL_BACK(n) call_back(add_##n, &sums[n]);
    for (int i = 0; i < 2; i++) {
        TWENTY(CALL_BACK)
    }
    for (int i = 0; i < 50; i++) printf("%ld ", sums[i]);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(every_kind), MODE(builds), MODE(last_reference), MODE(chained), MODE(outlived), MODE(flooding),
                    MODE(many_functions), MODE(late_callback), MODE(failed_link), MODE(repeated),
                    MODE(many_lasting_functions), MODE(paired_links), MODE(fallback), MODE(repeated_last),
                    MODE(many_native_kernels));
}
