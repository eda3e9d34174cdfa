// One side of the copy always strides.
// inputs: n = 512; m = 750
void transpose(int n, int m, const float a[n][m], float t[m][n]) {
  for (int i = 0; i < n; i++) // parallel, threads
    for (int j = 0; j < m; j++) // parallel
      t[j][i] = a[i][j];
}
