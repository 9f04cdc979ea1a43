/* Planted faults for `clscope sanitize`, each with its repaired twin.
 *
 * `planted NAME` has the fault, `planted NAME repaired` has not, and `planted repaired` runs every twin. A comment
 * that starts with "expect" says what must be found on its line: the kind, and for a launch also the kernel, the
 * launch, the argument and the element. */
#include "planted.h"
#include <math.h>
#include <sys/mman.h>

static bool repaired;

/* An event for the wait list that only the repaired twin has. */
#define IF_REPAIRED(event) (repaired ? (event) : NULL)

/* Races between commands. */

static void read_after_write(void) {
    cl_mem x = floats(0), y = floats(0);
    cl_event made = flushed(RUN(one, fill, N, x, 0, 2.f));
    RUN_AFTER(IF_REPAIRED(made), two, scale, N, x, y, 0, 1.f); /* expect race scale 1 0 0 */
}

static void write_after_read(void) {
    cl_mem x = floats(1), y = floats(0);
    cl_event used = flushed(RUN(one, scale, N, x, y, 0, 2.f));
    RUN_AFTER(IF_REPAIRED(used), two, fill, N - 8, x, 8, 5.f); /* expect race fill 1 0 8 */
}

static void write_after_write(void) {
    cl_mem x = floats(0);
    RUN(one, fill, N / 2 + !repaired, x, 0, 1.f);
    RUN(two, fill, N / 2, x, N / 2, 2.f); /* expect race fill 2 0 128 */
}

static void atomics_beside_a_plain_write(void) {
    cl_mem x = floats(0);
    cl_event filled = flushed(RUN(one, fill, N, x, 0, 1.f));
    RUN_AFTER(IF_REPAIRED(filled), two, count, N, x, 0); /* expect race count 1 0 0 */
}

static void write_of_the_same_value(void) {
    cl_mem x = floats(2), y = floats(0);
    cl_event made = flushed(RUN(one, fill, N, x, 0, 2.f));
    RUN_AFTER(IF_REPAIRED(made), two, scale, N, x, y, 0, 3.f); /* expect race scale 1 0 0 */
}

static void download_during_kernel(void) {
    cl_mem x = floats(0);
    RUN(one, fill, N, x, 0, 1.f); /* expect race fill 1 0 0 */
    if (repaired) OK(clFinish(one));
    download(two, x);
}

static void kernel_during_upload(void) {
    cl_mem x = floats(0), y = floats(0);
    cl_event sent;
    OK(clEnqueueWriteBuffer(one, x, CL_FALSE, 0, BYTES, host, 0, NULL, &sent));
    if (repaired) OK(clWaitForEvents(1, &sent));
    RUN(two, scale, N, x, y, 0, 2.f); /* expect race scale 1 0 0 */
}

static void copy_during_fill(void) {
    cl_mem x = floats(0), y = floats(0);
    cl_event filled = NULL;
    OK(clEnqueueFillBuffer(one, x, &(float){1}, 4, 0, BYTES, 0, NULL, &filled));
    OK(clFlush(one));
    while (repaired && status_of(filled) > CL_COMPLETE) usleep(100);
    OK(clEnqueueCopyBuffer(two, x, y, 0, 0, BYTES, 0, NULL, NULL)); /* expect race */
}

static void wait_for_the_wrong_event(void) {
    cl_mem x = floats(0), y = floats(0), z = floats(0);
    cl_event early = RUN(one, fill, N, z, 0, 1.f), late = flushed(RUN(one, fill, N, x, 0, 1.f));
    RUN_AFTER(repaired ? late : early, two, scale, N, x, y, 0, 2.f); /* expect race scale 1 0 0 */
}

static void out_of_order_without_barrier(void) {
    cl_mem x = floats(0), y = floats(0);
    RUN(unordered, fill, N, x, 0, 1.f);
    if (repaired) OK(clEnqueueBarrierWithWaitList(unordered, 0, NULL, NULL));
    RUN(unordered, scale, N, x, y, 0, 2.f); /* expect race scale 1 0 0 */
}

static void marker_taken_for_barrier(void) {
    cl_mem x = floats(0), y = floats(0);
    cl_event marker;
    RUN(unordered, fill, N, x, 0, 1.f);
    OK(clEnqueueMarkerWithWaitList(unordered, 0, NULL, &marker));
    RUN_AFTER(IF_REPAIRED(marker), unordered, scale, N, x, y, 0, 2.f); /* expect race scale 1 0 0 */
}

