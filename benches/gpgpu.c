/* Continuous against single-shot use of gpgpu.h: the median time to add two arrays of 4096 ints.

   cc -O2 benches/gpgpu.c $(pkg-config --cflags --libs loopcast) -o gpgpu && ./gpgpu */
#define _POSIX_C_SOURCE 200809L
#include <gpgpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LENGTH = 4096, MOST_CALLS = 1001 };

static void must(int status) {
  if (status) fprintf(stderr, "%s\n", loopcast_last_error()), exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_seconds(int calls) {
  static int a[LENGTH], b[LENGTH], sum[LENGTH];
  static double times[MOST_CALLS];
  for (int call = 0; call < calls; call++) {
    for (int i = 0; i < LENGTH; i++) a[i] = rand(), b[i] = -rand();
    double start = now();
    must(gpgpu_arrayAddition(a, b, LENGTH, sum));
    times[call] = now() - start;
    for (int i = 0; i < LENGTH; i++)
      if (sum[i] != a[i] + b[i]) fprintf(stderr, "element %d is wrong\n", i), exit(1);
  }
  qsort(times, calls, sizeof *times, ascending);
  return times[calls / 2];
}

int main(void) {
  double single = median_seconds(21);
  must(gpgpu_init());
  double continuous = median_seconds(MOST_CALLS);
  must(gpgpu_deinit());
  printf("%s: single-shot %.3f ms, continuous %.3f ms, %.0f times faster\n", gpgpu_device(), 1e3 * single,
         1e3 * continuous, single / continuous);
}
