// The textbook order, which walks b by columns.
// inputs: n = 101; m = 290; p = 270
// inputs: n = 5; m = 3; p = 1
void matmul(int n, int m, int p, const float a[n][p], const float b[p][m], float c[n][m]) {
  for (int i = 0; i < n; i++) // parallel, threads
    for (int j = 0; j < m; j++) { // parallel, lanes
      float sum = 0;
      for (int k = 0; k < p; k++)
        sum += a[i][k] * b[k][j];
      c[i][j] = sum;
    }
}