static void overlapping_sub_buffers(void) {
    cl_mem whole = buffer_of(3 * N, 0), low = part(whole, 0, 2 * N), high = part(whole, N, 2 * N);
    RUN(one, fill, repaired ? N : N + 4, low, 0, 1.f);
    RUN(two, fill, N, high, 0, 2.f); /* expect race fill 2 0 0 */
}

static void crossing_rectangles(void) {
    cl_mem x = floats(0);
    size_t zero[3] = {0}, size[3] = {32, 16, 1}, at[3] = {repaired ? 32 : 28, 0, 0};
    OK(clEnqueueWriteBufferRect(one, x, CL_FALSE, zero, zero, size, 64, 0, 0, 0, host, 0, NULL, NULL));
    OK(clEnqueueWriteBufferRect(two, x, CL_FALSE, at, zero, size, 64, 0, 0, 0, host, 0, NULL, NULL)); /* expect race */
}

static void image_read_while_painted(void) {
    cl_mem picture = image(), y = floats(0);
    cl_event painted = flushed(RUN(one, paint, N, picture, 1.f));
    RUN_AFTER(IF_REPAIRED(painted), two, look, N, picture, y); /* expect race look 1 0 0 */
}

static void image_downloaded_while_painted(void) {
    cl_mem picture = image();
    RUN(one, paint, N / 2, picture, 1.f); /* expect race paint 1 0 112 */
    size_t origin[3] = {0, repaired ? 8 : 7, 0}, region[3] = {16, 8, 1};
    static float pixels[4 * N];
    OK(clEnqueueReadImage(two, picture, CL_TRUE, origin, region, 0, 0, pixels, 0, NULL, NULL));
}

static void kernel_on_mapped_memory(void) {
    cl_mem x = floats(1), y = floats(0);
    void *mapped = MAKE(clEnqueueMapBuffer, one, x, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL);
    if (repaired) OK(clEnqueueUnmapMemObject(one, x, mapped, 0, NULL, NULL));
    RUN(one, scale, N, x, y, 0, 2.f); /* expect race scale 1 0 0 */
}

static void map_during_kernel(void) {
    cl_mem x = floats(0);
    RUN(one, fill, N, x, 0, 1.f); /* expect race fill 1 0 0 */
    cl_command_queue queue = repaired ? one : two;
    void *mapped = MAKE(clEnqueueMapBuffer, queue, x, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL);
    OK(clEnqueueUnmapMemObject(queue, x, mapped, 0, NULL, NULL));
}

static void svm_in_two_queues(void) {
    float *x = shared(0), *y = shared(0);
    cl_event made = flushed(RUN(one, fill, N - 4, x + 4, 0, 2.f));
    RUN_AFTER(IF_REPAIRED(made), two, scale, N, x, y, 0, 1.f); /* expect race scale 1 0 4 */
}

static void svm_freed_under_kernel(void) {
    float *x = shared(0);
    RUN(one, fill, N, x, 0, 2.f); /* expect race fill 1 0 0 */
    if (repaired) OK(clFinish(one));
    clSVMFree(context, x);
}

static void usm_in_two_queues(void) {
    Usm x = usm(DEVICE_USM, true), y = usm(DEVICE_USM, false);
    cl_event made = flushed(RUN(one, fill, N - 4, x, 4, -2.f));
    RUN_AFTER(IF_REPAIRED(made), two, scale, N, x, y, 0, 1.f); /* expect race scale 1 0 4 */
}

/* The free that waits also tells the host that the buffer is ready. */
static void usm_freed_under_kernel(void) {
    Usm x = usm(DEVICE_USM, true);
    cl_mem y = floats(-1);
    RUN(one, scale, N, x, y, 0, 2.f); /* expect race scale 1 0 0 */
    OK((repaired ? USM(clMemBlockingFree) : USM(clMemFree))(context, x));
    download(repaired ? two : one, y);
}

