// Loops in which a pass could easily go wrong.
#include <math.h>
#include <stdint.h>

// inputs: n = 100003; a = below(1000000)
int records(int n, const int a[n]) {
  int most = -1, count = 0;
  for (int i = 0; i < n; i++) // sequential
    if (a[i] > most) {
      most = a[i];
      count++;
    }
  return count;
}

// inputs: n = 100003
float winner_used_twice(int n, const float t[n], const float c[n], float square[1]) {
  float best = 1e30f, x = 0, xx = 0;
  for (int i = 0; i < n; i++) // reduction, threads
    if (t[i] < best) {
      best = t[i];
      x = c[i] * 2 + 1;
      xx = x * x;
    }
  square[0] = xx;
  return x;
}

// inputs: n = 50; m = 40; a = below(9) - 6
void moving_start(int n, int m, const int a[n][m], int out[n][m]) {
  for (int i = 0; i < n; i++) { // parallel, threads
    int last = 0;
    for (int r = 0; r < m; r++)
      for (int j = last; j <= r; j++) {
        out[i][r] += a[i][j];
        if (a[i][j] > 0)
          last = j + 1;
      }
  }
}

// inputs: n = 90
void rows_into_bins(int n, const uint8_t kind[n], const int x[n][32][64], int bins[4][32][64], int count[4]) {
  for (int i = 0; i < n; i++) { // reduction, threads
    int k = kind[i] & 3;
    count[k]++;
    for (int j = 0; j < 32; j++) {
      int s = 0;
      for (int t = 0; t < 64; t++) {
        s = s * 3 + x[i][j][t];
        bins[k][j][t] += s;
      }
    }
  }
}

static int *row[320];

// inputs: n = 20; m = 30; cells = below(100)
void one_row_twice(int n, int m, int cells[320][m]) {
  for (int i = 0; i < 320; i++)
    row[i] = cells[i];
  for (int b = 0; b < n; b++)
    for (int r = 0; r < 16; r++)
      for (int s = 0; s < 16; s++)
        for (int j = 0; j < m; j++) {
          row[b * 16 + r][j] += row[b * 16 + s][0] >> 3;
          if (row[b * 16 + r][j] > 2000)
            break;
        }
}

// inputs: n = 1003
void equal_once_regrouped(int n, const int a[n], const int b[n], const int c[n], const int d[n], int out[n]) {
  for (int i = 0; i < n; i++) // parallel, lanes, threads
    out[i] = ((a[i] + b[i] + c[i] + d[i]) >> 2) + (((a[i] + b[i]) + (c[i] + d[i])) >> 2) + a[i] + b[i];
}

static float first_of_two(float y) {
  for (int k = 0; k < 2; k++)
    if (y != 0)
      return 1 / y;
  return 1;
}

// inputs: n = 1000; y = 0.25
int step_from_an_early_return(int n, float y, int out[n]) {
  int sum = 0;
  for (int i = 0; i < n; i++) {
    out[i] = sum;
    sum += (int)first_of_two(y);
  }
  return sum;
}

// inputs: n = 1003; to = below(n)
void whole_part_of_a_negative_fraction(int n, const int to[n], const float a[n], float out[n]) {
  for (int i = 0; i < n; i++)
    out[to[i]] = (int)-a[i];
}

// A product with the reciprocal of 49 falls just short of each whole quotient.
// inputs: n = 5003; width = 49
void whole_quotients(int n, int width, int row[n], double column[n]) {
  for (int i = 0; i < n; i++) { // parallel, lanes
    double share = (double)i / width;
    row[i] = share * 2;
    column[i] = i - width * floor((i + 49.0) / width);
  }
}

// Zero less zero is a positive zero.
// inputs: n = 5003; k = 0; x = 0
void zero_less_zero(int n, int k, float x, float a[n], float b[n]) {
  for (int i = 0; i < n; i++) { // parallel, lanes
    float whole = 0, size = 0;
    whole -= (float)k;
    size -= fabsf(x);
    a[i] = whole;
    b[i] = size;
  }
}

// The innermost loop is counted by its first test alone, so `total` has no fixed step.
// inputs: n = 5; most = 8
// inputs: n = 3003; most = 2000
unsigned two_ways_out(int n, unsigned most) {
  unsigned total = 1;
  for (int tile = 2; tile < n; tile += 7)
    for (int i = tile; i < (tile + 7 < n ? tile + 7 : n); i++)
      for (unsigned k = 0; k < most && k <= i; k++)
        total += 1;
  return total;
}

// The loop that tests the subscripts beforehand must not find the least cost too.
// inputs: n = 3003; m = 4; row = 9; to = below(9); cost = 1 - uniform; cost[1700] = -1; from(n * row) = below(99)
// inputs: n = 4; m = 0; row = 9; cost = cycle(3, -1, -2, 5); from(1) = 0
int cheapest_while_gathering(int n, int m, unsigned long row, const int to[4], const float cost[n],
                             const short *from, short most[n]) {
  float least = 0;
  int at = -1;
  for (int i = 0; i < n; i++) { // reduction, "subscripts tested in a loop of their own"
    for (int k = 0; k < m && i >= n / 2; k++)
      most[i] = from[i * row + to[k]] > most[i] ? from[i * row + to[k]] : most[i];
    if (cost[i] < least) {
      least = cost[i];
      at = i;
    }
  }
  return at;
}
