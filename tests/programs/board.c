/* What `cargo xtask rigs` runs on each ARM target. Its argument is the device that it must find itself on. */
#include <gpgpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 4099, TAPS = 9 };
static int a[MOST], b[MOST], got[MOST], wanted[MOST];
static const char *device;

static void check(const char *name, int size, int status, int length) {
  const char *problem = status ? "gives an error" : memcmp(got, wanted, sizeof got) ? "is wrong" : NULL;
  if (!problem && length && strcmp(gpgpu_device(), device)) problem = "ran on another device";
  if (problem) {
    fprintf(stderr, "%s of size %d %s (%s; %s)\n", name, size, problem, gpgpu_device(), loopcast_last_error());
    exit(1);
  }
  memset(got, 0, sizeof got), memset(wanted, 0, sizeof wanted);
}

/* Unsigned arithmetic wraps, as the library's does. */
static void check_all(int first_turn, int last_turn) {
  static const int lengths[] = {0, 1, 1025, MOST}, sides[] = {0, 1, 7, 19};
  for (int turn = first_turn; turn <= last_turn; turn++) {
    int n = lengths[turn], side = sides[turn];
    for (int i = 0; i < n; i++) wanted[i] = (unsigned)a[i] + b[i];
    check("addition", n, gpgpu_arrayAddition(a, b, n, got), n);

    for (int i = 0; i < n; i++)
      for (int k = 0; k < TAPS && k <= i; k++) wanted[i] += (unsigned)b[k] * a[i - k];
    check("convolution", n, gpgpu_firConvolution(a, n, b, TAPS, got), n);

    for (int i = 0; i < side * side; i++)
      for (int k = 0; k < side; k++) wanted[i] += (unsigned)a[i / side * side + k] * b[k * side + i % side];
    check("multiplication", side, gpgpu_matrixMultiplication(a, b, side, got), side);
  }
  check("refusing null", 1, gpgpu_arrayAddition(NULL, b, 1, got) >= 0, 0);
  check("refusing a negative length", -1, gpgpu_arrayAddition(a, b, -1, got) >= 0, 0);
  if (sizeof(size_t) == 4) check("refusing an overflow", 65536, gpgpu_matrixMultiplication(a, b, 65536, got) >= 0, 0);
}

int main(int count, char **words) {
  if (count != 2) return 2;
  device = words[1];
  for (unsigned i = 0; i < MOST; i++) a[i] = i * 2654435761u, b[i] = (i + 7) * 2246822519u;
  check_all(2, 2);
  check("init", 0, gpgpu_init(), 0);
  check_all(0, 3);
  check("deinit", 0, gpgpu_deinit(), 0);
  printf("%d bits, on %s: every answer is exact\n", (int)(8 * sizeof(void *)), device);
}
