#include <stddef.h>
#include <stdint.h>

static inline uint8_t saturate(int v) {
  if (v < 0) return 0;
  if (v > 255) return 255;
  return (uint8_t)v;
}

// Video: a planar 4:2:0 frame to packed RGB in fixed point, with a walking output pointer.
// inputs: height = 2160; width = 3840; luma = integers(height * width); cb = integers(height * width >> 2); cr = integers(height * width >> 2); rgb = zeros(height * width * 3)
void yuv(size_t height, size_t width, const uint8_t *luma, const uint8_t *cb, const uint8_t *cr, uint8_t *rgb) {
#pragma omp parallel for
  for (size_t row = 0; row < height; row++) {
    uint8_t *out = rgb + row * width * 3;
#pragma omp simd linear(out : 3)
    for (size_t col = 0; col < width; col++) {
      size_t chroma = (row / 2) * (width / 2) + col / 2;
      int c = 298 * (luma[row * width + col] - 16), d = cb[chroma] - 128, e = cr[chroma] - 128;
      *out++ = saturate((c + 409 * e + 128) >> 8);
      *out++ = saturate((c - 100 * d - 208 * e + 128) >> 8);
      *out++ = saturate((c + 516 * d + 128) >> 8);
    }
  }
}
