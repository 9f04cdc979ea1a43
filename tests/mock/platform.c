/* Platforms, devices, and the entry points that a loader looks for. */
#include "mock.h"

#define EXPORT __attribute__((visibility("default")))

cl_icd_dispatch dispatch;
static struct _cl_platform_id platforms[2];
static struct _cl_device_id devices[2][4];
static char version[32];

static const char EXTENSIONS[] = "cl_khr_icd cl_khr_command_buffer cl_khr_semaphore cl_khr_external_memory "
                                 "cl_khr_gl_sharing cl_khr_egl_image cl_intel_unified_shared_memory";

cl_int answer(const void *data, size_t size, INFO) {
    if (value && capacity < size) return CL_INVALID_VALUE;
    if (value) memcpy(value, data, size);
    if (size_out) *size_out = size;
    return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id platform, cl_platform_info name, INFO) {
    switch (name) {
    case CL_PLATFORM_NAME:
        if (settings.platform_name) return ANSWER_TEXT(settings.platform_name);
        if (settings.one_thread) return ANSWER_TEXT(settings.one_thread);
        return ANSWER_TEXT(platform->index ? "Second mock platform" : "Mock platform");
    case CL_PLATFORM_VENDOR: return ANSWER_TEXT("clscope");
    case CL_PLATFORM_PROFILE: return ANSWER_TEXT("FULL_PROFILE");
    case CL_PLATFORM_VERSION: return ANSWER_TEXT(version);
    case CL_PLATFORM_EXTENSIONS: return ANSWER_TEXT(EXTENSIONS);
    case CL_PLATFORM_ICD_SUFFIX_KHR: return ANSWER_TEXT("MOCK");
    case CL_PLATFORM_HOST_TIMER_RESOLUTION:
        if (settings.version < 21) return CL_INVALID_VALUE;
        return ANSWER(cl_ulong, strcmp(settings.timer, "absent") ? settings.step_ns : 0);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int get_device_ids(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *found,
                             cl_uint *count) {
    bool any = settings.devices && type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT);
    if (count) *count = any ? settings.devices : 0;
    for (cl_uint i = 0; any && found && i < capacity && i < settings.devices; i++)
        found[i] = &devices[platform->index][i];
    return any ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int get_device_info(cl_device_id device, cl_device_info name, INFO) {
    switch (name) {
    case CL_DEVICE_NAME: return ANSWER_TEXT("Mock GPU");
    case CL_DEVICE_VENDOR: return ANSWER_TEXT("clscope");
    case CL_DEVICE_VERSION: return ANSWER_TEXT(version);
    case CL_DRIVER_VERSION: return ANSWER_TEXT("1.0");
    case CL_DEVICE_EXTENSIONS: return ANSWER_TEXT(EXTENSIONS);
    case CL_DEVICE_TYPE: return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_PLATFORM: return ANSWER(cl_platform_id, device->platform);
    case CL_DEVICE_PARENT_DEVICE: return ANSWER(cl_device_id, NULL);
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR ... CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF:
    case CL_DEVICE_MAX_COMPUTE_UNITS: return ANSWER(cl_uint, 1);
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_IMAGE_SUPPORT: return ANSWER(cl_bool, CL_TRUE);
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION: return ANSWER(size_t, settings.step_ns);
    case CL_DEVICE_QUEUE_PROPERTIES:
        return ANSWER(cl_command_queue_properties, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    default: return CL_INVALID_VALUE;
    }
}

/* Stands for every function that the mock lacks: a test that reaches one must not pass by luck. */
static void missing(void) { crash("called a function that the mock lacks"); }

static cl_int keep_device(cl_device_id device) { return CL_SUCCESS; }

__attribute__((constructor)) static void power_on(void) {
    read_settings();
    snprintf(version, sizeof version, "OpenCL %d.%d mock", (char)(settings.version / 10), (int)(settings.version % 10));
    void (*stand_in)(void) = missing;
    for (size_t at = 0; at < sizeof dispatch; at += sizeof stand_in)
        memcpy((char *)&dispatch + at, &stand_in, sizeof stand_in);
    dispatch.clGetPlatformInfo = get_platform_info;
    dispatch.clGetDeviceIDs = get_device_ids;
    dispatch.clGetDeviceInfo = get_device_info;
    dispatch.clRetainDevice = dispatch.clReleaseDevice = keep_device;
    dispatch.clGetExtensionFunctionAddressForPlatform = extension_function;
    install_clock();
    install_objects();
    install_programs();
    install_events();
    install_commands();
    for (int p = 0; p < 2; p++) {
        platforms[p] = (struct _cl_platform_id){{.dispatch = &dispatch}, p};
        for (int d = 0; d < 4; d++)
            devices[p][d] = (struct _cl_device_id){{.dispatch = &dispatch}, &platforms[p], p * 4 + d};
    }
}

static cl_int get_platform_ids(cl_uint capacity, cl_platform_id *found, cl_uint *count) {
    if (count) *count = settings.platforms;
    for (cl_uint i = 0; found && i < capacity && i < settings.platforms; i++) found[i] = &platforms[i];
    return CL_SUCCESS;
}

EXPORT cl_int clIcdGetPlatformIDsKHR(cl_uint capacity, cl_platform_id *found, cl_uint *count) {
    return get_platform_ids(capacity, found, count);
}

EXPORT void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return get_platform_ids;
    if (!strcmp(name, "clGetPlatformInfo")) return get_platform_info;
    return extension_function(platforms, name);
}
