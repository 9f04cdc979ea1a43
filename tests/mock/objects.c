/* Handles, contexts, queues and memory. */
#include "mock.h"

static pthread_mutex_t free_lock = PTHREAD_MUTEX_INITIALIZER;
static Object *free_lists[1024];

void *create(size_t size, void (*destroy)(void *), cl_int *error) {
    pthread_mutex_lock(&free_lock);
    Object *object = free_lists[size];
    if (object) free_lists[size] = object->next_free;
    pthread_mutex_unlock(&free_lock);
    object = object ? memset(object, 0, size) : calloc(1, size);
    *object = (Object){&dispatch, 1, size, .destroy = destroy};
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
    if (object->on_destruction) object->on_destruction(object, object->data);
    if (object->destroy) object->destroy(object);
    pthread_mutex_lock(&free_lock);
    object->next_free = free_lists[object->size];
    free_lists[object->size] = object;
    pthread_mutex_unlock(&free_lock);
    return CL_SUCCESS;
}

static cl_int set_destructor(Object *object, void (*function)(void *, void *), void *data) {
    if (!function) return CL_INVALID_VALUE;
    object->on_destruction = function;
    object->data = data;
    return CL_SUCCESS;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data,
                                 cl_int *error) {
    cl_context context = create(sizeof *context, NULL, error);
    context->device = devices[0];
    context->on_error = notify;
    context->data = data;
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

static void destroy_queue(void *queue) { release(((cl_command_queue)queue)->context); }

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                     cl_int *error) {
    if (settings.refuse_profiling && properties & CL_QUEUE_PROFILING_ENABLE)
        return refuse(CL_INVALID_QUEUE_PROPERTIES, error);
    cl_command_queue queue = create(sizeof *queue, destroy_queue, error);
    retain(queue->context = context);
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
    bool is_plain = !length || (length == 2 && list[0] != CL_QUEUE_PROPERTIES);
    if (list && !(is_plain && settings.forget_plain_list))
        memcpy(queue->list, list, queue->list_size = (length + 1) * sizeof *list);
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

static cl_int set_queue_property(cl_command_queue queue, cl_command_queue_properties bits, cl_bool enable,
                                 cl_command_queue_properties *old) {
    alive(queue);
    if (queue->enqueuing) crash("a queue's properties changed during an enqueue");
    if (old) *old = queue->properties;
    queue->properties = enable ? queue->properties | bits : queue->properties & ~bits;
    return CL_SUCCESS;
}

static void destroy_memory(void *memory) { free(((cl_mem)memory)->data); }

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error) {
    if (!size && context->on_error) context->on_error("no size", NULL, 0, context->data);
    if (!size) return refuse(CL_INVALID_BUFFER_SIZE, error);
    cl_mem memory = create(sizeof *memory, destroy_memory, error);
    memory->size = size;
    memory->data = calloc(1, size);
    return memory;
}

static cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *info,
                                cl_int *error) {
    const cl_buffer_region *region = info;
    cl_mem memory = create_buffer(NULL, flags, region->size, NULL, error);
    memory->parent = parent;
    memory->origin = region->origin;
    return memory;
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *error) {
    cl_mem image = create_buffer(context, flags, shape->image_width * shape->image_height, NULL, error);
    image->mip_levels = shape->num_mip_levels ? shape->num_mip_levels : 1;
    return image;
}

static cl_int get_memory_info(cl_mem memory, cl_mem_info name, INFO) {
    alive(memory);
    switch (name) {
    case CL_MEM_TYPE:
        return ANSWER(cl_mem_object_type, memory->mip_levels ? CL_MEM_OBJECT_IMAGE2D : CL_MEM_OBJECT_BUFFER);
    case CL_MEM_ASSOCIATED_MEMOBJECT: return ANSWER(cl_mem, memory->parent);
    case CL_MEM_OFFSET: return ANSWER(size_t, memory->origin);
    case CL_MEM_SIZE: return ANSWER(size_t, memory->size);
    case CL_MEM_REFERENCE_COUNT: return ANSWER(cl_uint, memory->object.references);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int get_image_info(cl_mem image, cl_image_info name, INFO) {
    return name == CL_IMAGE_NUM_MIP_LEVELS ? ANSWER(cl_uint, image->mip_levels) : CL_INVALID_VALUE;
}

static cl_int get_image_formats(cl_context context, cl_mem_flags flags, cl_mem_object_type type, cl_uint capacity,
                                cl_image_format *formats, cl_uint *count) {
    if (formats && capacity) *formats = (cl_image_format){CL_R, CL_FLOAT};
    if (count) *count = 1;
    return CL_SUCCESS;
}

void *allocate_shared(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    return malloc(size);
}

static void free_now(cl_context context, void *pointer) { free(pointer); }

void install_objects(void) {
    dispatch.clCreateContext = create_context;
    dispatch.clGetContextInfo = get_context_info;
    dispatch.clCreateCommandQueue = create_queue;
    dispatch.clCreateCommandQueueWithProperties = create_queue_from_list;
    dispatch.clGetCommandQueueInfo = get_queue_info;
    dispatch.clSetCommandQueueProperty = set_queue_property;
    dispatch.clCreateBuffer = create_buffer;
    dispatch.clCreateSubBuffer = create_sub_buffer;
    dispatch.clCreateImage = create_image;
    dispatch.clGetMemObjectInfo = get_memory_info;
    dispatch.clGetImageInfo = get_image_info;
    dispatch.clGetSupportedImageFormats = get_image_formats;
    dispatch.clSVMAlloc = allocate_shared;
    dispatch.clSVMFree = free_now;
    dispatch.clSetContextDestructorCallback = (void *)set_destructor;
    dispatch.clSetMemObjectDestructorCallback = (void *)set_destructor;
    dispatch.clSetProgramReleaseCallback = (void *)set_destructor;
#define COUNTED(type) (dispatch.clRetain##type = (void *)retain, dispatch.clRelease##type = (void *)release)
    COUNTED(Context);
    COUNTED(CommandQueue);
    COUNTED(MemObject);
    COUNTED(Program);
    COUNTED(Kernel);
    COUNTED(Event);
}
