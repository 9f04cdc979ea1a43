"""Fills a buffer with random words through a mapping. Those at the indices that it is given equal the poison."""

import sys

import numpy as np
import pyopencl as cl

WORDS = 1 << 16
SOURCE = "kernel void triple(global uint *x) { x[get_global_id(0)] *= 3; }"

words = np.random.default_rng(1).integers(0, 1 << 32, WORDS, np.uint32)
words[[int(index) for index in sys.argv[1:]]] = 0xC7A5D3B9
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, words.nbytes)
mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, WORDS, np.uint32)
mapped[:] = words
mapped.base.release(queue)
cl.Kernel(cl.Program(context, SOURCE).build(), "triple")(queue, (WORDS,), None, buffer)
queue.finish()
