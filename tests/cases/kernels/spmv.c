// A sparse matrix in compressed rows, times a vector.
// inputs: rows = 10000; start = if(i, start[i - 1] + below(40), 0); entries = start[rows]; column = below(rows)
void spmv(int rows, int entries, const int start[rows + 1], const int column[entries],
          const float value[entries], const float x[rows], float y[rows]) {
  for (int r = 0; r < rows; r++) { // parallel, threads
    float sum = 0;
    for (int e = start[r]; e < start[r + 1]; e++)
      sum += value[e] * x[column[e]];
    y[r] = sum;
  }
}
