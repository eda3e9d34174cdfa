// Loops that need their neighbours' work, and triangles.
#include <math.h>

// inputs: steps = 2; h = 77; w = 301; u = uniform
// inputs: steps = 1; h = 3; w = 70; u = uniform
void relax(int steps, int h, int w, double u[h][w]) {
  for (int t = 0; t < steps; t++)
    for (int y = 1; y < h - 1; y++) // sequential, "waves", "interleaved"; fast: "waves"
      for (int x = 1; x < w - 1; x++)
        u[y][x] = 0.25 * (u[y - 1][x + 1] + u[y][x - 1] + u[y][x + 1] + u[y + 1][x]);
}

// inputs: m = 150; n = 333; a = below(4); b = below(4); cost = i % 7
void edit_distance(int m, int n, const char a[m], const char b[n], int cost[m + 1][n + 1]) {
  for (int i = 1; i <= m; i++) { // sequential, "waves", "interleaved"
    cost[i][0] = i;
    for (int j = 1; j <= n; j++) {
      int change = cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
      int gap = 1 + (cost[i - 1][j] < cost[i][j - 1] ? cost[i - 1][j] : cost[i][j - 1]);
      cost[i][j] = change < gap ? change : gap;
    }
  }
}

// inputs: n = 149; a = if(i % 150, uniform, 200)
// inputs: n = 5; a = if(i % 6, uniform, 9)
void doolittle(int n, double a[n][n]) {
  for (int r = 0; r < n; r++) { // sequential, "earlier tiles come first"
    for (int c = 0; c < r; c++) {
      double rest = a[r][c];
      for (int k = 0; k < c; k++)
        rest -= a[r][k] * a[k][c];
      a[r][c] = rest / a[c][c];
    }
    for (int c = r; c < n; c++)
      for (int k = 0; k < r; k++)
        a[r][c] -= a[r][k] * a[k][c];
  }
}

// inputs: n = 131; m = 23
void gram(int n, int m, const float x[n][m], float g[n][n]) {
  for (int r = 0; r < n; r++) // parallel, threads, "rectangles"
    for (int c = r; c < n; c++) { // parallel, lanes
      float sum = 0;
      for (int k = 0; k < m; k++)
        sum += x[r][k] * x[c][k];
      g[r][c] = sum;
    }
}

// inputs: steps = 7; n = 203; field = uniform
// inputs: steps = 3; n = 400003; field = uniform; slow = 1
void leapfrog(int steps, int n, double field[n], double flow[n]) {
  for (int t = 0; t < steps; t++) { // sequential, "several steps"
    field[0] = t;
    for (int i = 0; i < n - 1; i++) // parallel, lanes, threads
      flow[i] += 0.5 * (field[i + 1] - field[i]);
    for (int i = 1; i < n; i++) // parallel, lanes, threads
      field[i] += 0.5 * (flow[i] - flow[i - 1]);
  }
}

// Each row needs the far end of the one before, so no skew is enough.
// inputs: n = 90; a = below(9)
void mirrored(int n, int a[n][n]) {
  for (int i = 1; i < n; i++) // sequential
    for (int j = 1; j < n; j++)
      a[i][j] = a[i][j - 1] - a[i - 1][n - j];
}

// inputs: n = 67; m = 41; q = uniform
void rotate(int n, int m, const double c[m], const double s[m], double q[n][m]) {
  for (int i = 0; i < m - 1; i++) // sequential
    for (int k = 0; k < n; k++) { // parallel, threads, "side by side"
      double left = q[k][i], right = q[k][i + 1];
      q[k][i] = left * c[i] - right * s[i];
      q[k][i + 1] = left * s[i] + right * c[i];
    }
}
