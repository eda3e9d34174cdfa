// Ways in which data that is kept on a device could be missed, or kept too long. The argument picks one.
// The comment on each says how many times its arrays may cross to the device or back, if that is to be less than
// once a step.
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 4096, STEPS = 24 };

static unsigned first[N], second[N];

// Keeps the loop around it from being one nest, and touches nothing.
static int never;
#define NO_NEST if (never) abort()

// Not static, so that code which knows nothing of holds may call it too.
void step(int n, const unsigned *restrict from, unsigned *restrict to) {
  for (int i = 0; i < n; i++) to[i] = from[i] * 3 + i;
}

static void both_ways(unsigned *a, unsigned *b) {
  step(N, a, b);
  step(N, b, a);
}

static void show(const unsigned *a) { printf("%u %u %u\n", a[0], a[N / 2], a[N - 1]); }
static int is_due(int t) { return t % 12 == 11; }

static void swaps(void) { // crossings: 8
  unsigned *old = first, *new = second;
  for (int t = 0; t < STEPS; t++) {
    for (int i = 0; i < N; i++) new[i] = old[i] * 5 + t;
    unsigned *swap = old;
    old = new, new = swap;
    if (is_due(t)) show(old);
  }
}

static void calls(void) { // crossings: 8
  int t = 0;
  do {
    both_ways(first, second);
    if (!is_due(t)) continue;
    show(first);
  } while (++t < STEPS);
}

int steps = STEPS, now;
unsigned *global_old = first, *global_new = second;

static void global_variables(void) { // crossings: 8
  for (now = 0; now < steps; now++) {
    step(N, global_old, global_new);
    unsigned *swap = global_old;
    global_old = global_new, global_new = swap;
    if (is_due(now)) show(global_old);
  }
}

typedef struct {
  int n;
  unsigned *cells;
} grid;

static void swapped_structs(void) { // crossings: 8
  grid old = {N, first}, new = {N, second};
  for (int t = 0; t < STEPS; t++) {
    switch (t % 3) {
    case 0: step(old.n, old.cells, new.cells); break;
    case 1: both_ways(old.cells, new.cells); // falls through
    default: step(N, old.cells, new.cells);
    }
    grid swap = old;
    old = new, new = swap;
    if (is_due(t)) show(old.cells);
  }
}

static unsigned middle(const unsigned *a) { return a[N / 2]; }

static unsigned peek_then_step(unsigned *restrict a, unsigned *restrict b) {
  unsigned seen = a[7];
  step(N, a, b);
  return seen;
}

static void reads_and_writes(void) {
  unsigned sum = 0, *alias = second;
  for (int t = 0; t < 4; t++) {
    step(N, first, second);
    sum += alias[9];
    step(N, second, first);
    first[0] += t;
    step(N, first, second);
    sum += second[0];
    step(N, second, first);
    sum ^= middle(first);
    step(N, first, second);
    sum += peek_then_step(second, first);
    unsigned seen = *first, copy[2] = {first[1], first[2]};
    step(N, first, second);
    memcpy(first, second + 5, 40);
    step(N - (first[1] & 1), first, second);
    printf("%u %u %u\n", sum, seen, copy[1]);
  }
}

#define TURN { NO_NEST; both_ways(a, second); }

static void tests_and_steps(void) {
  unsigned *a = first, sum = 0;
  int t;
  for (t = 0; (a[5] & 31) != 5 + 32 * (t < 3) && t < 40; t++) TURN
  for (both_ways(a, second), t = 0; t < 3; sum += a[6], t++) TURN
  while ((a[3] >> 4) % 5) TURN
  do TURN while ((first[3] >> 4) % 3);
  if (a[1] & 4) both_ways(a, second);
  else step(N, second, a);
  switch (a[1] >> 2 & 1) {
  case 0: both_ways(a, second);
  case 1: sum += a[2];
  }
  printf("%d %u\n", t, sum);
}

static unsigned leave_by(int way, unsigned *a) {
  for (int t = 0;; t++) {
    both_ways(a, second);
    if (t < 2) continue;
    if (way == 0) return 1;
    if (way == 1) return a[4];
    if (way == 2) break;
    if (way == 3) goto out;
    if (way == 4) return peek_then_step(a, second);
    for (int k = 0; k < 3; k++)
      if (way == 5) return 5;
    both_ways(a, second);
    way += ({ if (way == 6) return 6; 0; });
    for (int i = 0; i < N; i++) second[i] += a[i];
    for (int i = 0; i < N; i++)
      if (i == way) return 7;
  }
  step(N, second, a);
  return 2;
out:
  return a[5];
}

static void exits(void) {
  unsigned (*volatile unknown)(int, unsigned *) = leave_by;
  for (int way = 0; way < 8; way++) {
    unsigned sum = unknown(way, first);
    show(first), show(second);
    sum += leave_by(way, first);
    both_ways(first, second);
    printf("%u\n", sum);
  }
}