static void race_behind_a_user_event(void) {
    cl_mem x = floats(0), y = floats(0);
    cl_event gate = MAKE(clCreateUserEvent, context);
    RUN_AFTER(gate, two, scale, N, x, y, 0, 1.f); /* expect race scale 1 0 0 */
    cl_event made = flushed(RUN(one, fill, N, x, 0, 2.f));
    if (repaired) OK(clWaitForEvents(1, &made));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
}

static void open_gate(cl_event event, cl_int status, void *gate) {
    (void)event;
    OK(clSetUserEventStatus(gate, status));
}

static void callback_on_the_wrong_event(void) {
    cl_mem x = floats(0), y = floats(0), z = floats(0);
    cl_event gate = MAKE(clCreateUserEvent, context);
    cl_event early = RUN(one, fill, N, z, 0, 1.f), late = flushed(RUN(one, fill, N, x, 0, 1.f));
    RUN_AFTER(gate, two, scale, N, x, y, 0, 2.f); /* expect race scale 1 0 0 */
    OK(clSetEventCallback(repaired ? late : early, CL_COMPLETE, open_gate, gate));
    OK(clFinish(two));
}

static void wait_for_an_unflushed_queue(void) {
    cl_mem x = floats(0), y = floats(0);
    cl_event made = RUN(one, fill, N, x, 0, 2.f);
    if (repaired) OK(clFlush(one));
    RUN_AFTER(made, two, scale, N, x, y, 0, 1.f); /* expect race scale 1 */
    OK(clFinish(two));
}

/* Races between a transfer and the host. */

static void source_changed_under_upload(void) {
    OK(clEnqueueWriteBuffer(one, floats(0), repaired, 0, BYTES, host, 0, NULL, NULL)); /* expect race */
    host[N / 2] += 1;
}

static void source_freed_under_upload(void) {
    float *source = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* Another thread may be given the same address, and its zeroes must not look like ours. */
    memcpy(source, host, BYTES);
    OK(clEnqueueWriteBuffer(one, floats(0), CL_FALSE, 0, BYTES, source, 0, NULL, NULL)); /* expect race */
    if (repaired) OK(clFinish(one));
    munmap(source, BYTES);
}

static void target_changed_under_download(void) {
    OK(clEnqueueReadBuffer(one, floats(1), CL_FALSE, 0, BYTES, host, 0, NULL, NULL)); /* expect race */
    if (repaired) OK(clFinish(one));
    host[0] = 7;
}

/* NaNs and infinities. */

static void nan_that_others_inherit(void) {
    cl_mem x = floats(1), y = floats(0);
    for (int step = 0; step < 6; step++) {
        if (step == 2) set(x, 37, repaired ? 4 : -4);
        RUN(one, root, N, x, y); /* expect nan root 3 1 37 */
        RUN(one, scale, N, y, x, 0, 1.f);
    }
}

static void infinity_from_a_large_product(void) {
    cl_mem x = floats(1), y = floats(0);
    set(x, 200, repaired ? 10 : 1e30);
    RUN(one, scale, N, x, y, 0, 1e30f); /* expect nan scale 1 1 200 */
}

static void nan_beside_one_that_is_not_read(void) {
    cl_mem x = floats(4), y = floats(0);
    set(x, 3, repaired ? 1 : -1), set(x, N - 1, NAN), set(y, 0, NAN);
    RUN(one, root, N / 2, x, y); /* expect nan root 1 1 3 */
}

static void nan_beside_one_that_is_inherited(void) {
    cl_mem x = floats(4), y = floats(0);
    set(x, 2, NAN), set(x, 7, repaired ? 1 : -1);
    RUN(one, root, N, x, y); /* expect nan root 1 1 7 */
}

static void infinity_beside_an_inherited_nan(void) {
    cl_mem x = floats(1), y = floats(0);
    set(x, 2, NAN), set(x, 200, repaired ? 10 : 1e30);
    RUN(one, scale, N, x, y, 0, 1e30f); /* expect nan scale 1 1 200 */
}

static void nan_beside_a_missing_value_that_is_handed_on(void) {
    build_other("kernel void keep(global float *x, global float *y) {"
                "    int i = get_global_id(0);"
                "    y[i] = isnan(x[i]) || x[i] == 9 ? NAN : sqrt(x[i]);"
                "}");
    cl_mem x = floats(4);
    set(x, 2, NAN), set(x, 3, 9), set(x, 7, repaired ? 1 : -1);
    RUN(one, keep, N, x, floats(0)); /* expect nan keep 1 1 7 */
}

