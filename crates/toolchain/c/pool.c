/* The thread pool.

   A job is cut into pieces, and each thread is dealt a run of them, its share: the same run whenever the job is the
   same, so that data stays in that core's cache. A thread takes from the front of its own share, and then from the back
   of the others'. The caller is thread 0 and can do everything alone, so it never waits for a worker to start.

   A worker reads the job only after it has taken pieces, and the job lasts until they are reported. So there is no
   joining or leaving, and a worker that was stalled through many jobs does no harm. */

/* How long an idle thread spins before it sleeps. */
#define WORKER_SPIN_NS 200000
#define CALLER_SPIN_NS 50000
/* A real-time thread that hardly ever slept would be throttled, perhaps in the middle of a piece. */
#define STEADY_SPIN_NS 30000
/* After this long, a spinning worker lets others have its processor. */
#define YIELD_AFTER_NS 5000
/* After this long asleep, a worker ends. Otherwise a program whose `main` calls `pthread_exit` never would. */
#define RETIRE_AFTER_SECONDS 1
#define STACK_BYTES (sizeof(void *) > 4 ? 8 << 20 : 2 << 20)
/* A share is two piece numbers in one word. */
#define MOST_PIECES 0xffff
#define MOST_PIECES_TAKEN 16
/* In `pool.pending`: the caller sleeps on it. */
#define CALLER_ASLEEP 0x80000000u

typedef struct {
  lc_chunk chunk;
  const void *captures;
  /* The range is cut into units of `unit` iterations; each piece has `units_each` of them, and perhaps one more. */
  uint64_t start, iterations, unit, units_each, float_mode;
  uint32_t spare_units, pieces;
  /* Whether each unit is a chunk of its own, and whether pieces are reported one take at a time, to show progress. */
  char fixed, is_long;
  /* Under LOOPCAST_SHUFFLE, the first unit of each piece and the one past its last. */
  uint64_t (*shuffled)[2];
} lc_job;

enum { ABSENT, ASLEEP, AWAKE };

typedef struct {
  /* The pieces left: the first in the low half, and the one past the last in the high half. */
  APART atomic_uint share;
  APART atomic_uint state;
  pthread_t thread;
} lc_seat;

static struct {
  APART lc_job job;
  atomic_int sharers, failed, stopping;
  lc_seat *seats;
  /* The pieces that are not yet reported done, and all of them. */
  APART atomic_uint pending;
  atomic_uint dealt;
  /* Whoever sets `busy` owns the rest. */
  APART atomic_int busy;
  int threads;
  /* Whether it serves a stream, whose host provides the workers, and whose caller never sleeps. */
  int is_steady;
} pool;

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void relax(void) {
#if defined __x86_64__ || defined __i386__
  __asm__ volatile("pause");
#elif defined __aarch64__
  __asm__ volatile("isb");
#endif
}

/* FUTEX_WAIT_PRIVATE and FUTEX_WAKE_PRIVATE: <linux/futex.h> does not come with every C library. */
static int timed_out_sleeping(atomic_uint *word, unsigned value, long seconds) {
  long timeout[2] = {seconds, 0}; /* not a `timespec`, whose fields may be wider than this call's */
  return syscall(SYS_futex, word, 128, value, seconds ? timeout : NULL, NULL, 0) && errno == ETIMEDOUT;
}

static void wake(atomic_uint *word) { syscall(SYS_futex, word, 129, 1, NULL, NULL, 0); }

static unsigned pieces_in(unsigned share) { return (share >> 16) - (share & 0xffff); }

/* Runs units first..last, and returns 0 if a chunk did. */
static int run_units(const lc_job *job, uint64_t first, uint64_t last) {
  while (first < last) {
    uint64_t units = job->fixed ? 1 : last - first, from = first * job->unit;
    uint64_t whole = (units - 1) * job->unit, to = from + whole + lesser(job->unit, job->iterations - from - whole);
    if (!job->chunk(job->captures, job->start + from, job->start + to)) return 0;
    first += units;
  }
  return 1;
}

