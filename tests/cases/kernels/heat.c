// A sequential time loop around two parallel sweeps.
// inputs: steps = 5; n = 300; u = uniform
void heat(int steps, int n, float u[n][n], float next[n][n]) {
  for (int t = 0; t < steps; t++) { // sequential
    for (int i = 1; i < n - 1; i++) // parallel, threads
      for (int j = 1; j < n - 1; j++) // parallel, lanes
        next[i][j] = 0.2f * (u[i][j] + u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
    for (int i = 1; i < n - 1; i++) // parallel, threads
      for (int j = 1; j < n - 1; j++) // parallel, lanes
        u[i][j] = next[i][j];
  }
}
