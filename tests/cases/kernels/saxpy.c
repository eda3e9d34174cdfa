// Streams two arrays through bare pointers: bound by memory.
// inputs: n = 524291; a = 2.5; x(n) = uniform; y(n) = uniform
void saxpy(int n, float a, const float *x, float *y) {
  for (int i = 0; i < n; i++) // parallel, lanes, threads
    y[i] = a * x[i] + y[i];
}
