/* A program that uses the hooks as generated code does. Its argument names a scenario. */
#include "check.h"

#include <errno.h>
#include <fenv.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

typedef struct {
  int64_t start, end, grain;
  int fixed;
  atomic_int chunks, backwards, off_grain;
  _Atomic int64_t previous;
  atomic_uchar visits[5000];
} tally;

static int count_visits(const void *captures, int64_t start, int64_t end) {
  tally *t = (tally *)captures;
  CHECK(t->start <= start && start < end && end <= t->end);
  if ((start - t->start) % t->grain) t->off_grain++;
  if (t->fixed) CHECK(end - start == t->grain || (end == t->end && end - start < t->grain));
  if (atomic_exchange(&t->previous, start) > start) t->backwards++;
  for (int64_t i = start; i < end; i++) t->visits[i - t->start]++;
  t->chunks++;
  return 1;
}

static void cover(tally *t, int64_t start, int64_t count, int64_t grain, int fixed, double cycles) {
  *t = (tally){start, start + count, grain, fixed, .previous = start};
  CHECK(hooks.launch(&site, count_visits, t, start, start + count, grain, fixed, cycles));
  for (int64_t i = 0; i < count; i++) CHECK(t->visits[i] == 1);
  if (fixed) CHECK(!t->off_grain);
}

static int add_lengths(const void *captures, int64_t start, int64_t end) {
  *(_Atomic uint64_t *)captures += (uint64_t)end - (uint64_t)start;
  return 1;
}

static void coverage(void) {
  static const int64_t counts[] = {-3, 0, 1, 2, 3, 17, 64, 1000, 4999}, grains[] = {1, 3, 16, 5000, INT64_MAX};
  static const double cycles[] = {0, 1e3, 2e4, 1e6, 1e11, 1e300, __builtin_nan("")};
  int shuffled = getenv("LOOPCAST_SHUFFLE") != NULL, backwards = 0, off_grain = 0;
  CHECK(shuffled ? hooks.least_cycles < 0 : hooks.least_cycles > 0);
  tally t;
  for (int n = 0; n < 9; n++)
    for (int g = 0; g < 5; g++)
      for (int c = 0; c < 7; c++)
        for (int fixed = 0; fixed < 2; fixed++) {
          cover(&t, 100 * c - 250, counts[n], grains[g], fixed, cycles[c]);
          if (shuffled && counts[n] > (fixed ? grains[g] : 1)) CHECK(t.chunks > 1);
          if (!shuffled && !fixed && cycles[c] <= 1e3) CHECK(t.chunks == (counts[n] > 0));
          backwards += t.backwards, off_grain += t.off_grain;
        }
  CHECK(shuffled ? backwards > 100 && off_grain > 100 : !off_grain);
  for (int g = 0; g < 5; g++) {
    _Atomic uint64_t total = 0;
    CHECK(hooks.launch(&site, add_lengths, &total, INT64_MIN, INT64_MAX, grains[g], 0, 1e20) && total == UINT64_MAX);
  }
}

static int at_home;
static void note_home(int64_t start, int is_caller) {
  if (is_caller)
    CHECK(start == 0);
  else
    at_home += start == 3200;
}

/* A worker that is still looking for work when the shares are dealt may steal before it sees its own. */
static void shares(void) {
  for (int k = 0; k < 100; k++) meet(2, note_home);
  CHECK(at_home >= 90);
}

static atomic_int done_elsewhere;
static int stall_first(const void *captures, int64_t start, int64_t end) {
  (void)captures;
  if (start) return done_elsewhere += end - start, 1;
  CHECK(end <= 1000);
  while (done_elsewhere < 6400 - end) usleep(50);
  return 1;
}

static void stealing(void) { CHECK(hooks.launch(&site, stall_first, NULL, 0, 6400, 1, 0, MUCH)); }

static int refuse_one(const void *captures, int64_t start, int64_t end) {
  return !(start <= *(const int *)captures && *(const int *)captures < end);
}

