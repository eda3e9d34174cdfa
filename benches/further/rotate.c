#include <math.h>

static float pixel(const float *image, int h, int w, int y, int x) {
  return x >= 0 && x < w && y >= 0 && y < h ? image[y * w + x] : 0.0f;
}

// Imaging: rotation about the centre with bilinear sampling, which reads at computed places.
// inputs: h = 1500; w = 2000; c = 0.9375; s = 0.34375; src = uniform(h * w); dst = zeros(h * w)
void rotate(int h, int w, float c, float s, const float *src, float *dst) {
#pragma omp parallel for
  for (int y = 0; y < h; y++)
#pragma omp simd
    for (int x = 0; x < w; x++) {
      float u = c * (x - w / 2) + s * (y - h / 2) + w / 2;
      float v = c * (y - h / 2) - s * (x - w / 2) + h / 2;
      int x0 = (int)floorf(u), y0 = (int)floorf(v);
      float fx = u - x0, fy = v - y0;
      float top = (1 - fx) * pixel(src, h, w, y0, x0) + fx * pixel(src, h, w, y0, x0 + 1);
      float bottom = (1 - fx) * pixel(src, h, w, y0 + 1, x0) + fx * pixel(src, h, w, y0 + 1, x0 + 1);
      dst[y * w + x] = (1 - fy) * top + fy * bottom;
    }
}
