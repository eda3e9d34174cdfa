#include <stddef.h>

// Statistics: one triangle of a covariance matrix, mirrored. It walks the samples by columns and sums in memory.
// inputs: samples = 2000; dims = 200; data = uniform(samples * dims); mean = data.reshape(samples, dims).mean(0); cov = zeros(dims * dims)
void covariance(size_t samples, size_t dims, const double *data, const double *mean, double *cov) {
#pragma omp parallel for schedule(dynamic)
  for (size_t i = 0; i < dims; i++)
    for (size_t j = 0; j <= i; j++) {
      cov[i * dims + j] = 0.0;
      for (size_t s = 0; s < samples; s++)
        cov[i * dims + j] += (data[s * dims + i] - mean[i]) * (data[s * dims + j] - mean[j]);
      cov[i * dims + j] /= samples - 1;
      cov[j * dims + i] = cov[i * dims + j];
    }
}
