// Loops for each shape of GPU kernel. A quoted word must be in the kernels that a card gets for the function.
#include <math.h>
#include <stdint.h>

// inputs: n = 70; m = 45; p = 37
// inputs: n = 33; m = 64; p = 0
// inputs: n = 1030; m = 1025; p = 11; slow = 1
void product(int n, int m, int p, const float a[n][p], const float b[p][m], float c[n][m]) {
  for (int i = 0; i < n; i++) // parallel, "lc_tiles", "i32 group_x"
    for (int j = 0; j < m; j++) {
      float sum = 0;
      for (int k = 0; k < p; k++)
        sum += a[i][k] * b[k][j];
      c[i][j] = sum;
    }
}

// inputs: batch = 3; n = 35; p = 19; c = below(100)
void add_transposed_products(int batch, int n, int p, const int8_t a[batch][n][p], const short b[batch][n][p],
                             const int weight[p], int c[batch][n][n]) {
  for (int at = 0; at < batch; at++) // parallel, "lc_tiles"
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        for (int k = 2; k < p; k++)
          c[at][i][j] += a[at][i][k] * b[at][j][k] * weight[k];
}

// inputs: n = 40; d = below(9)
void shortest_by_one_stop(int n, const int d[n][n], int length[n][n], int via[n][n]) {
  for (int i = 0; i < n; i++) // parallel, "lc_tiles"
    for (int j = 0; j < n; j++) {
      int best = d[i][j], stop = -1;
      for (int k = 0; k < n; k++)
        if (d[i][k] + d[k][j] < best) {
          best = d[i][k] + d[k][j];
          stop = k;
        }
      length[i][j] = best;
      via[i][j] = stop;
    }
}

// inputs: rows = 5; n = 301; x = below(20)
// inputs: rows = 2; n = 1500; x = below(900)
void centre_rows(int rows, int n, int x[rows][n], int peak[rows]) {
  for (int r = 0; r < rows; r++) { // parallel, "lc_teams"
    int total = 0, top = -1, at = -1;
    for (int c = 0; c < n; c++) {
      total += x[r][c];
      if (x[r][c] >= top) {
        top = x[r][c];
        at = c;
      }
    }
    int first = x[r][0];
    x[r][n - 1] = first + 1;
    for (int c = 0; c < n; c++)
      x[r][c] -= total / n + first;
    peak[r] = at + x[r][at];
  }
}

// inputs: n = 70; x = below(30)
// inputs: n = 1
int closest_pair(int n, const float x[n]) {
  float nearest = 1000;
  int first = -1, second = -1, sum = 5;
  for (int i = 0; i < n; i++) // reduction, "lc_teams", "lc_finish"
    for (int j = i + 1; j < n; j++) {
      float gap = (x[i] - x[j]) * (x[i] - x[j]);
      sum += gap < 5;
      if (gap < nearest) {
        nearest = gap;
        first = i;
        second = j;
      }
    }
  return sum * 10000 + first * 100 + second;
}

// inputs: rows = 7; n = 130
void softmax(int rows, int n, const float x[rows][n], float y[rows][n]) {
  for (int r = 0; r < rows; r++) { // cpu; fast: "lc_teams"
    float total = 0;
    for (int c = 0; c < n; c++)
      total += y[r][c] = expf(x[r][c]);
    for (int c = 0; c < n; c++)
      y[r][c] /= total;
  }
}

// inputs: a = 3; b = 5; c = 7; d = 2
// inputs: a = 2; b = 3; c = 41; d = 37
void permute(int a, int b, int c, int d, const float x[a][b][c][d], float y[b][a][d][c]) {
  for (int i = 0; i < a; i++) // parallel, "lc_grid", "crosswise"
    for (int j = 0; j < b; j++)
      for (int k = 0; k < c; k++)
        for (int l = 0; l < d; l++)
          y[j][i][l][k] = x[i][j][k][l] + i;
}

// inputs: n = 5001; x = below(50)
// inputs: n = 3; x = 7
int first_and_last_peak(int n, const int x[n]) {
  int top = 0, first = -1, low = 1000, last = -1, odd = -1;
  for (int i = 0; i < n; i++) { // reduction, "lc_sweep", "tree"
    if (x[i] > top) {
      top = x[i];
      first = i;
    }
    if (x[i] <= low) {
      low = x[i];
      last = i;
    }
    if (x[i] % 16 == 1)
      odd = i;
  }
  return first + 6007 * last + 31 * odd + top + low;
}

// inputs: h = 37; w = 53; x = below(5)
int first_darkest(int h, int w, const uint8_t x[h][w]) {
  int low = 256, row = -1, column = -1;
  for (int j = 1; j < w; j++) // reduction, "lc_sweep", "tree"
    for (int i = 1; i < h; i++)
      if (x[i][j] < low) {
        low = x[i][j];
        row = i;
        column = j;
      }
  return row * 100 + column;
}

// inputs: n = 3001; x = below(1000000) - 500000
long folds(int n, const int x[n]) {
  long sum = 5;
  short bits = 3;
  unsigned product = 7;
  for (int i = 0; i < n; i++) { // reduction, "tree"
    sum += (long)x[i] * x[i];
    bits ^= x[i];
    product *= x[i] | 1;
  }
  return sum + bits + product;
}

