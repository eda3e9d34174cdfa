/* OpenCL 1.2's calls on loopcast's platform, right and wrong. The devices are an accelerator, the GPU and the CPU. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? (void)0 : (printf("line %d: %s\n", __LINE__, #holds), fprintf(stderr, "line %d fails\n", __LINE__), exit(1)))
#define GIVES(call, wanted) do { cl_int got = (call); if (got != (wanted)) fprintf(stderr, "status %d\n", got); CHECK(got == (wanted)); } while (0)
#define OK(call) GIVES(call, CL_SUCCESS)
#define REFUSES(call, wanted) do { CHECK(!(call)); GIVES(code, wanted); } while (0)
#define NO_EVENTS 0, NULL, NULL

enum { N = 96 };

static _Thread_local cl_int code;
static cl_platform_id platform;
static cl_device_id devices[3];
static cl_context context;
static cl_command_queue queues[3];
static cl_program program;
static char told[1000];

static void listen(const char *text, const void *detail, size_t bytes, void *data) { snprintf(told, sizeof told, "%s", text); }

static void *made(void *object) {
  OK(code);
  CHECK(object);
  return object;
}

static cl_mem counting(int step) {
  int values[N];
  for (int i = 0; i < N; i++) values[i] = step * i;
  return made(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, &code));
}

static int element(cl_mem buffer, int index) {
  int value;
  OK(clEnqueueReadBuffer(queues[2], buffer, CL_TRUE, 4 * index, 4, &value, NO_EVENTS));
  return value;
}

static cl_kernel bound(cl_program program, const char *name, cl_mem a, cl_mem b, cl_mem out) {
  cl_kernel kernel = made(clCreateKernel(program, name, &code));
  cl_mem all[] = {a, b, out};
  for (int i = 0; i < 3; i++) OK(clSetKernelArg(kernel, i, sizeof a, &all[i]));
  return kernel;
}

static cl_int run(cl_command_queue queue, cl_kernel kernel, size_t items, cl_event after, cl_event *event) {
  return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, !!after, after ? &after : NULL, event);
}

static cl_int status_of(cl_event event) {
  cl_int status;
  OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  return status;
}

static void find_devices(void) {
  cl_platform_id all[8];
  cl_uint count;
  char name[100];
  size_t size;
  OK(clGetPlatformIDs(8, all, &count));
  while (count--)
    if (!clGetPlatformInfo(all[count], CL_PLATFORM_NAME, sizeof name, name, NULL) && !strcmp(name, "loopcast")) platform = all[count];
  CHECK(platform);
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CUSTOM, 3, devices, &count));
  CHECK(count == 3);
  GIVES(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT, 3, devices, NULL), CL_DEVICE_NOT_FOUND);
  GIVES(clGetDeviceIDs(platform, 1 << 9, 3, devices, NULL), CL_INVALID_DEVICE_TYPE);
  GIVES(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, devices, NULL), CL_INVALID_VALUE);
  GIVES(clGetDeviceInfo(devices[0], CL_DEVICE_NAME, 2, name, NULL), CL_INVALID_VALUE);
  OK(clGetDeviceInfo(devices[0], CL_DEVICE_BUILT_IN_KERNELS, sizeof name, name, &size));
  CHECK(size == strlen(name) + 1 && !strncmp(name, "pocl.add.i32;pocl.mul.i32;pocl.countred", 39));
  cl_context_properties right[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0}, wrong[] = {right[0], right[1], 77, 1, 0};
  REFUSES(clCreateContext(wrong, 3, devices, NULL, NULL, &code), CL_INVALID_PROPERTY);
  REFUSES(clCreateContext(right, 3, devices, NULL, told, &code), CL_INVALID_VALUE);
  context = made(clCreateContext(right, 3, devices, listen, NULL, &code));
}

static void programs(void) {
  cl_context narrow = made(clCreateContext(NULL, 1, devices, NULL, NULL, &code));
  REFUSES(clCreateProgramWithBuiltInKernels((cl_context)queues[0], 1, devices, "pocl.add.i32", &code), CL_INVALID_CONTEXT);
  REFUSES(clCreateProgramWithBuiltInKernels(context, 0, devices, "pocl.add.i32", &code), CL_INVALID_VALUE);
  REFUSES(clCreateProgramWithBuiltInKernels(context, 1, NULL, "pocl.add.i32", &code), CL_INVALID_VALUE);
  REFUSES(clCreateProgramWithBuiltInKernels(context, 1, devices, NULL, &code), CL_INVALID_VALUE);
  REFUSES(clCreateProgramWithBuiltInKernels(context, 1, devices, "pocl.add.i32;pocl.abs.f32", &code), CL_INVALID_VALUE);
  REFUSES(clCreateProgramWithBuiltInKernels(narrow, 2, devices, "pocl.add.i32", &code), CL_INVALID_DEVICE);
  REFUSES(clCreateCommandQueue(narrow, devices[1], 0, &code), CL_INVALID_DEVICE);
  REFUSES(clCreateCommandQueue(narrow, devices[0], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &code), CL_INVALID_QUEUE_PROPERTIES);
  cl_mem foreign = made(clCreateBuffer(narrow, 0, 4, NULL, &code));
  GIVES(clEnqueueReadBuffer(queues[0], foreign, CL_TRUE, 0, 4, told, NO_EVENTS), CL_INVALID_CONTEXT);
  OK(clReleaseContext(narrow));
  OK(clReleaseMemObject(foreign));

  const char *text = "kernel void f() {}";
  cl_program source = made(clCreateProgramWithSource(context, 1, &text, NULL, &code));
  GIVES(clBuildProgram(source, 0, NULL, "", NULL, NULL), CL_COMPILER_NOT_AVAILABLE);
  REFUSES(clCreateKernel(source, "f", &code), CL_INVALID_PROGRAM_EXECUTABLE);
  REFUSES(clLinkProgram(context, 0, NULL, "", 1, &source, NULL, NULL, &code), CL_LINKER_NOT_AVAILABLE);
  REFUSES(clCreateSampler(context, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST, &code), CL_INVALID_OPERATION);

  cl_kernel all[4];
  cl_uint count;
  OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
  REFUSES(clCreateKernel(program, "_source", &code), CL_INVALID_KERNEL_NAME);
  GIVES(clCreateKernelsInProgram(program, 3, all, NULL), CL_INVALID_VALUE);
  OK(clCreateKernelsInProgram(program, 4, all, &count));
  OK(clGetKernelArgInfo(all[3], 3, CL_KERNEL_ARG_TYPE_NAME, sizeof told, told, NULL));
  CHECK(count == 4 && !strcmp(told, "uint"));
  size_t largest[3];
  OK(clGetKernelWorkGroupInfo(all[0], devices[0], CL_KERNEL_GLOBAL_WORK_SIZE, sizeof largest, largest, NULL));
  GIVES(clGetKernelWorkGroupInfo(all[0], NULL, CL_KERNEL_GLOBAL_WORK_SIZE, sizeof largest, largest, NULL), CL_INVALID_DEVICE);
}

static void kernels(void) {
  cl_mem a = counting(1), b = counting(10), sum = counting(0);
  cl_kernel add = made(clCreateKernel(program, "pocl.add.i32", &code));
  GIVES(clSetKernelArg(add, 3, sizeof a, &a), CL_INVALID_ARG_INDEX);
  GIVES(clSetKernelArg(add, 0, 2, &a), CL_INVALID_ARG_SIZE);
  GIVES(clSetKernelArg(add, 0, sizeof a, &context), CL_INVALID_MEM_OBJECT);
  GIVES(run(queues[0], add, N, NULL, NULL), CL_INVALID_KERNEL_ARGS);
  add = bound(program, "pocl.add.i32", a, b, sum);
  size_t grid[] = {8, 4, 2}, odd[] = {3, 1, 1}, ones[] = {1, 1, 1};
  GIVES(clEnqueueNDRangeKernel(queues[0], add, 4, NULL, grid, NULL, NO_EVENTS), CL_INVALID_WORK_DIMENSION);
  GIVES(clEnqueueNDRangeKernel(queues[0], add, 3, ones, grid, NULL, NO_EVENTS), CL_INVALID_GLOBAL_OFFSET);
  GIVES(clEnqueueNDRangeKernel(queues[0], add, 3, NULL, grid, odd, NO_EVENTS), CL_INVALID_WORK_GROUP_SIZE);
  GIVES(clEnqueueNDRangeKernel(queues[0], add, 3, NULL, grid, NULL, 1, NULL, NULL), CL_INVALID_EVENT_WAIT_LIST);
  GIVES(run(queues[0], add, 0, NULL, NULL), CL_INVALID_GLOBAL_WORK_SIZE);
  GIVES(run(queues[0], add, N + 1, NULL, NULL), CL_INVALID_GLOBAL_WORK_SIZE);
  CHECK(strstr(told, "needs 388 bytes, and its buffer has 384"));
  GIVES(run(queues[0], bound(program, "pocl.sgemm.local.f32", a, b, sum), 1, NULL, NULL), CL_INVALID_PROGRAM_EXECUTABLE);
  OK(clEnqueueNDRangeKernel(queues[0], add, 3, NULL, grid, ones, NO_EVENTS));
  OK(clFinish(queues[0]));
  CHECK(element(sum, 63) == 693 && element(sum, 64) == 0);

  /* Each device goes on from the last one's result. A command keeps its kernel's arguments and its buffers. */
  cl_event gate = made(clCreateUserEvent(context, &code)), last = gate;
  cl_kernel multiply = bound(program, "pocl.mul.i32", sum, a, sum);
  for (int i = 0; i < 3; i++) OK(run(queues[i], multiply, N, last, &last));
  OK(clSetKernelArg(multiply, 1, sizeof b, &b));
  OK(clReleaseKernel(multiply));
  OK(clReleaseMemObject(a));
  usleep(20000);
  CHECK(status_of(last) > CL_RUNNING);
  cl_ulong times[4];
  GIVES(clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, 8, times, NULL), CL_PROFILING_INFO_NOT_AVAILABLE);
  GIVES(clSetUserEventStatus(gate, CL_RUNNING), CL_INVALID_VALUE);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  GIVES(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
  GIVES(clSetUserEventStatus(last, CL_COMPLETE), CL_INVALID_EVENT);
  while (status_of(last) != CL_COMPLETE) usleep(1000);
  CHECK(element(sum, 3) == 33 * 27);
  for (int i = 0; i < 4; i++) OK(clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_QUEUED + i, 8, &times[i], NULL));
  CHECK(times[0] + 20000000 <= times[2] && times[0] <= times[1] && times[1] <= times[2] && times[2] < times[3]);

  /* PoCL's order of arguments is not the definition's. */
  float row[] = {1, 2}, matrix[] = {1, 2, 3, 4, 5, 6};
  cl_mem left = made(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof row, row, &code));
  cl_mem right = made(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof matrix, matrix, &code));
  cl_kernel product = bound(program, "pocl.sgemm.local.f32", left, right, sum);
  for (cl_uint i = 0, sizes[] = {1, 3, 2}; i < 3; i++) OK(clSetKernelArg(product, 3 + i, 4, &sizes[i]));
  OK(clEnqueueNDRangeKernel(queues[1], product, 2, NULL, odd, NULL, NO_EVENTS));
  OK(clEnqueueReadBuffer(queues[1], sum, CL_TRUE, 0, 12, matrix, NO_EVENTS));
  CHECK(matrix[0] == 9 && matrix[1] == 12 && matrix[2] == 15);
}

