// Loop shapes that other parallelisers have got wrong.
#include <math.h>
#include <stdint.h>

// inputs: n = 200003
int two_updates(int n, const int x[n]) {
  int count = 2;
  for (int i = 0; i < n; i++) { // reduction, lanes, threads
    count += 1;
    if (x[i] > 100)
      count += 1;
  }
  return count;
}

// inputs: n = 200003; x = inf
void all_infinite(int n, const double x[n], double out[1]) {
  double least = INFINITY;
  for (int i = 0; i < n; i++)
    least = fmin(least, x[i]);
  out[0] = least;
}

// inputs: n = 3001
void must_not_fuse(int n, int built[n], int step[n]) {
  for (int i = 0; i < n; i++) // parallel, threads
    for (int k = 0; k < i; k++)
      built[i] += k & 3;
  for (int i = 0; i < n - 1; i++) // parallel, threads
    step[i] = built[i + 1] - built[i];
}

// inputs: h = 130; w = 259; a = below(256)
void odd_start_inclusive_end(int h, int w, int a[h + 1][w + 1]) {
  for (int y = 3; y <= h; y += 2) // parallel
    for (int x = 1; x <= w; x++) // parallel
      a[y][x] += 5;
}

// inputs: h = -10; w = -20
// inputs: h = 0; w = 20
// inputs: h = 7; w = 1
int empty_ranges(int h, int w, int touched[1]) {
  int count = 0;
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      count++;
      touched[0] = 1;
    }
  return count;
}

// inputs: n = 66000; slow = 1
int64_t past_two_billion(int n) {
  int64_t count = 0;
  for (int y = 0; y < n; y++) // reduction, threads
    for (int x = 0; x < n; x++)
      count += (x ^ y) & 1;
  return count;
}

static int signed_scale(int v) {
  int sign = v / 128 ? 1 : -1;
  if (v & 1)
    return 2 * sign;
  return 3 * sign;
}

// inputs: n = 100003
void early_return(int n, const int x[n], int y[n]) {
  for (int i = 0; i < n; i++) // parallel, lanes, threads
    y[i] = signed_scale(x[i]);
}

// inputs: n = 1100; rounds = below(100); rounds[1050] = 70000
void long_inner_loop(int n, const int rounds[n], int y[n]) {
  for (int i = 0; i < n; i++) { // parallel, threads
    int v = 0;
    for (int k = 0; k < rounds[i]; k++)
      v = (v * 3 + k) % 10007;
    y[i] = v;
  }
}
