/* The blocks that the user's code has allocated, so that checks know their limits. src/hooks.rs sends its calls here. */

#include <search.h>

/* Weak, because a source may define these functions itself. */
#define STAND_IN __attribute__((weak, visibility("hidden")))
/* Unused bytes after each block, so that a pointer just before the next, as in `v - 1`, is not taken for one into it. */
#define HEAP_GAP 64

static struct {
  pthread_rwlock_t lock;
  /* A tree of starts and ends. */
  void *blocks;
} heap = {PTHREAD_RWLOCK_INITIALIZER, NULL};

/* Blocks that touch are equal, so that a pointer finds the one that it is in or just past. */
static int compare_blocks(const void *left, const void *right) {
  const uintptr_t *a = left, *b = right;
  return a[1] < b[0] ? -1 : a[0] > b[1];
}

/* Leaves `limits` alone if the pointer is in no known block. */
static void find_block(const void *pointer, uintptr_t limits[2]) {
  uintptr_t key[2] = {(uintptr_t)pointer, (uintptr_t)pointer};
  pthread_rwlock_rdlock(&heap.lock);
  uintptr_t **found = tfind(key, &heap.blocks, compare_blocks);
  if (found) memcpy(limits, *found, sizeof key);
  pthread_rwlock_unlock(&heap.lock);
}

static void forget_blocks(const void *start, size_t bytes) {
  uintptr_t key[2] = {(uintptr_t)start, (uintptr_t)start + bytes};
  pthread_rwlock_wrlock(&heap.lock);
  for (uintptr_t **found; (found = tfind(key, &heap.blocks, compare_blocks));) {
    uintptr_t *block = *found;
    tdelete(block, &heap.blocks, compare_blocks);
    free(block);
  }
  pthread_rwlock_unlock(&heap.lock);
}

/* Without memory for the record, a block only goes unchecked. */
static void *remember_block(void *start, size_t bytes) {
  uintptr_t *block = start ? malloc(2 * sizeof *block) : NULL;
  if (!block) return start;
  block[0] = (uintptr_t)start, block[1] = block[0] + bytes;
  forget_blocks(start, bytes);
  pthread_rwlock_wrlock(&heap.lock);
  if (!tsearch(block, &heap.blocks, compare_blocks)) free(block);
  pthread_rwlock_unlock(&heap.lock);
  return start;
}

/* A size that overflows becomes one that no allocator grants. */
static size_t with_gap(size_t bytes) { return __builtin_add_overflow(bytes, HEAP_GAP, &bytes) ? SIZE_MAX : bytes; }
static size_t bytes_of(size_t count, size_t size) { return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size; }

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
