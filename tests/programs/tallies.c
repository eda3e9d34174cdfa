/* A histogram whose loop turns out to overlap its input, beside memory that keeps changing. */

#include <pthread.h>
#include <stdio.h>

enum { COUNT = 400000 };

static unsigned char bins[COUNT];
static int picks[COUNT], stop;
static struct {
  int totals[10], weights[16];
  volatile long ticks;
  char rest[2000];
} shared;

__attribute__((noipa)) void tally(int n, const unsigned char *bin, const int *pick, const int *weight, int *total) {
  for (int i = 0; i < n; i++) total[bin[i]] += weight[pick[i]];
}

static void *tick(void *counted) {
  while (!__atomic_load_n(&stop, __ATOMIC_SEQ_CST)) shared.ticks++, ++*(long *)counted;
  return 0;
}

int main(void) {
  long counted = 0;
  pthread_t ticker;
  for (int i = 0; i < 16; i++) shared.weights[i] = i + 1;
  for (int i = 0; i < COUNT; i++) bins[i] = i % 10, picks[i] = 1 + i % 15;
  pthread_create(&ticker, 0, tick, &counted);
  for (int round = 0; round < 10; round++) tally(COUNT, bins, picks, shared.weights, shared.totals);
  __atomic_store_n(&stop, 1, __ATOMIC_SEQ_CST);
  pthread_join(ticker, 0);
  printf("%d %d, and %ld ticks were lost\n", shared.totals[0], shared.totals[9], counted - shared.ticks);
}