static void record_status(cl_event event, cl_int status, void *place) { __atomic_store_n((cl_int *)place, status, __ATOMIC_SEQ_CST); }
static void record_end(cl_mem buffer, void *place) { __atomic_store_n((cl_int *)place, 0, __ATOMIC_SEQ_CST); }

static void events(void) {
  cl_mem buffer = counting(1);
  cl_event gate = made(clCreateUserEvent(context, &code)), after;
  static cl_int status = 9, is_alive = 1;
  OK(clEnqueueFillBuffer(queues[0], buffer, &status, 4, 0, 4 * N, 1, &gate, &after));
  OK(clSetEventCallback(after, CL_COMPLETE, record_status, &status));
  OK(clSetUserEventStatus(gate, -1));
  GIVES(clWaitForEvents(1, &after), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  while (__atomic_load_n(&status, __ATOMIC_SEQ_CST) == 9) usleep(1000);
  CHECK(status < 0 && status_of(after) < 0 && element(buffer, 5) == 5);
  GIVES(clEnqueueReadBuffer(queues[0], buffer, CL_TRUE, 0, 4, told, 1, &after, NULL), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);

  cl_uint references;
  OK(clSetMemObjectDestructorCallback(buffer, record_end, &is_alive));
  OK(clRetainMemObject(buffer));
  OK(clGetMemObjectInfo(buffer, CL_MEM_REFERENCE_COUNT, sizeof references, &references, NULL));
  OK(clReleaseMemObject(buffer));
  CHECK(references == 2 && is_alive);
  OK(clReleaseMemObject(buffer));
  while (__atomic_load_n(&is_alive, __ATOMIC_SEQ_CST)) usleep(1000);
}

static void buffers(void) {
  int own[N] = {0}, five = 5;
  cl_command_queue queue = queues[0];
  REFUSES(clCreateBuffer(context, 0, 0, NULL, &code), CL_INVALID_BUFFER_SIZE);
  REFUSES(clCreateBuffer(context, 0, 4, own, &code), CL_INVALID_HOST_PTR);
  REFUSES(clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, NULL, &code), CL_INVALID_VALUE);
  REFUSES(clCreateBuffer(context, CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 4, own, &code), CL_INVALID_VALUE);
  cl_mem a = counting(1), lent = made(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof own, own, &code));
  GIVES(clEnqueueReadBuffer(queue, made(clCreateBuffer(context, CL_MEM_HOST_WRITE_ONLY, 4, NULL, &code)), 1, 0, 4, own, NO_EVENTS), CL_INVALID_OPERATION);
  GIVES(clEnqueueReadBuffer(queue, a, CL_TRUE, 4, 4 * N, own, NO_EVENTS), CL_INVALID_VALUE);
  GIVES(clEnqueueWriteBuffer(queue, a, CL_TRUE, -1, 4, own, NO_EVENTS), CL_INVALID_VALUE);
  GIVES(clEnqueueWriteBuffer(queue, a, CL_TRUE, 0, 4, NULL, NO_EVENTS), CL_INVALID_VALUE);
  GIVES(clEnqueueCopyBuffer(queue, a, a, 0, 4, 8, NO_EVENTS), CL_MEM_COPY_OVERLAP);
  GIVES(clEnqueueFillBuffer(queue, a, own, 3, 0, 6, NO_EVENTS), CL_INVALID_VALUE);

  /* What the host changes between kernels reaches the device, and no more. */
  for (int round = 0; round < 2; round++) {
    cl_mem sum = round ? counting(0) : lent;
    cl_kernel add = bound(program, "pocl.add.i32", a, sum, sum);
    OK(run(queue, add, N, NULL, NULL));
    int *seen = made(clEnqueueMapBuffer(queue, sum, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 8, 8, NO_EVENTS, &code));
    CHECK(seen[0] == 2 && seen[1] == 3 && (round || seen == own + 2));
    seen[1] = 100;
    GIVES(clEnqueueUnmapMemObject(queue, sum, seen + 1, NO_EVENTS), CL_INVALID_VALUE);
    OK(clEnqueueUnmapMemObject(queue, sum, seen, NO_EVENTS));
    OK(clEnqueueFillBuffer(queue, sum, &five, 4, 16, 12, NO_EVENTS));
    OK(clEnqueueCopyBuffer(queue, sum, sum, 4 * 90, 4 * 8, 4, NO_EVENTS));
    OK(run(queue, add, N, NULL, NULL));
    OK(clFinish(queue));
    int expected[] = {0, 2, 4, 103, 9, 10, 11, 14, 98};
    for (int i = 0; i < 9; i++) CHECK(element(sum, i) == expected[i]);
  }

  cl_buffer_region middle = {128, 128}, askew = {4, 8}, beyond = {256, 256};
  REFUSES(clCreateSubBuffer(a, 0, CL_BUFFER_CREATE_TYPE_REGION, &askew, &code), CL_MISALIGNED_SUB_BUFFER_OFFSET);
  REFUSES(clCreateSubBuffer(a, 0, CL_BUFFER_CREATE_TYPE_REGION, &beyond, &code), CL_INVALID_VALUE);
  cl_mem part = made(clCreateSubBuffer(a, 0, CL_BUFFER_CREATE_TYPE_REGION, &middle, &code));
  OK(run(queue, bound(program, "pocl.add.i32", part, a, part), 32, NULL, NULL));
  OK(clFinish(queue));
  CHECK(element(a, 31) == 31 && element(a, 33) == 34 && element(part, 31) == 94 && element(a, 64) == 64);

  /* Two columns of rows of 8 elements. */
  int box[4];
  size_t origin[] = {4, 1, 0}, beside[] = {12, 1, 0}, zero[3] = {0}, region[] = {8, 2, 1};
  OK(clEnqueueCopyBufferRect(queue, a, a, origin, beside, region, 32, 0, 32, 0, NO_EVENTS));
  OK(clEnqueueReadBufferRect(queue, a, CL_TRUE, beside, zero, region, 32, 0, 0, 0, box, NO_EVENTS));
  CHECK(box[0] == 9 && box[1] == 10 && box[2] == 17 && box[3] == 18);
  OK(clEnqueueWriteBufferRect(queue, a, CL_TRUE, zero, zero, region, 32, 0, 0, 0, box, NO_EVENTS));
  CHECK(element(a, 1) == 10 && element(a, 2) == 2 && element(a, 8) == 17);
}