// Fills the stack where a local array was, and sees whether the device's copy of that comes back over it.
static __attribute__((noinline)) void reuse_stack(void) {
  unsigned marks[2 * N], lost = 0;
  memset(marks, 0x11, sizeof marks);
  step(N, first, second);
  fwrite(marks, 1, 0, stdout);
  for (int i = 0; i < 2 * N; i++) lost += ((volatile unsigned *)marks)[i] != 0x11111111;
  printf("%u %u\n", lost, second[9]);
}

static __attribute__((noinline)) void through_local(int way, int n) {
  for (int t = 0; t < 2; t++) {
    NO_NEST;
    unsigned local[n];
    step(n, first, local);
    step(n, local, first);
    if (way == 0) return;
    if (way == 1) break;
    if (way == 2) continue;
  }
}

static __attribute__((noinline)) void through_literal(void) {
  unsigned *literal = (unsigned[N]){0};
  both_ways(first, literal);
}

static __attribute__((noinline)) void through_alloca(void) {
  unsigned *memory = alloca(sizeof first);
  both_ways(first, memory);
}

struct row {
  unsigned at[N];
};

static __attribute__((noinline)) void through_parameter(struct row row) { both_ways(first, row.at); }

static void locals(void) {
  static struct row row;
  for (int way = 0; way < 7; way++) {
    if (way < 4) through_local(way, N);
    if (way == 4) through_literal();
    if (way == 5) through_alloca();
    if (way == 6) through_parameter(row);
    reuse_stack();
  }
}

static void add_up(const unsigned *a, unsigned *total) {
  for (int i = 0; i < N; i++) *total += a[i];
}

// Each nest writes a variable through a pointer.
static void variables(void) {
  unsigned total = 0, scalar = 0, sum = 0;
  struct { unsigned a, b; } pair = {1, 2};
  for (int t = 0; t < 3; t++) {
    NO_NEST;
    add_up(first, &total);
    sum += total;
    step(1, first + 8, &scalar);
    sum += scalar++;
    step(1, &scalar, &pair.b);
    sum += pair.b;
    step(1, first + 9, (unsigned *)&now);
    sum += now + (step(1, first + 10, &scalar), 1);
    sum += (step(1, first + 11, &scalar), scalar);
    both_ways(first, second);
  }
  printf("%u\n", sum);
}

static unsigned descend(int depth, unsigned *a, unsigned *b) {
  step(N, a, b);
  unsigned below = depth ? descend(depth - 1, b, a) + a[3] : 0;
  step(N, b, a);
  return below;
}

static int compare(const void *a, const void *b) {
  both_ways(first, second);
  return *(const int *)a - *(const int *)b;
}

static jmp_buf way_back;

static void jump_back(void) {
  for (int t = 0; t < STEPS; t++) {
    both_ways(first, second);
    if (t == 2) longjmp(way_back, 1);
  }
}

static void clean_up(unsigned **a) { show(*a); }

static void with_cleanup(void) {
  __attribute__((cleanup(clean_up))) unsigned *a = first;
  both_ways(a, second);
  both_ways(a, second);
}

static void hidden_control(void) {
  for (int t = 0; t < 2; t++) {
    int keys[] = {2, 1};
    both_ways(first, second);
    qsort(keys, 2, sizeof *keys, compare);
    both_ways(first, second);
    with_cleanup();
    printf("%u\n", descend(2, first, second));
  }
}

static void long_jump(void) {
  if (!setjmp(way_back)) jump_back();
  step(N, first, second);
}

static atomic_int turn;

static void *watch(void *unused) {
  for (int t = 0; t < 4; t++) {
    while (turn != 1) continue;
    show(first);
    step(N, first, second);
    turn = 0;
  }
  return unused;
}

static void threads(void) {
  pthread_t watcher;
  pthread_create(&watcher, NULL, watch, NULL);
  for (int t = 0; t < 4; t++) {
    step(N, second, first);
    turn = 1;
    while (turn) continue;
  }
  pthread_join(watcher, NULL);
}

static void at_exit(void) {
  both_ways(first, second);
  show(first);
}

static void exit_in_loop(void) {
  atexit(at_exit);
  for (int t = 0;; t++) {
    both_ways(first, second);
    if (t == 2) exit(0);
  }
}

#define CASE(name) {#name, name}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } cases[] = {CASE(swaps),          CASE(calls),     CASE(global_variables), CASE(swapped_structs), CASE(reads_and_writes),
               CASE(tests_and_steps), CASE(exits),     CASE(locals),           CASE(variables),       CASE(hidden_control),
               CASE(long_jump),      CASE(threads),   CASE(exit_in_loop)};
  for (int i = 0; i < N; i++) first[i] = rand();
  for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
    if (argc == 1) puts(cases[k].name);
    else if (!strcmp(argv[1], cases[k].name)) cases[k].run(), show(first), show(second);
  }
  return 0;
}
