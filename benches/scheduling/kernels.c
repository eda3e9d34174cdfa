/* Eight kernels of different character. Each takes a size, an input that none of them writes, and an output of its own. */
#include <stdint.h>

/* Arithmetic alone. */
void powers(int n, const uint32_t *x, float *y) {
  for (int i = 0; i < n; i++) {
    float a = x[i] % 16, b = a + 1, c = a + 2, d = a + 3;
    for (int k = 0; k < 256; k++) a = a * 0.5f + 1, b = b * 0.25f + 1, c = c * 0.75f + 1, d = d * 0.125f + 1;
    y[i] = a + b + c + d;
  }
}

/* Arithmetic, registers and local memory. */
void product(int n, const uint32_t x[n][n], uint32_t y[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      uint32_t sum = 0;
      for (int k = 0; k < n; k++) sum += x[i][k] * x[k][j];
      y[i][j] = sum;
    }
}

/* Branches, and lanes that part. */
void collatz(int n, const uint32_t *x, int *y) {
  for (int i = 0; i < n; i++) {
    uint32_t value = x[i] % 100000;
    int steps = 0;
    while (value > 1 && steps < 500) value = value & 1 ? 3 * value + 1 : value / 2, steps++;
    y[i] = steps;
  }
}

/* Bandwidth alone. */
void scale(int n, const uint32_t *x, uint32_t *y) {
  for (int i = 0; i < n; i++) y[i] = 3 * x[i] + 1;
}

/* Bandwidth and caches. */
void stencil(int n, const uint32_t x[n + 2][n + 2], uint32_t y[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) y[i][j] = x[i][j + 1] + x[i + 1][j] + 4 * x[i + 1][j + 1] + x[i + 1][j + 2] + x[i + 2][j + 1];
}

/* The latency of memory. */
void lookup(int n, const uint32_t *x, uint32_t *y) {
  for (int i = 0; i < n; i++) y[i] = x[x[i] % (1 << 24)];
}

/* Atomics, or private copies. */
void histogram(int n, const uint32_t *x, int y[1024]) {
  for (int bin = 0; bin < 1024; bin++) y[bin] = 0;
  for (int i = 0; i < n; i++) y[x[i] % 1024]++;
}

/* Too few iterations to fill a device. */
void chains(int n, const uint32_t *x, uint32_t *y) {
  for (int i = 0; i < 16; i++) {
    uint32_t value = x[i];
    for (int k = 0; k < n; k++) value = (value ^ value >> 7) * 2654435761u + 1;
    y[i] = value;
  }
}
