// Which loops may run in parallel. The comment on a loop is its verdict under exact maths.
#include <stddef.h>

// inputs: n = 200003; a = uniform
void carried(int n, float a[n]) {
  for (int i = 1; i < n; i++) // sequential
    a[i] = 0.5f * a[i - 1] + a[i];
}

// inputs: n = 200003; a = below(256)
void evens_from_odds(int n, int a[n]) {
  for (int i = 0; 2 * i + 1 < n; i++) // parallel, lanes, threads
    a[2 * i] = a[2 * i + 1] + 1;
}

// inputs: n = 200003; a = below(256)
void upper_half(int n, int a[2 * n]) {
  for (int i = 0; i < n; i++) // parallel, lanes, threads
    a[i + n] = a[i] * 3;
}

// inputs: n = 200003; a = below(256)
void reverse(int n, int a[n]) {
  for (int i = 0; i < n / 2; i++) { // parallel, threads
    int t = a[i];
    a[i] = a[n - 1 - i];
    a[n - 1 - i] = t;
  }
}

// inputs: h = 401; w = 503; a(h * w) = uniform
// inputs: h = 0; w = 5; a(1) = uniform
void down_columns(int h, int w, float *a) {
  for (int y = 1; y < h; y++) // sequential
    for (int x = 0; x < w; x++) // parallel, lanes
      a[y * w + x] += a[(y - 1) * w + x];
}

// inputs: n = 401; a = uniform
void mirror(int n, double a[n][n]) {
  for (int i = 0; i < n; i++) // parallel, threads
    for (int j = 0; j < i; j++)
      a[j][i] = a[i][j];
}

// inputs: n = 200003; a(n + 64) = below(256); step = 0
// inputs: n = 200003; a(n + 64) = below(256); step = 1
// inputs: n = 200003; a(n + 64) = below(256); step = 17
void shifted(int n, int step, int *a) {
  for (int i = 0; i < n; i++)
    a[i + step] = a[i] + 1;
}

// inputs: n = 200003; x(n) = uniform; y = &x[0]
// inputs: n = 200003; x(n + 1) = uniform; y = &x[1]
// inputs: n = 200003; y(n + 1) = uniform; x = &y[1]
// inputs: n = 200003; x(n) = uniform; y(n) = 0
void may_overlap(size_t n, const float *x, float *y) {
  for (size_t i = 0; i < n; i++) // parallel, lanes, threads
    y[i] = 0.5f * x[i] + 1;
}

// inputs: n = 200003; x = uniform
float last_value(int n, const float x[n], float y[n]) {
  float t = -1;
  int i;
  for (i = 0; i < n; i += 3) { // parallel, threads
    t = x[i] * x[i];
    y[i] = t;
  }
  return t + i;
}

// inputs: n = 200003
void held_over(int n, const float x[n], float y[n]) {
  float held = 0;
  for (int i = 0; i < n; i++) { // sequential
    if (x[i] > 0.999f)
      held = x[i];
    y[i] = held;
  }
}

// inputs: n = 200003
int compact(int n, const float x[n], float kept[n]) {
  int count = 0;
  for (int i = 0; i < n; i++) // not parallel
    if (x[i] > 0.5f)
      kept[count++] = x[i];
  return count;
}

// inputs: n = 200003; x = below(256); key = 77
// inputs: n = 200003; x = below(256); key = -1
int first_match(int n, int key, const int x[n], int seen[n]) {
  for (int i = 0; i < n; i++) {
    if (x[i] == key)
      return i;
    seen[i] = 1;
  }
  return -1;
}

// inputs: n = 3001; m = 67
void shared_scratch(int n, int m, const float x[n][m], float scratch[m], float y[n]) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++)
      scratch[j] = x[i][j] * x[i][j];
    y[i] = scratch[0] - scratch[m - 1];
  }
}
