#include <math.h>
#include <stddef.h>

// Statistics: a Gaussian kernel density estimate in double precision.
// inputs: n = 4000; points = 2000; bandwidth = 0.05; sample = uniform(n); at = np.linspace(0, 1, points); density = zeros(points)
void kde(size_t n, size_t points, double bandwidth, const double *sample, const double *at, double *density) {
#pragma omp parallel for
  for (size_t p = 0; p < points; p++) {
    double sum = 0.0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < n; i++) {
      double u = (at[p] - sample[i]) / bandwidth;
      sum += exp(-0.5 * pow(u, 2));
    }
    density[p] = sum / (n * bandwidth * sqrt(2 * M_PI));
  }
}
