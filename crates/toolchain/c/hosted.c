/* The surroundings of a module that loopcast has loaded. Its other half is the runtime crate's module.rs. */

#define EXPORTED __attribute__((visibility("default")))
#define HINT_BITS 15

typedef struct {
  const lc_site *site;
  uint64_t iterations, times, threads;
} lc_record;

typedef struct {
  int (*entry)(void *);
  void *argument;
  /* In order. */
  const lc_limits *allocations;
  size_t allocation_count;
  /* LC_REPORTING, LC_FORCING or 0. */
  int least_cycles;
  /* Null for the CPU alone. */
  const lc_devices *devices;
  /* Whether the entry is generated code throughout, so that data may stay on devices when it ends. */
  int is_whole;

  int result;
  /* Null unless a check failed. */
  const char *message;
  const lc_site *failed_at;
  lc_record *records;
  size_t record_count;
} lc_call;

typedef struct {
  uint64_t launches;
  double fraction;
  const lc_site *site;
} lc_progress;

/* Where a call that shares its module with others goes when a check fails. */
typedef struct {
  const lc_site *site;
  char message[1024];
} lc_failure;

static __thread struct lc_escape {
  jmp_buf way_out;
  lc_failure *failure;
} *escape;

static struct {
  lc_call *call;
  jmp_buf way_out;
  char message[4096];
  lc_record *records;
  size_t record_capacity;
  /* The calling thread's launches alone are recorded; one inside a chunk is a part of that chunk. */
  pthread_t caller;
  int depth;
  uintptr_t flags;
  _Atomic(const lc_site *) running;
  atomic_size_t launches;
  /* By a pointer's hash, the limits that were last found for one. */
  _Atomic(const atomic_uintptr_t *) hints[1 << HINT_BITS];
  atomic_int has_hints;
  /* Any thread may run a stream's next block, so the scratch memory for that is here. */
  lc_arena *steady_arena;
} host;

/* `loopcast_stop_v1` ends the threads instead, so that the module can be unloaded. */
static void pin_module(void) {}
static int surroundings_watch_launches(void) { return 0; }
static int is_hosted(void) { return 1; }

static int on_calling_thread(void) { return host.call && pthread_equal(pthread_self(), host.caller); }

static lc_arena **arena_of_call(void) { return pool.is_steady && on_calling_thread() ? &host.steady_arena : NULL; }

/* Other threads use only the CPU. */
static uintptr_t thread_flags(void) { return on_calling_thread() ? host.flags : 0; }

static void set_thread_flags(uintptr_t flags) {
  if (on_calling_thread()) host.flags = flags;
}

static void launch_begins(const lc_site *site) {
  if (on_calling_thread() && !host.depth++) STORE(host.running, site, relaxed);
}

/* A loop that was cut into several launches has a copy of its site for each. */
static int is_same_loop(const lc_site *a, const lc_site *b) {
  return a == b || (a && b && a->line == b->line && a->column == b->column && !strcmp(a->stage ? a->stage : "", b->stage ? b->stage : "") &&
                     !strcmp(a->file, b->file));
}

/* The record of a site, or null if there is no memory for one. */
static lc_record *record_of(const lc_site *site) {
  size_t count = host.call->record_count;
  for (size_t k = count; k-- > 0;)
    if (is_same_loop(host.records[k].site, site)) return &host.records[k];
  if (count == host.record_capacity) {
    if (pool.is_steady) return NULL;
    lc_record *grown = realloc(host.records, (2 * count + 8) * sizeof *grown);
    if (!grown) return NULL;
    host.records = grown, host.record_capacity = 2 * count + 8;
  }
  host.records[count] = (lc_record){.site = site};
  return &host.records[host.call->record_count++];
}

static void launch_ended(const lc_site *site, uint64_t iterations, int threads) {
  if (!on_calling_thread() || --host.depth) return;
  STORE(host.launches, LOAD(host.launches, relaxed) + 1, relaxed);
  lc_record *record = record_of(site);
  if (!record) return;
  record->iterations += iterations;
  record->times++;
  if (record->threads < (uint64_t)threads) record->threads = threads;
}

static void fail(const lc_site *site, const char *const *pieces, const int64_t *values, int count) {
  int is_shared = !on_calling_thread() && escape;
  char *message = is_shared ? escape->failure->message : host.message;
  size_t room = is_shared ? sizeof escape->failure->message : sizeof host.message, length = 0;
  for (int k = 0; k <= count && length < room; k++)
    length += k < count ? snprintf(message + length, room - length, "%s%lld", pieces[k], (long long)values[k])
                        : snprintf(message + length, room - length, "%s", pieces[k]);
  if (is_shared) escape->failure->site = site, longjmp(escape->way_out, 1);
  /* A thread that the user's code started has no way back to the caller. */
  if (!on_calling_thread()) print_place(site), fprintf(stderr, "%s\n", host.message), abort();
  host.call->message = host.message;
  host.call->failed_at = site;
  longjmp(host.way_out, 1);
}

