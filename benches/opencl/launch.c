#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

// The least that a launch can cost: one group, whose arguments are set already.
cl_int repeat(cl_command_queue queue, cl_kernel kernel, size_t items, int launches) {
  cl_int status = CL_SUCCESS;
  for (int launch = 0; launch < launches && status == CL_SUCCESS; launch++) {
    cl_event end;
    status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, &end);
    if (status != CL_SUCCESS) break;
    status = clWaitForEvents(1, &end);
    clReleaseEvent(end);
  }
  return status;
}
