#include <math.h>
#include <stdlib.h>

void add(int n, unsigned k, const unsigned *x, unsigned *y) {
  for (int i = 0; i < n; i++) y[i] += k * x[i] + 1;
}

void copy(int n, const unsigned *x, unsigned *y) {
  for (int i = 0; i < n; i++) y[i] = x[i] ^ 5;
}

void smooth(int n, const unsigned *x, unsigned *y) {
  for (int i = 1; i < n - 1; i++) y[i] = x[i - 1] + 3 * x[i] + x[i + 1];
}

void odd_ones(int n, const unsigned *x, unsigned *y) {
  for (int i = 0; i < n; i++)
    if (x[i] & 1) y[i] = x[i] + 2;
}

unsigned total(int n, const unsigned *x) {
  unsigned sum = 7;
  for (int i = 0; i < n; i++) sum += x[i];
  return sum;
}

/* Launches, with host code between them that reads and writes single elements, and then loops. */
void mixed(int n, unsigned *x, unsigned *y) {
  for (int t = 0; t < 3; t++) {
    for (int i = 0; i < n; i++) y[i] = 3 * y[i] + x[i];
    if (n > 0) x[t % n] += y[n - 1];
    unsigned *swap = x;
    x = y, y = swap;
  }
  for (int i = 1; i < n; i++) y[i] = y[i] * y[i - 1] + 1;
}

/* A local array that only launches write, and the host reads. */
unsigned staged(int n, const unsigned *x, unsigned *y) {
  unsigned squares[n + 1];
  for (int i = 0; i < n; i++) squares[i] = x[i] * x[i];
  squares[n] = 9;
  for (int i = 0; i < n; i++) y[i] += squares[n - i];
  return squares[n / 2];
}

void gather(int n, int m, const int index[n], const unsigned x[m], unsigned y[n]) {
  for (int i = 0; i < n; i++) y[i] += x[index[i]];
}

void column(int h, int w, const unsigned a[h][w], unsigned out[h]) {
  for (int y = 0; y < h; y++) out[y] = a[y][3] + 1;
}

void product(int n, const unsigned a[n][n], const unsigned x[n], unsigned y[n]) {
  for (int i = 0; i < n; i++) {
    unsigned sum = 0;
    for (int j = 0; j < n; j++) sum += a[i][j] * x[j];
    y[i] = sum;
  }
}

void decay(int n, float y[n]) {
  for (int i = 0; i < n; i++) y[i] = expf(-y[i]);
}

struct point { float x, y; };

void shift(int n, struct point p[n], float by, _Bool both) {
  for (int i = 0; i < n; i++) p[i].x += by, p[i].y += both ? by : 0;
}

void doubled(int h, int w, unsigned **rows) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) rows[y][x] *= 2;
}

/* The C compiler builds all but its loops. */
unsigned on_heap(int n, unsigned *y) {
  unsigned *old = malloc(n * sizeof *old);
  for (int i = 0; i < n; i++) old[i] = y[i] + 1;
  old[0] = 0;
  for (int i = 0; i < n; i++) y[i] = old[n - 1 - i];
  free(old);
  return y[0];
}

static unsigned step = 3, seed = 1, seen[4];

void stepped(int n, unsigned *y) {
  for (int i = 0; i < n; i++) y[i] += step;
}

unsigned draw(int n, unsigned *y) {
  seed *= step;
  for (int i = 0; i < n; i++) y[i] = seed + i;
  return seed;
}

unsigned remember(const unsigned *x) {
  for (int i = 0; i < 4; i++) seen[i] += x[i];
  return seen[3];
}

void churn(int n, int rounds, unsigned y[n]) {
  for (int i = 0; i < n; i++) {
    unsigned value = y[i];
    for (int k = 0; k < rounds; k++) value = (value ^ value >> 7) * 2654435761u + 1;
    y[i] = value;
  }
}

/* Every kind of result that parts must merge. */
void summary(int n, const unsigned x[n], unsigned bins[16], unsigned out[5]) {
  unsigned sum = 5, least = 3, first = 77, last = 88, hit = 99;
  for (int i = 0; i < n; i++) sum += x[i], bins[x[i] % 16] += i;
  for (int i = 0; i < n; i++)
    if (x[i] % 8 < least) least = x[i] % 8, first = i;
  unsigned most = 7;
  for (int i = 0; i < n; i++)
    if (x[i] % 8 >= most) most = x[i] % 8, last = x[i] / 8 % 2 ? 88 : i;
  for (int i = 0; i < n; i++)
    if (x[i] % 64 == 1) hit = x[i] / 64 % 2 ? 99 : i;
  out[0] = sum, out[1] = least, out[2] = first, out[3] = last, out[4] = hit;
}

void turn(int n, const unsigned a[n][n], unsigned b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) b[j][i] = a[i][j];
}

/* The CPU's threads share the inner loop, which has the same bounds as the outer one. */
void by_columns(int n, const unsigned a[n][n], unsigned b[n][n]) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) b[i][j] += a[i][j];
}

/* Under fast maths, its bits depend on how the sum is grouped. */
float energy(int n, int rounds, const unsigned x[n]) {
  float sum = 0;
  for (int i = 0; i < n; i++) {
    float value = x[i];
    for (int k = 0; k < rounds; k++) value = value * 0.999f + 3;
    sum += value;
  }
  return sum;
}
