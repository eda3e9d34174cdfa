/* The three calls against plain loops, on the device that the first argument names. The others are the largest length and
   the largest matrix. */
#include <gpgpu.h>

#include "check.h"

static const char *device;

/* All 32 bits are used, so sums and products wrap. One more element follows, to show a write past the end. */
static int *noise(int count) {
  static unsigned state = 1;
  int *values = malloc((count + 1) * sizeof *values);
  CHECK(values);
  for (int i = 0; i <= count; i++) state ^= state << 13, state ^= state >> 17, values[i] = (int)(state ^= state << 5);
  return values;
}

/* With `in_place`, the result goes over the first input. */
static void try(char call, int size, int taps, int in_place) {
  int count = call == 'm' ? size * size : size;
  int *a = noise(count), *b = noise(call == 'f' ? taps : count), *res = in_place ? a : noise(count), *expected = noise(count);
  expected[count] = res[count];
  for (int i = 0; i < count; i++) {
    unsigned sum = call == 'a' ? (unsigned)a[i] + (unsigned)b[i] : 0;
    for (int k = 0; call == 'f' && k < taps && k <= i; k++) sum += (unsigned)b[k] * (unsigned)a[i - k];
    for (int k = 0; call == 'm' && k < size; k++) sum += (unsigned)a[i / size * size + k] * (unsigned)b[k * size + i % size];
    expected[i] = (int)sum;
  }
  fprintf(stderr, "%c %d %d\n", call, size, taps);
  OK(call == 'a'   ? gpgpu_arrayAddition(a, b, size, res)
     : call == 'f' ? gpgpu_firConvolution(a, size, b, taps, res)
                   : gpgpu_matrixMultiplication(a, b, size, res));
  CHECK(!memcmp(res, expected, (count + 1) * sizeof *res));
  CHECK(!strcmp(gpgpu_device(), device));
  if (!in_place) free(res);
  free(a), free(b), free(expected);
}

int main(int argc, char **argv) {
  CHECK(argc == 4);
  device = argv[1];
  int lengths[] = {0, 1, 1025, atoi(argv[2])}, sides[] = {0, 1, 33, atoi(argv[3])};
  for (int is_kept = 0; is_kept < 2; is_kept++) {
    if (is_kept) OK(gpgpu_init());
    for (int k = 0; k < 4; k++) try('a', lengths[k], 0, 0), try('f', lengths[k], 3, 0), try('m', sides[k], 0, 0);
  }
  for (int again = 0; again < 2; again++) try('a', 1025, 0, 1), try('f', 1025, 3, 1), try('m', 33, 0, 1);
  try('f', 100, 300, 0);
  try('f', 100, 0, 0);
  OK(gpgpu_deinit());
}
