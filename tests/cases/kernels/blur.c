#include <stdint.h>

static int clamp(int v, int lo, int hi) { return v < lo ? lo : v > hi ? hi : v; }

// A 5x5 binomial blur of an RGB image, with the edges repeated.
// inputs: h = 135; w = 481
// inputs: h = 3; w = 2
void blur(int h, int w, const uint8_t in[h][w][3], uint8_t out[h][w][3]) {
  static const int weight[5] = {1, 4, 6, 4, 1};
  for (int y = 0; y < h; y++) // parallel, threads
    for (int x = 0; x < w; x++) // parallel, lanes
      for (int c = 0; c < 3; c++) {
        int sum = 0;
        for (int dy = -2; dy <= 2; dy++)
          for (int dx = -2; dx <= 2; dx++)
            sum += weight[dy + 2] * weight[dx + 2] *
                   in[clamp(y + dy, 0, h - 1)][clamp(x + dx, 0, w - 1)][c];
        out[y][x][c] = (sum + 128) >> 8;
      }
}
