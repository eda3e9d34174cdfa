#include <math.h>
#include <stddef.h>

static float dot(const float *a, const float *b, size_t n) {
  float sum = 0.0f;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < n; ++i) sum += a[i] * b[i];
  return sum;
}

static float gelu(float x) { return 0.5f * x * (1.0f + tanhf(0.7978845608f * (x + 0.044715f * x * x * x))); }

// Machine learning: a fully connected layer with GELU, one row of weights for each output.
// inputs: batch = 256; features = 384; units = 768; x = uniform(batch * features) - 0.5; weight = 0.5 * (uniform(units * features) - 0.5); bias = uniform(units); y = zeros(batch * units)
void dense(size_t batch, size_t features, size_t units, const float *x, const float *weight, const float *bias,
           float *y) {
#pragma omp parallel for
  for (size_t b = 0; b < batch; ++b)
    for (size_t u = 0; u < units; ++u)
      y[b * units + u] = gelu(bias[u] + dot(x + b * features, weight + u * features, features));
}
