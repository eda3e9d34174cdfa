/* The blocks that the user's code has allocated, so that checks know their limits. src/hooks.rs sends it here. */

#include <search.h>

/* Weak, because a source may define these functions itself. */
#define STAND_IN __attribute__((weak, visibility("hidden")))
/* Unused bytes after a block, so that a pointer just before the next, as in `v - 1`, does not seem to be in it. */
#define HEAP_GAP 64

/* A start and an end. */
typedef atomic_uintptr_t lc_limits[2];

static struct {
  pthread_mutex_t lock;
  /* A tree of limits. */
  void *blocks;
  /* Limits out of use, linked through their ends. They hold no pointer, and are not freed: hosted.c may still look. */
  atomic_uintptr_t *spare;
  /* Code that never allocates never takes the lock. */
  atomic_int is_used;
} heap = {PTHREAD_MUTEX_INITIALIZER, NULL, NULL, 0};

/* Blocks that touch are equal, so that a pointer finds the one that it is in or just past. */
static int compare_blocks(const void *left, const void *right) {
  const atomic_uintptr_t *a = left, *b = right;
  return a[1] < b[0] ? -1 : a[0] > b[1];
}

/* The limits of a block that touches a range, or null. The caller holds the lock. */
static atomic_uintptr_t *touching(const void *start, size_t bytes) {
  lc_limits key = {(uintptr_t)start, (uintptr_t)start + bytes};
  void **found = tfind(key, &heap.blocks, compare_blocks);
  return found ? *found : NULL;
}

static const atomic_uintptr_t *find_block(const void *pointer) {
  if (!LOAD(heap.is_used, acquire)) return NULL;
  pthread_mutex_lock(&heap.lock);
  const atomic_uintptr_t *limits = touching(pointer, 0);
  pthread_mutex_unlock(&heap.lock);
  return limits;
}

static void retire(atomic_uintptr_t *limits) {
  limits[0] = UINTPTR_MAX, limits[1] = (uintptr_t)heap.spare;
  heap.spare = limits;
}

static void forget_blocks(const void *start, size_t bytes) {
  pthread_mutex_lock(&heap.lock);
  for (atomic_uintptr_t *limits; (limits = touching(start, bytes)); retire(limits))
    tdelete(limits, &heap.blocks, compare_blocks);
  pthread_mutex_unlock(&heap.lock);
}

/* Without memory for its limits, a block only goes unchecked. */
static void *remember_block(void *start, size_t bytes) {
  if (!start) return NULL;
  forget_blocks(start, bytes);
  pthread_mutex_lock(&heap.lock);
  STORE(heap.is_used, 1, release);
  atomic_uintptr_t *limits = heap.spare ? heap.spare : malloc(sizeof(lc_limits));
  if (heap.spare) heap.spare = (void *)limits[1];
  if (limits) limits[1] = (uintptr_t)start + bytes, limits[0] = (uintptr_t)start;
  if (limits && !tsearch(limits, &heap.blocks, compare_blocks)) retire(limits);
  pthread_mutex_unlock(&heap.lock);
  return start;
}

static void drop_heap(void) {
  tdestroy(heap.blocks, free);
  for (atomic_uintptr_t *limits; (limits = heap.spare); free(limits)) heap.spare = (void *)limits[1];
}

/* A size that overflows becomes one that no allocator grants. */
static size_t with_gap(size_t bytes) { return __builtin_add_overflow(bytes, HEAP_GAP, &bytes) ? SIZE_MAX : bytes; }
static size_t bytes_of(size_t count, size_t size) {
  return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

STAND_IN void *loopcast_malloc(size_t bytes) { return remember_block(malloc(with_gap(bytes)), bytes); }

STAND_IN void *loopcast_calloc(size_t count, size_t size) {
  return remember_block(calloc(with_gap(bytes_of(count, size)), 1), count * size);
}

STAND_IN void *loopcast_aligned_alloc(size_t alignment, size_t bytes) {
  return remember_block(aligned_alloc(alignment, with_gap(bytes)), bytes);
}

STAND_IN int loopcast_posix_memalign(void **block, size_t alignment, size_t bytes) {
  int error = posix_memalign(block, alignment, with_gap(bytes));
  if (!error) remember_block(*block, bytes);
  return error;
}

STAND_IN void *loopcast_realloc(void *block, size_t bytes) {
  forget_blocks(block, 0);
  return remember_block(realloc(block, bytes ? with_gap(bytes) : 0), bytes);
}

STAND_IN void *loopcast_reallocarray(void *block, size_t count, size_t size) {
  return loopcast_realloc(block, bytes_of(count, size));
}

STAND_IN void loopcast_free(void *block) {
  forget_blocks(block, 0);
  free(block);
}

/* The C library may resize the line's block behind our back. */
STAND_IN ssize_t loopcast_getdelim(char **line, size_t *room, int end, FILE *file) {
  forget_blocks(*line, 0);
  return getdelim(line, room, end, file);
}

STAND_IN ssize_t loopcast_getline(char **line, size_t *room, FILE *file) {
  return loopcast_getdelim(line, room, '\n', file);
}
