/* Work that goes wrong if a tracer assumes too much of a driver. */
#include "common.h"

#define FIND(name) clGetExtensionFunctionAddressForPlatform(platform, name)
#define WAITS cl_uint, const cl_event *, cl_event *

/* Three kernels on a queue with the properties FIRST, and a blocking read. It asks for no event. */
static void without_events(void) {
    setup();
    Lane lane = new_lane("tiny", 0, first);
    int result;
    for (int i = 0; i < 3; i++) launch(lane, NULL);
    OK(clEnqueueReadBuffer(lane.queue, lane.buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    OK(clFinish(lane.queue));
    printf("done\n");
}

/* Leaves a slow kernel unflushed behind a quick one that is over, and does what makes a tracer look at both. */
static void unflushed(void) {
    setup();
    Lane quick = new_lane("tiny", 0, 0), slow = lane_on(quick.queue, "spin", 200000000);
    cl_event event;
    cl_uint count;
    launch(quick, &event);
    OK(clFlush(quick.queue));
    launch(slow, NULL);
    while (status_of(event) != CL_COMPLETE) usleep(100);
    OK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL));
    usleep(60000);
    OK(clFinish(slow.queue));
    printf("done\n");
}

/* Clones the kernel `spin` while a command is pending, and shows what the program can see after that. */
static void halfway(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_event gate = MAKE(clCreateUserEvent, context), held, later;
    cl_kernel spin = MAKE(clCreateKernel, program, "spin");
    launch_after(lane, gate, &held);
    MAKE(clCloneKernel, spin);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    launch(lane, &later);
    OK(clFinish(lane.queue));
    cl_uint counts[2];
    cl_command_queue_properties bits[2];
    cl_ulong time;
    OK(clGetEventInfo(held, CL_EVENT_REFERENCE_COUNT, sizeof *counts, &counts[0], NULL));
    OK(clGetEventInfo(later, CL_EVENT_REFERENCE_COUNT, sizeof *counts, &counts[1], NULL));
    OK(clGetCommandQueueInfo(lane.queue, CL_QUEUE_PROPERTIES, sizeof *bits, &bits[0], NULL));
    OK(clGetCommandQueueInfo(new_lane("tiny", 0, 0).queue, CL_QUEUE_PROPERTIES, sizeof *bits, &bits[1], NULL));
    cl_int timed = clGetEventProfilingInfo(later, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
    printf("references %u %u, properties %lu %lu, times %d\n", counts[0], counts[1], bits[0], bits[1], timed);
}

/* Allocators and enqueues of four vendors. With FIRST = 2, it also looks up an enqueue that no tracer knows. */
static void vendors(void) {
    setup();
    cl_platform_id platform;
    OK(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    cl_mem (*create)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *) = FIND("clCreateBufferNV");
    cl_int (*acquire)(cl_command_queue, cl_uint, cl_mem *, WAITS) = FIND("clEnqueueAcquireVA_APIMediaSurfacesINTEL");
    cl_int (*copy)(cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, WAITS) = FIND("clEnqueueCopyBufferP2PAMD");
    cl_int (*receive)(cl_command_queue, cl_program, const char *, cl_bool, void *, size_t, WAITS) =
        FIND("clEnqueueReadHostPipeINTEL");
    void *(*allocate)(cl_context, cl_bitfield, size_t, cl_uint) = FIND("clSVMAllocARM");
    cl_int (*give_up)(cl_command_queue, cl_uint, void **, void *, void *, WAITS) = FIND("clEnqueueSVMFreeARM");
    if (first == 2) FIND("clEnqueueUnknownMOCK");

    Lane lane = new_lane("tiny", 0, 0);
    cl_mem buffer = MAKE(create, context, CL_MEM_READ_WRITE, 0, 1000, NULL);
    void *shared = allocate(context, CL_MEM_READ_WRITE, 300, 0);
    OK(acquire(lane.queue, 1, &buffer, 0, NULL, NULL));
    OK(copy(lane.queue, buffer, lane.buffer, 0, 0, 200, 0, NULL, NULL));
    OK(receive(lane.queue, program, "pipe", CL_TRUE, shared, 100, 0, NULL, NULL));
    OK(give_up(lane.queue, 1, &shared, NULL, NULL, 0, NULL, NULL));
    OK(clFinish(lane.queue));
}

/* Memory that is not what it seems: views of a buffer, and a migration that moves nothing before one that does. */
static void views(void) {
    setup();
    Lane lane = new_lane("tiny", 0, 0);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = 16, .buffer = lane.buffer};
    cl_mem image = MAKE(clCreateImage, context, 0, &format, &shape, NULL);
    cl_buffer_region region = {0, 64};
    MAKE(clCreateSubBuffer, lane.buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    float pixels[3][4];
    OK(clEnqueueReadImage(lane.queue, image, CL_TRUE, (size_t[]){0, 0, 0}, (size_t[]){3, 1, 1}, 0, 0, pixels, 0, NULL,
                          NULL));
    OK(clEnqueueMigrateMemObjects(lane.queue, 1, &lane.buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL));
    OK(clEnqueueMigrateMemObjects(lane.queue, 1, &lane.buffer, 0, 0, NULL, NULL));
    OK(clFinish(lane.queue));
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(without_events), MODE(unflushed), MODE(halfway), MODE(vendors), MODE(views));
}
