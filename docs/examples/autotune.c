/* Picks the fastest device for each work size, from the times that clscope's task-times plugin feeds it.
 *
 *     cc docs/examples/autotune.c -o autotune -lOpenCL
 *     mkfifo task-times.jsonl
 *     clscope record -c config/task-times.toml -- ./autotune task-times.jsonl
 *
 * It tries each device, runs on the fastest, and samples again after an interval. To have something to find,
 * it gives all devices but one more work than the task needs, and changes the favourite halfway.
 * PoCL shows two devices with POCL_DEVICES="pthread pthread". */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 8, SIZES = 2, ROUNDS = 6, SAMPLES = 5, INTERVAL = 20, STEPS = 50000, HANDICAP = 10 };

static const size_t sizes[SIZES] = {1, 4};
static const char *source = "kernel void spin(global uint *p, int n) {\n"
                            "    uint x = p[get_global_id(0)];\n"
                            "    for (int i = 0; i < n; i++) x = x * 1664525u + (x >> 7) + i;\n"
                            "    p[get_global_id(0)] = x;\n"
                            "}\n";

static struct {
    cl_command_queue queue;
    cl_kernel kernel;
} devices[MAX_DEVICES];
static int device_count;

/* The least execution time since the last sampling began, by size and device. 0 is none yet. */
static long fastest_ns[SIZES][MAX_DEVICES];
static long unread;

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "autotune: cannot %s\n", what);
    exit(1);
}

/* The feed numbers devices from 1, in the order in which they get their first queue. */
static void add_device(cl_device_id id) {
    cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    require(!clBuildProgram(program, 1, &id, "", NULL, NULL), "build the kernel");
    cl_kernel kernel = clCreateKernel(program, "spin", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizes[SIZES - 1] * sizeof(cl_uint), NULL, NULL);
    require(!clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "set up the kernel");
    devices[device_count].queue = clCreateCommandQueue(context, id, 0, NULL);
    devices[device_count++].kernel = kernel;
}

static void find_devices(void) {
    cl_platform_id platforms[MAX_DEVICES];
    cl_uint platform_count = 0;
    clGetPlatformIDs(MAX_DEVICES, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < MAX_DEVICES; p++) {
        cl_device_id ids[MAX_DEVICES];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count);
        for (cl_uint d = 0; d < count && device_count < MAX_DEVICES; d++) add_device(ids[d]);
    }
    require(device_count > 1, "find two devices");
}

static void run_task(int size, int device, int round) {
    int favourite = round < ROUNDS / 2;
    int steps = device == favourite ? STEPS : STEPS * HANDICAP;
    cl_command_queue queue = devices[device].queue;
    clSetKernelArg(devices[device].kernel, 1, sizeof steps, &steps);
    cl_int error = clEnqueueNDRangeKernel(queue, devices[device].kernel, 1, NULL, &sizes[size], NULL, 0, NULL, NULL);
    require(!error && !clFinish(queue), "run the kernel");
    unread++;
}

/* The number that follows `key` in a line of the feed. */
static long number(const char *line, const char *key) {
    const char *found = strstr(line, key);
    require(found != NULL, "understand the feed");
    return atol(found + strlen(key));
}

/* Takes in the line of every task so far. */
static void read_feed(FILE *feed) {
    for (char line[4096]; unread > 0; unread--) {
        require(fgets(line, sizeof line, feed) != NULL, "read the feed");
        long device = number(line, "\"device_number\":") - 1, ns = number(line, "\"execution_ns\":");
        require(device >= 0 && device < device_count, "understand the feed");
        for (int size = 0; size < SIZES; size++) {
            long *least = &fastest_ns[size][device];
            if ((size_t)number(line, "\"global\":[") == sizes[size] && (!*least || ns < *least)) *least = ns;
        }
    }
}

static void sample(FILE *feed, int round) {
    read_feed(feed);
    memset(fastest_ns, 0, sizeof fastest_ns);
    for (int n = 0; n < SAMPLES; n++)
        for (int size = 0; size < SIZES; size++)
            for (int device = 0; device < device_count; device++) run_task(size, device, round);
    read_feed(feed);
}

int main(int argc, char **argv) {
    FILE *feed = argc == 2 ? fopen(argv[1], "r") : NULL;
    require(feed != NULL, "open the feed; usage: autotune NAMED_PIPE");
    find_devices();
    for (int round = 0; round < ROUNDS; round++) {
        sample(feed, round);
        for (int size = 0; size < SIZES; size++) {
            int best = 0;
            for (int device = 1; device < device_count; device++)
                if (fastest_ns[size][device] < fastest_ns[size][best]) best = device;
            printf("round %d, size %zu: device %d\n", round, sizes[size], best + 1);
            for (int task = 0; task < INTERVAL; task++) run_task(size, best, round);
        }
    }
    read_feed(feed);
    fclose(feed);
}
