/* loopcast: runs plain sequential C loops on vector lanes, cores and GPUs, with the sequential answer.

   A function that returns `int` gives LOOPCAST_OK or a negative LOOPCAST_ERROR_, unless it says otherwise. No pointer may be
   null, unless it says so, or is being freed. A handle that could not be made is set to null.

   Handles may be freed in any order, even while calls use them. Any thread may use any handle, but while one thread reads,
   writes or frees a buffer, no other may pass that buffer to anything.

   The structs that callers allocate will never grow. A later release adds functions instead. */
#ifndef LOOPCAST_H
#define LOOPCAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  LOOPCAST_OK = 0,
  LOOPCAST_ERROR_USAGE = -1,    /* an argument, a name or a variable of the environment is wrong */
  LOOPCAST_ERROR_SOURCE = -2,   /* the source cannot be read or compiled, or has no such function */
  LOOPCAST_ERROR_CHECK = -3,    /* an index was out of bounds, or an integer was divided by zero */
  LOOPCAST_ERROR_DEVICE = -4,   /* a device failed, or under LOOPCAST_STRICT=1 could not take a loop */
  LOOPCAST_ERROR_SPOILT = -5,   /* a call that wrote this buffer failed; write all of it afresh */
  LOOPCAST_ERROR_SYSTEM = -6,   /* there is no memory, thread or C compiler */
  LOOPCAST_ERROR_INTERNAL = -7, /* a bug in loopcast */
  LOOPCAST_ERROR_SIGNAL = -8,   /* a stream's source or sink has failed, or does not suit the others */
  LOOPCAST_ERROR_CLUSTER = -9   /* the other ranks cannot be reached, or do not have what is asked of them */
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

/* `name` is an id, a kind such as "gles", a list such as "cpu,cuda", or "auto". Null stands for LOOPCAST_ON, or else "auto". */
int loopcast_device_open(const loopcast_runtime *runtime, const char *name, loopcast_device **device);
/* Gives another handle to the same device, for calls that go before all others. Once its fences and buffers allow, such a call
   waits for at most one slice of an enqueued call's loop. */
int loopcast_device_urgent(const loopcast_device *device, loopcast_device **urgent);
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

/* Copies a buffer from a "cuda" device to the start of a GL buffer object, with no trip through the host. The object must be
   large enough, and belong to this thread's current context, on the same card. */
int loopcast_buffer_copy_to_gl(const loopcast_buffer *buffer, const loopcast_device *device, uint32_t name);

/* Clusters: the first of these functions joins the job of `mpirun` or `srun`; without one, this process is the only rank.

   Every rank has its own copy of a buffer. One rank shares a range of it under a name, and others map that name. Each call is
   given the buffer that the object was made with. Only one thread at a time may use an object, or wait at a barrier. */

/* These two return the number. */
int loopcast_cluster_rank(void);
int loopcast_cluster_size(void);
int loopcast_cluster_barrier(void);
/* How many bytes of buffers this rank has sent to others. */
int loopcast_cluster_sent_bytes(uint64_t *bytes);
/* Ends all ranks with status 1, and one message. It returns only if it fails. */
int loopcast_cluster_abort(const char *message);
/* Waits for the other ranks to leave, as `exit` does. A program that uses MPI itself starts that first, with
   MPI_THREAD_MULTIPLE, and calls this before MPI_Finalize. */
int loopcast_cluster_leave(void);

typedef struct loopcast_shared loopcast_shared;
typedef struct loopcast_mapped loopcast_mapped;

/* At most 1 GiB, under a name that no other object has. The values now are version 1. */
int loopcast_shared_new(const char *name, const loopcast_buffer *buffer, size_t first, size_t count, loopcast_shared **shared);
/* Has the next commit send these elements. `first` counts from the buffer's start. */
int loopcast_shared_mark_dirty(loopcast_shared *shared, size_t first, size_t count);
/* Makes the next version, if anything is dirty. It does not wait for other ranks. `version` may be null. */
int loopcast_shared_commit(loopcast_shared *shared, const loopcast_buffer *buffer, uint64_t *version);
void loopcast_shared_free(loopcast_shared *shared);

/* In place of a version: whatever has come, with no wait for more. */
enum { LOOPCAST_NEWEST = 0 };

