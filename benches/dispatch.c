// Prints the seconds that one small addition takes, from its start to its end, in one way. Its arrays are on the device already.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <loopcast.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { N = 64, WARM_UPS = 1000, LAUNCHES = 10000 };

#define MUST(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d failed: %s\n", __LINE__, loopcast_last_error()), exit(1)))

static int values[N];
static cl_command_queue queue;
static cl_kernel kernel;
static loopcast_function *function;
static loopcast_device *device;
static loopcast_argument arguments[4];

static void by_opencl(void) {
  size_t items = N;
  cl_event end;
  MUST(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, &end) && !clWaitForEvents(1, &end));
  clReleaseEvent(end);
}

static void by_call(void) { MUST(!loopcast_call(function, device, arguments, 4, NULL)); }

static void by_fence(void) {
  loopcast_fence *fence;
  MUST(!loopcast_enqueue(function, device, arguments, 4, NULL, 0, &fence) && !loopcast_fence_wait(fence, NULL));
  loopcast_fence_free(fence);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void measure(void launch(void)) {
  for (int i = 0; i < WARM_UPS; i++) launch();
  double start = now();
  for (int i = 0; i < LAUNCHES; i++) launch();
  printf("%g\n", (now() - start) / LAUNCHES);
}

// On the first device of the only platform that the loader is shown.
static void opencl(int is_built_in) {
  const char *source = "kernel void add(global int *a, global int *b, global int *c) { int i = get_global_id(0); c[i] = a[i] + b[i]; }";
  cl_platform_id platform;
  cl_device_id id;
  MUST(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, NULL));
  cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
  cl_program program = is_built_in ? clCreateProgramWithBuiltInKernels(context, 1, &id, "pocl.add.i32", NULL)
                                   : clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  MUST((queue = clCreateCommandQueue(context, id, 0, NULL)) && !clBuildProgram(program, 0, NULL, "", NULL, NULL));
  MUST(!clCreateKernelsInProgram(program, 1, &kernel, NULL));
  cl_mem buffer;
  for (int i = 0; i < 3; i++) {
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    MUST(!clSetKernelArg(kernel, i, sizeof buffer, &buffer));
  }
  measure(by_opencl);
  MUST(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
}

static void library(void launch(void)) {
  loopcast_runtime *runtime;
  loopcast_buffer *buffer;
  MUST(!loopcast_runtime_new(&runtime) && !loopcast_device_open(runtime, "almaif", &device));
  MUST(!loopcast_builtin("pocl.add.i32", LOOPCAST_EXACT, &function));
  arguments[0] = loopcast_integer(N);
  for (int i = 1; i < 4; i++) {
    MUST(!loopcast_buffer_new(LOOPCAST_I32, N, values, &buffer));
    arguments[i] = loopcast_array(buffer);
  }
  measure(launch);
  MUST(!loopcast_buffer_read(buffer, 0, N, values));
}

int main(int count, char **words) {
  MUST(count == 2);
  for (int i = 0; i < N; i++) values[i] = i;
  if (!strcmp(words[1], "call")) library(by_call);
  else if (!strcmp(words[1], "fence")) library(by_fence);
  else opencl(!strcmp(words[1], "built-in"));
  for (int i = 0; i < N; i++) MUST(values[i] == 2 * i);
}
