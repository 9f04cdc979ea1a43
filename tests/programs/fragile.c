/* Programs whose kernels crash or hang if `clscope sanitize` runs them with other inputs, or on another device. */
#include "planted.h"
#include <errno.h>
#include <math.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A fault that only an experiment can show. */
static void use_unwritten(void) {
    program = usual_program;
    RUN(one, scale, N, blank(), floats(0), 0, 2.f);
    finish_all();
}

/* A kernel that is correct for values of 1 and for missing ones, which are all that it gets. For any other, it never
 * ends if FIRST is 0, and reads far outside its buffer if that is 1. */
static void missing(void) {
    build_with(first ? "-DSTRAYS" : "", "kernel void use(global float *x, global float *y) {\n"
                                        "    int i = get_global_id(0); float v = x[i];\n"
                                        "#ifdef STRAYS\n"
                                        "    y[i] = isnan(v) ? v : x[(long)((v - 1) * 1e12f)];\n"
                                        "#else\n"
                                        "    while (v < 1000) v *= 2;\n"
                                        "    y[i] = v;\n"
                                        "#endif\n"
                                        "}");
    cl_mem y = floats(0);
    RUN(one, use, N, floats(NAN), y);
    download(one, y);
    printf("%s\n", isnan(host[0]) ? "missing" : "present");
    use_unwritten();
    printf("%s\n", waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD ? "childless" : "has a child");
}

/* Oclgrind forgives this read, and a processor does not. */
static void stray(void) {
    build_other("kernel void stray(global float *x, int far) { x[0] = x[(long)far * far]; }");
    RUN(one, stray, 1, floats(1), 1000000);
    finish_all();
    puts("done");
}

static void stray_first(void) {
    stray();
    use_unwritten();
}

/* Puts a socket of its own in the place of each high descriptor between two experiments, and sees that nothing comes.
 */
static void tidy(void) {
    use_unwritten();
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends)) abort();
    for (int fd = 200; fd < 1000; fd++) dup2(ends[0], fd);
    RUN(one, root, N, blank(), floats(0));
    finish_all();
    printf("%zd\n", read(ends[1], host, sizeof host));
}

/* Moves away from where it has found its driver, before the first experiment. */
static void wandering(void) {
    if (chdir("/") || clearenv()) abort();
    use_unwritten();
}

/* On a processor, its private array needs a larger stack than the usual 8 MiB. */
static void deep(void) {
    build_other("kernel void deep(global float *x, global float *y, int n) {"
                "    volatile float all[4 << 20]; for (int i = 0; i < n; i++) all[i << 10] = x[0]; y[0] = all[0]; }");
    RUN(one, deep, 1, blank(), floats(0), 4 << 10);
    finish_all();
}

static void buffer_image(void) {
    build_other("kernel void red(read_only image1d_buffer_t from, global float *y) {"
                "    y[get_global_id(0)] = sqrt(read_imagef(from, (int)get_global_id(0)).x); }");
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = N / 4, .buffer = floats(4)};
    cl_mem pixels = MAKE(clCreateImage, context, CL_MEM_READ_ONLY, &format, &shape, NULL), y = floats(0);
    RUN(one, red, N / 4, pixels, y);
    download(one, y);
    printf("%g\n", host[3]);
}

int main(int argc, char **argv) {
    set_up();
    return RUN_MODE(MODE(missing), MODE(stray), MODE(stray_first), MODE(tidy), MODE(wandering), MODE(deep),
                    MODE(buffer_image));
}
