#include <math.h>

// Edge strength of a grey image, indexed by hand.
// inputs: h = 270; w = 963; src(h * w) = below(256); dst(h * w) = 0; off_by = 1
void sobel(int h, int w, const unsigned char *src, unsigned char *dst) {
  for (int y = 1; y < h - 1; y++) // parallel, threads
    for (int x = 1; x < w - 1; x++) { // parallel, lanes
      int at = y * w + x;
      int gx = src[at - w + 1] + 2 * src[at + 1] + src[at + w + 1] -
               src[at - w - 1] - 2 * src[at - 1] - src[at + w - 1];
      int gy = src[at + w - 1] + 2 * src[at + w] + src[at + w + 1] -
               src[at - w - 1] - 2 * src[at - w] - src[at - w + 1];
      float edge = sqrtf((float)(gx * gx + gy * gy));
      dst[at] = edge > 255 ? 255 : (unsigned char)edge;
    }
}
