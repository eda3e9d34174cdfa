#include <math.h>

// Machine learning: each row to zero mean and unit variance, then a scale and a shift. Bound by memory.
// inputs: tokens = 8192; width = 768; x = uniform(tokens * width); gain = uniform(width); shift = uniform(width); y = zeros(tokens * width)
void layer_norm(int tokens, int width, const float *x, const float *gain, const float *shift, float *y) {
#pragma omp parallel for
  for (int t = 0; t < tokens; t++) {
    const float *in = x + t * width;
    float *out = y + t * width;
    float mean = 0, variance = 0;
#pragma omp simd reduction(+ : mean)
    for (int i = 0; i < width; i++) mean += in[i];
    mean /= width;
#pragma omp simd reduction(+ : variance)
    for (int i = 0; i < width; i++) variance += (in[i] - mean) * (in[i] - mean);
    float scale = 1.0f / sqrtf(variance / width + 1e-5f);
#pragma omp simd
    for (int i = 0; i < width; i++) out[i] = (in[i] - mean) * scale * gain[i] + shift[i];
  }
}
