/* The device's clock, and the ways in which it and its timestamps go wrong. */
#include "mock.h"
#include <time.h>

static cl_ulong powered_on;

cl_ulong now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

cl_ulong device_clock(cl_device_id device, cl_ulong true_ns) {
    cl_long elapsed = true_ns - powered_on, reset = settings.reset_ms * 1000000;
    cl_ulong reading = settings.offset_ns + device->index * 7000000000ull;
    if (reset && elapsed >= reset) {
        elapsed -= reset;
        reading = settings.step_ns;
    }
    reading += elapsed + elapsed * settings.drift_ppm / 1000000;
    return reading - reading % settings.step_ns;
}

static bool times_are(const char *fault) { return !strcmp(settings.times, fault); }

void report_times(cl_device_id device, cl_command_type type, const cl_ulong true_ns[4], cl_ulong reported[4]) {
    for (int i = 0; i < 4; i++) {
        reported[i] = device_clock(device, true_ns[times_are("disordered") ? 3 - i : i]);
        if (times_are("constant")) reported[i] = i;
        if (times_are("zero_barriers") && type == CL_COMMAND_BARRIER) reported[i] = 0;
    }
    if (times_are("zero_queued") && (type == CL_COMMAND_BARRIER || type == CL_COMMAND_MARKER)) reported[0] = 0;
}

static bool timer_is(const char *fault) { return !strcmp(settings.timer, fault); }

static cl_int get_timers(cl_device_id device, cl_ulong *device_ns, cl_ulong *host_ns) {
    need_version(21);
    if (timer_is("absent") || timer_is("fails")) return CL_INVALID_OPERATION;
    *host_ns = timer_is("stands") ? powered_on : now();
    *device_ns = device_clock(device, *host_ns) + (timer_is("lies") ? 3000000 : 0);
    return CL_SUCCESS;
}

static cl_int get_host_timer(cl_device_id device, cl_ulong *host_ns) {
    cl_ulong unused;
    return get_timers(device, &unused, host_ns);
}

void install_clock(void) {
    powered_on = now();
    dispatch.clGetDeviceAndHostTimer = get_timers;
    dispatch.clGetHostTimer = get_host_timer;
}
