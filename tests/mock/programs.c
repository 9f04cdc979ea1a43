/* Programs and kernels. A build or link calls its callback before it returns, or with the option -late during the next
 * one. With the option -pair, a link waits for a second one, and a thread of the driver calls both callbacks. */
#include "mock.h"

static cl_program new_program(cl_context context, bool broken, cl_int *error) {
    cl_program program = create(sizeof *program, NULL, error);
    program->device = context->device;
    program->broken = broken;
    return program;
}

static cl_program create_program(cl_context context, cl_uint count, const char **sources, const size_t *lengths,
                                 cl_int *error) {
    return new_program(context, !lengths && strstr(sources[0], "#error"), error);
}

static cl_program create_program_from_il(cl_context context, const void *il, size_t length, cl_int *error) {
    return new_program(context, false, error);
}

typedef struct {
    void (*notify)(cl_program, void *);
    cl_program program;
    void *data;
} Notice;

static void *give(void *pointer) {
    const Notice *notice = pointer;
    if (notice->notify) notice->notify(notice->program, notice->data);
    return NULL;
}

static void give_in_pair(Notice notice) {
    static _Atomic int begun, given;
    pthread_t thread;
    for (begun++; begun % 2;) sched_yield();
    pthread_create(&thread, NULL, give, &notice);
    pthread_join(thread, NULL);
    for (given++; given % 2;) sched_yield();
}

static void call_back(Notice notice, const char *options) {
    static Notice late;
    if (options && !strcmp(options, "-pair")) return give_in_pair(notice);
    give(&late);
    late = (Notice){0};
    if (options && !strcmp(options, "-late")) late = notice;
    else give(&notice);
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                            void (*notify)(cl_program, void *), void *data) {
    cl_int result = program->broken ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS;
    call_back((Notice){notify, program, data}, options);
    return result;
}

static cl_program link_program(cl_context context, cl_uint count, const cl_device_id *devices, const char *options,
                               cl_uint input_count, const cl_program *inputs, void (*notify)(cl_program, void *),
                               void *data, cl_int *error) {
    cl_program program = new_program(context, inputs[0]->broken, error);
    if (program->broken && error) *error = CL_LINK_PROGRAM_FAILURE;
    call_back((Notice){notify, program, data}, options);
    return program;
}

static cl_int get_program_info(cl_program program, cl_program_info name, INFO) {
    alive(program);
    return name == CL_PROGRAM_DEVICES ? ANSWER(cl_device_id, program->device) : CL_INVALID_VALUE;
}

static cl_int get_build_info(cl_program program, cl_device_id device, cl_program_build_info name, INFO) {
    alive(program);
    switch (name) {
    case CL_PROGRAM_BUILD_STATUS: return ANSWER(cl_build_status, program->broken ? CL_BUILD_ERROR : CL_BUILD_SUCCESS);
    case CL_PROGRAM_BUILD_LOG: return ANSWER_TEXT(program->broken ? "stopped at an #error" : "");
    default: return CL_INVALID_VALUE;
    }
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error) {
    cl_kernel kernel = create(sizeof *kernel, NULL, error);
    kernel->program = program;
    snprintf(kernel->name, sizeof kernel->name, "%s", name);
    return kernel;
}

static cl_kernel clone_kernel(cl_kernel kernel, cl_int *error) {
    return create_kernel(kernel->program, kernel->name, error);
}

static cl_int set_kernel_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (index > 15) return CL_INVALID_ARG_INDEX;
    if (index == 0 && settings.arguments) kernel->first_buffer = *(const cl_mem *)value;
    if (index == 1 && size == sizeof kernel->steps && value) memcpy(&kernel->steps, value, size);
    return CL_SUCCESS;
}

static cl_int get_kernel_info(cl_kernel kernel, cl_kernel_info name, INFO) {
    alive(kernel);
    switch (name) {
    case CL_KERNEL_FUNCTION_NAME:
        if (!strcmp(kernel->name, settings.absurd_kernel)) return answer("", SIZE_MAX, capacity, value, size_out);
        return ANSWER_TEXT(kernel->name);
    case CL_KERNEL_NUM_ARGS: return ANSWER(cl_uint, settings.arguments);
    case CL_KERNEL_PROGRAM: return ANSWER(cl_program, kernel->program);
    case CL_KERNEL_REFERENCE_COUNT: return ANSWER(cl_uint, kernel->object.references);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int no_such_query(void) { return CL_INVALID_VALUE; }

void install_programs(void) {
    dispatch.clCreateProgramWithSource = create_program;
    dispatch.clCreateProgramWithIL = create_program_from_il;
    dispatch.clBuildProgram = build_program;
    dispatch.clLinkProgram = link_program;
    dispatch.clGetProgramInfo = get_program_info;
    dispatch.clGetProgramBuildInfo = get_build_info;
    dispatch.clCreateKernel = create_kernel;
    dispatch.clCloneKernel = clone_kernel;
    dispatch.clSetKernelArg = set_kernel_argument;
    dispatch.clGetKernelInfo = get_kernel_info;
    dispatch.clGetKernelArgInfo = (void *)no_such_query;
    dispatch.clGetKernelWorkGroupInfo = (void *)no_such_query;
}
