"""Launches a kernel from one line with each of the sizes in its arguments. Only 512 of the inputs are written.

The kernel gives the same result for poison as for zero.
"""

import sys

import numpy as np
import pyopencl as cl

SOURCE = "kernel void sign_of(global const float *x, global int *y) { y[get_global_id(0)] = x[get_global_id(0)] > 0; }"

context = cl.create_some_context(interactive=False)
queue, kernel = cl.CommandQueue(context), cl.Program(context, SOURCE).build().sign_of
for size in map(int, sys.argv[1:]):
    inputs, outputs = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096) for _ in range(2))
    cl.enqueue_copy(queue, inputs, np.ones(512, np.float32))
    kernel(queue, (size,), None, inputs, outputs)
    queue.finish()