static void nan_over_those_left_in_the_output(void) {
    cl_mem x = floats(4);
    set(x, 7, repaired ? 1 : -1);
    RUN(one, root, N, x, floats(nanf("1"))); /* expect nan root 1 1 7 */
}

static void nan_in_place(void) {
    cl_mem x = floats(1);
    set(x, 5, repaired ? 1 : -1);
    RUN(one, root, N, x, x); /* expect nan root 1 1 5 */
}

static void nan_in_double_vectors(void) {
    double numbers[2 * N];
    for (int i = 0; i < 2 * N; i++) numbers[i] = i == 19 && !repaired ? 0 : 1;
    RUN(one, ratio, N, buffer_from(numbers, sizeof numbers)); /* expect nan ratio 1 0 9 */
}

static void infinity_in_halves(void) {
    cl_mem x = floats(1), halves = buffer_of(N / 2, 0);
    set(x, 11, repaired ? 6e4 : 7e4);
    RUN(one, narrow, N, x, halves); /* expect nan narrow 1 1 11 */
}

static void infinity_in_an_image(void) {
    RUN(one, paint, N, image(), repaired ? 1.f : 1e20f); /* expect nan paint 1 0 0 */
}

static void nan_in_a_struct(void) {
    RUN(one, weigh, N, buffer_of(4 * N, 1), repaired ? 1.f : -1.f); /* expect nan weigh 1 0 1 */
}

static void infinity_beside_one_that_is_meant(void) {
    RUN(one, far, N, floats(0), repaired ? 1.f : 1e37f); /* expect nan far 1 0 35 */
}

/* Overflows. */

static void overflow_in_a_late_launch(void) {
    cl_mem x = floats(0);
    for (int step = 1; step <= 50; step++)
        RUN(one, fill, N, x, step == 43 && !repaired ? 1 : 0, 1.f); /* expect overflow fill 43 0 256 */
}

static void past_the_tenth_buffer(void) {
    cl_kernel kernel = MAKE(clCreateKernel, program, "ten");
    for (int at = 0; at < 10; at++) pass_memory(kernel, at, floats(at));
    pass_int(kernel, 10, !repaired);
    global_ = N;
    OK(clEnqueueNDRangeKernel(one, kernel, 1, 0, &global_, &local_, 0, 0, 0)); /* expect overflow ten 1 9 256 */
}

static void one_past_the_end(void) {
    RUN(one, fill, N, floats(0), repaired ? 0 : 1, 1.f); /* expect overflow fill 1 0 256 */
}

static void one_before_the_start(void) {
    RUN(one, fill, N, floats(0), repaired ? 0 : -1, 1.f); /* expect overflow fill 1 0 -1 */
}

static void global_size_rounded_up(void) {
    RUN(one, scale, N, floats(1), buffer_of(repaired ? N : 250, 0), 0, 1.f); /* expect overflow scale 1 1 250 */
}

static void both_buffers_too_short(void) {
    int length = repaired ? N : N / 2;
    RUN(one, scale, N, buffer_of(length, 1), buffer_of(length, 0), 0, 1.f); /* expect overflow scale 1 1 128 */
}

static void past_a_sub_buffer(void) {
    cl_mem whole = buffer_of(2 * N, 0);
    RUN(one, fill, N, part(whole, 0, N), repaired ? 0 : 3, 1.f); /* expect overflow fill 1 0 256 */
}

static void one_byte_past_an_odd_size(void) {
    RUN(one, stamp, N, buffer_from(host, repaired ? N : N - 1)); /* expect overflow stamp 1 0 255 */
}

static void past_host_memory(void) {
    static float lent[2 * N];
    cl_mem x = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, lent);
    RUN(one, fill, N, x, repaired ? 0 : 2, 1.f); /* expect overflow fill 1 0 256 */
}

static void past_an_svm_allocation(void) {
    RUN(one, fill, N, shared(0), repaired ? 0 : 1, 1.f); /* expect overflow fill 1 0 256 */
}

static void past_a_usm_allocation(void) {
    RUN(one, fill, N, usm(DEVICE_USM, true), repaired ? 0 : 1, 1.f); /* expect overflow fill 1 0 256 */
}

