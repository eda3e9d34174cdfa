/* How a range is cut up, and among how many threads. */

/* The least work that repays a spinning thread, and a sleeping one. */
#define SHARE_CYCLES 6e3
#define WAKE_CYCLES 2e5
/* The least work that repays taking a piece. */
#define PIECE_CYCLES 4e3
/* Shares have at most this many pieces, unless those would be longer than LONG_PIECE_CYCLES. */
#define PIECES_PER_SHARE 64
#define LONG_PIECE_CYCLES 1e7
#define LONG_CYCLES (PIECES_PER_SHARE * LONG_PIECE_CYCLES)
#define MOST_SHUFFLED_PIECES 24

/* Rounds down into 1..most. */
static unsigned count_within(double count, unsigned most) {
  return count >= most ? most : count >= 1 ? (unsigned)count : 1;
}

static uint64_t units_of(const lc_job *job) { return (job->iterations - 1) / job->unit + 1; }

/* A waking worker comes too late for short work, unless that comes often enough to keep it spinning. */
static int repays_waking(double cycles) {
  static int64_t last_refusal;
  if (cycles >= WAKE_CYCLES || workers_are_awake()) return 1;
  if (pool.is_steady) return 0;
  int64_t before = last_refusal;
  last_refusal = nanoseconds();
  return last_refusal - before < WORKER_SPIN_NS;
}

static void cut_evenly(lc_job *job, int sharers, double cycles) {
  double share = cycles / sharers;
  job->is_long = share > LONG_CYCLES;
  unsigned each = job->is_long ? count_within(share / LONG_PIECE_CYCLES, MOST_PIECES)
                               : count_within(share / PIECE_CYCLES, PIECES_PER_SHARE);
  uint64_t units = units_of(job);
  job->pieces = lesser(lesser(each, MOST_PIECES / sharers) * sharers, units);
  job->units_each = units / job->pieces;
  job->spare_units = units % job->pieces;
}

static uint64_t random_below(uint64_t *state, uint64_t limit) {
  uint64_t x = *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
  x = (x ^ x >> 32) * UINT64_C(0xd1342543de82ef95);
  return (x ^ x >> 29) % limit;
}

/* Cuts the range at random places, at least once if it can be cut, and puts the pieces in a random order. */
static void cut_randomly(lc_job *job, uint64_t (*pieces)[2]) {
  static atomic_uint launches;
  uint64_t state = settings.seed ^ (uint64_t)atomic_fetch_add(&launches, 1) << 32;
  if (!job->fixed) job->unit = 1;
  uint64_t units = units_of(job);
  unsigned count = 1, wanted = lesser(2 + random_below(&state, MOST_SHUFFLED_PIECES - 1), units);
  pieces[0][0] = 0, pieces[0][1] = units;
  while (count < wanted) {
    uint64_t *piece = pieces[random_below(&state, count)], length = piece[1] - piece[0];
    if (length < 2) continue;
    pieces[count][1] = piece[1];
    pieces[count++][0] = piece[1] = piece[0] + 1 + random_below(&state, length - 1);
  }
  for (unsigned k = count; k > 1; k--) {
    uint64_t *a = pieces[k - 1], *b = pieces[random_below(&state, k)], first = a[0], last = a[1];
    a[0] = b[0], a[1] = b[1], b[0] = first, b[1] = last;
  }
  job->shuffled = pieces;
  job->pieces = count;
}

/* Runs a job that may be worth sharing among at most so many threads, and says among how many it was. */
static int run_job(lc_job *job, double cycles, int most, int *sharers) {
  uint64_t shuffled[MOST_SHUFFLED_PIECES][2];
  if (settings.shuffle) cut_randomly(job, shuffled);
  if (!take_pool()) return job->shuffled ? run_pieces(job, 0, job->pieces) : run_units(job, 0, units_of(job));

  int wanted = job->shuffled ? job->pieces : lesser(count_within(cycles / SHARE_CYCLES, pool.threads), units_of(job));
  if (wanted > 1 && !job->shuffled && !repays_waking(cycles)) wanted = 1;
  *sharers = lesser(lesser(wanted, most), pool.threads);

  int succeeded;
  if (*sharers > 1 || job->shuffled || (is_hosted() && cycles > LONG_CYCLES)) {
    if (!job->shuffled) cut_evenly(job, *sharers, cycles);
    job->float_mode = float_mode();
    succeeded = run_shared(job, *sharers);
  } else {
    succeeded = run_units(job, 0, units_of(job));
  }
  give_pool_back();
  return succeeded;
}

/* Runs a job in the slices that the scheduler grants. They are whole units, so the blocks of a reduction stay the same. */
static int run_in_slices(lc_job rest, double cycles, int *most_sharers) {
  const lc_devices *devices = is_hosted() ? loopcast_hooks_v1.devices : NULL;
  while (rest.iterations) {
    int threads = MOST_PIECES, sharers = 1;
    uint64_t left = units_of(&rest), units = devices ? devices->slice(left, &threads) : left;
    lc_job slice = rest;
    double own_cycles = units < left ? cycles * units / left : cycles;
    if (units < left) slice.iterations = units * rest.unit;
    rest.start += slice.iterations, rest.iterations -= slice.iterations, cycles -= own_cycles;
    int succeeded = run_job(&slice, own_cycles, threads, &sharers);
    if (*most_sharers < sharers) *most_sharers = sharers;
    if (!succeeded) return 0;
  }
  return 1;
}

/* One call makes one write, so lines of several processes do not mix. */
static void log_launch(const lc_site *site, uint64_t iterations, int threads, int succeeded) {
  char place[32] = "";
  if (site && site->line > 0) snprintf(place, sizeof place, ":%d:%d: ", (int)site->line, (int)site->column);
  const char *stage = site ? site->stage : NULL;
  fprintf(stderr, "loopcast: %s%s%s%s%llu iteration%s on cpu, %d thread%s%s\n", *place ? site->file : "", place,
          stage ? stage : "", stage ? ": " : "", (unsigned long long)iterations, iterations == 1 ? "" : "s", threads,
          threads == 1 ? "" : "s", succeeded ? "" : "; a guard failed, so the loop runs again in order");
}

static int launch(const lc_site *site, lc_chunk chunk, const void *captures, int64_t start, int64_t end, int64_t grain,
                  int fixed, double cycles) {
  if (end <= start) return 1;
  uint64_t iterations = (uint64_t)end - (uint64_t)start;
  int succeeded, sharers = 1, small = !(cycles >= 2 * SHARE_CYCLES) && !settings.shuffle;
  launch_begins(site);
  if (small && (!fixed || iterations <= (uint64_t)grain)) {
    succeeded = chunk(captures, start, end);
  } else {
    lc_job job = {chunk, captures, start, iterations, grain > 0 ? grain : 1, .fixed = fixed != 0};
    int error = errno;
    succeeded = small ? run_units(&job, 0, units_of(&job)) : run_in_slices(job, cycles, &sharers);
    errno = error;
  }
  launch_ended(site, iterations, sharers);
  if (settings.log) log_launch(site, iterations, sharers, succeeded);
  return succeeded;
}
