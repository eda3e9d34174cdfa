// What real programs have in their loops. Those that must be launched say so.
#include <complex.h>
#include <stdatomic.h>
#include <stdio.h>

enum { N = 3000 };

struct signal { int length; float *restrict samples; struct { const float *gains; } *shape; };

static void shape(struct signal *s) {
  for (int i = 0; i < s->length; i++) s->samples[i] = s->samples[i] * s->shape->gains[i] + 1; // launched
}

static void rotate(int n, float complex *restrict out, const float complex *restrict in, float complex by) {
  for (int i = 0; i < n; i++) out[i] = in[i] * by + conj(in[i]) / 2; // launched
}

static int with_openmp(int n, const float *x, int *y) {
  int i = -7, odd = 0, t;
#pragma omp parallel for private(t) reduction(+ : odd)
  for (int k = 0; k < n; k++) t = x[k], y[k] = t * t, odd += t & 1; // launched
#pragma omp parallel for
  for (i = 0; i < n; i++) y[i] += 3;
  float sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int k = 0; k < n; k++) sum += y[k] & 3;
  return odd + i + sum;
}

static void watched(int n, volatile int *port, atomic_int *counts, int *y) {
  for (int i = 0; i < n; i++) port[i] = y[i] + 1;
  for (int i = 0; i < n; i++) counts[i] += y[i];
  for (int i = 0; i < n; i++) __atomic_fetch_add(&y[i], 1, __ATOMIC_RELAXED);
  for (int i = 0; i < n; i++) { __asm__ volatile("" ::: "memory"); y[i] *= 3; }
}

int main(void) {
  static float x[N], gains[N];
  static float complex z[N], turned[N];
  static int y[N], port[N];
  static atomic_int counts[N];
  for (int i = 0; i < N; i++) x[i] = i % 91, gains[i] = i % 5 * 0.3f, z[i] = CMPLXF(x[i], -i); // launched
  struct signal s = {N, x};
  s.shape = &(__typeof__(*s.shape)){gains};
  shape(&s);
  rotate(N, turned, z, 0.6f + 0.8f * I);
  printf("%d\n", with_openmp(N, x, y));
  watched(N, port, counts, y);
  for (int i = 0; i < N; i += 97) printf("%a %a %d %d %d\n", crealf(turned[i]), cimagf(turned[i]), y[i], port[i], counts[i]);
}
