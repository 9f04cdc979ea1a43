/* A layer that does only what no sampling tracer can leave out, for a program with one thread and one queue. It reads
 * the cycle counter around the calls that are not quick, and counts launches by kernel and size. It times large
 * uploads, and a burst of $MINIMAL_BURST commands in every $MINIMAL_CYCLE. It decides nothing, and writes nothing. */
#include "layer.h"

enum { SLOTS = 4096, MOST_HELD = 1024, LARGE_BYTES = 2 << 20 };

static volatile uint64_t durations[SLOTS], names[SLOTS], counts[SLOTS];
static long calls, commands, burst, cycle, held;
static cl_event events[MOST_HELD];
static bool may_switch, is_profiling;

static size_t slot(uint64_t word) { return word * 0x9e3779b97f4a7c15 >> 52; }

#define TIMED(call)                                                                                                    \
    ({                                                                                                                 \
        uint64_t start = tick();                                                                                       \
        __auto_type result = next->call;                                                                               \
        durations[calls++ % SLOTS] = tick() - start;                                                                   \
        result;                                                                                                        \
    })

/* Counts a command, and says where its event goes. */
static cl_event *prepare(cl_command_queue queue, uint64_t work, bool is_long, cl_event *wanted) {
    bool is_timed = (commands++ % cycle < burst || is_long) && held < MOST_HELD;
    counts[slot(work)]++;
    if (may_switch && is_profiling != is_timed && (is_timed || wanted))
        next->clSetCommandQueueProperty(queue, CL_QUEUE_PROFILING_ENABLE, is_profiling = is_timed, NULL);
    return is_timed ? &events[held++] : wanted;
}

/* Gives the program its event too. After a wait, asks for the times of the commands so far. */
static cl_int conclude(cl_int result, cl_event *event, cl_event *wanted, bool has_waited) {
    if (wanted && event != wanted) next->clRetainEvent(*wanted = *event);
    for (cl_ulong time; has_waited && held; next->clReleaseEvent(events[--held]))
        for (cl_uint point = CL_PROFILING_COMMAND_QUEUED; point <= CL_PROFILING_COMMAND_END; point++)
            next->clGetEventProfilingInfo(events[held - 1], point, sizeof time, &time, NULL);
    return result;
}

static cl_int run(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                  const size_t *global, const size_t *local, cl_uint count, const cl_event *list, cl_event *wanted) {
    cl_event *event = prepare(queue, names[slot((uintptr_t)kernel)] + global[0], false, wanted);
    cl_int error = TIMED(clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, list, event));
    return conclude(error, event, wanted, false);
}

static cl_int upload(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                     const void *from, cl_uint count, const cl_event *list, cl_event *wanted) {
    cl_event *event = prepare(queue, size, size >= LARGE_BYTES, wanted);
    cl_int error = TIMED(clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, from, count, list, event));
    return conclude(error, event, wanted, false);
}

static cl_int download(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *to,
                       cl_uint count, const cl_event *list, cl_event *wanted) {
    cl_event *event = prepare(queue, size, false, wanted);
    cl_int error = TIMED(clEnqueueReadBuffer(queue, buffer, blocks, offset, size, to, count, list, event));
    return conclude(error, event, wanted, blocks);
}

static cl_int finish(cl_command_queue queue) { return conclude(TIMED(clFinish(queue)), NULL, NULL, true); }

static cl_command_queue make_queue(cl_context in, cl_device_id on, cl_command_queue_properties asked, cl_int *error) {
    char vendor[256] = "";
    next->clGetDeviceInfo(on, CL_DEVICE_VENDOR, sizeof vendor, vendor, NULL);
    may_switch = strstr(vendor, "NVIDIA");
    is_profiling = true;
    return next->clCreateCommandQueue(in, on, asked | CL_QUEUE_PROFILING_ENABLE, error);
}

static cl_kernel make_kernel(cl_program of, const char *name, cl_int *error) {
    cl_kernel kernel = TIMED(clCreateKernel(of, name, error));
    names[slot((uintptr_t)kernel)] = name[0] + (strlen(name) << 32);
    return kernel;
}

static cl_mem make_buffer(cl_context in, cl_mem_flags flags, size_t size, void *host, cl_int *error) {
    return TIMED(clCreateBuffer(in, flags, size, host, error));
}

static cl_int release_kernel(cl_kernel kernel) { return TIMED(clReleaseKernel(kernel)); }
static cl_int release_buffer(cl_mem buffer) { return TIMED(clReleaseMemObject(buffer)); }

static cl_int set_callback(cl_event event, cl_int status, void (*function)(cl_event, cl_int, void *), void *data) {
    return TIMED(clSetEventCallback(event, status, function, data));
}

static void install(void) {
    burst = atol(getenv("MINIMAL_BURST"));
    cycle = atol(getenv("MINIMAL_CYCLE"));
    own.clEnqueueNDRangeKernel = run;
    own.clEnqueueWriteBuffer = upload;
    own.clEnqueueReadBuffer = download;
    own.clFinish = finish;
    own.clCreateCommandQueue = make_queue;
    own.clCreateKernel = make_kernel;
    own.clCreateBuffer = make_buffer;
    own.clReleaseKernel = release_kernel;
    own.clReleaseMemObject = release_buffer;
    own.clSetEventCallback = set_callback;
}
