"""Writes some bytes of each word in a way that the sanitizer cannot follow, and then uses the memory.

Its arguments are the writer, what it writes, and the user.
"""

import sys

import numpy as np
import pyopencl as cl

WORDS = 256
POISON = np.full(WORDS, 0xC7A5D3B9, np.uint32).view(np.uint8)
AT = np.arange(4 * WORDS)
# Every sixth word differs, since a long run of poison counts as unwritten.
SPOTTY = POISON ^ (AT // 4 % 6 == 0)

# Which bytes are written, and with what.
WRITES = {
    "byte": (AT == 64, POISON),
    "alpha": (AT % 4 == 3, POISON),
    "ramp": (AT % 4 == 3, AT // 4),
    "short": (AT % 4 < 2, POISON),
    "rgb": (AT % 4 < 3, SPOTTY),
    "stride": (AT % 5 == 0, SPOTTY),
    "first_half": (AT < 2 * WORDS, AT % 2),
    "all_but_a_word": (AT // 4 != 100, AT % 2),
}

PUT = """
kernel void put(global uchar *x, global const uchar *is_written, global const uchar *values) {
    for (int at = 0; at < 4 * WORDS; at++) if (is_written[at]) x[at] = values[at];
    SAY
}"""

USERS = """
#define I get_global_id(0)
#define USER(name, type) kernel void name(global type *x, global type *y, global const uchar *is_written)
/* These use only what is written, or carry the rest along. */
USER(sum, uchar) { if (!I) { y[0] = 0; for (int at = 4; at < 4 * WORDS; at++) if (is_written[at]) y[0] += x[at]; } }
USER(mask, uint) { y[I] = 3 * (x[I] & 255 * ((global const uint *)is_written)[I]); }
USER(copy, uint) { y[I] = x[I]; }
USER(dim, uchar4) { y[I] = x[I] / (uchar)2; }
USER(invert, uint) { x[I] ^= 0xff000000; }
/* These use whole words. */
USER(scale, float) { y[I] = 2 * x[I]; }
USER(count, int) { atomic_inc(x + I); }
USER(twice, int) { y[I] = 2 * x[I]; }
USER(test, int) { y[I] = x[I] > 0; }
USER(gray, uchar4) { y[I] = x[I].x + x[I].y + x[I].z + x[I].w; }
typedef struct { float mass, speed; } Body;
USER(push, Body) { if (I < WORDS / 2) y[I].speed = 2 * x[I].mass; }
/* This uses all bytes, each by itself. */
USER(bright, uchar) { for (int at = 4 * I; at < 4 * I + 4; at++) y[at] = x[at] + 1; }
/* This uses one byte that may not be written. */
USER(peek, uchar) { y[I] = x[4 * I] + 1; }
"""

writer, written, *users = sys.argv[1:]
is_written, values = (array.astype(np.uint8) for array in WRITES[written])
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)


def kernel(source, name, say=""):
    return cl.Kernel(cl.Program(context, f"#define WORDS {WORDS}\n#define SAY {say}\n{source}").build(), name)


def blank():
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * WORDS)


def filled(array):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def write_on_host(array):
    np.copyto(array, values, where=is_written != 0)


def write_through_mapping(buffer):
    array, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, 4 * WORDS, np.uint8)
    write_on_host(array)
    array.base.release(queue)


def put_without_waiting(buffer):
    # Only the first launches from a line are waited for.
    for target in [filled(values) for _ in range(5)] + [buffer]:
        put(queue, (1,), None, target, mask, source)


def copy_of(buffer):
    copy = blank()
    cl.enqueue_copy(queue, copy, buffer)
    return copy


x, mask, source = blank(), filled(is_written), filled(values)
put = kernel(PUT, "put", 'if (is_written[0] > 1) printf("never");' if writer == "printing" else "")
if writer in ("mapping", "copied_mapping"):
    write_through_mapping(x)
    x = copy_of(x) if writer == "copied_mapping" else x
elif writer == "svm":
    x = cl.SVM(cl.csvm_empty(context, 4 * WORDS, np.uint8))
    with x.map_rw(queue) as array:
        write_on_host(array)
elif writer == "pointer":
    x = cl.SVM(cl.fsvm_empty(context, 4 * WORDS, np.uint8))
    write_on_host(x.mem)
elif writer in ("unchecked", "printing"):
    put(queue, (1,), None, x, mask, source)
elif writer == "copied_behind":
    put_without_waiting(x)
    x = copy_of(x)
elif writer == "elsewhere":
    other = blank()
    put(queue, (1,), None, other, mask, source)
    write_through_mapping(other)
elif writer == "filled_behind":
    put_without_waiting(x)
    cl.enqueue_fill_buffer(queue, x, POISON[:4], 4 * 100, 4)
elif writer == "rewriting":
    put(queue, (1,), None, x, mask, filled(~values))
    put(queue, (1,), None, x, mask, source)

for user in users:
    if user == "download":
        cl.enqueue_copy(queue, np.empty_like(values), x)
    else:
        y = filled(np.zeros_like(values))
        kernel(USERS, user)(queue, (WORDS,), None, x, y, mask)
queue.finish()