/* Waits up to a minute for the name, and copies the object to the same elements of the buffer. Past versions are not kept. */
int loopcast_mapped_new(const char *name, const loopcast_buffer *buffer, uint64_t version, loopcast_mapped **mapped);
/* Waits for a version, and brings the buffer to it. A device gets just what has changed, when it next needs that. */
int loopcast_mapped_sync(loopcast_mapped *mapped, const loopcast_buffer *buffer, uint64_t version);
/* Its range, and the version that the buffer has. Any of the three may be null. */
int loopcast_mapped_state(const loopcast_mapped *mapped, size_t *first, size_t *count, uint64_t *version);
void loopcast_mapped_free(loopcast_mapped *mapped);

/* Calls: they behave as if they ran in the order that they were made. */

/* The value of one parameter, from one of the five functions below. A number must fit the parameter's type. */
/* Make one with the functions below: its fields are loopcast's own. */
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

/* Streams: a function that is called block after block, in real time.

   An array that is bound to a source or sink is a signal. Other arrays that are not const are state, which starts as zeros and
   is kept from block to block. The rest are parameters. Only one thread at a time may use a builder or a stream; any number may
   use controls. In arrays, `type` is that of the numbers or LOOPCAST_BYTES, and `first` and `count` count those. */

typedef struct loopcast_builder loopcast_builder;
typedef struct loopcast_stream loopcast_stream;
typedef struct loopcast_controls loopcast_controls;

/* Sizes follow from sources and arrays, in whatever order those are given. */
int loopcast_builder_new(const loopcast_function *function, loopcast_builder **builder);
/* A WAV file, "jack:PORTS" or "v4l2:DEVICE". */
int loopcast_builder_source(loopcast_builder *builder, const char *name, const char *source);
/* A WAV or .npy file, or "jack:PORTS". */
int loopcast_builder_sink(loopcast_builder *builder, const char *name, const char *sink);
/* Makes an array the next of the inputs, or of the outputs, of loopcast_stream_process. */
int loopcast_builder_input(loopcast_builder *builder, const char *name);
int loopcast_builder_output(loopcast_builder *builder, const char *name);
/* First values. `number` is from loopcast_integer, loopcast_unsigned or loopcast_real. */
int loopcast_builder_set(loopcast_builder *builder, const char *name, loopcast_argument number);
int loopcast_builder_set_array(loopcast_builder *builder, const char *name, int type, size_t count, const void *values);
/* Lets loopcast_controls_read see an array, such as a meter. It is copied after each block. */
int loopcast_builder_watch(loopcast_builder *builder, const char *name);
/* The frames in a block, and in a second. Unless these or a source give them, they are 256 and 48000. */
int loopcast_builder_block(loopcast_builder *builder, size_t frames);
int loopcast_builder_rate(loopcast_builder *builder, size_t rate);
/* When it ends. Otherwise a stream that only files feed ends with the longest of them. */
int loopcast_builder_seconds(loopcast_builder *builder, double seconds);
int loopcast_builder_blocks(loopcast_builder *builder, uint64_t blocks);
/* Whether blocks keep to the sample rate even with no device. */
int loopcast_builder_paced(loopcast_builder *builder, int paced);
/* The core of the thread that runs blocks, and then one for each worker. A thread of the caller's is not moved. */
int loopcast_builder_cores(loopcast_builder *builder, const size_t *cores, size_t count);
/* Whether a GPU gets launches for each block, even if it could have a persistent kernel. */
int loopcast_builder_launch_each_block(loopcast_builder *builder, int launch_each_block);
/* Whether a live stream or a processor locks the whole process's memory, as it does by default. */
int loopcast_builder_lock_memory(loopcast_builder *builder, int lock_memory);
void loopcast_builder_free(loopcast_builder *builder);

/* Opens the devices and files, and compiles, allocates and touches all that blocks need. "auto" is the CPU. After this,
   even if it fails, the builder can only be freed. */
int loopcast_stream_open(loopcast_builder *builder, const loopcast_device *device, loopcast_stream **stream);
/* The first value of an integer parameter, such as a size that a source has given. This and the next three come before the
   stream starts. */
int loopcast_stream_size(const loopcast_stream *stream, const char *name, int64_t *size);
/* Returns the frames in a second, or 0 if the function has no `frames`. */
int loopcast_stream_rate(const loopcast_stream *stream);
int loopcast_stream_controls(const loopcast_stream *stream, loopcast_controls **controls);
/* Takes OSC messages at an address such as "127.0.0.1:9000", and returns the port, which the system picks if it is 0.
   Whoever can reach that address has control. */
