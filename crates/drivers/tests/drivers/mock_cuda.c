/* A stand-in for libcuda, compiled against NVIDIA's own header. It has one card and one kernel, `add`,
   beside `lc_serve`, which adds 1 to the first word that it shares with the host.
   Streams do nothing until they are waited for, so a missing wait gives a wrong answer. A broken rule aborts. */
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <cuda.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY = 64 << 20, TRAP = 666, MOST_COMMANDS = 4096 };

struct command {
  void *to;
  const void *from; /* Null for a kernel. */
  size_t count;
  unsigned amount;
};
struct CUstream_st {
  struct command commands[MOST_COMMANDS];
  size_t given, done;
};
struct CUevent_st {
  CUstream stream;
  size_t after;
  unsigned flags;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int depth;
static _Atomic CUresult sticky;
static _Atomic int objects;
static char the_context;
static CUcontext created;
static _Thread_local CUcontext current;

#define NEEDS_CONTEXT \
  assert(depth == 1); \
  if (sticky) return sticky

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

static void *make(size_t bytes) {
  objects++;
  return memset(malloc(bytes), 0, bytes);
}

static CUresult release(void *object) {
  assert(depth == 1);
  objects--;
  free(object);
  return sticky;
}

__attribute__((destructor)) static void check_for_leaks(void) { assert(objects == 0); }

static CUresult give(CUstream stream, struct command command) {
  NEEDS_CONTEXT;
  pthread_mutex_lock(&lock);
  assert(stream->given < MOST_COMMANDS);
  stream->commands[stream->given++] = command;
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}

/* Runs at most so many commands on the way to a place in the stream. */
static CUresult advance(CUstream stream, size_t until, size_t most) {
  NEEDS_CONTEXT;
  if (!stream) return CUDA_SUCCESS;
  pthread_mutex_lock(&lock);
  if (until > stream->given) until = stream->given;
  for (; stream->done < until && most > 0; most--) {
    struct command command = stream->commands[stream->done++];
    if (command.from) memcpy(command.to, command.from, command.count);
    else if (command.amount > TRAP) sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
    else for (size_t i = 0; i < command.count; i++) ((unsigned *)command.to)[i] += command.amount;
  }
  CUresult status = sticky ? sticky : stream->done < until ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
  pthread_mutex_unlock(&lock);
  return status;
}

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : setting("MOCK_INIT", CUDA_SUCCESS); }
CUresult cuDriverGetVersion(int *version) { return *version = setting("MOCK_VERSION", 13000), CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return *device = ordinal + 7, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int room, CUdevice) { return snprintf(name, room, "Mock"), CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { return *bytes = MEMORY, CUDA_SUCCESS; }

/* NVRTC asks for the driver's cache. */
CUresult cuGetExportTable(const void **table, const CUuuid *) { return *table = NULL, CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetErrorName(CUresult status, const char **name) {
  *name = status == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : NULL;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
      [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 512,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = 3000,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 2000,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 1000,
      [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 48 << 10,
      [CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY] = 60 << 10,
      [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
      [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 1536,
      [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 60000,
      [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 228 << 10,
      [CU_DEVICE_ATTRIBUTE_INTEGRATED] = setting("MOCK_INTEGRATED", 0),
      [CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT] = setting("MOCK_DISPLAY", 0),
      [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
      [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
      [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = setting("MOCK_CAPABILITY", 90) / 10,
      [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = setting("MOCK_CAPABILITY", 90) % 10,
  };
  assert(device == 7);
  return *value = values[attribute], CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  return *context = (CUcontext)&the_context, CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice) {
  assert(flags == CU_CTX_MAP_HOST && depth == 0 && !created);
  *context = current = created = make(1);
  return depth++, CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) {
  assert(context == created && depth == 0);
  objects--;
  free(created);
  return created = NULL, CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  assert((context == (CUcontext)&the_context || context == created) && depth == 0);
  current = context;
  return depth++, CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) { return *context = current, depth--, CUDA_SUCCESS; }

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  NEEDS_CONTEXT;
  assert(flags == CU_STREAM_NON_BLOCKING);
  return *stream = make(sizeof **stream), CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) { return advance(stream, SIZE_MAX, SIZE_MAX); }
CUresult cuStreamDestroy(CUstream stream) { return release(stream); }

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  NEEDS_CONTEXT;
  *event = make(sizeof **event);
  return (*event)->flags = flags, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  NEEDS_CONTEXT;
  pthread_mutex_lock(&lock);
  event->stream = stream, event->after = stream->given;
  pthread_mutex_unlock(&lock);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) { return advance(event->stream, event->after, 1); }
CUresult cuEventSynchronize(CUevent event) { return advance(event->stream, event->after, SIZE_MAX); }
CUresult cuEventDestroy(CUevent event) { return release(event); }

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  if (!start->stream || (start->flags | end->flags) & CU_EVENT_DISABLE_TIMING) return CUDA_ERROR_INVALID_HANDLE;
  return *milliseconds = end->after - start->after, advance(end->stream, end->after, 0);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  NEEDS_CONTEXT;
  if (bytes > MEMORY / 2) return CUDA_ERROR_OUT_OF_MEMORY;
  return *address = (uintptr_t)make(bytes), CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **start, size_t bytes, unsigned) {
  NEEDS_CONTEXT;
  return *start = make(bytes), CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *, size_t, unsigned flags) {
  NEEDS_CONTEXT;
  assert(flags == CU_MEMHOSTREGISTER_DEVICEMAP);
  objects++;
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *start, unsigned) {
  NEEDS_CONTEXT;
  return *address = (uintptr_t)start, CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) { return release((void *)address); }
CUresult cuMemFreeHost(void *start) { return release(start); }
CUresult cuMemHostUnregister(void *) { return release(NULL); }

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return give(stream, (struct command){(void *)to, from, bytes, 0});
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return give(stream, (struct command){to, (void *)from, bytes, 0});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return give(stream, (struct command){(void *)to, (void *)from, bytes, 0});
}

/* There is one GL buffer, whose name is 5. */
static unsigned gl_buffer[4];
static int is_mapped;

CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned name, unsigned flags) {
  NEEDS_CONTEXT;
  assert(flags == CU_GRAPHICS_REGISTER_FLAGS_NONE);
  if (name != 5) return CUDA_ERROR_INVALID_GRAPHICS_CONTEXT;
  return *resource = make(1), CUDA_SUCCESS;
}

CUresult cuGraphicsMapResources(unsigned count, CUgraphicsResource *, CUstream) {
  assert(count == 1 && !is_mapped++);
  return CUDA_SUCCESS;
}

CUresult cuGraphicsResourceGetMappedPointer(CUdeviceptr *address, size_t *bytes, CUgraphicsResource) {
  assert(is_mapped);
  return *address = (uintptr_t)gl_buffer, *bytes = sizeof gl_buffer, CUDA_SUCCESS;
}

CUresult cuGraphicsUnmapResources(unsigned count, CUgraphicsResource *, CUstream) {
  assert(count == 1 && is_mapped--);
  return CUDA_SUCCESS;
}

CUresult cuGraphicsUnregisterResource(CUgraphicsResource resource) {
  assert(!is_mapped);
  return release(resource);
}

unsigned mock_gl_word(int place) { return gl_buffer[place]; }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  NEEDS_CONTEXT;
  if (strncmp(image, "\177ELF", 4) && !strstr(image, ".entry add")) return CUDA_ERROR_INVALID_IMAGE;
  return *module = make(1), CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  NEEDS_CONTEXT;
  return *function = (CUfunction)module, strcmp(name, current == created ? "lc_serve" : "add") ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) { return release(module); }

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction) {
  NEEDS_CONTEXT;
  *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 24 : attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? 512
           : attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES ? 16 : -1;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction, unsigned groups_x, unsigned groups_y, unsigned groups_z, unsigned items_x,
                        unsigned items_y, unsigned items_z, unsigned shared, CUstream stream, void **parameters,
                        void **extra) {
  assert(groups_z == 1 && items_y == 1 && items_z == 1 && !shared && !extra);
  if (current == created) return give(stream, (struct command){*(void **)parameters[1], NULL, 1, 1});
  unsigned amount = *(unsigned *)parameters[1] + (*(uint64_t *)parameters[2] >> 32);
  return give(stream, (struct command){*(void **)parameters[0], NULL, groups_x * groups_y * items_x, amount});
}
