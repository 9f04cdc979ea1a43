/* The mock's settings, from the environment, and its log. */
#include "mock.h"
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

Settings settings;

static const char *text(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value ? value : otherwise;
}

static long number(const char *name, const char *otherwise) { return atol(text(name, otherwise)); }

void read_settings(void) {
    settings = (Settings){
        .platforms = number("MOCK_PLATFORMS", "1"), /* up to 2 */
        .devices = number("MOCK_DEVICES", "1"),     /* up to 4 on each platform, all with one name */
        .version = number("MOCK_VERSION", "30"),    /* 12 is OpenCL 1.2 */
        .refuse_profiling = number("MOCK_REFUSE_PROFILING", "0"),
        .refuse_events = number("MOCK_REFUSE_EVENTS", "0"), /* an enqueue that asks for one gets CL_INVALID_EVENT */
        .forget_plain_list = number("MOCK_FORGET_PLAIN_LIST", "0"), /* {0} or a priority reads back as none */
        .strict_polls = number("MOCK_STRICT_POLLS", "0"), /* aborts on a status query that would flush a queue */
        /* How many arguments kernels say they have. With any, the first is memory, and launches log their sub-buffers.
         */
        .arguments = number("MOCK_ARGUMENTS", "0"),
        /* The name of a platform to pose as, whose events only the main thread may ask about. */
        .one_thread = text("MOCK_ONE_THREAD", NULL),
        .platform_name = text("MOCK_PLATFORM_NAME", NULL), /* the same without that limit */

        /* A kernel takes KERNEL_NS, plus ITEM_NS per work item. One named `spin` adds its argument 1, in ns. */
        .kernel_ns = number("MOCK_KERNEL_NS", "20000"),
        .item_ns = number("MOCK_ITEM_NS", "0"),
        .latency_ns = number("MOCK_LATENCY_NS", "5000"), /* from enqueue to the earliest start */
        .bytes_per_us = number("MOCK_BYTES_PER_US", "10000"),
        .enqueue_ns = number("MOCK_ENQUEUE_NS", "0"),   /* what every enqueue call takes */
        .timing_ns = number("MOCK_TIMING_NS", "0"),     /* what an event of a profiling queue adds to its enqueue */
        .query_ns = number("MOCK_QUERY_NS", "0"),       /* what each query for a timestamp takes */
        .stall_every = number("MOCK_STALL_EVERY", "0"), /* of so many enqueue calls, the last takes STALL_NS more */
        .stall_ns = number("MOCK_STALL_NS", "0"),
        .stall_fails = number("MOCK_STALL_FAILS", "0"),    /* and then returns CL_OUT_OF_RESOURCES */
        .failing_kernel = text("MOCK_FAILING_KERNEL", ""), /* ends with CL_OUT_OF_RESOURCES */
        .hanging_kernel = text("MOCK_HANGING_KERNEL", ""), /* never ends */
        .absurd_kernel = text("MOCK_ABSURD_KERNEL", ""),   /* says that its name is longer than memory */

        .offset_ns = number("MOCK_OFFSET_NS", "1000000000"), /* the device clock's first reading */
        .drift_ppm = number("MOCK_DRIFT_PPM", "0"),
        .step_ns = number("MOCK_STEP_NS", "1"),
        .reset_ms = number("MOCK_RESET_MS", "0"), /* the clock starts again from zero after this long */

        /* clGetDeviceAndHostTimer: works, absent, fails (though it has a resolution), lies or stands. */
        .timer = text("MOCK_TIMER", "works"),
        /* Timestamps: sound, zero_barriers, zero_queued (of markers and barriers), constant, disordered or missing. */
        .times = text("MOCK_TIMES", "sound"),

        /* A file that gets a line for each queue, each command with its true times, and each event that is freed. */
        .log = text("MOCK_LOG", NULL),
    };
}

void note(const char *format, ...) {
    static int file = -1;
    /* The log is of the traced program, and not of the experiments that clscope runs in its own processes. */
    if (!settings.log || strstr(program_invocation_short_name, "clscope")) return;
    if (file < 0) file = open(settings.log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    va_list arguments;
    va_start(arguments, format);
    vdprintf(file, format, arguments);
    va_end(arguments);
}

void crash(const char *why) {
    fprintf(stderr, "mock driver: %s\n", why);
    abort();
}

void need_version(long version) {
    if (settings.version < version) crash("called a function of a newer OpenCL version");
}
