#include <math.h>

// Imaging: edge-preserving smoothing, which skips neighbours outside the picture.
// inputs: h = 360; w = 480; radius = 3; sigma_space = 2.0; sigma_range = 0.25; image = uniform(h * w); out = zeros(h * w)
void bilateral(int h, int w, int radius, float sigma_space, float sigma_range, const float *image, float *out) {
  float space = -0.5f / (sigma_space * sigma_space), range = -0.5f / (sigma_range * sigma_range);
#pragma omp parallel for
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float centre = image[y * w + x], sum = 0, norm = 0;
      for (int dy = -radius; dy <= radius; dy++) {
        if (y + dy < 0 || y + dy >= h) continue;
#pragma omp simd reduction(+ : sum, norm)
        for (int dx = -radius; dx <= radius; dx++) {
          if (x + dx < 0 || x + dx >= w) continue;
          float v = image[(y + dy) * w + x + dx];
          float weight = expf((dx * dx + dy * dy) * space + (v - centre) * (v - centre) * range);
          sum += weight * v;
          norm += weight;
        }
      }
      out[y * w + x] = sum / norm;
    }
}