static uint64_t first_unit(const lc_job *job, unsigned piece) {
  return piece * job->units_each + piece * job->spare_units / job->pieces;
}

static int run_pieces(const lc_job *job, unsigned first, unsigned last) {
  if (!job->shuffled) return run_units(job, first_unit(job, first), first_unit(job, last));
  for (; first < last; first++)
    if (!run_units(job, job->shuffled[first][0], job->shuffled[first][1])) return 0;
  return 1;
}

/* Reports pieces done. After that the job may be gone. */
static void report(unsigned pieces) {
  if (atomic_fetch_sub_explicit(&pool.pending, pieces, memory_order_acq_rel) == (pieces | CALLER_ASLEEP))
    wake(&pool.pending);
}

/* Runs pieces of a share until none is left. Each take is a quarter of what remains: few chunks while there is much to
   do, and small ones at the end, where uneven work is evened out. */
static void drain(atomic_uint *share, int own) {
  unsigned held = 0, left = LOAD(*share, relaxed);
  while (pieces_in(left)) {
    unsigned take = lesser((pieces_in(left) + 3) / 4, MOST_PIECES_TAKEN);
    unsigned first = own ? left & 0xffff : (left >> 16) - take, rest = own ? left + take : left - (take << 16);
    if (!atomic_compare_exchange_weak_explicit(share, &left, rest, memory_order_acquire, memory_order_relaxed))
      continue;
    if (!held && float_mode() != pool.job.float_mode) set_float_mode(pool.job.float_mode);
    if (!LOAD(pool.failed, relaxed) && !run_pieces(&pool.job, first, first + take)) STORE(pool.failed, 1, relaxed);
    held += take;
    if (pool.job.is_long) report(held), held = 0;
    left = LOAD(*share, relaxed);
  }
  if (held) report(held);
}

static void *work(void *seat);

/* Blocks the signals that a new thread should not take, and gives the old mask. The program's handlers expect its own
   threads, but a fault of the new thread's own must still reach them. */
static sigset_t block_signals(void) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t k = 0; k < sizeof faults / sizeof *faults; k++) sigdelset(&blocked, faults[k]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  return before;
}

/* Starts a worker, unless the system refuses. The others then do its share. */
static void hire(lc_seat *seat) {
  sigset_t before = block_signals();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, work, seat))
    STORE(seat->state, ABSENT, relaxed);
  else if (is_hosted())
    seat->thread = thread;
  else
    pthread_detach(thread);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void rouse(lc_seat *seat) {
  if (LOAD(seat->state, seq_cst) == AWAKE) return;
  unsigned before = atomic_exchange(&seat->state, AWAKE);
  if (before == ASLEEP) wake(&seat->state);
  if (before == ABSENT) hire(seat);
}

static void take_part(int self) {
  int sharers = LOAD(pool.sharers, relaxed);
  /* Workers are started and woken along a tree, since each costs microseconds. */
  for (int child = 2 * self + 1; child <= 2 * self + 2 && child < sharers; child++) rouse(&pool.seats[child]);
  drain(&pool.seats[self].share, 1);
  for (int k = 1; k < sharers && LOAD(pool.pending, relaxed) & ~CALLER_ASLEEP; k++)
    drain(&pool.seats[(self + k) % sharers].share, 0);
}

static int has_orders(lc_seat *seat) { return pieces_in(LOAD(seat->share, seq_cst)) || LOAD(pool.stopping, seq_cst); }

