/* loopcast: runs plain sequential C loops on vector lanes, cores and GPUs, with the sequential answer.

   A function that returns `int` gives LOOPCAST_OK or a negative LOOPCAST_ERROR_, unless it says otherwise. No pointer may be
   null, unless it says so, or is being freed. A handle that could not be made is set to null.

   Handles may be freed in any order, even while calls use them. Any thread may use any handle, but while one thread reads,
   writes or frees a buffer, no other may pass that buffer to anything. */
#ifndef LOOPCAST_H
#define LOOPCAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  LOOPCAST_OK = 0,
  LOOPCAST_ERROR_USAGE = -1,   /* an argument, a name or a variable of the environment is wrong */
  LOOPCAST_ERROR_SOURCE = -2,  /* the source cannot be read or compiled, or has no such function */
  LOOPCAST_ERROR_CHECK = -3,   /* an index was out of bounds, or an integer was divided by zero */
  LOOPCAST_ERROR_DEVICE = -4,  /* a device failed, or under LOOPCAST_STRICT=1 could not take a loop */
  LOOPCAST_ERROR_SPOILT = -5,  /* a call that wrote this buffer failed; write all of it afresh */
  LOOPCAST_ERROR_SYSTEM = -6,  /* there is no memory, thread or C compiler */
  LOOPCAST_ERROR_INTERNAL = -7 /* a bug in loopcast */
};

/* Why this thread's last failure came about, or "". It is good until the next. */
const char *loopcast_last_error(void);

/* Devices */

typedef struct loopcast_runtime loopcast_runtime;
typedef struct loopcast_device loopcast_device;

/* It follows the LOOPCAST_ variables. A GPU's context closes when the runtime, and the devices, buffers and fences that
   used it, have all been freed. */
int loopcast_runtime_new(loopcast_runtime **runtime);
void loopcast_runtime_free(loopcast_runtime *runtime);
/* The id of each device in turn, "cpu" first, and then null. It is never freed. */
const char *loopcast_runtime_device_id(const loopcast_runtime *runtime, size_t index);

/* `name` is an id, a kind such as "gles", or "auto". Null stands for LOOPCAST_ON, or else "auto". */
int loopcast_device_open(const loopcast_runtime *runtime, const char *name, loopcast_device **device);
void loopcast_device_free(loopcast_device *device);

/* Functions */

typedef struct loopcast_function loopcast_function;

/* `math`: the sequential program's bits, or leave to reorder and approximate. Floats on ES 2.0 need the second. */
enum { LOOPCAST_EXACT = 0, LOOPCAST_FAST = 1 };

/* These two need a C compiler, and load the code into this process. */
int loopcast_compile_file(const char *path, const char *name, int math, loopcast_function **function);
int loopcast_compile_text(const char *text, const char *name, int math, loopcast_function **function);
/* A kernel that comes with the library, such as "add_i32". `loopcast builtins` shows their parameters. */
int loopcast_builtin(const char *name, int math, loopcast_function **function);
/* The name of each built-in in turn, and then null. It is never freed. */
const char *loopcast_builtin_name(size_t index);
void loopcast_function_free(loopcast_function *function);

/* Buffers: arrays that move to where they are needed, and stay there. Sizes and positions count elements. */

typedef struct loopcast_buffer loopcast_buffer;

/* `type` must be that of the parameter's elements. Any parameter takes LOOPCAST_BYTES, as for an array of structs. */
enum {
  LOOPCAST_BYTES = 0,
  LOOPCAST_I8, LOOPCAST_I16, LOOPCAST_I32, LOOPCAST_I64,
  LOOPCAST_U8, LOOPCAST_U16, LOOPCAST_U32, LOOPCAST_U64,
  LOOPCAST_F32, LOOPCAST_F64
};

/* A copy of `values`, or if that is null, zeros. */
int loopcast_buffer_new(int type, size_t length, const void *values, loopcast_buffer **buffer);
/* Each first waits for the calls that it must follow. */
int loopcast_buffer_read(loopcast_buffer *buffer, size_t first, size_t count, void *values);
int loopcast_buffer_write(loopcast_buffer *buffer, size_t first, size_t count, const void *values);
void loopcast_buffer_free(loopcast_buffer *buffer);

/* An RGBA8 texture, with four bytes of a buffer in each texel, row after row. */
typedef struct {
  uint32_t name, width, height;
} loopcast_texture;

/* Returns how many textures hold a buffer on a "gles" device, and gives up to `room` of them, with no read-back. They are
   shared with the context that was current when the runtime first opened that device; if none was, this fails. They must
   only be read, and are good until the next call on the device or use of the buffer. `textures` may be null if `room` is 0. */
int loopcast_buffer_textures(const loopcast_buffer *buffer, const loopcast_device *device, loopcast_texture *textures,
                             size_t room);

/* Calls: they behave as if they ran in the order that they were made. */

/* The value of one parameter, from one of the five functions below. A number must fit the parameter's type. */
typedef struct {
  int kind;
  uint64_t integer;
  double real;
  const loopcast_buffer *buffer;
  size_t first, count;
} loopcast_argument;

loopcast_argument loopcast_integer(int64_t value);
loopcast_argument loopcast_unsigned(uint64_t value);
loopcast_argument loopcast_real(double value);
loopcast_argument loopcast_array(const loopcast_buffer *buffer);
loopcast_argument loopcast_part(const loopcast_buffer *buffer, size_t first, size_t count);

typedef struct {
  int64_t integer;    /* what the function returned, if that is an integer; else 0 */
  double real;        /* what it returned, or the nearest double; 0 for void */
  double seconds;     /* how long it ran on the host */
  const char *device; /* the id of the device that ran the most iterations; it is never freed */
} loopcast_outcome;

typedef struct loopcast_fence loopcast_fence;

/* There is one argument for each parameter, sizes included. `outcome` may be null, and so may a list that is empty. */
int loopcast_call(const loopcast_function *function, const loopcast_device *device, const loopcast_argument *arguments,
                  size_t count, loopcast_outcome *outcome);
/* Returns at once. The call runs after those fences, and fails if one of them has. `fence` may be null. */
int loopcast_enqueue(const loopcast_function *function, const loopcast_device *device, const loopcast_argument *arguments,
                     size_t count, loopcast_fence *const *after, size_t after_count, loopcast_fence **fence);
/* Returns 1 if the call has ended, well or not, and 0 if it has not. */
int loopcast_fence_is_reached(const loopcast_fence *fence);
/* Gives the call's own status. `outcome` may be null. */
int loopcast_fence_wait(const loopcast_fence *fence, loopcast_outcome *outcome);
/* This does not stop the call. */
void loopcast_fence_free(loopcast_fence *fence);

#ifdef __cplusplus
}
#endif
#endif
