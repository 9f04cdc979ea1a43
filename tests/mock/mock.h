/* A mock OpenCL driver, for faults that real runtimes cannot show. It runs no kernel and moves no data: it plans when
 * each command starts and ends on CLOCK_MONOTONIC, makes waits last until then, and reports those true times through
 * a device clock that can be made as bad as a test likes. It has no threads, so callbacks run inside calls: an
 * event's in the first wait for it or question about its status or times. It aborts on what would crash or hang a real
 * driver. */
#pragma once
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

typedef struct {
    long platforms, devices, version, refuse_profiling, refuse_events, forget_plain_list, strict_polls, arguments;
    long kernel_ns, item_ns, latency_ns, bytes_per_us, enqueue_ns, timing_ns, stall_every, stall_ns, stall_fails;
    long query_ns, offset_ns, drift_ppm, step_ns, reset_ms;
    const char *timer, *times, *failing_kernel, *hanging_kernel, *absurd_kernel, *one_thread, *platform_name, *log;
} Settings;

extern Settings settings;
void read_settings(void);

/* Appends a line of JSON to the log. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
_Noreturn void crash(const char *why);
void need_version(long version);

/* The head of every handle. A released handle is given to the next object of its size, as real drivers do. */
typedef struct Object {
    cl_icd_dispatch *dispatch;
    _Atomic cl_uint references;
    size_t size;
    void (*destroy)(void *);
    void (*on_destruction)(void *, void *); /* the program's callback, and its data */
    void *data;
    struct Object *next_free;
} Object;

extern cl_icd_dispatch dispatch;
void *create(size_t size, void (*destroy)(void *), cl_int *error);
void *refuse(cl_int code, cl_int *error);
void *alive(void *object);
cl_int retain(void *object);
cl_int release(void *object);

struct _cl_platform_id {
    Object object;
    int index;
};

struct _cl_device_id {
    Object object;
    cl_platform_id platform;
    int index;
};

struct _cl_context {
    Object object;
    cl_device_id device;
    void (*on_error)(const char *, const void *, size_t, void *);
    void *data;
};

/* Qualcomm's property of a queue that runs nothing, and only notes its enqueues down. */
enum { RECORDABLE = 1 << 30 };

struct _cl_command_queue {
    Object object;
    cl_context context;
    cl_device_id device;
    cl_command_queue_properties properties;
    cl_queue_properties list[16];
    size_t list_size;
    cl_ulong fence;    /* no later command starts before this */
    cl_ulong last_end; /* of all the commands planned so far */
    size_t enqueued, flushed;
    _Atomic int enqueuing; /* calls under way */
    size_t unplanned;      /* commands that wait for a user event, or hang */
};

struct _cl_mem {
    Object object;
    size_t size;
    void *data;
    cl_mem parent; /* of a sub-buffer */
    size_t origin;
    size_t written;     /* the bytes of its last mapping for writing, which an unmap uploads */
    cl_uint mip_levels; /* of an image, which has at least one */
    bool is_on_device;  /* NVIDIA's driver puts a buffer there only when a command first uses it */
};

struct _cl_program {
    Object object;
    cl_device_id device;
    bool broken; /* its source has an #error */
};

struct _cl_kernel {
    Object object;
    cl_program program;
    char name[256];
    cl_int steps;
    cl_mem first_buffer; /* argument 0, if the settings give kernels arguments */
};

/* The parameters that end every clGet…Info, and the ways to answer them. */
#define INFO size_t capacity, void *value, size_t *size_out
#define ANSWER(type, x) answer((type[]){x}, sizeof(type), capacity, value, size_out)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, capacity, value, size_out)
cl_int answer(const void *data, size_t size, INFO);

/* The parameters that end every clEnqueue…, and the way to act on them. */
#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *event
#define ENQUEUE(function, ...) enqueue(queue, (Command){.name = function, __VA_ARGS__}, wait_count, waits, event)

typedef struct {
    const char *name;
    cl_command_type type;
    cl_ulong ns;
    size_t bytes;
    bool blocking, fails, hangs;
} Command;

cl_int enqueue(cl_command_queue queue, Command command, WAITS);
cl_ulong kernel_ns(cl_kernel kernel, cl_uint dimensions, const size_t *global);

cl_ulong now(void);
cl_ulong device_clock(cl_device_id device, cl_ulong true_ns);
void report_times(cl_device_id device, cl_command_type type, const cl_ulong true_ns[4], cl_ulong reported[4]);

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error);
void *allocate_shared(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment);
cl_int free_shared(cl_command_queue queue, cl_uint count, void **pointers,
                   void (*function)(cl_command_queue, cl_uint, void **, void *), void *data, WAITS);

void *extension_function(cl_platform_id platform, const char *name);

/* Each file puts its functions into the dispatch table. */
void install_clock(void);
void install_objects(void);
void install_programs(void);
void install_events(void);
void install_commands(void);
