/* Contexts, queues, memory, programs and kernels. */
#include "mock.h"

static pthread_mutex_t free_lock = PTHREAD_MUTEX_INITIALIZER;
static Object *free_lists[1024];

void *create(size_t size, void (*destroy)(void *), cl_int *error) {
    pthread_mutex_lock(&free_lock);
    Object *object = free_lists[size];
    if (object) free_lists[size] = object->next_free;
    pthread_mutex_unlock(&free_lock);
    object = object ? memset(object, 0, size) : calloc(1, size);
    *object = (Object){&dispatch, 1, size, destroy, NULL};
    if (error) *error = CL_SUCCESS;
    return object;
}

void *refuse(cl_int code, cl_int *error) {
    if (error) *error = code;
    return NULL;
}

void *alive(void *object) {
    if (!((Object *)object)->references) crash("used a released object");
    return object;
}

cl_int retain(void *object) {
    ((Object *)alive(object))->references++;
    return CL_SUCCESS;
}

cl_int release(void *handle) {
    Object *object = alive(handle);
    if (--object->references) return CL_SUCCESS;
    if (object->destroy) object->destroy(object);
    pthread_mutex_lock(&free_lock);
    object->next_free = free_lists[object->size];
    free_lists[object->size] = object;
    pthread_mutex_unlock(&free_lock);
    return CL_SUCCESS;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data,
                                 cl_int *error) {
    cl_context context = create(sizeof *context, NULL, error);
    context->device = devices[0];
    return context;
}

static cl_int get_context_info(cl_context context, cl_context_info name, INFO) {
    switch (name) {
    case CL_CONTEXT_REFERENCE_COUNT: return ANSWER(cl_uint, context->object.references);
    case CL_CONTEXT_NUM_DEVICES: return ANSWER(cl_uint, 1);
    case CL_CONTEXT_DEVICES: return ANSWER(cl_device_id, context->device);
    default: return CL_INVALID_VALUE;
    }
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                     cl_int *error) {
    if (settings.refuse_profiling && properties & CL_QUEUE_PROFILING_ENABLE)
        return refuse(CL_INVALID_QUEUE_PROPERTIES, error);
    cl_command_queue queue = create(sizeof *queue, NULL, error);
    queue->context = alive(context);
    queue->device = device;
    queue->properties = properties;
    return queue;
}

static cl_command_queue create_queue_from_list(cl_context context, cl_device_id device, const cl_queue_properties *list,
                                               cl_int *error) {
    need_version(20);
    cl_command_queue_properties properties = 0;
    char pairs[400] = "";
    size_t length = 0;
    for (; list && list[length]; length += 2) {
        for (size_t earlier = 0; earlier < length; earlier += 2)
            if (list[earlier] == list[length]) return refuse(CL_INVALID_VALUE, error);
        if (list[length] == CL_QUEUE_PROPERTIES) properties = list[length + 1];
        sprintf(pairs + strlen(pairs), "%s[%lu,%lu]", length ? "," : "", list[length], list[length + 1]);
    }
    cl_command_queue queue = create_queue(context, device, properties, error);
    if (!queue) return NULL;
    note("{\"what\":\"queue\",\"properties\":[%s]}\n", pairs);
    if (list) memcpy(queue->list, list, queue->list_size = (length + 1) * sizeof *list);
    return queue;
}

static cl_int get_queue_info(cl_command_queue queue, cl_command_queue_info name, INFO) {
    alive(queue);
    switch (name) {
    case CL_QUEUE_CONTEXT: return ANSWER(cl_context, queue->context);
    case CL_QUEUE_DEVICE: return ANSWER(cl_device_id, queue->device);
    case CL_QUEUE_REFERENCE_COUNT: return ANSWER(cl_uint, queue->object.references);
    case CL_QUEUE_PROPERTIES: return ANSWER(cl_command_queue_properties, queue->properties);
    case CL_QUEUE_PROPERTIES_ARRAY:
        if (settings.version < 30) return CL_INVALID_VALUE;
        return answer(queue->list, queue->list_size, capacity, value, size_out);
    default: return CL_INVALID_VALUE;
    }
}

