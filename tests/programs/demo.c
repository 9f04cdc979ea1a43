/* An image pipeline in the style that makes timelines unreadable: every job gets a new thread and a new queue. */
#include "common.h"

enum { SIDE = 256, BYTES = SIDE * SIDE * sizeof(float), WAVES = 8, THREADS = 4, FRAMES = 3 };

static const char SOURCE[] =
    "#define X (int)get_global_id(0)\n"
    "#define Y (int)get_global_id(1)\n"
    "#define SIDE (int)get_global_size(0)\n"
    "#define AT(dx, dy) in[clamp(Y + (dy), 0, SIDE - 1) * SIDE + clamp(X + (dx), 0, SIDE - 1)]\n"
    "kernel void denoise(global const float *in, global float *out) {\n"
    "    float sum = 0, weights = 0;\n"
    "    for (int dy = -2; dy <= 2; dy++)\n"
    "        for (int dx = -2; dx <= 2; dx++) {\n"
    "            float step = AT(dx, dy) - AT(0, 0), weight = 1 / (1 + 50 * step * step);\n"
    "            sum += weight * AT(dx, dy);\n"
    "            weights += weight;\n"
    "        }\n"
    "    out[Y * SIDE + X] = sum / weights;\n"
    "}\n"
    "kernel void blur(global const float *in, global float *out) {\n"
    "    float sum = 0;\n"
    "    for (int d = -6; d <= 6; d++) sum += AT(d, 0) + AT(0, d);\n"
    "    out[Y * SIDE + X] = sum / 26;\n"
    "}\n"
    "kernel void find_edges(global const float *in, global float *out) {\n"
    "    float across = AT(1, -1) + 2 * AT(1, 0) + AT(1, 1) - AT(-1, -1) - 2 * AT(-1, 0) - AT(-1, 1);\n"
    "    float down = AT(-1, 1) + 2 * AT(0, 1) + AT(1, 1) - AT(-1, -1) - 2 * AT(0, -1) - AT(1, -1);\n"
    "    out[Y * SIDE + X] = sqrt(across * across + down * down);\n"
    "}\n"
    "kernel void tone_map(global const float *in, global float *out) {\n"
    "    out[Y * SIDE + X] = pow(AT(0, 0) / (1 + AT(0, 0)), 0.45f);\n"
    "}\n";

static const char *const STAGES[] = {"denoise", "blur", "find_edges", "tone_map"};
static _Atomic int jobs;

static void draw(float *pixels, int seed) {
    for (int i = 0; i < SIDE * SIDE; i++) pixels[i] = ((i % SIDE + seed) ^ (i / SIDE)) % 64 / 64.0f;
}

static void process(int job, int frames) {
    cl_command_queue queue = MAKE(clCreateCommandQueue, context, device, 0);
    cl_mem images[2];
    cl_kernel kernels[LENGTH(STAGES)];
    for (int i = 0; i < 2; i++) images[i] = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL);
    for (size_t i = 0; i < LENGTH(STAGES); i++) {
        kernels[i] = MAKE(clCreateKernel, program, STAGES[i]);
        OK(clSetKernelArg(kernels[i], 0, sizeof(cl_mem), &images[i % 2]));
        OK(clSetKernelArg(kernels[i], 1, sizeof(cl_mem), &images[1 - i % 2]));
    }

    float *pixels = malloc(BYTES);
    for (int frame = 0; frame < frames; frame++) {
        draw(pixels, job + frame);
        OK(clEnqueueWriteBuffer(queue, images[0], CL_FALSE, 0, BYTES, pixels, 0, NULL, NULL));
        for (size_t i = 0; i < LENGTH(STAGES); i++)
            OK(clEnqueueNDRangeKernel(queue, kernels[i], 2, NULL, (size_t[]){SIDE, SIDE}, (size_t[]){16, 4}, 0, NULL,
                                      NULL));
        OK(clEnqueueReadBuffer(queue, images[0], CL_TRUE, 0, BYTES, pixels, 0, NULL, NULL));
    }
    void *preview = MAKE(clEnqueueMapBuffer, queue, images[1], CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL);
    memcpy(pixels, preview, BYTES);
    OK(clEnqueueUnmapMemObject(queue, images[1], preview, 0, NULL, NULL));
    OK(clFinish(queue));

    free(pixels);
    for (size_t i = 0; i < LENGTH(STAGES); i++) OK(clReleaseKernel(kernels[i]));
    for (int i = 0; i < 2; i++) OK(clReleaseMemObject(images[i]));
    OK(clReleaseCommandQueue(queue));
}

static void *worker(void *unused) {
    int job = ++jobs;
    char name[16];
    snprintf(name, sizeof name, "job %d", job);
    pthread_setname_np(pthread_self(), name);
    process(job, FRAMES);
    return unused;
}

int main(void) {
    build_on(first_device(), SOURCE);
    for (int wave = 0; wave < WAVES; wave++) in_threads(THREADS, worker);
    OK(clReleaseProgram(program));
    OK(clReleaseContext(context));
    printf("processed %d frames on %d threads\n", jobs * FRAMES, jobs);
    return 0;
}
