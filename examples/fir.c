// A causal filter: the inner loop is shorter at the start of the signal.
void fir(int n, int taps, const float x[n], const float h[taps], float y[n]) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int k = 0; k < taps && k <= i; k++)
      sum += h[k] * x[i - k];
    y[i] = sum;
  }
}
