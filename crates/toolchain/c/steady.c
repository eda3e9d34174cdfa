/* A module that is called block after block, in real time. Its other half, src/blocks/steady.rs, provides the workers. */

/* Launches of further loops are not recorded. */
#define STEADY_RECORDS 256
#define LEAST_STEADY_ARENA_BYTES (256 << 10)

/* Comes before the first call. Returns 0 if there is no memory. */
EXPORTED int loopcast_steady_v1(int threads) {
  if (!(host.records = calloc(STEADY_RECORDS, sizeof *host.records)) || !make_seats(threads)) return 0;
  host.record_capacity = STEADY_RECORDS;
  pool.is_steady = 1;
  /* So that none is hired. Until a worker comes, the caller does its share. */
  for (int seat = 0; seat < threads; seat++) STORE(pool.seats[seat].state, AWAKE, relaxed);
  return 1;
}

/* The caller's thread may be an audio host's, which flushes subnormals whatever the maths mode. */
EXPORTED void loopcast_block_v1(lc_call *call, int flushes) {
  uint64_t callers = float_mode(), wanted = USUAL_FLOAT_MODE | (flushes ? FLUSH_SUBNORMALS : 0);
  if (callers != wanted) set_float_mode(wanted);
  loopcast_call_v1(call);
  if (callers != wanted) set_float_mode(callers);
}

/* Gives the calling thread, or the blocks, at least so much scratch memory and twice what the blocks have used, and
   touches it. */
EXPORTED void loopcast_reserve_v1(size_t least, int is_for_blocks) {
  size_t used = host.steady_arena ? host.steady_arena->most_lent : 0;
  size_t bytes = LEAST_STEADY_ARENA_BYTES + (least > 2 * used ? least : 2 * used);
  lc_arena *arena = allocate_aligned(sizeof *arena + bytes);
  if (!arena) return;
  memset(arena, 0, sizeof *arena + bytes);
  arena->capacity = bytes, arena->most_lent = used;
  if (is_for_blocks)
    free(host.steady_arena), host.steady_arena = arena;
  else if (!set_own_arena(arena))
    free(arena);
}

EXPORTED unsigned loopcast_scratch_allocations_v1(void) { return LOAD(scratch_allocations, relaxed); }

/* Works until `loopcast_dismiss_v1`. */
EXPORTED void loopcast_serve_v1(int seat) {
  block_signals();
  work(&pool.seats[seat]);
}

EXPORTED void loopcast_dismiss_v1(void) {
  STORE(pool.stopping, 1, seq_cst);
  for (int seat = 1; seat < pool.threads; seat++) rouse(&pool.seats[seat]);
}
