#include <math.h>

#define STEPS 128

// Finance: American puts on a binomial tree, each worked backwards in a scratch array.
// inputs: n = 2000; rate = 0.04; spot = 80 + 40 * uniform(n); strike = 80 + 40 * uniform(n); vol = 0.1 + 0.4 * uniform(n); price = zeros(n)
void binomial(int n, double rate, const double *spot, const double *strike, const double *vol, double *price) {
#pragma omp parallel for
  for (int o = 0; o < n; o++) {
    double stock[STEPS + 1], value[STEPS + 1];
    double up = exp(vol[o] * sqrt(1.0 / STEPS)), growth = exp(rate / STEPS);
    double p = (growth - 1 / up) / (up - 1 / up), discount = 1 / growth;
#pragma omp simd
    for (int i = 0; i <= STEPS; i++) {
      stock[i] = spot[o] * pow(up, 2 * i - STEPS);
      value[i] = fmax(strike[o] - stock[i], 0);
    }
    for (int step = STEPS - 1; step >= 0; step--)
      for (int i = 0; i <= step; i++) {
        stock[i] *= up;
        value[i] = fmax(strike[o] - stock[i], discount * (p * value[i + 1] + (1 - p) * value[i]));
      }
    price[o] = value[0];
  }
}
