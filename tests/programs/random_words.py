"""Writes random words through a mapping, and uses a copy of it. Its arguments say which equal the poison."""

import sys

import numpy as np
import pyopencl as cl

WORDS = 1 << 16
SOURCE = """
kernel void copy(global uint *x, global uint *y) { y[get_global_id(0)] = x[get_global_id(0)]; }
kernel void triple(global uint *x) { x[get_global_id(0)] *= 3; }
"""

words = np.random.default_rng(1).integers(0, 1 << 32, WORDS, np.uint32)
words[[int(index) for index in sys.argv[1:]]] = 0xC7A5D3B9
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
buffer, copy = (cl.Buffer(context, cl.mem_flags.READ_WRITE, words.nbytes) for _ in range(2))
mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, WORDS, np.uint32)
mapped[:] = words
mapped.base.release(queue)
program = cl.Program(context, SOURCE).build()
cl.Kernel(program, "copy")(queue, (WORDS,), None, buffer, copy)
cl.Kernel(program, "triple")(queue, (WORDS,), None, copy)
queue.finish()
