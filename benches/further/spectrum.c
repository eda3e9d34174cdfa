#include <math.h>

// Audio: the strength of a signal at arbitrary frequencies, by the Fourier sum itself.
// inputs: n = 4096; bins = 600; signal = uniform(n) - 0.5; frequency = np.geomspace(0.001, 0.45, bins)
void spectrum(int n, int bins, const float signal[n], const float frequency[bins], float magnitude[bins]) {
#pragma omp parallel for
  for (int b = 0; b < bins; b++) {
    float re = 0, im = 0;
#pragma omp simd reduction(+ : re, im)
    for (int t = 0; t < n; t++) {
      float phase = 2 * (float)M_PI * frequency[b] * t;
      re += signal[t] * cosf(phase);
      im -= signal[t] * sinf(phase);
    }
    magnitude[b] = sqrtf(re * re + im * im);
  }
}
