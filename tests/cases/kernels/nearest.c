#include <float.h>

// The assignment step of k-means.
// inputs: n = 5003; k = 50; d = 12; slack = 0.001
void nearest(int n, int k, int d, const float point[n][d], const float centre[k][d], int label[n]) {
  for (int i = 0; i < n; i++) { // parallel, lanes, threads
    float best = FLT_MAX;
    for (int c = 0; c < k; c++) {
      float dist = 0;
      for (int j = 0; j < d; j++)
        dist += (point[i][j] - centre[c][j]) * (point[i][j] - centre[c][j]);
      if (dist < best) {
        best = dist;
        label[i] = c;
      }
    }
  }
}
