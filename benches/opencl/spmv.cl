kernel void spmv(int rows, int entries, global const int *restrict start, global const int *restrict column,
                 global const float *restrict value, global const float *restrict x, global float *restrict y) {
  int r = get_global_id(0);
  float sum = 0;
  for (int e = start[r]; e < start[r + 1]; e++)
    sum += value[e] * x[column[e]];
  y[r] = sum;
}