/* Uninitialised memory. */

static void input_never_written(void) {
    RUN(one, scale, N, repaired ? floats(1) : blank(), blank(), 0, 2.f); /* expect uninitialised scale 1 0 0 */
}

static void counters_never_cleared(void) {
    cl_mem counters = blank();
    if (repaired) OK(clEnqueueFillBuffer(one, counters, &(int){0}, 4, 0, BYTES, 0, NULL, NULL));
    RUN(one, count, N, counters, 9); /* expect uninitialised count 1 0 9 */
    download(one, counters);
}

static void maximum_never_cleared(void) {
    RUN(one, highest, N, repaired ? floats(0) : blank()); /* expect uninitialised highest 1 0 0 */
}

static void upload_too_short(void) {
    cl_mem x = blank();
    OK(clEnqueueWriteBuffer(one, x, CL_TRUE, 0, repaired ? BYTES : N, host, 0, NULL, NULL));
    RUN(one, scale, N, x, blank(), 0, 2.f); /* expect uninitialised scale 1 0 64 */
}

static void last_bytes_never_written(void) {
    cl_mem x = blank();
    RUN(one, stamp, N - 3, x);
    RUN(one, widen, repaired ? N - 3 : N, x, floats(0)); /* expect uninitialised widen 1 0 253 */
}

static void one_channel_never_written(void) {
    build_other("kernel void tint(global uchar *x, int n) { while (n--) x[4 * get_global_id(0) + n] = 9; }");
    cl_mem x = blank();
    RUN(one, tint, N, x, repaired ? 4 : 3);
    program = usual_program;
    RUN(one, widen, N, x, floats(0)); /* expect uninitialised widen 1 0 3 */
}

static void upload_a_byte_short(void) {
    cl_mem x = blank();
    OK(clEnqueueWriteBuffer(one, x, CL_TRUE, 0, N - !repaired, host, 0, NULL, NULL));
    RUN(one, widen, N, x, floats(0)); /* expect uninitialised widen 1 0 255 */
}

static void flag_never_cleared(void) {
    cl_mem flag = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE, 1, NULL);
    if (repaired) RUN(one, stamp, 1, flag);
    RUN(one, widen, 1, flag, floats(0)); /* expect uninitialised widen 1 0 0 */
}

static void uninitialised_through_a_copy(void) {
    cl_mem x = blank(), y = floats(0);
    RUN(one, fill, repaired ? N : N - 1, x, 0, 1.f);
    OK(clEnqueueCopyBuffer(one, x, y, 0, 0, BYTES, 0, NULL, NULL));
    RUN(one, scale, N, y, blank(), 0, 2.f); /* expect uninitialised scale 1 0 255 */
}

/* Nothing but the data tells this launch from those before. */
static void late_index_into_the_unwritten_part(void) {
    int index = repaired ? 100 : 200;
    cl_mem x = blank(), at = floats(0), y = floats(0);
    RUN(one, fill, N / 2, x, 0, 1.f);
    for (int step = 1; step <= 50; step++) {
        if (step == 40) OK(clEnqueueFillBuffer(one, at, &index, 4, 0, 4, 0, NULL, NULL));
        RUN(one, pick, N, x, at, y); /* expect uninitialised pick 40 0 200 */
    }
}

static void late_size_in_a_kernel_that_prints(void) {
    build_other("kernel void tell(global int *x, global int *y, int at) {"
                "    if (at < 0) printf(\"%d\", at); "
                "    *y = x[at];"
                "}");
    cl_mem x = blank(), y = floats(0);
    int value = 7, length = repaired ? 20 : 19;
    OK(clEnqueueFillBuffer(one, x, &value, 4, 0, 4 * length, 0, NULL, NULL));
    for (int at = 0; at < 20; at++) RUN(one, tell, 1, x, y, at); /* expect uninitialised tell 20 0 19 */
}

static void zeroes_relied_on_in_a_binary(void) {
    build_other("kernel void add(global int *x) { x[get_global_id(0)] += 1; }");
    reload_as_binary();
    RUN(one, add, N, repaired ? floats(0) : blank()); /* expect uninitialised add 1 0 0 */
}

static void svm_never_written(void) {
    float *x = repaired ? shared(1) : clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    RUN(one, scale, N, x, shared(0), 0, 2.f); /* expect uninitialised scale 1 0 0 */
}

