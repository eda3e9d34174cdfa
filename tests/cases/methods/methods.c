// Loops that only the data can free. tests/methods.rs says how each call must run.
#include <stdint.h>

static float costly(float x) {
  for (int k = 0; k < 6; k++) x = 0.5f * x + 0.25f / (1 + x * x);
  return x;
}

static uint32_t scrambled(uint32_t x) {
  for (int k = 0; k < 8; k++) x = (x ^ x >> 15) * 2246822519u + 1;
  return x;
}

// inputs: n = 20003; to = shuffled
// inputs: n = 20003; to = below(100)
// inputs: n = 20003; to = shuffled; to[n - 1] = to[0]
void scatter(int n, const int to[n], const float x[n], float y[n]) {
  for (int i = 0; i < n; i++) y[to[i]] = costly(x[i]);
}

// inputs: n = 20003; to(n) = shuffled; x(n) = uniform; y(n) = 0
// inputs: n = 20003; to(n) = below(100); x(n) = uniform; y(100) = 0
float bare_deposit(int n, const int *to, const float *x, float *y) {
  float highest = 0;
  for (int i = 0; i < n; i++) {
    float weight = costly(x[i]);
    y[to[i]] += weight;
    if (weight > highest) highest = weight;
  }
  return highest;
}

// inputs: n = 20003; a = uniform; to = shuffled; src = n + shuffled
// inputs: n = 20003; a = uniform; to = i; src = i + 1
// inputs: n = 20003; a = uniform; to = below(2 * n); src = below(2 * n)
// inputs: n = 20003; a = uniform; to = i + 1; src = i
// inputs: n = 20003; a = uniform; to = i + 100; src = i
void move(int n, const int to[n], const int src[n], float a[2 * n]) {
  for (int i = 0; i < n; i++) a[to[i]] = costly(a[src[i]]) + i;
}

// inputs: n = 20003; steps = 5; a = uniform; to = shuffled; src = n + shuffled; changing = 0
// inputs: n = 20003; steps = 5; a = uniform; to = shuffled; src = n + shuffled; changing = 1
void in_time(int n, int steps, int changing, int to[n], const int src[n], float a[2 * n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++) a[to[i]] = costly(a[src[i]] + a[to[i]]);
    if (changing && t == 2) to[n - 1] = to[0];
  }
}

// The addresses depend on values that the loop itself writes.
// inputs: n = 20003; link = below(n)
// inputs: n = 20003; link = if(i, i - 1, 0)
void jump(int n, uint32_t link[n]) {
  for (int i = 0; i < n; i++) link[i] = scrambled(link[link[i]]) % (i + 1);
}

// Until the iteration before has set it, each slot has a wild subscript, a zero divisor and a loop without end.
// inputs: n = 20003; slot = if(i % 500, below(n - 1) + 1, 0 - 2000000000); slot[0] = 1; to = if(i % 500 - 499, n, i + 1); slot[n] = 1
// inputs: n = 20003; slot = if(i % 500, below(n - 1) + 1, 0); slot[0] = 1; to = if(i % 500 - 499, n, i + 1); slot[n] = 1
void stale(int n, const int to[n], const uint32_t x[n], int slot[n + 1], uint32_t y[n]) {
  for (int i = 0; i < n; i++) {
    int k = slot[i], odd = k;
    while (odd % 2 == 0) odd /= 2;
    y[i] = scrambled(x[k] + x[i]) / k + odd;
    slot[to[i]] = 1 + i % 7;
  }
}

// Rows of different lengths, each of which needs some earlier ones.
// inputs: n = 20000; start = 3 * i - i % 2; start[0] = 0; column = i % 200; x = uniform
// inputs: n = 20000; start = i; column = i; x = uniform
// inputs: n = 100; start = i; column = i + 199; x = uniform
void solve(int n, const int start[n + 1], const int column[3 * n], const float value[3 * n], float x[n + 200]) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int e = start[i]; e < start[i + 1]; e++) sum += costly(value[e] * x[column[e]]);
    x[200 + i] = costly(sum);
  }
}

// inputs: n = 20003; to = shuffled
// inputs: n = 20003; to = below(n)
void cheap(int n, const int to[n], const float x[n], float y[n]) {
  for (int i = 0; i < n; i++) y[to[i]] = x[i];
}

// inputs: n = 20003; from(n) = below(5000) + 100; x(5100) = uniform; y(n) = 0
void gather(int n, const int *from, const float *x, float *y) {
  for (int i = 0; i < n; i++) y[i] = 2 * x[from[i]];
}

// inputs: n = 20003
int64_t prefix(int n, const int x[n], int64_t sums[n]) {
  int64_t sum = 5;
  for (int i = 0; i < n; i++) sums[i] = sum += x[i];
  return sum;
}

// inputs: n = 20003; offsets = below(9)
void in_place(int n, int offsets[n]) {
  for (int i = 1; i < n; i++) offsets[i] += offsets[i - 1];
}

// inputs: n = 20003
// inputs: n = 20003; x = 0
int compact(int n, const float x[n], float kept[n], int places[n]) {
  int count = 0;
  for (int i = 0; i < n; i++)
    if (x[i] > 0.5f) {
      places[count] = i;
      kept[count++] = x[i];
    }
  return count;
}

// inputs: n = 20003; x = i; key = 15000
// inputs: n = 20003; x = i; key = 3
// inputs: n = 20003; x = i; key = n
int find(int n, const int x[n], int key) {
  for (int i = 0; i < n; i++)
    if (x[i] == key) return i;
  return -1;
}

// inputs: n = 20003; x = 15000 - i
int until(int n, const int x[n], int y[n]) {
  int sum = 0, i;
  for (i = 0; i < n; i++) {
    if (x[i] == 0) break;
    y[i] = 100000 / x[i];
    sum += y[i];
  }
  return sum + i;
}