int loopcast_stream_listen(loopcast_stream *stream, const char *address);
/* Each thing that the user should know so far, and then null. It is good until the stream is freed. */
const char *loopcast_stream_note(const loopcast_stream *stream, size_t index);

/* Starts the blocks on another thread. If they are paced, or a device is their clock, this locks the process's memory. */
int loopcast_stream_start(loopcast_stream *stream);
/* Returns 1 if loopcast_stream_finish would wait for no more blocks, and 0 if it would. */
int loopcast_stream_is_finished(const loopcast_stream *stream);

/* Leaves it to the caller to run the blocks, in place of loopcast_stream_start, and locks the process's memory. */
int loopcast_stream_start_processor(loopcast_stream *stream);
/* Runs the function on so many frames: in whole blocks, and a short one for the rest. Give 1 if it has no `frames`. Each
   signal is laid out as its array would be in a block of all these frames, and an output may be an input of the same layout.
   Unless a GPU gets launches for each block, this allocates nothing, takes no lock, and sleeps only for a device that is
   overdue.

   Returns 1 once the stream has ended, been stopped or failed, and until then 0. Frames past the end are zeros. */
int loopcast_stream_process(loopcast_stream *stream, size_t frames, const void *const *inputs, size_t input_count,
                            void *const *outputs, size_t output_count);
/* Has a processor's blocks wait for its files, for a caller who runs faster than real time. */
int loopcast_stream_set_offline(loopcast_stream *stream, int is_offline);

/* In seconds. */
typedef struct {
  double median, percentile_99_9, worst;
} loopcast_times;

/* Its texts are good until the stream is freed. It will never grow: further figures are in `json`. */
typedef struct {
  const char *device;        /* such as "cpu" or "cuda:0" */
  const char *way;           /* "threads", "persistent kernel" or "launches" */
  uint64_t blocks, frames;   /* that ran */
  uint64_t missed;           /* blocks that ended after their deadlines */
  uint64_t lost;             /* periods that went by with no block, such as dropped pictures */
  uint64_t dropouts;         /* blocks that a file was too slow for, which are silent */
  loopcast_times block_time; /* from input to output */
  loopcast_times jitter;     /* how late this machine wakes a sleeping thread */
  const char *text, *json;   /* all of it, as `loopcast stream` prints it */
  const char *svg;           /* the histograms */
} loopcast_report;

/* Waits until a stream has reached its end or been stopped, or ends a processor; then closes the files. It fails if a
   block, a source or a sink has. `report` may be null. */
int loopcast_stream_finish(loopcast_stream *stream, loopcast_report *report);
/* This stops the stream, and closes its files. */
void loopcast_stream_free(loopcast_stream *stream);

/* Controls never hold up a block. Setting and reading allocate and take turns, so they are not for a callback that has a
   deadline. A change counts from the next block on. Sizes, `frames` and `rate` cannot change. */
int loopcast_controls_set(const loopcast_controls *controls, const char *name, loopcast_argument number);
int loopcast_controls_set_array(const loopcast_controls *controls, const char *name, int type, size_t first, size_t count,
                                const void *values);

/* A number, or if `values` is not null, a part of an array. */
typedef struct {
  const char *name;
  loopcast_argument number;
  int type;
  size_t first, count;
  const void *values;
} loopcast_setting;

/* A block sees all of these or none. If one is wrong, nothing changes. */
int loopcast_controls_change(const loopcast_controls *controls, const loopcast_setting *settings, size_t count);
/* Copies all of an array that is watched, as the newest block left it. That may be after the stream's end. */
int loopcast_controls_read(const loopcast_controls *controls, const char *name, int type, size_t count, void *values);
/* Lets no more blocks start. It may be called in a signal handler, and with null. */
void loopcast_controls_stop(const loopcast_controls *controls);
/* The blocks that have run, and how many of them ended late. Either pointer may be null. */
int loopcast_controls_progress(const loopcast_controls *controls, uint64_t *blocks, uint64_t *missed);
void loopcast_controls_free(loopcast_controls *controls);

#ifdef __cplusplus
}
#endif
#endif
