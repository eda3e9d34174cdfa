/* What the C tests share. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hooks.h"

#define hooks loopcast_hooks_v1
#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), _exit(3)))

/* Cycles that always repay waking the workers. */
#define MUCH 1e8

static const lc_site site = {"loop.c", "for (;;)", 7, 3};

/* Makes a launch need several threads: each waits in its first chunk until all have come. */
typedef struct {
  int expected;
  void (*on_arrival)(int64_t start, int is_caller);
  pthread_t caller;
  atomic_int arrived;
} meeting;

static int attend(const void *captures, int64_t start, int64_t end) {
  meeting *m = (meeting *)captures;
  (void)end;
  if (m->arrived >= m->expected) return 1;
  if (m->on_arrival) m->on_arrival(start, pthread_equal(pthread_self(), m->caller));
  for (m->arrived++; m->arrived < m->expected;) usleep(50);
  return 1;
}

static inline void meet(int threads, void (*on_arrival)(int64_t, int)) {
  meeting m = {threads, on_arrival, pthread_self(), 0};
  CHECK(hooks.launch(&site, attend, &m, 0, 6400, 1, 0, MUCH));
}
