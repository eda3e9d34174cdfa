// C's integer and floating-point rules, on every lane and every device.
#include <math.h>
#include <stdint.h>

// inputs: n = 100003; a = below(2001) - 1000; b = below(15) - 7
void quotients(int n, const int a[n], const int b[n], int q[n], int r[n]) {
  for (int i = 0; i < n; i++) // parallel, lanes, threads
    if (b[i] != 0) {
      q[i] = a[i] / b[i];
      r[i] = a[i] % b[i];
    }
}

// inputs: n = 100003; a = below(4294967296); b = below(4294967296)
void scramble(int n, const uint32_t a[n], const uint32_t b[n], uint32_t out[n]) {
  for (int i = 0; i < n; i++) // parallel, lanes, threads
    out[i] = (a[i] * b[i] + 0x9E3779B9u) ^ (a[i] >> (b[i] & 31));
}

// inputs: n = 100003; s = below(256) - 128
void promotions(int n, const uint8_t u[n], const int8_t s[n], uint8_t mean[n], int16_t mixed[n]) {
  for (int i = 0; i < n; i++) { // parallel, lanes, threads
    mean[i] = (u[i] + (uint8_t)s[i] + 1) / 2;
    mixed[i] = (s[i] >> 1) * u[i] + (s[i] < 1u) + ~u[i];
  }
}

// inputs: n = 100003; x = 200 * uniform - 100; x[0] = 0.5; x[1] = 1.5; x[2] = -2.5; x[3] = -0.25
void roundings(int n, const float x[n], int cut[n], float away[n], float down[n]) {
  for (int i = 0; i < n; i++) { // parallel, threads
    cut[i] = (int)x[i];
    away[i] = roundf(x[i]);
    down[i] = floorf(x[i]) + fmodf(x[i], 3.0f);
  }
}

// inputs: n = 100003
void double_literal(int n, const float x[n], float y[n]) {
  for (int i = 0; i < n; i++) // parallel, lanes, threads
    y[i] = x[i] * 0.1 + x[i] / 3;
}

// inputs: n = 100003; x = uniform; x[0] = nan; x[1] = inf; x[2] = -inf; x[3] = -0; x[4] = 1e-42; x[5] = 3e38
void specials(int n, const float x[n], float y[n], int is_nan[n]) {
  for (int i = 0; i < n; i++) { // parallel, lanes, threads
    y[i] = fminf(x[i] * 2, 1.5f);
    is_nan[i] = x[i] != x[i];
  }
}

// inputs: n = 100003; at = if(i % 7, below(2000) - 500, 1073741824)
void guarded_load(int n, const int at[n], const float table[1000], float y[n]) {
  for (int i = 0; i < n; i++) // parallel, threads
    y[i] = at[i] >= 0 && at[i] < 1000 && table[at[i]] > 0.5f ? table[at[i]] : -1;
}

// inputs: n = 100003; step = 3
// inputs: n = 1; step = 5
// inputs: n = 17; step = 1
void backwards(int n, int step, const int x[n], int y[n]) {
  for (int i = n - 1; i >= 0; i -= step) {
    if (x[i] & 1)
      continue;
    y[i] = x[i] + i;
  }
}
