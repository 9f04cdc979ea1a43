/* Plans commands in time, and answers for their events. */
#include "mock.h"
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { QUEUED, SUBMIT, START, END };

struct _cl_event {
    Object object;
    cl_command_queue queue; /* NULL for a user event */
    Command command;
    bool asked_for, profiled, planned;
    size_t number; /* in its queue, from 1 */
    void (*_Atomic callback)(cl_event, cl_int, void *);
    void *data;
    cl_int outcome;
    cl_ulong times[4];
    cl_uint wait_count;
    cl_event *waits, next_unplanned;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t replanned = PTHREAD_COND_INITIALIZER;
static cl_event unplanned; /* in order of enqueue */

static cl_ulong later(cl_ulong a, cl_ulong b) { return a > b ? a : b; }

static bool in_order(cl_command_queue queue) { return !(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE); }

static bool waits_for_all(cl_event event) {
    cl_command_type type = event->command.type;
    return in_order(event->queue) || (!event->wait_count && (type == CL_COMMAND_MARKER || type == CL_COMMAND_BARRIER));
}

static bool holds_back_all(cl_event event) {
    return in_order(event->queue) || event->command.type == CL_COMMAND_BARRIER;
}

static bool can_plan(cl_event event) {
    for (cl_uint i = 0; i < event->wait_count; i++)
        if (!event->waits[i]->planned) return false;
    for (cl_event earlier = unplanned; earlier != event; earlier = earlier->next_unplanned)
        if (earlier->queue == event->queue && (waits_for_all(event) || holds_back_all(earlier))) return false;
    return !event->command.hangs;
}

static void plan(cl_event event) {
    cl_command_queue queue = event->queue;
    cl_ulong *times = event->times;
    times[SUBMIT] = now() + settings.latency_ns / 2;
    times[START] =
        later(times[SUBMIT] + settings.latency_ns / 2, waits_for_all(event) ? queue->last_end : queue->fence);
    event->outcome = event->command.fails ? CL_OUT_OF_RESOURCES : CL_COMPLETE;
    for (cl_uint i = 0; i < event->wait_count; i++) {
        times[START] = later(times[START], event->waits[i]->times[END]);
        if (event->waits[i]->outcome < 0) event->outcome = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        release(event->waits[i]);
    }
    times[END] = times[START] + 1000 + event->command.ns + event->command.bytes * 1000 / settings.bytes_per_us;
    if (holds_back_all(event)) queue->fence = times[END];
    queue->last_end = later(queue->last_end, times[END]);
    queue->unplanned--;
    event->planned = true;
    note("{\"what\":\"command\",\"name\":\"%s\",\"event\":%d,\"profiled\":%d,"
         "\"queued\":%lu,\"submit\":%lu,\"start\":%lu,\"end\":%lu}\n",
         event->command.name, event->asked_for, event->profiled, times[QUEUED], times[SUBMIT], times[START],
         times[END]);
}

static void plan_what_can_be(void) {
    for (cl_event *link = &unplanned; *link;) {
        cl_event event = *link;
        if (!can_plan(event)) {
            link = &event->next_unplanned;
            continue;
        }
        *link = event->next_unplanned;
        plan(event);
        release(event);
    }
    pthread_cond_broadcast(&replanned);
}

/* Sleeps through most of a wait and spins through the rest, so that it ends on time. */
static void wait_until(cl_ulong end) {
    cl_ulong wake = end - 100000;
    struct timespec time = {wake / 1000000000, wake % 1000000000};
    while (now() < wake) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    while (now() <= end) {
    }
}

static cl_int flush(cl_command_queue queue) {
    pthread_mutex_lock(&lock);
    queue->flushed = ((cl_command_queue)alive(queue))->enqueued;
    pthread_mutex_unlock(&lock);
    return CL_SUCCESS;
}

/* Only an event's end can have a callback, and only one. */
static cl_int set_callback(cl_event event, cl_int status, void (*function)(cl_event, cl_int, void *), void *data) {
    if (!function || status != CL_COMPLETE) return CL_INVALID_VALUE;
    retain(event);
    event->data = data;
    event->callback = function;
    return CL_SUCCESS;
}

/* Runs the callback of an event that is over. The event may be gone afterwards. */
static void run_callback(cl_event event) {
    void (*function)(cl_event, cl_int, void *) = atomic_exchange(&event->callback, NULL);
    if (!function) return;
    function(event, event->outcome, event->data);
    release(event);
}

static cl_int wait_for_events(cl_uint count, const cl_event *events) {
    cl_int result = CL_SUCCESS;
    for (cl_uint i = 0; i < count; i++) {
        cl_event event = alive(events[i]);
        if (event->queue) flush(event->queue);
        pthread_mutex_lock(&lock);
        while (!event->planned) pthread_cond_wait(&replanned, &lock);
        pthread_mutex_unlock(&lock);
        wait_until(event->times[END]);
        if (event->outcome < 0) result = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        run_callback(event);
    }
    return result;
}

static cl_int finish(cl_command_queue queue) {
    flush(queue);
    pthread_mutex_lock(&lock);
    while (queue->unplanned) pthread_cond_wait(&replanned, &lock);
    cl_ulong end = queue->last_end;
    pthread_mutex_unlock(&lock);
    if (end) wait_until(end);
    return CL_SUCCESS;
}

static void destroy_event(void *handle) {
    cl_event event = handle;
    if (event->asked_for) note("{\"what\":\"event freed\"}\n");
    if (event->queue) release(event->queue);
    free(event->waits);
}

cl_int enqueue(cl_command_queue queue, Command command, WAITS) {
    if (!wait_count != !waits) return CL_INVALID_EVENT_WAIT_LIST;
    if (queue->properties & RECORDABLE) return event ? CL_INVALID_OPERATION : CL_SUCCESS;
    if (event && settings.refuse_events) return CL_INVALID_EVENT;
    static _Atomic long calls;
    if (settings.stall_every && ++calls % settings.stall_every == 0) {
        wait_until(now() + settings.stall_ns);
        if (settings.stall_fails) return CL_OUT_OF_RESOURCES;
    }
    queue->enqueuing++;
    cl_event own = create(sizeof *own, destroy_event, NULL);
    retain(own->queue = queue);
    own->command = command;
    own->asked_for = event;
    own->profiled = queue->properties & CL_QUEUE_PROFILING_ENABLE;
    cl_ulong call_ns = settings.enqueue_ns + (event && own->profiled ? settings.timing_ns : 0);
    if (call_ns) wait_until(now() + call_ns);
    own->wait_count = wait_count;
    own->waits = calloc(wait_count, sizeof *waits);
    for (cl_uint i = 0; i < wait_count; i++) retain(own->waits[i] = waits[i]);

    pthread_mutex_lock(&lock);
    own->times[QUEUED] = now();
    cl_event *last = &unplanned;
    while (*last) last = &(*last)->next_unplanned;
    retain(*last = own);
    queue->unplanned++;
    own->number = ++queue->enqueued;
    plan_what_can_be();
    pthread_mutex_unlock(&lock);

    if (command.blocking) wait_for_events(1, &own);
    queue->enqueuing--;
    if (!event) return release(own);
    *event = own;
    return CL_SUCCESS;
}

static cl_event create_user_event(cl_context context, cl_int *error) {
    cl_event event = create(sizeof *event, destroy_event, error);
    event->command.type = CL_COMMAND_USER;
    return event;
}

static cl_int set_user_event_status(cl_event event, cl_int outcome) {
    pthread_mutex_lock(&lock);
    event->outcome = outcome;
    event->times[END] = now();
    event->planned = true;
    plan_what_can_be();
    pthread_mutex_unlock(&lock);
    return CL_SUCCESS;
}

static cl_int status(cl_event event) {
    if (settings.one_thread && syscall(SYS_gettid) != getpid()) crash("a second thread asked about an event");
    pthread_mutex_lock(&lock);
    cl_ulong time = now();
    cl_int result = event->queue ? CL_QUEUED : CL_SUBMITTED;
    if (event->command.hangs) result = CL_RUNNING;
    if (event->planned) result = time < event->times[START] ? CL_SUBMITTED : CL_RUNNING;
    if (event->planned && time >= event->times[END]) result = event->outcome;
    pthread_mutex_unlock(&lock);
    return result;
}

/* AMD's and Intel's drivers flush the queue of a command that is still pending when its status is asked for. */
static cl_int poll_status(cl_event event) {
    cl_int result = status(event);
    if (result <= CL_COMPLETE) run_callback(event);
    else if (settings.strict_polls && event->queue && event->number > event->queue->flushed)
        crash("a status query flushed a queue");
    return result;
}

static cl_int get_event_info(cl_event event, cl_event_info name, INFO) {
    alive(event);
    switch (name) {
    case CL_EVENT_COMMAND_QUEUE: return ANSWER(cl_command_queue, event->queue);
    case CL_EVENT_CONTEXT: return ANSWER(cl_context, event->queue ? event->queue->context : NULL);
    case CL_EVENT_COMMAND_TYPE: return ANSWER(cl_command_type, event->command.type);
    case CL_EVENT_REFERENCE_COUNT: return ANSWER(cl_uint, event->object.references);
    case CL_EVENT_COMMAND_EXECUTION_STATUS: return ANSWER(cl_int, poll_status(event));
    default: return CL_INVALID_VALUE;
    }
}

static cl_int get_profiling_info(cl_event event, cl_profiling_info name, INFO) {
    if (settings.query_ns) wait_until(now() + settings.query_ns);
    cl_command_queue queue = ((cl_event)alive(event))->queue;
    if (!queue || !event->profiled || status(event) != CL_COMPLETE || !strcmp(settings.times, "missing"))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    if (name < CL_PROFILING_COMMAND_QUEUED || name > CL_PROFILING_COMMAND_END) return CL_INVALID_VALUE;
    cl_ulong reported[4];
    report_times(queue->device, event->command.type, event->times, reported);
    run_callback(event);
    return ANSWER(cl_ulong, reported[name - CL_PROFILING_COMMAND_QUEUED]);
}

void install_events(void) {
    dispatch.clWaitForEvents = wait_for_events;
    dispatch.clFinish = finish;
    dispatch.clFlush = flush;
    dispatch.clCreateUserEvent = create_user_event;
    dispatch.clSetUserEventStatus = set_user_event_status;
    dispatch.clSetEventCallback = set_callback;
    dispatch.clGetEventInfo = get_event_info;
    dispatch.clGetEventProfilingInfo = get_profiling_info;
}
