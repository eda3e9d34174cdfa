/* Entries for a module that is loaded into the test's process. */
#include "check.h"

#define ENTRY __attribute__((visibility("default"))) int

static const lc_site other = {"loop.c", "a[i]", 9, 5};

static int idle(const void *captures, int64_t start, int64_t end) { return 1; }

ENTRY launches(void *unused) {
  static lc_site copy;
  copy = site;
  for (int k = 0; k < 3; k++) hooks.launch(k ? &site : &copy, idle, NULL, 0, 1000, 1, 0, MUCH);
  if (hooks.least_cycles < 10) hooks.launch(&other, idle, NULL, 5, 7, 1, 0, 10);
  return 42;
}

ENTRY fails(void *unused) {
  hooks.scratch(1000), hooks.scratch(1 << 20);
  hooks.launch(&site, idle, NULL, 0, 10, 1, 0, MUCH);
  hooks.fail(&other, (const char *[]){"index ", " is outside %s 0..", ""}, (int64_t[]){-1, 10}, 2);
  return 1;
}

ENTRY limits(void *argument) {
  char **pointers = argument;
  pointers[1] = hooks.allocation_end(pointers[0]);
  pointers[0] = hooks.allocation_start(pointers[0]);
  return 1;
}

static int wait_near_the_end(const void *go, int64_t start, int64_t end) {
  while (end > 900 && !*(const atomic_int *)go) usleep(50);
  return 1;
}

ENTRY long_work(void *go) { return hooks.launch(&site, wait_near_the_end, go, 0, 1000, 1, 0, 1e11); }

/* The C library has one of this name. */
int rand(void) { return 7; }
ENTRY own_function(void *unused) { return rand(); }