/* Spins, then sleeps, until there is a share or the worker is roused. Returns 0 if it has given up its seat. */
static int await_orders(lc_seat *seat) {
  int64_t patience = pool.is_steady ? STEADY_SPIN_NS : WORKER_SPIN_NS;
  for (int64_t began = nanoseconds(), waited = 0; waited < patience; waited = nanoseconds() - began) {
    if (waited > YIELD_AFTER_NS && !pool.is_steady) sched_yield();
    for (int spins = 0; spins < 128; spins++, relax())
      if (pieces_in(LOAD(seat->share, acquire))) return 1;
  }
  unsigned asleep = ASLEEP;
  STORE(seat->state, ASLEEP, seq_cst);
  if (!has_orders(seat) && timed_out_sleeping(&seat->state, ASLEEP, is_hosted() ? 0 : RETIRE_AFTER_SECONDS) &&
      atomic_compare_exchange_strong(&seat->state, &asleep, ABSENT))
    return 0;
  STORE(seat->state, AWAKE, relaxed);
  return 1;
}

static void *work(void *seat) {
  pthread_setname_np(pthread_self(), "loopcast");
  do take_part((lc_seat *)seat - pool.seats);
  while (await_orders(seat) && !LOAD(pool.stopping, acquire));
  return NULL;
}

/* The child of a fork has no workers. The old seats leak, since `free` is unsafe if a signal handler forked. */
static void forget_pool(void) { memset(&pool, 0, sizeof pool); }

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_pool); }

static int make_seats(int threads) {
  void *seats;
  if (posix_memalign(&seats, _Alignof(lc_seat), threads * sizeof(lc_seat))) return 0;
  pool.seats = memset(seats, 0, threads * sizeof(lc_seat));
  pool.threads = threads;
  return 1;
}

/* Takes the pool, unless another launch has it. */
static int take_pool(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  if (LOAD(pool.busy, relaxed) || atomic_exchange_explicit(&pool.busy, 1, memory_order_acquire)) return 0;
  if (pool.seats || make_seats(count_threads())) return 1;
  STORE(pool.busy, 0, release);
  return 0;
}

static void give_pool_back(void) { STORE(pool.busy, 0, release); }

/* One, while another launch has the pool. */
static int threads_of_pool(void) {
  int error = errno, threads = 1;
  if (take_pool()) threads = pool.threads, give_pool_back();
  errno = error;
  return threads;
}

static int workers_are_awake(void) { return LOAD(pool.seats[1].state, relaxed) == AWAKE; }

static void await_pieces(void) {
  while (pool.is_steady && LOAD(pool.pending, acquire)) relax();
  for (int64_t began = 0, now = 0; now - began < CALLER_SPIN_NS; now = nanoseconds(), began = began ? began : now)
    for (int spins = 0; spins < 128; spins++, relax())
      if (!LOAD(pool.pending, acquire)) return;
  /* Workers use this thread's stack, so it must not be cancelled here: a raw futex is no cancellation point. */
  unsigned left = atomic_fetch_or(&pool.pending, CALLER_ASLEEP) | CALLER_ASLEEP;
  for (; left != CALLER_ASLEEP; left = LOAD(pool.pending, acquire)) timed_out_sleeping(&pool.pending, left, 0);
}

/* Runs a job on the caller, who holds the pool, and `sharers - 1` workers. Returns 0 if a chunk did. */
static int run_shared(const lc_job *job, int sharers) {
  static int pinned;
  if (!pinned && sharers > 1) pin_module(), pinned = 1;
  pool.job = *job;
  STORE(pool.sharers, sharers, relaxed);
  STORE(pool.failed, 0, relaxed);
  STORE(pool.dealt, job->pieces, relaxed);
  STORE(pool.pending, job->pieces, relaxed);
  /* Last first, so that a worker's children have their shares by the time it rouses them. */
  for (unsigned k = sharers; k-- > 0;)
    STORE(pool.seats[k].share, k * job->pieces / sharers | (k + 1) * job->pieces / sharers << 16, release);
  atomic_thread_fence(memory_order_seq_cst);
  take_part(0);
  await_pieces();
  return !LOAD(pool.failed, relaxed);
}
