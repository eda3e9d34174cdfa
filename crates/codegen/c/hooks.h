/* What a host program asks of its surroundings. Built programs outlive releases: fields are only ever appended. */
#include <stdint.h>

/* A piece of the user's source. */
typedef struct {
  const char *file, *text;
  int32_t line, column;
} lc_site;

/* Runs iterations start..end. Returns 0 if a requirement failed, else 1. */
typedef int (*lc_chunk)(const void *captures, int64_t start, int64_t end);

/* Bytes low..high from `pointer`; or, where rows >= 0, from each of that many pointers stored at `pointer`. */
typedef struct {
  const void *pointer;
  int64_t rows, low, high, written;
} lc_span;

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
} lc_hooks;

/* One table for each linked module. */
extern __attribute__((visibility("hidden"))) lc_hooks loopcast_hooks_v1;