static void *accumulate(void *queue) {
  cl_mem a = counting(1), sum = counting(0);
  cl_kernel add = bound(program, "pocl.add.i32", a, sum, sum);
  for (int i = 0; i < 300; i++) {
    OK(run(queue, add, N, NULL, NULL));
    OK(i % 7 ? clFlush(queue) : clFinish(queue));
  }
  OK(clFinish(queue));
  CHECK(element(sum, 2) == 600);
  return NULL;
}

static void threads(void) {
  pthread_t all[4];
  cl_command_queue second = made(clCreateCommandQueue(context, devices[0], 0, &code));
  for (int i = 0; i < 4; i++) pthread_create(&all[i], NULL, accumulate, i < 2 ? queues[0] : i == 2 ? second : queues[2]);
  for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
}

static void failing(void) {
  cl_mem a = counting(1), out = counting(0);
  cl_event event;
  cl_program bytes = made(clCreateProgramWithBuiltInKernels(context, 1, devices, "pocl.add.i8", &code));
  OK(run(queues[0], bound(bytes, "pocl.add.i8", a, a, out), N, NULL, &event));
  GIVES(clWaitForEvents(1, &event), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  GIVES(status_of(event), CL_OUT_OF_RESOURCES);
  puts(told);
  GIVES(clEnqueueReadBuffer(queues[2], out, CL_TRUE, 0, 4, told, NO_EVENTS), CL_OUT_OF_RESOURCES);
}

int main(int count, char **words) {
  find_devices();
  if (count > 1 && !strcmp(words[1], "taken")) {
    REFUSES(clCreateCommandQueue(context, devices[0], 0, &code), CL_OUT_OF_RESOURCES);
    return puts(told) < 0;
  }
  for (int i = 0; i < 3; i++) queues[i] = made(clCreateCommandQueue(context, devices[i], CL_QUEUE_PROFILING_ENABLE, &code));
  program = made(clCreateProgramWithBuiltInKernels(context, 3, devices, "pocl.add.i32;pocl.mul.i32; pocl.countred;pocl.sgemm.local.f32", &code));
  if (count > 1) return failing(), 0;
  programs(), kernels(), events(), buffers(), threads();
  puts("passed");
}
