#include <math.h>

static float normal_cdf(float x) { return 0.5f * (1.0f + erff(x * 0.70710678f)); }

// Black-Scholes call prices: bound by the maths library.
// inputs: n = 50003; rate = 0.02; vol = 0.3; spot = 5 + 25 * uniform; strike = 1 + 99 * uniform; years = 0.25 + 10 * uniform
void options(int n, float rate, float vol, const float spot[n], const float strike[n],
             const float years[n], float call[n]) {
  for (int i = 0; i < n; i++) { // parallel, threads; fast: parallel, lanes, threads
    float spread = vol * sqrtf(years[i]);
    float d1 = (logf(spot[i] / strike[i]) + (rate + 0.5f * vol * vol) * years[i]) / spread;
    call[i] = spot[i] * normal_cdf(d1) - strike[i] * expf(-rate * years[i]) * normal_cdf(d1 - spread);
  }
}