static void give_up(const lc_site *site) {
  const char *message = loopcast_hooks_v1.devices->error();
  fail(site, &message, NULL, 0);
}

/* The limits of the argument or block that a pointer is in or just past, or null. */
static const atomic_uintptr_t *search_limits(const void *pointer) {
  if (!host.call) return NULL;
  const lc_limits *allocations = host.call->allocations;
  size_t before = 0, after = host.call->allocation_count;
  while (before < after) {
    size_t middle = before + (after - before) / 2;
    if (allocations[middle][0] <= (uintptr_t)pointer)
      before = middle + 1;
    else
      after = middle;
  }
  return before && (uintptr_t)pointer <= allocations[before - 1][1] ? allocations[before - 1] : find_block(pointer);
}

/* The start or end of a pointer's allocation, or else of all memory. A loop over `float **` asks for every element. */
static char *limit_of(const void *pointer, int side) {
  uintptr_t address = (uintptr_t)pointer;
  size_t slot = address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HINT_BITS);
  const atomic_uintptr_t *limits = LOAD(host.hints[slot], acquire);
  if (limits) {
    uintptr_t start = LOAD(limits[0], relaxed), end = LOAD(limits[1], relaxed);
    if (start <= address && address <= end) return (char *)(side ? end : start);
  }
  if (!(limits = search_limits(pointer))) return side ? LAST_USER_ADDRESS : NULL;
  STORE(host.hints[slot], limits, release);
  if (!LOAD(host.has_hints, relaxed)) STORE(host.has_hints, 1, relaxed);
  return (char *)limits[side];
}

static char *allocation_start(const void *pointer) { return limit_of(pointer, 0); }
static char *allocation_end(const void *pointer) { return limit_of(pointer, 1); }

/* Frees the calling thread's scratch memory, with whatever a failed check left lent. */
static void drop_arena(void) {
  lc_arena *arena = own_arena();
  if (!arena) return;
  for (lc_spill *spill = arena->spills, *older; spill; spill = older) older = spill->older, free(spill);
  free(arena);
  set_own_arena(NULL);
}

/* One at a time. */
EXPORTED void loopcast_call_v1(lc_call *call) {
  double least_cycles = loopcast_hooks_v1.least_cycles;
  if (call->least_cycles < 0 && call->least_cycles < least_cycles) loopcast_hooks_v1.least_cycles = call->least_cycles;
  /* A stream keeps one table of allocations, so its hints stay good. */
  if (!pool.is_steady && atomic_exchange(&host.has_hints, 0)) memset(host.hints, 0, sizeof host.hints);
  loopcast_hooks_v1.devices = call->devices;
  host.flags = call->is_whole ? HELD : 0;
  host.call = call;
  host.caller = pthread_self();
  STORE(host.running, NULL, relaxed);
  STORE(host.launches, 0, relaxed);
  if (setjmp(host.way_out))
    drop_arena(), forget_all_kept();
  else
    call->result = call->entry(call->argument);
  call->records = host.records;
  host.call = NULL;
  loopcast_hooks_v1.devices = NULL;
  loopcast_hooks_v1.least_cycles = least_cycles;
}

/* On the CPU, on any number of threads, in a module that gets no other calls. Returns 0 if a check failed. */
EXPORTED int loopcast_call_shared_v1(int (*entry)(void *), void *argument, lc_failure *failure) {
  struct lc_escape own;
  own.failure = failure;
  if (setjmp(own.way_out)) return escape = NULL, 0;
  escape = &own;
  entry(argument);
  escape = NULL;
  return 1;
}

EXPORTED void loopcast_progress_v1(lc_progress *progress) {
  unsigned pieces = LOAD(pool.dealt, relaxed), pending = LOAD(pool.pending, relaxed) & ~CALLER_ASLEEP;
  progress->launches = LOAD(host.launches, relaxed);
  progress->site = LOAD(host.running, relaxed);
  /* The two counts may be of different launches. */
  progress->fraction = !pending ? progress->launches > 0 : pending < pieces ? 1 - (double)pending / pieces : 0;
}

EXPORTED void loopcast_stop_v1(void) {
  STORE(pool.stopping, 1, seq_cst);
  /* In this order, whoever may start a worker has ended before its seat is looked at. */
  for (lc_seat *seat = pool.seats, *end = seat + pool.threads; seat && seat < end && !pool.is_steady; seat++)
    if (LOAD(seat->state, seq_cst) != ABSENT) rouse(seat), pthread_join(seat->thread, NULL);
  free(pool.seats);
  free(host.records);
  free(host.steady_arena);
  drop_heap();
  forget_all_kept();
  drop_arena();
  if (LOAD(has_arena_key, acquire)) pthread_key_delete(arena_key);
}
