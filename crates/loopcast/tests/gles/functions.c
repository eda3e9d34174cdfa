#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define MAP(name, type, value) \
  void name(int n, const type *x, const type *y, type *z) { \
    for (int i = 0; i < n; i++) { \
      type a = x[i], b = y[i]; \
      z[i] = value; \
    } \
  }

#define INTEGERS(type) \
  MAP(ring_##type, type, a * b - (a + 77) * 3 + ~b) \
  MAP(bits_##type, type, (a & b) + (a | 0x5a) * 3 - (a ^ b)) \
  MAP(shifts_##type, type, (a << (b & (8 * sizeof a - 1))) + (a >> (b & (8 * sizeof a - 1))) + (a >> 3)) \
  MAP(order_##type, type, a < b ? b - a : a == b ? 5 : a > 100 ? 100 : a) \
  MAP(division_##type, type, b == 0 || b == (type)-1 ? a / 7 + a % 1000 : a / b * 3 + a % b)

INTEGERS(int8_t)
INTEGERS(uint16_t)
INTEGERS(int32_t)
INTEGERS(uint32_t)
INTEGERS(int64_t)

MAP(add, float, a + b)
MAP(exp_of, float, expf(a))
MAP(log_of, float, logf(a))
MAP(pow_of, float, powf(a, b))
MAP(sin_of, float, sinf(a))
MAP(cos_of, float, cosf(a))
MAP(tanh_of, float, tanhf(a))
MAP(erf_of, float, erff(a))
MAP(round_of, float, roundf(a) + 3 * rintf(a) - truncf(a))
MAP(cancelling, float, a + (b - a) + (a - a))
MAP(unordered, float, !(a < b) ? (a > b ? a : b) : fminf(a, b))
MAP(signed_zero, float, 1 / (float)(int)(a == 0.5f ? -a : 1))
MAP(in_double, float, a * 0.1)

void mirror(size_t n, const uint32_t *x, uint32_t *y) {
  for (size_t i = 0; i < n; i++) y[i] += x[n - 1 - i] + (uint32_t)i;
}

void gather(int n, int m, const uint32_t index[n], const uint8_t x[m], uint8_t y[n]) {
  for (int i = 0; i < n; i++) y[i] = x[index[i]];
}

/* Nested loops whose lengths only the data can tell, and which leave early. */
void wander(int n, const uint32_t *x, uint32_t *y) {
  for (int i = 0; i < n; i++) {
    uint32_t v = x[i];
    for (int round = 0; round < (x[i] & 63) + (i == 5 ? 3000 : 0); round++) {
      for (int k = 0; k < n; k++) {
        v = v * 5 + x[k];
        if ((v >> 9 & 15) == 0) break;
      }
      v ^= round;
    }
    while (v % 9 > 1) v = v / 3 + 1;
    y[i] = v;
  }
}

int64_t summary(int n, const int32_t *x) {
  int64_t sum = 7;
  int32_t least = 0, where = -1;
  for (int i = 0; i < n; i++) {
    sum += x[i];
    if (x[i] < least) least = x[i], where = i;
  }
  return sum ^ (int64_t)where << 40 ^ least;
}

struct sample { int16_t level; uint8_t flag, spare; };

void swap_and_mark(int n, struct sample *a, struct sample *b) {
  for (int i = 0; i < n; i++) {
    int16_t old = a[i].level;
    a[i].level = b[i].level, b[i].level = old;
    if (a[i].level > 0) a[i].flag++;
  }
}

/* An inner loop is independent in each round, but a later round reads what an earlier one wrote. */
void rounds(int h, int w, uint32_t a[h][w]) {
  for (int y = 0; y < h; y++)
    for (int t = 0; t < 2; t++)
      for (int x = t * 4; x < t * 4 + 4; x++) a[y][x + 4] += a[y][x];
}

void blocked(int n, const uint32_t *x, uint32_t *y) {
  for (int b = 0; b < n; b++)
    for (int j = 4 * b; j < 4 * b + 4; j++) y[j] = x[j] + 1;
}

void count(int n, const uint8_t *x, int bins[256]) {
  for (int i = 0; i < n; i++) bins[x[i]]++;
}

void running(int h, int w, uint32_t a[h][w]) {
  for (int y = 0; y < h; y++)
    for (int x = 1; x < w; x++) a[y][x] = a[y][x] * a[y][x - 1] + 1;
}
