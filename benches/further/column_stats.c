#include <math.h>

// Statistics: the mean and deviation of each column of a table that is stored by rows. Bound by memory.
// inputs: rows = 10000; cols = 500
void column_stats(long rows, long cols, const double table[rows][cols], double mean[cols], double deviation[cols]) {
#pragma omp parallel for
  for (long c = 0; c < cols; c++) {
    double sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
    for (long r = 0; r < rows; r++) {
      sum += table[r][c];
      squares += table[r][c] * table[r][c];
    }
    mean[c] = sum / rows;
    deviation[c] = sqrt(squares / rows - mean[c] * mean[c]);
  }
}
