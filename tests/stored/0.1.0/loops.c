/* Loops with many kinds of plan. A comment marks each that must run on a device. */

#include <math.h>
#include <stdint.h>
#include <stdio.h>

enum { SIDE = 96, COUNT = SIDE * SIDE };

typedef struct {
  float x, y;
  int16_t tag;
} Point;

static const int WEIGHTS[5] = {1, 4, 6, 4, 1};
static float a[COUNT], b[COUNT], c[COUNT];
static double roots[COUNT];
static uint8_t bytes[COUNT], soft[COUNT];
static int counts[256], order[COUNT], sums[COUNT];
static Point points[COUNT];

static void fill(int n) {
  for (int i = 0; i < n; i++) { // device
    uint32_t hash = (uint32_t)i * 2654435761u;
    a[i] = (hash >> 20) / 4096.0f, b[i] = (int)(hash % 97) - 48, bytes[i] = hash >> 11 ^ hash >> 24;
    order[i] = i * 7 % n;
  }
}

static void product(int n, const float *left, const float *right, float *out) {
  for (int i = 0; i < n; i++) // device
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += left[i * n + k] * right[k * n + j];
      out[i * n + j] = sum;
    }
}

static void soften(int n, const uint8_t *in, uint8_t *out) {
  for (int i = 0; i < n; i++) { // device
    int near[5], sum = 0;
    for (int k = 0; k < 5; k++) near[k] = in[i + k < 2 ? 0 : i + k - 2 >= n ? n - 1 : i + k - 2];
    for (int k = 0; k < 5; k++) sum += WEIGHTS[k] * near[k];
    out[i] = sum >> 4;
  }
}

static void escape(int n, Point *all) {
  for (int i = 0; i < n; i++) { // device
    float x = 0, y = 0;
    int steps = 0;
    while (steps < 20) {
      float next = x * x - y * y + a[i] - 0.5f;
      y = 2 * x * y + b[i] / 48, x = next, steps++;
      if (x * x + y * y > 4) break;
    }
    all[i] = (Point){x, y, steps};
    roots[i] = sqrt(fabs(x)) + floor(y);
  }
}

static long summarise(int n, const uint8_t *in) {
  long total = 0;
  int best = -1, place = 0, bits = 0;
  for (int i = 0; i < n; i++) { // device
    total += in[i], bits ^= in[i] << (i & 7);
    if (in[i] > best) best = in[i], place = i;
  }
  return total + 3 * best + 5 * place + 7 * bits;
}

static void tally(int n, const uint8_t *in, int *bins) {
  for (int i = 0; i < n; i++) bins[in[i]]++; // device
}

static void accumulate(int n, const int *in, int *out) {
  int sum = 0;
  for (int i = 0; i < n; i++) out[i] = sum += in[i]; // device
}

static void scatter(int n, const int *to, const float *in, float *out) {
  for (int i = 0; i < n; i++) out[to[i]] = in[i] * in[i] + 1; // device
}

static void relax(int n, int steps, float *old, float *new) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) new[i] = (old[i - 1] + old[i] + old[i + 1]) / 3; // device
    float *swap = old;
    old = new, new = swap;
  }
}

static void show(const char *name, const void *memory, size_t size) {
  uint64_t hash = 0;
  for (size_t at = 0; at < size; at++) hash = hash * 1000003 + ((const unsigned char *)memory)[at];
  printf("%s %016llx\n", name, (unsigned long long)hash);
}
#define SHOW(array) show(#array, array, sizeof array)

int main(void) {
  fill(COUNT);
  product(SIDE, a, b, c), SHOW(c);
  soften(COUNT, bytes, soft), SHOW(soft);
  escape(COUNT, points), SHOW(roots);
  printf("%g %d %ld\n", points[77].x, points[77].tag, summarise(COUNT, soft));
  tally(COUNT, soft, counts), SHOW(counts);
  accumulate(COUNT, order, sums), SHOW(sums);
  scatter(COUNT, order, b, c), SHOW(c);
  relax(COUNT, 4, a, c), SHOW(a);
}