// inputs: n = 9001; bins = below(9)
void count_bytes(int n, const uint8_t x[n], int bins[256]) {
  for (int i = 0; i < n; i++) // reduction, "atomic_add(&IN_LOCAL"
    bins[x[i]]++;
}

// inputs: n = 2001; m = 700; key = below(m); top = 100
// inputs: n = 2001; m = 9000; key = below(m); top = 100
void highest_by_key(int n, int m, const int key[n], const int x[n], int top[m]) {
  for (int i = 0; i < n; i++) // reduction, "atomic_max(&AT"
    if (x[i] > top[key[i]])
      top[key[i]] = x[i];
}

// inputs: n = 3001; bins = 4294967295
void count_in_64_bits(int n, const uint8_t x[n], uint64_t bins[16]) {
  for (int i = 0; i < n; i++) // reduction, "lc_merge"
    bins[x[i] & 15] += x[i];
}

// inputs: n = 3001
void weigh(int n, const uint8_t x[n], const float weight[n], float bins[16]) {
  for (int i = 0; i < n; i++) // checked; fast: "lc_merge"
    bins[x[i] & 15] += weight[i];
}

// inputs: n = 70; m = 40; at = below(m)
void private_arrays(int n, int m, const int at[n], int y[n]) {
  static const short table[40] = {3, -1, 4, 1, -5, 9, 2, 6, [39] = 7};
  for (int i = 0; i < n; i++) { // parallel, "IN_PRIVATE", "IN_TABLE", "scratch"
    int small[40], large[400];
    for (int k = 0; k < 40; k++)
      small[k] = table[k] * i;
    for (int k = 0; k < 400; k++)
      large[k] = k ^ small[k % 40];
    y[i] = small[at[i] & 31] + large[at[i] & 255];
  }
}

// inputs: first = 5000000000; n = 2100
void far_counters(long first, long n, long y[n]) {
  for (long i = first; i < first + n; i++) // parallel, "i64 group_x"
    y[i - first] = i * 3;
}

// inputs: n = 1500; step = 200000000
void large_products(int n, int step, float y[n]) {
  for (long i = 0; i < n; i++) // parallel, "i32 group_x"
    y[i] = i * step / 7 + (i * step < 30000000000);
}

// inputs: n = 1100; x = uniform; y = &x[0]
// inputs: n = 1100; x = uniform
void in_place(int n, float x[n], float y[n]) {
  for (int i = 0; i < n; i++) // parallel, "lc_grid"
    y[i] = x[i] * x[i];
}

// inputs: h = 9; w = 40; pitch = 163; bytes(h * pitch + 1) = below(60)
void odd_rows(int h, int w, int pitch, uint8_t *bytes) {
  for (int y = 0; y < h; y++) // parallel, "AT(u8"
    for (int x = 0; x < w; x++)
      ((uint32_t *)(bytes + 1 + y * pitch))[x] *= 3 + x;
}

// inputs: n = 300
void two_types(int n, float w[2 * n], int y[n]) {
  for (int i = 0; i < n; i++) { // parallel, "AT(u8"
    w[2 * i + 1] = i;
    y[i] = *(int *)&w[2 * i + 1] / 3;
  }
}

// inputs: n = 500; x(n) = below(9); at = below(n); bins(8) = 0
// inputs: n = 500; x(n) = below(9); at = below(n); at[300] = n + 1; bins(8) = 1; room(2 * n) = below(9); x = &room[0]; bins = &room[n]
void count_picked(int n, const int at[n], int *x, int *bins, int room[2 * n]) {
  for (int i = 0; i < n; i++)
    bins[x[at[i]] & 7]++;
}

// inputs: n = 512; a = cycle(0, 0.5, 0 - 2.5, 1e-40, 3e38, inf, nan, 0 - 0.3, 7.5, 8388609, 1e30); b = cycle(1e-30, 0 - 3, 0.7, 0, 1e-42, inf, 2)
void exact_functions(int n, const float a[n], const float b[n], float y[12][n]) {
  for (int i = 0; i < n; i++) { // parallel, "fmod("
    y[0][i] = fmodf(a[i], b[i]), y[1][i] = remainderf(a[i], b[i]), y[2][i] = fdimf(a[i], b[i]);
    y[3][i] = nextafterf(a[i], b[i]), y[4][i] = roundf(a[i]), y[5][i] = rintf(a[i]);
    y[6][i] = floorf(a[i]) + ceilf(b[i]), y[7][i] = truncf(a[i]), y[8][i] = copysignf(a[i], b[i]);
    y[9][i] = a[i] / b[i], y[10][i] = sqrtf(a[i]), y[11][i] = fmaf(a[i], b[i], 1e-3f);
  }
}

// inputs: n = 700; a = below(4294967296) - 2147483648; b = below(65536)
void wrapping(int n, const int a[n], const uint16_t b[n], int y[n]) {
  for (int i = 0; i < n; i++) // parallel, "lc_grid"
    y[i] = (a[i] + 2000000000 > a[i]) + (b[i] * b[i] < 0) * 2 + (a[i] * 4 / 4 == a[i]) * 4 + (a[i] >> (b[i] & 31)) * 8;
}
