// One loop for each pass that the other kernels do not show.
#include <math.h>
#include <stdint.h>

// inputs: n = 67
// inputs: n = 1
void product_by_rows(int n, const double a[n][n], const double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++) { // parallel, threads, "share a register tile"
    for (int j = 0; j < n; j++)
      c[i][j] = 0;
    for (int k = 0; k < n; k++) // "interchanged", "stays in a register"
      for (int j = 0; j < n; j++) // parallel, lanes, "fused", "packed into panels"
        c[i][j] += a[i][k] * b[k][j];
  }
}

// inputs: h = 70; w = 131
void by_columns(int h, int w, const float in[h][w], float out[h][w]) {
  for (int x = 1; x < w; x++) // parallel, lanes, "interchanged"
    for (int y = 0; y < h; y++) // parallel, threads
      out[y][x] = in[y][x] - in[y][x - 1];
}

// inputs: rows = 71; n = 133
// inputs: rows = 3; n = 2
void resonate(int rows, int n, const float x[rows][n], float y[rows][n]) {
  for (int r = 0; r < rows; r++) // parallel, threads, lanes, "transposed in blocks"
    for (int i = 2; i < n; i++) // sequential, "stay in registers"
      y[r][i] = x[r][i] + 0.5f * y[r][i - 1] - 0.25f * y[r][i - 2];
}

// inputs: first = 3; n = 1001
// inputs: first = 5; n = 6
void doubled(int first, int n, const int16_t in[n], int16_t out[n]) {
  for (int i = first; i < n; i++) // parallel, threads, lanes, "in groups of 2"
    out[i] = i % 2 ? in[i / 2] : -in[i / 2];
}

// inputs: h = 21; w = 90; channels = 3; r = 2
// inputs: h = 4; w = 3; channels = 1; r = 5
void box(int h, int w, int channels, int r, const uint8_t in[h][w][channels], uint8_t out[h][w][channels]) {
  for (int y = 0; y < h; y++) // parallel, threads
    for (int x = 0; x < w; x++) // parallel, "borders split off", "collapsed"
      for (int c = 0; c < channels; c++) { // parallel, lanes
        int sum = 0, count = 0;
        for (int dy = -r; dy <= r; dy++)
          for (int dx = -r; dx <= r; dx++)
            if (y + dy >= 0 && y + dy < h && x + dx >= 0 && x + dx < w) {
              sum += in[y + dy][x + dx][c];
              count++;
            }
        out[y][x][c] = sum / count;
      }
}

// inputs: n = 4099; by = 7; x = below(4000000000) - 2000000000; x[0] = 0 - 2147483648; x[1] = 2147483647
// inputs: n = 4099; by = 0 - 49; x = 49 * i - 98000
// inputs: n = 99; by = 2147483647; x = 2147483647 - below(2)
void divided(int n, int by, const int x[n], int quotient[n], int remainder[n]) {
  for (int i = 0; i < n; i++) { // parallel, threads, lanes
    quotient[i] = x[i] / by;
    remainder[i] = x[i] % by;
  }
}

// inputs: n = 301
void later_pairs(int n, const double x[n], double energy[n]) {
  for (int i = 0; i < n; i++) { // parallel, threads, lanes; fast: parallel, threads
    double sum = 0;
    for (int j = i + 1; j < n; j++)
      sum += 1 / (fabs(x[i] - x[j]) + 0.5);
    energy[i] = sum;
  }
}

// inputs: n = 503; d = 3
// inputs: n = 50; d = 77
void norms(int n, int d, const float p[n][d], float out[n]) {
  for (int i = 0; i < n; i++) { // parallel, threads, lanes; fast: parallel, threads, "fewer than 12 iterations"
    float sum = 0;
    for (int k = 0; k < d; k++) // sequential; fast: reduction, lanes
      sum += p[i][k] * p[i][k];
    out[i] = sqrtf(sum);
  }
}

// The number of centres is a quotient, as with Rust's `chunks_exact`.
// inputs: n = 1003; floats = 204; d = 12; slack = 0.01
void nearest_chunk(long n, long floats, long d, const float point[n * d], const float centre[floats], int label[n]) {
  for (long i = 0; i < n; i++) { // parallel, lanes, threads, "packed into panels"
    float best = 1e30f;
    for (long c = 0; c < floats / d; c++) {
      float dist = 0;
      for (long j = 0; j < d; j++)
        dist += (point[i * d + j] - centre[c * d + j]) * (point[i * d + j] - centre[c * d + j]);
      if (dist < best) {
        best = dist;
        label[i] = c;
      }
    }
  }
}

// inputs: n = 3001; lags = 37
// inputs: n = 40; lags = 3
void autocorrelate(int n, int lags, const float x[n], double sums[lags]) {
  for (int j = 0; j < lags; j++) // parallel, threads, lanes, "reversed"
    for (int i = lags; i < n; i++)
      sums[j] += (double)x[i] * x[i - j];
}
