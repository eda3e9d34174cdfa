#include <math.h>

// Three passes over each row.
// inputs: rows = 200; cols = 1000
void softmax(int rows, int cols, const float x[rows][cols], float y[rows][cols]) {
  for (int r = 0; r < rows; r++) { // parallel, threads
    float top = x[r][0], total = 0;
    for (int c = 1; c < cols; c++)
      if (x[r][c] > top)
        top = x[r][c];
    for (int c = 0; c < cols; c++) {
      y[r][c] = expf(x[r][c] - top);
      total += y[r][c];
    }
    for (int c = 0; c < cols; c++)
      y[r][c] /= total;
  }
}