static void failure(void) {
  for (int at = 0; at <= 1000; at += 125)
    for (int fixed = 0; fixed < 2; fixed++) {
      CHECK(hooks.launch(&site, refuse_one, &at, 0, 1000, 8, fixed, MUCH) == (at == 1000));
      CHECK(hooks.launch(&site, refuse_one, &at, 0, 1000, 8, fixed, 10) == (at == 1000));
    }
}

static int launch_within(const void *captures, int64_t start, int64_t end) {
  tally t;
  for (int64_t i = start; i < end; i++) cover(&t, i, 200, 4, i & 1, MUCH);
  return add_lengths(captures, start, end);
}

static void *call_often(void *unused) {
  tally t;
  for (int k = 0; k < 300; k++) {
    _Atomic uint64_t total = 0;
    cover(&t, 0, 1 + k * 7, 1, 0, MUCH);
    CHECK(hooks.launch(&site, launch_within, &total, 0, 5, 1, 0, MUCH) && total == 5);
    if (k % 50 == 0) usleep(1000); /* the workers fall asleep */
  }
  return unused;
}

static void callers(void) {
  pthread_t threads[4];
  for (int k = 0; k < 4; k++) CHECK(!pthread_create(&threads[k], NULL, call_often, NULL));
  for (int k = 0; k < 4; k++) pthread_join(threads[k], NULL);
  meet(3, NULL);
}

static void meet_in_a_child(void) {
  int status;
  pid_t child = fork();
  if (!child) alarm(100), meet(3, NULL), _exit(0);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static atomic_int holding, let_go;
static void hold(int64_t start, int is_caller) {
  for (holding = 1; !let_go;) usleep(50);
}
static void *hold_the_pool(void *unused) { return meet(3, hold), unused; }

static void forks(void) {
  meet_in_a_child();
  meet(3, NULL);
  meet_in_a_child();
  pthread_t holder;
  CHECK(!pthread_create(&holder, NULL, hold_the_pool, NULL));
  while (!holding) usleep(50);
  meet_in_a_child();
  let_go = 1;
  pthread_join(holder, NULL);
}

static volatile float one = 1, three = 3;
static float third;
static int direction;
static void divide(int64_t start, int is_caller) { CHECK(one / three == third && fegetround() == direction); }

static void rounding(void) {
  static const int directions[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
  for (int k = 0; k < 5; k++) {
    CHECK(!fesetround(direction = directions[k]));
    third = k % 2 ? 0x1.555554p-2f : 0x1.555556p-2f;
    meet(3, divide);
  }
}

static void inspect_worker(int64_t start, int is_caller) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  CHECK(sigismember(&blocked, SIGINT) == !is_caller && !sigismember(&blocked, SIGSEGV));
  volatile char deep[1 << 20];
  for (size_t k = sizeof deep; k > 0; k -= 1024) deep[k - 1] = 1;
}

static void workers(void) {
  errno = EDOM;
  meet(3, inspect_worker);
  CHECK(errno == EDOM);
}

static void borrow(int64_t start, int is_caller) {
  static const int64_t sizes[] = {0, 1, 100000, 65, 3000000, 100 << 20};
  char *blocks[6], *before[6] = {0};
  for (int round = 0; round < 4; round++) {
    for (int k = 0; k < 6; k++) {
      CHECK((blocks[k] = hooks.scratch(sizes[k])) && (uintptr_t)blocks[k] % 64 == 0);
      if (sizes[k]) blocks[k][0] = blocks[k][sizes[k] - 1] = k;
      /* The arena has grown by now, and keeps its contents. */
      if (round > 1 && k < 5) CHECK(blocks[k] == before[k] && (k != 4 || blocks[k][1000] == round - 1));
    }
    blocks[4][1000] = round;
    for (int k = 1; k < 6; k++) CHECK(blocks[k][0] == k && blocks[k][sizes[k] - 1] == k);
    for (int k = 0; k < 6; k++) {
      int which = round % 2 ? k : 5 - k;
      hooks.release(before[which] = blocks[which], sizes[which]);
    }
  }
}

static void scratch(void) {
  CHECK(!hooks.scratch(-1) && !hooks.scratch(INT64_MAX) && !hooks.scratch(INT64_MAX / 2));
  meet(3, borrow);
}

static int apart_by_pairs(const lc_span *spans, int count) {
  for (const lc_span *a = spans; a < spans + count; a++)
    for (const lc_span *b = spans; b < spans + count; b++)
      for (int i = 0; i < (a->rows < 0 ? 1 : a->rows); i++)
        for (int j = 0; j < (b->rows < 0 ? 1 : b->rows); j++) {
          const char *p = a->rows < 0 ? a->pointer : ((char *const *)a->pointer)[i];
          const char *q = b->rows < 0 ? b->pointer : ((char *const *)b->pointer)[j];
          if (!a->written || (a == b && i == j) || a->low >= a->high || b->low >= b->high) continue;
          if (p + a->low < q + b->high && q + b->low < p + a->high) return 0;
        }
  return 1;
}

static void overlap(void) {
  static char memory[20000], *rows[4][30];
  int answers[2] = {0};
  for (int round = 0; round < 3000; round++) {
    lc_span spans[4];
    int count = rand() % 5, room = round % 2 ? 19900 : 200;
    for (int k = 0; k < count; k++) {
      for (int row = 0; row < 30; row++) rows[k][row] = memory + 50 + rand() % room;
      int table = rand() % 2, low = rand() % 20 - 10;
      spans[k] = (lc_span){table ? (void *)rows[k] : rows[k][0], table ? rand() % 31 : -1, low, low + rand() % 24 - 2,
                           rand() % 2};
    }
    int expected = apart_by_pairs(spans, count);
    CHECK(hooks.apart(spans, count) == expected);
    answers[expected]++;
  }
  CHECK(answers[0] > 500 && answers[1] > 500);
  lc_span endless[] = {{memory + 8, -1, 0, INT64_MAX, 0}, {memory, -1, 0, 8, 1}, {memory + 4, -1, INT64_MIN, 0, 0}};
  CHECK(hooks.apart(endless, 2) && !hooks.apart(endless, 3));
}

static void once(void) {
  tally t;
  if (hooks.least_cycles < 100) cover(&t, 0, 10, 1, 0, 100);
  cover(&t, 0, 1000, 1, 0, MUCH);
}

static int threads_now(void) {
  char line[200];
  int count = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "Threads: %d", &count);
  return fclose(status), count;
}

