#include <stdint.h>

static uint8_t min2(uint8_t a, uint8_t b) { return a < b ? a : b; }
static uint8_t max2(uint8_t a, uint8_t b) { return a > b ? a : b; }
static uint8_t mid3(uint8_t a, uint8_t b, uint8_t c) { return max2(min2(a, b), min2(max2(a, b), c)); }

// Imaging: a 3x3 median filter that copies the border.
// inputs: height = 1080; width = 1920; src = integers(height * width); dst = zeros(height * width)
void median(int height, int width, const uint8_t *src, uint8_t *dst) {
#pragma omp parallel for
  for (int y = 0; y < height; y++) {
#pragma omp simd
    for (int x = 0; x < width; x++) {
      if (x == 0 || y == 0 || x == width - 1 || y == height - 1) {
        dst[y * width + x] = src[y * width + x];
        continue;
      }
      uint8_t low[3], mid[3], high[3];
      for (int r = 0; r < 3; r++) {
        const uint8_t *p = src + (y + r - 1) * width + x;
        low[r] = min2(min2(p[-1], p[0]), p[1]);
        mid[r] = mid3(p[-1], p[0], p[1]);
        high[r] = max2(max2(p[-1], p[0]), p[1]);
      }
      dst[y * width + x] = mid3(max2(max2(low[0], low[1]), low[2]), mid3(mid[0], mid[1], mid[2]),
                                min2(min2(high[0], high[1]), high[2]));
    }
  }
}