static void destroy_memory(void *memory) { free(((cl_mem)memory)->data); }

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error) {
    if (!size) return refuse(CL_INVALID_BUFFER_SIZE, error);
    cl_mem memory = create(sizeof *memory, destroy_memory, error);
    memory->size = size;
    memory->data = calloc(1, size);
    return memory;
}

static cl_int get_memory_info(cl_mem memory, cl_mem_info name, INFO) {
    alive(memory);
    switch (name) {
    case CL_MEM_TYPE: return ANSWER(cl_mem_object_type, CL_MEM_OBJECT_BUFFER);
    case CL_MEM_SIZE: return ANSWER(size_t, memory->size);
    case CL_MEM_REFERENCE_COUNT: return ANSWER(cl_uint, memory->object.references);
    default: return CL_INVALID_VALUE;
    }
}

static cl_program create_program(cl_context context, cl_uint count, const char **sources, const size_t *lengths,
                                 cl_int *error) {
    return create(sizeof(Object), NULL, error);
}

static cl_program create_program_from_il(cl_context context, const void *il, size_t length, cl_int *error) {
    return create(sizeof(Object), NULL, error);
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                            void (*notify)(cl_program, void *), void *data) {
    if (notify) notify(program, data);
    return CL_SUCCESS;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error) {
    cl_kernel kernel = create(sizeof *kernel, NULL, error);
    kernel->program = program;
    snprintf(kernel->name, sizeof kernel->name, "%s", name);
    return kernel;
}

static cl_int set_kernel_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (index > 15) return CL_INVALID_ARG_INDEX;
    if (index == 1 && size == sizeof kernel->steps && value) memcpy(&kernel->steps, value, size);
    return CL_SUCCESS;
}

static cl_int get_kernel_info(cl_kernel kernel, cl_kernel_info name, INFO) {
    alive(kernel);
    switch (name) {
    case CL_KERNEL_FUNCTION_NAME: return ANSWER_TEXT(kernel->name);
    case CL_KERNEL_PROGRAM: return ANSWER(cl_program, kernel->program);
    case CL_KERNEL_REFERENCE_COUNT: return ANSWER(cl_uint, kernel->object.references);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int no_such_query(void) { return CL_INVALID_VALUE; }

void install_objects(void) {
    dispatch.clCreateContext = create_context;
    dispatch.clGetContextInfo = get_context_info;
    dispatch.clCreateCommandQueue = create_queue;
    dispatch.clCreateCommandQueueWithProperties = create_queue_from_list;
    dispatch.clGetCommandQueueInfo = get_queue_info;
    dispatch.clCreateBuffer = create_buffer;
    dispatch.clGetMemObjectInfo = get_memory_info;
    dispatch.clCreateProgramWithSource = create_program;
    dispatch.clCreateProgramWithIL = create_program_from_il;
    dispatch.clBuildProgram = build_program;
    dispatch.clCreateKernel = create_kernel;
    dispatch.clSetKernelArg = set_kernel_argument;
    dispatch.clGetKernelInfo = get_kernel_info;
    dispatch.clGetImageInfo = (void *)no_such_query;
    dispatch.clGetProgramInfo = (void *)no_such_query;
    dispatch.clGetProgramBuildInfo = (void *)no_such_query;
    dispatch.clGetKernelArgInfo = (void *)no_such_query;
    dispatch.clGetKernelWorkGroupInfo = (void *)no_such_query;
#define COUNTED(type) (dispatch.clRetain##type = (void *)retain, dispatch.clRelease##type = (void *)release)
    COUNTED(Context);
    COUNTED(CommandQueue);
    COUNTED(MemObject);
    COUNTED(Program);
    COUNTED(Kernel);
    COUNTED(Event);
}
