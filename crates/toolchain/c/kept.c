/* Memory that a loop keeps from one run to the next, to spare work. It may always be forgotten instead. */

#define MOST_KEPT_BYTES ((size_t)1 << (sizeof(size_t) > 4 ? 30 : 26))

static _Atomic(lc_kept *) all_kept;
static atomic_size_t kept_bytes;

static void forget(lc_kept *kept) {
  free(__atomic_exchange_n(&kept->memory, NULL, __ATOMIC_RELAXED));
  atomic_fetch_sub(&kept_bytes, kept->bytes);
  kept->bytes = 0;
}

/* For the thread that holds it. */
static void *resized(lc_kept *kept, size_t bytes) {
  if (kept->memory && kept->bytes == (int64_t)bytes) return kept->memory;
  forget(kept);
  if (!kept->is_listed) {
    pin_module();
    kept->is_listed = 1;
    kept->next = atomic_exchange(&all_kept, kept);
  }
  kept->bytes = bytes;
  if (atomic_fetch_add(&kept_bytes, bytes) + bytes <= MOST_KEPT_BYTES) {
    void *memory = allocate_aligned(bytes);
    __atomic_store_n(&kept->memory, memory ? memory : no_memory(), __ATOMIC_RELAXED);
  }
  if (!kept->memory) forget(kept);
  return kept->memory ? memset(kept->memory, 0, LC_KEPT_HEAD) : NULL;
}

/* A stream's blocks must not allocate. */
static int may_keep(void) { return !pool.is_steady && (!loopcast_hooks_v1.devices || loopcast_hooks_v1.devices->may_keep()); }

/* A second thread in the same loop goes without. */
static void *take_kept(lc_kept *kept, int64_t bytes) {
  if (may_keep() && bytes <= (int64_t)MOST_KEPT_BYTES && !__atomic_exchange_n(&kept->is_held, 1, __ATOMIC_ACQUIRE)) {
    if (resized(kept, bytes)) return kept->memory;
    __atomic_store_n(&kept->is_held, 0, __ATOMIC_RELEASE);
  }
  void *block = scratch(bytes);
  return block ? memset(block, 0, LC_KEPT_HEAD) : NULL;
}

static void leave_kept(lc_kept *kept, void *memory, int64_t bytes) {
  if (memory == __atomic_load_n(&kept->memory, __ATOMIC_RELAXED))
    __atomic_store_n(&kept->is_held, 0, __ATOMIC_RELEASE);
  else
    release(memory, bytes);
}

/* While no loop is running. */
__attribute__((unused)) static void forget_all_kept(void) {
  for (lc_kept *kept = all_kept; kept; kept = kept->next) forget(kept), kept->is_held = 0;
}
