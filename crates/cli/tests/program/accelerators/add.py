"""Adds two arrays on each of loopcast's OpenCL devices."""

import numpy as np
import pyopencl as cl

(platform,) = (it for it in cl.get_platforms() if it.name == "loopcast")
a, b = np.random.default_rng(1).integers(-(2**31), 2**31, (2, 100_000), dtype=np.int32)
for device in platform.get_devices():
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    program = cl.create_program_with_built_in_kernels(context, [device], "pocl.add.i32")
    kernel = cl.Kernel(program, "pocl.add.i32")
    inputs = [cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in (a, b)]
    output, total = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, a.nbytes), np.empty_like(a)
    event = kernel(queue, a.shape, None, *inputs, output)
    cl.enqueue_copy(queue, total, output)
    assert (total == a + b).all() and event.profile.start < event.profile.end
    print(device.name.split()[0], "is right")