static void usm_never_written(void) {
    RUN(one, scale, N, usm(DEVICE_USM, repaired), floats(0), 0, 2.f); /* expect uninitialised scale 1 0 0 */
}

static void result_read_back_unwritten(void) {
    cl_mem y = blank();
    RUN(one, fill, repaired ? N : N / 2, y, 0, 1.f);
    OK(clEnqueueReadBuffer(one, y, CL_TRUE, 0, BYTES, host, 0, NULL, NULL)); /* expect uninitialised */
}

static void result_mapped_unwritten(void) {
    cl_mem y = blank();
    if (repaired) RUN(one, fill, N, y, 0, 1.f);
    void *p = MAKE(clEnqueueMapBuffer, one, y, true, CL_MAP_READ, 0, BYTES, 0, NULL, NULL); /* expect uninitialised */
    OK(clEnqueueUnmapMemObject(one, y, p, 0, NULL, NULL));
}

int main(int argc, char **argv) {
    const Mode faults[] = {
        MODE(read_after_write),
        MODE(write_after_read),
        MODE(write_after_write),
        MODE(atomics_beside_a_plain_write),
        MODE(write_of_the_same_value),
        MODE(download_during_kernel),
        MODE(kernel_during_upload),
        MODE(copy_during_fill),
        MODE(wait_for_the_wrong_event),
        MODE(out_of_order_without_barrier),
        MODE(marker_taken_for_barrier),
        MODE(overlapping_sub_buffers),
        MODE(crossing_rectangles),
        MODE(image_read_while_painted),
        MODE(image_downloaded_while_painted),
        MODE(kernel_on_mapped_memory),
        MODE(map_during_kernel),
        MODE(svm_in_two_queues),
        MODE(svm_freed_under_kernel),
        MODE(usm_in_two_queues),
        MODE(usm_freed_under_kernel),
        MODE(race_behind_a_user_event),
        MODE(callback_on_the_wrong_event),
        MODE(wait_for_an_unflushed_queue),
        MODE(source_changed_under_upload),
        MODE(source_freed_under_upload),
        MODE(target_changed_under_download),
        MODE(nan_that_others_inherit),
        MODE(infinity_from_a_large_product),
        MODE(nan_beside_one_that_is_not_read),
        MODE(nan_beside_one_that_is_inherited),
        MODE(infinity_beside_an_inherited_nan),
        MODE(nan_beside_a_missing_value_that_is_handed_on),
        MODE(nan_over_those_left_in_the_output),
        MODE(nan_in_place),
        MODE(nan_in_double_vectors),
        MODE(infinity_in_halves),
        MODE(infinity_in_an_image),
        MODE(nan_in_a_struct),
        MODE(infinity_beside_one_that_is_meant),
        MODE(overflow_in_a_late_launch),
        MODE(past_the_tenth_buffer),
        MODE(one_past_the_end),
        MODE(one_before_the_start),
        MODE(global_size_rounded_up),
        MODE(both_buffers_too_short),
        MODE(past_a_sub_buffer),
        MODE(one_byte_past_an_odd_size),
        MODE(past_host_memory),
        MODE(past_an_svm_allocation),
        MODE(past_a_usm_allocation),
        MODE(input_never_written),
        MODE(counters_never_cleared),
        MODE(maximum_never_cleared),
        MODE(upload_too_short),
        MODE(last_bytes_never_written),
        MODE(one_channel_never_written),
        MODE(upload_a_byte_short),
        MODE(flag_never_cleared),
        MODE(uninitialised_through_a_copy),
        MODE(late_index_into_the_unwritten_part),
        MODE(late_size_in_a_kernel_that_prints),
        MODE(zeroes_relied_on_in_a_binary),
        MODE(svm_never_written),
        MODE(usm_never_written),
        MODE(result_read_back_unwritten),
        MODE(result_mapped_unwritten),
    };
    repaired = !strcmp(argv[argc - 1], "repaired");
    set_up();
    for (size_t i = 0; i < LENGTH(faults) && argc > 1; i++) {
        if (strcmp(argv[1], faults[i].name) && strcmp(argv[1], "repaired")) continue;
        faults[i].run();
        finish_all();
        program = usual_program;
    }
    return 0;
}
