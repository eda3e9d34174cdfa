/* What the process holds must not grow with the calls that it makes. */
#define _POSIX_C_SOURCE 200809L
#include <dirent.h>
#include <gpgpu.h>
#include <unistd.h>

#include "check.h"

enum { LENGTH = 1024 };

typedef struct {
  long kilobytes, files, threads;
} holdings;

static long entries(const char *path) {
  DIR *folder = opendir(path);
  long count = 0;
  CHECK(folder);
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

static holdings after_calls(int count) {
  static int a[LENGTH], b[LENGTH], res[LENGTH];
  for (int call = 0; call < count; call++) {
    a[0] = b[0] = call;
    int status = call % 3 == 0   ? gpgpu_arrayAddition(a, b, LENGTH, res)
                 : call % 3 == 1 ? gpgpu_firConvolution(a, LENGTH, b, 2, res)
                                 : gpgpu_matrixMultiplication(a, b, 4, res);
    CHECK(!status && res[0] == (call % 3 ? call * call : 2 * call) && !strcmp(gpgpu_device(), "gles:0"));
  }
  long pages;
  FILE *memory = fopen("/proc/self/statm", "r");
  CHECK(memory && fscanf(memory, "%*s %ld", &pages) == 1);
  fclose(memory);
  holdings held = {pages * (sysconf(_SC_PAGESIZE) / 1024), entries("/proc/self/fd"), entries("/proc/self/task")};
  fprintf(stderr, "after %d calls: %ld kB, %ld files, %ld threads\n", count, held.kilobytes, held.files, held.threads);
  return held;
}

int main(void) {
  OK(gpgpu_init());
  holdings before = after_calls(600), after = after_calls(10000);
  CHECK(after.kilobytes < before.kilobytes + 512 && after.files == before.files && after.threads <= before.threads);
  OK(gpgpu_deinit());

  /* A thread that has just been joined may still be listed. */
  before = after_calls(3), after = after_calls(12);
  CHECK(after.files == before.files && after.threads <= before.threads + 2);
}
