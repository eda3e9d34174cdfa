/* Scratch memory. Each thread has an arena that grows to the most it has needed, so that a repeated launch meets
   neither the allocator nor a fresh page. */

#define SCRATCH_ALIGNMENT 64
/* Larger needs go to the allocator every time: their work hides its cost, and idle threads should not hold them. */
#define MOST_ARENA_BYTES (64 << 20)

/* AddressSanitizer knows the ends only of blocks that come from the allocator. */
#ifdef __SANITIZE_ADDRESS__
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

/* The header of a block that did not fit in the arena. */
typedef struct __attribute__((aligned(SCRATCH_ALIGNMENT))) lc_spill {
  struct lc_spill *older;
} lc_spill;

/* One allocation, so that the thread's end needs only `free`, and no code of a module that may be gone. */
typedef struct lc_arena {
  size_t capacity, top;
  /* The bytes that are handed out, spills included, and the most they have been. */
  size_t lent, most_lent;
  lc_spill *spills;
  char bytes[] __attribute__((aligned(SCRATCH_ALIGNMENT)));
} lc_arena;

static pthread_key_t arena_key;
static atomic_int has_arena_key;
/* How often the allocator was asked. */
static atomic_uint scratch_allocations;

static void make_arena_key(void) {
  pin_module(); /* a module that is loaded again and again would use up the process's keys */
  STORE(has_arena_key, !pthread_key_create(&arena_key, free), release);
}

static lc_arena *own_arena(void) {
  lc_arena **place = arena_of_call();
  return place ? *place : LOAD(has_arena_key, acquire) ? pthread_getspecific(arena_key) : NULL;
}

/* Returns 0 if there is nowhere to keep it. */
static int set_own_arena(lc_arena *arena) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  lc_arena **place = arena_of_call();
  if (place) return *place = arena, 1;
  pthread_once(&once, make_arena_key);
  return LOAD(has_arena_key, acquire) && !pthread_setspecific(arena_key, arena);
}

static void *allocate_aligned(size_t bytes) {
  void *block;
  atomic_fetch_add_explicit(&scratch_allocations, 1, memory_order_relaxed);
  return posix_memalign(&block, SCRATCH_ALIGNMENT, bytes) ? NULL : block;
}

static size_t scratch_size(int64_t bytes) {
  return bytes ? (bytes + SCRATCH_ALIGNMENT - 1) & -SCRATCH_ALIGNMENT : SCRATCH_ALIGNMENT;
}

/* Replaces an arena of which nothing is lent, or gives it back as it was. */
static lc_arena *grow_arena(lc_arena *arena, size_t capacity) {
  lc_arena *grown = allocate_aligned(sizeof *grown + capacity);
  if (!grown || !set_own_arena(grown)) {
    free(grown);
    return arena;
  }
  free(arena);
  *grown = (lc_arena){.capacity = capacity};
  return grown;
}

static void *no_memory(void) {
  if (loopcast_hooks_v1.devices) loopcast_hooks_v1.devices->lacks_memory();
  return NULL;
}

static void *scratch(int64_t bytes) {
  if (bytes < 0 || bytes > PTRDIFF_MAX - 4096) return NULL;
  if (SANITIZED) return allocate_aligned(bytes);
  size_t size = scratch_size(bytes);
  lc_arena *arena = own_arena();
  if (!arena || !arena->lent) {
    size_t wanted = size <= MOST_ARENA_BYTES ? size : 0;
    if (arena && arena->most_lent > wanted) wanted = arena->most_lent;
    if (!arena || wanted > arena->capacity) arena = grow_arena(arena, wanted);
    if (!arena) return no_memory();
  }
  void *block = arena->bytes + arena->top;
  if (size <= arena->capacity - arena->top) {
    arena->top += size;
  } else {
    lc_spill *spill = allocate_aligned(sizeof *spill + size);
    if (!spill) return no_memory();
    spill->older = arena->spills;
    arena->spills = spill;
    block = spill + 1;
  }
  arena->lent += size;
  if (arena->lent > arena->most_lent && arena->lent <= MOST_ARENA_BYTES) arena->most_lent = arena->lent;
  return block;
}

static void release(void *block, int64_t bytes) {
  if (SANITIZED || !block) return free(block);
  size_t size = scratch_size(bytes);
  lc_arena *arena = own_arena();
  uintptr_t offset = (uintptr_t)block - (uintptr_t)arena->bytes;
  if (offset >= arena->capacity) {
    lc_spill **place = &arena->spills, *spill = (lc_spill *)block - 1;
    while (*place != spill) place = &(*place)->older;
    *place = spill->older;
    free(spill);
  } else if (offset + size == arena->top) {
    arena->top = offset;
  }
  arena->lent -= size;
  if (!arena->lent) arena->top = 0;
}