static void retirement(void) {
  for (meet(5, NULL); threads_now() > 1;) usleep(10000);
  meet(5, NULL);
  pthread_exit(NULL);
}

/* Too little address space for any worker's stack. */
static void starved(void) {
  threads_now(); /* sets up the heap */
  CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, 1 << 20}));
  once();
  CHECK(threads_now() == 1);
}

static void fail(void) {
  CHECK(!hooks.allocation_start(&site) && hooks.allocation_end(&site) > (char *)&site);
  hooks.fail(&site, (const char *[]){"index ", " of %s ", ""}, (int64_t[]){-1, INT64_MAX}, 2);
}

int main(int count, char **arguments) {
  alarm(100);
#define SCENARIO(name) \
  {                    \
    #name, name        \
  }
  static const struct {
    const char *name;
    void (*run)(void);
  } scenarios[] = {SCENARIO(coverage), SCENARIO(shares),     SCENARIO(stealing), SCENARIO(failure), SCENARIO(callers),
                   SCENARIO(forks),    SCENARIO(rounding),   SCENARIO(workers),  SCENARIO(scratch), SCENARIO(overlap),
                   SCENARIO(once),     SCENARIO(retirement), SCENARIO(starved),  SCENARIO(fail)};
  for (size_t k = 0; k < sizeof scenarios / sizeof *scenarios; k++)
    if (count == 2 && !strcmp(arguments[1], scenarios[k].name)) return scenarios[k].run(), 0;
  return 2;
}
