// A causal filter: the inner loop is shorter at the start of the signal.
// inputs: n = 24001; taps = 101
// inputs: n = 50; taps = 101
void fir(int n, int taps, const float x[n], const float h[taps], float y[n]) {
  for (int i = 0; i < n; i++) { // parallel, lanes, threads
    float sum = 0;
    for (int k = 0; k < taps && k <= i; k++)
      sum += h[k] * x[i - k];
    y[i] = sum;
  }
}
