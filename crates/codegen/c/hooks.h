/* What a host program asks of its surroundings. Built programs outlive releases: fields are only ever appended. */
#include <stdint.h>

/* A piece of the user's source. */
typedef struct {
  const char *file, *text;
  int32_t line, column;
  /* For a launch, its part in running the loop. Null where analysis has proved that parallel. */
  const char *stage;
} lc_site;

/* Runs iterations start..end. Returns 0 if a requirement failed, else 1. */
typedef int (*lc_chunk)(const void *captures, int64_t start, int64_t end);

/* Bytes low..high from `pointer`; or, where rows >= 0, from each of that many pointers stored at `pointer`. */
typedef struct {
  const void *pointer;
  int64_t rows, low, high, written;
} lc_span;

/* The packed plan of one function. The runtime keeps what it has made of that in `state`, which starts as null. */
typedef struct {
  const char *bytes;
  int64_t length;
  void *state;
} lc_parcel;

/* Memory that one place in the code keeps between its runs. All starts as zeros. */
typedef struct lc_kept {
  void *memory;
  int64_t bytes;
  int is_held, is_listed;
  struct lc_kept *next;
} lc_kept;

enum { LC_KEPT_HEAD = 16 };
/* Values of `least_cycles`. The second also launches what the CPU would not gain by. */
enum { LC_REPORTING = -1, LC_FORCING = -2 };
enum { LC_FOR_CPU, LC_DONE, LC_REQUIREMENT_FAILED, LC_ERROR, LC_DONE_BY_CPU };
enum { LC_READ = 0, LC_WRITE = 1, LC_DISCARD = 2, LC_NO_SPAN = 4 };

/* The runtime's scheduler. Each thread has its own copies on devices, so these concern the calling thread alone. */
typedef struct {
  /* `values` are the launch's inputs, and then the start and end of its range. If it is done, its results replace their
     inputs. LC_FOR_CPU leaves the CPU the part that `values` then describe, whose memory is current on the host. */
  int (*offer)(lc_parcel *, int launch, const lc_site *, uint64_t *values, double cycles);
  /* Follows each such part, with its results among the `values`, and answers as `offer` does. */
  int (*ran)(uint64_t *values, int succeeded);
  /* Lets the host use bytes low..high from `pointer`; with LC_NO_SPAN, all that it leads to, or if it is null too, all
     memory. With LC_DISCARD their values are not wanted. Returns 0 after an error. */
  int (*acquire)(const void *pointer, int64_t low, int64_t high, int purpose);
  /* The text of the last error. */
  const char *(*error)(void);
  /* Waits for the CPU's turn, and gives how many of a part's grains that are left run next. It may lower `threads`. */
  uint64_t (*slice)(uint64_t left, int *threads);
  /* The ranks of a job must all take the same way through a loop, so their other threads may not use what it keeps. */
  int (*may_keep)(void);
  /* Says that there is no scratch memory. For the same reason it ends a job of several ranks, and otherwise returns. */
  void (*lacks_memory)(void);
} lc_devices;

/* The linker may keep the table of an older object, so code that needs one more field needs a new name for the table. */
typedef struct {
  /* Work of fewer cycles does not repay a launch. Negative when launches are being tested or reported. */
  double least_cycles;
  /* Runs every chunk of start..end, and returns 0 if one of them did. */
  int (*launch)(const lc_site *, lc_chunk, const void *captures, int64_t start, int64_t end, int64_t grain, int fixed,
                double cycles);
  /* Memory aligned to 64 bytes, or null. Any thread may ask, and gives it back with the same size. */
  void *(*scratch)(int64_t bytes);
  void (*release)(void *, int64_t bytes);
  /* Ends the call with the message pieces[0] values[0] pieces[1] ... pieces[count]. Never called from a chunk. */
  void (*fail)(const lc_site *, const char *const *pieces, const int64_t *values, int count);
  /* The limits of the allocation that a pointer is in or just past: null and the last user address if unknown. */
  char *(*allocation_start)(const void *);
  char *(*allocation_end)(const void *);
  /* Whether no written span overlaps another span. */
  int (*apart)(const lc_span *, int count);
  /* Null while only the CPU is in use. The next four are called only if it is set. */
  const lc_devices *devices;
  /* Ends the call, or else the program, with the devices' error. */
  void (*give_up)(const lc_site *);
  /* Says that until `settle`, only loop nests will touch memory, so that their data may stay on devices. */
  void (*hold)(void);
  /* Brings all memory back to the host, and ends a hold. */
  void (*settle)(void);
  /* Ends a loop nest: it settles, unless there is a hold. */
  void (*leave)(void);
  /* As `scratch` and `release`. The memory has all that an earlier run left, or zeros in its first LC_KEPT_HEAD bytes. */
  void *(*take_kept)(lc_kept *, int64_t bytes);
  void (*leave_kept)(lc_kept *, void *, int64_t bytes);
  /* How many threads may share a launch. */
  int (*threads)(void);
} lc_hooks;

/* One table for each linked module. */
extern __attribute__((visibility("hidden"))) lc_hooks loopcast_hooks_v1;
