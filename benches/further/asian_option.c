#include <math.h>
#include <stdint.h>

static float next_uniform(uint32_t *state) {
  *state ^= *state << 13;
  *state ^= *state >> 17;
  *state ^= *state << 5;
  return ((*state >> 9) + 0.5f) / 8388608.0f;
}

// Finance: the Monte Carlo price of an option on the average of a path. Each path has its own random numbers.
// inputs: paths = 30000; days = 64; spot = 100; strike = 100; rate = 0.03; vol = 0.25
double asian_option(int paths, int days, float spot, float strike, float rate, float vol) {
  float dt = 1.0f / days, drift = (rate - 0.5f * vol * vol) * dt, shock = vol * sqrtf(dt);
  double total = 0;
#pragma omp parallel for simd reduction(+ : total)
  for (int p = 0; p < paths; p++) {
    uint32_t state = (p + 1) * 2654435761u;
    float price = spot, sum = 0;
    for (int d = 0; d < days; d++) {
      float radius = sqrtf(-2 * logf(next_uniform(&state)));
      float normal = radius * cosf(6.2831853f * next_uniform(&state));
      price *= expf(drift + shock * normal);
      sum += price;
    }
    total += fmaxf(sum / days - strike, 0);
  }
  return exp(-rate) * total / paths;
}
