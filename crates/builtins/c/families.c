/* The families that read the same for every type. `all.c` defines the macros, and this file uses them up. */

#define OF_ARRAYS(family, op) \
  void NAME(family)(int n, const T a[n], const T b[n], T out[n]) { for (int i = 0; i < n; i++) out[i] = a[i] op b[i]; }

#define WITH_SCALAR(family, op) \
  void NAME(family)(int n, const T a[n], T b, T out[n]) { for (int i = 0; i < n; i++) out[i] = a[i] op b; }

#define WITH_ROW(family, op)                                                     \
  void NAME(family)(int h, int w, const T a[h][w], const T b[w], T out[h][w]) { \
    for (int y = 0; y < h; y++)                                                  \
      for (int x = 0; x < w; x++) out[y][x] = a[y][x] op b[x];                   \
  }

OF_ARRAYS(add, +)
OF_ARRAYS(subtract, -)
OF_ARRAYS(multiply, *)
OF_ARRAYS(divide, /)
WITH_SCALAR(add_scalar, +)
WITH_SCALAR(subtract_scalar, -)
WITH_SCALAR(multiply_scalar, *)
WITH_SCALAR(divide_scalar, /)
WITH_ROW(add_row, +)
WITH_ROW(multiply_row, *)

void NAME(convolve)(int n, const T in[n], int size, const WIDE kernel[size], SCALING T out[n]) {
  for (int i = 0; i < n; i++) {
    WIDE sum = 0;
    for (int k = 0; k < size && k <= i; k++) sum += kernel[k] * in[i - k];
    out[i] = SCALED(sum);
  }
}

void NAME(convolve2d)(int h, int w, const T in[h][w], int kh, int kw, const WIDE kernel[kh][kw], SCALING T out[h][w]) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      WIDE sum = 0;
      for (int j = 0; j < kh; j++)
        for (int i = 0; i < kw; i++)
          sum += kernel[j][i] * in[clamp(y + kh / 2 - j, 0, h - 1)][clamp(x + kw / 2 - i, 0, w - 1)];
      out[y][x] = SCALED(sum);
    }
}

void NAME(matmul)(int m, int k, int n, const T a[m][k], const T b[k][n], WIDE out[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      WIDE sum = 0;
      for (int p = 0; p < k; p++) sum += a[i][p] * b[p][j];
      out[i][j] = sum;
    }
}

TOTAL NAME(sum)(int n, const T in[n]) {
  TOTAL sum = 0;
  for (int i = 0; i < n; i++) sum += in[i];
  return sum;
}

TOTAL NAME(dot)(int n, const T a[n], const T b[n]) {
  TOTAL sum = 0;
  for (int i = 0; i < n; i++) sum += (TOTAL)a[i] * b[i];
  return sum;
}

T NAME(min)(int n, const T in[n]) {
  T least = MOST;
  for (int i = 0; i < n; i++) least = in[i] < least ? in[i] : least;
  return least;
}

T NAME(max)(int n, const T in[n]) {
  T most = LEAST;
  for (int i = 0; i < n; i++) most = in[i] > most ? in[i] : most;
  return most;
}

#undef NAME
#undef T
#undef WIDE
#undef TOTAL
#undef LEAST
#undef MOST
#undef SCALING
#undef SCALED
